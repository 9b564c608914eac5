"""The chirps as a file, and played and recorded through this machine's sound cards."""

import io
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import soundfile
import soxr

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig
from roomears.common.wavfile import native_path
from roomears.dsp.chirp import Chirp
from roomears.dsp.units import RATE
from roomears.runtime.capture.device import Device
from roomears.runtime.capture.source import Chunk
from roomears.runtime.capture.speaker import play_file

FILE_RATE = 48_000  # which every player takes without a poor resampler of its own
_LOOK_S = 0.02
_LAST_ECHO_S = 0.5  # and the sound server's own delay


def chirp_file(chirp: Chirp, repeats: int, level_db: float) -> bytes:
    """A WAV whose peak is `level_db` from full scale."""
    samples = soxr.resample(chirp.played(repeats, 10 ** (level_db / 20)), RATE, FILE_RATE, "VHQ")
    soundfile.write(file := io.BytesIO(), samples, FILE_RATE, "PCM_16", format="WAV")
    return file.getvalue()


def record_chirps(rig: Rig, sound: bytes, speaker: str | None, folder: Path) -> Rig:
    """Plays the WAV and records each node's `device` into the folder. Returns the rig with those files.

    Nothing is played until every input is heard to work.
    """
    (folder / "chirp.wav").write_bytes(sound)
    with ExitStack() as stack:
        inputs = {name: stack.enter_context(closing(_Input(name, nodes))) for name, nodes in _by_device(rig).items()}

        def listen() -> None:
            time.sleep(_LOOK_S)
            for own in inputs.values():
                own.listen()

        _repeat(listen, until=lambda: all(own.chunks for own in inputs.values()))
        play_file(folder / "chirp.wav", speaker, listen)
        stop_s = time.monotonic() + _LAST_ECHO_S
        _repeat(listen, until=lambda: all(own.chunks[-1].at_s > stop_s for own in inputs.values()))
    files = {name: own.save(folder / f"{number}.wav") for number, (name, own) in enumerate(inputs.items())}
    nodes = [node.model_copy(update={"file": files[node.device or ""], "files": None}) for node in rig.nodes]
    return rig.model_copy(update={"nodes": nodes})


class _Input:
    def __init__(self, name: str, nodes: list[NodeSpec]) -> None:
        self.chunks: list[Chunk] = []
        self._nodes = nodes
        self._device = Device(name, max(node.least_channels or 0 for node in nodes) or None)

    def listen(self) -> None:
        chunks = self._device.read()
        if self._device.fault:
            raise InputError(f"Node {self._nodes[0].name!r}: {self._device.fault}.")
        if chunks and not self.chunks:
            self._check_channels(len(chunks[0].audio))
        self.chunks += chunks

    def save(self, path: Path) -> Path:
        """What the device lost is filled with silence, so that the repeats keep their spacing."""
        first = self.chunks[0]
        with soundfile.SoundFile(native_path(path), "w", round(first.rate), len(first.audio), "FLOAT") as file:
            for before, chunk in zip([first, *self.chunks], self.chunks, strict=False):
                if not chunk.follows:
                    lost = round((chunk.at_s - before.at_s) * chunk.rate) - chunk.audio.shape[1]
                    file.write(np.zeros((max(lost, 0), len(chunk.audio))))
                file.write(chunk.audio.T)
        return path

    def close(self) -> None:
        self._device.close()

    def _check_channels(self, available: int) -> None:
        for node in self._nodes:
            try:
                node.microphone_channels(available)
            except ValueError as error:
                raise InputError(f"Node {node.name!r}: its device {error}") from None


def _by_device(rig: Rig) -> dict[str, list[NodeSpec]]:
    nodes: dict[str, list[NodeSpec]] = {}
    for node in rig.nodes:
        if not node.device:
            raise InputError(
                f"Node {node.name!r} has no 'device'. Give it one of this machine's, from `roomears devices`; "
                "or record every node to a file while you play the chirps of --write-chirp."
            )
        nodes.setdefault(node.device, []).append(node)
    return nodes


def _repeat(step: Callable[[], None], until: Callable[[], bool]) -> None:
    while not until():
        step()

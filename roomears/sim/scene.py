"""A rendered scene's folder: the recordings and their rig, and under truth/ what only a scorer may read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from roomears.common.errors import InputError
from roomears.common.wavfile import native_path
from roomears.dsp.units import Floats
from roomears.sim.scenario import Scenario, load_scenario

RIG = "rig.toml"
TRUTH = "truth"
SCENARIO = f"{TRUTH}/scenario.toml"
MIXTURE = f"{TRUTH}/synchronous.wav"
RESPONSES = f"{TRUTH}/room.npz"
GAINS = f"{TRUTH}/gains.npy"
IMAGES = f"{TRUTH}/images"

PIECE = 1 << 16
IMAGE_TYPE = np.float16  # half the disk, and what is stored is what is mixed, so nothing is lost


def pieces(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """[start, stop), cut at the multiples of `PIECE`."""
    for edge in range(start - start % PIECE, stop, PIECE):
        yield max(edge, start), min(edge + PIECE, stop)


@dataclass(frozen=True)
class Scene:
    """Talkers are counted from 0 and microphones node after node, both in the scenario's order."""

    folder: Path
    scenario: Scenario
    gains: Floats  # of each microphone

    @property
    def rig(self) -> Path:
        """What `separate` is given."""
        return self.folder / RIG

    @property
    def recordings(self) -> list[Path]:
        """Each node's file."""
        return [self.folder / node.file_name for node in self.scenario.nodes]

    def mixture(self, start: int = 0, stop: int | None = None) -> Floats:
        """(mic, sample): what the nodes would have recorded on one clock."""
        try:
            samples = soundfile.read(native_path(self.folder / MIXTURE), -1, start, stop, "float32", always_2d=True)[0]
        except soundfile.LibsndfileError:
            raise InputError(f"{self.folder / MIXTURE}: missing or damaged. Render the scene again.") from None
        return np.asarray(samples.T)

    def image(self, talker: int, start: int = 0, stop: int | None = None, mics: slice = slice(None)) -> Floats:
        """(mic, sample): the talker's part of the mixture, reverberation included. Loudspeakers follow the talkers."""
        stop = self.scenario.length if stop is None else stop
        gains = self.gains[mics, None]
        image = np.zeros((len(gains), stop - start), np.float32)
        for first, last in pieces(start, stop):
            if (path := self._piece_path(talker, first)).exists():
                stored = _load(path)[mics, first % PIECE :][:, : last - first]
                image[:, first - start : last - start] = gains * stored
        return image

    def store_image(self, talker: int, start: int, piece: Floats) -> None:
        """Keeps one whole piece, before the gains. Silence, most of a meeting's images, takes no file."""
        if piece.any():
            np.save(self._piece_path(talker, start), piece.astype(IMAGE_TYPE))

    def _piece_path(self, talker: int, sample: int) -> Path:
        return self.folder / IMAGES / f"{talker}-{sample // PIECE}.npy"


def load_scene(folder: str | os.PathLike[str]) -> Scene:
    """The scene that was rendered into this folder."""
    folder = Path(folder)
    if not ((folder / SCENARIO).is_file() and (folder / IMAGES).is_dir()):
        raise InputError(f"{folder}: holds no truth to score against. Name a folder made by: roomears sim render")
    return Scene(folder, load_scenario(folder / SCENARIO), np.array(_load(folder / GAINS)))


def _load(path: Path) -> Floats:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError):
        raise InputError(f"{path}: missing or damaged. Render the scene again.") from None

"""One part's raw microphones: a WAV for each node and each reference, and a rig that `separate` replays."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roomears.common.limits import MAX_REFERENCES
from roomears.common.messages import wired_to
from roomears.common.parts import FIRST_SAMPLES, RAW, RAW_RIG
from roomears.common.rig import MAX_NODES, LoudspeakerSpec, NodeSpec, Rig
from roomears.common.tomltext import to_toml
from roomears.coordinator.live.events import RawAudio
from roomears.dsp.units import RATE
from roomears.runtime.live_folder.allowance import Allowance
from roomears.runtime.live_folder.growing_wav import GrowingWav
from roomears.runtime.live_folder.places import PRIVATE_FOLDER, Place
from roomears.runtime.recordings import unique_name


@dataclass
class _Recording:
    name: str
    file: GrowingWav
    first: int  # the node's sample with which the file starts
    reference_of: str | None = None


class RawFolder:
    def __init__(self, place: Place, rig: Rig | None, allowance: Allowance) -> None:
        self._place, self._allowance = place, allowance
        self._recordings: dict[str, _Recording] = {}
        self.rearrange(rig)

    def rearrange(self, rig: Rig | None) -> None:
        self._room = rig.room if rig else None
        self._named = {node.name: node for node in rig.nodes} if rig else {}
        if self._recordings:
            self._write_rig()

    @property
    def files(self) -> list[GrowingWav]:
        return [recording.file for recording in self._recordings.values()]

    def write(self, raw: RawAudio, at: int) -> None:
        """`at` is the block's place in the part. After a node's first block, only its own clock counts."""
        key = wired_to(raw.node) if raw.is_reference else raw.node
        kin = [own for own in self._recordings.values() if bool(own.reference_of) == raw.is_reference]
        if (is_new := key not in self._recordings) and len(kin) == (MAX_REFERENCES if raw.is_reference else MAX_NODES):
            return
        recording = self._recordings[key] = self._open(raw, at) if is_new else self._recordings[key]
        if raw.of > recording.file.channels:
            self._widen(recording, raw.of)
        audio = np.zeros((recording.file.channels, raw.audio.shape[1]), np.float32)
        audio[list(raw.mics)] = raw.audio
        start = raw.start - recording.first
        recording.file.write(max(start, 0), audio[:, max(-start, 0) :])
        if is_new:
            recording.file.publish(recording.file.end)  # `separate` refuses a file with no samples
            recording.file.sync()
            firsts = {name: own.first for name, own in self._recordings.items() if not own.reference_of}
            self._place.write(FIRST_SAMPLES, json.dumps(firsts).encode())
            self._write_rig()

    def publish(self) -> None:
        for file in self.files:
            file.publish(file.end)

    def _open(self, raw: RawAudio, at: int) -> _Recording:
        """The file starts with the node's first sample or with the part, whichever is later."""
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", raw.node)
        name = f"{'reference' if raw.is_reference else 'node'}-{len(self._recordings) + 1}-{plain}.wav"
        channels = raw.of if raw.is_reference else max(raw.of, len(self._spec(raw.node).mics or ()))
        self._path(name).parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
        file = GrowingWav(self._path(name), channels, self._allowance)
        return _Recording(name, file, max(raw.start - max(at, 0), 0), raw.node if raw.is_reference else None)

    def _widen(self, recording: _Recording, channels: int) -> None:
        """A node came back with more microphones. A WAV cannot gain channels, so it is copied."""
        narrow, draft = recording.file, self._place.draft / recording.name
        wide = GrowingWav(draft, channels, self._allowance)
        try:
            for start in range(0, narrow.end, RATE):
                audio = narrow.read(start, min(start + RATE, narrow.end))
                wide.write(start, np.pad(audio, ((0, channels - narrow.channels), (0, 0))))
            wide.publish(wide.end)
            wide.sync()
        except BaseException:
            wide.close()
            raise
        recording.file = wide
        narrow.close()
        self._write_rig()  # first, since a rig without the layout fits either file
        draft.replace(self._path(recording.name))

    def _write_rig(self) -> None:
        arrays = {name: own for name, own in self._recordings.items() if not own.reference_of}
        names = [name for name in self._named | arrays if name in arrays]
        nodes, loudspeakers = [self._replayed(name) for name in names], []
        for own in self._recordings.values():
            if own.reference_of:
                stem = f"{own.reference_of} reference" if own.reference_of in arrays else own.reference_of
                names.append(unique_name(stem, set(names)))
                loudspeakers.append(LoudspeakerSpec(name=names[-1], file=Path(own.name)))
        if nodes:
            rig = Rig.model_construct(room=self._room, nodes=nodes, loudspeakers=loudspeakers)
            self._place.write(RAW_RIG, to_toml(rig).encode())

    def _replayed(self, name: str) -> NodeSpec:
        spec, recording = self._spec(name), self._recordings[name]
        mics = spec.mics if len(spec.mics or ()) == recording.file.channels else None
        return NodeSpec(name=name, file=Path(recording.name), position=spec.position, yaw_deg=spec.yaw_deg, mics=mics)

    def _spec(self, name: str) -> NodeSpec:
        return self._named.get(name) or NodeSpec(name=name)

    def _path(self, name: str) -> Path:
        return self._place.path / RAW / name

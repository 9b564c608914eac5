"""A result's tracks and microphones, read a span at a time."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.parts import FIRST_SAMPLES, RAW_RIG, first_samples
from roomears.common.rig import load_rig
from roomears.common.timeline import ClockMap
from roomears.common.wavfile import native_path
from roomears.console.folder import Folder, Missing
from roomears.console.subject import Source
from roomears.dsp.units import RATE, Floats

_MOST_DRIFT_PPM = 1e4


@dataclass(frozen=True)
class SoundFile:
    """With a `clock`, the file is on a node's own, and starts at that node's sample `first`."""

    name: str | Path
    clock: ClockMap | None = None
    first: int = 0

    def read(self, folder: Folder, start: int, stop: int) -> Floats:
        if self.clock is None:
            return _read(folder.file(self.name), start, stop)
        # The nearest sample will do for listening: a cheap clock slips one about once a second.
        at = np.round(self.clock.node_samples(np.arange(start, stop))).astype(np.int64) - self.first
        return np.asarray(_read(folder.file(self.name), int(at[0]), int(at[-1]) + 1)[at - at[0]])


def sound_files(folder: Folder, manifest: Manifest) -> dict[Source, SoundFile]:
    files: dict[Source, SoundFile] = {talker.id: SoundFile(talker.audio) for talker in manifest.talkers}
    if manifest.zero_utc:  # only a live run's raw/ is known to belong to the result
        with suppress(InputError):
            files.update(_raw_files(folder, manifest))
    if manifest.microphone:
        files[manifest.microphone.node] = SoundFile(manifest.microphone.audio)
    return files


def _raw_files(folder: Folder, manifest: Manifest) -> dict[Source, SoundFile]:
    names = {
        node.name: Path(RAW_RIG).with_name(node.file.name) for node in load_rig(folder.file(RAW_RIG)).nodes if node.file
    }
    folder.check(FIRST_SAMPLES)
    firsts, files = first_samples(folder.path), dict[Source, SoundFile]()
    for node in manifest.nodes:
        if node.name in names and node.offset_s is not None and abs(node.drift_ppm or 0) < _MOST_DRIFT_PPM:
            clock = ClockMap.steady(node.offset_s, node.drift_ppm or 0)
            with_the_part = max(round(float(clock.node_samples(0))), 0)
            files[node.name] = SoundFile(names[node.name], clock, firsts.get(node.name, with_the_part))
    return files


def _read(path: Path, start: int, stop: int) -> Floats:
    """The first channel, with silence beyond its ends."""
    audio = np.zeros(stop - start, np.float32)
    try:
        with soundfile.SoundFile(native_path(path)) as file:
            if file.samplerate != RATE:
                raise ValueError("another rate")
            if (first := max(start, 0)) < (last := min(stop, file.frames)):
                file.seek(first)
                found = file.read(last - first, "float32", always_2d=True)[:, 0]
                audio[first - start :][: len(found)] = found
    except (soundfile.LibsndfileError, ValueError):
        raise Missing(f"{path}: is damaged. Restore it, or separate again.") from None
    return np.nan_to_num(audio, copy=False, posinf=0, neginf=0)

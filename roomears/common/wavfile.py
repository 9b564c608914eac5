"""Tracks to and from WAV files."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from roomears.common.errors import InputError
from roomears.common.track import BLOCK, SAMPLE_BYTES, Track
from roomears.dsp.units import RATE, Floats

# Past 4 GiB a plain WAV is written without error and read back cut. RF64 is not, but fewer programs open it.
MAX_PLAIN_WAV_BYTES = 2**32 - 4096


def native_path(path: Path) -> str | bytes:
    """The path in the form in which soundfile opens any name, even one that is not valid Unicode."""
    return str(path) if sys.platform == "win32" else os.fsencode(path)


def write_track(path: Path, track: Track, length: int) -> None:
    """Writes the track, cut or padded to `length`. A WAV has 32-bit floats: they neither clip nor lose quiet speech."""
    _write(path, track.read, length)


def read_track(path: Path, spool_folder: str | os.PathLike[str] | None = None) -> Track:
    """A copy of the track in this file."""
    track = Track(spool_folder)
    with _reading(path), _opened(path) as file:
        for block in file.blocks(BLOCK, dtype="float32"):
            track.add(track.length, block)
    return track


@contextmanager
def track_reader(path: Path) -> Iterator[Callable[[int, int], Floats]]:
    """Yields `read(start, stop)`. Past the end is silence."""

    def read(start: int, stop: int) -> Floats:
        with _reading(path):
            file.seek(min(start, file.frames))
            samples: Floats = np.asarray_chkfinite(file.read(stop - start, "float32", fill_value=0))
            return samples

    with _opened(path) as file:
        yield read


def sum_tracks(path: Path, sources: list[Path]) -> None:
    """Writes the sum of the tracks in these files, as long as the longest."""

    def read(start: int, stop: int) -> Floats:
        total = np.zeros(stop - start, np.float32)
        for source, file in files.items():
            with _reading(source):
                total += np.asarray_chkfinite(file.read(stop - start, "float32", fill_value=0))
        return total

    with ExitStack() as stack:
        files = {source: stack.enter_context(_opened(source)) for source in sources}
        _write(path, read, max(file.frames for file in files.values()))


def _write(path: Path, read: Callable[[int, int], Floats], length: int) -> None:
    container = "WAV" if length * SAMPLE_BYTES <= MAX_PLAIN_WAV_BYTES else "RF64"
    container, samples = ("FLAC", "PCM_24") if path.suffix == ".flac" else (container, "FLOAT")
    try:
        with soundfile.SoundFile(native_path(path), "w", RATE, 1, samples, format=container) as file:
            for start in range(0, length, BLOCK):
                stop = min(start + BLOCK, length)
                block = read(start, stop)
                if not np.isfinite(block).all():
                    raise ValueError(f"{path.name} would hold samples that are not finite")
                file.write(np.pad(block, (0, stop - start - len(block))))
    except soundfile.LibsndfileError as error:  # libsndfile keeps the system's reason to itself
        raise OSError(errno.EIO, "Cannot write the track; the disk may be full", str(path)) from error


def _opened(path: Path) -> soundfile.SoundFile:
    with _reading(path):
        file = soundfile.SoundFile(native_path(path))
        if (file.samplerate, file.channels) != (RATE, 1):
            file.close()
            raise ValueError(f"not mono at {RATE} Hz")
        return file


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (soundfile.LibsndfileError, ValueError):
        raise InputError(f"{path}: missing, damaged or not a track. Restore it, or separate again.") from None

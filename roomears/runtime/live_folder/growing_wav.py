"""A WAV file that any reader opens while it grows.

libsndfile cannot write one: it fills in the header only when it closes the file, and it leaves no holes.
"""

import os
import struct
from pathlib import Path

import numpy as np

from roomears.common import wavfile
from roomears.common.track import SAMPLE_BYTES
from roomears.dsp.units import RATE, Floats
from roomears.runtime.live_folder.allowance import Allowance
from roomears.runtime.live_folder.places import open_new

_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHH 4sII 4sI")
_IEEE_FLOAT = 3
_SEE_DS64 = 0xFFFFFFFF


class GrowingWav:
    """32-bit floats at 16 kHz. What was never written is silence, and takes no disk."""

    def __init__(self, path: Path, channels: int, allowance: Allowance) -> None:
        self.channels = channels
        self.length = 0  # as readers see it
        self.end = 0  # of the furthest write
        self._allowance = allowance
        self._file = open_new(path)
        self._put(0, _header(channels, 0))

    def write(self, start: int, audio: Floats) -> None:
        """Replaces the samples from `start` on with (channel, sample) audio. Readers see new ones after `publish`."""
        stop = start + audio.shape[1]
        if audio.any() or self.read(start, stop).any():
            frames = np.nan_to_num(audio.T, posinf=0, neginf=0).astype("<f4").tobytes()
            self._allowance.spend(len(frames))
            self._put(self._offset(start), frames)
        self.end = max(self.end, stop)

    def read(self, start: int, stop: int) -> Floats:
        size = self._offset(stop) - self._offset(start)
        frames = os.pread(self._file.fileno(), size, self._offset(start)).ljust(size, b"\0")
        return np.frombuffer(frames, "<f4").reshape(-1, self.channels).T

    def publish(self, length: int) -> None:
        """The file grows before its header does, so that the header never promises more than is there."""
        if length != self.length:
            self._file.truncate(self._offset(max(length, self.end)))
            self._put(0, _header(self.channels, length))
            self.length = length

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Drops whatever was not published."""
        with self._file:
            self._file.truncate(self._offset(self.length))
            self.sync()

    def _offset(self, sample: int) -> int:
        return _HEADER.size + sample * self.channels * SAMPLE_BYTES

    def _put(self, offset: int, content: bytes) -> None:
        while content:  # a disk that fills takes some of it, and raises on the rest
            written = os.pwrite(self._file.fileno(), content, offset)
            offset, content = offset + written, content[written:]


def _header(channels: int, length: int) -> bytes:
    """A JUNK chunk keeps the place for the 64-bit sizes of RF64, so that the file can pass 4 GiB where it lies."""
    frame = channels * SAMPLE_BYTES
    sizes = (_HEADER.size - 8 + length * frame, length * frame, length)
    is_plain = length * frame <= wavfile.MAX_PLAIN_WAV_BYTES
    riff_size, data_size, frames = sizes if is_plain else (_SEE_DS64,) * 3
    return _HEADER.pack(
        *(b"RIFF" if is_plain else b"RF64", riff_size, b"WAVE"),
        *(b"JUNK" if is_plain else b"ds64", 28, *sizes, 0),
        *(b"fmt ", 16, _IEEE_FLOAT, channels, RATE, RATE * frame, frame, 8 * SAMPLE_BYTES),
        *(b"fact", 4, frames),
        *(b"data", data_size),
    )

"""A sound card: it takes the scene's samples, and writes them by its own clock."""

import errno
from pathlib import Path

import numpy as np
import soundfile
import soxr

from roomears.common.wavfile import MAX_PLAIN_WAV_BYTES, native_path
from roomears.dsp.units import RATE, Floats


class Recorder:
    """Records the scene's samples in `span`, from these `rows`: microphones, and references after them."""

    def __init__(
        self, path: Path, span: tuple[int, int], rows: list[int], bits: int, rate_hz: int = RATE, drift_ppm: float = 0
    ) -> None:
        self.span = span
        self._path, self._rows, self._bits, self._rate_hz = path, rows, bits, rate_hz
        self._channels = len(rows)
        true_rate_hz = rate_hz * (1 + drift_ppm / 1e6)
        # soxr, not the resampler that corrects clocks, so that a fault in that one cannot cancel out.
        self._clock = soxr.ResampleStream(RATE, true_rate_hz, self._channels, "float32", "VHQ")

    @property
    def size_bytes(self) -> int:
        """About how large the file will be."""
        return (self.span[1] - self.span[0]) * self._rate_hz // RATE * self._channels * self._bits // 8

    def open(self) -> soundfile.SoundFile:
        """Starts the file, for the caller to close."""
        container = "WAV" if self.size_bytes < 0.99 * MAX_PLAIN_WAV_BYTES else "RF64"
        self._file = soundfile.SoundFile(
            native_path(self._path), "x", self._rate_hz, self._channels, f"PCM_{self._bits}", format=container
        )
        return self._file

    def hear(self, start: int, mixture: Floats) -> None:
        """Takes the next piece of the scene, (row, sample)."""
        first, last = (edge - start for edge in self.span)
        if last <= 0 or first >= mixture.shape[1]:
            return
        heard = np.ascontiguousarray(mixture[self._rows, max(first, 0) : last].T, np.float32)
        try:
            self._file.write(self._clock.resample_chunk(heard, last=last <= mixture.shape[1]))
        except soundfile.LibsndfileError as error:
            raise OSError(errno.EIO, "Cannot write the recording; the disk may be full", str(self._path)) from error

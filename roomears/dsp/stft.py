"""The short-time Fourier transform and its inverse, in single precision."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from roomears.dsp.units import RATE, Complexes, Floats


@dataclass(frozen=True)
class Stft:
    """Frames of which the t-th is centred on sample `t * hop`. The window is Hann's unless `taper` gives another."""

    frame: int
    hop: int
    taper: Floats | None = field(default=None, repr=False, hash=False)

    @cached_property
    def hz(self) -> Floats:
        return np.fft.rfftfreq(self.frame, 1 / RATE)

    @cached_property
    def window(self) -> Floats:
        return (np.hanning(self.frame + 1)[:-1] if self.taper is None else self.taper).astype(np.float32)

    def frames(self, length: int) -> int:
        return -(-length // self.hop) + 1

    def forward(self, audio: Floats) -> Complexes:
        """(channel, sample) to (bin, channel, frame). Bins are adjacent in memory."""
        return self.whole_frames(self.padded(audio))

    def padded(self, audio: Floats) -> Floats:
        length, half = audio.shape[1], self.frame // 2
        padded = np.zeros((len(audio), (self.frames(length) - 1) * self.hop + self.frame), np.float32)
        padded[:, half : half + length] = audio
        return padded

    def whole_frames(self, audio: Floats) -> Complexes:
        """`forward` with no padding: the t-th frame starts at sample `t * hop`."""
        pieces = sliding_window_view(audio, self.frame, axis=1)[:, :: self.hop]
        spectra: Complexes = fft.rfft(pieces * self.window, overwrite_x=True)
        return spectra.transpose(2, 0, 1)

    def inverse(self, spectra: Complexes, length: int) -> Floats:
        """The audio whose transform is nearest to `spectra`. Missing top bins count as zero."""
        pieces = fft.irfft(spectra.transpose(1, 2, 0), self.frame)
        pieces *= self.window
        overlap = self._overlap_add(np.broadcast_to(self.window**2, (1, *pieces.shape[1:])), length)
        return self._overlap_add(pieces, length) / overlap

    def _overlap_add(self, pieces: Floats, length: int) -> Floats:
        channels, frames, _ = pieces.shape
        parts = -(-self.frame // self.hop)
        audio = np.zeros((channels, frames + parts - 1, self.hop), np.float32)
        for part in range(parts):
            piece = pieces[..., part * self.hop : (part + 1) * self.hop]  # the last may be shorter than a hop
            audio[:, part : part + frames, : piece.shape[2]] += piece
        return audio.reshape(channels, audio.shape[1] * self.hop)[:, self.frame // 2 :][:, :length]


BRIEF = Stft(256, 128)  # short enough that a sound arrives before most of its echoes
SHORT = Stft(1024, 512)  # short enough that one talker dominates most cells
LONG = Stft(4096, 1024)  # long enough that a room is nearly one matrix in each bin
THESIS = Stft(2048, 256)  # Nesta (2010), section 8.4

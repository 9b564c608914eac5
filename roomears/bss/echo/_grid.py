"""The canceller's sizes, and its two views of a signal: one long spectrum, and short frames.

Echo is computed by true convolution, in the long spectrum, so no leakage between bands limits it. Only the learning is
done in frames, where a talker leaves most cells nearly empty.
"""

import math
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from roomears.dsp.kalman import overlap_lobes
from roomears.dsp.units import Complexes, Floats

HOPS = 3  # in a frame
LEAD = 2  # hops of a path that lie before its direct sound
VOICE_HZ = 100, 7500
TINY = np.float32(1e-30)
_LOBE = 2  # bins to each side, of a Hann window


class Grid:
    """A window of `size` samples of a reference ends where a frame of the microphones does, but for the delay.

    A path has `taps` taps, and is learnt in `parts` overlapping parts, a hop apart.
    """

    def __init__(self, rate: float, tail_s: float, hop_s: float) -> None:
        self.rate = rate
        quick = [own for own in range(1, round(rate * hop_s / 16) + 1) if fft.next_fast_len(own, real=True) == own]
        self.hop = 16 * quick[-1]  # so that the bins fill whole tiles
        self.frame = HOPS * self.hop
        self.bins = self.frame // 2
        frames = math.ceil((0.95 * tail_s * rate / self.hop + LEAD) / HOPS)  # in a path
        self.fine = int(
            fft.next_fast_len(max(frames, 2) + 1, real=True)
        )  # bins of the long spectrum, to one of a frame
        self.size = self.fine * self.frame
        self.taps, self.lead = self.size - self.frame, LEAD * self.hop
        self.parts = self.taps // self.hop - 1
        self.window = np.hanning(self.frame + 1)[:-1].astype(np.float32)
        self.radians = (2 * np.pi / self.size * np.arange(self.size // 2 + 1)).astype(np.float32)
        self.hz = np.arange(self.bins) * rate / self.frame
        self.voice = slice(*np.searchsorted(self.hz, VOICE_HZ))

    def __deepcopy__(self, _: object) -> Self:
        return self  # it never changes

    def hops(self, seconds: float) -> int:
        return max(round(seconds * self.rate / self.hop), 1)

    def fading(self, seconds: float) -> float:
        """The factor for each hop by which a memory lasts this long."""
        return math.exp(-self.hop / self.rate / seconds)

    def spectrum(self, frame: Floats) -> Complexes:
        """(..., sample) to (..., bin)."""
        return np.asarray(fft.rfft(frame * self.window)[..., :-1])

    def last_frame(self, long: Complexes) -> Complexes:
        """`spectrum` of the last frame of what has this long spectrum (signal, fine bin), to within -30 dB."""
        return np.asarray(self._lobes(long) @ self._analysis[:, 0])

    def earlier_frames(self, long: Complexes) -> Complexes:
        """(signal, fine bin) to (signal and part, bin): the frames that each part of a path turns into the last."""
        frames = self._analysis[:, 1:].T @ self._lobes(long).transpose(0, 2, 1)
        return np.asarray((frames * self._turns).reshape(-1, self.bins))

    def path_change(self, gain: Complexes, error: Complexes) -> Complexes:
        """The long spectra (channel, signal, fine bin) of paths whose parts are gain (signal and part, bin) * error."""
        parts = gain.reshape(-1, self.parts, self.bins) * self._turns
        lobes = self._synthesis @ parts
        return overlap_lobes(lobes, error, self.fine, self.size // 2 + 1)

    def _lobes(self, long: Complexes) -> Complexes:
        """(signal, bin, offset): the fine bins round each bin."""
        reach = _LOBE * self.fine
        padded = np.concatenate([long[:, reach:0:-1].conj(), long, long[:, -2 : -reach - 1 : -1].conj()], axis=1)
        row, item = padded.strides
        return np.ndarray(
            (len(long), self.bins, 2 * reach), padded.dtype, padded, 0, (row, self.fine * item, item)
        ).copy()

    @cached_property
    def _offsets(self) -> Floats:
        return 2 * np.pi / self.size * np.arange(-_LOBE * self.fine, _LOBE * self.fine)

    @cached_property
    def _lobe(self) -> Floats:
        """The main lobe of the window's spectrum."""
        return np.asarray(np.cos(np.outer(self._offsets, np.arange(self.frame) - self.bins)) @ self.window)

    @cached_property
    def _analysis(self) -> Complexes:
        centres = -self.bins - self.hop * np.arange(self.parts + 1)
        return np.asarray(self._lobe[:, None] / self.size * np.exp(1j * np.outer(self._offsets, centres)), np.complex64)

    @cached_property
    def _synthesis(self) -> Complexes:
        centres = self.hop * np.arange(1, self.parts + 1)
        return np.asarray(
            self._lobe[:, None] / self.frame * np.exp(-1j * np.outer(self._offsets, centres)), np.complex64
        )

    @cached_property
    def _turns(self) -> Complexes:
        hops = np.outer(np.arange(1, self.parts + 1), np.arange(self.bins))
        return np.asarray(np.exp(-2j * np.pi / HOPS * hops), np.complex64)


def power(values: Complexes) -> Floats:
    return np.asarray(np.square(np.abs(values)))

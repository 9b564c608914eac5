"""How the lag between two nodes changes from moment to moment, from the room's own echoes.

The cross-spectrum of two nodes is a fingerprint of where the talker stands. When it comes back later with a delay,
one of the clocks has moved by that much. The direct sound is clipped out of it, since that of any other talker would
look like the same talker's with a delay. The pattern of the reverberation cannot be mistaken so.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from roomears.dsp.drift import phasors
from roomears.dsp.units import Complexes, Floats, Integers

FRAME = 2048
HOP = FRAME // 2
MOMENT_FRAMES = 8
MOMENT = MOMENT_FRAMES * HOP

_WINDOW = np.sin(np.pi * (np.arange(FRAME) + 0.5) / FRAME).astype(np.float32)
_BINS = 512  # to 4 kHz, which every node has
_RUMBLE_BINS = 16
_OMEGA = (2 * np.pi / FRAME * np.arange(_BINS)).astype(np.float32)
_GAPS = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128])  # in moments that matched another
_PROBATION = 8  # moments, after which one that has matched no other is forgotten
_LEAST_SCORE = 6.0
_REACH = FRAME // 3  # a longer delay may be one of the other sign, wrapped round the frame
_TINY = np.float32(1e-20)


class Recurrences(NamedTuple):
    """Pairs of moments that sound alike. The lag is greater by `growth` samples in the later one."""

    early: Integers
    late: Integers
    growth: Floats
    weight: Floats


def fingerprints(first: Floats, first_starts: Integers, second: Floats, second_starts: Floats) -> Complexes:
    """(moment, pair of channels, bin), from the frames that begin at these samples of two nodes' audio."""
    nearest = np.rint(second_starts).astype(int)
    cross = _spectra(first, first_starts).conj() * _spectra(second, nearest)
    size = abs(cross)
    typical = np.exp(np.log(size[:, ::4] + (1e-5 * size.mean() + _TINY)).mean(axis=1, keepdims=True))
    cross *= phasors(second_starts - nearest, _OMEGA) * (1 / (size + typical))
    cross[..., :_RUMBLE_BINS] = 0
    by_delay = fft.ifft(cross.reshape(len(cross), -1, MOMENT_FRAMES, _BINS).sum(axis=2), 2 * _BINS)
    size = abs(by_delay)
    by_delay *= 1 / np.maximum(size, np.median(size[..., ::4], axis=2, keepdims=True) + _TINY)
    prints = fft.fft(by_delay)[..., :_BINS].swapaxes(0, 1)
    return np.ascontiguousarray(np.broadcast_to(prints, (len(prints), 2, _BINS)))


def _spectra(audio: Floats, starts: Integers) -> Complexes:
    frames = sliding_window_view(audio, FRAME, axis=1)[:, starts]
    frames *= _WINDOW / (np.ptp(audio, axis=1)[:, None, None] + _TINY)
    return np.asarray(fft.rfft(frames, overwrite_x=True)[..., :_BINS])


class Memory:
    """Compares each moment with some earlier ones. A silence does not wear it out."""

    def __init__(self) -> None:
        self._moments: list[int] = []
        self._prints: list[Complexes] = []
        self._matched: set[int] = set()
        self._found = [np.zeros((4, 0))]

    def hear(self, moment: int, fingerprint: Complexes) -> None:
        if len(self._moments) > _PROBATION and self._moments[-_PROBATION] not in self._matched:
            del self._moments[-_PROBATION], self._prints[-_PROBATION]
        if len(gaps := _GAPS[: np.searchsorted(_GAPS, len(self._moments), "right")]):
            growth, score = _delays(np.stack([self._prints[-gap] for gap in gaps]), fingerprint)
            early = np.array([self._moments[-gap] for gap in gaps])
            if (sure := (score > _LEAST_SCORE) & (abs(growth) < _REACH)).any():
                self._found.append(np.array([early, np.full(len(gaps), moment), growth, score**2])[:, sure])
                self._matched.update([moment, *early[sure].tolist()])
        self._moments = [*self._moments[-_GAPS[-1] :], moment]
        self._prints = [*self._prints[-_GAPS[-1] :], fingerprint]

    def recurrences(self) -> Recurrences:
        early, late, growth, weight = np.concatenate(self._found, axis=1)
        return Recurrences(early.astype(int), late.astype(int), growth, weight)


def _delays(earlier: Complexes, later: Complexes) -> tuple[Floats, Floats]:
    """The delay that makes each earlier fingerprint most like the later, and how far above chance that is."""
    likeness = fft.irfft((earlier.conj() * later).sum(axis=1), FRAME)
    best = likeness.argmax(axis=1)
    left, peak, right = np.take_along_axis(likeness, (best[:, None] + (-1, 0, 1)) % FRAME, 1).T
    delays = (best + HOP) % FRAME - HOP + (right - left) / (2 * (2 * peak - left - right) + _TINY)
    return delays, peak / (np.sqrt(np.vecdot(likeness, likeness) / FRAME) + _TINY)

"""Finding the rails that audio (channel, sample) was clipped at, and restoring the peaks that were cut off."""

import numpy as np
from scipy import fft

from roomears.dsp.stft import Stft
from roomears.dsp.units import Flags, Floats

_SAME = 1e-3  # of the range: samples this near the extreme lie on it
_SHOULDER = 0.05
_LEAST_PILE = 6
_STEPS = 100  # of level, in a factor of ten
_LEVELS, _FAINTEST = 20 * _STEPS, 1e-7
_MOST_BLURRED = 0.05  # of the samples; a steady tone has more than this at its peaks

_FRAME, _HOP = 1024, 512
_STFT = Stft(_FRAME, _HOP)
_MOST_UNKNOWNS = 700  # in a frame; the cost is their cube
_PASSES = 3


class Rails:
    """Sound thins out towards its extremes, unless it is clipped: then samples pile up there, at whatever level."""

    def __init__(self, channels: int) -> None:
        self._peaks = np.full((2, channels), -np.inf)  # upwards and downwards
        self._piles, self._shoulders = np.zeros((2, 2, channels))
        self._levels = np.zeros((2, channels, _LEVELS), np.int32)  # how many loud samples lie at each
        self._length = 0

    def hear(self, block: Floats) -> None:
        """At the recording's own rate, since resampling rounds the corners off."""
        if not block.size:
            return
        self._length += block.shape[1]
        peaks = np.stack([block.max(axis=1), -block.min(axis=1)])
        ranges = np.maximum(peaks, self._peaks).sum(axis=0)
        for side, channel in np.argwhere((peaks > self._peaks - ranges / 4) & (ranges > 0)):
            samples, least = -block[channel] if side else block[channel], peaks[side, channel] - ranges[channel] / 4
            loud = samples[samples > least]
            self._count((side, channel), loud if np.ptp(loud) else samples, ranges[channel])

    def _count(self, at: tuple[int, int], samples: Floats, extent: float) -> None:
        if (peak := samples.max()) > self._peaks[at] + _SAME * extent:
            self._piles[at] = self._shoulders[at] = 0
        peak = self._peaks[at] = max(peak, self._peaks[at])
        below = samples[samples < peak - _SAME * extent]
        self._piles[at] += len(samples) - len(below)
        # A faint recording has few levels, so the shoulder always takes in the next one.
        self._shoulders[at] += np.count_nonzero(below >= min(peak - _SHOULDER * extent, below.max(initial=-np.inf)))
        levels = (_STEPS * np.log10(samples[samples > _FAINTEST] / _FAINTEST)).astype(int)
        self._levels[at] += np.bincount(levels.clip(max=_LEVELS - 1), minlength=_LEVELS)

    def found(self) -> tuple[Floats, Floats]:
        """Each channel's share of clipped samples, and the limits (channel, 2) that the rest lie within."""
        counts, limits = np.zeros_like(self._piles), np.full_like(self._peaks, np.inf)
        for at in map(tuple, np.argwhere(self._peaks > 0)):  # the pile of a channel that is mostly zeros is no rail
            if self._piles[at] >= max(_LEAST_PILE, self._shoulders[at] + 1):
                counts[at], limits[at] = self._piles[at], self._peaks[at] * (1 - 2 * _SAME)
            elif (bump := _bump(self._levels[at])) and bump[0] < _MOST_BLURRED * self._length:
                counts[at], limits[at] = bump
        return counts.sum(axis=0) / max(self._length, 1), np.stack([-limits[1], limits[0]], axis=1)


def _bump(levels: np.ndarray) -> tuple[int, float] | None:
    """The count and the foot of a pile that resampling or a codec has blurred."""
    top = int(np.flatnonzero(levels).max(initial=0))
    if top < 30:
        return None
    sums = np.convolve(levels[top - 13 : top + 2], np.ones(3), "valid")
    foot = top - 13 + int(sums.argmax())
    below = levels[foot - 9 : foot - 1]
    usual = 3 * below[-4:].mean()
    if below.all() and sums.max() > 1.2 * usual + 5 * np.sqrt(usual) + 10:
        return int(levels[foot:].sum()), _FAINTEST * 10 ** (foot / _STEPS)
    return None


def clipped(audio: Floats, limits: Floats, resampled: bool) -> Flags:
    """Resampling leaves ripples on a plateau, and spreads the harm to its sides."""
    slack = 0.95 if resampled else 1
    flags = (audio <= slack * limits[:, :1]) | (audio >= slack * limits[:, 1:])
    return np.asarray(flags | np.roll(flags, 1, axis=1) | np.roll(flags, -1, axis=1) if resampled else flags)


def restored(audio: Floats, missing: Flags) -> Floats:
    """With the likeliest values where samples are missing, given each frame's spectrum and the other channels.

    A frame is Gaussian, with one covariance between the channels in each bin, times a power that varies from cell to
    cell. The samples and the powers are found in turn.
    """
    length, edges = audio.shape[1], ((0, 0), (_HOP, _FRAME))
    spectra, gaps = _STFT.forward(audio), np.pad(missing, edges)
    counts = np.array([np.count_nonzero(gaps[:, at * _HOP :][:, :_FRAME]) for at in range(spectra.shape[2])])
    inverse = _inverse_covariances(spectra, counts == 0)
    changes = np.zeros(gaps.shape, np.float32)
    for at in np.flatnonzero(counts):
        span = slice(at * _HOP, at * _HOP + _FRAME)
        channels, times = np.nonzero(gaps[:, span])
        if len(times) <= _MOST_UNKNOWNS:  # the windows add up to one, and so do the frames' changes
            changes[channels, span.start + times] += _changes(spectra[:, :, at], inverse, channels, times)
    return np.asarray(audio + changes[:, _HOP : _HOP + length])


def _inverse_covariances(spectra: np.ndarray, is_whole: Flags) -> np.ndarray:
    """(bin, channel, channel), from the frames that lack nothing, if there are enough."""
    channels = spectra.shape[1]
    whole = spectra[:, :, is_whole] if is_whole.sum() > 8 * channels else spectra
    sizes = np.linalg.norm(whole, axis=1, keepdims=True)
    whole = whole / (np.sqrt(sizes * sizes.mean(axis=2, keepdims=True)) + 1e-20)
    covariances = (whole @ whole.conj().swapaxes(1, 2)).astype(complex) / whole.shape[2]
    return np.asarray(np.linalg.inv(covariances + 1e-5 * np.eye(channels)))


def _changes(frame: np.ndarray, inverse: np.ndarray, channels: np.ndarray, times: np.ndarray) -> Floats:
    """What to add to these samples of a windowed frame (bin, channel)."""
    used, rows = np.unique(channels, return_inverse=True)
    lookup = ((times[:, None] - times) % _FRAME * len(used) + rows[:, None]) * len(used) + rows
    frame, added, changes = frame.astype(complex), np.zeros((_FRAME, frame.shape[1])), np.zeros(len(times))
    pulls, among = np.einsum("fij,fj->fi", inverse[:, used], frame), inverse[:, used][:, :, used]
    for _ in range(_PASSES):
        guess = frame + fft.rfft(added, axis=0)
        power = np.einsum("fi,fi->f", guess.conj(), np.einsum("fij,fj->fi", inverse, guess)).real
        weights = 1 / (np.convolve(power, [0.1, 0.8, 0.1], "same") + 1e-7 * power.mean() + 1e-30)
        precision = fft.irfft(among * weights[:, None, None], axis=0).ravel()[lookup]
        changes = -np.linalg.solve(precision, fft.irfft(pulls * weights[:, None], axis=0)[times, rows])
        added[times, channels] = changes
    return changes

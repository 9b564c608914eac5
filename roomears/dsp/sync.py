"""Outlines (band, frame) of recordings, and the coarse lag between two of them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from roomears.dsp.units import RATE, Floats, Integers

OUTLINE_HOP = 256

_FRAME = 2 * OUTLINE_HOP
_BAND_EDGES_HZ = (125, 310, 500, 750, 1060, 1500, 2100, 2900, 4000)
_BANDS = len(_BAND_EDGES_HZ) - 1
_BLOCK = 128 * OUTLINE_HOP
_RISE_FRAMES = 2
_LARGEST_RISE = 2.5  # in nepers of power; a click or a gate must not outweigh the speech
_MOST_PIECES = 8
_SHORTEST_PIECE = 60 * RATE // OUTLINE_HOP
_JUMP_COST = 8.0  # in standard deviations of chance


class Outliner:
    """Summarises a recording as the rises and falls of its level in a few bands, which no gain changes."""

    def __init__(self) -> None:
        self._waiting: Floats | None = None
        self._last_levels: Floats | None = None
        self._rises: list[Floats] = [np.zeros((0, _BANDS), np.float32)]

    def hear(self, audio: Floats) -> None:
        """Take the next block (channel, sample), of any length."""
        for start in range(0, audio.shape[1], _BLOCK):
            block = audio[:, start : start + _BLOCK]
            joined = block if self._waiting is None else np.concatenate([self._waiting, block], axis=1)
            frames = max(joined.shape[1] // OUTLINE_HOP - 1, 0)
            self._waiting = joined[:, frames * OUTLINE_HOP :].copy()
            if frames:
                self._add(_levels(joined[:, : (frames + 1) * OUTLINE_HOP]))

    def outline(self) -> Floats:
        """(band, frame) for all that was heard so far. Frame t starts at sample `t * OUTLINE_HOP`."""
        return np.ascontiguousarray(np.concatenate(self._rises).T)

    def _add(self, levels: Floats) -> None:
        before = levels[:, [0] * _RISE_FRAMES] if self._last_levels is None else self._last_levels
        levels = np.concatenate([before, levels], axis=1)
        self._last_levels = levels[:, -_RISE_FRAMES:]
        with np.errstate(invalid="ignore"):
            rises = levels[:, _RISE_FRAMES:] - levels[:, :-_RISE_FRAMES]
        alive = np.isfinite(rises)
        rises = np.where(alive, rises, 0).clip(-_LARGEST_RISE / 2, _LARGEST_RISE)
        self._rises.append(rises.sum(0) / np.maximum(alive.sum(0, np.float32), 1))


def _levels(audio: Floats) -> Floats:
    """Log power (channel, frame, band); not finite where a channel is dead."""
    window, bands = _analysis()
    with np.errstate(all="ignore"):
        halved = np.add(audio[:, ::2], audio[:, 1::2], dtype=np.float32)  # aliases rise and fall with the speech too
        frames = sliding_window_view(halved, _FRAME // 2, axis=1)[:, :: OUTLINE_HOP // 2]
        parts = fft.rfft(frames * window, overwrite_x=True).view(np.float32)
        return np.asarray(np.log(np.square(parts, out=parts) @ bands))


@cache
def _analysis() -> tuple[Floats, Floats]:
    """The window, and the matrix that sums squared real and imaginary parts into bands."""
    hz = np.fft.rfftfreq(_FRAME // 2, 2 / RATE).repeat(2)
    bands = np.digitize(hz, _BAND_EDGES_HZ)[:, None] == np.arange(1, _BANDS + 1)
    return np.hanning(_FRAME // 2 + 1)[:-1].astype(np.float32), bands.astype(np.float32)


@dataclass(frozen=True)
class Match:
    """Frame t of one outline is frame `t + lag` of the other, somewhere between t = `start` and `stop`."""

    lag: int
    start: int
    stop: int
    score: float  # in standard deviations of chance


def match(first: Floats, second: Floats) -> Match:
    """The best lag of all. Long outlines go in pieces, since drift smears the peak of the whole."""
    frames = first.shape[1]
    size = -(-frames // min(max(frames // _SHORTEST_PIECE, 1), _MOST_PIECES))
    correlator = _Correlator(second, size)
    matches = []
    for start in range(0, frames, size):
        scores = correlator.scores(first[:, start : start + size])
        best = int(scores.argmax())
        score = float(scores[best] / (scores.std() + 1e-9))
        matches.append(Match(best - (size - 1) - start, start, min(start + size, frames), score))
    return max(matches, key=lambda found: found.score)


def lag_near(first: Floats, second: Floats, start: int, stop: int, guess: int, reach: int) -> int:
    """The best lag for frames `start` to `stop` of the first outline, within `reach` of `guess`."""
    low, high = max(start + guess - reach, 0), min(stop + guess + reach, second.shape[1])
    scores = _Correlator(second[:, low:high], stop - start).scores(first[:, start:stop])
    lags = np.arange(len(scores)) + low - (stop - 1)
    return int(lags[np.where(abs(lags - guess) <= reach, scores, -np.inf).argmax()])


def lag_path(first: Floats, second: Floats, starts: Integers, size: int, guesses: Integers, reach: int) -> Integers:
    """How far the lag is from its guess, in each piece of `size` frames. It seldom jumps (Viterbi's algorithm)."""
    totals, stayed, leaders = np.zeros(2 * reach + 1), [], []
    totals[reach] = _JUMP_COST / 2
    padding = reach + size
    second = _with_energy(second)[:-1]
    padded, spread = np.pad(second, ((0, 0), (padding, padding))), second.std()
    points = fft.next_fast_len(2 * reach + size, real=True)
    for start, guess in zip(starts.tolist(), guesses.tolist(), strict=True):
        leaders.append(leader := int(totals.argmax()))
        stayed.append(totals >= totals[leader] - _JUMP_COST)
        totals = np.maximum(totals, totals[leader] - _JUMP_COST)
        if 0 <= (low := start + guess + size) < padded.shape[1]:
            piece, around = _with_energy(first[:, start : start + size])[:-1], padded[:, low : low + 2 * reach + size]
            scores = fft.irfft((fft.rfft(around, points) * fft.rfft(piece, points).conj()).sum(0), points)
            totals += scores[: len(totals)] / (np.sqrt(np.square(piece).sum()) * spread + 1e-9)
    path = [int(totals.argmax())]
    for stays, leader in zip(stayed[:0:-1], leaders[:0:-1], strict=True):
        path.append(path[-1] if stays[path[-1]] else leader)
    return np.asarray(np.array(path[::-1]) - reach)


def stretched(outline: Floats, factor: float) -> Floats:
    """Roughly the outline of the same recording, played so slowly that it lasts `factor` times as long."""
    frames = np.arange(outline.shape[1])
    places = np.arange(round(len(frames) * factor) + 1) / factor
    middles = np.log(_BAND_EDGES_HZ[:-1]) / 2 + np.log(_BAND_EDGES_HZ[1:]) / 2
    bands = abs(middles[:, None] + np.log(factor) - middles).argmin(axis=1)
    return np.diff([np.interp(places, frames, levels) for levels in outline[bands].cumsum(1, float)]).astype(np.float32)


def slowness(outline: Floats) -> float:
    """How far a level that rises still does so 55 ms later: about 0 for speech, 0.4 at half speed, -0.4 at double."""
    centred = outline - outline.mean(1, keepdims=True)
    even, odd = centred[::2].sum(0), centred[1::2].sum(0)  # whose noises are unrelated
    later = sum(even[lag:] @ odd[:-lag] + odd[lag:] @ even[:-lag] for lag in (3, 4))
    return float(later / (2 * abs(even @ odd) + 1e-9))


class _Correlator:
    """Slides pieces of up to `size` frames along an outline; score k is for a start at frame `k - (size - 1)`."""

    def __init__(self, outline: Floats, size: int) -> None:
        self._size = size
        self._lags = outline.shape[1] + size - 1
        self._points = fft.next_fast_len(self._lags, real=True)
        self._spectra = fft.rfft(_with_energy(outline), self._points)

    def scores(self, piece: Floats) -> Floats:
        cross = self._spectra * fft.rfft(_with_energy(piece), self._points).conj()
        sums = fft.irfft(np.stack([cross[:-1].sum(0), cross[-1]]), self._points)
        product, variance = np.roll(sums, self._size - 1, axis=1)[:, : self._lags]
        # Chance gives larger sums where the overlap is long or busy.
        return np.asarray(product / np.sqrt(abs(variance) + 1e-3 * variance.max() + 1e-12))


def _with_energy(outline: Floats) -> Floats:
    """The bands, centred and made less alike, and below them each frame's energy."""
    centred = outline - outline.mean(1, keepdims=True)
    centred -= 0.5 * centred.mean(0)
    return np.vstack([centred, np.square(centred).sum(0)])

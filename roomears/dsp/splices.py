"""The very sample at which a recording (channel, sample) lost some samples, or gained some."""

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.ndimage import uniform_filter1d

from roomears.dsp.gaps import guess
from roomears.dsp.units import Floats
from roomears.dsp.warp import warp

_ORDER = 20
_PIECE = 512
_AROUND = 160  # samples over which a level is taken
_CLICK_WEIGHT = 20.0
_TRUST = 0.5  # in the errors of neighbouring samples being independent
_COPY_ERROR = 0.1
_SHORT_COPY = 128  # samples; in fewer, a steady vowel can be nearly a copy
_LONGEST_BLUR = 24  # samples at each end of a copy, which resampling has mixed with their neighbours
_HUSH = 1e-5  # of the usual power
_TINY = 1e-30


def find_surplus(audio: Floats, count: float) -> int | None:
    """Where `count` samples begin that are a copy of those before them, or digital silence. None if there are none."""
    slopes = _slopes(audio)
    blur = min(_LONGEST_BLUR, int(count) // 4)
    if (width := round(count) - 2 * blur) < 4 or slopes.shape[1] <= count + 1:
        return None
    power, earlier = np.square(slopes).sum(0), warp(slopes, np.arange(slopes.shape[1]) - count)
    levels = _sums(power, width)
    hush = _HUSH * levels.mean()
    for errors, scale in ((np.square(slopes - earlier).sum(0), levels), (power, hush)):
        misfit = (_sums(errors, width) + hush * _HUSH + _TINY) / (scale + _TINY)
        fits = misfit < _COPY_ERROR * min(width / _SHORT_COPY, 1)
        if 0 < fits.sum() < count / 2 + 4 * _LONGEST_BLUR:  # not a longer silence, as from a noise gate
            whole = _sums(errors, round(count))
            low = min(max(int(misfit.argmin()) - 2 * blur - 2, 0), len(whole) - 1)
            return low + int(whole[low : low + 2 * blur + 5].argmin())
    return None


def find_switch(audio: Floats, before: Floats, after: Floats, start: int, stop: int) -> int:
    """The sample, from `start` to `stop`, at which the audio stops following one reference and follows the other.

    The references are another node's audio at two lags. They tell the place to a few milliseconds, and the click of
    the splice tells the sample.
    """
    slopes, before, after = _slopes(audio), _slopes(before), _slopes(after)
    known = np.hstack([slopes[:, :start], slopes[:, stop:]])
    references = np.hstack([before[:, :start], after[:, stop:], before, after])
    targets = np.pad(known, ((0, 0), (0, 2 * audio.shape[1])))
    guesses = guess(targets, references, ((known.shape[1], targets.shape[1]),))[:, known.shape[1] :]
    early, late = (np.square(slopes - own) for own in np.split(guesses, 2, axis=1))
    levels = uniform_filter1d(early + late, _AROUND)
    evidence = np.cumsum(((late - early) / (levels + 1e-6 * levels.mean() + _TINY)).sum(0))
    merit = _TRUST * evidence[start:stop] + _CLICK_WEIGHT * np.log1p(_clicks(audio)[start:stop] / 8)
    return start + int(merit.argmax())


def _slopes(audio: Floats) -> Floats:
    slopes = np.diff(audio, prepend=audio[:, :1])
    return np.asarray(slopes / (slopes.std() + _TINY), np.float32)


def _clicks(audio: Floats) -> Floats:
    """For each sample, how much worse than usual it follows from those before it, and they from it."""
    scores = np.zeros(audio.shape[1])
    for channel in audio:
        forward, backward = (np.square(errors) for errors in _prediction_errors(channel.astype(float)))
        sides = np.pad(uniform_filter1d(forward + backward, _AROUND) / 2, _AROUND // 2 + _ORDER, "edge")
        usual = np.maximum(sides[: len(channel)], sides[-len(channel) :])
        scores[1:] += (forward[1:] + backward[:-1]) / (usual[1:] + 1e-6 * usual.mean() + _TINY)
    return scores


def _prediction_errors(channel: Floats) -> tuple[Floats, Floats]:
    """Of linear prediction from the past, and from the future."""
    forward, backward = np.zeros((2, len(channel) + _PIECE))
    padded, window = np.pad(channel, (_PIECE // 2, 2 * _PIECE), "reflect"), np.hanning(2 * _PIECE)
    for start in range(0, len(channel), _PIECE):
        around = padded[start : start + 2 * _PIECE]
        products = np.correlate(np.pad(around * window, (0, _ORDER)), around * window)
        products[0] = products[0] * (1 + 1e-5) + _TINY
        taps = np.append(1, -solve_toeplitz(products[:-1], products[1:]))
        forward[start : start + _PIECE] = np.convolve(around, taps)[_PIECE // 2 :][:_PIECE]
        backward[start : start + _PIECE] = np.convolve(around, taps[::-1])[_PIECE // 2 + _ORDER :][:_PIECE]
    return forward[: len(channel)], backward[: len(channel)]


def _sums(values: Floats, width: int) -> Floats:
    """Of each `width` values in a row."""
    totals = np.append(0, np.cumsum(values, dtype=float))
    return np.asarray(np.maximum(totals[width:] - totals[:-width], 0))

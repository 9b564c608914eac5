"""The echo in a block as one fixed filter of the reference.

A canceller keeps adapting, so what it leaves is nothing that fixed spatial filters could take out later. A fixed
filter leaves a little more, but as a source like any other.
"""

import numpy as np

from roomears.dsp.activity import speech_band
from roomears.dsp.algebra import TINY, multiply, regress
from roomears.dsp.cells import delayed, lane_means, powers
from roomears.dsp.echo_search import lined_up
from roomears.dsp.stft import LONG
from roomears.dsp.tiles import analyse, synthesise
from roomears.dsp.units import Floats

_LAGS = (-1, 0, 1, 2, 3)
_FRAMES_PER_UNKNOWN = 6
_ITERATIONS = 2
_QUIETEST, _LOAD = 0.01, 1e-4
_MOST_WORSE_DB = 1.0


def steadied(audio: Floats, echo: Floats, reference: Floats) -> Floats:
    """A canceller's `echo`, fitted again; or as it is, if the echo's path has changed. The reference starts earlier."""
    played = lined_up(audio, reference)
    if not 0 < len(played) * len(_LAGS) * _FRAMES_PER_UNKNOWN <= LONG.frames(audio.shape[1]):
        return echo
    heard, regressors = analyse(LONG, audio), delayed(analyse(LONG, played), _LAGS)
    left = by_canceller = powers(analyse(LONG, audio - echo)).mean(axis=1)
    for _ in range(_ITERATIONS):  # the cells in which the talkers are quiet count most
        talkers = left + lane_means(left) / 3
        weights = 1 / (talkers / (talkers.mean(axis=1, keepdims=True) + np.float32(TINY)) + np.float32(_QUIETEST))
        fitted = multiply(regress(heard, regressors, weights, _LOAD), regressors)
        left = powers(heard - fitted).mean(axis=1)
    if _typical_db(left) > _typical_db(by_canceller) + _MOST_WORSE_DB:
        return echo
    return synthesise(LONG, fitted, audio.shape[1])


def _typical_db(power: Floats) -> float:
    tiles = lane_means(power[speech_band(power)])
    return float(10 * np.log10(tiles + 1e-3 * tiles.mean() + TINY).mean())

"""Notices lost samples by counting them against the clock. PortAudio's flags and times can hide a loss of seconds.

A block's lag is its arrival time less the length of all the audio so far. The least lag moves only with drift.
A stall raises the lag until a burst makes up for it; a loss raises it for good.
"""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomears.dsp.units import USUAL_RATES_HZ
from roomears.runtime.capture.source import Chunk

LEAST_LOSS_S = 0.02
_MOST_DRIFT = 1500e-6
_STRETCH_S = 0.15
_LONGEST_DOUBT_S = 3.0
_COUNT_S, _COUNTS = 4.0, 3
_RATE_ERROR = 0.01


class _Block(NamedTuple):
    audio: NDArray[np.float32]
    end_s: float
    lag_s: float


class RateMeter:
    """Some drivers run at another rate than they state. `rate` changes when several counts agree on a usual one."""

    def __init__(self, rate: int) -> None:
        self.rate, self._count = rate, 0
        self._since_s: float | None = None
        self._counted: list[float] = []

    def take(self, samples: int, arrived_s: float) -> bool:
        """Whether `rate` has changed."""
        if self._since_s is None:
            self._since_s = arrived_s
            return False
        self._count += samples
        if arrived_s - self._since_s < _COUNT_S:
            return False
        self._counted = [*self._counted[1 - _COUNTS :], self._count / (arrived_s - self._since_s)]
        self._since_s, self._count, old = arrived_s, 0, self.rate
        for rate in USUAL_RATES_HZ:
            if sum(math.isclose(rate, counted, rel_tol=_RATE_ERROR) for counted in self._counted) == _COUNTS:
                self.rate = rate
        return self.rate != old


class Pace:
    """For one unbroken stream. Late blocks are held until it is clear whether they follow on."""

    def __init__(self, rate: float) -> None:
        self._rate, self._count = rate, 0
        self._least_lag_s = math.inf
        self._held: list[_Block] = []
        self._follows = False

    def take(self, audio: NDArray[np.float32], arrived_s: float) -> list[Chunk]:
        self._count += audio.shape[1]
        end_s = self._count / self._rate
        self._held.append(block := _Block(audio, end_s, arrived_s - end_s))
        self._least_lag_s = min(block.lag_s, self._least_lag_s + _MOST_DRIFT * audio.shape[1] / self._rate)
        if block.lag_s - self._least_lag_s > LEAST_LOSS_S:
            if not self._stays_late():
                return []
            # The gap may lie anywhere among the blocks that came before the lag settled.
            self._held, self._follows = self._stretch(0), False
            self._least_lag_s = min(block.lag_s for block in self._held)
        return self._release()

    def _stays_late(self) -> bool:
        held_s = self._held[-1].end_s - self._held[0].end_s
        if held_s < 3 * _STRETCH_S:
            return False
        lags_s = [min((block.lag_s for block in self._stretch(age)), default=math.inf) for age in range(3)]
        is_steady = max(lags_s) - min(lags_s) < LEAST_LOSS_S / 2
        return is_steady or held_s > _LONGEST_DOUBT_S

    def _stretch(self, age: int) -> list[_Block]:
        """The held blocks of the last stretch, or of one that is `age` stretches older."""
        stop_s = self._held[-1].end_s - age * _STRETCH_S
        start, stop = (
            bisect_right(self._held, s, key=lambda block: block.end_s) for s in (stop_s - _STRETCH_S, stop_s)
        )
        return self._held[start:stop]

    def _release(self) -> list[Chunk]:
        audio = np.concatenate([block.audio for block in self._held], axis=1)
        chunk = Chunk(audio, self._rate, self._held[-1].end_s + self._least_lag_s, self._follows)
        self._held, self._follows = [], True
        return [chunk]

"""Each node's fine offset and drift, measured again and again from sound, and held through silence."""

from dataclasses import dataclass, field, replace

import numpy as np

from roomears.common.rig import MAX_NODES
from roomears.common.timeline import ClockMap
from roomears.coordinator.live.reel import Reel
from roomears.dsp import drift, echo_search, sync, wander
from roomears.dsp.units import RATE, Floats

_SHORTEST, _UNLOCKED, _LONGEST = RATE, 3 * RATE, 8 * RATE
_SOONEST = RATE // 2
_READINGS_KEPT = 12
_FLIGHT = RATE // 70  # a smaller lag is likelier the sound's own way than a wrong offset
_SLIP = RATE // 25
_WIDEST_SEARCH = RATE // 2
_MOST_FAILURES = 20
_SURE_MATCH = 5.0
_UNNOTICED = 0.01  # samples


@dataclass
class _Lock:
    """Readings are of a steady clock that ticks as the first reference did."""

    serial: int = -1
    locked: bool = False
    drift_ppm: float = 0.0
    readings: list[drift.Reading] = field(default_factory=list)
    due: int = 0
    interval: int = _SOONEST
    slips: int = 0
    failures: int = 0


class Drifts:
    """All are measured against one reference. The timeline ticks with the `anchor` whenever its drift is known.

    With `of_loopbacks`, the others are loudspeakers' signals, which the reference hears under the talkers.
    """

    def __init__(self, of_loopbacks: bool = False) -> None:
        self._coarse_lag = _echo_lag if of_loopbacks else _coarse_lag
        self._locks: dict[str, _Lock] = {}
        self._reference: str | None = None
        self._tick_ppm = 0.0

    def unrelated(self) -> list[str]:
        return [name for name, lock in self._locks.items() if lock.failures > _MOST_FAILURES]

    def revise(
        self, reels: dict[str, Reel], anchor: str, pivot: int, stop: int, is_sounding: bool
    ) -> dict[str, ClockMap]:
        """The clocks that change. Unless its offset was wrong, each still agrees with the old one at `pivot`."""
        absent = [name for name in self._locks if name not in reels]
        for name in absent[:-MAX_NODES]:
            del self._locks[name]
        for name, reel in reels.items():
            if (lock := self._locks.setdefault(name, _Lock())).serial != reel.serial:
                lock.serial, lock.locked, lock.due, lock.interval = reel.serial, False, 0, _SOONEST
        locked = [name for name in reels if self._locks[name].locked]
        if self._reference not in locked or (anchor in locked and self._locks[anchor].interval >= _LONGEST):
            self._reference = (locked or list(reels))[0]
        reference = self._reference
        due = [name for name in reels if is_sounding and name != reference and stop >= self._locks[name].due]
        shifts = {name: self._measure(name, reference, reels, stop) for name in due}
        if anchor in reels:
            self._tick_ppm = self._locks[anchor].drift_ppm
        clocks = {}
        for name, reel in reels.items():
            drift_ppm, shift = self._locks[name].drift_ppm - self._tick_ppm, shifts.get(name, 0)
            if shift or 1e-6 * abs(drift_ppm - reel.clock.drift_ppm) * _LONGEST > _UNNOTICED:
                clocks[name] = ClockMap.line(pivot, float(reel.clock.node_samples(pivot)) + shift, drift_ppm)
        return clocks

    def _measure(self, name: str, reference: str, reels: dict[str, Reel], stop: int) -> int:
        """Take a reading if the sound gives one. Returns the samples by which the node's offset is wrong."""
        lock, pair = self._locks[name], (reels[reference], reels[name])
        lock.due = stop + min(lock.interval, _LONGEST // 2)
        start = max(stop - (_LONGEST if lock.locked else _UNLOCKED), *(reel.span[0] for reel in pair))
        stop = min(stop, *(reel.span[1] for reel in pair))
        if stop - start < _SHORTEST:
            return 0
        first, second = (np.nan_to_num(reel.read(reel.mics[:: -(-len(reel.mics) // 2)], start, stop)) for reel in pair)
        if (reading := drift.measure(first, second)) is None:
            lock.failures += not lock.locked
            lock.interval = _LONGEST if lock.failures > _MOST_FAILURES else lock.interval
            return self._coarse_lag(first, second) if stop - start >= _UNLOCKED else 0
        ppm = self._locks[reference].drift_ppm + reading.drift_ppm + pair[1].clock.drift_ppm - pair[0].clock.drift_ppm
        self._add(lock, replace(reading, at=start + reading.at, drift_ppm=ppm), start, stop)
        lock.slips = lock.slips + 1 if abs(reading.lag) > (_SLIP if lock.locked else _FLIGHT) else 0
        shift = round(reading.lag) if lock.slips > lock.locked else 0
        lock.locked = self._locks[reference].locked = True
        lock.failures = 0
        lock.due, lock.interval = stop + lock.interval, min(2 * lock.interval, _LONGEST)
        return shift

    def _add(self, lock: _Lock, reading: drift.Reading, start: int, stop: int) -> None:
        earlier = [old for old in lock.readings[1 - _READINGS_KEPT :] if old.at < start]  # the others heard this sound
        # The lags are left out: they restart with each take, and say next to nothing about the drift.
        lock.readings = [*earlier, replace(reading, lag=np.nan)]
        curve = wander.join(lock.readings, min(lock.readings[0].at, start), stop)
        lock.drift_ppm = float(1e6 * np.diff(curve.lags[-2:])[0] / np.diff(curve.knots[-2:])[0])


def _echo_lag(heard: Floats, played: Floats) -> int:
    """A loudspeaker sounds later than its loopback. Zero unless it is sure by how much."""
    weighted = echo_search.weighted(heard[:, _WIDEST_SEARCH:-_SLIP])
    clearness, first = max(echo_search.best_place(weighted, row) for row in played)
    return first - _WIDEST_SEARCH if clearness > echo_search.CLEAR and abs(first - _WIDEST_SEARCH) > _SLIP else 0


def _coarse_lag(first: Floats, second: Floats) -> int:
    """A sound card's own delay may put a node further off than a reading reaches. Zero unless that is sure."""
    outliners = sync.Outliner(), sync.Outliner()
    for outliner, audio in zip(outliners, (first, second), strict=True):
        outliner.hear(audio)
    found = sync.match(*(outliner.outline() for outliner in outliners))
    lag = found.lag * sync.OUTLINE_HOP
    return lag if found.score > _SURE_MATCH and _SLIP < abs(lag) < _WIDEST_SEARCH else 0

"""Gathers soundings, window by window, into one for each place and node."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import count
from statistics import median

import numpy as np

from roomears.common.soundings import MOST_PLACES, Sounding

_KEPT = 15  # windows, for each place and node
_MOVED, _MOVED_M = 0.1, 0.15  # a change of direction in radians, or of range


@dataclass
class _Place:
    talker: int
    heard: dict[str, deque[Sounding]] = field(default_factory=lambda: defaultdict(lambda: deque(maxlen=_KEPT)))
    merged: dict[str, Sounding] = field(default_factory=dict)
    windows: int = 0


class Ledger:
    """A talker who moves makes a new place. The clocks may creep from one window to the next, and that is taken out."""

    def __init__(self) -> None:
        self._places: dict[int, _Place] = {}  # the one that was heard last comes last
        self._creep_m: dict[str, float] = defaultdict(float)
        self._numbers = count()

    def soundings(self) -> list[Sounding]:
        return [own for place in self._places.values() for own in place.merged.values()]

    def latest_places(self) -> dict[int, int]:
        """By talker."""
        return {place.talker: number for number, place in self._places.items()}

    def main_places(self) -> dict[int, int]:
        """By talker, where they were heard most."""
        return {place.talker: number for number, place in sorted(self._places.items(), key=lambda own: own[1].windows)}

    def add(self, window: list[Sounding]) -> None:
        talkers: dict[int, list[Sounding]] = defaultdict(list)
        for sounding in window:
            talkers[sounding.talker].append(sounding)
        homes = {talker: self._home(talker, own) for talker, own in talkers.items()}
        self._follow_clocks([self._lags_m(self._places[homes[talker]], own) for talker, own in talkers.items()])
        for talker, own in talkers.items():
            self._enter(homes[talker], own)
        while len(self._places) > MOST_PLACES:
            latest = set(self.latest_places().values())
            del self._places[min(self._places, key=lambda at: (at in latest, self._places[at].windows))]

    def forget(self, node: str, only_ranges: bool = False) -> None:
        """A node's ranges hold only while its clock runs on unbroken."""
        self._creep_m.pop(node, None)
        for place in self._places.values():
            if only_ranges and node in place.merged:
                place.heard[node] = deque(
                    (own.model_copy(update={"range_m": None}) for own in place.heard[node]), _KEPT
                )
                place.merged[node] = _merged(place.heard[node])
            else:
                place.heard.pop(node, None)
                place.merged.pop(node, None)

    def _home(self, talker: int, soundings: list[Sounding]) -> int:
        for number, place in reversed(self._places.items()):
            if place.talker == talker and not self._has_moved(place, soundings):
                return number
        self._places[number := next(self._numbers)] = _Place(talker)
        return number

    def _has_moved(self, place: _Place, soundings: list[Sounding]) -> bool:
        turns = [
            np.linalg.norm(np.subtract(own.paths_m, old.paths_m)) / (np.linalg.norm(old.paths_m) + 8 * own.path_error_m)
            for own in soundings
            if (old := place.merged.get(own.node)) and old.mics == own.mics and len(own.mics) > 1
        ]
        lags_m = self._lags_m(place, soundings)[0]
        signs = sum(turn > _MOVED for turn in turns) + sum(abs(lag) > _MOVED_M for lag in lags_m.values())
        return bool(signs > max(1, (len(turns) + len(lags_m)) / 4))

    def _lags_m(self, place: _Place, soundings: list[Sounding]) -> tuple[dict[str, float], float]:
        """By node, how much later than before the sound arrives, beyond the part that all share; and that part."""
        lags_m = {
            own.node: own.range_m - self._creep_m[own.node] - old.range_m
            for own in soundings
            if own.range_m is not None and (old := place.merged.get(own.node)) and old.range_m is not None
        }
        shared_m = median(lags_m.values()) if lags_m else 0.0
        return {node: lag - shared_m for node, lag in lags_m.items()}, shared_m

    def _follow_clocks(self, lags: list[tuple[dict[str, float], float]]) -> None:
        """No change has a vote too, since one talker who leans looks like clocks that creep."""
        for node in {node for own, _ in lags for node in own}:
            votes = [own[node] for own, _ in lags if node in own]
            self._creep_m[node] += median([0.0, *(vote for vote in votes if len(votes) > 1 or abs(vote) < _MOVED_M)])

    def _enter(self, number: int, soundings: list[Sounding]) -> None:
        place = self._places[number] = self._places.pop(number)
        lags_m, shared_m = self._lags_m(place, soundings)
        is_linked = bool(lags_m) or all(own.range_m is None for own in place.merged.values())
        for own in soundings:
            range_m = (
                own.range_m - self._creep_m[own.node] - shared_m if own.range_m is not None and is_linked else None
            )
            place.heard[own.node].append(own.model_copy(update={"place": number, "range_m": range_m}))
            place.merged[own.node] = _merged(place.heard[own.node])
        place.windows += 1


def _merged(heard: deque[Sounding]) -> Sounding:
    """The same echoes spoil every window alike, so more windows outvote blunders but hardly shrink the error."""
    alike = [own for own in heard if own.mics == heard[-1].mics]
    best = [own for own in alike if own.is_direct] or alike
    paths_m = np.average([own.paths_m for own in best], axis=0, weights=[own.path_error_m**-4 for own in best])
    if len(best) > 2:
        paths_m = np.median([own.paths_m for own in best], axis=0)
    merged = {
        "paths_m": tuple((paths_m - paths_m.mean()).round(6).tolist()),
        "path_error_m": round(min(own.path_error_m for own in best), 6),
        "range_m": None,
    }
    if ranged := [(own.range_m, own) for own in alike if own.range_m is not None]:
        ranges_m = np.array([range_m for range_m, _ in ranged])
        apart_m = abs(ranges_m[:, None] - ranges_m)
        says = np.array([own.path_error_m for _, own in ranged]) ** -1
        agreed = ranges_m[apart_m[((apart_m < _MOVED_M / 2) @ says).argmax()] < _MOVED_M / 2]
        error_m = np.hypot(median(own.range_error_m for _, own in ranged), agreed.std() / 2)
        merged |= {"range_m": round(float(agreed.mean()), 4), "range_error_m": round(float(error_m), 4)}
    return best[-1].model_copy(update=merged)

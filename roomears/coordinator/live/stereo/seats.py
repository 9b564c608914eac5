"""Which of a block's two outputs are talkers, and under which ids. On one pair, a seat is a TDOA."""

from collections.abc import Callable
from itertools import product

from roomears.coordinator.live.tracking.finder import Sighting
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.dsp.units import Floats

_SEAT_S = 35e-6  # how far echoes move a talker's TDOA from block to block
_FOLLOWING = 0.3  # the part of a new TDOA in a seat's
_TWINS = 0.7


class Seats:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._tdoas_s: dict[int, float] = {}
        self._strangers_s: list[float] = []

    def identify(
        self, tdoas_s: Floats, sightings: list[Sighting], are_two: Callable[[], bool], time_s: float
    ) -> tuple[dict[int, int], list[int]]:
        """By talker, their output; and the outputs of strangers, who get an id if they are there next time too.

        `are_two` is slow, and is asked only before a stranger makes a second voice.
        """
        outputs = _voiced(sightings)
        talkers = self._known(outputs, tdoas_s)
        if len(outputs) == 2 > len(talkers) and not are_two():
            outputs = outputs[:1]
            talkers = self._known(outputs, tdoas_s)
        strangers = [own for own in outputs if own not in talkers.values()]
        for own in strangers:
            is_back = any(abs(tdoas_s[own] - before_s) < _SEAT_S for before_s in self._strangers_s)
            if is_back and (talker := self._welcome(sightings[own], set(talkers), time_s)):
                talkers[talker], self._tdoas_s[talker] = own, float(tdoas_s[own])
        for talker, own in talkers.items():
            self._tdoas_s[talker] += _FOLLOWING * (float(tdoas_s[own]) - self._tdoas_s[talker])
            self._tracker.hear(talker, sightings[own].onsets, time_s)
        strangers = [own for own in strangers if own not in talkers.values()]
        self._strangers_s = tdoas_s[strangers].tolist()
        return talkers, strangers

    def _known(self, outputs: list[int], tdoas_s: Floats) -> dict[int, int]:
        seated = self._tdoas_s.keys() & self._tracker.voices.keys()
        pairs = ((abs(tdoas_s[own] - self._tdoas_s[talker]), talker, own) for talker, own in product(seated, outputs))
        talkers: dict[int, int] = {}
        for apart_s, talker, own in sorted(pairs):
            if apart_s < _SEAT_S and talker not in talkers and own not in talkers.values():
                talkers[talker] = own
        return talkers

    def _welcome(self, sighting: Sighting, speaking: set[int], time_s: float) -> int | None:
        """The tracker knows the talkers of an earlier run, who have no TDOA yet."""
        if (talker := self._tracker.whose(sighting, time_s)) and talker not in self._tdoas_s:
            return talker
        return self._tracker.welcome(speaking) if self._tracker.room_for_one(speaking) else None


def _voiced(sightings: list[Sighting]) -> list[int]:
    """Surest first. An output that holds only the other's echoes has its onsets from the same place."""
    first, second = (own.onsets for own in sightings)
    sure = sorted((own for own in (0, 1) if sightings[own].sureness > 1), key=lambda own: -sightings[own].sureness)
    return sure[:1] if max(first.likeness(second), second.likeness(first)) > _TWINS else sure

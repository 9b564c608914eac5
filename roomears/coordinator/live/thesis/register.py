"""Which of a round's classes are talkers, and under which ids. ICA always gives as many as it was asked for."""

import math

from scipy.optimize import linear_sum_assignment

from roomears.coordinator.live.thesis.fusion import Fusion
from roomears.coordinator.live.tracking.finder import Sighting
from roomears.coordinator.live.tracking.tracker import Tracker

_HINT = 0.6  # of full sureness
_ALIKE = 0.75
_PAUSE_S = 3.0
_ROUNDS_TO_BE_NEW = 2


class Register:
    """`born_s` is when the last newcomer came. With `counts`, a stranger must also add to the number of voices."""

    def __init__(self, tracker: Tracker, counts: bool) -> None:
        self.born_s = -math.inf
        self._tracker, self._counts = tracker, counts
        self._strange_rounds = 0

    def identify(self, fusion: Fusion, time_s: float) -> tuple[dict[int, int], list[int]]:
        """By talker, their class; and the classes of strangers, who have no id yet."""
        sightings, distinct = fusion.sightings, distinct_classes(fusion.sightings)
        talkers = self._known(sightings, distinct, time_s)
        strangers = [own for own in distinct if own not in talkers.values()]
        if strangers and self._counts:
            strangers = strangers[: max(fusion.voices - len(talkers), 0)]
        sure = [own for own in strangers if sightings[own].sureness > 1]
        self._strange_rounds = self._strange_rounds + 1 if sure else 0
        for own in sure:
            if self._strange_rounds >= _ROUNDS_TO_BE_NEW and self._tracker.room_for_one(set(talkers)):
                talkers[self._tracker.welcome(set(talkers))], self.born_s = own, time_s
        for talker, own in talkers.items():
            self._tracker.hear(talker, sightings[own].onsets, time_s)
        talkers |= self._pausing(sightings, talkers, time_s)
        return talkers, [own for own in strangers if own not in talkers.values()]

    def _known(self, sightings: list[Sighting], classes: list[int], time_s: float) -> dict[int, int]:
        """The tracker also knows those who have walked, and those of an earlier run."""
        talkers = self._alike(sightings, classes, list(self._tracker.voices), _ALIKE)
        if not (rest := [own for own in classes if own not in talkers.values()]):
            return talkers
        pairs = self._tracker.pair_up([sightings[own] for own in rest], time_s)
        return {talker: rest[at] for at, talker in pairs.items()} | talkers

    def _pausing(self, sightings: list[Sighting], talkers: dict[int, int], time_s: float) -> dict[int, int]:
        """One who spoke a moment ago keeps a spare class, so as to be heard at once on going on."""
        voices = self._tracker.voices.values()
        pausing = [voice.id for voice in voices if voice.id not in talkers and time_s - voice.heard_s < _PAUSE_S]
        spare = [own for own in range(len(sightings)) if own not in talkers.values()]
        return self._alike(sightings, spare, pausing, -math.inf)

    def _alike(self, sightings: list[Sighting], classes: list[int], ids: list[int], least: float) -> dict[int, int]:
        """Pairs them by their directions at each node, which are steadier from round to round than a place."""
        if not classes or not ids:
            return {}
        voices = self._tracker.voices
        likeness = [[sightings[own].onsets.likeness(voices[talker].onsets) for own in classes] for talker in ids]
        pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
        return {ids[row]: classes[column] for row, column in pairs if likeness[row][column] > least}


def distinct_classes(sightings: list[Sighting]) -> list[int]:
    """The classes that come from a place of their own, surest first. The others hold echoes or noise."""
    found: list[int] = []
    for own in sorted(range(len(sightings)), key=lambda own: -sightings[own].sureness):
        if sightings[own].sureness > _HINT and not any(sightings[own].is_beside(sightings[other]) for other in found):
            found.append(own)
    return found

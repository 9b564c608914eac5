"""Who is where. A talker is a place, or with no positions a set of directions, and keeps their id on coming back."""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from roomears.common.updates import LiveTalker
from roomears.coordinator.live.tracking.finder import Finder, Sighting
from roomears.coordinator.live.tracking.motion import Motion
from roomears.coordinator.live.tracking.onsets import Onsets
from roomears.coordinator.options import MAX_TALKERS
from roomears.dsp.units import Floats

_SEAT_M, _STRIDE_M, _WALK_M_PER_S = 0.25, 0.4, 0.4
_FITS, _NEARLY, _MOST_DEVIATIONS = 0.8, 0.9, 4.0  # of a place's score, against the best one's
_JUST = 1.01
_DOUBLE_M, _SURE = 0.9, 1.5
_ALIKE, _AKIN = 0.87, 0.75
_SAME_BEARING_DEG = 12.0
_BESIDE_ECHO_M, _AS_GOOD, _LIKE_ECHO = 0.35, 0.75, 0.9
_PAUSE_S = 3.0  # after a longer one, a walker is taken to have stopped
_SETS_OFF, _SLOW_M_PER_S, _STOPS_S = 2.2, 0.2, 1.5
_BRISK_M_PER_S = 0.35
_SEATED_FADE, _WALKING_FADE = 0.97, 0.3
_SURVEY_GROWTH, _MOST_UNSURVEYED = 1.5, 8


@dataclass
class Voice:
    """`seat` is the best guess from all their `onsets` there. `told` has a position only if the geometry fixes it."""

    told: LiveTalker
    seat: Floats | None = None
    onsets: Onsets = field(default_factory=Onsets)
    motion: Motion | None = None
    heard_s: float = -math.inf
    walked_s: float | None = None  # while they walk, when they were last seen to
    doubled_s: float = -math.inf
    trail: deque[Floats] = field(default_factory=lambda: deque(maxlen=12))
    sightings: int = 0
    survey_at: float = 0

    @property
    def id(self) -> int:
        return self.told.id

    def expected(self, time_s: float) -> Floats | None:
        if self.seat is None or self.motion is None or self.walked_s is None:
            return self.seat
        return np.append(self.motion.place(time_s if time_s - self.heard_s < _PAUSE_S else self.heard_s), self.seat[2])


class Tracker:
    """With `most`, there are never more ids than that: a newcomer is then the one who has been silent longest."""

    def __init__(self, finder: Finder, known: list[LiveTalker], most: int | None) -> None:
        self._finder, self._most = finder, most
        self.mistakes: list[int] = []  # talkers who never were, for the caller to take away
        self.loudspeakers: set[int] = set()  # seats that are no talker's, and do not count towards `most`
        self.echo: Sighting | None = None  # of what the nodes cancel, once that is sure and while it plays
        self._last_id = max((talker.id for talker in known), default=0)
        self._spare_ids: list[int] = []
        self.voices = {talker.id: _unheard(talker) for talker in known[-(most or MAX_TALKERS) :]}

    def forget_sound(self) -> None:
        """Keep only what has been told of each talker, as over a restart."""
        self.voices = {talker: _unheard(voice.told) for talker, voice in self.voices.items()}

    def talkers(self, time_s: float) -> list[LiveTalker]:
        """Those who have been heard. A walker's position is carried on to this time."""
        return [self._told(voice, time_s) for voice in self.voices.values() if voice.sightings]

    def walkers(self, time_s: float) -> list[Voice]:
        return [own for own in self.voices.values() if own.walked_s is not None and time_s - own.heard_s < _PAUSE_S]

    def whose(self, sighting: Sighting, time_s: float, likely: int | None = None) -> int | None:
        """The talker that it fits. First comes one who is speaking, then one who needs no stride, then `likely`."""
        fits = {talker: self._fit(voice, sighting, time_s) for talker, voice in self.voices.items()}
        is_walking = {voice.id for voice in self.walkers(time_s)}

        def rank(talker: int) -> tuple[bool, bool, bool, float]:
            speaks = talker in is_walking or (time_s - self.voices[talker].heard_s < _PAUSE_S and fits[talker] != _JUST)
            return speaks or not is_walking, fits[talker] != _JUST, talker == likely, fits[talker]

        return max((talker for talker in fits if fits[talker] > 1), key=rank, default=None)

    def pair_up(self, sightings: list[Sighting], time_s: float) -> dict[int, int]:
        """By its number, the talker of each of several sightings that are known to be of different voices."""
        known, nobody = list(self.voices), [_NEARLY] * len(sightings)
        fits = [[self._fit(self.voices[talker], own, time_s) for talker in known] + nobody for own in sightings]
        pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
        return {int(voice): known[at] for voice, at in pairs if at < len(known)}

    def is_taken(self, sighting: Sighting, besides: list[int]) -> bool:
        """Whether it is from where someone sits, or has just walked."""
        voices = [voice for voice in self.voices.values() if voice.id not in besides]
        places = [place for voice in voices if voice.walked_s is not None for place in voice.trail]
        places += [voice.seat for voice in voices if voice.seat is not None]
        return (at := sighting.place) is not None and any(math.dist(at[:2], place[:2]) < _STRIDE_M for place in places)

    def is_beside_echo(self, place: Floats | None, onsets: Onsets) -> bool:
        if self.echo is None:
            return False
        if self.echo.scores is None or place is None:
            return self.echo.onsets.likeness(onsets) > _LIKE_ECHO
        return self.echo.best_near(place, _BESIDE_ECHO_M)[1] > _AS_GOOD

    def shares_a_seat(self, talker: int) -> bool:
        seat = self.voices[talker].seat
        others = [own.seat for own in self.voices.values() if own.id != talker and own.seat is not None]
        return seat is not None and any(math.dist(seat[:2], other[:2]) < _STRIDE_M for other in others)

    def room_for_one(self, speaking: set[int]) -> bool:
        people = self.voices.keys() - self.loudspeakers
        return len(people) < (self._most or MAX_TALKERS) or bool(people - speaking)

    def welcome(self, speaking: set[int]) -> int:
        """An id for a newcomer."""
        if len(people := self.voices.keys() - self.loudspeakers) >= (self._most or MAX_TALKERS):
            self.dismiss(min(people - speaking, key=lambda talker: self.voices[talker].heard_s), False)
        talker = self._spare_ids.pop() if self._spare_ids else self._last_id + 1
        self.voices[talker], self._last_id = Voice(LiveTalker(id=talker)), max(self._last_id, talker)
        return talker

    def dismiss(self, talker: int, is_mistake: bool) -> None:
        del self.voices[talker]
        self.mistakes += [talker] * is_mistake
        self._spare_ids += [talker] * bool(self._most)

    def hear(self, talker: int, onsets: Onsets, time_s: float, from_ring: Onsets | None = None) -> None:
        """Take a talker's onsets from about this time. The ring's lean to where they were, so only a seat uses them."""
        voice, (sighting,) = self.voices[talker], self._finder.sight([onsets])
        if sighting.scores is not None and sighting.sureness > 0 and (place := voice.expected(time_s)) is not None:
            if voice.motion is None or time_s - voice.heard_s > _PAUSE_S:
                voice.motion = Motion(place, time_s - 0.5)
            voice.motion.observe(sighting, time_s)
            self._note_walking(voice, voice.motion, time_s, sighting.sureness > _SURE)
        voice.onsets = voice.onsets.faded(_SEATED_FADE if voice.walked_s is None else _WALKING_FADE) + onsets
        if from_ring and voice.walked_s is None:
            voice.onsets += from_ring
        voice.heard_s, voice.sightings = time_s, voice.sightings + 1
        if voice.walked_s is None and voice.sightings >= voice.survey_at:
            self._survey(voice)

    def check_for_double(self, talker: int, sightings: list[Sighting], time_s: float) -> None:
        """Two talkers on a line between nodes can look like one who paces, until both are sighted at once."""
        voice, places = self.voices[talker], [own.place for own in sightings if own.sureness > _SURE]
        if any(math.dist(a, b) > _DOUBLE_M for a, b in combinations([own for own in places if own is not None], 2)):
            voice.seat, voice.motion, voice.walked_s, voice.doubled_s = voice.expected(time_s), None, None, time_s

    def reseat(self, talker: int, onsets: Onsets, trust: float) -> None:
        """Place a talker by better onsets than those so far, which keep this much of their weight."""
        voice = self.voices[talker]
        voice.onsets, voice.walked_s = voice.onsets.faded(trust) + onsets, None
        voice.motion = voice.motion if trust else None
        self._survey(voice)

    def _note_walking(self, voice: Voice, motion: Motion, time_s: float, is_sure: bool) -> None:
        assert voice.seat is not None
        voice.trail.append(motion.place(time_s))
        sets_off = motion.away_from(voice.seat) > _SETS_OFF or motion.speed > _BRISK_M_PER_S
        sets_off = sets_off and is_sure and time_s - voice.doubled_s > _PAUSE_S
        if motion.speed > _SLOW_M_PER_S and (voice.walked_s is not None or sets_off):
            voice.walked_s = time_s
        elif voice.walked_s is not None and time_s - voice.walked_s > _STOPS_S:
            voice.walked_s, voice.survey_at = None, 0

    def _survey(self, voice: Voice) -> None:
        voice.survey_at = min(_SURVEY_GROWTH * voice.sightings, voice.sightings + _MOST_UNSURVEYED)
        voice.seat, position, bearings = self._finder.survey(voice.onsets)
        voice.told = _talker(voice.id, position, bearings)

    def _fit(self, voice: Voice, sighting: Sighting, time_s: float) -> float:
        """Above one if the sighting is of this talker. A loudspeaker's never is, lest it take over their id."""
        is_apart = voice.sightings and not self.is_beside_echo(voice.seat, voice.onsets)
        if is_apart and voice.id not in self.loudspeakers and self.is_beside_echo(sighting.place, sighting.onsets):
            return 0.0
        if sighting.scores is not None and (place := voice.expected(time_s)) is not None:
            least = max(_FITS, 1 - _MOST_DEVIATIONS / max(float(sighting.scores.max()), 1))
            fit, since_s = sighting.best_near(place, _SEAT_M)[1] / least, time_s - voice.heard_s
            is_far = math.dist(np.asarray(sighting.place)[:2], place[:2]) > _STRIDE_M
            if fit > 1 and is_far and voice.sightings and sighting.onsets.likeness(voice.onsets) < _AKIN:
                fit = _NEARLY  # the nearest node sees both in line and outvotes the rest, which tell them apart
            if fit > 1 or since_s > _PAUSE_S:
                return fit
            is_moving = voice.walked_s is not None or (voice.motion is not None and voice.motion.speed > _SLOW_M_PER_S)
            stride_m = _STRIDE_M + _WALK_M_PER_S * (since_s if is_moving else min(since_s, 0.5))
            ahead = place if voice.motion is None else voice.motion.place(time_s)
            return _JUST if sighting.best_near(ahead, stride_m)[1] == sighting.best_near(ahead, math.inf)[1] else fit
        if voice.sightings:
            return sighting.onsets.likeness(voice.onsets) / _ALIKE
        now, before = self._finder.survey(sighting.onsets)[2], voice.told.bearings_deg
        turns = [abs((now[name] - before[name] + 180) % 360 - 180) for name in now if name in before]
        return _SAME_BEARING_DEG / max(float(np.median(turns)), _SAME_BEARING_DEG / 2) if turns else 0.0

    def _told(self, voice: Voice, time_s: float) -> LiveTalker:
        if voice.walked_s is None or voice.told.position is None:
            return voice.told
        place = self._finder.within_room(np.asarray(voice.expected(time_s)))
        bearings = voice.told.bearings_deg | self._finder.bearings_to(place)
        return _talker(voice.id, place, bearings)


def _unheard(talker: LiveTalker) -> Voice:
    return Voice(talker, None if talker.position is None else np.array(talker.position))


def _talker(talker: int, position: Floats | None, bearings_deg: dict[str, float]) -> LiveTalker:
    rounded = None if position is None else tuple(position.round(3).tolist())
    return LiveTalker(
        id=talker, position=rounded, bearings_deg={name: round(own, 1) for name, own in bearings_deg.items()}
    )

"""The nodes' audio on one timeline. Message times place each take roughly; `drifts` then refines it from sound."""

from dataclasses import dataclass, replace
from itertools import count
from statistics import median

from roomears.common.membership import Piece
from roomears.common.timeline import ClockMap
from roomears.coordinator.live.events import RawAudio
from roomears.coordinator.live.reel import HISTORY, Reel
from roomears.dsp.units import RATE

_MOST_ASTRAY_S = 0.35  # well within the time for which the fast path and the ring wait for a node
_PATIENCE_S = 2.0
_FOLLOWING = 0.02  # how fast the timeline's place on the coordinator's clock follows each sound


@dataclass
class _Source:
    take: tuple[int, int]  # the node's instance, and its take
    earlier: int  # samples from the node's very first to this take's
    first_sample: float  # on the timeline
    is_first: bool
    taken_s: float  # of its last sound that was where its time said
    origin_s: float  # that this sound implied
    refined_s: float = 0.0  # how far `adjust` has moved this take


class Timeline:
    """Counts samples from the first that any node took. It keeps time while nodes come and go."""

    def __init__(self) -> None:
        self.reels: dict[str, Reel] = {}
        self.origin_s: float | None = None  # sample zero, on the coordinator's clock
        self._sources: dict[str, _Source] = {}
        self._serials = count()

    def position(self, now_s: float) -> float:
        """The sample that is being taken now."""
        return 0.0 if self.origin_s is None else (now_s - self.origin_s) * RATE

    def first_sample(self, name: str) -> float | None:
        return self._sources[name].first_sample if name in self._sources else None

    def take_of(self, name: str) -> tuple[int, int]:
        """The instance and the take that its reel is of."""
        return self._sources[name].take

    def broke_within(self, name: str, samples: int) -> bool:
        """Whether the node's take follows a break, and is still shorter than this."""
        first, last = self.reels[name].span
        return not self._sources[name].is_first and last - first < samples

    def hear(self, name: str, instance: int, sound: Piece, taken_s: float) -> bool:
        """`taken_s` is when its last sample was taken. Returns whether the sound was of use."""
        if self.origin_s is None:
            self.origin_s = taken_s - (sound.stop - sound.start) / RATE
        if (source := self._sources.get(name)) and source.take[0] == instance:
            is_recent = abs(taken_s - source.taken_s) < _PATIENCE_S
            if sound.take == source.take[1] and self._continue_take(name, sound, taken_s):
                return True
            if is_recent and (sound.take, sound.stop) < (source.take[1], self.reels[name].sounds[-1].stop):
                return False
        self._start_take(name, instance, sound, taken_s)
        return True

    def raw(self, name: str, sound: Piece, of: int, zero: int) -> RawAudio:
        time_s = (float(self.reels[name].clock.timeline_samples(sound.start)) - zero) / RATE
        return RawAudio(name, self._sources[name].earlier + sound.start, time_s, sound.mics, of, sound.part("raw"))

    def adjust(self, name: str, serial: int, clock: ClockMap) -> None:
        """Take a better clock for this take, if it is still running."""
        if (reel := self.reels.get(name)) and reel.serial == serial:
            source = self._sources[name]
            if not source.earlier and reel.span[1] - source.first_sample < HISTORY:
                source.first_sample = float(clock.timeline_samples(0))
            stop = reel.sounds[-1].stop
            source.refined_s += float(clock.timeline_samples(stop) - reel.clock.timeline_samples(stop)) / RATE
            self.reels[name] = replace(reel, clock=clock)

    def forget(self, name: str) -> None:
        self.reels.pop(name, None)
        self._sources.pop(name, None)

    def _continue_take(self, name: str, sound: Piece, taken_s: float) -> bool:
        """Unless the sound is not where its time says. A time may be late for a while, but it cannot be early.

        Either the times or the refinement from sound may be the wrong one, so a take may lie anywhere between them.
        """
        source, reel = self._sources[name], self.reels[name]
        place_s = float(reel.clock.timeline_samples(sound.stop)) / RATE
        ahead_s = place_s - self.position(taken_s) / RATE
        astray_s = median([ahead_s, ahead_s - source.refined_s, 0.0])
        if abs(astray_s) < _MOST_ASTRAY_S:
            source.taken_s, source.origin_s = taken_s, taken_s - place_s
            self._follow(taken_s)
        elif not -_PATIENCE_S < astray_s < 0 or taken_s - source.taken_s > _PATIENCE_S:
            return False
        self.reels[name] = reel.with_sound(sound)
        return True

    def _follow(self, taken_s: float) -> None:
        """The coordinator's clock has a vote too, so that one node cannot drag the timeline from under another."""
        if self.origin_s is not None:
            votes_s = [own.origin_s for own in self._sources.values() if own.taken_s > taken_s - _PATIENCE_S]
            self.origin_s += _FOLLOWING * (median([self.origin_s, *votes_s]) - self.origin_s) / len(votes_s)

    def _start_take(self, name: str, instance: int, sound: Piece, taken_s: float) -> None:
        old, source, stop = self.reels.get(name), self._sources.get(name), round(self.position(taken_s))
        clock = ClockMap.line(stop, sound.stop, old.clock.drift_ppm if old else 0.0)
        earlier = -sound.start if sound.start > HISTORY else 0  # the users' zero may be put at the first sample
        first_sample = float(clock.timeline_samples(-earlier))
        if old and source:
            gone_by = max(round(float(old.clock.node_samples(stop))), old.sounds[-1].stop + sound.stop - sound.start)
            earlier, first_sample = source.earlier + gone_by - sound.stop, source.first_sample
        self._sources[name] = _Source(
            (instance, sound.take), earlier, first_sample, not old, taken_s, taken_s - stop / RATE
        )
        self.reels[name] = Reel(next(self._serials), clock, (sound,))

"""Takes the loudspeakers' references from whoever has them, and gives them to each node on its own clock."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from roomears.common.limits import MAX_REFERENCES
from roomears.common.membership import BEAT_S, LONGEST_SOUND, STILL_PLAYING, Playback, PlaybackOffer, Reference
from roomears.common.messages import LEAD, Letter
from roomears.common.timeline import ClockMap
from roomears.coordinator.live.events import RawAudio
from roomears.coordinator.live.reel import Reel
from roomears.coordinator.live.timeline import Timeline
from roomears.dsp.playback import is_playing
from roomears.dsp.units import RATE

_STALLED = round(0.6 * RATE)
_PATIENCE = RATE // 7  # with one reference, while others are waiting
_BACKLOG, _AHEAD = RATE // 2, RATE // 8
_PLAYING = RATE // 2  # from a loopback to its sound, to which its clock is moved once that is found
_FURTHEST = 3 * RATE  # from the same node's sounds
_SHORTEST = RATE // 100
_JUMP = RATE // 40  # a smaller error of the clocks is left, since a canceller learns any steady delay


@dataclass
class _Listener:
    """One life of a node. `ties` map its samples to each reference's, for one take of both."""

    instance: int
    has_asked: bool = False
    offered_s: float = -math.inf
    serial: int = -1
    sent: int = 0
    is_playing: bool = False
    ties: dict[str, tuple[int, ClockMap]] = field(default_factory=dict)

    def tied(self, name: str, reference: Reel, clock: ClockMap, start: int, slack: int) -> Reel:
        """The reference, `LEAD` early on the node's samples. A better clock changes its pace, and seldom its place.

        It may stay up to `slack` samples earlier than that, since any jump makes the canceller search again.
        """
        first, later = reference.clock.node_samples(clock.timeline_samples([start, start + 1e6]) + LEAD)
        serial, tie = self.ties.get(name, (None, clock))
        place = float(tie.node_samples(start))
        if serial != reference.serial or not -_JUMP <= place - first <= slack:
            place = round(first)
        self.ties[name] = reference.serial, ClockMap.line(start, place, later - first - 1e6)
        return replace(reference, clock=self.ties[name][1])


class Relay:
    """`reels` has each reference that has ever played, and `loopbacks` places those that have a clock of their own."""

    def __init__(self, timeline: Timeline) -> None:
        self.loopbacks = Timeline()
        self._timeline = timeline
        self._wired: dict[str, Reel] = {}
        self._rows: dict[str, int] = {}
        self._played_to: dict[str, int] = {}
        self._listeners: dict[str, _Listener] = {}

    @property
    def reels(self) -> dict[str, Reel]:
        for name, reel in self._wired.items():
            if (own := self._timeline.reels.get(name)) and own.serial == reel.serial and own.clock is not reel.clock:
                self._wired[name] = replace(reel, clock=own.clock)
        return self._wired | self.loopbacks.reels

    def has_room(self, name: str, reference: Reference) -> bool:
        return sum((self._rows | {name: len(reference.audio)}).values()) <= MAX_REFERENCES

    def hear(self, name: str, instance: int, reference: Reference, taken_s: float | None) -> bool:
        """With no `taken_s` it is on the node's own clock. Returns whether it was of use."""
        if not (
            self._hear_wired(name, instance, reference)
            if taken_s is None
            else self._hear_loopback(name, instance, reference, taken_s)
        ):
            return False
        self._rows[name] = len(reference.audio)
        if is_playing(reference.audio):
            self._played_to[name] = round(float(self.reels[name].clock.timeline_samples(reference.stop)))
        return True

    def raw(self, name: str, reference: Reference, zero: int) -> RawAudio:
        timeline = self._timeline if name in self._wired else self.loopbacks
        return replace(timeline.raw(name, reference, len(reference.audio), zero), is_reference=True)

    def ask(self, name: str, instance: int) -> None:
        self._listener(name, instance).has_asked = True

    def playing(self, position: float) -> list[str]:
        """The references that have held sound of late."""
        return [name for name, stop in self._played_to.items() if stop > position - STILL_PLAYING]

    def letters(self, instances: dict[str, int], now_s: float) -> list[Letter]:
        """`instances` are of those that are there and not muted. Only their references are passed on."""
        if not self._rows:
            return []
        position, reels = self._timeline.position(now_s), self.reels
        self._listeners = {name: own for name, own in self._listeners.items() if name in self._timeline.reels}
        current = {name: reels[name] for name in self.playing(position) if name in instances}
        current = {name: reel for name, reel in current.items() if reel.span[1] > position - _STALLED}
        letters = []
        for name in (name for name in instances if name in self._timeline.reels):
            listener, (instance, take) = self._listener(name, instances[name]), self._timeline.take_of(name)
            if not listener.has_asked and current and now_s - listener.offered_s > BEAT_S:
                listener.offered_s = now_s
                letters.append(Letter(name, PlaybackOffer()))
            elif listener.has_asked and instance == listener.instance:
                letters += [Letter(name, own) for own in self._playback(listener, name, take, current, position)]
        return letters

    def _listener(self, name: str, instance: int) -> _Listener:
        if name not in self._listeners or self._listeners[name].instance != instance:
            self._listeners[name] = _Listener(instance)
        return self._listeners[name]

    def _hear_wired(self, name: str, instance: int, reference: Reference) -> bool:
        if (own := self._timeline.reels.get(name)) is None or self._timeline.take_of(name) != (
            instance,
            reference.take,
        ):
            return False
        if abs(reference.stop - own.sounds[-1].stop) > _FURTHEST:
            return False
        old = self._wired.get(name)
        is_next = old and old.serial == own.serial
        self._wired[name] = old.with_sound(reference) if old and is_next else replace(own, sounds=(reference,))
        return True

    def _hear_loopback(self, name: str, instance: int, reference: Reference, taken_s: float) -> bool:
        self.loopbacks.origin_s = self._timeline.origin_s
        return self._timeline.origin_s is not None and self.loopbacks.hear(name, instance, reference, taken_s)

    def _playback(
        self, listener: _Listener, name: str, take: int, current: dict[str, Reel], position: float
    ) -> list[Playback]:
        reel = self._timeline.reels[name]
        if listener.serial != reel.serial:
            listener.serial, listener.sent, listener.ties = reel.serial, 0, {}
        was_playing, listener.is_playing = listener.is_playing, bool(current)
        if not current:
            return [Playback(take=take, start=listener.sent)] * was_playing
        start, now = max(listener.sent, reel.sounds[-1].stop - _BACKLOG), int(reel.clock.node_samples(position))
        tied = {
            source: listener.tied(source, own, reel.clock, start, _JUMP if source in self._wired else _PLAYING)
            for source, own in current.items()
        }
        stops = [min(own.span[1], now + _AHEAD) for own in tied.values()]
        stop = min(start + LONGEST_SOUND, *(own for own in stops if own > min(max(stops), now) - _PATIENCE))
        if stop - start < _SHORTEST:
            return []
        rows = [
            np.nan_to_num(own.read(tuple(range(count)), start, stop))
            if (own := tied.get(source))
            else np.zeros((count, stop - start))
            for source, count in self._rows.items()
        ]
        listener.sent = stop
        return [Playback(take=take, start=start, audio=np.concatenate(rows, dtype=np.float32))]

"""The centre of a running network: it takes messages and the time, and returns events."""

import math
from collections.abc import Callable, Iterable
from typing import cast

from roomears.common.faults import Fault
from roomears.common.limits import MAX_REFERENCES
from roomears.common.membership import BEAT_S, Beat, Piece, PlaybackRequest, Pulse, Reference, Refusal, Sound
from roomears.common.messages import Record, States
from roomears.common.rig import Rig
from roomears.common.soundings import AskLayout, Layout
from roomears.common.tomlfile import did_you_mean
from roomears.common.updates import LiveTalker, Mute, NodeStatus, Status
from roomears.coordinator.live.events import Event, Notice, Peer, Reply
from roomears.coordinator.live.members import Member, Members
from roomears.coordinator.live.pacer import BLOCK, Pacer
from roomears.coordinator.live.route import Link, Route
from roomears.coordinator.live.separator import Separator
from roomears.coordinator.options import Options
from roomears.dsp.units import RATE

_STRANGER = "it is not in the rig, so it has no position. Add it to the rig, or correct its --name"
_UNRELATED = "its sound matches no other node's. Check that it is in the same room, and that its device is a microphone"
_UNHEARD = "no node hears what it plays. Check that its device is the loopback of a loudspeaker in this room"
_CROWDED_OUT = f"its reference is not cancelled, since over {MAX_REFERENCES} channels would play. Give each only once"


class LiveCoordinator:
    """The driver hands over all waiting messages and then calls `tick`, at least every 50 ms.

    It runs one `job` at a time on another thread, and passes what that returns to `finish`.
    `known` are the talkers of an earlier run, whose ids carry over. With `raw`, all microphones are asked for.
    """

    def __init__(
        self,
        rig: Rig | None,
        options: Options,
        instance: int,
        muted: Iterable[str] = (),
        known: Iterable[LiveTalker] = (),
        raw: bool = False,
    ) -> None:
        self.muted, self.raw = set(muted), raw
        self._options, self._instance = options, instance
        self._members, self._route, self._pacer = Members(rig), Route(), Pacer()
        self._separator = Separator(rig, options, list(known))
        self._beat_s, self._beats = -math.inf, 0
        self._has_rig = rig is not None
        self._crowded_out: set[str] = set()

    @property
    def zero_s(self) -> float:
        """Where users' times count from, after the first sample of any node. It may move until a talker is heard."""
        return self._separator.zero / RATE

    @property
    def rig(self) -> Rig:
        """The rig's nodes and then all others that have joined, so perhaps none."""
        return Rig.model_construct(
            room=self._separator.room,
            nodes=list(self._members.arrays.values()),
            loudspeakers=self._members.loudspeakers,
        )

    def bookmark(self, now_s: float) -> Callable[[], int | None]:
        """Tells at any later time which sample from zero was taken now; None until a node has sent audio."""
        timeline, sample = self._separator.timeline, None

        def from_zero() -> int | None:
            nonlocal sample
            if sample is None and timeline.origin_s is not None:  # only once, since the origin follows the drift
                sample = math.ceil(timeline.position(now_s))
            return None if sample is None else sample - self._separator.zero

        return from_zero

    def layout(self) -> Layout:
        """What `calibrate` works from."""
        siting = self._separator.siting
        nodes = [own.model_copy(update={"mics": siting.mended(own).mics}) for own in self.rig.nodes]
        return Layout(room=self._separator.room, nodes=nodes, soundings=siting.sited.soundings)

    def rearrange(self, rig: Rig) -> None:
        """Take this rig's room, and its positions and yaws of the nodes that are known."""
        self._separator.room = rig.room
        for node in rig.nodes:
            self._members.move(node)

    def handle(self, peer: Peer, message: Record, now_s: float) -> list[Event]:
        match message:
            case Pulse():
                return self._pulse(peer, message, now_s)
            case AskLayout():
                return [Reply(peer, self.layout())]
            case Mute():
                return self._mute(peer, message, now_s)
            case Sound() if (member := self._members.at(peer)) and member.part.name not in self.muted:
                return self._sound(member, message, now_s)
            case Reference() if (member := self._members.at(peer)) and member.part.name not in self.muted:
                return self._reference(member, message, now_s)
            case PlaybackRequest() if member := self._members.at(peer):
                self._separator.relay.ask(member.part.name, member.pulse.instance)
            case States() if member := self._members.at(peer):
                if finished := self._pacer.take(member.part.name, message, now_s):
                    self._separator.take_round(finished)
        return []

    def tick(self, now_s: float, utc_s: float) -> list[Event]:
        events: list[Event] = []
        for member in self._members.overdue(now_s):
            events += self._part_with(member, "stopped answering")
        present = self._members.present()
        heard = {name: own for name, own in present.items() if name not in self.muted}
        arrays = self._members.arrays
        self._separator.attend({name: (own.part, own.wiring) for name, own in heard.items() if name in arrays}, arrays)
        self._separator.with_audio = {name for name, own in heard.items() if own.pulse.level_db is not None}
        events += self._playbacks(heard, now_s)
        events += self._separator.tick(now_s)
        for name in self.muted:
            self._separator.excuse(name)
        changed = self._route.plan(self._fit_for_ring(present, now_s), now_s)
        if changed or now_s - self._beat_s >= BEAT_S:
            self._beat_s, self._beats = now_s, self._beats + 1
            events += [self._beat(member, now_s) for member in present.values()]
            events.append(self.status(now_s, utc_s))
        separator = self._separator
        orders = self._pacer.tick(self._route.ring, separator.timeline.reels, separator.terms(), now_s)
        return events + [Reply(present[cast(str, name)].peer, order) for name, order in orders]

    def job(self) -> Callable[[], object] | None:
        """The slow path's next step, if it has one."""
        return self._separator.job()

    def finish(self, outcome: object) -> list[Event]:
        before, events = self._heard_faults(), self._separator.finish(outcome)
        return events + [
            Notice(f"Node {name}: {_sentence(what)}", True)
            for name, what in self._heard_faults()
            if (name, what) not in before
        ]

    def close(self, now_s: float, utc_s: float) -> list[Event]:
        """Give out the audio that is still on its way through. No job may be running."""
        return [*self._separator.flush(), self.status(now_s, utc_s)]

    def status(self, now_s: float, utc_s: float) -> Status:
        separator, lap_s = self._separator, self._pacer.lap_s
        time_s = (separator.timeline.position(now_s) - separator.zero) / RATE
        return Status(
            time_s=time_s,
            zero_utc_s=None if separator.timeline.origin_s is None else utc_s - time_s,
            method=self._options.chosen.name,
            output=self._options.output,
            ring=self._pacer.ring,
            lap_ms=_ms(lap_s),
            delay_ms=_ms(separator.delay_s),
            nodes=[self._node_status(name) for name in self._members.parts],
            talkers=separator.talkers(),
        )

    def _heard_faults(self) -> list[tuple[str, str]]:
        """Those that only all the nodes' sound together shows, each with its node."""
        faults = [
            (fault.node, fault.sentence)
            for fault in self._separator.siting.sited.faults
            if not (member := self._members.get(fault.node))
            or not fault.is_explained_by(Fault.of_sentence(fault.node, said) for said in member.faults)
        ]
        return [
            (name, _UNHEARD if self._members.is_loudspeaker(name) else _UNRELATED) for name in self._separator.unrelated
        ] + faults

    def _fit_for_ring(self, present: dict[str, Member], now_s: float) -> list[str]:
        """A round needs a whole block of each node, so a node that keeps losing samples would stop all rounds."""
        timeline = self._separator.timeline
        return [
            name
            for name in self._separator.fit_for_ring()
            if present[name].can_take_turns(now_s) and not timeline.broke_within(name, 2 * BLOCK)
        ]

    def _pulse(self, peer: Peer, pulse: Pulse, now_s: float) -> list[Event]:
        if reason := self._members.objection(peer, pulse):
            return [Reply(peer, Refusal(reason=reason))]
        name, is_named, before = pulse.node, pulse.node in self._members.parts, self._members.get(pulse.node)
        was_present, old_faults = (before.present, before.faults) if before else (False, [])
        if pulse.leaving:
            return self._part_with(before, "left") if before and was_present else []
        member = self._members.admit(peer, pulse, now_s)
        events: list[Event] = []
        if not was_present:
            events += [
                self._beat(member, now_s),
                Notice(f"Node {name} {'is back' if before else 'joined'} ({peer.host})."),
            ]
        if self._has_rig and not is_named:
            advice = did_you_mean(name, [other for other in self._members.parts if not self._members.get(other)])
            events.append(Notice(f"Node {name} is not in the rig, so it has no position.{advice}", warning=True))
        events += [
            Notice(f"Node {name}: {_sentence(fault)}", True) for fault in member.faults if fault not in old_faults
        ]
        if old_faults and not member.faults and not pulse.muted:
            events.append(Notice(f"Node {name} has no faults now."))
        for link in self._route.hear(name, pulse.heard, now_s):
            events.append(Notice(f"Node {link[0]}: {_sentence(self._unreachable(link))}", warning=True))
        return events

    def _sound(self, member: Member, sound: Sound, now_s: float) -> list[Event]:
        if not member.could_send(sound) or self._members.is_loudspeaker(member.part.name):
            return []
        name, timeline = member.part.name, self._separator.timeline
        if not timeline.hear(name, member.pulse.instance, sound, _taken_s(member, sound, now_s)) or not self.raw:
            return []
        return [timeline.raw(name, sound, max(member.pulse.wiring.mics, max(sound.mics) + 1), self._separator.zero)]

    def _reference(self, member: Member, reference: Reference, now_s: float) -> list[Event]:
        name, relay = member.part.name, self._separator.relay
        if not relay.has_room(name, reference):
            is_news, self._crowded_out = name not in self._crowded_out, self._crowded_out | {name}
            return [Notice(f"Node {name}: {_CROWDED_OUT}.", warning=True)] * is_news
        taken_s = _taken_s(member, reference, now_s) if self._members.is_loudspeaker(name) else None
        if not relay.hear(name, member.pulse.instance, reference, taken_s) or not self.raw:
            return []
        return [relay.raw(name, reference, self._separator.zero)]

    def _playbacks(self, heard: dict[str, Member], now_s: float) -> list[Event]:
        letters = self._separator.relay.letters({name: own.pulse.instance for name, own in heard.items()}, now_s)
        return [Reply(heard[cast(str, name)].peer, message) for name, message in letters]

    def _mute(self, peer: Peer, request: Mute, now_s: float) -> list[Event]:
        name = request.node
        if name not in self._members.parts and name not in self.muted:
            advice = did_you_mean(name, list(self._members.parts))
            return [Reply(peer, Refusal(reason=f"The network has no node named {name!r}.{advice}"))]
        if request.muted == (name in self.muted):
            return []
        self.muted ^= {name}
        self._beat_s = -math.inf
        return [Notice(f"Node {name} is {'muted' if request.muted else 'no longer muted'}.")]

    def _part_with(self, member: Member, how: str) -> list[Event]:
        member.present = False
        return [Notice(f"Node {member.part.name} {how}.", warning=how != "left")]

    def _beat(self, member: Member, now_s: float) -> Reply:
        name = member.part.name
        targets = [self._members.get(target) for target in self._route.targets(name, self._beats // 8)]
        beat = Beat(
            instance=self._instance,
            clock_s=now_s,
            part=member.part,
            muted=name in self.muted,
            loudspeaker=self._members.is_loudspeaker(name),
            most_mics=self._separator.most_mics(self.raw),
            neighbours=[address for target in targets if target and (address := target.address())],
        )
        return Reply(member.peer, beat)

    def _unreachable(self, link: Link) -> str:
        target = cast(Member, self._members.get(link[1]))
        address = f"{target.pulse.ring_host or target.peer.host} port {target.pulse.ring_port}"
        return f"it cannot reach its successor {link[1]} at {address}, so the ring goes round. Open that TCP port"

    def _node_status(self, name: str) -> NodeStatus:
        member, clock = self._members.get(name), self._separator.clock_of(name)
        if member is None:
            return NodeStatus(name=name, state="expected")
        if not member.present:
            return NodeStatus(name=name, state="down", host=member.peer.host, **clock)
        pulse = member.pulse
        return NodeStatus(
            name=name,
            state="muted" if pulse.muted else "no audio" if pulse.level_db is None else "live",
            host=member.peer.host,
            level_db=pulse.level_db,
            loss=self._separator.loss(name),
            lost_s=pulse.lost_s,
            load=pulse.load,
            round_trip_ms=_ms(member.round_trip_s),
            faults=member.faults
            + [_CROWDED_OUT] * (name in self._crowded_out)
            + [_STRANGER] * self._members.is_stranger(name)
            + [what for node, what in self._heard_faults() if node == name]
            + [self._unreachable(link) for link in self._route.failed if link[0] == name],
            **clock,
        )


def _taken_s(member: Member, piece: Piece, now_s: float) -> float:
    return max(min(member.our_time_s(piece.clock_s), now_s), now_s - 60)


def _ms(seconds: float | None) -> float | None:
    return None if seconds is None else round(1000 * seconds, 1)


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."

"""Which nodes are there, and how each one's monotonic clock lies against the coordinator's."""

import math
from collections import deque
from dataclasses import dataclass, field
from ipaddress import ip_address

from roomears.common.membership import Neighbour, Pulse, Sound, Wiring
from roomears.common.rig import MAX_MICS, MAX_NODES, NodeSpec, Rig
from roomears.coordinator.live.events import Peer

_GONE_S = 1.0
_DEAF_S = 1.25
_LONGEST_TRIP_S = 10.0  # a longer one is the echo of another coordinator's clock
_TRIPS_KEPT = 40
_DRIFT_S = 0.02  # over the trips that are kept


@dataclass
class Member:
    part: NodeSpec
    peer: Peer
    pulse: Pulse
    heard_s: float
    present: bool = True
    _answered_s: float = -math.inf
    _trips: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_TRIPS_KEPT))

    def take(self, peer: Peer, pulse: Pulse, now_s: float) -> None:
        if pulse.instance != self.pulse.instance or not self.present:  # it may have slept
            self._trips.clear()
        self.peer, self.pulse, self.heard_s, self.present = peer, pulse, now_s, True
        if pulse.echo_s is not None and 0 <= now_s - pulse.echo_s < _LONGEST_TRIP_S:
            self._answered_s = now_s
            self._add_trip(now_s - pulse.echo_s, (now_s + pulse.echo_s) / 2 - pulse.clock_s)

    def _add_trip(self, trip_s: float, offset_s: float) -> None:
        """Each offset is right to within half its trip. If the best is further from the newest, the clock jumped."""
        best_trip_s, best_offset_s = min(self._trips, default=(trip_s, offset_s))
        if abs(offset_s - best_offset_s) > (trip_s + best_trip_s) / 2 + _DRIFT_S:
            self._trips.clear()
        self._trips.append((trip_s, offset_s))

    def can_take_turns(self, now_s: float) -> bool:
        """A node that is heard may still not hear its orders."""
        return self.present and self.pulse.ring_port is not None and now_s - self._answered_s < _DEAF_S

    @property
    def wiring(self) -> Wiring:
        """What it says of its microphones, unless the rig gives it another number of them."""
        return Wiring() if self.miswiring else self.pulse.wiring

    @property
    def miswiring(self) -> str | None:
        count, listed = self.pulse.wiring.mics, len(self.part.mics or ())
        if count and listed and count != listed:
            return f"it has {count} microphones, but the rig's 'mics' lists {listed}, so its audio is not used"
        return None

    @property
    def faults(self) -> list[str]:
        return self.pulse.faults + ([self.miswiring] if self.miswiring else [])

    def could_send(self, sound: Sound) -> bool:
        return not self.miswiring and sound.mics[-1] < len(self.part.mics or range(MAX_MICS))

    @property
    def round_trip_s(self) -> float | None:
        return self._trips[-1][0] if self._trips else None

    def our_time_s(self, clock_s: float) -> float:
        """A time of the node's on the coordinator's clock, by the quickest recent round trip (Cristian, 1989)."""
        return clock_s + min(self._trips, default=(math.inf, self.heard_s - self.pulse.clock_s))[1]

    def address(self) -> Neighbour | None:
        if self.pulse.ring_port is None:
            return None
        host = self.pulse.ring_host or (None if ip_address(self.peer.host).is_loopback else self.peer.host)
        return Neighbour(name=self.part.name, host=host, port=self.pulse.ring_port)


class Members:
    """Every node that has joined, in the rig's order and then in order of arrival."""

    def __init__(self, rig: Rig | None) -> None:
        self.parts = {node.name: node for node in rig.nodes} if rig else {}
        self.loudspeakers = rig.loudspeakers if rig else []
        self._only_play = {
            own.name: NodeSpec(name=own.name, device=own.device, channels=own.channels) for own in self.loudspeakers
        }
        self.parts |= self._only_play
        self._in_rig = set(self.parts)
        self._members: dict[str, Member] = {}

    @property
    def arrays(self) -> dict[str, NodeSpec]:
        """The parts of those that have microphones."""
        return {name: part for name, part in self.parts.items() if not self.is_loudspeaker(name)}

    def is_loudspeaker(self, name: str) -> bool:
        return name in self._only_play

    def get(self, name: str) -> Member | None:
        return self._members.get(name)

    def is_stranger(self, name: str) -> bool:
        """Whether there is a rig, and the node is not in it."""
        return bool(self._in_rig) and name not in self._in_rig

    def present(self) -> dict[str, Member]:
        return {name: own for name in self.parts if (own := self._members.get(name)) and own.present}

    def at(self, peer: Peer) -> Member | None:
        return max((own for own in self._members.values() if own.peer == peer), key=_heard_s, default=None)

    def objection(self, peer: Peer, pulse: Pulse) -> str | None:
        """Why this node cannot join."""
        holder = self.present().get(pulse.node)
        if holder and holder.pulse.instance != pulse.instance:
            return f"The name {pulse.node!r} is taken by the node at {holder.peer.host}. Give each its own --name."
        if (own := self.at(peer)) and own.present and own.part.name != pulse.node:
            return f"This connection is the node {own.part.name!r}. Each node needs one of its own."
        if pulse.node not in self.parts and len(self._in_rig | set(self.present())) >= MAX_NODES:
            return f"The network has {MAX_NODES} nodes, which is the limit."
        return None

    def admit(self, peer: Peer, pulse: Pulse, now_s: float) -> Member:
        name = pulse.node
        if name not in self.parts and len(self.parts) >= MAX_NODES:
            gone = next(other for other in self.parts if other not in self._in_rig | set(self.present()))
            del self.parts[gone], self._members[gone]
        part = self.parts.setdefault(name, NodeSpec(name=name))
        member = self._members.setdefault(name, Member(part, peer, pulse, now_s))
        member.take(peer, pulse, now_s)
        return member

    def move(self, node: NodeSpec) -> None:
        if part := self.parts.get(node.name):
            self.parts[node.name] = part.model_copy(update={"position": node.position, "yaw_deg": node.yaw_deg})
            if member := self._members.get(node.name):
                member.part = self.parts[node.name]

    def overdue(self, now_s: float) -> list[Member]:
        return [own for own in self.present().values() if now_s - own.heard_s > _GONE_S]


def _heard_s(member: Member) -> float:
    return member.heard_s

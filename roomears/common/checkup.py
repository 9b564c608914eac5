"""What `doctor` reports: the faults, and for each check the nodes that it could and could not be made on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

from pydantic import BaseModel, computed_field

from roomears.common.faults import Fault
from roomears.common.rig import NodeSpec

CLOSE_M = 0.25  # microphones that are no further apart hear the bass alike


class Check(BaseModel):
    """`unchecked` has the reason, by node."""

    name: str
    checked: list[str]
    unchecked: dict[str, str]


class Checkup(BaseModel):
    """`heard_s` is the length of the recording, or how long the network was listened to."""

    faults: list[Fault]
    checks: list[Check]
    nodes: list[str]
    talkers: int
    heard_s: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def healthy(self) -> bool:
        """No fault was found. `checks` says where none could have been."""
        return not self.faults


@dataclass(frozen=True)
class Hearing:
    """What the checks had to go on. `absent` says why a node was not heard, and `mics` counts those that are known."""

    nodes: list[NodeSpec]
    absent: Mapping[str, str]
    mics: Mapping[str, int]
    talkers: int
    heard_s: float

    def checkup(self, faults: list[Fault]) -> Checkup:
        names = [node.name for node in self.nodes]
        checks = [
            self._check("dead, doubled or clipped channels, and hum"),
            self._check(
                "inverted, delayed or playback channels", self._lacks_mics(2), _lacks_array, self._lacks_speech
            ),
            self._check(
                "beamformed, denoised or gain-controlled channels",
                self._lacks_mics(3),
                _lacks_array,
                self._lacks_speech,
            ),
            self._check("sample rate and room", self._lacks_speech, self._lacks_company),
            self._check("swapped channels", self._lacks_mics(2), _lacks_layout, self._lacks_speech, self._lacks_order),
            self._check("rotated or mirrored channels", self._lacks_mics(2), _lacks_layout, self._lacks_frame),
            self._check("pose", self._lacks_frame),
        ]
        faults = sorted(faults, key=lambda fault: [*names, fault.node].index(fault.node))  # loudspeakers come last
        return Checkup(faults=faults, checks=checks, nodes=names, talkers=self.talkers, heard_s=round(self.heard_s, 1))

    def _check(self, name: str, *lacks: Callable[[NodeSpec], str | None]) -> Check:
        reasons = {
            node.name: self.absent.get(node.name) or next(filter(None, (lack(node) for lack in lacks)), None)
            for node in self.nodes
        }
        unchecked = {node: reason for node, reason in reasons.items() if reason}
        return Check(name=name, checked=[node for node in reasons if node not in unchecked], unchecked=unchecked)

    def _lacks_speech(self, node: NodeSpec) -> str | None:
        return None if self.talkers else "nobody spoke"

    def _lacks_mics(self, least: int) -> Callable[[NodeSpec], str | None]:
        counts = {1: "it has one microphone", 2: "it has only two microphones"}
        return lambda node: counts[count] if (count := self.mics.get(node.name, least)) < least else None

    def _lacks_company(self, node: NodeSpec) -> str | None:
        return None if len(self.nodes) - len(self.absent) > 1 else "there is no other node to compare it with"

    def _lacks_order(self, node: NodeSpec) -> str | None:
        """In so small an array, a swap may only mirror it."""
        return self._lacks_frame(node) if len(node.mics or ()) < 4 else None

    def _lacks_frame(self, node: NodeSpec) -> str | None:
        if not self._is_placed(node):
            return "the rig gives it no 'position' and 'yaw_deg'"
        if sum(map(self._is_placed, self.nodes)) < 3:
            return "it takes three nodes with poses"
        return self._lacks_speech(node) or (None if self.talkers > 1 else "speech came from only one place")

    def _is_placed(self, node: NodeSpec) -> bool:
        has_yaw = node.yaw_deg is not None or self.mics.get(node.name) == 1
        return node.name not in self.absent and node.position is not None and has_yaw


def _lacks_array(node: NodeSpec) -> str | None:
    gaps_m = [math.dist(*pair) for pair in combinations(node.mics or (), 2)]
    return "its microphones are too far apart to compare" if min(gaps_m, default=0) > CLOSE_M else None


def _lacks_layout(node: NodeSpec) -> str | None:
    return None if node.mics else "no rig gives its 'array' or 'mics'"

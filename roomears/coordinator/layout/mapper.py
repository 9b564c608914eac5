"""Keeps the soundings of a recording or a run, places talkers and nodes by them, and mends a wrong rig."""

from collections.abc import Collection, Mapping

import numpy as np

from roomears.common.faults import Fault
from roomears.common.regions import Region
from roomears.common.rig import NodeSpec, Rig
from roomears.common.states import Array, Glimpse
from roomears.coordinator.layout import mends
from roomears.coordinator.layout.ledger import Ledger
from roomears.coordinator.layout.order import OrderCheck
from roomears.coordinator.layout.poses import Finding, wrong_pose
from roomears.coordinator.layout.problem import ROUGH_ERROR_M, Problem
from roomears.coordinator.layout.solution import Fix, Stance, refine
from roomears.coordinator.layout.sounder import layout_of, sound
from roomears.dsp.units import Floats

ROUGH = Region.of(np.diag([ROUGH_ERROR_M**2, ROUGH_ERROR_M**2, 1]))  # round a position from the GSCT alone


class Mapper:
    """`rig` is the user's, with the mends so far."""

    def __init__(self, rig: Rig) -> None:
        self.rig = self._typed = rig
        self.ledger = Ledger()
        self._orders: dict[Array, OrderCheck] = {}
        self._undecided: Finding | None = None

    def retype(self, rig: Rig) -> bool:
        """Takes the user's rig anew, and returns whether it differs. A node that is as it was keeps its mends."""
        if rig == self._typed:
            return False
        for gone in {own.name for own in self._typed.nodes} - {own.name for own in rig.nodes}:
            self.ledger.forget(gone)
        kept = {
            typed.name: own for typed, own in zip(self._typed.nodes, self.rig.nodes, strict=True) if typed in rig.nodes
        }
        self._typed, self.rig = rig, rig.model_copy(update={"nodes": [kept.get(own.name, own) for own in rig.nodes]})
        self._orders, self._undecided = {array: own for array, own in self._orders.items() if array[0] in kept}, None
        return True

    def forget_sound(self) -> None:
        self.ledger, self._orders, self._undecided = Ledger(), {}, None

    def hear(
        self, glimpse: Glimpse, labels: list[int], tracks: Floats, audio: dict[Array, Floats], doubted: Collection[str]
    ) -> None:
        """Some seconds, as `sound` takes them."""
        self.ledger.add(sound(self.rig, glimpse, labels, tracks, audio, doubted))
        for array in glimpse.arrays:
            if array[0] not in doubted and (mics := layout_of(self.rig, array)) is not None:
                self._orders.setdefault(array, OrderCheck(array, mics)).hear(glimpse)

    def mend(self) -> bool:
        """Whether the rig has changed. Orders come first: in a wrong one, a node's soundings are no use."""
        before = self.rig
        for (name, used), check in list(self._orders.items()):
            if (name, used) in self._orders and (order := check.better_order()):
                self._replace(mends.reordered(_node(self.rig, name), used, order))
        if self.rig is before and (problem := self._problem({})):
            self._undecided = finding = wrong_pose(problem, refine(problem))
            if finding and not finding.rivals:
                node, typed = _node(self.rig, finding.node), _node(self._typed, finding.node)
                self._replace(mends.reposed(node, typed, finding, self.rig.room))
        return self.rig != before

    def faults(self) -> list[Fault]:
        faults = [
            own for pair in zip(self._typed.nodes, self.rig.nodes, strict=True) for own in mends.differences(*pair)
        ]
        return faults + ([mends.undecided(self._undecided)] if self._undecided else [])

    def locate(
        self, places: Mapping[int, int], rough: Mapping[int, Floats]
    ) -> tuple[dict[int, Fix], dict[str, Stance]]:
        """The talkers who have a `rough` position, each at one of their `places` in the ledger; and the nodes."""
        if not (problem := self._problem({places[talker]: at for talker, at in rough.items() if talker in places})):
            return {}, {}
        solution = refine(problem)
        fixes = {talker: solution.places[places[talker]] for talker in rough if places.get(talker) in solution.places}
        return fixes, solution.nodes

    def _problem(self, rough: Mapping[int, Floats]) -> Problem | None:
        soundings = self.ledger.soundings()
        turning = {own.node for own in soundings if len(own.mics) > 1}  # one microphone needs no yaw
        placed = [
            own for own in self.rig.nodes if own.position and (own.yaw_deg is not None or own.name not in turning)
        ]
        problem = Problem(self.rig, placed, soundings, rough)
        return problem if problem.places and turning & set(problem.layouts) else None

    def _replace(self, node: NodeSpec) -> None:
        if node.mics != _node(self.rig, node.name).mics:
            self.ledger.forget(node.name)
            self._orders = {array: own for array, own in self._orders.items() if array[0] != node.name}
        self.rig = self.rig.model_copy(
            update={"nodes": [node if own.name == node.name else own for own in self.rig.nodes]}
        )
        self._undecided = None


def _node(rig: Rig, name: str) -> NodeSpec:
    return next(node for node in rig.nodes if node.name == name)

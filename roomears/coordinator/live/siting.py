"""The joint solution, live: finer positions for those who sit still, and mends to the rig."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from roomears.common.faults import Fault
from roomears.common.membership import Wiring
from roomears.common.rig import NodeSpec, Rig
from roomears.common.soundings import Sounding
from roomears.common.updates import LiveTalker
from roomears.coordinator.layout.mapper import ROUGH, Mapper
from roomears.coordinator.layout.solution import Fix
from roomears.coordinator.live.lookout import Window
from roomears.dsp.units import Floats

_STILL_M = 0.3
_MOST_UNCHECKED = 16  # windows


@dataclass(frozen=True)
class Sited:
    """`mends` has each node as the user gave it, and as it sounds. Each fix comes with the position that it refines."""

    mends: dict[str, tuple[NodeSpec, NodeSpec]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    fixes: dict[int, tuple[Floats, Fix]] = field(default_factory=dict)
    soundings: list[Sounding] = field(default_factory=list)


class Siting:
    """Only its jobs touch the mapper, and they run one at a time. The caller sets `sited` to what a job returns."""

    def __init__(self) -> None:
        self.sited = Sited()
        self._mapper = Mapper(Rig.model_construct(nodes=[]))
        self._serials: dict[str, int] = {}
        self._wirings: dict[str, Wiring] = {}
        self._windows = 0

    def mended(self, node: NodeSpec) -> NodeSpec:
        typed, mended = self.sited.mends.get(node.name, (node, node))
        return mended if typed == node else node

    def refined(self, talker: LiveTalker) -> LiveTalker:
        if talker.position is None:
            return talker
        rough, fix = self.sited.fixes.get(talker.id, (None, None))
        if rough is None or fix is None or math.dist(rough[:2], talker.position[:2]) > _STILL_M:
            return talker.model_copy(update={"uncertainty": ROUGH})
        return talker.model_copy(update={"position": tuple(fix.point.round(3).tolist()), "uncertainty": fix.region})

    def job(
        self, rig: Rig, window: Window, wirings: dict[str, Wiring], talkers: list[LiveTalker]
    ) -> Callable[[], Sited]:
        rough = {talker.id: np.array(talker.position) for talker in talkers if talker.position}
        return partial(self._step, rig, window, wirings, rough)

    def _step(self, rig: Rig, window: Window, wirings: dict[str, Wiring], rough: dict[int, Floats]) -> Sited:
        if any(self._wirings.get(name, own) != own for name, own in wirings.items() if name in self.sited.mends):
            self._mapper = Mapper(Rig.model_construct(nodes=[]))  # a faulty channel may have misled the mend
        names = {node.name for node in rig.nodes}
        self._wirings = {name: own for name, own in (self._wirings | wirings).items() if name in names}
        mapper, doubted = self._mapper, [name for name, own in wirings.items() if own.inverted]
        if mapper.retype(rig):
            self._windows = 0
        for name, serial in window.serials.items():
            if self._serials.get(name) != serial:
                mapper.ledger.forget(name, only_ranges=True)
        self._serials = {name: own for name, own in (self._serials | window.serials).items() if name in names}
        mapper.hear(*window.joined(), doubted)
        self._windows += 1
        if (self._windows.bit_count() == 1 or self._windows % _MOST_UNCHECKED == 0) and mapper.mend():
            self._windows, rough = 0, {}  # those positions rest on the wrong rig
        fixes = mapper.locate(mapper.ledger.latest_places(), rough)[0]
        return Sited(
            {typed.name: (typed, own) for typed, own in zip(rig.nodes, mapper.rig.nodes, strict=True) if own != typed},
            mapper.faults(),
            {
                talker: (rough[talker], fix)
                for talker, fix in fixes.items()
                if math.dist(fix.point[:2], rough[talker][:2]) < 2 * _STILL_M
            },
            mapper.ledger.soundings(),
        )

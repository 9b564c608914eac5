"""The ways of running roomears that are measured."""

import time
from dataclasses import dataclass, field
from typing import Any

import roomears
from roomears.common.result import Result
from roomears.sim import Scene


@dataclass(frozen=True)
class Variant:
    """`kinds` are the scenes on which it runs unless asked for by name; None is all of them."""

    kinds: tuple[str, ...] | None = None
    has_rig: bool = True
    is_told_the_count: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def warm_up(self, scene: Scene) -> None:
        """Compiles or loads every kernel that the scene needs."""
        self.run(scene)

    def run(self, scene: Scene) -> tuple[Result, float]:
        """The result, and the seconds from the unsynchronised files to the result in memory."""
        talkers = len(scene.scenario.talkers) if self.is_told_the_count else None
        started = time.perf_counter()
        result = roomears.separate(scene.rig if self.has_rig else scene.recordings, talkers, **self.options)
        return result, time.perf_counter() - started


_AS_IN_THE_THESIS = {"method": "cwica", "output": "mask"}

VARIANTS = {
    "roomears": Variant(),
    "no-rig": Variant(kinds=("office", "wide-pair"), has_rig=False),
    "cwica": Variant(kinds=("thesis",), is_told_the_count=True, options=_AS_IN_THE_THESIS),
    "cwica-ring-cut": Variant(kinds=("thesis",), is_told_the_count=True, options=_AS_IN_THE_THESIS | {"ring": False}),
    "ica": Variant(kinds=("thesis",), is_told_the_count=True, options=_AS_IN_THE_THESIS | {"method": "ica"}),
    **{
        method: Variant(kinds=("stereo",), options={"method": method})
        for method in ("fd-ica", "rr-ica", "robustica", "two-stage")
    },
}

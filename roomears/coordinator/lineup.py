"""Putting the nodes on one timeline, whatever their clocks, their buffers and their headers did."""

from collections.abc import Callable

import numpy as np

from roomears.common.faults import Fault
from roomears.common.messages import Letter, Survey, SurveyOrder
from roomears.common.timeline import ClockMap
from roomears.coordinator import blame, rates, traces
from roomears.coordinator.clocks import ClockFinder, Tie
from roomears.coordinator.mends import Mends, Slip
from roomears.coordinator.rounds import Exchange
from roomears.dsp.units import RATE

_MOST_MENDINGS = 4
_MOST_TRACINGS = 4
_BLURRING = 0.3  # samples in a moment: a wander this fast blurs the fingerprints, so it is traced again
_MOST_LISTED = 5


class Lineup:
    """`surveys` are replaced where a node's rate was wrong. `order` gives a node's order for a new one."""

    def __init__(self, surveys: dict[str, Survey], order: Callable[[str], SurveyOrder]) -> None:
        self.surveys, self._order = dict(surveys), order
        self.faults: list[Fault] = []
        self.mends = Mends(self.surveys)

    def run(self) -> Exchange[dict[str, ClockMap | str]]:
        """For each node, its map onto the timeline, or the reason why it has none."""
        finder = yield from self._find()
        for name in self.surveys:
            finder = yield from self._try_other_rates(name, finder)
        followed = yield from self._follow(finder.ties(), finder)
        for _ in range(_MOST_MENDINGS):
            if not (yield from blame.mend_jumps(followed, finder.clocks(), self.mends)):
                break
            finder = yield from self._find()
            followed = yield from self._follow(finder.ties(), finder)
        yield from self._follow_wander(followed, finder)
        self.faults += [fault for name in finder.clocks() for fault in self._slip_faults(name)]
        mended = {
            name: own.then(self.mends.map(name)) for name, own in finder.clocks().items() if self.mends.slips[name]
        }
        return finder.maps() | mended

    def _find(self) -> Exchange[ClockFinder]:
        finder = ClockFinder(self.mends.outlines(), self.mends.lengths())
        yield from self.mends.fetch(finder.wanted(), finder.hear)
        return finder

    def _follow(self, ties: list[Tie], finder: ClockFinder) -> Exchange[list[traces.Trace]]:
        clocks = finder.clocks()
        return traces.follow([tie for tie in ties if tie.parent in clocks], clocks, self.mends)

    def _follow_wander(self, followed: list[traces.Trace], finder: ClockFinder) -> Exchange[None]:
        for tracing in range(1, _MOST_TRACINGS + 1):
            blurred = []
            for trace in followed:
                if trace.wander is not None:
                    trace.tie.map = trace.wandering_map(trace.wander)
                    blurred += [trace.tie] * bool(abs(np.diff(trace.wander[trace.moments])).max() > _BLURRING)
            followed = (yield from self._follow(blurred, finder)) if blurred and tracing < _MOST_TRACINGS else []

    def _try_other_rates(self, name: str, finder: ClockFinder) -> Exchange[ClockFinder]:
        """The outlines suggest a rate for a node that shares no sound, and its audio at that rate must bear it out."""
        group = {other: self.surveys[other] for other in finder.clocks()}
        if name in group or not (guess := rates.guess(self.surveys[name], list(group.values()))):
            return finder
        stated = {other: self.surveys[other].rate_hz for other in guess.nodes}
        yield from self._survey(dict.fromkeys(guess.nodes, guess.rate_hz))
        trial = yield from self._find()
        if trial.clocks().keys() >= {name, *group}:
            self.faults += [guess.fault(other, rate_hz) for other, rate_hz in stated.items()]
            return trial
        yield from self._survey(stated)
        return finder

    def _survey(self, rates_hz: dict[str, int]) -> Exchange[None]:
        orders = {name: self._order(name).model_copy(update={"rate_hz": hz}) for name, hz in rates_hz.items()}
        self.surveys.update((yield [Letter(name, order) for name, order in orders.items()]))

    def _slip_faults(self, name: str) -> list[Fault]:
        slips, rate_hz = self.mends.slips[name], self.surveys[name].rate_hz
        fix = "Record with larger buffers, on a machine with less else to do."
        faults = []
        if lost := [slip for slip in slips if slip.size < 0]:
            what, done = f"its recording lacks {_listed(lost, rate_hz)}", "what follows was moved back into place"
            faults.append(Fault(kind="dropped buffer", node=name, what=what, done=done, fix=fix))
        if gained := [slip for slip in slips if slip.size > 0]:
            what, done = f"its recording has an extra {_listed(gained, rate_hz)}", "they were taken out"
            faults.append(Fault(kind="repeated buffer", node=name, what=what, done=done, fix=fix))
        return faults


def _listed(slips: list[Slip], rate_hz: int) -> str:
    """In the recording's own samples and time, as an editor shows them."""
    parts = [f"{abs(slip.size) * rate_hz / RATE:.0f} samples at {slip.at / RATE:.3f} s" for slip in slips]
    if len(parts) > _MOST_LISTED:
        parts[_MOST_LISTED - 1 :] = [f"more at {len(parts) - _MOST_LISTED + 1} later places"]
    return ", ".join(parts)

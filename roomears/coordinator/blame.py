"""A lag jumped between two nodes. Either one gained samples or the other lost them: which, and exactly where?"""

import math
from typing import NamedTuple

import numpy as np

from roomears.common.timeline import ClockMap
from roomears.coordinator.mends import Mends
from roomears.coordinator.rounds import Exchange
from roomears.coordinator.schedule import Span
from roomears.coordinator.traces import Trace, is_as_large
from roomears.dsp import splices
from roomears.dsp.fingerprints import MOMENT
from roomears.dsp.slips import Jump
from roomears.dsp.units import RATE
from roomears.dsp.warp import warp

_CONTEXT = 3 * RATE
_FAR_CONTEXT = 2 * RATE
_LONGEST_SEARCH = 30 * RATE  # a longer doubt is a silence, in which the place does not matter


class _Case(NamedTuple):
    """`short` has `size` fewer of its samples than `long`, within its `span`. `map` leads from it to `long` before."""

    short: str
    long: str
    span: Span
    size: float
    map: ClockMap
    needs_copy: bool

    @property
    def long_size(self) -> float:
        return self.size * (1 + 1e-6 * self.map.drift_ppm)

    @property
    def long_span(self) -> Span:
        start, stop = self.map.node_samples(self.span)
        return math.floor(start), math.ceil(stop + self.long_size)


class _Verdict(NamedTuple):
    node: str
    at: float
    size: float


def mend_jumps(traces: list[Trace], clocks: dict[str, ClockMap], mends: Mends) -> Exchange[bool]:
    """Whether the jumps added any slip to `mends`. A parent's slip shows in all its ties, and counts once."""
    cases = [_case(trace, jump) for trace in traces for jump in trace.jumps]
    verdicts: list[_Verdict] = []
    for case in sorted(cases, key=lambda case: float(clocks[case.short].timeline_samples(case.span[0]))):
        if not any(_explains(verdict, case) for verdict in verdicts):
            verdicts += filter(None, [(yield from _judge(case, traces, mends))])
    for verdict in sorted(verdicts, reverse=True):  # a mend moves what follows it
        mends.add(*verdict)
    return bool(verdicts)


def _case(trace: Trace, jump: Jump) -> _Case:
    start, stop = max(int(trace.starts[jump.before]) - MOMENT // 2, 0), int(trace.starts[jump.after]) + MOMENT
    spare = max(stop - start - _LONGEST_SEARCH - math.ceil(abs(jump.size)), 0) // 2
    tie, before, span = trace.tie, trace.map_at(jump.before), (start + spare, stop - spare)
    doubted = trace.may_be_a_replay(jump)
    if jump.size > 0:
        return _Case(tie.parent, tie.child, span, jump.size / (1 + 1e-6 * before.drift_ppm), before, doubted)
    start, stop = np.rint(before.node_samples(span)).clip(1).astype(int).tolist()
    span = start, max(stop + round(jump.size), start + MOMENT)
    return _Case(tie.child, tie.parent, span, -jump.size, before.inverse(), doubted)


def _explains(verdict: _Verdict, case: _Case) -> bool:
    accounts = (case.short, case.span, -case.size), (case.long, case.long_span, case.long_size)
    return any(
        verdict.node == name and start - MOMENT < verdict.at < stop + MOMENT and is_as_large(verdict.size, size)
        for name, (start, stop), size in accounts
    )


def _judge(case: _Case, traces: list[Trace], mends: Mends) -> Exchange[_Verdict | None]:
    """Samples that were gained are nearly always a copy or silence. Failing that, the nodes' other ties may tell."""
    (start, stop), (long_start, long_stop) = case.span, case.long_span
    reach = _CONTEXT + 2 * math.ceil(case.long_size)  # a long copy, and what it copies, both match the other node
    spans = {case.short: (start - _CONTEXT, stop + _CONTEXT), case.long: (long_start - reach, long_stop + reach)}
    audio = yield from mends.read(spans)
    around = audio[case.long][:, _FAR_CONTEXT:-_FAR_CONTEXT]
    if (at := splices.find_surplus(around, case.long_size)) is not None:
        return _Verdict(case.long, spans[case.long][0] + _FAR_CONTEXT + at, case.long_size)
    if case.needs_copy:
        return None
    places = case.map.node_samples(np.arange(*spans[case.short])) - spans[case.long][0]
    before, after = (warp(audio[case.long], places + lag) for lag in (0, case.long_size))
    at = spans[case.short][0] + splices.find_switch(audio[case.short], before, after, _CONTEXT, _CONTEXT + stop - start)
    if _guilt(case.long, case.long_span, case.long_size, traces) > _guilt(case.short, case.span, -case.size, traces):
        return _Verdict(case.long, max(float(case.map.node_samples(at)), 0), case.long_size)
    return _Verdict(case.short, at, -case.size)


def _guilt(name: str, span: Span, gained: float, traces: list[Trace]) -> int:
    return sum(trace.testimony(name, span, gained) for trace in traces if name in (trace.tie.parent, trace.tie.child))

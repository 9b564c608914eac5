"""Following each pair of clocks through all the sound that they share, moment by moment."""

import math
from functools import partial

import numpy as np

from roomears.common.timeline import ClockMap
from roomears.coordinator.clocks import Tie
from roomears.coordinator.mends import Mends
from roomears.coordinator.rounds import Exchange
from roomears.coordinator.schedule import Span
from roomears.dsp import slips
from roomears.dsp.compiled import each
from roomears.dsp.fingerprints import FRAME, HOP, MOMENT, MOMENT_FRAMES, Memory, fingerprints
from roomears.dsp.sync import OUTLINE_HOP, lag_path
from roomears.dsp.units import RATE, Floats, Integers

LARGEST_SLIP = 20 * RATE

_PIECE_MOMENTS = 4
_EDGE = 3 * RATE
_ROUND = 16 * RATE


class Trace:
    """One tie. Moments are counted on the parent's samples, and `jumps` are in the child's."""

    def __init__(self, tie: Tie, outlines: dict[str, Floats], lengths: dict[str, int]) -> None:
        self.tie, self._memory = tie, Memory()
        first, last = max(tie.start - LARGEST_SLIP, 0), min(tie.stop + LARGEST_SLIP, lengths[tie.parent] - HOP)
        self.starts = np.arange(first, last - MOMENT + 1, MOMENT)
        self._shifts = self._rough_shifts(outlines[tie.parent], outlines[tie.child])
        own = tie.map.node_samples(self.starts) + self._shifts
        self.moments = np.flatnonzero((own >= 0) & (own + MOMENT + HOP <= lengths[tie.child]))
        self._child_length = lengths[tie.child]
        self.wander: Floats | None = None
        self.jumps: list[slips.Jump] = []

    def spans(self, moments: Integers) -> dict[str, Span]:
        """The audio that is needed for these moments."""
        names = self.tie.parent, self.tie.child
        frames = zip(names, self._frames(moments), strict=True)
        return {name: (math.floor(own.min()), math.ceil(own.max()) + FRAME) for name, own in frames}

    def hear(self, moments: Integers, audio: dict[str, Floats], spans: dict[str, Span]) -> None:
        parent, child, (first, second) = self.tie.parent, self.tie.child, self._frames(moments)
        prints = fingerprints(audio[parent], first - spans[parent][0], audio[child], second - spans[child][0])
        for moment, fingerprint in zip(moments.tolist(), prints, strict=True):
            self._memory.hear(moment, fingerprint)

    def conclude(self) -> None:
        found = self._memory.recurrences()
        self._found = found._replace(growth=found.growth + self._shifts[found.late] - self._shifts[found.early])
        self.wander, self.jumps = slips.explain(self._found, len(self.starts))

    def testimony(self, name: str, span: Span, gained: float) -> int:
        """Whether one of the two nodes gained so many samples in this span: 1 for yes, -1 for no, 0 if unknown."""
        size = -gained if name == self.tie.parent else gained
        start, stop = span if name == self.tie.parent else self.tie.map.timeline_samples(span)
        jumps = [
            own for own in self.jumps if self.starts[own.before] < stop and self.starts[own.after] + MOMENT > start
        ]
        if jumps:
            return int(any(is_as_large(jump.size, size) for jump in jumps))
        return -int(((self.starts[self._found.early] < start) & (self.starts[self._found.late] > stop)).any())

    def may_be_a_replay(self, jump: slips.Jump) -> bool:
        """Sound that the room played twice can make a long jump back, or one to the very edge of the child's audio."""
        before, after = (self.map_at(at).node_samples(self.starts[at]) for at in (jump.before, jump.after))
        is_backed = before > _EDGE and before - MOMENT < after < self._child_length - _EDGE
        return abs(jump.size) > RATE and not is_backed

    def map_at(self, moment: int) -> ClockMap:
        """The child's clock on the parent's, to a few hundredths of a second, whatever slipped before."""
        return ClockMap.through(self.tie.map.timeline_knots, self.tie.map.node_knots + self._shifts[moment])

    def wandering_map(self, wander: Floats) -> ClockMap:
        """The mean lag stays as it was, and with it the acoustic delay that it includes."""
        heard = np.union1d(self._found.early, self._found.late)
        knots, known = self.starts[self.moments] + (MOMENT + HOP) / 2, np.arange(heard[0], heard[-1] + 1)
        change = np.interp(self.moments, known, wander[known] - wander[heard].mean())
        return ClockMap.through(knots, self.tie.map.node_samples(knots) + change)

    def _frames(self, moments: Integers) -> tuple[Integers, Floats]:
        """Where each frame starts in the parent and in the child."""
        starts = (self.starts[moments, None] + HOP * np.arange(MOMENT_FRAMES)).ravel()
        middles = self.tie.map.node_samples(starts + FRAME / 2) + self._shifts[moments].repeat(MOMENT_FRAMES)
        return starts, middles - FRAME / 2

    def _rough_shifts(self, first: Floats, second: Floats) -> Floats:
        """Fingerprints match only within a few hundredths of a second, so the outlines go first."""
        if not len(starts := self.starts[::_PIECE_MOMENTS]):
            return np.zeros(0)
        guesses = np.rint((self.tie.map.node_samples(starts) - starts) / OUTLINE_HOP).astype(int)
        size, reach = _PIECE_MOMENTS * MOMENT // OUTLINE_HOP, min(LARGEST_SLIP // OUTLINE_HOP, second.shape[1])
        path = lag_path(first, second, starts // OUTLINE_HOP, size, guesses, reach)
        return (float(OUTLINE_HOP) * path).repeat(_PIECE_MOMENTS)[: len(self.starts)]


def is_as_large(first: float, second: float) -> bool:
    """Whether two slips, each in the samples of its own clock, may be one."""
    return math.isclose(first, second, rel_tol=1e-3, abs_tol=4)


def follow(ties: list[Tie], clocks: dict[str, ClockMap], mends: Mends) -> Exchange[list[Trace]]:
    """All ties go along the timeline together, so each recording is read once and little of it is held."""
    outlines, lengths = mends.outlines(), mends.lengths()
    traces = [Trace(tie, outlines, lengths) for tie in ties]
    times = [clocks[trace.tie.parent].timeline_samples(trace.starts[trace.moments]) for trace in traces]
    earliest = min((own[0] for own in times if len(own)), default=0)
    rounds = [(own - earliest) // _ROUND for own in times]
    for number in np.unique(np.concatenate([[], *rounds])):
        due = [
            (trace, trace.moments[own == number]) for trace, own in zip(traces, rounds, strict=True) if number in own
        ]
        spans: dict[str, Span] = {}
        for trace, moments in due:
            for name, span in trace.spans(moments).items():
                edges = *span, *spans.get(name, ())
                spans[name] = min(edges), max(edges)
        audio = yield from mends.read(spans)
        each(partial(_hear, audio, spans), due)
    each(Trace.conclude, traces)
    return traces


def _hear(audio: dict[str, Floats], spans: dict[str, Span], due: tuple[Trace, Integers]) -> None:
    due[0].hear(due[1], audio, spans)

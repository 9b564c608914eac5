"""Find each node's clock from the sound alone, in two passes over the recordings."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from roomears.common.timeline import ClockMap
from roomears.coordinator.probes import SHORTEST, Link, Probe, Stretch, plan_links
from roomears.coordinator.schedule import Span
from roomears.dsp.compiled import each
from roomears.dsp.drift import Reading, measure
from roomears.dsp.units import RATE, Floats
from roomears.dsp.wander import join

_BATCH = 8  # probes that wait, so that they can be measured on all cores
_ZERO_ERRORS = 3.5  # a drift within this many standard errors of zero is zero
_ZERO_ERRORS_IF_AS_LONG = 7.0  # free clocks seldom give files of one length
_ACOUSTIC_DELAY_S = 0.03
_SURELY_ENOUGH = 2 * RATE


@dataclass(frozen=True)
class _Clock:
    map: ClockMap
    error_ppm: float


@dataclass
class Tie:
    """The child's clock on its parent's, of whose samples it shares those from `start` to `stop`."""

    parent: str
    child: str
    start: int
    stop: int
    map: ClockMap
    error_ppm: float


class ClockFinder:
    """Takes the nodes' outlines in rig order, asks for some of their audio, and maps their clocks.

    The first node is the anchor. If it shares no sound with any other, the anchor is the first node of the
    largest group that does.
    """

    def __init__(self, outlines: dict[str, Floats], lengths: dict[str, int]) -> None:
        self._lengths = {name: lengths[name] for name in outlines}
        self._links = plan_links({name: outline for name, outline in outlines.items() if lengths[name] >= SHORTEST})
        self._probes = [probe for link in self._links for probe in link.probes]
        self._unmeasured: dict[str, dict[Stretch, list[Probe]]] = {name: {} for name in outlines}
        for probe in self._probes:
            for stretch in probe:
                self._unmeasured[stretch.name].setdefault(stretch, []).append(probe)
        self._heard: dict[Stretch, Floats] = {}
        self._ready: list[Probe] = []
        self._readings: dict[str, list[Reading]] = defaultdict(list)
        self._ties: list[Tie] | None = None

    def wanted(self) -> dict[str, list[Span]]:
        """Each node's sorted, separate spans of samples. Hearing the nodes in this order takes the least memory."""
        spans: dict[str, list[Span]] = defaultdict(list)
        for name, start, stop in chain.from_iterable(self._probes):
            spans[name].append((start, stop))
        return {name: _merged(spans[name]) for name in [*spans, *self._lengths]}

    def hear(self, name: str, start: int, audio: Floats) -> None:
        """Take one whole wanted span, of one or two channels."""
        for stretch, probes in self._unmeasured[name].items():
            if start <= stretch.start and stretch.stop <= start + audio.shape[1] and stretch not in self._heard:
                self._heard[stretch] = np.array(audio[:2, stretch.start - start : stretch.stop - start], np.float32)
                self._ready += [probe for probe in probes if all(side in self._heard for side in probe)]
        if len(self._ready) >= _BATCH:
            self._measure_ready()

    def ties(self) -> list[Tie]:
        """The links that the audio bore out. A better map may be put into one."""
        if self._ties is None:
            self._measure_ready()
            self._ties = [self._tie(link) for link in self._links if self._readings[link.child]]
        return self._ties

    def clocks(self) -> dict[str, ClockMap]:
        """The maps onto the anchor's clock of the nodes that have one, in rig order."""
        steps = self._steps()
        groups = [_reach(name, steps) for name in self._lengths]
        group = next((first for first in groups[:1] if len(first) > 1), None) or max(groups, key=self._size, default={})
        anchor = next(iter(group), "")
        lengths = self._lengths
        return {name: _tidy(group[name], lengths[name] == lengths[anchor]) for name in lengths if name in group}

    def maps(self) -> dict[str, ClockMap | str]:
        """For each node in rig order, its map, or the reason why it has none."""
        clocks = self.clocks()
        return {name: clocks.get(name) or self._reason(name, next(iter(clocks))) for name in self._lengths}

    def _measure_ready(self) -> None:
        ready, self._ready = self._ready, []
        readings = each(lambda probe: measure(self._heard[probe.parent], self._heard[probe.child]), ready)
        for probe, reading in zip(ready, readings, strict=True):
            if reading:
                at, lag = reading.at + probe.parent.start, reading.lag + probe.child.start - probe.parent.start
                self._readings[probe.child.name].append(replace(reading, at=at, lag=lag))
            self._release(probe)

    def _release(self, probe: Probe) -> None:
        for stretch in probe:
            users = self._unmeasured[stretch.name]
            users[stretch].remove(probe)
            if not users[stretch]:
                del users[stretch], self._heard[stretch]

    def _tie(self, link: Link) -> Tie:
        parent, start, stop = link.shared
        curve = join(sorted(self._readings[link.child], key=lambda reading: reading.at), start, stop)
        return Tie(
            parent, link.child, start, stop, ClockMap.through(curve.knots, curve.knots + curve.lags), curve.error_ppm
        )

    def _steps(self) -> dict[str, dict[str, _Clock]]:
        """`steps[a][b]` is b's clock on a's."""
        steps: dict[str, dict[str, _Clock]] = {name: {} for name in self._lengths}
        for tie in self.ties():
            steps[tie.parent][tie.child] = _Clock(tie.map, tie.error_ppm)
            steps[tie.child][tie.parent] = _Clock(tie.map.inverse(), tie.error_ppm)
        return steps

    def _size(self, group: dict[str, _Clock]) -> tuple[int, bool]:
        return len(group), all(self._lengths[name] >= SHORTEST for name in group)

    def _reason(self, name: str, anchor: str) -> str:
        if self._lengths[name] < SHORTEST:
            return f"its recording is too short to line up with the others (under {SHORTEST / RATE:g} s)"
        if min(self._lengths[name], self._lengths[anchor]) < _SURELY_ENOUGH:
            return f"it could not be lined up with {anchor} in so short a recording"
        return f"it shares no sound with {anchor}: it may have recorded in another room or at another time"


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        else:
            merged.append((start, stop))
    return merged


def _reach(anchor: str, steps: dict[str, dict[str, _Clock]]) -> dict[str, _Clock]:
    """The clocks of the anchor and of all that is linked to it, on the anchor's."""
    clocks = {anchor: _Clock(ClockMap.identity(), 0.0)}
    queue = [anchor]
    for name in queue:
        for other, step in steps[name].items():
            if other not in clocks:
                clocks[other] = step if name == anchor else _chain(clocks[name], step)
                queue.append(other)
    return clocks


def _chain(near: _Clock, far: _Clock) -> _Clock:
    """`far` is on the clock of the node that `near` maps."""
    knots = np.unique(np.rint([*near.map.timeline_knots, *near.map.timeline_samples(far.map.timeline_knots)]))
    if len(near.map.node_knots) == len(far.map.node_knots) == 2:
        knots = knots[[0, -1]]
    chained = ClockMap.through(knots, far.map.node_samples(near.map.node_samples(knots)))
    return _Clock(chained, float(np.hypot(near.error_ppm, far.error_ppm)))


def _tidy(clock: _Clock, as_long_as_anchor: bool) -> ClockMap:
    """A clock that cannot be told from the anchor's is the anchor's, and its audio needs no resampling."""
    found = clock.map
    errors = _ZERO_ERRORS_IF_AS_LONG if as_long_as_anchor else _ZERO_ERRORS
    if len(found.node_knots) > 2 or abs(found.drift_ppm) > errors * clock.error_ppm:
        return found
    start = round(float(np.mean(np.subtract(found.timeline_knots, found.node_knots))))
    if as_long_as_anchor and abs(start) <= _ACOUSTIC_DELAY_S * RATE:
        start = 0
    return ClockMap.identity().shifted(start)

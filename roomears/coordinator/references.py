"""Putting the loudspeakers' references on the timeline, so that every node can cancel them."""

from itertools import cycle

import numpy as np

from roomears.common.faults import Fault
from roomears.common.limits import MAX_REFERENCES
from roomears.common.messages import LEAD, RUN_UP, BlockOrder, Letter, Survey, SurveyOrder, wired_to
from roomears.common.rig import Rig
from roomears.common.timeline import ClockMap
from roomears.coordinator.clocks import ClockFinder
from roomears.coordinator.mends import Mends
from roomears.coordinator.rounds import Exchange
from roomears.coordinator.schedule import Block
from roomears.dsp.echo_search import best_drift, best_place, weighted
from roomears.dsp.units import RATE, Floats

_MOST_TRIES = 3  # nodes in which a reference is sought
_PROBE, _PIECE, _PROBED_PARTS = 12 * RATE, 60 * RATE, (0.5, 0.15, 0.85)
_UNDRIFTED_HZ = 1000  # above it, drift smears a probe
_ROUND_PROBE = RATE // 4
_UNNOTICED = RATE // 5
_NOT_CANCELLED = "its echo is not cancelled"


class References:
    """A reference that is wired to a node has that node's clock. Any other is sought in the nodes' sound."""

    def __init__(self, rig: Rig) -> None:
        self.faults: list[Fault] = []
        self._owners = {own.name: own.name for own in rig.loudspeakers}  # by the name that its letters go to
        self.clocks: dict[str, ClockMap] = {}
        self._lengths: dict[str, int] = {}

    def find(self, surveys: dict[str, Survey], clocks: dict[str, ClockMap], mends: Mends) -> Exchange[None]:
        """`surveys` are of all nodes, and `clocks` of those that are used."""
        rates_hz = {name: own.rate_hz for name, own in surveys.items() if own.plays}
        self._owners = {wired_to(name): name for name in rates_hz} | self._owners
        if not self._owners:
            return
        reports = yield [Letter(name, SurveyOrder(rate_hz=rates_hz.get(own))) for name, own in self._owners.items()]
        room = MAX_REFERENCES
        for name, owner in self._owners.items():
            survey = reports[name]
            if not survey.live:
                self._note(owner, "its reference is silent", "Check that it is the file that was played.")
            elif len(survey.live) > room:
                what = f"the references have over {MAX_REFERENCES} channels in all"
                self._note(owner, what, "Give each loudspeaker's reference only once.")
            elif clock := clocks.get(owner) or (yield from _sought(survey, clocks, mends)):
                self.clocks[name], self._lengths[name], room = clock, survey.length, room - len(survey.live)
            else:
                fix = "Check that it is what was played, in this room and at this time."
                self._note(owner, "no node heard its reference", fix)

    def during(self, number: int, block: Block) -> Exchange[Floats | None]:
        """All channels that play, from `RUN_UP` before the block and `LEAD` early. None if there are none."""
        start, stop = block.start - RUN_UP + LEAD, block.stop + LEAD
        names = [name for name in self.clocks if self._overlaps(name, start, stop)]
        if not names:
            return None
        orders = {name: BlockOrder(block=number, start=start, stop=stop, clock=self.clocks[name]) for name in names}
        reports = yield [Letter(name, order) for name, order in orders.items()]
        rows = np.concatenate([reports[name].audio for name in names])
        return rows[playing] if (playing := np.ptp(rows, axis=1) > 1e-3).any() else None

    def cover(self, block: Block) -> bool:
        """Whether it is known what every loudspeaker played, all through the block."""
        spans = {name: clock.node_samples([block.start, block.stop]) for name, clock in self.clocks.items()}
        return all(
            first > -_UNNOTICED and last < self._lengths[name] + _UNNOTICED for name, (first, last) in spans.items()
        )

    def _overlaps(self, name: str, start: int, stop: int) -> bool:
        first, last = self.clocks[name].node_samples([start, stop])
        return bool(first < self._lengths[name] and last > 0)

    def _note(self, owner: str, what: str, fix: str) -> None:
        self.faults.append(Fault(kind="other", node=owner, what=what, done=_NOT_CANCELLED, fix=fix))


def _sought(reference: Survey, clocks: dict[str, ClockMap], mends: Mends) -> Exchange[ClockMap | None]:
    """By its outline, as a node is. Music may have little of one under the talkers', and is sought by its waveform."""
    name = reference.node
    mends.surveys[name], mends.slips[name] = reference, []
    lengths = mends.lengths()
    nodes = sorted(clocks, key=lambda node: -lengths[node])[:_MOST_TRIES]
    tries = [(node, _by_outline(node, name, mends)) for node in nodes]
    tries += [(node, _by_waveform(node, name, part, mends)) for node, part in zip(cycle(nodes), _PROBED_PARTS)]
    for node, search in tries:
        if found := (yield from search):
            mended = clocks[node].then(mends.map(node).inverse()) if mends.slips[node] else clocks[node]
            return mended.then(found)
    return None


def _by_outline(node: str, name: str, mends: Mends) -> Exchange[ClockMap | None]:
    outlines = mends.outlines()
    finder = ClockFinder({own: outlines[own] for own in (node, name)}, mends.lengths())
    yield from mends.fetch(finder.wanted(), finder.hear)
    return clocks[name] if len(clocks := finder.clocks()) == 2 else None


def _by_waveform(node: str, name: str, part: float, mends: Mends) -> Exchange[ClockMap | None]:
    """By one probe, this far into the node's recording."""
    lengths = mends.lengths()
    length = min(_PROBE, lengths[node])
    start = round(part * (lengths[node] - length))
    heard, places = weighted((yield from mends.read({node: (start, start + length)}))[node]), []

    def search(_: str, first: int, played: Floats) -> None:
        for channel, row in enumerate(np.pad(played, ((0, 0), (length // 2, length // 2 + 1)))):
            clearness, at = best_place(heard, row, _UNDRIFTED_HZ)
            places.append((clearness, first + at - length // 2 - _ROUND_PROBE, channel))

    spans = [(first, min(first + _PIECE, lengths[name])) for first in range(0, lengths[name], _PIECE)]
    yield from mends.fetch({name: spans}, search)
    _, first, channel = max(places)
    played = (yield from mends.read({name: (first, first + length + 2 * _ROUND_PROBE)}))[name][channel]
    found = best_drift(heard, played)
    return found and ClockMap.line(start + length / 2, first + found[1], found[0])

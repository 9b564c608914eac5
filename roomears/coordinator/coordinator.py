"""The centre. It is handed the nodes' reports, and returns the orders to send; it touches no socket or clock."""

import math
import os
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from roomears.common.faults import Fault, Kind
from roomears.common.messages import Audio, BlockOrder, Excerpt, ExcerptOrder, Letter, Report, Survey, SurveyOrder
from roomears.common.result import NodeClock, Result
from roomears.common.rig import Rig
from roomears.common.timeline import ClockMap
from roomears.coordinator import schedule, search, suitability
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.layout.mapper import Mapper
from roomears.coordinator.lineup import Lineup
from roomears.coordinator.mends import Mends
from roomears.coordinator.options import MAX_TALKERS, Options
from roomears.coordinator.references import References
from roomears.coordinator.rounds import Exchange, Rounds
from roomears.coordinator.scribe import Scribe
from roomears.coordinator.sieve import Sieve
from roomears.dsp import gaps, peaks
from roomears.dsp.sync import OUTLINE_HOP
from roomears.dsp.units import RATE, Floats

Progress = Callable[[str, float], None]

_ROUND_SOUND = RATE // 2
_MOST_MENDS = 4
_SETTING_UP = 0.1  # of the whole job


class Coordinator:
    """`result` is set when the last report has been handled."""

    def __init__(self, rig: Rig, options: Options, progress: Progress, spool: os.PathLike[str] | str | None) -> None:
        self.result: Result | None = None
        self._rig, self._options, self._progress, self._spool = rig, options, progress, spool
        self._warnings: list[str] = []
        self._faults: list[Fault] = []
        self._references = References(rig)
        self._job = self._run()
        self._awaited: dict[str | None, int] = {}
        self._reports: dict[str, Report] = {}

    def start(self, faults: Iterable[Fault] = ()) -> list[Letter]:
        """`faults` are those that were found in opening the recordings."""
        self._note(*faults)
        return self._await(next(self._job))

    def handle(self, report: Report) -> list[Letter]:
        if not self._awaited.get(report.node):
            return []
        self._awaited[report.node] -= 1
        if isinstance(report, Excerpt):  # used at once, since a long recording has many
            self._mends.hear(report.node, report.start, report.audio)
        else:
            self._reports[report.node] = report
        if any(self._awaited.values()):
            return []
        reports, self._reports = self._reports, {}
        try:
            return self._await(self._job.send(reports))
        except StopIteration as finished:
            self.result = finished.value
            return []

    def _await(self, letters: list[Letter]) -> list[Letter]:
        self._awaited = {to: len(order.spans) if isinstance(order, ExcerptOrder) else 1 for to, order in letters}
        return letters

    def _run(self) -> Exchange[Result]:
        self._progress("listening", 0.0)
        reports = yield [Letter(node.name, self._survey_order(node.name)) for node in self._rig.nodes]
        surveys = self._usable({node.name: reports[node.name] for node in self._rig.nodes})
        self._progress("finding the clocks", _SETTING_UP / 2)
        clocks = yield from self._clocks(surveys)
        if not clocks:
            return self._result(None, {}, reports[self._rig.nodes[0].name].length)
        yield from self._references.find(reports | surveys, clocks, self._mends)
        self._note(*self._references.faults)
        surveys = {name: surveys[name] for name in clocks}
        scribe = yield from self._separate(surveys, clocks)
        self._progress("locating", 1.0)
        return self._result(scribe, clocks, scribe.end - scribe.zero)

    def _survey_order(self, name: str) -> SurveyOrder:
        mics = next(node.mics for node in self._rig.nodes if node.name == name)
        return SurveyOrder(mics=np.array(mics, np.float32) if mics else None)

    def _usable(self, surveys: dict[str, Survey]) -> dict[str, Survey]:
        any_sound = any(survey.sound and survey.live for survey in surveys.values())
        usable = {}
        for name, survey in surveys.items():
            self._note(*survey.faults)
            if not survey.live:
                self._leave_out(
                    name, "silent", "it is silent", "Check that it is unmuted, and records the right device."
                )
            elif any_sound and not survey.sound:
                self._leave_out(name, "steady noise", "it heard only steady noise", "Check its device and its gain.")
            else:
                usable[name] = survey
        return usable

    def _clocks(self, surveys: dict[str, Survey]) -> Exchange[dict[str, ClockMap]]:
        """The survey of a node whose rate was wrong is replaced."""
        if len(surveys) < 2:
            self._mends = Mends(dict(surveys))
            return dict.fromkeys(surveys, ClockMap.identity())
        self._lineup = Lineup(surveys, self._survey_order)
        self._mends = self._lineup.mends
        maps = yield from self._lineup.run()
        surveys.update(self._lineup.surveys)
        self._note(*self._lineup.faults)
        clocks = {}
        for name, clock in maps.items():
            if not isinstance(clock, str):
                clocks[name] = clock
            elif surveys[name].sound:
                self._leave_out(name, "other room", clock, "Check that it recorded the same room at the same time.")
            else:
                self._leave_out(name, "steady noise", "it heard only steady noise, as did the others", "")
        return clocks

    def _separate(self, surveys: dict[str, Survey], clocks: dict[str, ClockMap]) -> Exchange[Scribe]:
        mics = {name: len(survey.live) for name, survey in surveys.items()}
        self._warnings += suitability.check(self._options, mics, self._warnings)
        spans = {name: _on_timeline(clocks[name], (0, survey.length)) for name, survey in surveys.items()}
        blocks = schedule.plan(_worth_hearing(surveys, clocks, spans), spans)
        if self._options.most_blocks:
            blocks = schedule.sample(blocks, self._options.most_blocks, partial(_liveliness, surveys, clocks))
        levels = {name: [survey.level] * mics[name] for name, survey in surveys.items()}
        end, most, mapper = spans[next(iter(spans))][1], self._options.talkers or MAX_TALKERS, Mapper(self._rig)
        rounds = Rounds(Geometry(self._rig, surveys), self._options.ring)
        lengths = schedule.lengths(blocks, spans)
        for mends_left in reversed(range(_MOST_MENDS + 1)):  # a wrong rig misleads the ring, so a mend starts again
            scribe = Scribe(rounds.geometry, mapper, levels, end, most, self._spool)
            finder = Sieve(lambda options: search.Search(rounds, options, len(blocks) == 1, lengths), self._options)
            if (yield from self._pass(blocks, clocks, spans, finder, scribe, mapper if mends_left else None)):
                break
            rounds.geometry = Geometry(mapper.rig, surveys)
            mapper.forget_sound()
        self._rig = mapper.rig
        self._warnings += finder.search.warnings[:1]
        self._note(*(fault for fault in mapper.faults() if not fault.is_explained_by(self._faults)))
        return scribe

    def _pass(
        self,
        blocks: list[schedule.Block],
        clocks: dict[str, ClockMap],
        spans: dict[str, schedule.Span],
        finder: Sieve,
        scribe: Scribe,
        mapper: Mapper | None,
    ) -> Exchange[bool]:
        """False as soon as the mapper mends the rig. It looks ever less often, and once at the end."""
        for number, block in enumerate(blocks):
            self._progress("separating", _SETTING_UP + (1 - _SETTING_UP) * number / len(blocks))
            reference = yield from self._references.during(number, block)
            order = partial(BlockOrder, block=number, start=block.start, stop=block.stop, reference=reference)
            reports = yield [Letter(name, order(clock=clocks[name])) for name in block.nodes]
            audio: dict[str, Floats] = {name: reports[name].audio for name in block.nodes}
            stacked = _stacked(heard := [reports[name] for name in block.nodes])
            missing = {name: block.gaps(spans[name], clocks[name].holes) for name in audio}
            gaps.fill(stacked, [missing[name] for name in audio for _ in audio[name]])
            voices = yield from finder.voices(number, heard, stacked, reference, self._references.cover(block))
            scribe.add(block, audio, voices)
            del voices
            if mapper and ((number + 1).bit_count() == 1 or block is blocks[-1]) and mapper.mend():
                return False
        return True

    def _note(self, *faults: Fault) -> None:
        self._faults += faults
        self._warnings += [fault.warning for fault in faults]

    def _leave_out(self, name: str, kind: Kind, what: str, fix: str) -> None:
        self._note(Fault(kind=kind, node=name, what=what, fix=fix, left_out=True))

    def _result(self, scribe: Scribe | None, clocks: dict[str, ClockMap], length: int) -> Result:
        talkers, floor_map, bearing_maps = scribe.finish() if scribe else ([], None, {})
        zero_s, options = scribe.zero / RATE if scribe else 0.0, self._options
        if options.talkers and len(talkers) < options.talkers:
            self._warnings.append(f"Only {len(talkers)} of the {options.talkers} talkers were heard.")
        found = {name: NodeClock(name, clock.offset_s - zero_s, clock.drift_ppm) for name, clock in clocks.items()}
        for name, stance in scribe.stances.items() if scribe else ():
            found[name].position, found[name].yaw_deg = tuple(stance.point.round(3).tolist()), round(stance.yaw_deg, 2)
        return Result(
            talkers=talkers,
            nodes=[found.get(node.name, NodeClock(node.name)) for node in self._rig.nodes],
            warnings=self._warnings,
            faults=self._faults,
            duration_s=length / RATE,
            rig=self._rig,
            map=floor_map,
            method=options.chosen.name,
            output=options.output,
            bearing_maps=bearing_maps,
            soundings=scribe.soundings() if scribe else [],
            states=scribe.states() if scribe else None,
            microphone=scribe.microphone() if scribe else None,
        )


def _stacked(reports: list[Audio]) -> Floats:
    """All nodes' channels, with clipped peaks restored."""
    stacked, row = np.concatenate([report.audio for report in reports]), 0
    for report in reports:
        rows = slice(row, row := row + len(report.audio))
        if report.clipped is not None:
            peaks.restore(stacked, rows, report.clipped > 0)
    return stacked


def _liveliness(surveys: dict[str, Survey], clocks: dict[str, ClockMap], block: schedule.Block) -> float:
    """How much the sound rises and falls, over all the block's nodes."""
    frames = {name: clocks[name].node_samples([block.start, block.stop]).clip(0) // OUTLINE_HOP for name in block.nodes}
    return sum(
        np.square(surveys[name].outline[:, int(a) : int(b)].mean(axis=0)).sum() for name, (a, b) in frames.items()
    )


def _on_timeline(clock: ClockMap, span: tuple[int, int]) -> schedule.Span:
    start, stop = clock.timeline_samples(span)
    return math.ceil(start), math.floor(stop)


def _worth_hearing(
    surveys: dict[str, Survey], clocks: dict[str, ClockMap], spans: dict[str, schedule.Span]
) -> schedule.Span:
    """The first node's recording, and any sound that another heard before or after it."""
    first, last = next(iter(spans.values()))
    for name, survey in surveys.items():
        start, stop = _on_timeline(clocks[name], survey.sound) if survey.sound else (first, last)
        if start < first:
            first = max(start - _ROUND_SOUND, spans[name][0])
        if stop > last:
            last = min(stop + _ROUND_SOUND, spans[name][1])
    return first, last

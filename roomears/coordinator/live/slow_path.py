"""Refreshes the clocks, the talkers and their filters. It runs off the main thread, one step at a time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from roomears.common.membership import RING_MICS, Wiring
from roomears.common.rig import Rig
from roomears.common.timeline import ClockMap
from roomears.common.updates import LiveTalker
from roomears.coordinator.live.drifts import Drifts
from roomears.coordinator.live.filters import Recipe
from roomears.coordinator.live.learning.guides import Guides
from roomears.coordinator.live.learning.learner import Learner
from roomears.coordinator.live.learning.memory import Memory
from roomears.coordinator.live.pacer import Classes, Round
from roomears.coordinator.live.reel import Channels, Reel
from roomears.coordinator.live.renderer import Piece, Renderer
from roomears.coordinator.live.screen import Loudspeakers, Screen
from roomears.coordinator.live.stereo.stager import Stager
from roomears.coordinator.live.thesis.guides import IcaGuides
from roomears.coordinator.live.thesis.masker import Masker
from roomears.coordinator.live.thesis.terms import is_thesis
from roomears.coordinator.live.tracking.finder import Finder
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.coordinator.options import Options
from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE

_RING_TALKERS = 5
_SECOND_THOUGHTS_S = 3.2
_FIRST_TURN_S = 6.0  # in which filters gain most, so every step revises the tracks
_OPENING_S = 9.0  # in which those who started together are sorted out, so taking stock revises all that it can
_AHEAD_S = 0.45  # from a step's last frame to the middle of the time for which its positions stand
_LATELY_S, _RELAPSE_S = 2.0, 10.0
_DEAD = 2 * RATE  # of digital silence, while others hear sound


@dataclass(frozen=True)
class Lesson:
    """All that a step may look at. The frames before `stop` are complete."""

    rig: Rig
    reels: dict[str, Reel]
    channels: Channels
    wirings: dict[str, Wiring]
    rounds: list[Round]
    stop: int
    loudspeakers: Loudspeakers


@dataclass(frozen=True)
class Findings:
    serials: dict[str, int]  # of the reels
    clocks: dict[str, ClockMap]  # those that change
    unrelated: list[str]  # the nodes whose sound has matched no other's
    talkers: list[LiveTalker]
    mistakes: list[int]  # talkers whose tracks are to be taken back
    classes: Classes
    recipe: Recipe | None
    again: dict[int, Piece]  # the last few seconds, by that recipe
    loopbacks: dict[str, tuple[int, ClockMap]]  # the clocks that change, each with its reel's serial


def _learner(options: Options, memory: Memory, finder: Finder, tracker: Tracker) -> Learner | Masker | Stager:
    if options.chosen.runs == "pair":
        return Stager(memory, finder, tracker, options)
    if is_thesis(options):
        return Masker(memory, finder, tracker, counts=options.talkers is None)
    guides = IcaGuides(memory, finder, tracker) if options.method == "cwica" else Guides(memory)
    return Learner(memory, finder, tracker, guides, options.output == "mask")


class SlowPath:
    def __init__(self, options: Options, stft: Stft, known: list[LiveTalker]) -> None:
        self._options, self._stft = options, stft
        self._drifts, self._finder = Drifts(), Finder()
        self._tracker = Tracker(self._finder, known, options.talkers)
        self._screen, self._loopback_drifts = Screen(self._finder, self._tracker), Drifts(of_loopbacks=True)
        self._dead: set[str] = set()
        self._failed_s = -math.inf
        self._forget_sound()

    def step(self, lesson: Lesson) -> Findings:
        """An error may leave anything half done, so the filters start afresh. If another follows, so does the rest."""
        try:
            return self._step(self._without_dead_nodes(lesson))
        except Exception:
            before_s, self._failed_s = self._failed_s, self._memory.seconds(lesson.stop)
            if self._failed_s - before_s < _RELAPSE_S:
                self._drifts = Drifts()
                self._tracker.forget_sound()
            self._forget_sound()
            raise

    def _forget_sound(self) -> None:
        self._memory = Memory(self._stft)
        self._learner = _learner(self._options, self._memory, self._finder, self._tracker)
        self._recipe: Recipe | None = None
        self._first_s = self._newcomer_s = self._revised_s = -math.inf

    def _without_dead_nodes(self, lesson: Lesson) -> Lesson:
        """A device that is muted by its own button sends zeros, and would silence those who are heard at it."""
        flat = {name for name, reel in lesson.reels.items() if reel.is_flat(_DEAD)}
        self._dead = flat if self._learner.sounded_s == self._memory.stop_s else flat & self._dead
        if not (channels := {name: mics for name, mics in lesson.channels.items() if name not in self._dead}):
            return lesson
        reels = {name: reel for name, reel in lesson.reels.items() if name not in self._dead}
        return replace(lesson, reels=reels, channels=channels)

    def _step(self, lesson: Lesson) -> Findings:
        memory, learner = self._memory, self._learner
        self._finder.use(lesson.rig, lesson.wirings)
        clocks = self._clocks(lesson)
        reels = {name: replace(reel, clock=clocks.get(name, reel.clock)) for name, reel in lesson.reels.items()}
        if (old_rows := memory.rewire(lesson.channels, reels)) is not None:
            learner.rewire(old_rows)
        learner.before_reading(lesson.stop)
        frames = lesson.stop - memory.stop
        memory.read(reels, lesson.stop, bool(clocks))
        has_learnt, before = learner.step(reels, lesson.rounds, frames), self._screen.shown(self._recipe)
        if has_learnt or old_rows is not None:
            self._recipe = learner.recipe()
        self._screen.review(memory, reels, self._recipe, lesson.loudspeakers)
        recipe, hidden = self._screen.shown(self._recipe), self._screen.hidden
        time_s = memory.stop_s + _AHEAD_S
        mistakes, self._tracker.mistakes = self._tracker.mistakes, []
        return Findings(
            {name: reel.serial for name, reel in reels.items()},
            clocks,
            self._drifts.unrelated() + self._unheard(lesson),
            [talker for talker in self._tracker.talkers(time_s) if talker.id not in hidden],
            mistakes,
            self._classes(lesson.wirings, time_s),
            recipe,
            self._again(recipe, before) if recipe and has_learnt else {},
            self._loopback_clocks(lesson),
        )

    def _clocks(self, lesson: Lesson) -> dict[str, ClockMap]:
        """From the sound as it was heard: a loudspeaker serves as well as a talker, but not once cancelled."""
        is_sounding = self._memory.stop_s - self._learner.sounded_s < _LATELY_S or bool(lesson.loudspeakers.playing)
        reels = {name: replace(reel, part="raw") for name, reel in lesson.reels.items()}
        return self._drifts.revise(reels, lesson.rig.nodes[0].name, *self._span(lesson), is_sounding)

    def _loopback_clocks(self, lesson: Lesson) -> dict[str, tuple[int, ClockMap]]:
        """Each is measured against the first node that is there, and moves no node's."""
        if not (reels := {name: lesson.loudspeakers.reels[name] for name in lesson.loudspeakers.loopbacks}):
            return {}
        (anchor, reel), (pivot, stop) = next(iter(lesson.reels.items())), self._span(lesson)
        clocks = self._loopback_drifts.revise({anchor: replace(reel, part="raw")} | reels, anchor, pivot, stop, True)
        return {
            name: (
                reels[name].serial,
                ClockMap.line(pivot, float(own.node_samples(pivot)), own.drift_ppm + reel.clock.drift_ppm),
            )
            for name, own in clocks.items()
            if name != anchor
        }

    def _unheard(self, lesson: Lesson) -> list[str]:
        """A clock may be past finding where the nodes still cancel."""
        names = [] if self._screen.has_heard_echo else self._loopback_drifts.unrelated()
        return [name for name in names if name in lesson.loudspeakers.reels]

    def _span(self, lesson: Lesson) -> tuple[int, int]:
        hop = self._memory.stft.hop
        return max((lesson.stop - self._memory.size) * hop, 0), lesson.stop * hop

    def _again(self, recipe: Recipe, before: Recipe | None) -> dict[int, Piece]:
        memory, stft = self._memory, self._memory.stft
        if before is None:
            self._first_s = memory.stop_s
        if not set(recipe.ids) <= set(before.ids if before else ()):
            self._newcomer_s = memory.stop_s
        frames = min(int(self._span_to_revise_s() * RATE / stft.hop), memory.stop - memory.start)
        if frames * stft.hop <= 2 * stft.frame:
            return {}
        self._revised_s = memory.stop_s
        spectra, real = memory.spectra[:, :, -frames:], memory.real[:, -frames:]
        pieces = Renderer(stft).render(recipe, memory.stop - frames, spectra, real)
        return {talker: piece.part(piece.start + 2 * stft.frame, piece.stop) for talker, piece in pieces.items()}

    def _span_to_revise_s(self) -> float:
        """It never reaches back to before someone moved."""
        now_s = self._memory.stop_s
        still_s = 0.0 if self._tracker.walkers(now_s) else now_s - self._learner.moved_s
        if self._learner.stock_s == now_s:  # beams that have just been started again are better only than the first
            return min(_OPENING_S, still_s) if now_s - self._first_s < _OPENING_S else 0.0
        is_due = now_s - self._newcomer_s < _FIRST_TURN_S or now_s - self._revised_s > _SECOND_THOUGHTS_S / 2
        return min(_SECOND_THOUGHTS_S, still_s) if is_due else 0.0

    def _classes(self, wirings: dict[str, Wiring], time_s: float) -> Classes:
        """The ring follows those who spoke last."""
        heard = [voice for voice in self._tracker.voices.values() if voice.sightings]
        voices = sorted(heard, key=lambda voice: -voice.heard_s)[:_RING_TALKERS]
        arrays = [(name, own.chosen(RING_MICS)) for name, own in wirings.items() if len(own.live) > 1 and voices]
        delays_s = {
            array: np.array(
                [self._finder.delays_s(array, own.expected(time_s), own.onsets) for own in voices], np.float32
            )
            for array in arrays
        }
        return Classes([voice.id for voice in voices], delays_s)

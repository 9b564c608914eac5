"""Keeps a model of the echo right: starts one when an echo is found, shifts it when the delay jumps, replaces it."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from typing import Self

import numpy as np

from roomears.bss.echo._finder import SPANS, Finder, Sighting
from roomears.bss.echo._grid import TINY, Grid, power
from roomears.bss.echo._model import Frame, Learner, Model, Start, delayed
from roomears.bss.echo._tape import Tape
from roomears.dsp.units import Floats

_FIRST_GUESS_S = 0.25
_EARLIEST_S = -0.3
_TOGETHER_S = 0.024  # delays as near as this are served by one path
_MOST_DELAY_S = 60.0  # that drift may add up to
_SURELY_RIGHT, _OF_USE = 0.2, 0.08  # agreements
_CATCH_UP = 3  # old frames with each new one
_GIVE_UP_S = 20.0


class Follower:
    """Walks through the tapes a hop at a time. The references are known `ahead` samples before the microphones."""

    def __init__(self, grid: Grid, new_learner: Callable[[Start], Learner], ahead: float = np.inf) -> None:
        self._grid, self._new_learner, self._ahead = grid, new_learner, ahead
        self._finder = Finder(grid)
        self._learner: Learner | None = None
        self._trusted: deque[Learner] = deque(maxlen=2)  # the newer may have learnt from the first moments of a jump
        self._step, self._end, self._learnt = grid.hop, 0, 0  # the last two are ends of frames
        self._frames: list[Frame | None] = []
        self._spans = self._age = self._useless = 0  # the last two in hops

    @property
    def model(self) -> Model | None:
        return self._learner.model if self._learner else None

    @property
    def misfit(self) -> Model | None:
        """The model, if its device has shown that it is not linear."""
        return self._learner.model if self._learner and self._learner.is_misfit else None

    def reach(self) -> tuple[int, int]:
        """How far before and after a sample of the microphones the tapes may be read, if the delay stays as it is."""
        grid, most = self._grid, _MOST_DELAY_S * self._grid.rate
        delays = np.clip([0, *self._expected(1).tolist()], -most, most)
        usual = (SPANS + 2) * self._finder.span + grid.size + round(2 * grid.rate)
        return usual + round(delays.max()), usual - round(delays.min())

    def turned(self) -> Self:
        """A copy that knows what this one does, and walks back from here."""
        copy = deepcopy(self)
        copy._step, copy._frames = -self._step, []
        copy._end = copy._learnt = self._end + self._grid.frame
        copy._finder.forget()
        return copy

    def step(self, mic: Tape, reference: Tape) -> Floats:
        """The echo (channel, hop) in the next hop, as foreseen before anything was learnt from that hop."""
        grid = self._grid
        self._end, self._age = self._end + self._step, self._age + 1
        frame = self._learn(mic, reference)
        self._useless += frame is not None
        self._frames.append(frame)
        if len(self._frames) * grid.hop == self._finder.span:
            frames, self._frames = self._frames[2 :: 1 + len(self._frames) // 8], []  # a few that lie in the span
            self._review(mic, reference, sum(_agreement(own, grid) for own in frames) / len(frames))
        if frame is None:
            return np.zeros((len(mic), grid.hop), np.float32)
        return frame.echo[:, -grid.hop :] if self._step > 0 else frame.echo[:, : grid.hop]

    def _learn(self, mic: Tape, reference: Tape) -> Frame | None:
        if not (learner := self._learner):
            return None
        for _ in range(_CATCH_UP + 1):
            self._learnt += self._step
            frame = learner.model.frame(mic, reference, self._learnt)
            if frame and frame.is_whole:
                learner.learn(frame, mic, reference)
            if self._learnt == self._end:
                return frame
        return learner.model.frame(mic, reference, self._end)

    def _review(self, mic: Tape, reference: Tape, agreement: float) -> None:
        """After each span. A model that plainly works saves the search, unless another loudspeaker may have begun."""
        span = self._finder.span
        stop = self._end if self._step > 0 else self._end - self._grid.frame + span
        heard, is_doubtful = mic.read(stop - span, stop), agreement < _SURELY_RIGHT
        self._spans += 1
        if is_doubtful and self._trusted:
            jump = self._finder.jump(self._trusted[0].model, heard, reference, stop, agreement)
            if jump is not None:
                return self._go_back(jump)
        is_young = self._age * self._grid.hop < SPANS * span
        if is_doubtful or (len(reference) > 1 and (is_young or self._spans % 4 == 0)):
            is_lost = self._useless * self._grid.hop > SPANS * span and self._spans % 2 == 0
            adding = not self._learner or self._useless > self._grid.hops(_GIVE_UP_S * 0.75)
            self._finder.look(heard, reference, stop, self._expected(len(reference), is_lost), agreement, adding)
            if self._start_afresh(mic, reference, stop):
                return None
        return self._take_note(agreement)

    def _expected(self, references: int, as_at_first: bool = False) -> Floats:
        known = self._learner or next(iter(self._trusted), None)
        if known and not as_at_first:
            return known.model.delays_at(self._end)
        return np.full(references, _FIRST_GUESS_S * self._grid.rate)

    def _take_note(self, agreement: float) -> None:
        if self._learner and agreement > _OF_USE:
            self._useless = 0
            if self._spans % 4 == 0 or not self._trusted:
                self._trusted.append(deepcopy(self._learner))
        elif self._learner and self._useless > self._grid.hops(_GIVE_UP_S):
            self._learner, self._useless = (self._learner, 0) if self._is_faintly_there() else (None, self._useless)

    def _is_faintly_there(self) -> bool:
        """An echo that fills few bins never agrees well with what is heard, however right its model is."""
        return any(
            (own := self._finder.faint_sighting(at, delay - self._grid.lead)) and own.delay < delay + self._grid.lead
            for at, delay in enumerate(self._expected(1))
        )

    def _go_back(self, jump: float) -> None:
        """To the model of before the jump, which has not been spoilt by it."""
        self._learner, self._learnt, self._useless = self._trusted[0], self._end, 0
        self._learner.model.delays += jump
        self._trusted.clear()
        self._finder.forget()

    def _start_afresh(self, mic: Tape, reference: Tape, stop: int) -> bool:
        """If an echo is seen that there is no model of, that the model fails on, or that lies outside its paths."""
        grid, finder, expected = self._grid, self._finder, self._expected(len(reference))
        if self._learner and self._age < grid.hops(self._learner.patience_s):
            return False
        lowest = np.maximum(np.minimum(_EARLIEST_S * grid.rate, expected - grid.lead), -self._ahead)
        seen = [own for at, low in enumerate(lowest) if (own := finder.sighting(at, low, unexplained=True))]
        if not seen and not self._learner:
            seen = [own for at, low in enumerate(lowest) if (own := finder.faint_sighting(at, low))]
        if seen:
            expected[:] = max(seen, key=lambda own: own.evidence).delay
        elif self._learner:
            seen = [own for at, low in enumerate(lowest) if (own := self._outside(at, low, expected[at]))]
        if not seen:
            return False
        for own in seen:
            if abs(own.delay - expected[own.reference]) > _TOGETHER_S * grid.rate:
                expected[own.reference] = own.delay
        best, model = (
            max(seen, key=lambda own: own.evidence),
            Model(grid, len(mic), expected.round(), stop - finder.span // 2),
        )
        heard, played = self._powers(mic, reference, model, best)
        self._learner = self._new_learner(Start(model, finder.drift(best), self._ahead, heard, played))
        self._learnt = self._end - self._step * ((abs(model.anchor - best.since) + finder.span) // grid.hop)
        self._age = self._useless = 0
        finder.forget()
        return True

    def _outside(self, reference: int, lowest: float, expected: float) -> Sighting | None:
        low, high = expected - _TOGETHER_S * self._grid.rate, expected + 3 * _TOGETHER_S * self._grid.rate
        found = self._finder.sighting(reference, lowest)
        if not found or low <= found.delay <= high or self._finder.sighting(reference, low, high):
            return None
        return found

    def _powers(self, mic: Tape, reference: Tape, model: Model, sighting: Sighting) -> tuple[Floats, Floats]:
        """Of the microphones and of the references, in the spans that showed the echo."""
        grid, span = self._grid, self._finder.span
        stop = max(sighting.since, model.anchor) + span // 2
        length = (abs(model.anchor - sighting.since) + span) // grid.frame * grid.frame
        both = mic.read(stop - length, stop), delayed(reference, model.delays, stop, length)[0]
        heard, played = (power(grid.spectrum(own.reshape(len(own), -1, grid.frame))).mean(axis=1) for own in both)
        return heard.mean(axis=0), played.sum(axis=0)


def _agreement(frame: Frame | None, grid: Grid) -> float:
    """The mean cosine between the phases of the echo and of what was heard, at the best microphone."""
    if frame is None:
        return 0.0
    heard, left = frame.spectra[..., grid.voice]
    cross = heard * (heard - left).conj()
    return float((cross.real / (np.abs(cross) + TINY)).mean(axis=1).max())

"""One array. It is handed its own audio and its messages, and returns the letters to send; it does no I/O."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from roomears.common.aligning import aligned, own_span
from roomears.common.messages import (
    RUN_UP,
    Audio,
    BlockOrder,
    Excerpt,
    ExcerptOrder,
    Letter,
    Record,
    Report,
    RoundOrder,
    SurveyOrder,
    Token,
)
from roomears.dsp import clipping, hum
from roomears.dsp.steady_echo import steadied
from roomears.dsp.sync import Outliner
from roomears.dsp.units import RATE, Flags, Floats
from roomears.node.checks import scales_of
from roomears.node.ring import Kind, Member
from roomears.node.surveyor import Surveyor, Verdict
from roomears.node.tape import Tape

_HISTORY = 20 * RATE  # kept after a survey, so that a short recording is read only once


@dataclass(frozen=True)
class _Errand:
    """A report that can be made once the tape holds the node's own samples from `start` to `stop`."""

    start: int
    stop: int
    report: Callable[[Floats, Flags | None], Report]


class Node:
    """`channels` are the numbers by which the user knows the microphones."""

    def __init__(self, name: str, rate: float, channels: list[int], stand_in: Kind | None = None) -> None:
        self.name, self._rate, self._channels = name, rate, channels
        self._tape = Tape(rate, len(channels))
        self._surveyor: Surveyor | None = None
        self._errands: deque[_Errand] = deque()
        self._member = Member(name, stand_in)
        self._verdict, self._gains = Verdict([], list(range(len(channels)))), np.ones((len(channels), 1), np.float32)

    @property
    def wants_audio_from(self) -> int | None:
        """The sample of the recording that `hear` should get next: the one after the last block, or the first."""
        return self._tape.taken if self._surveyor or self._errands else None

    def hear(self, block: Floats, last: bool = False) -> list[Letter]:
        """Take the next (channel, sample) block at the node's own rate."""
        audio = self._tape.record(block := self._tape.numbers(block), last)
        if (surveyor := self._surveyor) is None:
            return self._run_errands()
        surveyor.rails.hear(block)
        surveyor.hear(audio)
        self._outliner.hear(audio)
        self._tape.forget_before(self._tape.stop - _HISTORY)
        if not last:
            return []
        self._verdict, self._surveyor = surveyor.verdict(self._tape.invalid), None
        survey = surveyor.survey(self._verdict, self._outliner.outline())
        self._gains = scales_of(self._verdict.findings, len(self._channels))[survey.live, None] / survey.level
        return [Letter(None, survey)]

    def handle(self, message: Record) -> list[Letter]:
        match message:
            case SurveyOrder():
                self._surveyor, self._outliner = self._surveyor_for(message), Outliner()
                self._tape.rewind()
            case ExcerptOrder():
                self._errands += [_Errand(start, stop, partial(self._excerpt, start)) for start, stop in message.spans]
            case BlockOrder():
                start, stop = (max(edge, 0) for edge in own_span(message.clock, _first_heard(message), message.stop))
                self._errands.append(_Errand(start, stop, partial(self._block, message, start)))
            case RoundOrder():
                return self._member.begin(message)
            case Token():
                return self._member.take(message)
        return self._run_errands()

    def _surveyor_for(self, order: SurveyOrder) -> Surveyor:
        return Surveyor(self.name, self._channels, order.mics)

    def _run_errands(self) -> list[Letter]:
        letters, tape = [], self._tape
        while self._errands:
            errand = self._errands[0]
            if errand.start < tape.start:
                tape.rewind()
            tape.forget_before(min(errand.start, tape.stop - _HISTORY))
            if errand.stop > tape.stop and not tape.ended:
                break
            audio, clipped = self._mended(tape.read(self._verdict.live, errand.start, errand.stop))
            letters.append(Letter(None, self._errands.popleft().report(audio, clipped)))
        return letters

    def _mended(self, audio: Floats) -> tuple[Floats, Flags | None]:
        """With the samples that were clipped, if the node clips."""
        verdict, clipped = self._verdict, None
        if verdict.limits is not None and audio.size:
            clipped = clipping.clipped(audio, verdict.limits[verdict.live], resampled=self._rate != RATE)
        audio -= audio.sum(axis=1, keepdims=True) / max(audio.shape[1], 1)
        if clipped is not None:
            audio = clipping.restored(audio, clipped)
        if verdict.mains_hz:
            audio = hum.removed(audio, verdict.mains_hz)
        audio *= self._gains
        return audio, clipped

    def _excerpt(self, start: int, audio: Floats, clipped: Flags | None) -> Excerpt:
        return Excerpt(node=self.name, start=start, audio=audio[sorted({0, len(audio) // 2})])

    def _block(self, order: BlockOrder, start: int, audio: Floats, clipped: Flags | None) -> Audio:
        first, held = _first_heard(order), order.clock.timeline_samples([start, start + audio.shape[1]])
        audio, guessed, echo = aligned(audio, start, order.clock, first, order.stop), None, None
        if order.reference is not None:
            echo = _echo(audio, order.reference, slice(*(held - first).clip(0).astype(int)))[:, RUN_UP:]
            audio = audio[:, RUN_UP:] - echo
        self._member.load(order.block, audio)
        if clipped is not None:
            nearest = np.rint(order.clock.node_samples(np.arange(order.start, order.stop)) - start).astype(int)
            guessed = clipped.take(nearest, axis=1, mode="clip").astype(np.float32)
        return Audio(node=self.name, block=order.block, audio=audio, clipped=guessed, echo=echo)


def _first_heard(order: BlockOrder) -> int:
    return order.start if order.reference is None else order.start - RUN_UP


def _echo(audio: Floats, reference: Floats, held: slice) -> Floats:
    """The silence outside what the node recorded would teach the canceller that there is no echo."""
    from roomears.bss.echo import cancel_echo

    echo = np.zeros_like(audio)
    if (heard := audio[:, held]).size:
        played = np.pad(reference, ((0, 0), (RUN_UP, 0)))[:, held.start :][:, : RUN_UP + heard.shape[1]]
        echo[:, held] = steadied(heard, heard - cancel_echo(heard, played[:, RUN_UP:]), played)
    return echo

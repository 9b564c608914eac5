"""The nodes' recordings as they would be if no buffer had been dropped or repeated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roomears.common.aligning import aligned, own_span
from roomears.common.messages import ExcerptOrder, Letter, Survey
from roomears.common.timeline import ClockMap
from roomears.coordinator.rounds import Exchange
from roomears.coordinator.schedule import Span
from roomears.dsp.sync import OUTLINE_HOP
from roomears.dsp.units import RATE, Floats

Listener = Callable[[str, int, Floats], None]

_INSTANT = 0.01  # samples; a map must rise all the way
_CLOSEST = RATE // 10


@dataclass(frozen=True, order=True)
class Slip:
    """From its own sample `at`, a node has `size` samples too many; or, if that is negative, lacks them."""

    at: float
    size: float

    @property
    def end(self) -> float:
        return self.at + max(self.size, 0)


class Mends:
    """Whoever reads through this counts mended samples. What was dropped is silence."""

    def __init__(self, surveys: dict[str, Survey]) -> None:
        self.surveys = surveys
        self.slips: dict[str, list[Slip]] = {name: [] for name in surveys}
        self._asked: dict[tuple[str, int], Span] = {}
        self._listener: Listener

    def add(self, name: str, at: float, size: float) -> None:
        """A slip at a mended sample, of a whole number of the recording's own. One on top of another corrects it."""
        scale = self.surveys[name].rate_hz / RATE
        new, slips = Slip(float(self.map(name).node_samples(at)), round(size * scale) / scale), self.slips[name]
        for old in [old for old in slips if old.at - _CLOSEST < new.end and new.at - _CLOSEST < old.end]:
            slips.remove(old)
            new = Slip(min(old.at, new.at), old.size + new.size)
        self.slips[name] = sorted([*slips, new] if round(new.size * scale) else slips)

    def map(self, name: str) -> ClockMap:
        """From mended samples to the node's own."""
        mended, own, surplus = [-1.0], [-1.0], 0.0
        for slip in self.slips[name]:
            own += [slip.at - 0.5, slip.end - 0.5 + _INSTANT]
            mended += [own[-2] - surplus, own[-1] - surplus - slip.size]
            surplus += slip.size
        return ClockMap.through([*mended, mended[-1] + RATE], [*own, own[-1] + RATE])

    def lengths(self) -> dict[str, int]:
        return {
            name: round(own.length - sum(slip.size for slip in self.slips[name])) for name, own in self.surveys.items()
        }

    def outlines(self) -> dict[str, Floats]:
        outlines = {name: survey.outline for name, survey in self.surveys.items()}
        for name, length in self.lengths().items():
            if self.slips[name]:
                frames = self.map(name).node_samples(OUTLINE_HOP * np.arange(length // OUTLINE_HOP - 1)) / OUTLINE_HOP
                outlines[name] = outlines[name].take(np.rint(frames).astype(int), axis=1, mode="clip")
        return outlines

    def fetch(self, spans: dict[str, list[Span]], listener: Listener) -> Exchange[None]:
        """Has each of these sorted spans, of one or two channels, given to the listener."""
        self._listener, letters = listener, []
        for name, wanted in spans.items():
            mend = self.map(name)
            own = [own_span(mend, *span) if self.slips[name] else span for span in wanted]
            own = [(max(start, 0), max(stop, 0)) for start, stop in own]
            self._asked |= {(name, start): span for (start, _), span in zip(own, wanted, strict=True)}
            letters += [Letter(name, ExcerptOrder(spans=own))] if own else []
        if letters:
            yield letters

    def read(self, spans: dict[str, Span]) -> Exchange[dict[str, Floats]]:
        """One span of each of these nodes."""
        heard: dict[str, Floats] = {}
        yield from self.fetch(
            {name: [spans[name]] for name in spans}, lambda name, _, audio: heard.update({name: audio})
        )
        return heard

    def hear(self, name: str, first: int, audio: Floats) -> None:
        """Take an excerpt that `fetch` ordered."""
        (start, stop), mend = self._asked.pop((name, first)), self.map(name)
        if self.slips[name] or (start, stop) != (first, first + audio.shape[1]):
            audio = aligned(audio, first, mend, start, stop)
        for hole in mend.holes:
            audio[:, slice(*np.subtract(hole, start).clip(0))] = 0
        self._listener(name, start, audio)

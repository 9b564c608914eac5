"""Who said what. Times are seconds on the timeline."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from roomears.common.edits import is_text

Span = tuple[float, float]
Time = TypeVar("Time", int, float)


def _one_line(text: str) -> str:
    return "".join(filter(is_text, " ".join(text.split())))


class _Frozen(BaseModel):
    """Unknown keys are passed over, so that keys can be added."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Utterance(_Frozen):
    """A sentence, or as much of one as a subtitle holds. After a merge, `found_as` is the id that said it."""

    talker: int
    start_s: float
    end_s: float
    text: Annotated[str, AfterValidator(_one_line)]
    language: str = ""
    found_as: int | None = None

    def owned(self, owners: Mapping[int, int]) -> Self:
        """With these merges in place of any before."""
        own = self.talker if self.found_as is None else self.found_as
        if (owner := owners.get(own, own)) == self.talker:
            return self
        return self.model_copy(update={"talker": owner, "found_as": None if owner == own else own})


class Transcript(_Frozen):
    """The utterances in the order of their starts. `missing` are the spans in which some speech was not transcribed."""

    model: str = ""
    live: bool = False
    utterances: list[Utterance] = []
    missing: list[Span] = []

    def text_of(self, talker_id: int) -> str:
        """All that one talker said."""
        return " ".join(own.text for own in self.utterances if own.talker == talker_id)

    def extended(self, *more: "Transcript") -> Self:
        pieces: list[Transcript] = [self, *more]
        return self._with(
            [said for own in pieces for said in own.utterances], [span for own in pieces for span in own.missing]
        )

    def cut(self, start_s: float, stop_s: float, spills: bool = False) -> Self:
        """What lies in a span, timed from its start.

        An utterance across an edge becomes `missing`, since some of its words were said outside. With `spills`, it
        belongs to the span in which it starts.
        """

        def inside(first_s: float, last_s: float) -> Span:
            return round(max(first_s, start_s) - start_s, 3), round(min(last_s, stop_s) - start_s, 3)

        kept, missing = [], [inside(*span) for span in self.missing]
        for own in self.utterances:
            first_s, last_s = inside(own.start_s, own.end_s)
            if start_s <= own.start_s < stop_s and (spills or own.end_s <= stop_s):
                kept.append(own.model_copy(update={"start_s": first_s, "end_s": last_s}))
            elif not spills:
                missing.append((first_s, last_s))
        return self._with(kept, missing)

    @property
    def blank(self) -> Self:
        return self._with([], [])

    @property
    def is_empty(self) -> bool:
        return not (self.utterances or self.missing)

    def _with(self, utterances: list[Utterance], missing: list[Span]) -> Self:
        in_order = sorted(utterances, key=lambda own: (own.start_s, own.talker))
        return self.model_copy(update={"utterances": in_order, "missing": union(missing)})


def union(spans: Iterable[tuple[Time, Time]]) -> list[tuple[Time, Time]]:
    """In order, with those that touch joined and the empty ones left out."""
    joined: list[tuple[Time, Time]] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined

"""Who has spoken when in a live run. Only the last half minute can change, and only that costs any work."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count

from roomears.common.updates import LiveTalker
from roomears.console.api import Span, TalkerTurns, Turns
from roomears.console.subject import Mark
from roomears.dsp.units import RATE
from roomears.runtime.live_folder.speech import Speech
from roomears.runtime.live_folder.tracks import REACH

_STEP = 5 * RATE
_NEWS = RATE // 4  # of the timeline, between one version and the next
_MOST_TURNS = 100_000  # of a talker: weeks. The oldest go
_epochs = count()


class TurnBook:
    def __init__(self) -> None:
        self._speech, self._cut, self._now = Speech(), 0, 0
        self._settled: defaultdict[int, list[Span]] = defaultdict(list)  # all before `_cut`, by the id that spoke
        self._by_owner: defaultdict[int, list[Span]] = defaultdict(list)
        self._owners: Mapping[int, int] = {}
        self._epoch = next(_epochs)

    def note(self, talker: LiveTalker, length: int) -> None:
        """The speech in `length` samples of their track."""
        start = round(talker.start_s * RATE)
        self._speech.replace(talker.id, start, start + length, talker.speech)

    def reach(self, now: int) -> None:
        self._now = now
        if (cut := (now - REACH) // _STEP * _STEP) > self._cut:
            for talker, turns in self._from_cut(cut).items():
                _join(self._settled[talker], turns)
                _join(self._by_owner[self._owners.get(talker, talker)], turns)
            self._cut = cut
            self._speech.forget_before(cut)

    def turns(self, told: Mark | None, owners: Mapping[int, int]) -> tuple[Turns | None, Mark]:
        if owners != self._owners:
            self._regroup(owners)
        if told == (mark := Mark(self._epoch, self._now // _NEWS, self._cut / RATE)):
            return None, mark
        from_s = told.settled_s if told and told.epoch == self._epoch else None
        found = defaultdict(list, {owner: _tail(turns, from_s or 0.0) for owner, turns in self._by_owner.items()})
        for talker, turns in self._from_cut(self._now).items():
            _join(found[owners.get(talker, talker)], turns)
        return Turns(from_s=from_s, talkers=[TalkerTurns(id=id, turns=own) for id, own in found.items() if own]), mark

    def _regroup(self, owners: Mapping[int, int]) -> None:
        self._owners, self._epoch, self._by_owner = owners, next(_epochs), defaultdict(list)
        for talker, turns in self._settled.items():
            _join(self._by_owner[owners.get(talker, talker)], turns)

    def _from_cut(self, stop: int) -> dict[int, list[Span]]:
        cut_s = self._cut / RATE
        return {
            talker: [(round(cut_s + began, 3), round(cut_s + ended, 3)) for began, ended in turns]
            for talker, turns in self._speech.turns_within(self._cut, stop).items()
        }


def _tail(turns: list[Span], from_s: float) -> list[Span]:
    return turns[bisect_left(turns, from_s, key=lambda turn: turn[1]) :]


def _join(turns: list[Span], more: Iterable[Span]) -> None:
    """Turns that touch become one."""
    if more := sorted(more):
        tail = _tail(turns, more[0][0])
        del turns[len(turns) - len(tail) :]
        for start, stop in sorted(tail + more):
            if turns and start <= turns[-1][1]:
                start, stop = turns[-1][0], max(stop, turns.pop()[1])
            turns.append((start, stop))
        del turns[:-_MOST_TURNS]

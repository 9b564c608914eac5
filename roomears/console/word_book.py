"""The words that the page shows, in the order in which they came, so that a tab is sent each once."""

from itertools import count
from typing import NamedTuple

from roomears.common.transcript import Transcript, Utterance, union
from roomears.console.api import MOST_UTTERANCES, Span, Words

_MOST_MISSING = 1000
_epochs = count()


class Bookmark(NamedTuple):
    """How far a tab has been told the words."""

    epoch: int
    additions: int
    utterances: int


class WordBook:
    def __init__(self) -> None:
        self._utterances: list[Utterance] = []
        self._missing: list[Span] = []
        self._mark = Bookmark(next(_epochs), 0, 0)

    def add(self, words: Transcript) -> None:
        self._utterances += words.utterances
        del self._utterances[:-MOST_UTTERANCES]
        self._missing = union(self._missing + words.missing)[-_MOST_MISSING:]
        epoch, additions, utterances = self._mark
        self._mark = Bookmark(epoch, additions + 1, utterances + len(words.utterances))

    def words(self, told: Bookmark | None) -> tuple[Words | None, Bookmark]:
        mark = self._mark
        if told == mark:
            return None, mark
        is_all = told is None or told.epoch != mark.epoch
        unsent = mark.utterances - (told.utterances if told and not is_all else 0)
        new = self._utterances[max(len(self._utterances) - unsent, 0) :]
        return Words(is_all=is_all, utterances=new, missing=self._missing), mark

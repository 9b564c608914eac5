"""Has one recording's windows recognised, and remembers each talker's language."""

from typing import Protocol

from roomears.common.transcript import Transcript
from roomears.runtime.transcription.clips import Clip
from roomears.runtime.transcription.orders import Heard, Order
from roomears.runtime.transcription.windows import sound_of, utterances_in

_MOST_FAILURES = 3  # in a row


class Ear(Protocol):
    """What is used of a `Recogniser`."""

    name: str
    language: str | None

    def hear(self, order: Order) -> Heard: ...


class Reader:
    """A window that fails is `missing`, and `trouble` says why."""

    def __init__(self, recogniser: Ear, live: bool = False) -> None:
        self.blank, self.trouble = Transcript(model=recogniser.name, live=live), ""
        self._recogniser, self._failures = recogniser, 0
        self._languages: dict[int, str] = {}

    @property
    def has_given_up(self) -> bool:
        return self._failures >= _MOST_FAILURES

    def read(self, window: list[Clip]) -> Transcript:
        if self.has_given_up:
            return self.skip(window)
        talker, known = window[0].talker, list(self._languages.values())
        language = self._recogniser.language or self._languages.get(talker)
        try:
            heard = self._recogniser.hear(Order(sound_of(window), language, max(known, key=known.count, default=None)))
        except OSError as error:
            self._failures, self.trouble = self._failures + 1, error.strerror or str(error)
            return self.skip(window)
        self._failures = 0
        if heard.is_language_sure:
            self._languages[talker] = heard.language
        return self.blank.model_copy(update={"utterances": utterances_in(window, heard)})

    def skip(self, clips: list[Clip]) -> Transcript:
        return self.blank.model_copy(update={"missing": [clip.span for clip in clips]})

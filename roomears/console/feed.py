"""What the console remembers of a live network's events. All of it is bounded."""

import secrets
from collections import defaultdict, deque

from roomears.common.states import Glimpse
from roomears.common.tape import Tape
from roomears.common.transcript import Transcript
from roomears.common.updates import LiveTalker, Status, Update
from roomears.console.api import LIVE_AUDIO_S, MOST_LIVE_SPAN_S, NoticeView
from roomears.console.subject import Source
from roomears.console.turn_book import TurnBook
from roomears.console.word_book import WordBook
from roomears.coordinator.fusion.history import History
from roomears.coordinator.live.events import Event, Notice, Overheard, Revision
from roomears.dsp.units import RATE

_MOST_WAITING = 1024  # about half a minute's
_MOST_NOTICES, _LONGEST_NOTICE = 30, 500
_DEAF_S = 2.0
_TAPE = round((LIVE_AUDIO_S + 2) * RATE)  # a reader's idea of now is a little old
_SHELF = 8  # glimpses: most maps are of the last few seconds


class Feed:
    """The coordinator's thread calls `watch`. All else is for one thread at a time.

    `reached_s` is how far the tracks have got, and `overheard_s` the microphones and the states.
    """

    def __init__(self) -> None:
        self._waiting: deque[Event] = deque(maxlen=_MOST_WAITING)
        self.status: Status | None = None
        self.has_words = False
        self.talkers: list[LiveTalker] = []
        self.notices: deque[NoticeView] = deque(maxlen=_MOST_NOTICES)
        self._begin()

    def watch(self, event: Event) -> None:
        if isinstance(event, Update | Revision | Overheard | Glimpse | Status | Notice | Transcript):
            self._waiting.append(event)

    @property
    def time_s(self) -> float:
        return max(self.status.time_s if self.status else 0.0, self.reached_s)

    @property
    def mapped_s(self) -> float:
        """Where a live map's span stops. It moves on when every node has gone, so that the map fades."""
        return max(self.overheard_s, self.reached_s - _DEAF_S, self.time_s - 5 * _DEAF_S)

    def catch_up(self) -> None:
        while self._waiting:
            match event := self._waiting.popleft():
                case Update():
                    self._update(event)
                case Revision():
                    self._write(event.update)
                case Overheard():
                    self._overhear(event)
                case Glimpse():
                    self.history.add(event.packed())
                case Status():
                    self.status, self.talkers = event, event.talkers
                case Transcript():
                    self.has_words = True
                    self.word_book.add(event)
                case Notice():
                    text = event.text[:_LONGEST_NOTICE]
                    self.notices.append(NoticeView(text=text, warning=event.warning, time_s=self.time_s))

    def _begin(self) -> None:
        self.run, self.reached_s, self.overheard_s = secrets.token_hex(4), 0.0, 0.0
        self.history, self.turn_book = History(keep_s=MOST_LIVE_SPAN_S, shelf=_SHELF), TurnBook()
        self.word_book = WordBook()
        self.tapes: defaultdict[Source, Tape] = defaultdict(lambda: Tape(_TAPE))

    def _update(self, update: Update) -> None:
        if update.time_s < self.reached_s and self.reached_s > 0:  # zero may move, until somebody has spoken
            self._begin()
        self.reached_s, self.talkers = update.time_s, update.talkers
        self._write(update)
        self.turn_book.reach(now := round(update.time_s * RATE))
        for source in [source for source, tape in self.tapes.items() if tape.stop < now - _TAPE]:
            del self.tapes[source]

    def _write(self, update: Update) -> None:
        for talker in update.talkers:
            if talker.audio is not None:
                self.tapes[talker.id].write(round(talker.start_s * RATE), talker.audio)
                self.turn_book.note(talker, len(talker.audio))

    def _overhear(self, overheard: Overheard) -> None:
        for name, audio in overheard.audio.items():
            self.tapes[name].write(round(overheard.start_s * RATE), audio)
            self.overheard_s = overheard.start_s + len(audio) / RATE

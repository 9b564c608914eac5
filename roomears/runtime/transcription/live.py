"""A running network's words. The coordinator's thread only hands over events and picks up what is ready."""

import math
import threading
import time
from collections.abc import Iterator
from queue import Empty, Queue, SimpleQueue

from roomears.common.transcript import Transcript, Utterance
from roomears.common.updates import MOST_WORDS, Status, Update
from roomears.coordinator.live.events import Event, Notice, Revision
from roomears.runtime.transcription.backlog import MOST_WAITING_S, Backlog
from roomears.runtime.transcription.clips import Clip
from roomears.runtime.transcription.cutter import Cutter
from roomears.runtime.transcription.reader import Reader
from roomears.runtime.transcription.recogniser import Recogniser

LAST_WORDS_S = 15.0

_MOST_EVENTS = 512  # half a minute's
_STALLED_S = 2.0
_REMINDER_S = 600.0
_LATER = "`roomears transcribe DIR` fills in what was recorded."


class Transcriber:
    """Pass each event through `relay`, give out the `news`, and end with `finish`: all on one thread.

    `finish` waits for the backlog, but only for `LAST_WORDS_S` once `hurry` is set, as it is at first.
    """

    def __init__(self, recogniser: Recogniser) -> None:
        self.hurry = threading.Event()
        self.hurry.set()
        self._recogniser, self._reader, self._backlog = recogniser, Reader(recogniser, live=True), Backlog()
        self._heard: Queue[Update | Revision] = Queue(_MOST_EVENTS)
        self._found: SimpleQueue[Transcript | Notice] = SimpleQueue()
        self._status: Status | None = None
        self._unheard_from_s: float | None = None
        self._unsent: list[Utterance] = []
        self._last, self._last_s, self._warned_s = Update(time_s=0.0, talkers=[]), 0.0, -math.inf
        self._has_ended, self._is_closing = threading.Event(), False
        self._found.put(self._reader.blank)
        self._threads = [threading.Thread(target=job, name="words", daemon=True) for job in (self._cut, self._read)]
        for thread in self._threads:
            thread.start()

    def relay(self, event: Event) -> Event:
        """The event; an update with the words that are new."""
        if isinstance(event, Status):
            self._status = event
        if not isinstance(event, Update | Revision):
            return event
        if not self._heard.full():
            self._heard.put(event)
            self._note_unheard()
        elif isinstance(event, Update) and self._unheard_from_s is None:
            self._unheard_from_s = self._last.time_s
        if isinstance(event, Revision):
            return event
        self._last, self._last_s = event, time.monotonic()
        return self._with_words(event) if self._unsent else event

    def news(self) -> Iterator[Event]:
        """When no audio flows, the words come in an update of their own."""
        while not self._found.empty():
            if isinstance(found := self._found.get(), Transcript):
                self._unsent += found.utterances
            yield found
        while self._unsent and (self._has_ended.is_set() or time.monotonic() - self._last_s > _STALLED_S):
            talkers = [own.model_copy(update={"audio": None, "speech": []}) for own in self._last.talkers]
            yield self._with_words(self._last.model_copy(update={"talkers": talkers}))

    def finish(self) -> Iterator[Event]:
        """Meanwhile it repeats the last status, so that clients stay."""
        self._has_ended.set()
        self._note_unheard()
        reading, notice_s, until_s = self._threads[1], time.monotonic() + _STALLED_S, math.inf
        while reading.is_alive() and (now_s := time.monotonic()) < until_s:
            if self.hurry.is_set():
                until_s = min(until_s, now_s + LAST_WORDS_S)
            if now_s > notice_s:
                notice_s = math.inf
                yield Notice("Waiting for the last words.")
            reading.join(0.25)
            if self._status and reading.is_alive():
                yield self._status
            yield from self.news()
        if reading.is_alive():
            yield Notice(f"The last words were not transcribed in time. {_LATER}")
        self.close()
        yield from self.news()

    def close(self) -> None:
        self._is_closing = True
        self._has_ended.set()
        self._threads[0].join()
        self._found.put(self._reader.skip(self._backlog.clear()))
        self._recogniser.close()
        self._threads[1].join()

    def _note_unheard(self) -> None:
        if self._unheard_from_s is not None:
            span, self._unheard_from_s = (self._unheard_from_s, self._last.time_s), None
            self._found.put(self._reader.blank.model_copy(update={"missing": [span]}))

    def _with_words(self, update: Update) -> Update:
        words, self._unsent = self._unsent[:MOST_WORDS], self._unsent[MOST_WORDS:]
        return update.model_copy(update={"words": words})

    def _cut(self) -> None:
        cutter, heard_s = Cutter(), math.inf
        try:
            while not (self._has_ended.is_set() and self._heard.empty()):
                try:
                    event, heard_s = self._heard.get(timeout=0.1), time.monotonic()
                except Empty:
                    if time.monotonic() - heard_s > _STALLED_S:  # every node has gone, or is muted
                        heard_s = math.inf
                        self._queue(cutter.flush())
                    continue
                if isinstance(event, Revision):
                    cutter.revise(event.update)
                else:
                    self._queue(cutter.advance(event))
            self._queue(cutter.flush())
        finally:
            self._backlog.end()

    def _queue(self, clips: list[Clip]) -> None:
        if clips and (dropped := self._backlog.add(clips)):
            self._found.put(self._reader.skip(dropped))
            if time.monotonic() - self._warned_s > _REMINDER_S:
                self._warned_s = time.monotonic()
                behind = f"The recogniser is {MOST_WAITING_S} s of speech behind, so it skips the oldest."
                self._found.put(Notice(f"{behind} A smaller --model would keep up. {_LATER}"))

    def _read(self) -> None:
        while window := self._backlog.next_window():
            had_given_up = self._reader.has_given_up
            self._found.put(found := self._reader.read(window))
            if found.missing and not had_given_up and not self._is_closing:
                outcome = "It has been given up" if self._reader.has_given_up else "It will be started again"
                self._found.put(Notice(f"{self._reader.trouble}. {outcome}. {_LATER}", warning=True))

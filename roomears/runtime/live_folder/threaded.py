"""The recorder behind a thread and a bounded queue, so that no disk holds up the network."""

import threading
from queue import SimpleQueue

from roomears.common.states import Glimpse
from roomears.common.updates import Update
from roomears.coordinator.live.events import Overheard, RawAudio, Reply, Revision
from roomears.runtime.live_folder.recorder import Recorder
from roomears.runtime.live_folder.scribe import News

MOST_QUEUED_BYTES = 128_000_000
_EVENT_BYTES = 2000  # about what an event holds besides its arrays


class LiveFolder:
    """One thread at a time calls `take` and `end`. The arrays of an event must not change once it is taken."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._queue: SimpleQueue[News | None] = SimpleQueue()
        self._taken_bytes = self._written_bytes = 0  # each has one writer, so they need no lock
        self._is_open = True
        self._thread = threading.Thread(target=self._write, name="live folder", daemon=True)
        self._thread.start()

    def take(self, event: News) -> None:
        """Never waits for the disk, and never raises for it."""
        if not self._is_open or isinstance(event, Reply | Overheard):
            return
        self._taken_bytes += _size(event)
        if self._taken_bytes - self._written_bytes > MOST_QUEUED_BYTES:
            self.end()
            self.recorder.announce_stop("the disk cannot keep up. Use a faster one, or keep no raw microphones")
        else:
            self._queue.put(event)

    def end(self) -> None:
        """Takes no more. What is queued is written, and the result finished, in the background."""
        self._is_open = False
        self._queue.put(None)

    def close(self) -> None:
        """Ends it, and waits until the result is finished."""
        self.end()
        self._thread.join()

    def _write(self) -> None:
        try:
            while (event := self._queue.get()) is not None:
                self.recorder.take(event)
                self._written_bytes += _size(event)
        finally:
            self.recorder.close()


def _size(event: News) -> int:
    match event:
        case Revision():
            return _size(event.update)
        case Update():
            return _EVENT_BYTES + sum(talker.audio.nbytes for talker in event.talkers if talker.audio is not None)
        case RawAudio():
            return _EVENT_BYTES + event.audio.nbytes
        case Glimpse():
            return _EVENT_BYTES + event.sums.nbytes
    return _EVENT_BYTES

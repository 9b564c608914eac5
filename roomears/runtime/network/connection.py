"""`roomears.connect`: a running network's talkers and their audio, in Python."""

import math
import os
import threading
import weakref
from collections import deque
from typing import Self

from roomears.common.updates import MOST_WORDS, Status, Subscribe, Update
from roomears.runtime.network.client import WAIT_S, Client
from roomears.runtime.network.log import Tell

_MOST_UPDATES = 32  # two seconds


def connect(
    coordinator: str | None = None,
    key: str | os.PathLike[str] | None = None,
    audio: bool = True,
    *,
    wait_s: float | None = WAIT_S,
    words: bool = False,
) -> "Connection":
    """Follow a running network. Iterate over the result for an `Update` about 16 times a second.

    It reconnects by itself. A loop that falls two seconds behind loses the oldest updates, which shows as a jump in
    each talker's `start_s`.

    Args:
        coordinator: "HOST" or "HOST:PORT". By default it is sought on this machine and by mDNS.
        key: The network's key file. By default $ROOMEARS_KEY, or else ~/.config/roomears/network.key.
        audio: Whether each talker comes with their next samples: float32 at 16 kHz.
        wait_s: How long to wait for the coordinator at first. None is for ever.
        words: Whether updates bring the `words` of a coordinator that transcribes. One from before transcripts
            does not answer such a client.

    Raises:
        InputError: The key, the address or the coordinator's version is wrong. The message says how to fix it.
        ConnectionError: No coordinator answered in `wait_s`.
    """
    return Connection(Client(coordinator, key), audio, math.inf if wait_s is None else wait_s, words=words)


class Connection:
    """An iterator of updates, and a context manager. The iteration ends when any thread calls `close`."""

    def __init__(
        self, client: Client, audio: bool, wait_s: float, tell: Tell = lambda text: None, words: bool = False
    ) -> None:
        wish = Subscribe(updates=True, audio=audio, uncertainty=True, words=words)
        self._inbox = inbox = _Inbox(client, wish, wait_s, tell)
        self._close = weakref.finalize(self, inbox.close)  # the thread holds only the inbox, so `break` ends it too
        inbox.wait_for_status()

    @property
    def status(self) -> Status | None:
        """The network's latest state, as `roomears status` shows it."""
        return self._inbox.status

    def close(self) -> None:
        self._close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update:
        if (update := self._inbox.take()) is None:
            raise StopIteration
        return update

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Inbox:
    """Its thread reads and renews the subscription, however slow the user's loop is."""

    def __init__(self, client: Client, wish: Subscribe, wait_s: float, tell: Tell) -> None:
        self.status: Status | None = None
        self._updates: deque[Update] = deque()
        self._error: Exception | None = None
        self._stop, self._change = threading.Event(), threading.Condition()
        self._thread = threading.Thread(
            target=self._fill, args=[client, wish, wait_s, tell], name="roomears-client", daemon=True
        )
        self._thread.start()

    def wait_for_status(self) -> None:
        with self._change:
            self._change.wait_for(lambda: self.status or self._stop.is_set())
        if self._error:
            raise self._error

    def take(self) -> Update | None:
        with self._change:
            self._change.wait_for(lambda: self._updates or self._stop.is_set())
            if self._error:
                raise self._error
            return None if self._stop.is_set() else self._updates.popleft()

    def close(self) -> None:
        self._stop.set()
        if threading.current_thread() is not self._thread:  # the garbage collector runs on any
            self._thread.join(2.0)

    def _keep(self, update: Update) -> None:
        """The words of an update that is lost go with the next."""
        self._updates.append(update)
        if len(self._updates) > _MOST_UPDATES and (words := self._updates.popleft().words):
            oldest = self._updates[0]
            self._updates[0] = oldest.model_copy(update={"words": (words + oldest.words)[-MOST_WORDS:]})

    def _fill(self, client: Client, wish: Subscribe, wait_s: float, tell: Tell) -> None:
        try:
            for news in client.ask([wish], self._stop, wait_s, tell):
                with self._change:
                    if isinstance(news, Status):
                        self.status = news
                    elif isinstance(news, Update):
                        self._keep(news)
                    self._change.notify_all()
        except Exception as error:
            self._error = error
        finally:
            with self._change:
                self._stop.set()
                self._change.notify_all()

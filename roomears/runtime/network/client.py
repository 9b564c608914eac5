"""Asking a running coordinator, and hearing its answers."""

import errno
import math
import os
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing

from roomears.common.errors import InputError
from roomears.common.membership import Refusal
from roomears.common.soundings import Layout
from roomears.common.updates import Request, Status, Update
from roomears.runtime.network.address import parse_address
from roomears.runtime.network.key import load_key
from roomears.runtime.network.log import Tell
from roomears.runtime.network.sockets import Sockets, wait_for
from roomears.runtime.network.uplink import Uplink

WAIT_S = 5.0
Answer = Status | Update | Layout

_ASK_S = 1.0
_MISSED_S = 2.0


class Client:
    """Repeats its requests every second, to whichever coordinator holds its key, for as long as it is read."""

    def __init__(self, coordinator: str | None, key: str | os.PathLike[str] | None) -> None:
        self._address = None if coordinator is None else parse_address(coordinator)
        self._key = load_key(key)

    def ask(
        self,
        requests: Sequence[Request],
        stop: threading.Event | None = None,
        wait_s: float = WAIT_S,
        tell: Tell | None = None,
    ) -> Generator[Answer, None, None]:
        """The answers, until `stop` is set. ConnectionError if the first does not come in `wait_s`.

        With `tell`, it goes on through later silences and says so. Without, those too may last only `wait_s`.
        """
        heard_s, asked_s = time.monotonic(), -math.inf
        said: str | None = None
        with closing(Sockets(self._key)) as sockets, closing(Uplink(sockets, self._address, heard_s)) as uplink:
            while not (stop and stop.is_set()):
                for news in _news(uplink, now_s := time.monotonic()):
                    heard_s, said, wait_s = now_s, None, math.inf if tell else wait_s
                    yield news
                if uplink.tend(now_s) or now_s - asked_s >= _ASK_S:
                    asked_s = now_s
                    for request in requests:
                        uplink.send(request)
                self._check(uplink, is_overdue=now_s - heard_s > wait_s)
                if tell and now_s - heard_s > _MISSED_S and said != uplink.trouble:
                    tell(said := uplink.trouble)
                wait_for(uplink.readers, 0.05)

    def _check(self, uplink: Uplink, is_overdue: bool) -> None:
        if uplink.mismatch:
            raise InputError(uplink.mismatch)
        if uplink.is_hopeless or (is_overdue and uplink.wrong_key):
            raise InputError(uplink.wrong_key)
        if is_overdue:
            advice = "check the address and the firewall" if self._address else "name its host with --coordinator"
            text = f"No coordinator answers {uplink.sought}. Start `roomears coordinator`, or {advice}"
            raise ConnectionError(errno.ETIMEDOUT, text)


def _news(uplink: Uplink, now_s: float) -> Generator[Answer, None, None]:
    for message in uplink.receive(now_s):
        if isinstance(message, Refusal):
            raise InputError(message.reason)
        if isinstance(message, Answer):
            yield message

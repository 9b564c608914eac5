"""Lets any thread have something done on a driver's own."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from roomears.common.errors import InputError

Outcome = TypeVar("Outcome")


class Errands:
    """While no thread serves them, callers do their own, one at a time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._server: int | None = None
        self._is_closed = False

    def do(self, errand: Callable[[], Outcome]) -> Outcome:
        """Returns or raises what the errand does."""
        with self._lock:
            self.check_open()
            if self._server in (None, threading.get_ident()):
                return errand()
            outcome: Future[Outcome] = Future()
            self._waiting.append((errand, outcome))
        return outcome.result()

    def check_open(self) -> None:
        if self._is_closed:
            raise InputError("The coordinator has stopped. Start it again.")

    @contextmanager
    def served_here(self) -> Iterator[None]:
        """Within this, the thread must keep calling `serve`."""
        with self._lock:
            self._server = threading.get_ident()
        try:
            yield
        finally:
            with self._lock:
                self.serve()
                self._server = None

    def serve(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        for errand, outcome in waiting:
            try:
                outcome.set_result(errand())
            except Exception as error:
                outcome.set_exception(error)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True

"""What the commands that run until they are stopped have in common."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from roomears.cli.outlet import Outlet

if TYPE_CHECKING:
    from pydantic import BaseModel

    from roomears.common.transcript import Utterance

_SLOW_S = 5.0


@contextmanager
def service() -> Iterator[Outlet]:
    """Yields the log. Enter it before numpy is imported. In it, Ctrl-C and SIGTERM are a normal end."""
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # their idle threads spin, and live matrices are small
        os.environ.setdefault(pool, "1")
    with closing(Outlet(sys.stderr)) as log, suppress(KeyboardInterrupt):
        yield log


def stop_on_signals() -> threading.Event:
    """From now on, Ctrl-C and SIGTERM set this event, and interrupt nothing."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def load_kernels(warm_up: Callable[[], object], log: Outlet) -> None:
    notice = threading.Timer(_SLOW_S, log.say, ["Compiling. This is slow only the first time after an install."])
    notice.start()
    try:
        warm_up()
    finally:
        notice.cancel()


def words_line(said: "Utterance") -> str:
    return f"At {said.start_s:.1f} s, talker {said.talker}: {said.text}"


def json_line(news: "BaseModel") -> str:
    """An update or a status without its audio, in ASCII, which is valid in any locale and cannot steer a terminal."""
    import json

    return json.dumps(news.model_dump(exclude={"talkers": {"__all__": {"audio"}}}), separators=(",", ":"))

"""The process in which jobs run, one after another: `python -m roomears.runtime.batch.child RUN_FOLDER`.

A crash here costs no worker. It stays for the next job, since starting takes as long as a short rig does.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from roomears.common.errors import TRACEBACK_SWITCH, explain
from roomears.runtime.batch.job import Outcome

_LONGEST_IDLE_S = 30.0  # its memory is then given back
_LOOK_S = 0.2
_GRACE_S = 3.0


def _serve(run_folder: Path) -> None:
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # the user's method may read or print
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a worker that runs in the background ignores it
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(questions, tasks), daemon=True).start()
    threading.Thread(target=_watch, args=(run_folder,), daemon=True).start()
    with suppress(KeyboardInterrupt, queue.Empty, BrokenPipeError):
        while True:
            pickle.dump(_attempt(tasks.get(timeout=_LONGEST_IDLE_S)), answers)
            answers.flush()
    sys.stdout.flush()
    os._exit(0)  # without waiting for kernels


def _attempt(task: bytes) -> Outcome:
    began_s = time.monotonic()
    try:
        pickle.loads(task)()
    except (Exception, SystemExit) as error:
        if os.environ.get(TRACEBACK_SWITCH):
            traceback.print_exc()
        return Outcome("failed", explain(error), time.monotonic() - began_s)
    return Outcome("done", "", time.monotonic() - began_s)


def _listen(questions: BinaryIO, tasks: "queue.SimpleQueue[bytes]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):  # the worker has gone
        while True:
            tasks.put(pickle.load(questions))
    _stop()


def _watch(run_folder: Path) -> None:
    while os.path.lexists(run_folder):
        time.sleep(_LOOK_S)
    _stop()


def _stop() -> None:
    """Gently at first, so that a result that is being moved into place gets there."""
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(_GRACE_S)
    os._exit(1)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))

"""Speech recognition in a process of its own, where it can neither hold the GIL nor take a result down with it."""

import errno
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Self, cast

from roomears.common.errors import InputError
from roomears.dsp.cores import CORES
from roomears.runtime.transcription.models import DEFAULT_MODEL, Model, check_extra, located
from roomears.runtime.transcription.orders import Heard, Order, Setup

_PROGRAM = [sys.executable, "-P", "-m", "roomears.runtime.transcription.whisper"]
_LONGEST_WINDOW_S = 900.0  # a large model on a small, busy machine takes minutes
_MOST_THREADS = 8
_LOWEST_PRIORITY = 19
_log_warning = logging.getLogger(__name__).warning


class RecogniserError(OSError):
    """The process failed. The next `hear` starts another."""

    def __init__(self, cause: str) -> None:
        super().__init__(errno.EIO, f"The recogniser failed: {cause}")


class Recogniser:
    """A loaded model, for any number of results, and a context manager. Any thread may call `close`.

    Args:
        model: A name such as "small", a repository on Hugging Face, or a folder in CTranslate2's format.
        language: A code such as "en". By default each talker's is detected.
        background: Leaves a core alone, and runs at the lowest priority.
        tell: Hears of a download.

    Raises:
        InputError: The extra is missing, or the model or the language is wrong. The message says how to fix it.
    """

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        language: str | None = None,
        *,
        background: bool = False,
        tell: Callable[[str], None] = _log_warning,
    ) -> None:
        check_extra()
        self.language = None if language is None else language.lower()
        self._setup = Setup(located(model), self.language, min(max(CORES - background, 1), _MOST_THREADS))
        self.name = self._setup.model.name if isinstance(self._setup.model, Path) else self._setup.model
        self._background, self._tell = background, tell
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_closed = threading.Lock(), False
        self._started()

    def hear(self, order: Order) -> Heard:
        try:
            process = self._process or self._started()
        except InputError as error:  # the model has gone since
            raise RecogniserError(str(error).rstrip(".")) from None
        watchdog = threading.Timer(_LONGEST_WINDOW_S, process.kill)
        watchdog.start()
        try:
            return cast(Heard, self._ask(process, order))
        finally:
            watchdog.cancel()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _started(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_closed:
                raise RecogniserError("it has been closed")
            # Its own process group keeps Ctrl-C from it. A session of its own would also escape its low priority.
            process = self._process = subprocess.Popen(
                _PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
            )
        if self._background and hasattr(os, "setpriority"):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
        self._ask(process, self._setup)
        return process

    def _ask(self, process: "subprocess.Popen[bytes]", question: Setup | Order) -> object:
        questions, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            pickle.dump(question, questions)
            questions.flush()
            while isinstance(answer := pickle.load(answers), str):
                self._tell(answer)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            answer = RuntimeError("its process ended. If memory is short, choose a smaller model")
        except BaseException:
            self._stop()
            raise
        if isinstance(answer, Exception):
            self._stop()
            raise answer if isinstance(answer, InputError) else RecogniserError(str(answer))
        return answer

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # which closes its pipes, and waits
                pass

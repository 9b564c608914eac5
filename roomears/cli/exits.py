"""How a command ends: 0 when done, 2 when the user's input is wrong, 1 otherwise; never with a bare traceback."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

from roomears.cli.text import say
from roomears.common.errors import TRACEBACK_SWITCH, InputError, explain

TYPER_INTERRUPTED = 130


def run(command: Callable[[], object]) -> None:
    """Runs the command, and turns whatever ends it into a few lines on stderr and an exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        command()
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != TYPER_INTERRUPTED:
            raise
        _fail(1, "Stopped.")
    except InputError as error:
        _fail(2, f"Error: {error}")
    except Exception as error:
        _fail(1, f"Error: {explain(error)}")


def _fail(status: int, message: str) -> NoReturn:
    if os.environ.get(TRACEBACK_SWITCH):
        traceback.print_exc()
    say(message, to_stderr=True)
    sys.exit(status)


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finaliser or a C callback, and numba's compiler runs many."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)

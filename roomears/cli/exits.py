"""How a command ends: 0 when done, 2 when the user's input is wrong, 1 otherwise; never with a bare traceback."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from roomears.cli.text import say
from roomears.common.errors import InputError

TRACEBACK_SWITCH = "ROOMEARS_TRACEBACK"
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
        _fail(1, f"Error: {_explain(error)}")


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Close other programs, or use fewer nodes."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    whose = "This is a fault in roomears. For the details to report"
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if _is_the_users(frame.filename)]:
        whose = f"It arose in your own code, at line {own[-1].lineno} of {own[-1].filename}. For the details"
    return f"{type(error).__name__}: {error}\n{whose}, run it again with {TRACEBACK_SWITCH}=1."


def _is_the_users(file: str) -> bool:
    """Such as a method of their own: a file that is neither ours, nor installed, nor Python's."""
    path, homes = Path(file).resolve(), (Path(__file__).parents[1], Path(sys.base_prefix) / "lib")
    is_installed = "site-packages" in path.parts or any(path.is_relative_to(home.resolve()) for home in homes)
    return path.is_file() and not is_installed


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

"""The one error that users are meant to see, and words for the others."""

import sys
import traceback
from pathlib import Path

TRACEBACK_SWITCH = "ROOMEARS_TRACEBACK"


class InputError(ValueError):
    """The user's input is wrong. The message names the cause and the fix."""


def explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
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

"""Where commands put what they make."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from roomears.common.atomic import replace_file
from roomears.common.errors import InputError


def unused(path: Path, endings: Sequence[str] = ("",)) -> Path:
    """The path, or it with a number, so that nothing has its name with any of these endings."""
    candidates = (path if number == 1 else path.with_name(f"{path.name}-{number}") for number in count(1))
    return next(name for name in candidates if not any(os.path.lexists(f"{name}{ending}") for ending in endings))


def write_whole(path: Path, data: bytes) -> None:
    """An interruption leaves the file as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Choose another with --out.") from None

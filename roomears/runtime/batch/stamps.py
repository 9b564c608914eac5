"""Tells whether a file has changed. A corpus is too large to read at each run, so only a touched file is read."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from roomears.common.errors import InputError


class Stamp(NamedTuple):
    """`signs` has the time of the last change of any kind, which copying tools cannot set back."""

    sha256: str
    signs: str


def stamp(path: Path, known: Stamp | None = None) -> Stamp:
    signs = _signs(path)
    if known and known.signs == signs:
        return known
    if not path.is_file():  # a pipe would never end
        raise InputError(f"{path}: is not a file.")
    with path.open("rb") as file:
        return Stamp(hashlib.file_digest(file, "sha256").hexdigest(), signs)


def after_move(path: Path, old: Stamp) -> Stamp:
    """A move changes the last sign alone. A file that differs in more keeps its old stamp, and will be read."""
    signs = _signs(path)
    return Stamp(old.sha256, signs) if signs.split()[:-1] == old.signs.split()[:-1] else old


def _signs(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"

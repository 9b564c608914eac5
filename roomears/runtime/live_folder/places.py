"""Where in the user's folder each part of a live result goes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import BinaryIO

from roomears.common.atomic import replacing
from roomears.common.destination import DRAFT, PENDING_MANIFEST, locked
from roomears.common.manifest import RESULT_FILE
from roomears.common.parts import PART_NAME, RAW, parts_in

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600

_BALLAST, _BALLAST_BYTES = "ballast", 1 << 18
_STAT_BLOCK_BYTES = 512


class Place:
    """A folder that only this run writes in. FileExistsError or BlockingIOError says that another has it."""

    def __init__(self, path: Path) -> None:
        self.path, self.draft = path, path / DRAFT
        with ExitStack() as held:
            held.enter_context(locked(path, wait=False))
            if any(_is_a_results(entry.name) for entry in path.iterdir()):
                raise FileExistsError(path)
            self.draft.mkdir(PRIVATE_FOLDER)  # also settles a race where the file system has no locks
            held.callback(shutil.rmtree, self.draft, ignore_errors=True)
            self._held = held.pop_all()
        with suppress(OSError):  # on a disk that is full already, the next write says so
            self.write(f"{DRAFT}/{_BALLAST}", bytes(_BALLAST_BYTES))

    def write(self, name: str, content: bytes) -> None:
        with replacing(self.path / name, self.draft / PENDING_MANIFEST, PRIVATE_FILE) as pending:
            pending.write_bytes(content)

    def drop_ballast(self) -> None:
        """Frees room for the last result.json, in case another program has filled the disk."""
        (self.draft / _BALLAST).unlink(missing_ok=True)

    def release(self) -> None:
        self._held.close()


def first_place(folder: Path, utc_s: float) -> Place:
    """The folder itself if no result has been there, or else a new subfolder."""
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    try:
        return Place(folder)
    except (FileExistsError, BlockingIOError):
        return new_place(folder, utc_s)


def new_place(folder: Path, utc_s: float) -> Place:
    """A new subfolder, named so that parts sort by time. Some file systems take no colons."""
    stamp = datetime.fromtimestamp(utc_s, UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
    numbers, path = count(2), folder / stamp
    while True:
        try:
            path.mkdir(PRIVATE_FOLDER)
            return Place(path)
        except FileExistsError:
            path = folder / f"{stamp}-{next(numbers):03}"


def open_new(path: Path) -> BinaryIO:
    """A private file with no buffer."""
    return open(path, "x+b", 0, opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE))


def held_bytes(folder: Path) -> int:
    """The disk that the folder's results take up. Holes and the user's other files do not count."""
    total = 0
    for part in parts_in(folder):
        for path in _result_files(part):
            with suppress(OSError):  # the user may be clearing out old parts
                total += path.stat().st_blocks * _STAT_BLOCK_BYTES
    return total


def _result_files(part: Path) -> Iterator[Path]:
    yield from (path for path in part.glob("*") if RESULT_FILE.match(path.name))
    yield from part.glob(f"{RAW}/node-*.wav")


def _is_a_results(name: str) -> bool:
    return bool(name.lower() == RAW or RESULT_FILE.match(name.lower()) or PART_NAME.fullmatch(name))

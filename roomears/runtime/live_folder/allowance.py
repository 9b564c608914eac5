"""How much more may be written before the user's cap or the disk's reserve is reached."""

import errno
import shutil
from pathlib import Path

from roomears.runtime.live_folder.places import held_bytes

DISK_FULL = "the disk is full. Free some space, then start again"
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)

_RESERVE_BYTES = 100_000_000  # for result.json, and for the rest of the system
_FINISHING_BYTES = 300_000  # result.json, the RTTM and the picture
_PAGE_BYTES = 4096


class NoRoomError(Exception):
    """The message is the cause and the fix."""


def cause_of(error: Exception) -> str:
    """Why a write failed, and the fix."""
    if isinstance(error, NoRoomError):
        return str(error)
    if not isinstance(error, OSError):
        return f"a fault in roomears ({type(error).__name__}: {error}). Please report it"
    return (
        DISK_FULL if error.errno in NO_SPACE else f"{error.strerror}. Check the folder and its disk, then start again"
    )


class Allowance:
    def __init__(self, folder: Path, most_bytes: int | None) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._on_disk = self._under_cap = 0

    def spend(self, size: int) -> None:
        """Call before each write. It counts as new even if it overwrites; only a fresh measurement refuses it."""
        size += 2 * _PAGE_BYTES
        if size > self._on_disk:
            self.check_disk(size)
        if size > self._under_cap:
            self.check_cap(size)
        self._on_disk -= size
        self._under_cap -= size

    def check(self, size: int) -> None:
        """Measures afresh, so any thread may call it."""
        fresh = Allowance(self._folder, self._most_bytes)
        fresh.spend(size)

    def check_disk(self, size: int = 0) -> None:
        disk = shutil.disk_usage(self._folder)
        if disk.total > 0:  # some network mounts report no size at all
            self._on_disk = disk.free - min(_RESERVE_BYTES, disk.total // 10)
            if size > self._on_disk:
                raise NoRoomError(DISK_FULL)

    def check_cap(self, size: int = 0) -> None:
        """This looks at every part in the folder, so it is for rare use."""
        if (most := self._most_bytes) is not None:
            self._under_cap = most - held_bytes(self._folder) - min(_FINISHING_BYTES, most // 2)
            if size > self._under_cap:
                raise NoRoomError(
                    f"the results have reached the cap of {most / 1e6:g} MB. "
                    "Move some away or raise the cap, then start again"
                )

"""Replaces a file so that readers, a kill and a power cut all find the old one or the new one, whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, pending: Path, mode: int | None = None) -> Iterator[Path]:
    """Yields `pending`, an empty file on the disk of `path`, to be filled. With no `mode` the umask decides."""
    try:
        pending.unlink(missing_ok=True)
        pending.touch(0o666 if mode is None else 0o600, exist_ok=False)
        yield pending
        sync(pending)
        if mode is not None:
            with suppress(OSError):  # FAT has no modes
                pending.chmod(mode)
        pending.replace(path)
    except BaseException:
        with suppress(OSError):
            pending.unlink()
        raise


def sync(path: Path) -> None:
    """After a power cut, a file that was renamed before it reached the disk would be there, but empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())

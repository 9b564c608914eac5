"""Replaces a file so that readers, a kill and a power cut all find the old one or the new one, whole."""

import os
import stat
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


def replace_file(path: Path, data: bytes) -> None:
    with replacing_file(path) as pending:
        pending.write_bytes(data)


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """One that exists keeps its mode, and a link keeps leading to it. One that is read-only is refused."""
    path, mode = Path(os.path.realpath(path)), None
    if path.exists():
        path.open("r+b").close()  # a rename would replace even a read-only file
        mode = stat.S_IMODE(path.stat().st_mode)
    with replacing(path, path.with_name(f".roomears-{os.urandom(6).hex()}"), mode) as pending:
        yield pending


def sync(path: Path) -> None:
    """After a power cut, a file that was renamed before it reached the disk would be there, but empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())

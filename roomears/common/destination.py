"""Puts a result into a folder whole or not at all, and touches nothing there that is not a result's.

The folder may hold the user's own files, so it cannot be swapped in one rename. Instead result.json is the mark of a
whole result: the old one goes first and the new one comes last. In between, a list in the draft folder says which
files are a result's, so that the next run can clear up after a crash.
"""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from roomears.common.atomic import sync
from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, RESULT_FILE, read_manifest

DRAFT = ".roomears-unfinished"
CLAIMS = "claims.txt"
PENDING_MANIFEST = "pending"
RECEIPT = ".roomears-receipt.json"  # a batch's note of how the result was made, which must not outlive it


def check_destination(folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Raises `InputError` if a result could not be saved in this folder. It changes nothing."""
    folder = Path(folder)
    try:
        check_writable(folder)
        if folder.is_dir():
            check_not_recording(folder, "Stop it, or choose another folder")
            _check_contents(folder, overwrite)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to: {error.strerror}. Choose another folder.") from None


def nearest_existing(folder: Path) -> Path:
    """The folder, or else its nearest ancestor that exists: a place on the disk that it will be on."""
    folder = folder.absolute()
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))


@contextmanager
def draft_folder(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yields a hidden folder to write a result in, with `PENDING_MANIFEST` for result.json, then publishes it."""
    check_destination(folder, overwrite)
    with _created(folder), locked(folder):
        _check_contents(folder, overwrite)  # another run may have saved while this one waited
        _clear_unfinished(folder)
        try:
            (folder / DRAFT).mkdir()
            yield folder / DRAFT
            for path in (folder / DRAFT).iterdir():
                sync(path)
            # Signals reach only the main thread, so Ctrl-C cannot land between the old result and the new.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(_publish, folder).result()
        finally:
            _clear_unfinished(folder)


def check_writable(folder: Path) -> None:
    """Raises `InputError` or `OSError` if no file can be made in the folder, or where it would be."""
    existing = nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"{existing}: is not a folder, so the result cannot go in it. Choose another folder.")
    tempfile.TemporaryFile(dir=existing).close()


def check_space(folder: Path, needed_bytes: int) -> None:
    """Raises `OSError` if the folder's disk cannot take this much."""
    disk = shutil.disk_usage(folder)
    if disk.total > 0 and disk.free < needed_bytes:  # some network mounts report no size at all
        reason = f"The disk is full: the tracks need {needed_bytes / 1e6:.0f} MB and {disk.free / 1e6:.0f} MB is free"
        raise OSError(errno.ENOSPC, reason, str(folder))


def check_not_recording(folder: Path, fix: str) -> None:
    """A live run holds the lock for an hour, which is too long to wait."""
    try:
        with suppress(InputError):  # `_check_contents` says what is wrong with a result.json
            if read_manifest(folder).unfinished:
                with locked(folder, wait=False):
                    return
    except BlockingIOError:
        raise InputError(f"{folder}: a coordinator is recording into it. {fix}.") from None


def _check_contents(folder: Path, overwrite: bool) -> None:
    ours = _old_result_files(folder) | _claimed_files(folder)
    if MANIFEST in ours and not overwrite:
        raise InputError(f"{folder}: already holds a result. Choose another folder, or replace it with --overwrite.")
    for path in sorted(folder.iterdir()):
        if RESULT_FILE.match(path.name.lower()) and (path.name not in ours or path.is_dir()):
            raise InputError(
                f"{path}: is not part of a result, and a result needs its name. Move it, or choose another folder."
            )


def _old_result_files(folder: Path) -> set[str]:
    if not (folder / MANIFEST).exists():
        return set()
    try:
        return read_manifest(folder).files()
    except InputError as error:
        raise InputError(f"{error}\nIt will not be replaced. Move it, or choose another folder.") from None


def _claimed_files(folder: Path) -> set[str]:
    """What a save that stopped halfway through publishing may have left."""
    claims = folder / DRAFT / CLAIMS
    if (folder / MANIFEST).exists() or not claims.exists():
        return set()
    return {name for name in claims.read_text("utf-8").split() if RESULT_FILE.match(name)} - {MANIFEST}


def _clear_unfinished(folder: Path) -> None:
    for name in _claimed_files(folder):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / DRAFT, ignore_errors=True)


def _publish(folder: Path) -> None:
    draft = folder / DRAFT
    old = _old_result_files(folder)
    new = {path.name for path in draft.iterdir()} - {PENDING_MANIFEST}
    (draft / CLAIMS).write_text("\n".join(old | new), "utf-8")
    sync(draft / CLAIMS)
    for name in (MANIFEST, RECEIPT, *(old - new)):
        (folder / name).unlink(missing_ok=True)
    for name in new:
        (draft / name).replace(folder / name)
    (draft / PENDING_MANIFEST).replace(folder / MANIFEST)


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Makes writers of one folder take turns, where the system can lock it. Not waiting raises BlockingIOError."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)

"""Saves edits in a result folder, and takes them back."""

import logging
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from roomears.common.destination import DRAFT, check_not_recording, locked
from roomears.common.drawing import drawn
from roomears.common.edits import Edit, Edits
from roomears.common.errors import InputError
from roomears.common.manifest import Manifest, read_manifest
from roomears.common.result_editor import Editor

_Folder = str | os.PathLike[str]

_painter = ThreadPoolExecutor(1, "picture")  # Python waits for it before it exits
_turn = threading.Lock()  # for where the system cannot lock a folder
_drawings: dict[Path, Future[None]] = {}


def apply_edit(folder: _Folder, edit: Edit) -> Manifest:
    """Returns the new result.json. The picture follows in the background: see `wait_for_pictures`."""

    def change(manifest: Manifest) -> Edits:
        listed = {entry.id for entry in manifest.talkers + manifest.unmerged}
        if unknown := edit.ids - listed:
            raise InputError(f"{folder}: has no talker {min(unknown)}. Choose one that its result.json lists.")
        return manifest.all_edits().after(edit)

    return change_edits(Path(folder), change)


def undo_edit(folder: _Folder) -> Manifest:
    """Takes back the last edit, and returns as `apply_edit` does."""
    return change_edits(Path(folder), lambda manifest: manifest.all_edits().undone())


def change_edits(folder: Path, change: Callable[[Manifest], Edits]) -> Manifest:
    """Gives the result the edits that `change` makes of its result.json."""
    with editing(folder) as editor:
        manifest = editor.apply(change(editor.manifest))
    if manifest.picture:
        folder = folder.absolute()
        if earlier := _drawings.get(folder):
            earlier.cancel()
        _drawings[folder] = _painter.submit(_redraw, folder)
    return manifest


def wait_for_pictures() -> None:
    """Returns once the picture of each result that this process has edited is up to date."""
    wait(list(_drawings.values()))


@contextmanager
def editing(folder: Path) -> Iterator[Editor]:
    """Holds the folder's lock. Any trouble with the disk is an `InputError`."""
    read_manifest(folder)  # it says best what is wrong with a folder that is no result
    try:
        with _turn:
            check_not_recording(folder, "Edit in that coordinator's console, or stop it")
            with locked(folder):
                yield from _with_draft(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: the edit cannot be saved: {error.strerror}. "
            "Copy the result to a folder that you can write to, on a disk with room."
        ) from None


def _with_draft(folder: Path) -> Iterator[Editor]:
    read_manifest(folder)  # a save may have broken off meanwhile, and the next one needs its draft
    (folder / DRAFT).mkdir(0o700, exist_ok=True)
    try:
        yield Editor(folder)
    finally:
        shutil.rmtree(folder / DRAFT, ignore_errors=True)


def _redraw(folder: Path) -> None:
    try:
        manifest = read_manifest(folder)
        picture = drawn(manifest, folder)
        with editing(folder) as editor:
            if manifest.picture and editor.manifest == manifest:  # or else a later edit draws it
                editor.write(manifest.picture, picture)
    except (InputError, OSError, subprocess.SubprocessError):
        logging.getLogger(__name__).warning("Warning: the picture in %s could not be drawn again.", folder)

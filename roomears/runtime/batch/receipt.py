"""A note in each result's folder of what it was made from, and as what. It decides what may be skipped or replaced."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain, repeat
from pathlib import Path

from pydantic import TypeAdapter

from roomears.common.atomic import replace_file
from roomears.common.destination import PENDING_MANIFEST, RECEIPT, check_destination, draft_folder
from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, read_manifest
from roomears.common.rig import load_rig
from roomears.runtime.batch.recipe import Description
from roomears.runtime.batch.stamps import Stamp, after_move, stamp

_MOVE = "Move that folder away, or choose another for the batch."


@dataclass(frozen=True)
class Receipt:
    """`inputs` are the rig and then its recordings. `files` are the result's, and no edit changes `origin`."""

    rig: str
    recipe: Description
    inputs: list[Stamp]
    files: dict[str, Stamp]
    origin: str


_RECEIPT = TypeAdapter(Receipt)


@dataclass(frozen=True)
class Standing:
    """`note` says why a result must be made again, or what is special about a finished one."""

    is_finished: bool
    note: str = ""


@dataclass(frozen=True)
class Order:
    """One result that is wanted."""

    rig: Path
    folder: Path
    recipe: Description
    overwrite: bool


def stamp_inputs(rig: Path, known: list[Stamp] | None = None) -> list[Stamp]:
    loaded = load_rig(rig)
    paths = [rig, *(path for own in (*loaded.nodes, *loaded.loudspeakers) for path in own.paths)]
    return [stamp(path, own) for path, own in zip(paths, chain(known or [], repeat(None)), strict=False)]


def standing(order: Order) -> Standing:
    """Raises `InputError` if the result is not finished, and what is in its place must not be replaced."""
    folder = order.folder
    if not os.path.lexists(folder / MANIFEST):
        check_destination(folder)
        return Standing(False)
    if (receipt := _receipt_of(folder)) is None:
        _check_strangers(order)
        return Standing(False, "replaced a result that no batch made")
    files = _stamp_files(folder, receipt.files)
    is_edited, inputs = _is_edited(files, receipt), _inputs_if_same(order.rig, receipt)
    if inputs is None and _is_of_another_rig(order.rig, receipt) and not order.overwrite:
        raise InputError(f"{folder}: holds the result of another rig, {receipt.rig}. {_MOVE}")
    if not (reason := _reason_to_redo(order, receipt, inputs)):
        if inputs and not is_edited and (inputs, files) != (receipt.inputs, receipt.files):
            with suppress(OSError):  # it only spares the next run some reading
                _write(folder, replace(receipt, inputs=inputs, files=files))
        return Standing(True, "edited since" if is_edited else "")
    if is_edited:
        raise InputError(f"{folder}: {reason}, but the result has been edited, so it is kept as it is. {_MOVE}")
    return Standing(False, f"made again: {reason}")


def publish(order: Order, inputs: list[Stamp], staged: Path) -> None:
    """Moves in the result that is saved in `staged`, and its receipt: both or neither."""
    folder, files = order.folder, {path.name: stamp(path) for path in staged.iterdir()}
    receipt = Receipt(str(order.rig), order.recipe, inputs, files, _origin(staged))
    with draft_folder(folder, overwrite=True) as draft:
        standing(order)  # editors wait from here on, and one may have come while the job ran
        for name in files:
            shutil.move(staged / name, draft / (PENDING_MANIFEST if name == MANIFEST else name))
        _write(draft, receipt)
    _write(folder, replace(receipt, files={name: after_move(folder / name, own) for name, own in files.items()}))


def _reason_to_redo(order: Order, receipt: Receipt, inputs: list[Stamp] | None) -> str:
    if inputs is None:
        return "the rig or a recording has changed"
    if _origin(order.folder) != receipt.origin:
        return "another result has been copied over it"
    if others := [key for key, value in order.recipe.items() if receipt.recipe.get(key) != value]:
        return f"the last run differed in its {' and '.join(others)}"
    if lost := sorted(name for name in read_manifest(order.folder).files() if not (order.folder / name).exists()):
        return f"{lost[0]} was missing"
    return "--overwrite was given" if order.overwrite else ""


def _check_strangers(order: Order) -> None:
    if read_manifest(order.folder).all_edits().steps:
        raise InputError(f"{order.folder}: holds an edited result that no batch made, so it is kept. {_MOVE}")
    if not order.overwrite:
        raise InputError(f"{order.folder}: holds a result that no batch made. Move it, or replace it with --overwrite.")


def _is_of_another_rig(rig: Path, receipt: Receipt) -> bool:
    """If the old rig is gone, the corpus has only moved."""
    old = Path(receipt.rig)
    return os.path.lexists(old) and (old.parent.resolve(), old.name) != (rig.parent.resolve(), rig.name)


def _inputs_if_same(rig: Path, receipt: Receipt) -> list[Stamp] | None:
    try:
        inputs = stamp_inputs(rig, receipt.inputs)
    except (OSError, ValueError):  # the job will say what is wrong
        return None
    return inputs if [own.sha256 for own in inputs] == [own.sha256 for own in receipt.inputs] else None


def _stamp_files(folder: Path, known: Mapping[str, Stamp]) -> dict[str, Stamp]:
    return {name: stamp(folder / name, own) for name, own in known.items() if (folder / name).exists()}


def _is_edited(files: Mapping[str, Stamp], receipt: Receipt) -> bool:
    return any(own.sha256 != receipt.files[name].sha256 for name, own in files.items())


def _origin(folder: Path) -> str:
    manifest = read_manifest(folder)
    return f"{manifest.method} {manifest.output} {manifest.duration_s} {[own.offset_s for own in manifest.nodes]}"


def _receipt_of(folder: Path) -> Receipt | None:
    try:  # json's own reader, since a path need not be Unicode
        return _RECEIPT.validate_python(json.loads((folder / RECEIPT).read_bytes()))
    except (OSError, ValueError):
        return None


def _write(folder: Path, receipt: Receipt) -> None:
    replace_file(folder / RECEIPT, json.dumps(asdict(receipt), indent=1).encode())

"""Finds the rigs among the user's files and folders, and names a result folder for each."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from roomears.common.edits import is_text
from roomears.common.errors import InputError
from roomears.common.limits import MAX_TOML_BYTES
from roomears.runtime.recordings import is_rig_path

_USUAL_STEM = "rig"
_MOST_NAME_BYTES = 200
_RESERVED = re.compile(r"summary.*\.csv")
# By their text, so that a rig with a typing mistake is reported, and not passed over.
_NODES = re.compile(rb"""^\W*\[\[\s*["']?node["']?\s*\]\]|^\W*node\s*=\s*\[""", re.MULTILINE)
_SCENARIO = re.compile(rb"^\W*seconds\s*=", re.MULTILINE)


def find_rigs(inputs: Sequence[Path], tell: Callable[[str], None]) -> dict[str, Path]:
    """Each rig once, by the name of its result. `tell` hears of folders that cannot be searched."""
    if not inputs:
        raise InputError("There are no inputs. Give rig files, or folders that hold them.")
    places = [_absolute(path) for path in inputs]
    rigs: dict[Path, Path] = {}
    for given, place in zip(inputs, places, strict=True):
        for rig in _rigs_at(given, place, tell):
            rigs.setdefault(rig.parent.resolve() / rig.name, rig)  # a linked rig's files are beside the link
    return names_for(sorted(rigs.values()), _common([path if path.is_dir() else path.parent for path in places]))


def names_for(rigs: Sequence[Path], root: Path | None) -> dict[str, Path]:
    """Names that differ even on a disk that ignores case. They are flat, since each is also its RTTM's recording."""
    routes = [rig.relative_to(root or rig.anchor) for rig in rigs]
    names = [_plain_name(route, rig) for route, rig in zip(routes, rigs, strict=True)]
    uses = Counter(map(_folded, names))
    return {
        name if uses[_folded(name)] == 1 and _fits(name) else _marked(name, route if root else rig): rig
        for name, route, rig in zip(names, routes, rigs, strict=True)
    }


def _rigs_at(given: Path, place: Path, tell: Callable[[str], None]) -> list[Path]:
    if os.path.isdir(place):  # noqa: PTH112 (this one takes any text)
        if not (found := list(_search(place, tell))):
            raise InputError(f"{given}: holds no rig: no TOML file with a [[node]]. Write one with: roomears init")
        return found
    if not os.path.lexists(place):
        raise InputError(f"{given}: there is no such file or folder.")
    if not is_rig_path(place):
        raise InputError(f"{given}: is not a rig. Give TOML files or folders. `roomears init` writes a rig for audio.")
    return [place]


def _search(top: Path, tell: Callable[[str], None]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        tell(f"Warning: {error.filename}: was not searched: {error.strerror}.")

    seen: set[str] = set()
    for folder, folders, files in os.walk(top, onerror=report, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from filter(_is_rig, (Path(folder, name) for name in files if not name.startswith(".")))


def _is_rig(path: Path) -> bool:
    if not is_rig_path(path):
        return False
    if _stem(path).lower() == _USUAL_STEM:
        return True
    with suppress(OSError):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            text = file.read(MAX_TOML_BYTES)
        return bool(_NODES.search(text)) and not _SCENARIO.search(text)
    return True  # its job will say why it cannot be read


def _absolute(path: Path) -> Path:
    """Links keep their names, unless a `..` makes it matter where they lead."""
    path = path.absolute()
    if ".." not in path.parts:
        return path
    return Path(os.path.realpath(path)) if path.name == ".." else Path(os.path.realpath(path.parent), path.name)


def _common(folders: list[Path]) -> Path | None:
    try:
        return Path(os.path.commonpath(folders))
    except ValueError:  # on several drives
        return None


def _stem(rig: Path) -> str:
    return rig.name[: rig.name.lower().rindex(".toml")]


def _plain_name(route: Path, rig: Path) -> str:
    parts = [*route.parent.parts, *([] if _stem(rig).lower() == _USUAL_STEM else [_stem(rig)])]
    name = "".join(letter if is_text(letter) else "_" for letter in "-".join(parts) or rig.parent.name)
    return name.strip(". ") or _USUAL_STEM


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())


def _fits(name: str) -> bool:
    return len(name.encode()) <= _MOST_NAME_BYTES and not _RESERVED.fullmatch(_folded(name))


def _marked(name: str, route: Path) -> str:
    start = name.encode()[:_MOST_NAME_BYTES].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(os.fsencode(route)).hexdigest()[:8]}"

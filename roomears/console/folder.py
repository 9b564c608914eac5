"""The one way in which the console reaches a file. Nothing outside the result's folder passes, even by a link."""

import os
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, Manifest, read_manifest


class Missing(InputError):
    """No such talker, node, part or file."""


class Folder:
    """`path` is `root`, or one of its parts."""

    def __init__(self, path: Path, root: Path | None = None) -> None:
        self.path, self._root = path, os.path.realpath(root or path)
        self.title = shown(Path(os.path.realpath(path)).name)

    def holds(self, name: str | Path) -> bool:
        """Whether the name leads to a place inside, be there a file or not."""
        return Path(os.path.realpath(self.path / name)).is_relative_to(self._root)

    def check(self, name: str | Path) -> None:
        if not self.holds(name):
            raise Missing(f"{self.path / name}: is a link out of the result's folder. Put the file itself there.")

    def file(self, name: str | Path) -> Path:
        self.check(name)
        if not (self.path / name).is_file():
            raise Missing(f"{self.path / name}: is missing. Restore it, or separate again.")
        return self.path / name

    def manifest(self) -> Manifest:
        self.check(MANIFEST)
        if (self.path / MANIFEST).exists():
            self.file(MANIFEST)  # a pipe would never answer
        return read_manifest(self.path)


def version_of(path: Path | None) -> tuple[int, ...] | None:
    """It changes when the file does. None if there is no such file."""
    try:
        stat = path.stat() if path else None
    except OSError:
        return None
    return stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size)


def shown(text: object) -> str:
    """As valid Unicode, which a file's name need not be."""
    return str(text).encode(errors="replace").decode()

"""A saved result's states, as its edits leave them."""

import os
from collections.abc import Iterator
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.states import Packed, States, read_states


class SavedStates(States):
    """They are read under their owners' ids and saved under their own, so that a merge can still be undone."""

    def __init__(self, path: Path, manifest: Manifest, spool_folder: str | os.PathLike[str] | None) -> None:
        super().__init__(spool_folder, saved_states(path, manifest))
        self._owners = manifest.owners

    def __iter__(self) -> Iterator[Packed]:
        for own in super().__iter__():
            yield own.unpacked().relabelled(self._owners).packed() if self._owners.keys() & own.labels else own

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(glimpse.to_bytes() for glimpse in super().__iter__())


def saved_states(path: Path, manifest: Manifest) -> Iterator[Packed]:
    """Those of an unfinished result end where a power cut has spoilt them."""
    try:
        yield from read_states(path)
    except InputError:
        if not manifest.unfinished:
            raise

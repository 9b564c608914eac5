"""What one console can show: the live network if there is one, and each part of its folder."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST
from roomears.common.parts import parts_in
from roomears.console.api import Part, State
from roomears.console.atlas import Atlas
from roomears.console.folder import Folder, Missing, version_of
from roomears.console.saved import Saved
from roomears.console.subject import Subject

_LOOK_S = 5.0
_MOST_DESCRIBED = 48  # the newest parts. Each needs its result.json read
_MOST_LISTED_LIVE = 48  # since a live state is sent so often


@dataclass
class Exhibit:
    subject: Subject
    atlas: Atlas
    part: int | None


class Library:
    """Without `live`, the folder must hold a result, and its first part is the one shown by default."""

    def __init__(self, root: Path, rig_path: Path | None = None, live: Subject | None = None) -> None:
        self._root, self._rig_path = root, rig_path
        self._lock, self._looked_s = threading.Lock(), -_LOOK_S
        self._ids: dict[Path, int] = {}  # never reused, since old parts may be cleared out
        self._described: dict[Path, tuple[object, Part]] = {}
        self._parts: list[Part] = []
        self._open = WeakValueDictionary[int, Exhibit]()
        self.look()
        self.home = Exhibit(live, Atlas(live), None) if live else self._first_that_opens()
        self._latest = self.home  # kept open between a page's requests

    def find(self, part: int | None) -> Exhibit:
        if part is None:
            return self.home
        with self._lock:
            if not (exhibit := self._open.get(part)):
                if not (path := next((path for path, own in self._ids.items() if own == part), None)):
                    raise Missing(f"There is no part {part}. Open the address that roomears printed.")
                subject = Saved(Folder(path, self._root), self._rig_path)
                exhibit = self._open[part] = Exhibit(subject, Atlas(subject), part)
            self._latest = exhibit
            return exhibit

    def state(self, exhibit: Exhibit) -> State:
        parts = self._parts[-_MOST_LISTED_LIVE:] if exhibit.subject.is_live else self._parts
        state = exhibit.subject.state().model_copy(update={"part": exhibit.part, "parts": parts * (len(parts) > 1)})
        if self.home.subject.is_live and exhibit is not self.home:  # the room is recorded whichever part is on show
            state.recording = self.home.subject.state().recording
        return state

    def is_stale(self) -> bool:
        return time.monotonic() - self._looked_s > _LOOK_S

    def look(self) -> None:
        """Lists the parts again."""
        self._looked_s = time.monotonic()
        top = Folder(self._root)
        paths = [path for path in parts_in(self._root) if (path / MANIFEST).exists() and top.holds(path.absolute())]
        with self._lock:
            for path in paths:
                self._ids.setdefault(path, len(self._ids))
        newest = set(paths[-_MOST_DESCRIBED:])
        self._parts = [self._part(path, path in newest) for path in paths]

    def _part(self, path: Path, in_full: bool) -> Part:
        version = in_full and version_of(path / MANIFEST)
        if path not in self._described or self._described[path][0] != version:
            folder = Folder(path, self._root)
            part = Part(id=self._ids[path], title=folder.title)
            with suppress(InputError):  # it is listed, and says what is wrong when it is opened
                if in_full and (manifest := folder.manifest()):
                    part.started = manifest.zero_utc.isoformat() if manifest.zero_utc else None
                    part.duration_s, part.unfinished = manifest.duration_s, manifest.unfinished
            self._described[path] = version, part
        return self._described[path][1]

    def _first_that_opens(self) -> Exhibit:
        for part in self._parts:
            with suppress(InputError):
                return self.find(part.id)
        if self._parts:
            return self.find(self._parts[0].id)
        subject = Saved(Folder(self._root), self._rig_path)  # which says why it is no result
        return Exhibit(subject, Atlas(subject), None)

"""A result's states, read when the first map needs them. A result without any may have one stored map."""

import threading
from contextlib import suppress

import numpy as np

from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.result_files import BearingMaps, read_maps
from roomears.common.result_states import saved_states
from roomears.console.folder import Folder, shown, version_of
from roomears.coordinator.fusion.history import History
from roomears.coordinator.fusion.maps import Maps
from roomears.coordinator.fusion.settings import Fusion

_NO_ARRAYS = "Maps need to know where each node's microphones are. Separate again with a rig that lists them."
_NO_STATES = "This result keeps no states, so its fusion cannot be changed. Separate the recordings again to get them."


class StoredStates:
    """`why_none` is a sentence for the user, or empty. Damage shows only once the states have been loaded."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self._folder, self._manifest, self._lock = folder, manifest, threading.Lock()
        self._loaded: tuple[History, Maps | None] | None = None
        has_arrays = any(len(node.mics or ()) > 1 for node in (manifest.rig.nodes if manifest.rig else ()))
        self.why_none = "" if manifest.states else _NO_STATES if has_arrays or manifest.maps else _NO_ARRAYS
        name = manifest.states or manifest.maps
        self.version = self.why_none, name and version_of(folder.path / name)

    def load(self) -> tuple[History, Maps | None]:
        with self._lock:
            self._loaded = self._loaded or self._read()
            return self._loaded

    def _read(self) -> tuple[History, Maps | None]:
        if self._manifest.states:
            try:
                return History(saved_states(self._folder.file(self._manifest.states), self._manifest)), None
            except InputError as error:
                self.why_none = shown(error)
        return History(), self._fixed()

    def _fixed(self) -> Maps:
        floor, bearing_maps, span_s = None, BearingMaps(), (0.0, self._manifest.duration_s or 0.0)
        if self._manifest.maps:
            with suppress(InputError):  # the tracks and turns are still worth showing
                floor, bearing_maps = read_maps(self._folder.file(self._manifest.maps))
        if floor is None:
            return Maps(Fusion(), *span_s, np.zeros(0), np.zeros(0), 0.0, None, bearing_maps=bearing_maps)
        return Maps(
            Fusion(), *span_s, floor.x_m, floor.y_m, floor.height_m, floor.likelihood, bearing_maps=bearing_maps
        )

"""One part's states: the live glimpses summed into records, each appended once it is complete."""

import os
from pathlib import Path
from typing import BinaryIO

from roomears.common.manifest import STATES
from roomears.common.states import KEPT_SPAN_S, Glimpse, total
from roomears.runtime.live_folder.allowance import Allowance
from roomears.runtime.live_folder.places import open_new

_ROUNDING_S = 1e-6


class GrowingStates:
    """The file is made with the first record. Readers pass over a last one that is not whole."""

    def __init__(self, folder: Path, allowance: Allowance) -> None:
        self._path, self._allowance = folder / STATES, allowance
        self._file: BinaryIO | None = None
        self._waiting: list[Glimpse] = []

    @property
    def exists(self) -> bool:
        return self._file is not None

    def write(self, glimpse: Glimpse) -> None:
        """Its times are the part's."""
        if not self._fits(glimpse.start_s, glimpse.stop_s):
            self.flush()
        self._waiting.append(glimpse)
        if not self._fits(glimpse.stop_s, 2 * glimpse.stop_s - glimpse.start_s):
            self.flush()

    def flush_before(self, time_s: float) -> None:
        """A silent room sends no glimpse that would complete the last record."""
        if self._waiting and self._waiting[0].start_s + 2 * KEPT_SPAN_S < time_s:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            record = total(waiting).packed().to_bytes()
            self._allowance.spend(len(record))
            self._file = self._file or open_new(self._path)
            while record:  # a disk that fills takes some of it, and raises on the rest
                record = record[self._file.write(record) :]

    def sync(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file:
            with self._file:
                self.sync()

    def _fits(self, start_s: float, stop_s: float) -> bool:
        first_s = self._waiting[0].start_s if self._waiting else start_s
        return first_s <= start_s and stop_s <= first_s + KEPT_SPAN_S + _ROUNDING_S

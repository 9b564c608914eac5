"""Glimpses in memory, summed over any span in a time that hardly grows with its length."""

import math
import threading
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from roomears.common.states import Glimpse, Packed, total


@dataclass
class _Shelf:
    glimpses: list[Packed] = field(default_factory=list)
    whole: Glimpse | None = None


class History:
    """Holds the last `keep_s` of them. One thread may add while others read. The sum of each `shelf` is kept."""

    def __init__(self, glimpses: Iterable[Packed] = (), keep_s: float = math.inf, shelf: int = 64) -> None:
        self._shelves: list[_Shelf] = []
        self._keep_s, self._shelf, self._lock = keep_s, shelf, threading.Lock()
        for glimpse in glimpses:
            self.add(glimpse)

    def add(self, glimpse: Packed) -> None:
        with self._lock:
            if self._shelves and glimpse.middle_s < self._shelves[-1].glimpses[-1].middle_s:
                self._shelves = []  # a live timeline's zero has moved
            if not self._shelves or len(self._shelves[-1].glimpses) == self._shelf:
                self._shelves.append(_Shelf())
            self._shelves[-1].glimpses.append(glimpse)
            while self._shelves[0].glimpses[-1].stop_s < glimpse.stop_s - self._keep_s:
                del self._shelves[0]

    def between(self, start_s: float, stop_s: float) -> Glimpse:
        """The sum of those whose middles lie in this span."""
        with self._lock:
            first = bisect_left(self._shelves, start_s, key=lambda shelf: shelf.glimpses[-1].middle_s)
            last = bisect_left(self._shelves, stop_s, key=lambda shelf: shelf.glimpses[0].middle_s)
            shelves = [(shelf, list(shelf.glimpses)) for shelf in self._shelves[first:last]]
        parts: list[Glimpse | Packed] = []
        for shelf, glimpses in shelves:
            if len(glimpses) == self._shelf and start_s <= glimpses[0].middle_s and glimpses[-1].middle_s < stop_s:
                shelf.whole = shelf.whole or total(glimpses)
                parts.append(shelf.whole)
            else:
                parts += [own for own in glimpses if start_s <= own.middle_s < stop_s]
        return total(parts).spanning(start_s, stop_s)

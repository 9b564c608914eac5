"""The recent part of a signal that arrives in blocks."""

import numpy as np

from roomears.dsp.units import Floats


class Tape:
    """(channel, sample), by the samples' numbers since the start. What is forgotten or yet to come reads as zero."""

    def __init__(self, channels: int) -> None:
        self._memory = np.empty((channels, 0), np.float32)
        self._origin = self._first = self.end = 0  # the numbers of the memory's first column, and of the first kept

    def __len__(self) -> int:
        return len(self._memory)

    def add(self, block: Floats) -> None:
        length = block.shape[1]
        if self.end + length > self._origin + self._memory.shape[1]:
            self._memory = self.read(self._first, self.end + length + (self.end - self._first) // 2)
            self._origin = self._first
        self._memory[:, self.end - self._origin :][:, :length] = block
        self.end += length

    def forget(self, before: int) -> None:
        self._first = min(max(self._first, before), self.end)

    def read(self, start: int, stop: int) -> Floats:
        samples = np.zeros((len(self), stop - start), np.float32)
        low, high = max(start, self._first), min(stop, self.end)
        if low < high:
            samples[:, low - start : high - start] = self._memory[:, low - self._origin : high - self._origin]
        return samples

"""The last few seconds of one source, in memory."""

import numpy as np

from roomears.dsp.units import Floats


class Tape:
    """What was never written is silence, and so is what has been written over."""

    def __init__(self, length: int) -> None:
        self._ring, self._length = np.zeros(length, np.float32), length
        self.stop = -length

    def write(self, start: int, audio: Floats) -> None:
        stop = start + len(audio)
        self._ring[np.arange(max(self.stop, stop - self._length), start) % self._length] = 0
        self.stop = max(self.stop, stop)
        if (first := max(start, self.stop - self._length)) < stop:
            for ring, own in self._pieces(first, stop, start):
                self._ring[ring] = audio[own]

    def read(self, start: int, stop: int) -> Floats:
        self.add_to(audio := np.zeros(stop - start, np.float32), start)
        return audio

    def add_to(self, audio: Floats, start: int) -> None:
        if (first := max(start, self.stop - self._length)) < (last := min(start + len(audio), self.stop)):
            for ring, own in self._pieces(first, last, start):
                audio[own] += self._ring[ring]

    def _pieces(self, first: int, last: int, start: int) -> list[tuple[slice, slice]]:
        """Where these samples are in the ring, and in audio that begins at `start`."""
        turn = min(last, first - first % self._length + self._length)
        return [
            (slice(low % self._length, low % self._length + high - low), slice(low - start, high - start))
            for low, high in ((first, turn), (turn, last))
        ]

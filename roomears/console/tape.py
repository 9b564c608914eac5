"""The last few seconds of one source, in memory."""

import numpy as np

from roomears.console.api import LIVE_AUDIO_S
from roomears.dsp.units import RATE, Floats

LENGTH = round((LIVE_AUDIO_S + 2) * RATE)  # a reader's idea of now is a little old


class Tape:
    """What was never written is silence, and so is what has been written over."""

    def __init__(self) -> None:
        self._ring = np.zeros(LENGTH, np.float32)
        self.stop = -LENGTH

    def write(self, start: int, audio: Floats) -> None:
        stop = start + len(audio)
        self._ring[np.arange(max(self.stop, stop - LENGTH), start) % LENGTH] = 0
        self.stop = max(self.stop, stop)
        if (first := max(start, self.stop - LENGTH)) < stop:
            for ring, own in self._pieces(first, stop, start):
                self._ring[ring] = audio[own]

    def add_to(self, audio: Floats, start: int) -> None:
        if (first := max(start, self.stop - LENGTH)) < (last := min(start + len(audio), self.stop)):
            for ring, own in self._pieces(first, last, start):
                audio[own] += self._ring[ring]

    def _pieces(self, first: int, last: int, start: int) -> list[tuple[slice, slice]]:
        """Where these samples are in the ring, and in audio that begins at `start`."""
        turn = min(last, first - first % LENGTH + LENGTH)
        return [
            (slice(low % LENGTH, low % LENGTH + high - low), slice(low - start, high - start))
            for low, high in ((first, turn), (turn, last))
        ]

"""The ring's state vectors, for the microphones that the coordinator hears."""

from dataclasses import dataclass

import numpy as np

from roomears.common.states import Array
from roomears.coordinator.live.pacer import Round
from roomears.coordinator.live.reel import Channels, rows_of
from roomears.dsp import permutation, ratios
from roomears.dsp.masks import winners
from roomears.dsp.stft import THESIS, Stft
from roomears.dsp.tiles import COMPLEX, tile, untile
from roomears.dsp.units import Flags, Floats, Integers

FRAMES = Stft(THESIS.frame, 512)


@dataclass(frozen=True)
class StateVectors:
    """By array, how each class reaches it: (tile, microphone, class)."""

    by_array: dict[Array, Floats]
    classes: int

    @classmethod
    def of_round(cls, finished: Round) -> "StateVectors":
        """A report of the wrong shape is left out, since the kernels do not check their bounds."""
        classes, by_array = len(finished.labels), {}
        for name in finished.ring:
            array, vectors = finished.terms.arrays[name], finished.reports[name].vectors
            if vectors is not None and vectors.shape == (FRAMES.frame // COMPLEX, len(array[1]), classes, COMPLEX):
                by_array[array] = vectors
        return cls(by_array, classes)

    def within(self, channels: Channels) -> "StateVectors":
        """For these microphones only. A ratio takes two."""
        by_array = {}
        for (name, mics), vectors in self.by_array.items():
            if len(shared := tuple(mic for mic in mics if mic in channels.get(name, ()))) > 1:
                by_array[name, shared] = np.take(vectors, [mics.index(mic) for mic in shared], axis=1)
        return StateVectors(by_array, self.classes)

    def of_classes(self, classes: list[int]) -> "StateVectors":
        return StateVectors({array: np.take(own, classes, 2) for array, own in self.by_array.items()}, len(classes))

    def reordered(self, order: Integers) -> "StateVectors":
        by_class = {array: permutation.reordered(own.swapaxes(1, 2), order) for array, own in self.by_array.items()}
        return StateVectors({array: own.swapaxes(1, 2).copy() for array, own in by_class.items()}, self.classes)

    def in_bins_of(self, stft: Stft) -> "StateVectors":
        """For frames that are as long as the ring's, or shorter."""
        step = FRAMES.frame // stft.frame
        return StateVectors({array: tile(untile(own)[::step]) for array, own in self.by_array.items()}, self.classes)

    def masks(self, channels: Channels, spectra: Floats, heard: Flags | None = None) -> Floats:
        """(8.3), over the arrays that are `heard`. If none is, only a lone class gets any cells."""
        row_of = {channel: row for row, channel in enumerate(rows_of(channels))}
        distances = []
        for (name, mics), vectors in self.by_array.items():
            rows = [row_of[name, mic] for mic in mics]
            if heard is None or heard[rows].all():
                distances.append(ratios.distances(np.take(spectra, rows, axis=1), vectors))
        if distances:
            return winners(-np.sum(distances, axis=0))
        return np.full((len(spectra), self.classes, spectra.shape[2], COMPLEX // 2), self.classes == 1, np.float32)

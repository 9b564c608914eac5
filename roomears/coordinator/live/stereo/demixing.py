"""The fast path's recipe under the two-stage method."""

from dataclasses import dataclass

import numpy as np

from roomears.coordinator.live.echoes import Echoes
from roomears.coordinator.live.reel import Channels
from roomears.dsp.algebra import multiply
from roomears.dsp.cells import powers, scaled
from roomears.dsp.masks import winners
from roomears.dsp.units import Flags, Floats


@dataclass(frozen=True)
class Demixing:
    """One matrix in each bin, from a pair of microphones to the talkers as the first of them hears them."""

    channels: Channels
    ids: list[int]
    loud: Floats
    rows: list[int]  # the pair's
    matrices: Floats  # a row for each of `ids`, and then one for a stranger, whom nobody hears
    binary: bool

    def apply(self, spectra: Floats, heard: Flags, echoes: Echoes) -> Floats:
        pair = np.take(spectra, self.rows, axis=1)
        outputs = multiply(self.matrices, pair if heard[self.rows].all() else np.zeros_like(pair))
        if self.binary and heard[self.rows].all():
            outputs = scaled(pair[:, [0] * outputs.shape[1]], winners(powers(outputs)))
        return outputs[:, : len(self.ids)]

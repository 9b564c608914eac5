"""What a node's model of your own must do. Pass its class to `roomears.separate` as `method`."""

from typing import Protocol

from roomears.dsp.units import Complexes, Floats


class NodeModel(Protocol):
    """Each node makes one for each block, as `Model(spectra, sources)`, and it gets a turn in each of 100 laps.

    `spectra` (bin, channel, frame) are the node's own, on the shared clock: 1,024 bins of 7.8 Hz, a frame every 16 ms.
    The coordinator fuses the nodes' mixing matrices, as it does under `cwica`.
    """

    def turn(self, weights: Floats | None) -> Floats:
        """Learn from the last node's weights (bin, source, frame), and return those for the next node.

        The first node's first turn has none.
        """

    def mixing(self) -> Complexes:
        """(bin, channel, source), after the last turn: how each source reaches the microphones, at any scale."""

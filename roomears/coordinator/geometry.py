"""What the rig says about the microphones in use, and where talkers may be."""

from collections.abc import Mapping

import numpy as np

from roomears.common.membership import Wiring
from roomears.common.messages import Survey
from roomears.common.rig import Rig, Room
from roomears.dsp.units import Floats

_MOUTH_M = 1.45
_ABOVE_NODES_M = 0.45
_HEIGHTS_M = 0.5  # either way
_ROUND_NODES_M = 2.5
FROM_WALLS_M = 0.1
_FINEST_M = 0.1
_MOST_POINTS = 4000
_DOUBTED = 0.003


class Geometry:
    """`mics` has each node that gives bearings. Those of `placed` are in the room's frame; the others round zero."""

    def __init__(self, rig: Rig, surveys: Mapping[str, Survey | Wiring]) -> None:
        self.mics: dict[str, Floats] = {}
        self.centres: dict[str, Floats] = {}
        self.room = rig.room
        self.used = {name: tuple(survey.live) for name, survey in surveys.items()}
        for node in (node for node in rig.nodes if node.name in surveys):
            offsets, used = node.offsets(), list(surveys[node.name].live)
            if node.position is not None and (node.yaw_deg is not None or len(used) == 1):
                self.centres[node.name] = np.array(node.position)
            if offsets is not None and len(used) > 1:
                self.mics[node.name] = offsets[used] + self.centres.get(node.name, 0)
        self.placed = [name for name in self.mics if name in self.centres]
        # An inverted channel may have passed through other electronics, and 20 µs turns a 4 cm pair by 10°.
        self.doubted = [name for name in self.mics if surveys[name].inverted]
        self.trust = {name: _DOUBTED if name in self.doubted else 1.0 for name in self.mics}

    @property
    def height_m(self) -> float:
        return mouth_height_m(self.room, float(np.median([centre[2] for centre in self.centres.values()] or 0)))

    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of the space that is searched."""
        centres = np.array(list(self.centres.values()))
        low, high = centres.min(axis=0) - _ROUND_NODES_M, centres.max(axis=0) + _ROUND_NODES_M
        if self.room:
            low, high = np.full(3, FROM_WALLS_M), np.array(self.room.size) - FROM_WALLS_M
        low[2], high[2] = max(low[2], self.height_m - _HEIGHTS_M), min(high[2], self.height_m + _HEIGHTS_M)
        return low, high

    def axes(self) -> tuple[Floats, Floats]:
        """The floor grid's x and y."""
        low, high = self.bounds()
        step = max(_FINEST_M, float(np.sqrt(np.prod((high - low)[:2]) / _MOST_POINTS)))
        x, y = (np.linspace(low[axis], high[axis], round((high - low)[axis] / step) + 1) for axis in range(2))
        return x, y

    def floor(self) -> Floats:
        """(point, xyz), row by row."""
        return grid(*self.axes(), np.array([self.height_m]))


def mouth_height_m(room: Room | None, nodes_m: float) -> float:
    """Where mouths are likeliest. With no room, z may count from the floor or from the table that the nodes are on."""
    return min(_MOUTH_M, 0.7 * room.size[2] if room else nodes_m + _ABOVE_NODES_M)


def grid(x: Floats, y: Floats, z: Floats) -> Floats:
    return np.stack(np.meshgrid(x, y, z), axis=-1).reshape(-1, 3)

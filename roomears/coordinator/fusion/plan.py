"""Where a rig's maps are drawn, and each array's look-ups for them. These are kept, since a map is drawn often."""

from functools import lru_cache

import numpy as np

from roomears.common.membership import Wiring
from roomears.common.rig import MAX_NODES, Rig
from roomears.common.states import Array
from roomears.coordinator.fusion.lookup import Lookup
from roomears.coordinator.geometry import Geometry, grid
from roomears.dsp.field import far_points, hears_azimuth
from roomears.dsp.units import Floats

_FINEST_M = 0.05
_MOST_POINTS = 6000
_BRISK_LOOKUPS, _FEWEST_POINTS = 24_000, 2000  # a map costs its points times its arrays

Axis = tuple[float, float, int]


class Plan:
    """`x_m` and `y_m` are the centres of the floor's cells, and empty unless two arrays have their places.

    A brisk plan, for maps that are made many times a second, has larger cells if there are many arrays.
    """

    def __init__(self, rig: Rig, height_m: float | None, is_brisk: bool = False) -> None:
        wirings = {node.name: Wiring.model_construct(live=range(len(node.mics or ()))) for node in rig.nodes}
        geometry = Geometry(rig, wirings)
        self.mics, self.placed = geometry.mics, geometry.placed if len(geometry.placed) > 1 else []
        self.height_m, self._axes = 0.0, ((0.0, 0.0, 0), (0.0, 0.0, 0))
        if self.placed:
            self.height_m = geometry.height_m if height_m is None else height_m
            low, high = (np.zeros(3), np.array(rig.room.size)) if rig.room else geometry.bounds()
            points = (
                np.clip(_BRISK_LOOKUPS / len(self.placed), _FEWEST_POINTS, _MOST_POINTS) if is_brisk else _MOST_POINTS
            )
            step_m = max(_FINEST_M, float(np.sqrt(np.prod((high - low)[:2]) / points)))
            self._axes = _axis(low[0], high[0], step_m), _axis(low[1], high[1], step_m)
        self.x_m, self.y_m = (np.linspace(*axis) for axis in self._axes)

    def floor(self, array: Array) -> Lookup | None:
        mics = self._mics(array) if array[0] in self.placed else None
        return None if mics is None else _floor(mics.tobytes(), self._axes, self.height_m)

    def compass(self, array: Array) -> Lookup | None:
        """Its points are each degree of azimuth, at one elevation after another."""
        mics = self._mics(array)
        return None if mics is None or not hears_azimuth(mics) else _compass(mics.tobytes())

    def _mics(self, array: Array) -> Floats | None:
        """None if the rig does not list them."""
        name, used = array
        return self.mics[name][list(used)] if max(used) < len(self.mics.get(name, ())) else None


def plan_of(rig: Rig, height_m: float | None, is_brisk: bool) -> Plan:
    """The last one again, if nothing has changed."""
    last = _last[:]
    if last and last[0][0] == (rig, height_m, is_brisk):
        return last[0][1]
    plan = Plan(rig, height_m, is_brisk)
    _last[:] = [((rig, height_m, is_brisk), plan)]
    return plan


_last: list[tuple[tuple[Rig, float | None, bool], Plan]] = []  # a rig holds lists, so `lru_cache` cannot hash it


def _axis(low_m: float, high_m: float, step_m: float) -> Axis:
    cells = max(round((high_m - low_m) / step_m), 2)
    half_m = (high_m - low_m) / cells / 2
    return float(low_m + half_m), float(high_m - half_m), cells


@lru_cache(maxsize=2 * MAX_NODES)
def _floor(mics: bytes, axes: tuple[Axis, Axis], height_m: float) -> Lookup:
    points = grid(np.linspace(*axes[0]), np.linspace(*axes[1]), np.array([height_m]))
    return Lookup(np.frombuffer(mics).reshape(-1, 3), points)


@lru_cache(maxsize=2 * MAX_NODES)
def _compass(mics: bytes) -> Lookup:
    layout = np.frombuffer(mics).reshape(-1, 3)
    return Lookup(layout, far_points(layout, 1).reshape(-1, 3))

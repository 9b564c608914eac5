"""Positions from a talker's states at all nodes."""

from functools import cached_property

import numpy as np

from roomears.common.result import FloorMap
from roomears.coordinator.geometry import Geometry, grid
from roomears.dsp.cells import lane_means
from roomears.dsp.compiled import each
from roomears.dsp.gsct import Aperture
from roomears.dsp.stft import BRIEF
from roomears.dsp.units import SOUND_SPEED, Floats, Integers

Heard = dict[str, Floats]  # by node, one talker's states: (tile, 1, microphone, microphone)

_STEPS_M = (0.12, 0.04, 0.012)
_HEIGHT_PULL = 1.0  # per m²: level arrays say little about height
_ALIKE_DEG = 1.5  # for points a metre or more apart, and less for nearer ones
_RIVAL_M = 0.3
_BASE_M = 0.5  # microphones closer together than this give a direction, but no distance


class Locator:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.apertures = {name: Aperture(mics, BRIEF) for name, mics in geometry.mics.items()}
        self._probes: dict[str, tuple[Floats, Integers]] = {}
        self._last: dict[object, Floats | None] = {}  # a talker who spoke in one block is asked for twice

    def positions(self, talkers: list[Heard]) -> tuple[list[Floats | None], FloorMap | None]:
        """Each talker's position, and their map if any has one."""
        fits = self._floor_fits(talkers)
        keys = [tuple((name, states.tobytes()) for name, states in heard.items()) for heard in talkers]
        positions = each(
            lambda at: self._last[keys[at]] if keys[at] in self._last else self._position(talkers[at], fits[at]),
            range(len(talkers)),
        )
        self._last = dict(zip(keys, positions, strict=True))
        if all(position is None for position in positions):
            return positions, None
        x, y = self.geometry.axes()
        fused = likelihood([fit for fit in fits if fit is not None]).reshape(len(y), len(x))
        return positions, FloorMap(x, y, self.geometry.height_m, fused)

    def probes(self, name: str) -> tuple[Floats, Integers]:
        """A node's direct paths from the floor grid, and which of them each point has."""
        if name not in self._probes:
            delays_s, path_of_point = self.apertures[name].paths(self.floor)
            self._probes[name] = self.apertures[name].probes(delays_s), path_of_point
        return self._probes[name]

    def _floor_fits(self, talkers: list[Heard]) -> list[Floats | None]:
        """Each talker's fit at each point of the floor grid; None for one whom no placed node heard."""

        def one_node(name: str) -> dict[int, Floats]:
            numbers = [number for number, heard in enumerate(talkers) if name in heard]
            if not numbers:
                return {}
            aperture, (probes, path_of_point) = self.apertures[name], self.probes(name)
            states = np.concatenate([talkers[number][name] for number in numbers], axis=1)
            return dict(zip(numbers, self._mean(name, aperture.fit_of(states, probes))[:, path_of_point], strict=True))

        nodes = each(one_node, self.geometry.placed)
        fits = [[own[number] for own in nodes if number in own] for number in range(len(talkers))]
        return [np.sum(own, axis=0) if own else None for own in fits]

    def _position(self, heard: Heard, floor_fit: Floats | None) -> Floats | None:
        """The best point, or None if another one would look the same from every node."""
        if floor_fit is None:
            return None
        best = self.refined(heard, self.floor[floor_fit.argmax()])
        return best if self.fixes(heard, best) else None

    def refined(self, heard: Heard, best: Floats) -> Floats:
        """The best point near this one."""
        placed, bounds = [name for name in self.geometry.placed if name in heard], self.geometry.bounds()
        for step in _STEPS_M:
            near = np.arange(-3, 4) * step
            points = np.clip(best + grid(near, near, near[1:-1] * 2), *bounds)
            fits = [self._fit(name, heard[name], self.apertures[name].delays_s(points))[0] for name in placed]
            unlikely = _HEIGHT_PULL * (points[:, 2] - self.geometry.height_m) ** 2
            best = points[(np.sum(fits, axis=0) - unlikely).argmax()]
        return best

    def fixes(self, heard: Heard, point: Floats) -> bool:
        """Whether the nodes that heard a talker can tell this point from all others."""
        placed = [name for name in self.geometry.placed if name in heard]
        base_m = np.ptp(np.vstack([self.apertures[name].mics for name in placed]), 0).max()
        return bool(base_m >= _BASE_M) and not self._ambiguous(point, placed)

    @cached_property
    def floor(self) -> Floats:
        return self.geometry.floor()

    def _fit(self, name: str, states: Floats, delays_s: Floats) -> Floats:
        return self._mean(name, self.apertures[name].fit(states, delays_s))

    def _mean(self, name: str, fit: Floats) -> Floats:
        return np.asarray(self.geometry.trust[name] * lane_means(fit.mean(axis=0))[..., 0])

    def _ambiguous(self, point: Floats, placed: list[str]) -> bool:
        rivals, near = self.floor.copy(), np.arange(-4, 5) * np.linalg.norm(self.floor[1] - self.floor[0])
        rivals[:, 2] = point[2]
        for _ in range(3):  # on the floor's grid, then ever closer round its best points
            apart_m = np.linalg.norm(rivals - point, axis=1)
            turn = np.max([_turn(self.apertures[name], rivals, point) for name in placed], axis=0)
            unlike = np.where(apart_m > _RIVAL_M, turn / np.radians(_ALIKE_DEG * apart_m.clip(_RIVAL_M, 1)), np.inf)
            best, near = rivals[np.argsort(unlike)[:6], None], near / 4
            rivals = np.clip((best + grid(near, near, np.zeros(1))).reshape(-1, 3), *self.geometry.bounds())
        return bool(unlike.min() < 1)


def _turn(aperture: Aperture, points: Floats, origin: Floats) -> Floats:
    """How different each point looks from `origin`, as the angle through which a talker at broadside would move."""
    shift_m = abs(aperture.delays_s(points) - aperture.delays_s(origin[None])).max(axis=1) * SOUND_SPEED
    return np.asarray(shift_m / np.linalg.norm(aperture.mics - aperture.mics[0], axis=1).max())


def likelihood(fits: list[Floats]) -> Floats:
    """The talkers' fits as one map from 0 to 1, on which each one's peak is 1."""
    spans = [(fit - fit.min()) / (np.ptp(fit) + 1e-12) for fit in fits]
    return np.asarray(np.max(spans, axis=0) ** 8)

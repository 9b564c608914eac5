"""The GSCT of a few onsets: quick enough for every step, and with a measure of its own sureness."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from roomears.common.membership import Wiring
from roomears.common.rig import MAX_MICS, Rig
from roomears.common.states import Array
from roomears.coordinator.bearings import azimuth_fits, bearings_deg
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.live.tracking.onsets import Onsets, of_tracks
from roomears.coordinator.locator import Locator
from roomears.dsp import gsct
from roomears.dsp.algebra import TINY
from roomears.dsp.cells import lane_means, quadratic
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF
from roomears.dsp.units import Floats

_SHY_M, _SHYNESS = 0.4, 0.4  # echoes from the floor and the ceiling seem to come from right beside a node
_SURE_SCORE, _SURE_CLEARNESS = 8, 1
_FAR_M = 3.0
_BESIDE_M, _TWINS = 0.45, 0.95


@dataclass(frozen=True)
class Sighting:
    """Some onsets. Where nodes are placed, `scores` has how well each of `points` fits, in standard deviations."""

    onsets: Onsets
    points: Floats | None = None
    scores: Floats | None = None

    @property
    def place(self) -> Floats | None:
        return None if self.points is None or self.scores is None else self.points[self.scores.argmax()]

    @property
    def sureness(self) -> float:
        """Above one if the onsets come from one place, and not by chance."""
        return (
            self.onsets.clearness / _SURE_CLEARNESS if self.scores is None else float(self.scores.max()) / _SURE_SCORE
        )

    def is_beside(self, other: "Sighting") -> bool:
        """Whether both are too alike to be two talkers."""
        if self.place is None or other.place is None:
            return self.onsets.likeness(other.onsets) > _TWINS
        return bool(np.linalg.norm((self.place - other.place)[:2]) < _BESIDE_M)

    def best_near(self, place: Floats, reach_m: float) -> tuple[Floats, float]:
        """The best point within reach, and its score over the best of all."""
        assert self.points is not None and self.scores is not None
        apart_m = np.linalg.norm(self.points[:, :2] - place[:2], axis=1)
        scores = np.where(apart_m <= max(reach_m, apart_m.min()), self.scores, -np.inf)
        return self.points[scores.argmax()], float(scores.max() / (self.scores.max() + TINY))


class Finder:
    def __init__(self) -> None:
        self._setting: tuple[Rig, dict[str, tuple[int, ...]]] | None = None

    def use(self, rig: Rig, wirings: dict[str, Wiring]) -> None:
        inverted = {name: wiring.inverted for name, wiring in wirings.items() if wiring.inverted}
        if (rig, inverted) != self._setting:
            self._setting, self._rig, self._inverted = (rig, inverted), rig, inverted
            self.locator = lru_cache(maxsize=3)(self._locator)

    def sight_tracks(self, tracks: Floats, audio: dict[Array, Floats]) -> list[Sighting]:
        """Where each track came from, by the nodes that have more than one microphone."""
        audio = {array: own for array, own in sorted(audio.items()) if len(own) > 1}
        return self.sight(of_tracks(tracks, audio, self.locator(tuple(audio)).apertures))

    def sight(self, heard: list[Onsets]) -> list[Sighting]:
        """All of them are from the same arrays."""
        arrays = heard[0].best_arrays()
        locator = self.locator(arrays)
        geometry = locator.geometry
        if len(placed := [array for array in arrays if array[0] in geometry.placed]) < 2:
            return [Sighting(onsets) for onsets in heard]
        self._geometry = geometry  # the last that gave a place, which a walker's position is told by
        fits = sum(
            _fits(locator, array[0], np.concatenate([own.states[array] for own in heard], 1)) for array in placed
        )
        fits = fits - np.median(fits, axis=1, keepdims=True)
        squares = [sum(own.squares[array] * geometry.trust[array[0]] ** 2 for array in placed) for own in heard]
        centres = np.array([geometry.centres[name][:2] for name, _ in placed])
        nearest = np.square(locator.floor[:, None, :2] - centres).sum(axis=2).min(axis=1) / _SHY_M**2
        scores = fits / np.sqrt(np.add(squares, 1))[:, None] * (1 - _SHYNESS * np.exp(-nearest))
        return [Sighting(own, locator.floor, row) for own, row in zip(heard, scores, strict=True)]

    def survey(self, onsets: Onsets) -> tuple[Floats | None, Floats | None, dict[str, float]]:
        """The likeliest place; the position, if the geometry fixes one; and the bearings."""
        locator, (sighting,), heard = self.locator(onsets.best_arrays()), self.sight([onsets]), onsets.means()
        place = position = None
        if (rough := sighting.place) is not None:
            place = locator.refined(heard, rough)
            position = place if locator.fixes(heard, place) else None
        return (
            place,
            position,
            bearings_deg(locator.geometry, azimuth_fits(locator.geometry, heard, position), position),
        )

    def within_room(self, place: Floats) -> Floats:
        return np.asarray(np.clip(place, *self._geometry.bounds()))

    def bearings_to(self, place: Floats) -> dict[str, float]:
        return bearings_deg(self._geometry, {}, place)

    def delays_s(self, array: Array, place: Floats | None, onsets: Onsets) -> Floats:
        """How a talker's direct sound reaches an array's microphones, from their place or else from their onsets."""
        name, geometry = array[0], self.locator.__wrapped__((array,)).geometry
        if name not in geometry.mics:
            return gsct.delays_s(onsets.states[array]) if array in onsets.states else np.zeros(len(array[1]))
        if place is None or name not in geometry.placed:
            heard = {name: onsets.means()[name]} if array in onsets.best_arrays() else {}
            turn = np.radians(bearings_deg(geometry, azimuth_fits(geometry, heard, None), None).get(name, 0.0))
            place = geometry.mics[name].mean(axis=0) + _FAR_M * np.array([np.cos(turn), np.sin(turn), 0.2])
        return np.asarray(gsct.Aperture(geometry.mics[name], BRIEF).delays_s(place[None])[0])

    def _locator(self, arrays: tuple[Array, ...]) -> Locator:
        counts = {node.name: len(node.mics or range(MAX_MICS)) for node in self._rig.nodes}
        wirings = {
            name: Wiring.model_construct(live=mics, inverted=self._inverted.get(name, ()))
            for name, mics in arrays
            if max(mics) < counts.get(name, 0)
        }
        return Locator(Geometry(self._rig, wirings))


def _fits(locator: Locator, name: str, states: Floats) -> Floats:
    probes, path_of_point = locator.probes(name)
    fit = lane_means(quadratic(probes, states).sum(axis=0))[..., 0]
    return np.asarray(fit[:, path_of_point] * np.float32(WIDTH * states.shape[2] * locator.geometry.trust[name]))

"""Rounds of the ring, from a blind start to masks in which each class is one source in every bin."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import numpy as np

from roomears.common.messages import Letter, Method, RoundOrder, States
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.methods import Entry
from roomears.coordinator.per_bin import ordered
from roomears.dsp import gsct, permutation, ratios
from roomears.dsp.cells import scaled
from roomears.dsp.masks import Masks, winners
from roomears.dsp.stft import SHORT, THESIS
from roomears.dsp.tiles import analyse, untile
from roomears.dsp.units import Floats

Outcome = TypeVar("Outcome")
Exchange = Generator[list[Letter], dict[str, Any], Outcome]
"""Yields one order for each of some nodes, and is sent back each node's report by its name."""

_BLIND_LAPS, _GUIDED_LAPS, _ICA_LAPS = 8, 4, 100


@dataclass
class Rounds:
    """With `linked` false the ring is cut, and each node passes the token to itself."""

    geometry: Geometry
    linked: bool

    def __post_init__(self) -> None:
        self._epochs = count()

    def angular(self, block: int, audio: dict[str, Floats], classes: int) -> Exchange[Masks]:
        """A blind round finds candidates, and a second round starts from them."""
        ring = [name for name in audio if len(audio[name]) > 1]
        placed = self._guides(ring)
        blind = yield from self._run(
            block, ring, placed, method="cacg", classes=classes, laps=_BLIND_LAPS, for_states=bool(placed)
        )
        if placed:
            apertures = [gsct.Aperture(self.geometry.mics[name], SHORT) for name in placed]
            floor, states = self.geometry.floor(), [_given(blind[name].matrices) for name in placed]
            points = floor[gsct.peaks(gsct.joint_fit(apertures, states, floor), classes)]
            ring = placed + ([name for name in ring if name not in placed] if self.linked else [])
            start = {"points": points, "classes": classes + 1}
        else:
            start = {"weights": _aligned(_given(blind[ring[-1]].weights)), "classes": classes}
        guided = yield from self._run(block, ring, placed, method="cacg", laps=_GUIDED_LAPS, **start)
        weights = [report.weights[:, :classes] for report in guided.values() if report.weights is not None]
        return Masks(SHORT, np.mean(weights, axis=0))

    def ica(self, block: int, audio: dict[str, Floats], classes: int, solver: Entry | None) -> Exchange[Masks]:
        """Chapter 8 of Nesta (2010): CW-ICA, binary masks from its states, in the GSCT's or a solver's order."""
        ring = [name for name in audio if len(audio[name]) >= max(classes, 2)]
        reports = yield from self._run(block, ring, [], method="cwica", classes=classes, laps=_ICA_LAPS)
        vectors = {name: _given(reports[name].vectors) for name in ring}
        masks = winners(-np.sum([ratios.distances(analyse(THESIS, audio[name]), vectors[name]) for name in ring], 0))
        if solver:
            name = max(ring, key=lambda name: len(audio[name]))
            separated = untile(scaled(analyse(THESIS, audio[name][:1]).repeat(classes, axis=1), masks))
            order = ordered(solver, separated, untile(vectors[name]), THESIS.hz[:-1], self.geometry.mics.get(name))
            return Masks(THESIS, permutation.reordered(masks, order))
        if not (placed := self._guides(ring)):
            return Masks(THESIS, _aligned(masks))
        apertures = [gsct.Aperture(self.geometry.mics[name], THESIS) for name in placed]
        order = ratios.order(apertures, [vectors[name] for name in placed], self.geometry.floor(), masks)
        return Masks(THESIS, permutation.reordered(masks, order))

    def _guides(self, ring: list[str]) -> list[str]:
        """The nodes whose states are fused. One alone cannot fix a point."""
        placed = [name for name in ring if name in self.geometry.placed]
        return placed if len(placed) > 1 else []

    def _run(
        self, block: int, ring: list[str], placed: list[str], method: Method, **terms: Any
    ) -> Exchange[dict[str, States]]:
        terms |= {"block": block, "epoch": next(self._epochs), "method": method}
        points, letters = terms.pop("points", None), []
        for name in ring:
            own: dict[str, Any] = {"mics": self.geometry.mics[name]} if name in placed else {}
            if own and points is not None:
                own["delays_s"] = gsct.Aperture(own["mics"], SHORT).delays_s(points)
            own = {key: value.astype(np.float32) for key, value in own.items()}
            letters.append(Letter(name, RoundOrder(ring=ring if self.linked else [name], **own, **terms)))
        return (yield letters)


def _aligned(weights: Floats) -> Floats:
    return permutation.reordered(weights, permutation.by_activity(weights))


def _given(array: Floats | None) -> Floats:
    if array is None:
        raise ValueError("a node's states lack what its round asked for")
    return array

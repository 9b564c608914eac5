"""Fuses a glimpse into maps.

Each array gives a log-likelihood for each talker's states at each point. The joint GSCT adds those over the nodes,
and only then takes the best talker, so the nodes must agree on one talker (Nesta, 2010, section 8.4). A node's own map
takes the best talker first. Their sum and product therefore have ghosts, where two talkers' rays cross.
"""

from dataclasses import dataclass, field

import numpy as np

from roomears.common.rig import Rig
from roomears.common.states import REST, Glimpse
from roomears.coordinator.fusion.lookup import Lookup
from roomears.coordinator.fusion.plan import Plan, plan_of
from roomears.coordinator.fusion.settings import Fusion
from roomears.dsp.units import Floats

_SHARPNESS = 9.0  # of a node's log-likelihood: its fall from the best point to one that fits by chance
_SHARPEST = 3.0  # nodes' worth. More would leave spots too small to see
_HALF_SURE = 3.0  # standard deviations at one array
_HALF_LIT, _HALF_LIT_REST = 6.0, 12.0  # and at all together
_IN_SPOT = 0.05


@dataclass(frozen=True)
class Spot:
    """The peak of one talker's joint likelihood: (x, y), its spread as a 2 by 2 covariance, and its height to 1."""

    place: Floats
    covariance_m2: Floats
    strength: float


@dataclass(frozen=True)
class Maps:
    """All run from 0 to 1. The floor's have axes (y, x); `likelihood` is None unless two arrays have their places.

    `bearing_maps` have a value for each degree, in the room's frame, or the node's own if it has no yaw.
    """

    fusion: Fusion
    start_s: float
    stop_s: float
    x_m: Floats
    y_m: Floats
    height_m: float
    likelihood: Floats | None
    spots: dict[int, Spot] = field(default_factory=dict)
    node_maps: dict[str, Floats] = field(default_factory=dict)
    bearing_maps: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class _Opinion:
    """One array's: (label, point) from 0 at the best point to -1 at chance; and by label, in standard deviations."""

    node: str
    fits: Floats
    scores: Floats

    @property
    def sureness(self) -> Floats:
        return np.asarray(self.scores**2 / (self.scores**2 + np.float32(_HALF_SURE**2)))


def fuse(
    rig: Rig,
    glimpse: Glimpse,
    fusion: Fusion,
    *,
    node_maps: bool = False,
    bearings: bool = False,
    is_brisk: bool = False,
) -> Maps:
    """Bearing maps also come unasked where there is no floor map. A node that is left out still has its own maps."""
    plan = plan_of(rig, fusion.height_m, is_brisk)
    half_lit = np.where(np.equal(glimpse.labels, REST), _HALF_LIT_REST, _HALF_LIT)
    shape, likelihood, spots, own_maps, bearing_maps = (len(plan.y_m), len(plan.x_m)), None, {}, {}, {}
    if bearings or not plan.placed:
        for name, own in _own_logs(
            _opinions(glimpse, [plan.compass(array) for array in glimpse.arrays], fusion), half_lit
        ).items():
            bearing_maps[name] = np.exp(own.reshape(-1, 360).max(axis=0))
    if plan.placed:
        opinions = _opinions(glimpse, [plan.floor(array) for array in glimpse.arrays], fusion)
        logs = _own_logs(opinions, half_lit) if node_maps or fusion.rule != "joint" else {}
        own_maps = {name: np.exp(own).reshape(shape) for name, own in logs.items()} if node_maps else {}
        likelihood = np.zeros(shape, np.float32)
        if counted := [(own, weight) for own in opinions if (weight := fusion.weights.get(own.node, 1.0))]:
            joint = _joint(counted, half_lit).reshape(-1, *shape)
            spots = {label: _spot(plan, own) for label, own in zip(glimpse.labels, joint, strict=True) if label != REST}
            likelihood = joint.max(axis=0)
            if fusion.rule != "joint":
                likelihood = _from_own_maps(logs, fusion).reshape(shape) * likelihood.max()
    span_s = glimpse.start_s, glimpse.stop_s
    return Maps(fusion, *span_s, plan.x_m, plan.y_m, plan.height_m, likelihood, spots, own_maps, bearing_maps)


def _opinions(glimpse: Glimpse, lookups: list[Lookup | None], fusion: Fusion) -> list[_Opinion]:
    bins, opinions = fusion.bins, []
    for array, lookup in zip(glimpse.arrays, lookups, strict=True):
        if lookup:
            coherence, scores = lookup.scored(glimpse, array, bins)
            best = np.maximum(coherence.max(axis=1, keepdims=True), np.float32(1e-6))
            opinions.append(_Opinion(array[0], np.maximum(coherence / best, 0) - 1, scores))
    return opinions


def _joint(opinions: list[tuple[_Opinion, float]], half_lit: Floats) -> Floats:
    """(label, point), with each label's peak as high as the nodes are sure of it."""
    heaviest = max(weight for _, weight in opinions)
    says = np.array([own.sureness * (weight / heaviest) for own, weight in opinions])
    says *= _SHARPNESS * _SHARPEST / np.maximum(says.sum(axis=0), _SHARPEST)
    logs = sum(own.fits * say[:, None] for (own, _), say in zip(opinions, says, strict=True))
    squares = sum(own.scores**2 * (weight / heaviest) for own, weight in opinions)
    return np.asarray(np.exp(logs - (np.max(logs, axis=1) - _log_lit(squares, half_lit))[:, None]))


def _own_logs(opinions: list[_Opinion], half_lit: Floats) -> dict[str, Floats]:
    logs: dict[str, Floats] = {}
    for own in opinions:
        best = (own.fits * np.float32(_SHARPNESS) + _log_lit(own.scores**2, half_lit / 2)[:, None]).max(axis=0)
        logs[own.node] = np.maximum(logs.get(own.node, best), best)
    return logs


def _from_own_maps(logs: dict[str, Floats], fusion: Fusion) -> Floats:
    """Their weighted sum or product, with its peak at 1."""
    weights, rows = (
        np.array([fusion.weights.get(name, 1.0) for name in logs], np.float32),
        np.array(list(logs.values())),
    )
    if fusion.rule == "sum":
        summed = weights @ np.exp(rows)
        return np.asarray(summed / (summed.max() + np.float32(1e-30)))
    weights /= weights.max()
    product = weights @ rows * (_SHARPEST / max(weights.sum(), _SHARPEST))
    return np.asarray(np.exp(product - product.max()))


def _log_lit(squares: Floats | int, half_lit: Floats) -> Floats:
    """Chance alone reaches two or three standard deviations somewhere, so this rises steeply."""
    ratio = np.square(squares / half_lit**2) + 1e-9
    return np.asarray(np.log(ratio / (ratio + 1)), np.float32)


def _spot(plan: Plan, likelihood: Floats) -> Spot:
    strength = float(likelihood.max())
    rows, columns = np.nonzero(likelihood >= _IN_SPOT * strength)
    places, weights = np.array([plan.x_m[columns], plan.y_m[rows]]), likelihood[rows, columns] / strength
    place = np.average(places, axis=1, weights=weights**16)
    apart = places - place[:, None]
    return Spot(place, (apart * weights) @ apart.T / weights.sum(), strength)

"""A rig and its soundings, as the arrays that `dsp.adjust` works on."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from roomears.common.rig import NodeSpec, Rig, Room
from roomears.common.soundings import Sounding
from roomears.coordinator.geometry import FROM_WALLS_M, grid, mouth_height_m
from roomears.coordinator.layout.paths import paths_of, usual_mics
from roomears.coordinator.layout.sounder import layout_of
from roomears.dsp import adjust
from roomears.dsp.adjust import NODE, PLACE, Guess, Prior, Slack
from roomears.dsp.units import Flags, Floats

TAPE = np.array([0.015, 0.015, 0.015, np.radians(1.5)])  # the errors of a measured pose
UNKNOWN = np.array([30.0, 30.0, 0.3, 300.0])
SLACKS = ((4.0, 300.0), (2.0, 15.0), (1.0, 4.0), (1.0, 1.0))

_TABLE_M = 1.0
_MOUTH_ERROR_M, ROUGH_ERROR_M = 0.22, 0.15
_ROUND_NODES_M = 3.0
_CELLS = 24
_MOST_NUMBERS = 2_000_000  # in the curvatures of the starts that are adjusted together


class Problem:
    """Of those `nodes` that have soundings. `places` are the soundings' numbers, and `base` is the rig as it is.

    `rough` has the GSCT's positions of some places. They are less exact, but no single blunder moves them far.
    """

    def __init__(
        self, rig: Rig, nodes: list[NodeSpec], soundings: list[Sounding], rough: Mapping[int, Floats] | None = None
    ) -> None:
        usual = usual_mics(soundings)
        layouts = {node.name: layout_of(rig, (node.name, usual[node.name])) for node in nodes if node.name in usual}
        self.layouts = {name: own for name, own in layouts.items() if own is not None}
        self.nodes = [node for node in nodes if node.name in self.layouts]
        usable = [
            own
            for own in soundings
            if own.node in self.layouts and own.mics == usual[own.node] and len(own.paths_m) == len(own.mics)
        ]
        hearers = Counter(own.place for own in usable)
        self.places = sorted(place for place, count in hearers.items() if count > 1)
        self.paths = paths_of([own for own in usable if own.place in self.places], self.places, self.layouts)
        level_m = _level_m(self.nodes, rig.room)
        self.prior = _prior(rig.room, level_m, self.places, rough or {})
        self.base = _as_given(self.nodes, level_m, len(self.places))
        self.random = np.random.default_rng(0)

    def copies(self, starts: int) -> Guess:
        return self.base.take(np.zeros(starts, int))

    def solve(
        self, guess: Guess, among: Flags | None = None, slacks: tuple[Slack, ...] = SLACKS
    ) -> tuple[Guess, Floats]:
        """The guesses adjusted to what these nodes heard, and their costs, best first."""
        paths = self.paths if among is None else self.paths.of_nodes(among)
        starts, unknowns = np.arange(len(guess.nodes)), guess.places[0].size + guess.nodes[0].size
        size = max(_MOST_NUMBERS // unknowns**2, 1)
        batches = (guess.take(starts[first : first + size]) for first in starts[::size])
        return best_first(adjust.adjust(paths, self.prior, batch, slacks) for batch in batches)

    def explore(self, guess: Guess, among: Flags | None = None) -> tuple[Guess, Floats]:
        """`solve` from these poses by several roads, since one that trusts a wrong range early may never leave it."""
        guess = self.seated(guess, np.ones(len(self.nodes), bool) if among is None else among)
        by_bearings = self.solve(guess, among, SLACKS[:1])[0]
        roads = [(by_bearings, SLACKS[1:]), (by_bearings, SLACKS[-1:]), (guess, ((8.0, 30.0), *SLACKS[1:]))]
        return best_first(self.solve(start, among, slacks) for start, slacks in roads)

    def resect(self, guess: Guess, at: int, slacks: tuple[Slack, ...]) -> Guess:
        """With one node moved to fit the places, which stay."""
        alone, part = self.paths.of_node(at), guess.of_node(at)
        part = adjust.adjust(alone, self.prior, adjust.with_clocks(alone, part, False), slacks, moves_places=False)[0]
        nodes = guess.nodes.copy()
        nodes[:, at] = part.nodes[:, 0]
        return replace(guess, nodes=nodes)

    def seated(self, guess: Guess, among: Flags) -> Guess:
        """With each place drawn at random from where these nodes' bearings meet."""
        centres = guess.nodes[:, among, :2].reshape(-1, 2)
        low, high = self.prior.box[:, :2]
        if not np.isfinite(low).all():
            low, high = (
                np.quantile(centres, 0.1, axis=0) - _ROUND_NODES_M,
                np.quantile(centres, 0.9, axis=0) + _ROUND_NODES_M,
            )
        x, y = np.linspace(low, high, 2 * _CELLS + 1)[1::2].T
        points = grid(x, y, np.array([self.prior.height_m]))
        costs = -self.random.gumbel(size=(len(guess.nodes), len(points), len(self.places)))
        costs += np.nan_to_num(
            adjust.loss(np.square(points[:, None, :2] - self.prior.near).sum(axis=-1) / ROUGH_ERROR_M**2, 2)
        )
        for at in np.flatnonzero(among).tolist():
            poses, which = np.unique(
                np.column_stack([guess.nodes[:, at, :4], guess.hands[:, at]]), axis=0, return_inverse=True
            )
            costs += self._bearing_costs(at, poses, points)[which]
        places = np.pad(points[costs.argmin(axis=1)], ((0, 0), (0, 0), (0, 1)))
        return adjust.with_clocks(self.paths.of_nodes(among), replace(guess, places=places))

    def _bearing_costs(self, at: int, poses: Floats, points: Floats) -> Floats:
        """(pose, point, place), leniently, since the points are far apart."""
        layout = self.layouts[self.nodes[at].name]
        mics = adjust.turned(layout, poses[:, 3], poses[:, 4]) + poses[:, None, :3]
        lengths = np.linalg.norm(points[:, None] - mics[:, None], axis=-1)
        lengths -= lengths.mean(axis=-1, keepdims=True)
        heard = self.paths.paths_m[:, at, : len(layout)]
        squares = np.square(lengths).sum(axis=-1)[..., None] - 2 * lengths @ heard.T + np.square(heard).sum(axis=-1)
        error_m = 0.08 * np.linalg.norm(layout - layout.mean(axis=0)) + 1e-6
        return np.asarray(adjust.loss(squares / error_m**2, 1) * (self.paths.freedoms[:, at] > 0))


def best_first(fits: Iterable[tuple[Guess, Floats]]) -> tuple[Guess, Floats]:
    """All their starts together, with their costs."""
    guesses, each_costs = zip(*fits, strict=True)
    costs = np.concatenate(each_costs)
    order = np.argsort(costs)
    return Guess.joined(guesses).take(order), costs[order]


def _level_m(nodes: list[NodeSpec], room: Room | None) -> float:
    """The height of a node that has none."""
    if heights_m := [node.position[2] for node in nodes if node.position and node.has_height]:
        return float(np.median(heights_m))
    return _TABLE_M if room else 0.0


def _prior(room: Room | None, level_m: float, places: list[int], rough: Mapping[int, Floats]) -> Prior:
    box = np.array([[-np.inf] * 3, [np.inf] * 3])
    if room:
        box[0], box[1] = FROM_WALLS_M, np.subtract(room.size, FROM_WALLS_M)
    near = np.reshape([rough[place][:2] if place in rough else (np.nan, np.nan) for place in places], (-1, 2))
    return Prior(mouth_height_m(room, level_m), _MOUTH_ERROR_M, box, near, ROUGH_ERROR_M)


def _as_given(nodes: list[NodeSpec], level_m: float, places: int) -> Guess:
    """One start, with the poses as far as the rig gives them."""
    poses, errors = np.zeros((2, 1, len(nodes), 4))
    for at, node in enumerate(nodes):
        x, y, z = node.position or (0.0, 0.0, 0.0)
        is_placed = node.position is not None
        poses[0, at] = x, y, z if node.has_height else level_m, np.radians(node.yaw_deg or 0)
        errors[0, at] = np.where([is_placed, is_placed, node.has_height, node.yaw_deg is not None], TAPE, UNKNOWN)
    with_clocks = np.pad(poses, ((0, 0), (0, 0), (0, NODE - 4)))
    return Guess(np.zeros((1, places, PLACE)), with_clocks, np.ones((1, len(nodes))), poses, errors)

"""A rig and its soundings, as the arrays that `dsp.adjust` works on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from roomears.common.rig import NodeSpec, Rig
from roomears.common.soundings import Sounding
from roomears.coordinator.geometry import FROM_WALLS_M, grid, mouth_height_m
from roomears.coordinator.layout.sounder import layout_of
from roomears.dsp import adjust
from roomears.dsp.adjust import NODE, PLACE, Guess, Paths, Prior, Slack
from roomears.dsp.units import Flags, Floats

TAPE = np.array([0.015, 0.015, 0.015, np.radians(1.5)])  # the errors of a measured pose
UNKNOWN = np.array([30.0, 30.0, 0.3, 300.0])
SLACKS = ((4.0, 300.0), (2.0, 15.0), (1.0, 4.0), (1.0, 1.0))

_TABLE_M = 1.0
_MOUTH_ERROR_M, ROUGH_ERROR_M = 0.22, 0.15
_SHRINKING, _SHRINKING_ERROR = 0.95, 0.05  # of paths that echoes are mixed into
_ROUND_NODES_M, _FAR_M = 3.0, 100.0
_CELLS = 24


class Problem:
    """Of those `nodes` that have soundings. `places` are the soundings' numbers, and `base` is the rig as it is.

    `rough` has the GSCT's positions of some places. They are less exact, but no single blunder moves them far.
    """

    def __init__(
        self, rig: Rig, nodes: list[NodeSpec], soundings: list[Sounding], rough: Mapping[int, Floats] | None = None
    ) -> None:
        usual = {own.node: own.mics for (_, _), own in sorted(_by_count(soundings).items())}
        layouts = {node.name: layout_of(rig, (node.name, usual[node.name])) for node in nodes if node.name in usual}
        self.layouts = {name: own for name, own in layouts.items() if own is not None}
        self.nodes = [node for node in nodes if node.name in self.layouts]
        self.used = {name: usual[name] for name in self.layouts}
        soundings = [
            own for own in soundings if self.used.get(own.node) == own.mics and len(own.paths_m) == len(own.mics)
        ]
        hearers = Counter(own.place for own in soundings)
        self.places = sorted(place for place, count in hearers.items() if count > 1)
        self.paths = self._paths([own for own in soundings if own.place in self.places])
        heights_m = [node.position[2] for node in self.nodes if node.position and node.has_height]
        floor_m = float(np.median(heights_m)) if heights_m else _TABLE_M if rig.room else 0.0
        box = (
            [(FROM_WALLS_M,) * 3, np.subtract(rig.room.size, FROM_WALLS_M)]
            if rig.room
            else [(-np.inf,) * 3, (np.inf,) * 3]
        )
        near = np.reshape([(rough or {}).get(place, np.full(3, np.nan))[:2] for place in self.places], (-1, 2))
        self.prior = Prior(mouth_height_m(rig.room, floor_m), _MOUTH_ERROR_M, np.array(box, float), near, ROUGH_ERROR_M)
        poses, errors = (
            (np.reshape(own, (1, -1, 4)) for own in zip(*(_pose(node, floor_m) for node in self.nodes), strict=True))
            if self.nodes
            else (np.zeros((1, 0, 4)),) * 2
        )
        nodes_ = np.pad(poses, ((0, 0), (0, 0), (0, NODE - 4)))
        self.base = Guess(np.zeros((1, len(self.places), PLACE)), nodes_, np.ones(poses.shape[:2]), poses, errors)
        self.random = np.random.default_rng(0)

    def copies(self, starts: int) -> Guess:
        return self.base.take(np.zeros(starts, int))

    def solve(
        self, guess: Guess, among: Flags | None = None, slacks: tuple[Slack, ...] = SLACKS
    ) -> tuple[Guess, Floats]:
        """The guesses adjusted to what these nodes heard, and their costs, best first."""
        paths = self.paths if among is None else self.paths.of_nodes(among)
        return ranked(*adjust.adjust(paths, self.prior, guess, slacks))

    def explore(self, guess: Guess, among: Flags | None = None) -> tuple[Guess, Floats]:
        """`solve` from these poses by several roads, since one that trusts a wrong range early may never leave it."""
        guess = self.seated(guess, np.ones(len(self.nodes), bool) if among is None else among)
        by_bearings = self.solve(guess, among, SLACKS[:1])[0]
        roads = [(by_bearings, SLACKS[1:]), (by_bearings, SLACKS[-1:]), (guess, ((8.0, 30.0), *SLACKS[1:]))]
        guesses, costs = zip(*(self.solve(start, among, slacks) for start, slacks in roads), strict=True)
        return ranked(Guess.joined(guesses), np.concatenate(costs))

    def resect(self, guess: Guess, at: int, slacks: tuple[Slack, ...]) -> Guess:
        """With one node moved to fit the places, which stay."""
        alone = Paths(*(own[:, at : at + 1] for own in vars(self.paths).values()))
        part = Guess(guess.places, *(own[:, at : at + 1] for own in list(vars(guess).values())[1:]))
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
        costs = self.random.gumbel(size=(len(guess.nodes), len(points), len(self.places))) * -1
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

    def _paths(self, soundings: list[Sounding]) -> Paths:
        most = max(map(len, self.layouts.values()), default=1)
        shape, names = (len(self.places), len(self.nodes)), list(self.layouts)
        paths = Paths(
            *(
                np.zeros(own)
                for own in (
                    (1, shape[1], most, 3),
                    (1, shape[1], most),
                    (*shape, most),
                    (*shape, most, most),
                    shape,
                    shape,
                    shape,
                )
            )
        )
        for at, layout in enumerate(self.layouts.values()):
            paths.mics[0, at, : len(layout)], paths.shares[0, at, : len(layout)] = layout, 1 / len(layout)
        for own in soundings:
            cell, count = (self.places.index(own.place), names.index(own.node)), len(own.mics)
            paths.paths_m[cell][:count], paths.whitening[cell][:count, :count] = _whitened(own)
            paths.freedoms[cell] = count - 1
            if own.range_m is not None:
                paths.ranges_m[cell], paths.range_weights[cell] = own.range_m, 1 / own.range_error_m
        return paths


def ranked(guess: Guess, costs: Floats) -> tuple[Guess, Floats]:
    order = np.argsort(costs)
    return guess.take(order), costs[order]


def _by_count(soundings: list[Sounding]) -> dict[tuple[int, int], Sounding]:
    counts = Counter((own.node, own.mics) for own in soundings)
    return {(counts[own.node, own.mics], at): own for at, own in enumerate(soundings)}


def _whitened(sounding: Sounding) -> tuple[Floats, Floats]:
    """Its paths, and the matrix that takes the mean from their errors and scales what is left."""
    paths_m, count = np.array(sounding.paths_m), len(sounding.mics)
    whitening = np.eye(count) - 1 / count
    if not sounding.is_direct:
        paths_m, length_m = paths_m / _SHRINKING, np.linalg.norm(paths_m) + 1e-9
        kept = sounding.path_error_m / np.hypot(sounding.path_error_m, _SHRINKING_ERROR * length_m)
        whitening -= (1 - kept) * np.outer(paths_m, paths_m) * (_SHRINKING / length_m) ** 2
    return paths_m, whitening / sounding.path_error_m


def _pose(node: NodeSpec, floor_m: float) -> tuple[Floats, Floats]:
    """As far as the rig gives it, and its errors."""
    x, y, z = node.position or (0.0, 0.0, 0.0)
    is_given = [node.position is not None] * 2 + [
        node.position is not None and node.has_height,
        node.yaw_deg is not None,
    ]
    return np.array([x, y, z if is_given[2] else floor_m, np.radians(node.yaw_deg or 0)]), np.where(
        is_given, TAPE, UNKNOWN
    )

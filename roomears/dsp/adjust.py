"""Moves places, poses and clocks together until they fit the paths that were heard, from many starts at once.

Levenberg-Marquardt on a Student's t loss. A place is (x, y, z, its unknown in the ranges), and a node is (x, y, z, yaw
in radians, its clock in metres). The leading axis of every guess and prior is the start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from roomears.dsp.units import Flags, Floats, Integers

PLACE, NODE = 4, 5
Slack = tuple[float, float]  # of the paths, and of the ranges

_TAILS = 3.0  # degrees of freedom
_BLUNDER_NATS, _BLUNDER_NATS_EACH = 5.0, 2.0  # and for each freedom
_MIRRORED_NATS = 6.0
_WALL_M = 0.04
_LOOSE = 1e-4  # the precision of what nothing else holds
_STEPS = 12
_DONE = 0.02


@dataclass(frozen=True)
class Paths:
    """All have the axes (place, node) first, and zeros where nothing was heard.

    `mics` (microphone, xyz) is in the node's frame, and `shares` (microphone) averages the real ones. `whitening`
    (microphone, microphone) turns errors in `paths_m` into `freedoms` numbers of unit variance.
    """

    mics: Floats
    shares: Floats
    paths_m: Floats
    whitening: Floats
    freedoms: Floats
    ranges_m: Floats
    range_weights: Floats

    def of_nodes(self, nodes: Flags) -> "Paths":
        """As if the other nodes had heard nothing."""
        kept = {name: getattr(self, name) for name in ("whitening", "freedoms", "range_weights")}
        return replace(self, **{name: own * nodes.reshape(-1, *[1] * (own.ndim - 2)) for name, own in kept.items()})

    def of_node(self, at: int) -> "Paths":
        """As if there were no other."""
        return Paths(*(getattr(self, own.name)[:, at : at + 1] for own in fields(self)))


@dataclass(frozen=True)
class Prior:
    """Of the places: their heights, the box (2, xyz) that they are in, and an (x, y) near each or NaN."""

    height_m: float
    height_error_m: float
    box: Floats
    near: Floats
    near_error_m: float


@dataclass(frozen=True)
class Guess:
    """`poses` and `pose_errors` are the prior of each start. A node whose `hands` is -1 has its own y turned over."""

    places: Floats
    nodes: Floats
    hands: Floats
    poses: Floats
    pose_errors: Floats

    @classmethod
    def joined(cls, guesses: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(guess, own.name) for guess in guesses]) for own in fields(cls)))

    def take(self, starts: Integers | Flags) -> Self:
        return replace(self, **{own.name: getattr(self, own.name)[starts] for own in fields(self)})

    def of_node(self, at: int) -> "Guess":
        """As if there were no other."""
        one = np.s_[:, at : at + 1]
        return Guess(self.places, self.nodes[one], self.hands[one], self.poses[one], self.pose_errors[one])


def adjust(
    paths: Paths, prior: Prior, guess: Guess, slacks: tuple[Slack, ...], moves_places: bool = True
) -> tuple[Guess, Floats]:
    """The adjusted guesses, and their costs in nats. Errors count as `slacks` times larger, one stage after another."""
    guess = replace(guess, places=guess.places.copy(), nodes=guess.nodes.copy())
    held = np.arange(0 if moves_places else guess.places[0].size)
    for slack in slacks:
        costs, gradients, curvatures = _linearised(paths, prior, guess, slack)
        damping, going = np.full(len(costs), 1e-3), np.arange(len(costs))
        for _ in range(_STEPS):
            stiffening = 100 * damping[going] / slack[0] ** 2
            damped = curvatures[going] + stiffening[:, None, None] * np.eye(gradients.shape[1])
            damped[:, held, held] = 1e30
            trial = _stepped(guess.take(going), -np.linalg.solve(damped, gradients[going, :, None])[..., 0])
            tried = _linearised(paths, prior, trial, slack)
            gains = costs[going] - tried[0]
            better = going[is_better := gains > 0]
            for old, new in zip(
                (guess.places, guess.nodes, costs, gradients, curvatures),
                (trial.places, trial.nodes, *tried),
                strict=True,
            ):
                old[better] = new[is_better]
            damping[going] = np.where(is_better, damping[going] / 5, np.maximum(damping[going] * 10, 0.3))
            if not len(going := going[abs(gains) > _DONE]):
                break
    return guess, costs


def with_clocks(paths: Paths, guess: Guess, moves_places: bool = True) -> Guess:
    """With the unknowns in the ranges set to fit the rest."""
    apart_m = np.linalg.norm(guess.places[:, :, None, :3] - guess.nodes[:, None, :, :3], axis=-1)
    late_m, heard = paths.ranges_m - apart_m, paths.range_weights > 0
    places, nodes = guess.places.copy(), guess.nodes.copy()
    nodes[..., 4] = 0
    for _ in range(3):
        if moves_places:
            places[..., 3] = ((late_m - nodes[:, None, :, 4]) * heard).sum(axis=2) / heard.sum(axis=1).clip(1)
        nodes[..., 4] = ((late_m - places[:, :, None, 3]) * heard).sum(axis=1) / heard.sum(axis=0).clip(1)
    return replace(guess, places=places, nodes=nodes)


def covariance(paths: Paths, prior: Prior, guess: Guess) -> Floats:
    """Of each start's places and then nodes, all in a row."""
    return np.linalg.inv(_linearised(paths, prior, guess, (1, 1))[2])


def misfits(paths: Paths, guess: Guess) -> tuple[Floats, Floats]:
    """(start, place, node): the squared errors of the paths and of the range, in variances."""
    errors = _errors(paths, guess)[0]
    return np.square(errors[..., :-1]).sum(axis=-1), np.square(errors[..., -1])


def loss(squares: Floats, freedoms: Floats | float) -> Floats:
    return np.asarray((_TAILS + freedoms) / 2 * np.log1p(squares / _TAILS))


def turned(mics: Floats, yaws: Floats, hands: Floats) -> Floats:
    """Microphones (..., microphone, xyz) in the room's frame, for yaws and hands (...)."""
    x, y, cos, sin = mics[..., 0], mics[..., 1] * hands[..., None], np.cos(yaws)[..., None], np.sin(yaws)[..., None]
    return np.stack(np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, mics[..., 2]), axis=-1)


def _errors(paths: Paths, guess: Guess) -> tuple[Floats, Floats]:
    """(start, place, node, row): the paths' errors and then the range's; and their slopes by the place and the node."""
    arms = turned(paths.mics, guess.nodes[:, None, :, 3], guess.hands[:, None])
    ways = (guess.places[:, :, None, :3] - guess.nodes[:, None, :, :3])[..., None, :] - arms
    lengths = np.sqrt(np.einsum("...i,...i->...", ways, ways) + 1e-6)[..., None]
    ways /= lengths
    by_yaw = ways[..., :1] * arms[..., 1:2] - ways[..., 1:2] * arms[..., :1]
    own = np.concatenate([lengths - paths.paths_m[..., None], ways, by_yaw], axis=-1)
    weights = paths.range_weights[..., None, None]
    rows = np.concatenate([paths.whitening, paths.shares[..., None, :] * weights], axis=-2) @ own
    errors, unknown = rows[..., 0], np.zeros((*rows.shape[:-1], 1))
    errors[..., -1] += (guess.places[:, :, None, 3] + guess.nodes[:, None, :, 4] - paths.ranges_m) * paths.range_weights
    unknown[..., -1, 0] = paths.range_weights
    return errors, np.concatenate([rows[..., 1:4], unknown, -rows[..., 1:4], rows[..., 4:], unknown], axis=-1)


def _linearised(paths: Paths, prior: Prior, guess: Guess, slack: Slack) -> tuple[Floats, Floats, Floats]:
    """Each start's cost, its gradient, and its curvature with the weights of the loss held still."""
    errors, slopes = _errors(paths, guess)
    weights, squares = np.empty_like(errors), np.square(errors)
    of_paths, weights[..., :-1] = _capped(
        squares[..., :-1].sum(axis=-1), paths.freedoms, slack[0], _BLUNDER_NATS + _BLUNDER_NATS_EACH * paths.freedoms
    )
    of_ranges, weights[..., -1:] = _capped(squares[..., -1], 1, slack[1], _BLUNDER_NATS + _BLUNDER_NATS_EACH)
    costs = (of_paths + of_ranges).sum(axis=(1, 2))
    weighted = (slopes * weights[..., None]).swapaxes(-1, -2)
    pulls, blocks = (weighted @ errors[..., None])[..., 0], weighted @ slopes
    starts, places, nodes = pulls.shape[:3]
    prior_costs, prior_pulls, stiffness = _of_prior(prior, guess)
    gradients = prior_pulls + in_a_row(pulls[..., :PLACE].sum(axis=2), pulls[..., PLACE:].sum(axis=1))
    curvatures, edge = stiffness[:, :, None] * np.eye(stiffness.shape[1]), places * PLACE
    across = blocks[..., :PLACE, PLACE:].swapaxes(2, 3).reshape(starts, edge, -1)
    curvatures[:, :edge, edge:], curvatures[:, edge:, :edge] = across, across.swapaxes(1, 2)
    for rows, own in (
        (np.arange(edge).reshape(places, PLACE), blocks[..., :PLACE, :PLACE].sum(axis=2)),
        (edge + np.arange(nodes * NODE).reshape(nodes, NODE), blocks[..., PLACE:, PLACE:].sum(axis=1)),
    ):
        curvatures[:, rows[:, :, None], rows[:, None]] += own
    return costs + prior_costs, gradients, curvatures


def _of_prior(prior: Prior, guess: Guess) -> tuple[Floats, Floats, Floats]:
    """Its cost, gradient and diagonal curvature. A tape measure blunders too, so poses have the same heavy tails."""
    off_places, of_places = np.zeros_like(guess.places), np.zeros_like(guess.places)
    off_places[..., :3] = guess.places[..., :3] - guess.places[..., :3].clip(*prior.box)
    of_places[..., :3] = (off_places[..., :3] != 0) / _WALL_M**2
    off_places[..., 2], of_places[..., 2] = guess.places[..., 2] - prior.height_m, prior.height_error_m**-2
    off_nodes, of_nodes = np.zeros_like(guess.nodes), np.zeros_like(guess.nodes)
    off_nodes[..., :4] = guess.nodes[..., :4] - guess.poses
    off_nodes[..., 3] = (off_nodes[..., 3] + np.pi) % (2 * np.pi) - np.pi
    squares = np.square(off_nodes[..., :4] / guess.pose_errors)
    of_nodes[..., :4] = _weight(squares, 1) / np.square(guess.pose_errors)
    costs = (of_places * np.square(off_places)).sum(axis=(1, 2)) / 2 + loss(squares, 1).sum(axis=(1, 2))
    pulls, off_near = of_places * off_places, guess.places[..., :2] - prior.near
    squares = np.square(off_near).sum(axis=-1) / prior.near_error_m**2
    of_near = np.nan_to_num(_weight(squares, 2))[..., None] / prior.near_error_m**2
    pulls[..., :2] += of_near * np.nan_to_num(off_near)
    of_places[..., :2] += of_near
    costs += np.nansum(loss(squares, 2), axis=1) + _MIRRORED_NATS * (guess.hands < 0).sum(axis=1)
    return costs, in_a_row(pulls, of_nodes * off_nodes), in_a_row(of_places, of_nodes) + _LOOSE


def _capped(squares: Floats, freedoms: Floats | float, slack: float, most: Floats | float) -> tuple[Floats, Floats]:
    """Costs and weights. An echo taken for the direct path may be anywhere, so it costs no more for being far off."""
    squares = squares / slack**2
    right, wrong = np.exp(-loss(squares, freedoms)), np.exp(-most)
    weights = _weight(squares, freedoms) * right / (right + wrong) / slack**2
    return -np.log((right + wrong) / (1 + wrong)), weights[..., None]


def _weight(squares: Floats, freedoms: Floats | float) -> Floats:
    return np.asarray((_TAILS + freedoms) / (_TAILS + squares))


def in_a_row(places: Floats, nodes: Floats) -> Floats:
    return np.hstack([places.reshape(len(places), -1), nodes.reshape(len(nodes), -1)])


def _stepped(guess: Guess, steps: Floats) -> Guess:
    of_places, of_nodes = np.split(steps, [guess.places[0].size], axis=1)
    places, nodes = of_places.reshape(guess.places.shape), of_nodes.reshape(guess.nodes.shape)
    return replace(guess, places=guess.places + places, nodes=guess.nodes + nodes)

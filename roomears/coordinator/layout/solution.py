"""The best fit to a problem, and how far it may be out."""

from dataclasses import dataclass

import numpy as np

from roomears.common.regions import Region
from roomears.coordinator.layout.problem import Problem
from roomears.dsp import adjust
from roomears.dsp.adjust import NODE, PLACE, Guess
from roomears.dsp.units import Floats

_STARTS = 6
_RIVAL_NATS, _RIVAL_SPREAD = 8.0, 1.0
# The loss has heavier tails than its curvature shows, most of all in height.
_WIDENING = np.array([1.23, 1.23, 1.7, 1.23, 1])
_STILL_M = 0.004  # the error of a range to a head that does not sway
_SIGMAS = 1.645  # that hold 90%


@dataclass(frozen=True)
class Fix:
    point: Floats
    region: Region


@dataclass(frozen=True)
class Stance(Fix):
    """A node's. `yaw_error_deg` is either way, for 90%."""

    yaw_deg: float
    yaw_error_deg: float


@dataclass(frozen=True)
class Solution:
    """`guess` has the one best start."""

    guess: Guess
    cost: float
    places: dict[int, Fix]
    nodes: dict[str, Stance]


def refine(problem: Problem) -> Solution:
    """From the poses of the rig."""
    return best_of(problem, *problem.explore(problem.copies(_STARTS)))


def best_of(problem: Problem, guesses: Guess, costs: Floats) -> Solution:
    """From adjusted guesses, best first. Other fits that are nearly as good widen the regions."""
    best = guesses.take(np.zeros(1, int))
    spread = adjust.covariance(problem.paths, problem.prior, best)[0]
    widening = adjust.in_a_row(
        *(np.broadcast_to(_WIDENING[: own.shape[2]], own.shape) for own in (best.places, best.nodes))
    )
    spread = _unsteadiness(problem) * spread * widening * widening.T + _spread_of_rivals(
        guesses, costs, np.sqrt(np.diag(spread))
    )
    edge, places, nodes = best.places.size, {}, {}
    for at, (number, place) in enumerate(zip(problem.places, best.places[0], strict=True)):
        own = slice(at * PLACE, at * PLACE + 3)
        places[number] = Fix(place[:3], Region.of(spread[own, own]))
    for at, (node, pose) in enumerate(zip(problem.nodes, best.nodes[0], strict=True)):
        own = slice(edge + at * NODE, edge + at * NODE + 3)
        yaw_deg, error_deg = np.degrees([pose[3], _SIGMAS * np.sqrt(spread[own.stop, own.stop])]).tolist()
        nodes[node.name] = Stance(
            pose[:3], Region.of(spread[own, own]), (yaw_deg + 180) % 360 - 180, min(error_deg, 180)
        )
    return Solution(best, float(costs[0]), places, nodes)


def _unsteadiness(problem: Problem) -> float:
    """Heads that sway give more blunders than the soundings' own errors allow for."""
    weights = problem.paths.range_weights[problem.paths.range_weights > 0]
    return max(1 / (_STILL_M * float(np.median(weights))), 1) if len(weights) else 1.0


def _spread_of_rivals(guesses: Guess, costs: Floats, errors: Floats) -> Floats:
    places, nodes = guesses.places - guesses.places[0], guesses.nodes - guesses.nodes[0]
    nodes[..., 3] = (nodes[..., 3] + np.pi) % (2 * np.pi) - np.pi
    places[..., 3] = nodes[..., 4] = 0
    apart, distinct = adjust.in_a_row(places, nodes), [0]
    for start in np.flatnonzero(costs < costs[0] + _RIVAL_NATS).tolist():
        if (abs(apart[start] - apart[distinct]) / errors).max(axis=1).min() > _RIVAL_SPREAD:
            distinct.append(start)
    weights = np.exp((costs[0] - costs[distinct]) / 2)  # tempered: a fit that gives up a range is broader
    return np.asarray((apart[distinct].T * weights / weights.sum()) @ apart[distinct])

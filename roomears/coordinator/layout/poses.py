"""Finds the node whose pose disagrees with the sound. Channels that are rotated or mirrored look like a wrong pose."""

from dataclasses import dataclass, replace

import numpy as np

from roomears.coordinator.layout.problem import UNKNOWN, Problem
from roomears.coordinator.layout.search import distinct, with_node
from roomears.coordinator.layout.solution import Solution, Stance, best_of
from roomears.dsp import adjust
from roomears.dsp.field import hears_azimuth, row_normal
from roomears.dsp.units import Floats

TURNED_DEG, MOVED_M = 8.0, 0.25  # a smaller error is only refined
BLUNDER = 16.0  # variances

# Whether it is turned, moved and mirrored, and the price in nats of believing so. `adjust` prices a mirror.
_MISTAKES = (
    (True, False, False, 5.0),
    (True, False, True, 1.0),
    (False, True, False, 8.0),
    (True, True, False, 12.0),
    (True, True, True, 12.0),
)
_SURE_NATS, _CLEAR_NATS, _WRONG_NATS = 1.5, 3.0, 8.0
_MOST_SUSPECTS = 4


@dataclass(frozen=True)
class Finding:
    """The node's pose by the sound; what is as in the rig is None. With `rivals`, one of those may be to blame."""

    node: str
    position: Floats | None
    yaw_deg: float | None
    is_mirrored: bool
    rivals: tuple[str, ...] = ()


def wrong_pose(problem: Problem, solution: Solution) -> Finding | None:
    """The likeliest single mistake, if the sound is much likelier with it."""
    if len(problem.places) < 2:
        return None
    cases = sorted(
        (case for at in _suspects(problem, solution) for case in _cases(problem, at)), key=lambda own: own[0]
    )
    if not cases or (gain := solution.cost - cases[0][0]) < _SURE_NATS:
        return None
    cost, finding = cases[0]
    rivals = tuple(
        dict.fromkeys(own.node for other, own in cases if own.node != finding.node and other < cost + _CLEAR_NATS)
    )
    return None if rivals and gain < _WRONG_NATS else replace(finding, rivals=rivals)


def _suspects(problem: Problem, solution: Solution) -> list[int]:
    """None if all fits. The fit may have put the blame on the wrong node, so then the others are tried too."""
    (paths,), (ranges,) = adjust.misfits(problem.paths, solution.guess)
    blunders = (paths > BLUNDER * problem.paths.freedoms.clip(1)).sum(axis=0) + (ranges > BLUNDER).sum(axis=0) * 0.7
    strays = [straying(problem, at, solution.nodes[node.name]) for at, node in enumerate(problem.nodes)]
    doubts = np.maximum(2 * blunders / len(problem.places), np.max(strays, axis=1) / 0.7)
    return np.argsort(-doubts)[:_MOST_SUSPECTS].tolist() if doubts.max() >= 1 else []


def straying(problem: Problem, at: int, stance: Stance) -> tuple[float, float]:
    """How far it is turned and moved from the rig's pose, over what counts as wrong."""
    pose = problem.base.poses[0, at]
    turn_deg = abs((stance.yaw_deg - np.degrees(pose[3]) + 180) % 360 - 180)
    return turn_deg / TURNED_DEG, float(np.linalg.norm((stance.point - pose[:3])[:2])) / MOVED_M


def _cases(problem: Problem, at: int) -> list[tuple[float, Finding]]:
    """Each mistake that this node could have, at its cost."""
    name, others, cases = problem.nodes[at].name, np.arange(len(problem.nodes)) != at, []
    mics = problem.layouts[name]
    without = distinct(problem.explore(problem.copies(8), others)[0], 4)
    for turns, moves, mirrors, price in _MISTAKES:
        if (turns and (len(mics) < 2 or not hears_azimuth(mics))) or (mirrors and row_normal(mics) is not None):
            continue
        guess = replace(without, hands=without.hands.copy(), pose_errors=without.pose_errors.copy())
        guess.hands[:, at] = -1 if mirrors else 1
        guess.pose_errors[:, at] = np.where([moves, moves, False, turns], UNKNOWN, guess.pose_errors[:, at])
        solution = best_of(problem, *with_node(problem, guess, others, at, mirrors=False))
        turned, moved = straying(problem, at, stance := solution.nodes[name])
        is_turned = turned > max(1, 1.5 * stance.yaw_error_deg / TURNED_DEG)
        is_moved = moved > max(1, 1.5 * stance.region.major_m / MOVED_M)
        if (is_turned or mirrors or not turns) and (is_moved or not moves):
            finding = Finding(name, stance.point if moves else None, stance.yaw_deg if turns else None, mirrors)
            cases.append((solution.cost + price, finding))
    return cases

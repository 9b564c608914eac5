"""Finds the poses that a rig lacks. A few nodes are tried at random, and the rest are added one by one."""

from dataclasses import dataclass, field

import numpy as np

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig
from roomears.common.rig_file import Pose, moved
from roomears.common.soundings import Sounding
from roomears.coordinator.layout import mends
from roomears.coordinator.layout.problem import SLACKS, UNKNOWN, Problem, ranked
from roomears.coordinator.layout.search import FROM_AFAR, distinct, scattered, with_node
from roomears.coordinator.layout.solution import Solution, Stance, best_of
from roomears.dsp import adjust
from roomears.dsp.adjust import Guess
from roomears.dsp.field import hears_azimuth, row_normal

FEWEST_PLACES = 3
MOST_ERROR_M, MOST_ERROR_DEG = 0.5, 15.0

_FIRST_NODES, _FIRST_STARTS = 3, 600
_KEPT = 16
_FIXED = 1e-4
_WORST_FIT = 0.5  # of the soundings may be blunders
_MORE_PLACES = (
    "Speak from more places: five or more, a metre or more apart, between the nodes and round them. "
    "Stand still at each, and talk for ten seconds."
)


@dataclass(frozen=True)
class Calibration:
    """`rig` has the poses. `found` has those that the sound gave, and `left` says why each other node has none."""

    rig: Rig
    found: dict[str, Stance]
    left: dict[str, str]
    places: int
    keeps_frame: bool
    warnings: list[str] = field(default_factory=list)


def calibrate(rig: Rig, soundings: list[Sounding]) -> Calibration:
    """Poses that the rig has stay, and set the frame. With too few for that, the room is dropped."""
    check_rig(rig)
    sought = wanted(rig)
    keeps_frame = _fixes_frame([node for node in rig.nodes if any(own.node == node.name for own in soundings)])
    rig = rig if keeps_frame else rig.model_copy(update={"room": None})
    problem = Problem(rig, rig.nodes, soundings)
    _check_heard(problem)
    if not keeps_frame:
        problem = _anchored(rig, problem, soundings)
    solution = _search(problem)
    _check_fit(problem, solution)
    stances = {node.name: (node, solution.nodes[node.name]) for node in sought if node.name in solution.nodes}
    found = {name: stance for name, (node, stance) in stances.items() if _is_fixed(node, stance)}
    left = {node.name: _why_not(node, solution) for node in sought if node.name not in found}
    unsure = [name for name, (node, _) in stances.items() if name in left and _turns(node)]
    if len(problem.nodes) - len(stances) + len(found) < 2 or 2 * len(unsure) >= len(stances) > 0:
        raise InputError(f"The sound does not fix {', '.join(left)}. {_advice(problem, keeps_frame)}")
    hands = dict(zip(problem.layouts, solution.guess.hands[0], strict=True))
    posed = moved(rig, {name: _pose(stances[name][0], stance) for name, stance in found.items()})
    nodes = [mends.mirrored(node) if node.name in found and hands[node.name] < 0 else node for node in posed.nodes]
    return Calibration(posed.model_copy(update={"nodes": nodes}), found, left, len(problem.places), keeps_frame)


def check_rig(rig: Rig) -> None:
    """Raises `InputError` if no sound could calibrate it."""
    if len(rig.nodes) < 2:
        raise InputError("Calibration finds where nodes are from one another, so it needs two or more.")
    if not wanted(rig):
        raise InputError("Every node has a position and a yaw. Remove those that are to be found, or pass --all.")
    if not any(map(_turns, rig.nodes)):
        raise InputError(
            "No node hears directions. Give each its 'array' or 'mics'; one needs two microphones or more."
        )


def without_poses(rig: Rig) -> Rig:
    return moved(rig, {node.name: Pose() for node in rig.nodes})


def wanted(rig: Rig) -> list[NodeSpec]:
    return [node for node in rig.nodes if node.position is None or (node.yaw_deg is None and _turns(node))]


def _turns(node: NodeSpec) -> bool:
    return len(node.mics or ()) > 1 and hears_azimuth(np.array(node.mics))


def _fixes_frame(nodes: list[NodeSpec]) -> bool:
    placed = [node for node in nodes if node.position is not None]
    return len(placed) > 1 or (bool(placed) and any(node.yaw_deg is not None and _turns(node) for node in nodes))


def _check_heard(problem: Problem) -> None:
    if not problem.places or not any(map(_turns, problem.nodes)):
        raise InputError(f"No talker was heard clearly by an array and another node. {_MORE_PLACES}")
    if (places := len(problem.places)) < FEWEST_PLACES:
        raise InputError(f"Speech came from only {places} place{'s' * (places > 1)}. {_MORE_PLACES}")


def _anchored(rig: Rig, problem: Problem, soundings: list[Sounding]) -> Problem:
    """With what the frame lacks given by the first node that can."""
    nodes = list(problem.nodes)
    origin = next((at for at, node in enumerate(nodes) if node.position), 0)
    axis = next(
        at
        for has_yaw in (True, False)
        for at, node in enumerate(nodes)
        if _turns(node) and (node.yaw_deg is not None) >= has_yaw
    )
    nodes[origin] = nodes[origin].model_copy(update={"position": nodes[origin].position or (0.0, 0.0, 0.0)})
    nodes[axis] = nodes[axis].model_copy(update={"yaw_deg": nodes[axis].yaw_deg or 0.0})
    anchored = Problem(rig, nodes, soundings)
    anchored.base.pose_errors[0, origin, :3] = anchored.base.pose_errors[0, axis, 3] = _FIXED
    return anchored


def _search(problem: Problem) -> Solution:
    known = problem.base.pose_errors[0] < UNKNOWN
    order = np.lexsort((-problem.paths.freedoms.sum(axis=0).clip(max=3 * len(problem.places)), -known.sum(axis=1)))
    among = np.isin(np.arange(len(order)), order[: max(_FIRST_NODES, known[:, 0].sum())])
    guess = scattered(
        problem, problem.copies(_FIRST_STARTS), among, problem.base.poses[:, known[:, 0], :2].mean(axis=1), True
    )
    guess, costs = problem.solve(problem.seated(guess, among), among, FROM_AFAR)
    for at in order[among.sum() :]:
        guess, costs = with_node(problem, distinct(guess, _KEPT), among, at, True)
        among[at] = True
    for at in order if len(order) <= 2 * _FIRST_NODES else ():  # the first few may have settled on a near miss
        others = np.arange(len(order)) != at
        again, again_costs = with_node(
            problem, problem.solve(distinct(guess, _KEPT), others, SLACKS[1:])[0], others, at, True
        )
        guess, costs = ranked(Guess.joined([guess, again]), np.append(costs, again_costs))
    return best_of(problem, guess, costs)


def _check_fit(problem: Problem, solution: Solution) -> None:
    paths, heard = adjust.misfits(problem.paths, solution.guess)[0][0], problem.paths.freedoms > 0
    if np.mean(paths[heard] > 16 * problem.paths.freedoms[heard]) > _WORST_FIT:
        raise InputError(
            f"No layout fits what was heard. Run `roomears doctor`, and check each node's microphones. {_MORE_PLACES}"
        )


def _is_fixed(node: NodeSpec, stance: Stance) -> bool:
    return stance.region.major_m < MOST_ERROR_M and (stance.yaw_error_deg < MOST_ERROR_DEG or not _turns(node))


def _why_not(node: NodeSpec, solution: Solution) -> str:
    if node.name in solution.nodes:
        return f"it is fixed only to {solution.nodes[node.name].region.major_m:.1f} m. Speak from more places near it"
    return "it heard no talker clearly" if node.mics else "the rig does not list its microphones. Add 'array' or 'mics'"


def _advice(problem: Problem, keeps_frame: bool) -> str:
    if not keeps_frame and all(len(mics) < 2 or row_normal(mics) is not None for mics in problem.layouts.values()):
        return "Microphones in rows cannot tell a room from its mirror image. Give two nodes' poses in the rig."
    return _MORE_PLACES


def _pose(node: NodeSpec, stance: Stance) -> Pose:
    yaw_deg = round(stance.yaw_deg, 1) + 0.0 if _turns(node) else None
    position = node.position or tuple((stance.point.round(3) + 0.0).tolist())
    return Pose(position=position, yaw_deg=yaw_deg if node.yaw_deg is None else node.yaw_deg)

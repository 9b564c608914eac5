"""Finds the poses that a rig lacks, and judges whether the sound fixes them."""

from dataclasses import dataclass, field

import numpy as np

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig, Room
from roomears.common.rig_file import Pose, moved
from roomears.common.soundings import Sounding
from roomears.coordinator.layout import mends
from roomears.coordinator.layout.poses import BLUNDER, straying
from roomears.coordinator.layout.problem import Problem
from roomears.coordinator.layout.search import search
from roomears.coordinator.layout.solution import Solution, Stance
from roomears.dsp import adjust
from roomears.dsp.field import hears_azimuth, row_normal

FEWEST_PLACES = 3
MOST_ERROR_M, MOST_ERROR_DEG = 0.5, 15.0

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
    problem = Problem(rig, rig.nodes, soundings)
    _check_heard(problem)
    if not (keeps_frame := _fixes_frame(problem.nodes)):
        _check_none_adrift(rig, problem)
        rig = rig.model_copy(update={"room": None})
        problem = _anchored(rig, problem, soundings)
    solution = search(problem)
    _check_fit(problem, solution)
    found, left = _judged(wanted(rig), problem, solution, keeps_frame)
    warnings = _disputes(problem, solution) if keeps_frame else []
    return Calibration(_posed(rig, problem, solution, found), found, left, len(problem.places), keeps_frame, warnings)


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


def _check_none_adrift(rig: Rig, problem: Problem) -> None:
    """A pose in the rig would mean nothing in a new frame that its node had no part in."""
    for node in rig.nodes:
        if node.name not in problem.layouts and (node.position or node.yaw_deg is not None):
            raise InputError(
                f"Node {node.name} has a pose, but the others cannot be placed from it: {_why_unheard(node)}. "
                "Or pass --all to find every pose anew."
            )


def _anchored(rig: Rig, problem: Problem, soundings: list[Sounding]) -> Problem:
    """With what the frame lacks given by the first node that can."""
    nodes = list(problem.nodes)
    origin = next((at for at, node in enumerate(nodes) if node.position), 0)
    arrays = [at for at, node in enumerate(nodes) if _turns(node)]
    axis = next((at for at in arrays if nodes[at].yaw_deg is not None), arrays[0])
    nodes[origin] = nodes[origin].model_copy(update={"position": nodes[origin].position or (0.0, 0.0, 0.0)})
    nodes[axis] = nodes[axis].model_copy(update={"yaw_deg": nodes[axis].yaw_deg or 0.0})
    anchored = Problem(rig, nodes, soundings)
    anchored.base.pose_errors[0, origin, :3] = anchored.base.pose_errors[0, axis, 3] = _FIXED
    return anchored


def _check_fit(problem: Problem, solution: Solution) -> None:
    paths, heard = adjust.misfits(problem.paths, solution.guess)[0][0], problem.paths.freedoms > 0
    if np.mean(paths[heard] > BLUNDER * problem.paths.freedoms[heard]) > _WORST_FIT:
        raise InputError(
            f"No layout fits what was heard. Run `roomears doctor`, and check each node's microphones. {_MORE_PLACES}"
        )


def _judged(
    sought: list[NodeSpec], problem: Problem, solution: Solution, keeps_frame: bool
) -> tuple[dict[str, Stance], dict[str, str]]:
    """The nodes that the sound fixes, and why it fixes no other. Raises `InputError` if they are too few."""
    found, left = {}, {}
    for node in sought:
        if why := _why_not(node, solution):
            left[node.name] = why
        else:
            found[node.name] = solution.nodes[node.name]
    heard = [node for node in sought if node.name in solution.nodes]
    if not heard:
        raise InputError(" ".join(f"Node {name} cannot be placed: {why}." for name, why in left.items()))
    unsure = [node for node in heard if node.name in left]
    if not found or len(problem.nodes) - len(unsure) < 2 or 2 * sum(map(_turns, unsure)) >= len(heard):
        raise InputError(f"The sound does not fix {', '.join(left)}. {_advice(problem, keeps_frame)}")
    return found, left


def _why_not(node: NodeSpec, solution: Solution) -> str:
    """Empty if the sound fixes it."""
    if not (stance := solution.nodes.get(node.name)):
        return _why_unheard(node)
    if stance.region.major_m >= MOST_ERROR_M:
        return f"it is fixed only to {stance.region.major_m:.1f} m. Speak from more places near it"
    if stance.yaw_error_deg >= MOST_ERROR_DEG and _turns(node):
        return f"its yaw is fixed only to {stance.yaw_error_deg:.0f}°. Speak from more places round it"
    return ""


def _why_unheard(node: NodeSpec) -> str:
    if node.mics:
        return "it heard no talker clearly. Check it with `roomears doctor`"
    return "the rig does not list its microphones. Add 'array' or 'mics'"


def _advice(problem: Problem, keeps_frame: bool) -> str:
    if not keeps_frame and all(len(mics) < 2 or row_normal(mics) is not None for mics in problem.layouts.values()):
        return "Microphones in rows cannot tell a room from its mirror image. Give two nodes' poses in the rig."
    return f"{_MORE_PLACES} Check the poses and the channels that the rig gives, too." if keeps_frame else _MORE_PLACES


def _disputes(problem: Problem, solution: Solution) -> list[str]:
    """The given poses that the fit had to give up."""
    warnings = []
    for at, node in enumerate(problem.nodes):
        turned, shifted = straying(problem, at, solution.nodes[node.name])
        if (node.position and shifted > 1) or (node.yaw_deg is not None and _turns(node) and turned > 1):
            warnings.append(
                f"Node {node.name}: its pose in the rig disagrees with the sound, and is kept as it is. "
                "Measure it again, or remove it and calibrate again."
            )
    return warnings


def _posed(rig: Rig, problem: Problem, solution: Solution, found: dict[str, Stance]) -> Rig:
    """With the poses that were found, and those nodes' microphones turned over if they sound so."""
    hands = dict(zip(problem.layouts, solution.guess.hands[0], strict=True))
    mirrored = [name for name in found if hands[name] < 0]
    if len(mirrored) == len(found) > 1 and sum(node.position is not None for node in problem.nodes) < 3:
        raise InputError(
            f"{', '.join(mirrored)} all sound mirrored, so a node whose pose is given probably has its channels the "
            "other way round. Correct its 'channels', or pass --all."
        )
    posed = moved(rig, {node.name: _pose(node, found[node.name], rig.room) for node in rig.nodes if node.name in found})
    nodes = [mends.mirrored(node) if node.name in mirrored else node for node in posed.nodes]
    return posed.model_copy(update={"nodes": nodes})


def _pose(node: NodeSpec, stance: Stance, room: Room | None) -> Pose:
    """What the node has stays. Adding 0.0 turns -0.0 into 0.0."""
    point = mends.indoors(stance.point.round(3), room) + 0.0
    if not node.position and (outside_m := np.linalg.norm((point - stance.point)[:2])) > MOST_ERROR_M:
        raise InputError(
            f"Node {node.name} sounds {outside_m:.1f} m outside the room. "
            "Check the room's size and the poses that the rig gives, or pass --all."
        )
    yaw_deg = round(stance.yaw_deg, 1) + 0.0 if node.yaw_deg is None and _turns(node) else node.yaw_deg
    return Pose(position=node.position or tuple(point.tolist()), yaw_deg=yaw_deg)

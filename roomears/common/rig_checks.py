"""Whether a rig's lengths and paths can be right. Each ValueError names the likely slip, such as a wrong unit."""

import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path, PureWindowsPath

from roomears.common.limits import MAX_HEIGHT_M, MAX_MIC_REACH_M, MAX_ROOM_M, MIN_MIC_GAP_M, MIN_ROOM_M
from roomears.common.rig_values import (
    USUAL_CEILING_M,
    USUAL_NODE_HEIGHT_M,
    Point,
    as_typed,
    is_on_a_foreign_drive,
    times_off,
    unit_advice,
)

WALL_SLACK_M = 0.05  # a node on a wall may be measured just behind it
_USUAL_REACH_M = 0.05
_USUAL_DISTANCE_M = 3.0
_WIDEST_BOARD_M = 0.5


def is_inside(point: Sequence[float], size: Point) -> bool:
    return all(-WALL_SLACK_M <= at <= side + WALL_SLACK_M for at, side in zip(point, size, strict=False))


def ceiling_over(heights_m: list[float]) -> float:
    return max([USUAL_CEILING_M, *(height_m for height_m in heights_m if height_m <= MAX_HEIGHT_M)])


def check_size(size: Point) -> None:
    if not _is_a_room(size):
        advice = unit_advice(size, lambda own: times_off(min(own), USUAL_CEILING_M) if _is_a_room(own) else math.inf)
        raise ValueError(
            f"each side should be {MIN_ROOM_M:g} to {MAX_ROOM_M:g} metres (found {as_typed(size)}).{advice}"
        )


def check_layout(mics: list[Point], array: str | None) -> None:
    """`array` is the shape that they came from, if any."""
    farthest = max(mics, key=lambda mic: math.hypot(*mic))
    if (reach_m := math.hypot(*farthest)) > MAX_MIC_REACH_M:
        raise ValueError(
            f"a microphone is {reach_m:.3g} m from the node's centre, and the limit is {MAX_MIC_REACH_M:g} m."
            + (f" Check the size and the unit in {array!r}." if array else _advice_for_reach(mics, farthest))
        )
    for first, second in combinations(range(len(mics)), 2):
        if math.dist(mics[first], mics[second]) < MIN_MIC_GAP_M:
            fix = f"Check the size and the unit in {array!r}" if array else "Give each microphone its own place"
            raise ValueError(f"items {first + 1} and {second + 1} are less than 1 mm apart. {fix}.")


def check_position(whose: str, position: Point, size: Point | None) -> None:
    """`size` is the room's, if there is one."""
    typed = as_typed(position)
    if size and not is_inside(typed, size):
        is_far = max(typed) > max(2 * max(size), MAX_HEIGHT_M)
        advice = unit_advice(position, lambda own: 0 if is_far and is_inside(own, size) else math.inf)
        raise ValueError(
            f"{whose}, position: {typed} is outside the room of size {as_typed(size)}."
            + (advice or " Measure it in metres from the corner that is the origin.")
        )
    if not size and len(typed) == 3 and position[2] > MAX_HEIGHT_M:
        raise ValueError(
            f"{whose}, position: {typed} is over {MAX_HEIGHT_M:g} m high, and there is no [room]."
            + unit_advice(position, lambda own: times_off(own[2], USUAL_NODE_HEIGHT_M))
        )


def check_distance(first: tuple[str, Point], second: tuple[str, Point]) -> None:
    distance_m = math.dist(first[1], second[1])
    if distance_m < MIN_MIC_GAP_M:
        raise ValueError(f"nodes {first[0]!r} and {second[0]!r} have the same position. Correct one, or leave it out.")
    if distance_m > MAX_ROOM_M:
        (near, _), (far, position) = sorted([first, second], key=lambda node: math.hypot(*node[1]))
        raise ValueError(
            f"node {far!r}, position: {as_typed(position)} is {distance_m:.0f} m from node {near!r}, and the limit is "
            f"{MAX_ROOM_M:g} m.{unit_advice(position, lambda own: times_off(math.hypot(*own), _USUAL_DISTANCE_M))}"
        )


def check_drives(name: str, paths: list[Path]) -> None:
    for path in filter(is_on_a_foreign_drive, paths):
        raise ValueError(
            f"node {name!r}, file: {path} is on a Windows drive, which this system does not have. "
            f'Write it relative to the rig\'s folder, such as "{PureWindowsPath(str(path)).name}".'
        )


def _is_a_room(size: Sequence[float]) -> bool:
    return all(MIN_ROOM_M <= side <= MAX_ROOM_M for side in size)


def _advice_for_reach(mics: list[Point], farthest: Point) -> str:
    if len(mics) > 1 and all(math.dist(mic, farthest) < _WIDEST_BOARD_M for mic in mics):
        return " These look like places in the room. Write offsets from the centre, and the centre as 'position'."
    advice = unit_advice(farthest, lambda own: times_off(math.hypot(*own), _USUAL_REACH_M))
    return f" It is at {as_typed(farthest)}.{advice} Give far-apart microphones a node each."

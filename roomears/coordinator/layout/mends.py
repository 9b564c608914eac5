"""A node as the sound shows it to be, and in words how that differs from the rig."""

from typing import Any

import numpy as np

from roomears.common.faults import Fault, Kind
from roomears.common.rig import NodeSpec, Point, Room
from roomears.coordinator.layout.order import keeps_shape
from roomears.coordinator.layout.poses import MOVED_M, TURNED_DEG, Finding
from roomears.dsp.adjust import turned
from roomears.dsp.units import Floats

_SAME = 0.03  # of an array's radius


def reordered(node: NodeSpec, used: tuple[int, ...], order: list[int]) -> NodeSpec:
    """`order` is of the microphones `used`, as `OrderCheck` gives it."""
    mics = np.array(node.mics)
    mics[np.take(used, order)] = mics[list(used)]
    return _with_mics(node, mics)


def reposed(node: NodeSpec, typed: NodeSpec, finding: Finding, room: Room | None) -> NodeSpec:
    """Where another order of the channels explains a turn, that is taken, with the yaw that the user `typed`."""
    if finding.position is not None:
        node = node.model_copy(update={"position": tuple(indoors(finding.position.round(2), room).tolist())})
    if finding.yaw_deg is None:
        return node
    mics, hand = np.array(node.mics), np.array(-1.0 if finding.is_mirrored else 1.0)
    seen = turned(mics, np.radians(finding.yaw_deg - (typed.yaw_deg or 0)), hand)
    if (order := _order(np.array(typed.mics), seen, np.radians(TURNED_DEG))) is not None:
        return _with_mics(node, np.array(typed.mics)[order], yaw_deg=typed.yaw_deg)
    return (mirrored(node) if finding.is_mirrored else node).model_copy(update={"yaw_deg": round(finding.yaw_deg, 1)})


def indoors(point: Floats, room: Room | None) -> Floats:
    """The nearest point in the room. A rig that has a node outside it does not load."""
    return point.clip(0, room.size) if room else point


def mirrored(node: NodeSpec) -> NodeSpec:
    """With its own y turned over."""
    mics = np.array(node.mics)
    order = _order(mics, image := mics * [1, -1, 1], _SAME)
    return _with_mics(node, image if order is None else mics[order])


def has_shape(node: NodeSpec, mics: list[Point] | None) -> bool:
    """Whether these could be its microphones once mended: in any order, and perhaps mirrored."""
    if not mics or not node.mics or len(mics) != len(node.mics):
        return False
    images = (np.array(node.mics) * [1, hand, 1] for hand in (1, -1))
    return len(mics) == 1 or any(_order(image, np.array(mics), _SAME) is not None for image in images)


def rewired(typed: NodeSpec, node: NodeSpec) -> NodeSpec:
    """The mended node, as its user would write it."""
    if node.mics == typed.mics or (channels := channels_for(typed, node)) is None:
        return node
    return typed.model_copy(update={"channels": channels, "position": node.position, "yaw_deg": node.yaw_deg})


def channels_for(typed: NodeSpec, node: NodeSpec) -> list[int] | None:
    """The `channels` with which the typed microphones would be the node's. None if no order gives that."""
    order = _order(np.array(typed.mics), np.array(node.mics), _SAME)
    return None if order is None else np.take(_channels(typed), np.argsort(order)).tolist()


def of_order(typed: NodeSpec, node: NodeSpec) -> list[Fault]:
    """How their microphones differ, if they do."""
    return [_of_channels(typed, node)] if node.mics != typed.mics else []


def differences(typed: NodeSpec, node: NodeSpec) -> list[Fault]:
    faults = of_order(typed, node)
    said, fixes = [], []
    if (
        node.position
        and typed.position
        and (apart_m := np.linalg.norm(np.subtract(node.position, typed.position)[:2])) > MOVED_M / 2
    ):
        said.append(f"{apart_m:.1f} m from its position")
        fixes.append(f"position = {list(node.position)}")
    if node.yaw_deg is not None and typed.yaw_deg is not None and node.yaw_deg != typed.yaw_deg:
        said.append(f"turned {abs((node.yaw_deg - typed.yaw_deg + 180) % 360 - 180):.0f}° from its yaw")
        fixes.append(f"yaw_deg = {node.yaw_deg:g}")
    if said:
        what = f"it sounds {' and '.join(said)} in the rig"
        fix = f"Measure it again, or write {' and '.join(fixes)}."
        faults.append(Fault(kind="pose", node=typed.name, what=what, done="was taken to be so", fix=fix))
    return faults


def undecided(finding: Finding) -> Fault:
    return Fault(
        kind="pose",
        node=finding.node,
        what=f"its pose or order of channels disagrees with the sound, or else {' or '.join(finding.rivals)}'s does",
        fix="Measure them again. Speech from more places would tell which.",
    )


def _of_channels(typed: NodeSpec, node: NodeSpec) -> Fault:
    mics, channels = np.array(typed.mics), _channels(typed)
    if (order := _order(mics, np.array(node.mics), _SAME)) is None:
        fix = "Check that it is not upside down, and that its microphones' x and y are not exchanged."
        what = "its microphones are the mirror image of the rig's"
        return Fault(
            kind="mirrored", node=typed.name, channels=tuple(channels), what=what, done="were turned over", fix=fix
        )
    wrong = [channels[mic] for mic, place in enumerate(order) if mic != place]
    kind, fix = _kind(mics, order), f"In the rig, write channels = {channels_for(typed, node)}"
    listed = f"channels {', '.join(map(str, wrong[:-1]))} and {wrong[-1]}"
    what = {
        "swapped": f"{listed} are {'swapped' if len(wrong) == 2 else 'out of order'}",
        "mirrored": f"its channels run the other way round ({listed} are swapped)",
        "rotated": f"{listed} are rotated",
    }[kind]
    if kind == "rotated" or len(mics) == 2:
        mic = channels.index(wrong[0])
        (x, y, _), (to_x, to_y, _) = (mics - mics.mean(axis=0))[[mic, order[mic]]]
        yaw_deg = (typed.yaw_deg or 0) + np.angle(complex(to_x, to_y) / complex(x, y), deg=True)
        fix += f". If it is the array that is turned, write yaw_deg = {(yaw_deg + 180) % 360 - 180:.0f} instead"
    elif typed.position is None or typed.yaw_deg is None:
        fix += ". With no pose, that may leave its bearings turned or mirrored, so check them"
    return Fault(kind=kind, node=typed.name, channels=tuple(wrong), what=what, done="were put in order", fix=f"{fix}.")


def _channels(node: NodeSpec) -> list[int]:
    return node.channels or node.microphone_channels(len(node.mics or ()) + len(node.reference_channels))


def _kind(mics: Floats, order: list[int]) -> Kind:
    if len(mics) == 2 or not keeps_shape(mics, order):
        return "swapped"
    flat = (mics - mics.mean(axis=0))[:, :2]
    return "rotated" if np.linalg.det(flat[order].T @ flat) > 1e-4 * np.square(flat).sum() ** 2 else "mirrored"


def _order(layout: Floats, mics: Floats, within: float) -> list[int] | None:
    """Which of the layout's each of `mics` is, if they all lie on it, to within this part of its radius."""
    layout, mics = layout - layout.mean(axis=0), mics - mics.mean(axis=0)
    apart_m = np.linalg.norm(mics[:, None] - layout, axis=-1)
    order = apart_m.argmin(axis=1).tolist()
    fits = len(set(order)) == len(order) and apart_m.min(axis=1).max() < within * np.linalg.norm(layout, axis=1).max()
    return order if fits else None


def _with_mics(node: NodeSpec, mics: Floats, **more: Any) -> NodeSpec:
    """It is no longer its preset, so all that the preset gave is said outright."""
    keys = {"channels": node.channels, "reference_channels": node.reference_channels}
    return node.model_copy(
        update={"array": None, "mics": [tuple(mic) for mic in (mics + 0.0).tolist()], **keys, **more}
    )

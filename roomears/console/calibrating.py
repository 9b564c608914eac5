"""Poses from sound, as a draft for the page."""

from roomears.common.rig import Rig
from roomears.common.soundings import Sounding
from roomears.console.api import Calibrated, Layout, Placing


def calibrated(rig: Rig, soundings: list[Sounding]) -> Calibrated:
    """It finds the poses that are missing, or else all."""
    from roomears.coordinator.layout import calibration, mends
    from roomears.coordinator.layout.frames import laid_over

    if calibration.wanted(rig):
        found = calibration.calibrate(rig, soundings)
    else:
        found = laid_over(calibration.calibrate(calibration.without_poses(rig), soundings), rig)
    lines, poses = [f"Node {name} was not placed: {why}." for name, why in found.left.items()], {}
    for typed, node in zip(rig.nodes, found.rig.nodes, strict=True):
        # Such a node's yaw would be wrong until the file is mended.
        lines += [f"Node {node.name} was not placed: {own.what}. {own.fix}" for own in mends.of_order(typed, node)]
        is_placed = node.mics == typed.mics and node.name not in found.left
        if is_placed or not found.keeps_frame:
            poses[node.name] = Placing(position=node.position, yaw_deg=node.yaw_deg) if is_placed else Placing()
    worst_m = max(stance.region.major_m for stance in found.found.values())
    head = f"Placed from speech at {found.places} places, to within {100 * worst_m:.0f} cm. Save the rig to keep this."
    if drops_room := rig.room is not None and found.rig.room is None:
        lines.append("The sound does not say where the walls are, so they are left out.")
    return Calibrated(layout=Layout(poses=poses, drops_room=drops_room), lines=[head, *found.warnings, *lines])

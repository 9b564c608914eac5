"""Lays a calibration over the poses that a rig had, so that its room still holds."""

from dataclasses import replace

import numpy as np

from roomears.common.errors import InputError
from roomears.common.rig import Rig
from roomears.common.rig_file import Pose, moved
from roomears.coordinator.layout.calibration import Calibration


def laid_over(found: Calibration, old: Rig) -> Calibration:
    """Turned and moved to fit the old positions best. With fewer than two, or outside the room, it stays as it is."""
    pairs = [(own.position, was.position) for own, was in zip(found.rig.nodes, old.nodes, strict=True)]
    if len(pairs := [pair for pair in pairs if None not in pair]) < 2:
        return found
    ours, theirs = np.array(pairs).swapaxes(0, 1)
    flat = [(own - own.mean(axis=0))[:, :2] @ [1, 1j] for own in (ours, theirs)]
    turn, poses = np.angle(np.vdot(*flat)), {}
    for node in (node for node in found.rig.nodes if node.position):
        x, y, z = np.subtract(node.position or (), ours.mean(axis=0))
        place = complex(x, y) * np.exp(1j * turn)
        position = (theirs.mean(axis=0) + np.array([place.real, place.imag, z])).round(3).tolist()
        yaw_deg = None if node.yaw_deg is None else round((node.yaw_deg + np.degrees(turn) + 180) % 360 - 180, 1)
        poses[node.name] = Pose(position=position, yaw_deg=yaw_deg)
    try:
        return replace(found, rig=moved(found.rig.model_copy(update={"room": old.room}), poses), keeps_frame=True)
    except InputError:
        return found

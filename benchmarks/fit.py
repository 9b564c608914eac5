"""How far a calibrated rig is from the truth."""

import numpy as np

from roomears.common.rig import Rig


def pose_errors(found: Rig, true: Rig, rigid_fit: bool = True) -> tuple[float, float]:
    """The mean over the placed nodes: in metres seen from above, and in degrees of yaw."""
    pairs = [(own, other) for own, other in zip(found.nodes, true.nodes, strict=True) if own.position]
    ours, theirs = np.array([[complex(*(node.position or ())[:2]) for node in pair] for pair in pairs]).T
    turn = 1 + 0j
    if rigid_fit:
        ours, theirs = ours - ours.mean(), theirs - theirs.mean()
        turn = complex(np.exp(1j * np.angle(np.vdot(ours, theirs))))
    yaws = np.radians([own.yaw_deg - (other.yaw_deg or 0) for own, other in pairs if own.yaw_deg is not None])
    return float(abs(ours * turn - theirs).mean()), float(abs(np.angle(turn * np.exp(1j * yaws), deg=True)).mean())

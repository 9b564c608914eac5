"""The page's layouts, applied to a rig."""

from roomears.common.rig import NodeSpec, Rig
from roomears.common.rig_file import Pose, moved
from roomears.console.api import Layout


def laid_out(rig: Rig, layout: Layout) -> Rig:
    """An `InputError` says why the layout cannot be."""
    poses = {name: Pose(position=own.position, yaw_deg=own.yaw_deg) for name, own in layout.poses.items()}
    return moved(rig.model_copy(update={"room": None}) if layout.drops_room else rig, poses, layout.room_size)


def placed_as(rig: Rig, other: Rig) -> Rig:
    """The rig with the other's room and poses, and its microphones where this has none."""
    others = {node.name: node for node in other.nodes}

    def placed(node: NodeSpec) -> NodeSpec:
        own = others.get(node.name, node)
        return node.model_copy(update={"position": own.position, "yaw_deg": own.yaw_deg, "mics": node.mics or own.mics})

    if not any(node.name in others for node in rig.nodes):
        return rig
    return rig.model_copy(update={"room": other.room, "nodes": [placed(node) for node in rig.nodes]})

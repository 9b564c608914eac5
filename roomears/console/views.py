"""The parts of a state that a result and a live network build alike."""

from collections.abc import Mapping

from roomears.common.edits import Edits, Merge
from roomears.common.manifest import TalkerEntry
from roomears.common.rig import NodeSpec
from roomears.common.updates import LiveTalker
from roomears.console.api import NodeView, TalkerView


def node_view(spec: NodeSpec, figures: Mapping[str, object], **more: object) -> NodeView:
    pose = {"name": spec.name, "position": spec.position, "yaw_deg": spec.yaw_deg, "mics": spec.mics}
    return NodeView.model_validate({**figures, **pose, **more})


def talker_view(
    talker: TalkerEntry | LiveTalker, name: str, owners: Mapping[int, int], speaking: bool = False
) -> TalkerView:
    return TalkerView(
        id=talker.id,
        name=name,
        merged=sorted(merged for merged, owner in owners.items() if owner == talker.id),
        position=talker.position,
        uncertainty=talker.uncertainty,
        bearings_deg=talker.bearings_deg,
        speaking=speaking,
    )


def last_step(edits: Edits) -> str:
    """What an undo would take back."""
    if not edits.steps:
        return ""
    step, names = edits.steps[-1], edits.undone().names

    def called(talker: int) -> str:
        return names.get(talker) or f"talker {talker}"

    if isinstance(step, Merge):
        return f"Merge {called(step.talker)} into {called(step.into)}"
    return f"Rename {called(step.talker)} to {step.name or f'talker {step.talker}'}"

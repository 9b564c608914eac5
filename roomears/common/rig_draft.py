"""A first rig, as commented TOML. What is not known is left as a comment, and never guessed."""

from dataclasses import dataclass, field

from roomears.common.presets import BOARDS, Preset
from roomears.common.tomltext import inline

SCHEMA_NAME = "rig.schema.json"

_HEAD = f"""\
#:schema ./{SCHEMA_NAME}

# A roomears rig. Lengths are in metres, angles in degrees anticlockwise from +x seen from above, and z is up.
# Channels count from 0. Remove the # from a line to use it.
#
# As it is, it gives each talker's track and turns. For their positions too:
#   1. Give each node its 'array' or its 'mics'.
#   2. Measure each node's position and yaw_deg, or have them found from a minute of speech:
#        {{calibrate}}

# [room]
# size = [6.0, 5.0, 2.7]  # one corner is the origin
"""
_POSE = [
    "# position = [1.0, 1.0, 1.0]  # its centre; [x, y] if you do not know its height",
    "# yaw_deg = 0  # how far its own +x is turned from the room's",
]
_LOUDSPEAKER = [
    "# If a loudspeaker plays, give its signal as a node's 'reference_channels', or as a file or a device of its own:",
    "# [[loudspeaker]]",
    '# name = "television"',
    '# file = "television.wav"',
]


@dataclass
class NodeDraft:
    """`channels` is how many its recording has, if that is known. `remark` says where it was found."""

    name: str
    remark: str
    files: list[str] = field(default_factory=list)
    channels: int | None = None
    preset: Preset | None = None
    is_loudspeaker: bool = False

    @property
    def has_only_microphones(self) -> bool:
        """Whether the preset's other channels seem to have been taken out of the recording."""
        return bool(self.preset and self.channels == len(self.preset.mics) and not self.preset.fits(self.channels))

    def takes(self, preset: Preset) -> bool:
        return self.channels in (None, len(preset.mics)) or preset.fits(self.channels or 0)

    def suggestions(self) -> list[str]:
        """The boards that give so many channels."""
        return [name for name, board in BOARDS.items() if self.channels in (None, board.stream)]


def draft_text(nodes: list[NodeDraft], calibrate: str) -> str:
    """`calibrate` is the command that finds the poses."""
    arrays = [["[[node]]", *_recording(own), *_layout(own), *_POSE] for own in nodes if not own.is_loudspeaker]
    loudspeakers = [["[[loudspeaker]]", *_recording(own)] for own in nodes if own.is_loudspeaker]
    tables = ["\n".join([*lines, ""]) for lines in arrays + (loudspeakers or [_LOUDSPEAKER])]
    return "\n".join([_HEAD.format(calibrate=calibrate), *tables])


def _recording(node: NodeDraft) -> list[str]:
    name = f"name = {inline(node.name)}"
    if not node.files:
        return [f"{name}  # {node.remark}", '# device = "NAME"  # from `roomears devices`, in place of its --device']
    if len(node.files) == 1:
        return [name, f"file = {inline(node.files[0])}  # {node.remark}"]
    listed = [f"    {inline(file)}," for file in node.files]
    return [
        name,
        f"files = [  # {node.remark}; taken as one array, by their names and their equal length",
        *listed,
        "]",
    ]


def _layout(node: NodeDraft) -> list[str]:
    if node.preset:
        lines = [f"array = {inline(node.preset.name)}"]
        if node.has_only_microphones:
            why = f"the array gives {node.preset.stream} channels: check that these are its microphones, in order"
            lines.append(f"channels = {list(range(len(node.preset.mics)))}  # {why}")
            lines += ["reference_channels = []"] * bool(node.preset.playback and not node.preset.first)
        return lines
    if node.channels == 1:
        return ["mics = [[0, 0, 0]]"]
    count = node.channels or 4
    shapes = [f"circle-{count}-radius-32mm"] * (count > 2) + [f"line-{count}-spacing-40mm"]
    return [
        "# Which array is it? Use one of these lines, with your own sizes:",
        *(f"# array = {inline(name)}" for name in [*node.suggestions(), *shapes]),
        "# mics = [[0.03, 0, 0], [-0.03, 0, 0]]  # each microphone from the centre, in the order of the channels",
        "# channels = [0, 1]  # only if not every channel is a microphone",
    ]

"""The rig: the room, the nodes in it, and where each node's microphones are. Metres and degrees; z is up."""

import math
import os
import unicodedata
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)

from roomears.common import rig_checks
from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS, MAX_NAME_LENGTH, MAX_NODES, MAX_REFERENCES, MAX_ROOM_M
from roomears.common.presets import Preset, board_with, preset_named
from roomears.common.rig_tables import Input, LoudspeakerSpec, Table, check_listed, repeated
from roomears.common.rig_values import (
    USUAL_NODE_HEIGHT_M,
    Channel,
    Flat,
    Name,
    Number,
    Offset,
    Point,
    Position,
    Size,
    counted,
    plain_name,
)
from roomears.common.tomlfile import load_toml

__all__ = [
    "MAX_MICS",
    "MAX_NAME_LENGTH",
    "MAX_NODES",
    "MAX_ROOM_M",
    "LoudspeakerSpec",
    "Mics",
    "Name",
    "NodeSpec",
    "Number",
    "Point",
    "Rig",
    "Room",
    "checked_name",
    "load_rig",
]

Mics = Annotated[list[Offset], counted(MAX_MICS, "microphones")]


class Room(Table):
    """A box with one corner at the origin."""

    size: Size = Field(description="The sides along x, y and z, in metres. The height may be left out.")

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: Point) -> Point:
        rig_checks.check_size(size)
        return size

    def holds(self, point: Point) -> bool:
        """Whether the point lies in the room or on its walls."""
        return rig_checks.is_inside(point, self.size)


class NodeSpec(Input):
    """One array: microphones that share a clock."""

    _KEYS_FROM_PRESET: ClassVar[tuple[str, ...]] = ("mics", "channels", "reference_channels")

    position: Position | None = Field(
        default=None, description="Its centre in the room, in metres: [x, y, z], or [x, y] if the height is unknown."
    )
    yaw_deg: Number | None = Field(
        default=None, description="How far its own +x is turned from the room's, anticlockwise seen from above."
    )
    array: str | None = Field(
        default=None, description="In place of mics: a board's name, or a shape such as circle-6-radius-46mm."
    )
    mics: Mics | None = Field(
        default=None, description="Each microphone's [x, y, z] or [x, y] from the centre, in metres, in its own frame."
    )
    channels: Annotated[list[Channel], counted(MAX_MICS, "channels")] | None = Field(
        default=None, description="The channel of each microphone, counted from 0."
    )
    reference_channels: list[Channel] = Field(
        default_factory=list, description="The channels that carry a loudspeaker's signal. Its echo is cancelled."
    )

    @property
    def has_height(self) -> bool:
        """False with no position, and if it was given as (x, y): its z is then only assumed."""
        return self.position is not None and not isinstance(self.position, Flat)

    @property
    def preset(self) -> Preset | None:
        """What is known of its array, such as which channels are processed. A board is also known by its `mics`."""
        return preset_named(self.array) if self.array else board_with(self.mics)

    @property
    def least_channels(self) -> int | None:
        """How many its file or its device must have, if the rig tells."""
        listed = [*(self.channels or []), *self.reference_channels]
        counted = len(self.mics) + len(self.reference_channels) if self.mics else 0
        return max(max(listed, default=-1) + 1, counted) or None

    def processed_channels(self, available: int) -> list[int]:
        """Those that carry the board's own beams, if a file or a device of so many channels is its whole stream."""
        return list(preset.processed) if (preset := self.preset) and preset.stream == available else []

    def offsets(self) -> NDArray[np.float64] | None:
        """The microphones from the centre, (mic, 3), in the room's frame; in the node's own if it has no yaw."""
        if self.mics is None:
            return None
        yaw = math.radians(self.yaw_deg or 0.0)
        turn = np.array([[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])
        return np.asarray(np.array(self.mics) @ turn.T, np.float64)

    def microphone_channels(self, available: int) -> list[int]:
        """Which of a file's or a device's channels are the microphones. ValueError says why they do not fit."""
        has, reference = f"has {available} channel{'s' * (available != 1)}", self.reference_channels
        if preset := self._misfit_preset(available):
            raise ValueError(f"{has}, {preset.misfit(available)}")
        check_listed("channels", self.channels or [], available)
        check_listed("reference_channels", reference, available)
        channels = self.channels or [index for index in range(available) if index not in reference]
        if self.mics and len(self.mics) != len(channels):
            besides = f" besides {len(reference)} for reference" if reference else ""
            check = f"Check {'files' if self.files else 'file' if self.file else 'device'!r}"
            fix = "Say which are microphones with channels = [...]" if len(channels) > len(self.mics) else check
            raise ValueError(
                f"{has}, but {self._layout_key} lists {len(self.mics)}{besides}. {fix}, or correct {self._layout_key}."
            )
        if reference and not channels:
            raise ValueError(f"{has}, and none is a microphone. Put a reference alone under [[loudspeaker]].")
        if not 0 < len(channels) <= MAX_MICS:
            raise ValueError(
                f"{has}, and a node takes 1 to {MAX_MICS} microphones. Choose them with a rig's 'channels'."
            )
        return list(channels)

    @property
    def _layout_key(self) -> str:
        return "'array'" if self.array else "'mics'"

    def _misfit_preset(self, available: int) -> Preset | None:
        """The preset, if its own channel map is in use and so many channels cannot be its stream."""
        preset = self.preset
        if preset is None or preset.fits(available):
            return None
        if self.array and not self.model_fields_set & {"channels", "reference_channels"}:
            return preset
        is_its_map = self.channels == preset.channels and self.reference_channels == list(preset.playback)
        return preset if is_its_map and available < (self.least_channels or 0) else None

    @model_validator(mode="wrap")
    @classmethod
    def _expand_preset(cls, table: Any, check: ModelWrapValidatorHandler[Self]) -> Self:
        """What the preset gives counts as unset, so that it is not written back into a rig file."""
        if not isinstance(table, dict) or not isinstance(table.get("array"), str):
            return check(table)
        if table.get("mics") is not None:
            raise ValueError("has both 'array' and 'mics'. Keep one.")
        try:
            keys = preset_named(table["array"]).rig_keys(table.get("channels"))
        except ValueError:
            return check(table)  # which names the key
        given = {key: keys[key] for key in cls._KEYS_FROM_PRESET if key in keys and table.get(key) is None}
        node = check(table | given)
        node.model_fields_set.difference_update(given)
        return node

    @field_validator("array")
    @classmethod
    def _check_array(cls, array: str | None) -> str | None:
        return None if array is None else preset_named(array).name

    @field_validator("mics")
    @classmethod
    def _check_mics(cls, mics: list[Point] | None, info: ValidationInfo) -> list[Point] | None:
        if mics is not None:
            rig_checks.check_layout(mics, info.data.get("array"))
        return mics

    @model_validator(mode="after")
    def _check_channel_map(self) -> Self:
        if (twice := repeated([*(self.channels or []), *self.reference_channels])) is not None:
            raise ValueError(
                f"channel {twice} is listed twice in 'channels' and 'reference_channels'. "
                "Each is one microphone or one reference."
            )
        if self.mics and self.channels and len(self.mics) != len(self.channels):
            raise ValueError(
                f"{self._layout_key} lists {len(self.mics)} and 'channels' lists {len(self.channels)}. "
                "Give one channel for each microphone."
            )
        return self


class Rig(Table):
    """All the nodes. The first one's clock is the timeline's."""

    room: Room | None = None
    nodes: list[NodeSpec] = Field(validation_alias="node", serialization_alias="node")
    loudspeakers: list[LoudspeakerSpec] = Field(
        default=[], max_length=MAX_REFERENCES, validation_alias="loudspeaker", serialization_alias="loudspeaker"
    )

    @model_validator(mode="before")
    @classmethod
    def _require_nodes(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.keys() <= {"room", "loudspeaker"}:
            raise ValueError("no nodes. Add a [[node]] table, with a name and a file or a device, for each array.")
        return table

    _count_nodes = field_validator("nodes", mode="before")(counted(MAX_NODES, "nodes").func)

    @field_validator("nodes")
    @classmethod
    def _check_names(cls, nodes: list[NodeSpec]) -> list[NodeSpec]:
        if (twice := repeated(unicodedata.normalize("NFC", node.name) for node in nodes)) is not None:
            raise ValueError(f"two nodes are named {twice!r}. Give each its own 'name'.")
        return nodes

    @model_validator(mode="after")
    def _check_loudspeakers(self) -> Self:
        names = (unicodedata.normalize("NFC", own.name) for own in (*self.nodes, *self.loudspeakers))
        if (twice := repeated(names)) is not None:
            raise ValueError(f"loudspeaker {twice!r}: another table has that name. Give each its own 'name'.")
        return self

    @model_validator(mode="after")
    def _check_positions(self) -> Self:
        self._assume_heights()
        placed = {node.name: node.position for node in self.nodes if node.position is not None}
        for name, position in placed.items():
            if self.room:
                rig_checks.check_position(f"node {name!r}", position, self.room.size)
        for first, second in combinations(placed.items(), 2):
            rig_checks.check_distance(first, second)
        return self

    def _assume_heights(self) -> None:
        """A node of unknown height is as high as the others, and an unknown ceiling is above them all."""
        heights = [node.position[2] for node in self.nodes if node.position and node.has_height]
        if self.room and isinstance(self.room.size, Flat):
            size = _at_height(self.room.size, rig_checks.ceiling_over(heights))
            vars(self)["room"] = self.room.model_copy(update={"size": size})
        usual_m = min(USUAL_NODE_HEIGHT_M, self.room.size[2] / 2) if self.room else USUAL_NODE_HEIGHT_M
        for at, node in enumerate(self.nodes):
            if isinstance(node.position, Flat):
                position = _at_height(node.position, round(fmean(heights), 3) if heights else usual_m)
                self.nodes[at] = node.model_copy(update={"position": position})


def load_rig(path: str | os.PathLike[str]) -> Rig:
    """The rig in this file, with all `paths` made absolute."""
    rig = load_toml(path, Rig)
    try:
        for node in rig.nodes:
            if node.position and not rig.room:
                rig_checks.check_position(f"node {node.name!r}", node.position, None)
        for own in (*rig.nodes, *rig.loudspeakers):
            if not own.device:
                rig_checks.check_drives(own.name, own.paths)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    folder = Path(path).absolute().parent
    return rig.model_copy(
        update={key: [own.in_folder(folder) for own in getattr(rig, key)] for key in ("nodes", "loudspeakers")}
    )


def checked_name(name: str, whose: str = "node") -> str:
    """A name from the command line."""
    try:
        return plain_name(name)
    except ValueError as error:
        raise InputError(f"The {whose}'s name {name!r} {error}") from None


def _at_height(point: Point, z_m: float) -> Flat:
    return Flat((point[0], point[1], z_m))

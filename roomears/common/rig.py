"""The rig: the room, the nodes in it, and where each node's microphones are. Metres and degrees; z is up."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sized
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from roomears.common.errors import InputError
from roomears.common.tomlfile import load_toml
from roomears.common.tomltext import AS_TYPED

MAX_NODES = 64
MAX_MICS = 32
MAX_NAME_LENGTH = 64
MAX_MIC_REACH_M = 1.5  # admits a wide pair, and catches even a small array written in centimetres
MIN_MIC_GAP_M = 0.001
MIN_ROOM_M = 0.5
MAX_ROOM_M = 100.0
WALL_SLACK_M = 0.05  # a node on a wall may be measured just behind it

# Paths would be wrong on any other machine, and would tell of the user's folders.
_ONLY_IN_RIG_FILES = ("file", "files")

UNSUPPORTED_KEYS = {
    "array": "'array' presets are not supported. List the microphones: mics = [[x, y, z], ...], in metres.",
}


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false.")
    return value


def _three_numbers(value: object) -> object:
    if isinstance(value, str) or not isinstance(value, Sized):
        raise ValueError(f"should be a list of three numbers, [x, y, z] (found {value!r}).")
    if len(value) != 3:
        raise ValueError(f"should be three numbers, [x, y, z], with points for decimals (found {len(value)}).")
    return value


def _plain_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or _has_controls(name):
        raise ValueError(f"should be 1 to {MAX_NAME_LENGTH} characters, with no control characters.")
    return name


def _file_name(file: object) -> object:
    if not isinstance(file, str | os.PathLike) or file == "":
        raise ValueError('should be the name of an audio file, in quotes, such as "n1.wav".')
    if isinstance(file, str) and _has_controls(file):  # TOML reads the \n of "takes\n1.wav" as a line break
        raise ValueError(f"{file!r} holds a control character. Write paths with /, not \\.")
    return file


File = Annotated[Path, BeforeValidator(_file_name)]
Name = Annotated[str, AfterValidator(_plain_name)]
Number = Annotated[FiniteFloat, BeforeValidator(_not_a_flag)]
Point = Annotated[tuple[Number, Number, Number], BeforeValidator(_three_numbers)]
Channel = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, coerce_numbers_to_str=True)


class Room(_Table):
    """A box with one corner at the origin."""

    size: Point

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: Point) -> Point:
        if not all(MIN_ROOM_M <= side <= MAX_ROOM_M for side in size):
            raise ValueError(f"each side should be {MIN_ROOM_M:g} to {MAX_ROOM_M:g} metres (found {list(size)}).")
        return size

    def holds(self, point: Point) -> bool:
        """Whether the point lies in the room or on its walls."""
        return all(-WALL_SLACK_M <= at <= side + WALL_SLACK_M for at, side in zip(point, self.size, strict=True))


class NodeSpec(_Table):
    """One array: microphones that share a clock."""

    name: Name
    file: File | None = None
    files: list[File] | None = None
    device: str | None = Field(default=None, min_length=1, max_length=256)
    position: Point | None = None
    yaw_deg: Number | None = None
    mics: list[Point] | None = None
    channels: list[Channel] | None = None
    reference_channels: list[Channel] = Field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        """Its recording: one file, or several whose channels follow one another. Empty if it has none."""
        return list(self.files or ([self.file] if self.file else []))

    def in_folder(self, folder: Path) -> Self:
        """The same node, with its paths counted from that folder."""
        if self.files:
            return self.model_copy(update={"files": [folder / file for file in self.files]})
        return self.model_copy(update={"file": folder / self.file}) if self.file else self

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
        for key, listed in (("channels", self.channels or []), ("reference_channels", reference)):
            if listed and max(listed) >= available:
                raise ValueError(
                    f"{has}, but {key!r} asks for channel {max(listed)}. "
                    f"Channels count from 0, so the last is {available - 1}."
                )
        channels = self.channels or [index for index in range(available) if index not in reference]
        if self.mics and len(self.mics) != len(channels):
            besides = f" besides {len(reference)} for reference" if reference else ""
            check = f"Check {'files' if self.files else 'file' if self.file else 'device'!r}"
            fix = "Say which are microphones with channels = [...]" if len(channels) > len(self.mics) else check
            raise ValueError(f"{has}, but 'mics' lists {len(self.mics)}{besides}. {fix}, or correct 'mics'.")
        if not 0 < len(channels) <= MAX_MICS:
            raise ValueError(
                f"{has}, and a node takes 1 to {MAX_MICS} microphones. Choose them with a rig's 'channels'."
            )
        return list(channels)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsupported_keys(cls, table: Any) -> Any:
        for key, advice in UNSUPPORTED_KEYS.items():
            if isinstance(table, dict) and key in table:
                raise ValueError(advice)
        return table

    @model_serializer(mode="wrap")
    def _portable(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        """Results and messages get no paths. Only `to_toml` does."""
        table: dict[str, Any] = dump(self)
        if info.context == AS_TYPED:
            return table
        return {key: value for key, value in table.items() if key not in _ONLY_IN_RIG_FILES}

    @model_validator(mode="before")
    @classmethod
    def _sort_files(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = [table[key] for key in ("file", "files") if table.get(key) is not None]
        if len(given) > 1:
            raise ValueError("has both 'file' and 'files'. Keep one.")
        if not given:
            return table
        rest = {key: value for key, value in table.items() if key not in ("file", "files")}
        return rest | {"files" if isinstance(given[0], list | tuple) else "file": given[0]}

    @field_validator("files")
    @classmethod
    def _check_files(cls, files: list[Path] | None) -> list[Path] | None:
        if files is not None:
            _check_count(files, 2 * MAX_MICS, "files")
            if (twice := _repeated(files)) is not None:
                raise ValueError(f"{str(twice)!r} is listed twice. Give each microphone its own file.")
        return files

    @field_validator("mics")
    @classmethod
    def _check_mics(cls, mics: list[Point] | None) -> list[Point] | None:
        if mics is not None:
            _check_count(mics, MAX_MICS, "microphones")
            _check_layout(mics)
        return mics

    @field_validator("channels")
    @classmethod
    def _check_channels(cls, channels: list[int] | None) -> list[int] | None:
        if channels is not None:
            _check_count(channels, MAX_MICS, "channels")
        return channels

    @model_validator(mode="after")
    def _check_channel_map(self) -> Self:
        if (twice := _repeated([*(self.channels or []), *self.reference_channels])) is not None:
            raise ValueError(f"channel {twice} is listed twice. Each is one microphone or one reference.")
        if self.mics and self.channels and len(self.mics) != len(self.channels):
            raise ValueError(
                f"'mics' lists {len(self.mics)} and 'channels' lists {len(self.channels)}. "
                "Give one channel for each microphone."
            )
        return self


class Rig(_Table):
    """All the nodes. The first one's clock is the timeline's."""

    room: Room | None = None
    nodes: list[NodeSpec] = Field(validation_alias="node", serialization_alias="node")

    @model_validator(mode="before")
    @classmethod
    def _require_nodes(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.keys() <= {"room"}:
            raise ValueError("no nodes. Add a [[node]] table, with a name and a file or a device, for each array.")
        return table

    @field_validator("nodes")
    @classmethod
    def _check_nodes(cls, nodes: list[NodeSpec]) -> list[NodeSpec]:
        _check_count(nodes, MAX_NODES, "nodes")
        if (twice := _repeated(node.name for node in nodes)) is not None:
            raise ValueError(f"two nodes are named {twice!r}. Give each its own name.")
        return nodes

    @model_validator(mode="after")
    def _check_positions(self) -> Self:
        placed = {node.name: node.position for node in self.nodes if node.position is not None}
        for name, position in placed.items():
            if self.room and not self.room.holds(position):
                raise ValueError(
                    f"node {name!r}, position: {list(position)} is outside the room of size {list(self.room.size)}. "
                    "Measure it in metres from the corner that is the origin."
                )
        for first, second in combinations(placed, 2):
            _check_distance(first, second, math.dist(placed[first], placed[second]))
        return self


def load_rig(path: str | os.PathLike[str]) -> Rig:
    """The rig in this file, with each node's `paths` made absolute."""
    rig = load_toml(path, Rig)
    folder = Path(path).absolute().parent
    return rig.model_copy(update={"nodes": [node.in_folder(folder) for node in rig.nodes]})


def checked_name(name: str) -> str:
    """A node's name from the command line."""
    try:
        return _plain_name(name)
    except ValueError as error:
        raise InputError(f"The node's name {name!r} {error}") from None


def _check_count(items: Sized, most: int, what: str) -> None:
    if not 0 < len(items) <= most:
        raise ValueError(f"should list 1 to {most} {what} (found {len(items)}).")


def _check_layout(mics: list[Point]) -> None:
    reach = max(math.hypot(*mic) for mic in mics)
    if reach > MAX_MIC_REACH_M:
        raise ValueError(
            f"a microphone is {reach:.3g} m from the node's centre, and the limit is {MAX_MIC_REACH_M:g} m. "
            "Write offsets from the centre in metres (32 mm is 0.032); give far-apart microphones a node each."
        )
    for first, second in combinations(range(len(mics)), 2):
        if math.dist(mics[first], mics[second]) < MIN_MIC_GAP_M:
            raise ValueError(
                f"items {first + 1} and {second + 1} are less than 1 mm apart. Give each microphone its own place."
            )


def _check_distance(first: str, second: str, distance_m: float) -> None:
    if distance_m < MIN_MIC_GAP_M:
        raise ValueError(f"nodes {first!r} and {second!r} have the same position. Correct one, or leave it out.")
    if distance_m > MAX_ROOM_M:
        raise ValueError(
            f"nodes {first!r} and {second!r} are {distance_m:.0f} m apart, and the limit is {MAX_ROOM_M:g} m. "
            "Write each position in metres."
        )


def _repeated(items: Iterable[Hashable]) -> Hashable | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)


def _has_controls(text: str) -> bool:
    return any(unicodedata.category(character) in ("Cc", "Cs") for character in text)

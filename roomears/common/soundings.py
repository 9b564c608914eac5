"""What the sound says of a room's layout. It assumes no pose, so it serves any rig with the same microphones."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter

from roomears.common.errors import InputError
from roomears.common.messages import Record
from roomears.common.rig import MAX_MICS, MAX_NODES, Name, NodeSpec, Rig, Room

MOST_PLACES = 24

Metres = Annotated[float, Field(ge=-1e4, le=1e4)]
Error = Annotated[float, Field(ge=1e-5, le=1e4)]


class Sounding(Record):
    """How sound from one place, where `talker` was, arrives at some of a node's microphones.

    `paths_m` is how much further it goes to each than to them all on average. Unless `is_direct`, the floor's and the
    ceiling's echoes are mixed in, which shrinks them. `range_m` is the distance, plus one unknown for the place and
    one for the node's clock.
    """

    place: NonNegativeInt
    talker: int
    node: Name
    mics: tuple[NonNegativeInt, ...] = Field(min_length=1, max_length=MAX_MICS)
    paths_m: tuple[Metres, ...] = Field(min_length=1, max_length=MAX_MICS)
    path_error_m: Error
    is_direct: bool
    range_m: Metres | None = None
    range_error_m: Error = 1.0


class AskLayout(Record):
    """From a client."""

    kind: Literal["ask layout"] = "ask layout"


class Layout(Record):
    """The coordinator's answer: its rig, with any order of channels that it has mended, and its soundings."""

    kind: Literal["layout"] = "layout"
    room: Room | None
    nodes: list[NodeSpec] = Field(max_length=MAX_NODES)
    soundings: list[Sounding] = Field(max_length=MOST_PLACES * MAX_NODES)

    @property
    def rig(self) -> Rig:
        return Rig.model_construct(room=self.room, nodes=self.nodes)


def write_soundings(path: Path, soundings: list[Sounding]) -> None:
    path.write_bytes(TypeAdapter(list[Sounding]).dump_json(soundings))


def read_soundings(path: Path) -> list[Sounding]:
    try:
        return TypeAdapter(list[Sounding]).validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{path}: missing or damaged. Restore it, or separate again.") from None

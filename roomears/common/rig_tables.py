"""What the tables of a rig share, and the table of a loudspeaker's reference."""

from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from roomears.common.limits import MAX_FILES, MAX_REFERENCES
from roomears.common.rig_values import Channel, File, Flat, Name, as_typed, counted, located
from roomears.common.tomltext import AS_TYPED

# Paths would be wrong on any other machine, and would tell of the user's folders. Older nodes know no presets.
_ONLY_IN_RIG_FILES = ("file", "files", "array")
_ONLY_IF_ANY = ("loudspeaker", "loudspeakers")  # older readers refuse a key that they do not know


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, coerce_numbers_to_str=True)

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        """`to_toml` gets the keys as they were typed. Results and messages get them spelt out, and get no paths."""
        table = {key: value for key, value in dump(self).items() if value or key not in _ONLY_IF_ANY}
        if info.context == AS_TYPED:
            return table | {key: as_typed(own) for key, own in vars(self).items() if isinstance(own, Flat)}
        return {key: value for key, value in table.items() if key not in _ONLY_IN_RIG_FILES}


class Input(Table):
    """Channels on one clock, from files or from a device."""

    name: Name = Field(description="Its name in results and messages.")
    file: File | None = Field(default=None, description="Its recording, relative to the rig's folder.")
    files: Annotated[list[File], counted(MAX_FILES, "files")] | None = Field(
        default=None, description="Its recording as one mono file for each channel, in order."
    )
    device: str | None = Field(
        default=None, min_length=1, max_length=256, description="Live: its sound input, as `roomears devices` names it."
    )

    @property
    def paths(self) -> list[Path]:
        """Its recording: one file, or several whose channels follow one another. Empty if it has none."""
        return list(self.files or ([self.file] if self.file else []))

    def in_folder(self, folder: Path) -> Self:
        """The same, with its paths counted from that folder."""
        if self.files:
            return self.model_copy(update={"files": [located(file, folder) for file in self.files]})
        return self.model_copy(update={"file": located(self.file, folder)}) if self.file else self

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
        if (twice := repeated(files or [])) is not None:
            raise ValueError(f"{str(twice)!r} is listed twice. Give each microphone its own file.")
        return files


class LoudspeakerSpec(Input):
    """What a loudspeaker plays, as a file or a loopback device of its own. It may have any start, rate and clock."""

    channels: Annotated[list[Channel], counted(MAX_REFERENCES, "channels")] | None = Field(
        default=None, description="The channels that are played, counted from 0. By default, all."
    )

    @property
    def least_channels(self) -> int | None:
        """How many its file or its device must have, if the rig tells."""
        return max(self.channels) + 1 if self.channels else None

    def played_channels(self, available: int) -> list[int]:
        """Which of a file's or a device's channels are played. ValueError says why they do not fit."""
        check_listed("channels", self.channels or [], available)
        if not self.channels and available > MAX_REFERENCES:
            raise ValueError(
                f"has {available} channels, and a loudspeaker takes 1 to {MAX_REFERENCES}. Choose them with 'channels'."
            )
        return list(self.channels or range(available))

    @field_validator("channels")
    @classmethod
    def _check_channels(cls, channels: list[int] | None) -> list[int] | None:
        if (twice := repeated(channels or [])) is not None:
            raise ValueError(f"channel {twice} is listed twice. List each once.")
        return channels


def check_listed(key: str, listed: list[int], available: int) -> None:
    if listed and max(listed) >= available:
        raise ValueError(
            f"has {available} channel{'s' * (available != 1)}, but {key!r} asks for channel {max(listed)}. "
            f"Channels count from 0, so the last is {available - 1}."
        )


def repeated(items: Iterable[Hashable]) -> Hashable | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)

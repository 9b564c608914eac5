"""What the tables of a scenario share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from roomears.common.rig import Name, Number
from roomears.dsp.units import RATE

MAX_SECONDS = 4 * 3600
MAX_DRIFT_PPM = 1000
NOT_IN_FILE_NAMES = '/\\:*?"<>|'

Seconds = Annotated[Number, Field(ge=0, le=MAX_SECONDS)]
Decibels = Annotated[Number, Field(ge=-60, le=60)]
Turn = tuple[Seconds, Seconds]


def _in_order(turns: list[Turn]) -> list[Turn]:
    free_from = 0.0
    for start, end in turns:
        if not free_from <= start < end:
            raise ValueError(f"{[start, end]} is out of order. Write [start, end] pairs that follow one another.")
        free_from = end
    return turns


def _suits_a_file(name: str) -> str:
    if set(name) & set(NOT_IN_FILE_NAMES) or len(name.encode()) > 200:
        raise ValueError(f"also names a file, so keep it short, with none of {' '.join(NOT_IN_FILE_NAMES)}")
    return name


Turns = Annotated[list[Turn], Field(min_length=1), AfterValidator(_in_order)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Recorded(Table):
    """What has a sound card. It records from `offset_s` to `stop_s`, which defaults to the scene's end."""

    name: Annotated[Name, AfterValidator(_suits_a_file)]
    offset_s: Annotated[Number, Field(ge=-3600, le=MAX_SECONDS)] = 0.0
    stop_s: Annotated[Number, Field(gt=0, le=MAX_SECONDS + 3600)] | None = None
    drift_ppm: Annotated[Number, Field(ge=-MAX_DRIFT_PPM, le=MAX_DRIFT_PPM)] = 0.0
    rate_hz: Annotated[int, Field(ge=8000, le=192_000)] = RATE

    @property
    def file_name(self) -> str:
        """The name of its recording."""
        return f"{self.name}.wav"

    @model_validator(mode="before")
    @classmethod
    def _refuse_keys_of_recordings(cls, table: Any) -> Any:
        for key in ("file", "files", "channels", "reference_channels"):
            if isinstance(table, dict) and table.get(key):
                raise ValueError(f"{key!r} describes a recording, and the simulator makes its own. Remove it.")
        return table

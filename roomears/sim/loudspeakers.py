"""A loudspeaker in a scenario, and what it plays."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from roomears.common.errors import InputError
from roomears.common.limits import MAX_REFERENCES
from roomears.common.rig import Name, Number, Point
from roomears.common.rig_values import counted
from roomears.dsp.units import Floats
from roomears.sim.music import MUSIC, music
from roomears.sim.values import Decibels, Recorded, Seconds, Turns
from roomears.sim.voices import load_channels

_OF_ITS_OWN_FILE = ("offset_s", "stop_s", "drift_ppm", "rate_hz")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class SimLoudspeaker(Recorded):
    """It has a channel at each of its `positions`. Its reference is wired to `node`, or else is a file of its own."""

    sound: Annotated[
        list[Annotated[str, Field(min_length=1)]], counted(MAX_REFERENCES, "sounds"), BeforeValidator(_as_list)
    ]
    positions: Annotated[list[Point], counted(MAX_REFERENCES, "points")]
    node: Name | None = None
    level_db: Decibels = 0.0
    distortion: Annotated[Number, Field(ge=0, le=10)] = 0.0  # d in tanh(d x) / d, where x has a power of one
    turns: Turns | None = None
    sound_start_s: Seconds = 0.0
    delay_s: Annotated[Number, Field(ge=0, le=2)] = 0.0  # from the reference to the sound

    @property
    def channel_count(self) -> int:
        return len(self.positions)

    def programme(self) -> Floats:
        """(channel, sample), with a power of one in all. It repeats when it runs out."""
        sounds = [music() if sound == MUSIC else load_channels(sound) for sound in self.sound]
        if len(sounds) > 1:
            length = max(own.shape[1] for own in sounds)
            rows = np.array([np.resize(own.mean(axis=0), length) for own in sounds])
        elif len(rows := sounds[0]) != self.channel_count:
            rows = np.repeat(rows.mean(axis=0, keepdims=True), self.channel_count, axis=0)
        if not (power := float(rows.var(axis=1).sum())) > 0:
            raise InputError(f"{self.sound[0]}: its channels cancel one another. Give the loudspeaker one for each.")
        return np.asarray(rows / power**0.5, np.float32)

    @model_validator(mode="before")
    @classmethod
    def _take_one_position(cls, table: Any) -> Any:
        if isinstance(table, dict) and "position" in table and "positions" not in table:
            return {key: own for key, own in table.items() if key != "position"} | {"positions": [table["position"]]}
        return table

    @model_validator(mode="after")
    def _check_wiring(self) -> Self:
        if len(self.sound) not in (1, self.channel_count):
            raise ValueError(f"has {self.channel_count} channels and {len(self.sound)} sounds. Give one, or one each.")
        if self.node and (keys := [key for key in _OF_ITS_OWN_FILE if key in self.model_fields_set]):
            raise ValueError(f"is wired to a node and shares its clock. Remove {keys[0]!r}, or 'node'.")
        return self

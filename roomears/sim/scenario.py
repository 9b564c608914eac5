"""A scenario: a rig whose poses and clocks are known exactly, with talkers and noise. Metres, degrees, seconds."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from roomears.common.limits import MAX_MICS_IN_ALL
from roomears.common.rig import Mics, NodeSpec, Number, Point, Rig, Room
from roomears.common.rig_values import located
from roomears.common.tomlfile import parse_toml, validated
from roomears.dsp.units import RATE, Floats
from roomears.sim.acoustics import walls_for
from roomears.sim.voices import clip_names

MIN_SECONDS = 2
MAX_SECONDS = 4 * 3600
MAX_TALKERS = 12
MAX_DRIFT_PPM = 1000
MAX_WALK_M = 1000
MAX_SPEED_M_PER_S = 5
MIN_MOUTH_TO_MIC_M = 0.05
QUIET_ENDS_S = 0.5
NOT_IN_FILE_NAMES = '/\\:*?"<>|'

Seconds = Annotated[Number, Field(ge=0, le=MAX_SECONDS)]
Decibels = Annotated[Number, Field(ge=-60, le=60)]
Turn = tuple[Seconds, Seconds]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SimRoom(Room):
    """A box with the same absorption on every surface, by Sabine's formula. A `t60_s` of 0 gives no reflections."""

    t60_s: Annotated[Number, Field(ge=0, le=1000)] = 0.35

    def encloses(self, points: ArrayLike) -> bool:
        """Whether all the points lie strictly between the walls."""
        return bool(np.all(np.greater(points, 0) & np.less(points, self.size)))

    @model_validator(mode="after")
    def _check_t60(self) -> Self:
        walls_for(self.size, self.t60_s)
        return self


class SimNode(NodeSpec):
    """An array as it really is. It records from `offset_s` to `stop_s`, which defaults to the scene's end."""

    _KEYS_FROM_PRESET = ("mics",)  # its recording holds only the microphones

    position: Point
    yaw_deg: Number = 0.0
    mics: Mics
    offset_s: Annotated[Number, Field(ge=-3600, le=MAX_SECONDS)] = 0.0
    stop_s: Annotated[Number, Field(gt=0, le=MAX_SECONDS + 3600)] | None = None
    drift_ppm: Annotated[Number, Field(ge=-MAX_DRIFT_PPM, le=MAX_DRIFT_PPM)] = 0.0
    rate_hz: Annotated[int, Field(ge=8000, le=192_000)] = RATE
    gain_db: Decibels = 0.0
    mic_gain_spread_db: Annotated[Number, Field(ge=0, le=20)] = 0.0
    survey_error_m: Annotated[Number, Field(ge=0, le=1)] = 0.0
    survey_error_deg: Annotated[Number, Field(ge=0, le=180)] = 0.0

    @property
    def file_name(self) -> str:
        """The name of its recording."""
        return f"{self.name}.wav"

    @property
    def mic_count(self) -> int:
        return len(self.mics)

    def mic_positions(self) -> Floats:
        """(mic, 3), in the room."""
        return np.asarray(np.asarray(self.offsets()) + self.position)

    @model_validator(mode="before")
    @classmethod
    def _refuse_keys_of_recordings(cls, table: Any) -> Any:
        for key in ("file", "files", "channels", "reference_channels"):
            if isinstance(table, dict) and table.get(key):
                raise ValueError(f"{key!r} describes a recording, and the simulator makes its own. Remove it.")
        return table

    @field_validator("name")
    @classmethod
    def _check_name_suits_a_file(cls, name: str) -> str:
        if set(name) & set(NOT_IN_FILE_NAMES) or len(name.encode()) > 200:
            raise ValueError(f"also names a file, so keep it short, with none of {' '.join(NOT_IN_FILE_NAMES)}")
        return name


class Waypoint(_Table):
    """Where a talker is at one moment."""

    time_s: Seconds
    position: Point


class SimTalker(_Table):
    """A voice that stands at `position` or walks along `path`. With no `turns` it speaks throughout."""

    voice: Annotated[str, Field(min_length=1)]
    position: Point | None = None
    path: Annotated[list[Waypoint], Field(min_length=2)] | None = None
    turns: Annotated[list[Turn], Field(min_length=1)] | None = None
    level_db: Decibels = 0.0
    voice_start_s: Seconds = 0.0

    def waypoints(self) -> tuple[Floats, Floats]:
        """The times, and the positions (waypoint, 3). One who stands has a single waypoint."""
        if self.path is None:
            return np.zeros(1), np.array([self.position])
        return np.array([point.time_s for point in self.path]), np.array([point.position for point in self.path])

    def positions_at(self, times_s: ArrayLike) -> Floats:
        """(..., 3): straight lines between the waypoints, and still before the first and after the last."""
        times, positions = self.waypoints()
        return np.stack([np.interp(np.asarray(times_s, float), times, axis) for axis in positions.T], axis=-1)

    def distance_from(self, point: Floats) -> float:
        """How near the talker ever comes to the point; seen from above if the point has only x and y."""
        positions = self.waypoints()[1][:, : len(point)]
        legs = np.diff(positions, axis=0, append=positions[-1:])
        shares = ((point - positions) * legs).sum(axis=1) / ((legs**2).sum(axis=1) + 1e-12)
        return float(np.linalg.norm(positions + shares.clip(0, 1)[:, None] * legs - point, axis=1).min())

    @field_validator("turns")
    @classmethod
    def _check_turns(cls, turns: list[Turn] | None) -> list[Turn] | None:
        free_from = 0.0
        for start, end in turns or []:
            if not free_from <= start < end:
                raise ValueError(f"{[start, end]} is out of order. Write [start, end] pairs that follow one another.")
            free_from = end
        return turns

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: list[Waypoint] | None) -> list[Waypoint] | None:
        legs = [(b.time_s - a.time_s, math.dist(a.position, b.position)) for a, b in pairwise(path or [])]
        if any(seconds <= 0 or metres > MAX_SPEED_M_PER_S * seconds for seconds, metres in legs):
            raise ValueError(f"each time_s should be later than the last, with at most {MAX_SPEED_M_PER_S} m a second.")
        if sum(metres for _, metres in legs) > MAX_WALK_M:
            raise ValueError(f"is longer than the limit, {MAX_WALK_M} m.")
        return path

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.position is None) == (self.path is None):
            raise ValueError("give either 'position', for one who stands, or 'path', for one who walks.")
        return self


class Noise(_Table):
    """Ventilation and hiss, `snr_db` below all the speech, over all microphones and the whole scene."""

    snr_db: Annotated[Number, Field(ge=-30, le=120)] = 30.0


class Scenario(Rig):
    """All that a rendering depends on. Times count from the scene's start, and tick with the first node's clock."""

    seconds: Annotated[Number, Field(ge=MIN_SECONDS, le=MAX_SECONDS)]
    seed: Annotated[int, Field(ge=0)] = 0
    room: SimRoom
    noise: Noise = Noise()
    nodes: list[SimNode] = Field(validation_alias="node", serialization_alias="node")  # type: ignore[assignment]
    talkers: list[SimTalker] = Field(
        default_factory=list, max_length=MAX_TALKERS, validation_alias="talker", serialization_alias="talker"
    )

    @property
    def length(self) -> int:
        """The scene's samples at 16 kHz."""
        return round(self.seconds * RATE)

    @property
    def mic_count(self) -> int:
        """Of all nodes."""
        return sum(node.mic_count for node in self.nodes)

    def turns_of(self, talker: SimTalker) -> list[Turn]:
        """When the talker speaks."""
        return talker.turns or [(QUIET_ENDS_S, self.seconds - QUIET_ENDS_S)]

    def span_of(self, node: SimNode) -> tuple[int, int]:
        """The scene's samples at which the node starts and stops recording."""
        return round(node.offset_s * RATE), round((node.stop_s or self.seconds) * RATE)

    def mic_positions(self) -> Floats:
        """(mic, 3), node after node."""
        return np.concatenate([node.mic_positions() for node in self.nodes])

    @model_validator(mode="after")
    def _check_recorders(self) -> Self:
        if (count := self.mic_count) > MAX_MICS_IN_ALL:
            raise ValueError(f"the nodes have {count} microphones in all, and the limit is {MAX_MICS_IN_ALL}.")
        if len({node.name.casefold() for node in self.nodes}) < len(self.nodes):
            raise ValueError("two nodes' names differ only in case, so their files may clash. Rename one.")
        if self.nodes[0].drift_ppm:
            raise ValueError(f"node {self.nodes[0].name!r}: drift is counted from the first node, so its own is 0.")
        for node in self.nodes:
            start, stop = self.span_of(node)
            if stop <= start:
                raise ValueError(f"node {node.name!r}: it stops before it starts. Lower offset_s, or raise stop_s.")
        return self

    @model_validator(mode="after")
    def _check_talkers(self) -> Self:
        self._check_geometry()
        for number, talker in enumerate(self.talkers, 1):
            if self.turns_of(talker)[-1][1] > self.seconds:
                raise ValueError(
                    f"talker number {number}: speaks after the end, at {self.seconds:g} s. Raise 'seconds'."
                )
        return self

    def _check_geometry(self) -> None:
        for node in self.nodes:
            if not self.room.encloses(node.mic_positions()):
                raise ValueError(f"node {node.name!r}: a microphone is in or behind a wall. Move the node inwards.")
        mics = self.mic_positions()
        for number, talker in enumerate(self.talkers, 1):
            who = f"talker number {number}"
            if not self.room.encloses(talker.waypoints()[1]):
                raise ValueError(f"{who}: is outside the room of size {list(self.room.size)}. Positions are in metres.")
            if min(talker.distance_from(mic) for mic in mics) < MIN_MOUTH_TO_MIC_M:
                raise ValueError(f"{who}: comes within {MIN_MOUTH_TO_MIC_M} m of a microphone. Move one of them.")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """The scenario in this file, with its paths made absolute."""
    from roomears.sim.measured import measured_scenario  # which builds on this module

    table, folder = parse_toml(Path(path)), Path(path).absolute().parent
    is_measured = "responses" in table
    scenario = measured_scenario(table, folder, str(path)) if is_measured else validated(table, Scenario, str(path))
    talkers = [
        talker
        if talker.voice in clip_names()
        else talker.model_copy(update={"voice": str(located(Path(talker.voice), folder))})
        for talker in scenario.talkers
    ]
    return scenario.model_copy(update={"talkers": talkers})

"""A scenario: a rig whose poses and clocks are known exactly, with talkers and noise. Metres, degrees, seconds."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator, model_validator

from roomears.common.limits import MAX_MICS_IN_ALL, MAX_REFERENCES
from roomears.common.rig import Mics, NodeSpec, Number, Point, Rig, Room
from roomears.common.rig_values import located
from roomears.common.tomlfile import parse_toml, validated
from roomears.dsp.units import RATE, Floats
from roomears.sim.acoustics import walls_for
from roomears.sim.loudspeakers import SimLoudspeaker
from roomears.sim.music import MUSIC
from roomears.sim.values import MAX_SECONDS, Decibels, Recorded, Seconds, Table, Turn, Turns
from roomears.sim.voices import clip_names

__all__ = ["MAX_SECONDS", "Scenario", "SimNode", "SimTalker", "Turn", "load_scenario"]

MIN_SECONDS = 2
MAX_TALKERS = 12
MAX_WALK_M = 1000
MAX_SPEED_M_PER_S = 5
MIN_MOUTH_TO_MIC_M = 0.05
QUIET_ENDS_S = 0.5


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


class SimNode(Recorded, NodeSpec):
    """An array as it really is."""

    _KEYS_FROM_PRESET = ("mics",)  # its recording holds only the microphones

    position: Point
    yaw_deg: Number = 0.0
    mics: Mics
    gain_db: Decibels = 0.0
    mic_gain_spread_db: Annotated[Number, Field(ge=0, le=20)] = 0.0
    survey_error_m: Annotated[Number, Field(ge=0, le=1)] = 0.0
    survey_error_deg: Annotated[Number, Field(ge=0, le=180)] = 0.0

    @property
    def mic_count(self) -> int:
        return len(self.mics)

    def mic_positions(self) -> Floats:
        """(mic, 3), in the room."""
        return np.asarray(np.asarray(self.offsets()) + self.position)


class Waypoint(Table):
    """Where a talker is at one moment."""

    time_s: Seconds
    position: Point


class SimTalker(Table):
    """A voice that stands at `position` or walks along `path`. With no `turns` it speaks throughout."""

    voice: Annotated[str, Field(min_length=1)]
    position: Point | None = None
    path: Annotated[list[Waypoint], Field(min_length=2)] | None = None
    turns: Turns | None = None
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


class Noise(Table):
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
    loudspeakers: list[SimLoudspeaker] = Field(  # type: ignore[assignment]
        default=[], max_length=MAX_REFERENCES, validation_alias="loudspeaker", serialization_alias="loudspeaker"
    )

    @property
    def length(self) -> int:
        """The scene's samples at 16 kHz."""
        return round(self.seconds * RATE)

    @property
    def mic_count(self) -> int:
        """Of all nodes."""
        return sum(node.mic_count for node in self.nodes)

    @property
    def sources(self) -> list[SimTalker | SimLoudspeaker]:
        """All that have an image: the talkers, then the loudspeakers."""
        return [*self.talkers, *self.loudspeakers]

    @property
    def recorded(self) -> list[Recorded]:
        """All that have a file: the nodes, then the loudspeakers that are wired to none."""
        return [*self.nodes, *(own for own in self.loudspeakers if own.node is None)]

    def turns_of(self, source: SimTalker | SimLoudspeaker) -> list[Turn]:
        """When the talker speaks, or the loudspeaker plays."""
        return source.turns or [(QUIET_ENDS_S, self.seconds - QUIET_ENDS_S)]

    def span_of(self, node: Recorded) -> tuple[int, int]:
        """The scene's samples at which the node starts and stops recording."""
        return round(node.offset_s * RATE), round((node.stop_s or self.seconds) * RATE)

    def mic_positions(self) -> Floats:
        """(mic, 3), node after node."""
        return np.concatenate([node.mic_positions() for node in self.nodes])

    @model_validator(mode="after")
    def _check_recorders(self) -> Self:
        if (count := self.mic_count) > MAX_MICS_IN_ALL:
            raise ValueError(f"the nodes have {count} microphones in all, and the limit is {MAX_MICS_IN_ALL}.")
        if len({node.name.casefold() for node in self.recorded}) < len(self.recorded):
            raise ValueError("two nodes' names differ only in case, so their files may clash. Rename one.")
        if self.nodes[0].drift_ppm:
            raise ValueError(f"node {self.nodes[0].name!r}: drift is counted from the first node, so its own is 0.")
        for node in self.recorded:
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

    @model_validator(mode="after")
    def _check_wires(self) -> Self:
        names = [node.name for node in self.nodes]
        for own in self.loudspeakers:
            if own.node is not None and own.node not in names:
                raise ValueError(f"loudspeaker {own.name!r}: there is no node {own.node!r}. Use: {', '.join(names)}.")
            if self.turns_of(own)[-1][1] > self.seconds:
                raise ValueError(f"loudspeaker {own.name!r}: plays after the end, at {self.seconds:g} s.")
        if (count := sum(own.channel_count for own in self.loudspeakers)) > MAX_REFERENCES:
            raise ValueError(f"the loudspeakers have {count} channels in all, and the limit is {MAX_REFERENCES}.")
        return self

    def _check_geometry(self) -> None:
        for node in self.nodes:
            if not self.room.encloses(node.mic_positions()):
                raise ValueError(f"node {node.name!r}: a microphone is in or behind a wall. Move the node inwards.")
        mics = self.mic_positions()
        for number, talker in enumerate(self.talkers, 1):
            self._check_place(f"talker number {number}", talker.waypoints()[1], min(map(talker.distance_from, mics)))
        for own in self.loudspeakers:
            nearest_m = min(math.dist(position, mic) for position in own.positions for mic in mics)
            self._check_place(f"loudspeaker {own.name!r}", own.positions, nearest_m)

    def _check_place(self, who: str, points: ArrayLike, nearest_mic_m: float) -> None:
        if not self.room.encloses(points):
            raise ValueError(f"{who}: is outside the room of size {list(self.room.size)}. Positions are in metres.")
        if nearest_mic_m < MIN_MOUTH_TO_MIC_M:
            raise ValueError(f"{who}: comes within {MIN_MOUTH_TO_MIC_M} m of a microphone. Move one of them.")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """The scenario in this file, with its paths made absolute."""
    from roomears.sim.measured import measured_scenario  # which builds on this module

    table, folder = parse_toml(Path(path)), Path(path).absolute().parent
    is_measured = "responses" in table
    scenario = measured_scenario(table, folder, str(path)) if is_measured else validated(table, Scenario, str(path))

    def found(voice: str, shipped: list[str]) -> str:
        return voice if voice in shipped else str(located(Path(voice), folder))

    talkers = [own.model_copy(update={"voice": found(own.voice, clip_names())}) for own in scenario.talkers]
    loudspeakers = [
        own.model_copy(update={"sound": [found(sound, [*clip_names(), MUSIC]) for sound in own.sound]})
        for own in scenario.loudspeakers
    ]
    return scenario.model_copy(update={"talkers": talkers, "loudspeakers": loudspeakers})

"""A scenario in a measured room: the file's responses stand in for the box, and talkers stand at its places."""

from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS, MAX_REFERENCES
from roomears.common.measured_room import MeasuredRoom, load_measured_room
from roomears.common.rig import Mics, Name, Number, Point, Room
from roomears.common.rig_values import File, counted, located
from roomears.common.tomlfile import did_you_mean, validated
from roomears.dsp.units import RATE, Floats
from roomears.sim.loudspeakers import SimLoudspeaker
from roomears.sim.scenario import MAX_TALKERS, Scenario, SimNode, SimTalker
from roomears.sim.voices import clip_names, voices_in

DEFAULT_SECONDS = 12
_VENTS = 4
_DIFFUSE_AFTER = RATE // 50


class MeasuredNode(SimNode):
    """Its geometry only goes into the scene's rig, so it may be unknown."""

    position: Point | None = None  # type: ignore[assignment]
    yaw_deg: Number | None = None  # type: ignore[assignment]
    mics: Mics | None = None  # type: ignore[assignment]
    microphones: Annotated[int, Field(ge=1, le=MAX_MICS)]

    @property
    def mic_count(self) -> int:
        return self.microphones

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.mics and len(self.mics) != self.microphones:
            raise ValueError(f"was measured with {self.microphones} microphones, and is given {len(self.mics)}.")
        return self


class MeasuredTalker(SimTalker):
    """Its position only serves the score, so it may be unknown."""

    place: Name

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if self.path:
            raise ValueError("cannot walk in a measured room. Remove 'path'.")
        return self


class MeasuredLoudspeaker(SimLoudspeaker):
    """It has a channel at each of its `places`."""

    positions: list[Point] = []  # noqa: RUF012
    places: Annotated[list[Name], counted(MAX_REFERENCES, "places")]

    @property
    def channel_count(self) -> int:
        return len(self.places)


class MeasuredScenario(Scenario):
    responses: File
    room: Room | None = None  # type: ignore[assignment]
    nodes: list[MeasuredNode] = Field(validation_alias="node", serialization_alias="node")  # type: ignore[assignment]
    talkers: list[MeasuredTalker] = Field(  # type: ignore[assignment]
        default_factory=list, max_length=MAX_TALKERS, validation_alias="talker", serialization_alias="talker"
    )
    loudspeakers: list[MeasuredLoudspeaker] = Field(  # type: ignore[assignment]
        default=[], max_length=MAX_REFERENCES, validation_alias="loudspeaker", serialization_alias="loudspeaker"
    )

    @property
    def places(self) -> list[str]:
        """Of each talker, then of each channel of each loudspeaker."""
        return [own.place for own in self.talkers] + [place for own in self.loudspeakers for place in own.places]

    def acoustics(self) -> tuple[list[Floats], list[Floats]]:
        """The (mic, tap) responses from four sources of noise, and from each of the `places`."""
        room = load_measured_room(self.responses)
        rows = [row for node in self.nodes for row in room.rows_of(node.name)]
        # The loudspeaker's volume is no part of the room.
        evened = {name: _unit(own[rows]) for name, own in zip(room.names, room.responses, strict=True)}
        vents = [_diffuse(own, number) for number, own in zip(range(_VENTS), cycle(evened.values()))]
        return vents, [evened[place] for place in self.places]

    def _check_geometry(self) -> None:
        """Nothing is computed from it."""


def measured_scenario(
    table: dict[str, Any], folder: Path, source: str, voices: list[str] | None = None
) -> MeasuredScenario:
    """From a scenario's keys. The nodes, the room and the talkers that it leaves out are those that were measured."""
    if not isinstance(table["responses"], str) or not table["responses"]:
        raise InputError(f'{source}: responses: should name a file of `roomears measure`, such as "room.npz".')
    path = located(Path(table["responses"]), folder)
    room = load_measured_room(path)
    rig, places = room.about.rig, room.about.places
    nodes = {
        node.name: node.model_dump(include={"position", "yaw_deg", "mics"}) | {"microphones": count}
        for node, count in zip(rig.nodes, room.about.microphones, strict=True)
    }
    seated = zip(clip_names() if voices is None else voices, room.names[:MAX_TALKERS], strict=False)
    everyone = [{"voice": voice, "place": place} for voice, place in seated]
    filled = {
        "responses": path,
        "room": table.get("room", rig.room),
        "node": _filled(table.get("node", [{"name": name} for name in nodes]), "name", nodes, source),
        "talker": _filled(
            table.get("talker", everyone), "place", {own.name: {"position": own.position} for own in places}, source
        ),
    }
    scenario = validated(table | filled, MeasuredScenario, source)
    _check_counts(scenario, room, source)
    return scenario


def everyone_in(path: Path, seconds: float | None = None, voices: Path | None = None) -> MeasuredScenario:
    """A talker at each of the room's places, as far as the voices go."""
    keys = {"responses": path.name, "seconds": DEFAULT_SECONDS if seconds is None else seconds}
    return measured_scenario(keys, path.absolute().parent, str(path), voices_in(voices) if voices else None)


def _filled(tables: Any, key: str, measured: dict[str, dict[str, Any]], source: str) -> Any:
    """What is malformed is left for the model to explain."""
    if not isinstance(tables, list):
        return tables
    filled = []
    for table in tables:
        if isinstance(table, dict) and key in table:
            if (name := str(table[key]).strip()) not in measured:
                advice = did_you_mean(name, list(measured)) or f" It has: {', '.join(measured)}."
                what = "node" if key == "name" else key
                raise InputError(f"{source}: the measured room has no {what} {name!r}.{advice}")
            known = {own: value for own, value in measured[name].items() if own != "mics" or "array" not in table}
            table = known | table | {key: name}
        filled.append(table)
    return filled


def _check_counts(scenario: MeasuredScenario, room: MeasuredRoom, source: str) -> None:
    for place in set(scenario.places) - set(room.names):
        raise InputError(f"{source}: the measured room has no place {place!r}. It has: {', '.join(room.names)}.")
    for node in scenario.nodes:
        if node.microphones != (count := len(room.rows_of(node.name))):
            raise InputError(f"{source}: node {node.name!r} was measured with {count} microphones. Correct it.")


def _unit(responses: Floats) -> Floats:
    return np.asarray(responses * len(responses) ** 0.5 / (np.linalg.norm(responses) + 1e-30), np.float32)


def _diffuse(responses: Floats, number: int) -> Floats:
    """The late part alone comes from all round, as a room's noise does. Each `number` starts later."""
    start = int(np.abs(responses).argmax(axis=1).max()) + (number + 1) * _DIFFUSE_AFTER
    return _unit(np.pad(responses[:, start:], ((0, 0), (0, 1))))

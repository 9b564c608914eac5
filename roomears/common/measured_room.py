"""A measured room's file: the responses from each loudspeaker place to every microphone. docs/measure.md defines it."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from statistics import median
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS, MAX_MICS_IN_ALL
from roomears.common.rig import Name, Point, Rig
from roomears.common.tomlfile import validated
from roomears.dsp.units import Floats

FORMAT = 1
LEAD = 40  # taps of a response that come before time zero: half of a fractional delay filter
MAX_PLACES = 64
MAX_BYTES = 2_000_000_000  # unpacked: every place at 128 microphones for 3.5 s


class NodeReading(BaseModel):
    """What one node heard from one place. A T60 is None where it could not be measured."""

    t60_s: FiniteFloat | None
    octaves_t60_s: dict[int, FiniteFloat | None]
    range_db: FiniteFloat
    drift_ppm: FiniteFloat | None


class Place(BaseModel):
    name: Name
    position: Point | None = None
    nodes: dict[str, NodeReading] = {}
    warnings: list[str] = []

    def t60_s(self, octave_hz: int | None = None) -> float | None:
        """The median over the nodes that could measure it."""
        times = (own.octaves_t60_s.get(octave_hz) if octave_hz else own.t60_s for own in self.nodes.values())
        return median(known) if (known := [time for time in times if time is not None]) else None


class About(BaseModel):
    """Unknown keys are passed over, so that keys can be added without a new format."""

    format: int = FORMAT
    rig: Rig
    microphones: list[int]  # how many each node has
    places: list[Place] = Field(max_length=MAX_PLACES)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        counts = zip(self.rig.nodes, self.microphones, strict=True)
        if not all(0 < count <= MAX_MICS and len(node.mics or range(count)) == count for node, count in counts):
            raise ValueError("'microphones' does not fit the rig.")
        if sum(self.microphones) > MAX_MICS_IN_ALL:
            raise ValueError(f"there are {sum(self.microphones)} microphones, and the limit is {MAX_MICS_IN_ALL}.")
        return self


@dataclass(frozen=True)
class MeasuredRoom:
    """`responses` has a (mic, tap) array at 16 kHz for each place, with the microphones node after node."""

    about: About
    responses: list[Floats]

    @property
    def names(self) -> list[str]:
        return [place.name for place in self.about.places]

    def rows_of(self, node: str) -> range:
        at = [own.name for own in self.about.rig.nodes].index(node)
        return range(sum(self.about.microphones[:at]), sum(self.about.microphones[: at + 1]))

    def check_addition(self, rig: Rig, counts: list[int] | None, names: list[str]) -> None:
        """Raises `InputError` unless places heard by this rig, with so many microphones if known, can join."""
        old, mics = self.about.rig.nodes, self.about.microphones
        if [node.name for node in old] != [node.name for node in rig.nodes] or counts not in (None, mics):
            nodes = ", ".join(f"{node.name!r} ({count})" for node, count in zip(old, mics, strict=True))
            raise InputError(f"The room was measured with other nodes or microphones: {nodes}. Use a new --out.")
        for before, now in zip(old, rig.nodes, strict=True):
            if any(getattr(before, key) not in (None, getattr(now, key)) for key in ("position", "yaw_deg", "mics")):
                raise InputError(
                    f"Node {now.name!r} had another pose or other 'mics' when the room was measured. "
                    "Use the same rig, or a new --out."
                )
        if len({*self.names, *names}) > MAX_PLACES:
            raise InputError(f"A room takes {MAX_PLACES} places. Use a new --out.")

    def with_places(self, newer: "MeasuredRoom") -> "MeasuredRoom":
        """With the newer one's rig and places. One of the same name is replaced where it stands."""
        self.check_addition(newer.about.rig, newer.about.microphones, newer.names)
        pairs = [*zip(self.about.places, self.responses, strict=True)]
        pairs += zip(newer.about.places, newer.responses, strict=True)
        merged = {place.name: (place, responses) for place, responses in pairs}.values()
        about = newer.about.model_copy(update={"places": [place for place, _ in merged]})
        return MeasuredRoom(about, [responses for _, responses in merged])

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            f"responses_{number}": own.astype(np.float32) for number, own in enumerate(self.responses, 1)
        }
        arrays["about"] = np.array(self.about.model_dump_json(by_alias=True))
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()


def load_measured_room(path: str | os.PathLike[str]) -> MeasuredRoom:
    """The room in a file that `roomears measure` wrote."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to over {MAX_BYTES // 10**9} GB, which no measured room does.")
        with np.load(path) as arrays:
            about = _about(json.loads(str(arrays["about"])), str(path))
            responses = [arrays[f"responses_{number + 1}"].astype(np.float32) for number in range(len(about.places))]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError):
        raise _not_a_room(path) from None
    rows = sum(about.microphones)
    if not all(own.ndim == 2 and len(own) == rows and own.any() and np.isfinite(own).all() for own in responses):
        raise _not_a_room(path)
    return MeasuredRoom(about, responses)


def _about(data: object, path: str) -> About:
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise _not_a_room(path)
    if version > FORMAT:
        raise InputError(f"{path}: is a room in format {version}, and this roomears reads {FORMAT}. Upgrade roomears.")
    return validated(data, About, path)


def _not_a_room(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path}: damaged, or not a room that `roomears measure` wrote. Name another file.")

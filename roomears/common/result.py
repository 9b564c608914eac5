"""What a separation finds. Times are seconds on the timeline; places are metres in the room's frame."""

import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roomears.common.destination import check_destination
from roomears.common.edits import Edits
from roomears.common.faults import Fault
from roomears.common.regions import Region
from roomears.common.rig import Rig
from roomears.common.soundings import Sounding
from roomears.common.states import States
from roomears.common.track import Track
from roomears.common.transcript import Transcript

__all__ = ["Fault", "FloorMap", "Microphone", "NodeClock", "Result", "Talker", "check_destination", "load_result"]


@dataclass
class Talker:
    """One voice. `position` is None where the geometry cannot fix it; `segments` are (start, end)."""

    id: int
    track: Track
    position: tuple[float, ...] | None = None
    bearings_deg: dict[str, float] = field(default_factory=dict)
    segments: list[tuple[float, float]] = field(default_factory=list)
    name: str = ""  # that the user gave
    uncertainty: Region | None = None

    @property
    def audio(self) -> NDArray[np.float32]:
        """The whole track at 16 kHz, read into memory. `track.blocks()` reads it piece by piece."""
        return self.track.read()

    @property
    def speech_s(self) -> float:
        """How long the talker spoke in all."""
        return sum(end - start for start, end in self.segments)


@dataclass
class NodeClock:
    """When a node took its first sample, and how fast its clock runs. Both are None if it could not be used.

    `position` and `yaw_deg` are the rig's, as the sound refines them; None if it could not.
    """

    name: str
    offset_s: float | None = None
    drift_ppm: float | None = None
    position: tuple[float, ...] | None = None
    yaw_deg: float | None = None


@dataclass
class FloorMap:
    """How likely a talker is at each place, from 0 to 1, with axes (y, x)."""

    x_m: NDArray[np.floating]
    y_m: NDArray[np.floating]
    height_m: float
    likelihood: NDArray[np.floating]


@dataclass
class Microphone:
    """What one of a node's microphones heard, on the timeline, to compare the tracks with."""

    node: str
    track: Track


@dataclass
class Result:
    """The talkers and the clocks. `bearing_maps` holds, by node name, a likelihood for each degree of azimuth."""

    talkers: list[Talker]
    nodes: list[NodeClock]
    warnings: list[str]
    duration_s: float
    rig: Rig
    map: FloorMap | None
    method: str
    output: str
    bearing_maps: dict[str, NDArray[np.floating]] = field(default_factory=dict)
    zero_utc: datetime | None = None  # only a live result knows it
    states: States | None = None
    microphone: Microphone | None = None
    edits: Edits = field(default_factory=Edits)  # which `talkers` and `states` show already
    unmerged: list[Talker] = field(default_factory=list)  # those whom merges took in, kept for an undo
    faults: list[Fault] = field(default_factory=list)  # in memory only; each is in `warnings` too
    soundings: list[Sounding] = field(default_factory=list)  # what `calibrate` works from
    transcript: Transcript | None = None  # see `roomears.transcribe`

    @property
    def unused_nodes(self) -> list[str]:
        """The names of the nodes that were left out; `warnings` says why."""
        return [node.name for node in self.nodes if node.offset_s is None]

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes the result folder, whole or not at all. `overwrite` replaces an old result, and nothing else."""
        from roomears.common.result_files import write_result

        write_result(self, Path(folder), overwrite)


def load_result(folder: str | os.PathLike[str], spool_folder: str | os.PathLike[str] | None = None) -> Result:
    """A saved result, whole. Its tracks are copies in `spool_folder`, so the folder may then change or go."""
    from roomears.common.result_files import read_result

    return read_result(Path(folder), spool_folder)

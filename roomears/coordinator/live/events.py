"""What the live coordinator hands to its driver."""

from dataclasses import dataclass
from typing import NamedTuple

from roomears.common.messages import Record
from roomears.common.states import Glimpse
from roomears.common.transcript import Transcript
from roomears.common.updates import Status, Update
from roomears.dsp.units import Floats


class Peer(NamedTuple):
    """One connection to the coordinator, and the address that it comes from."""

    id: bytes
    host: str


class Reply(NamedTuple):
    peer: Peer
    message: Record


@dataclass(frozen=True)
class Notice:
    """A sentence for the user. A result keeps the warnings."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Revision:
    """Tracks and speech of the last few seconds again, from better filters. It replaces them in the result."""

    update: Update


@dataclass(frozen=True)
class RawAudio:
    """Rows `mics` of a node's `of` microphones, at 16 kHz on its own clock.

    `start` counts from the node's first sample, and goes on across its gaps and restarts. `time_s` is on the timeline.
    """

    node: str
    start: int
    time_s: float
    mics: tuple[int, ...]
    of: int
    audio: Floats
    is_reference: bool = False  # then the rows are what a loudspeaker played


@dataclass(frozen=True)
class Overheard:
    """One microphone of each node, on the timeline, to compare the tracks with. It is never kept."""

    start_s: float
    audio: dict[str, Floats]


Event = Reply | Notice | Status | Update | Revision | RawAudio | Overheard | Glimpse | Transcript

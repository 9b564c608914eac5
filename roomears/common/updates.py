"""What a live coordinator tells its clients, and what they may ask. Seconds are on the timeline."""

from typing import Literal

from pydantic import Field

from roomears.common.messages import Record, Samples
from roomears.common.regions import Region
from roomears.common.rig import Name
from roomears.common.soundings import AskLayout
from roomears.common.transcript import Utterance

MOST_WORDS = 200  # utterances in one update


class Subscribe(Record):
    """From a client, every second. It gets each `Status`, and each `Update` if it asks."""

    OPT_IN = ("uncertainty", "words")

    kind: Literal["subscribe"] = "subscribe"
    updates: bool = False
    audio: bool = False
    uncertainty: bool = False  # of the talkers' positions
    words: bool = False


class Mute(Record):
    kind: Literal["mute"] = "mute"
    node: Name
    muted: bool = True


Request = Subscribe | Mute | AskLayout


class LiveTalker(Record):
    """One talker now, and their track from `start_s` to the update's `time_s`.

    Each block of a track starts where the one before it ended. A talker who has no filter at present has no audio.
    Their first block, and the first after that, reaches back to their first syllable.
    """

    OPT_IN = ("uncertainty",)

    id: int
    position: tuple[float, float, float] | None = None
    uncertainty: Region | None = None
    bearings_deg: dict[str, float] = Field(default_factory=dict)
    speaking: bool = False
    start_s: float = 0.0
    audio: Samples | None = None
    speech: list[tuple[float, float]] = Field(default_factory=list)  # the stretches of `audio` in which they speak


class Update(Record):
    """Sent for each block of the timeline, about 16 times a second, with every talker so far.

    `words` are the utterances that have been recognised since the last update. They were said some seconds ago.
    """

    OPT_IN = ("words",)

    kind: Literal["update"] = "update"
    time_s: float
    talkers: list[LiveTalker]
    words: list[Utterance] = Field(default_factory=list)


class NodeStatus(Record):
    name: str
    state: Literal["live", "muted", "no audio", "down", "expected"]
    host: str | None = None
    level_db: float | None = None  # from full scale
    offset_s: float | None = None  # when it took its first sample
    drift_ppm: float | None = None
    loss: float = 0.0  # the part of its recent audio that came too late or never
    lost_s: float = 0.0  # that its device failed to deliver
    load: float = 0.0  # cores
    round_trip_ms: float | None = None
    faults: list[str] = Field(default_factory=list)


class Status(Record):
    """Sent four times a second."""

    OPT_IN = ("transcribes",)

    kind: Literal["status"] = "status"
    time_s: float
    zero_utc_s: float | None  # the Unix time of the timeline's zero; None until a node has sent audio
    method: str
    output: str
    ring: list[str]  # in the order of the last round that came full circle
    lap_ms: float | None
    delay_ms: float | None  # from sound to separated audio, at the coordinator
    nodes: list[NodeStatus]
    talkers: list[LiveTalker]  # without audio
    load: float = 0.0
    recording: str = ""  # what is being kept on disk, or why nothing is
    transcribes: bool = False  # told only to a client that asks for words

"""What live nodes and the coordinator say besides the ring's messages. docs/protocol.md has the whole exchange.

A `Pulse` and a `Beat` each carry their sender's whole state, so none has to arrive and there is no handshake.
Seconds are on the sender's own monotonic clock.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from roomears.common.limits import MAX_REFERENCES
from roomears.common.messages import Record, Table
from roomears.common.rig import MAX_MICS, MAX_NODES, Name, NodeSpec
from roomears.dsp.units import RATE, Floats

BEAT_S = 0.25
SHORTEST_SOUND, LONGEST_SOUND = 512, RATE
STILL_PLAYING = 2 * RATE  # after a reference's last sound
RING_MICS = 8  # the most of a node's that its local model uses

Part = Literal["audio", "echo", "raw"]  # raw is both together
Count = Annotated[int, Field(ge=0, lt=2**48)]
Seconds = Annotated[float, Field(gt=-1e10, lt=1e10)]
Port = Annotated[int, Field(ge=1, le=65535)]
Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:%-]{1,253}$")]
Sentence = Annotated[str, Field(max_length=1000)]
Mics = Annotated[tuple[Annotated[int, Field(ge=0, lt=MAX_MICS)], ...], Field(max_length=MAX_MICS)]


class Wiring(Record):
    """Of a node's `mics`, counted from 0: those that work, and those among them that it has turned upright."""

    mics: int = Field(default=0, ge=0, le=MAX_MICS)
    live: Mics = ()
    inverted: Mics = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.live) != sorted(set(self.live) & set(range(self.mics))):
            raise ValueError("live should rise, and stay below mics")
        return self

    def chosen(self, most: int) -> tuple[int, ...]:
        return spaced(self.live, most)


def spaced(mics: Sequence[int], most: int) -> tuple[int, ...]:
    """At most so many of them, as far apart in number as can be: across a circle, or along a row."""
    count = min(most, len(mics))
    return tuple(mics[at * len(mics) // count] for at in range(count))


class Pulse(Record):
    """From a node: in answer to each `Beat`, and unasked while none comes."""

    kind: Literal["pulse"] = "pulse"
    node: Name
    instance: Count  # drawn at random when the node starts
    clock_s: Seconds
    echo_s: Seconds | None = None  # the `clock_s` of the beat that this answers
    ring_port: Port | None = None  # None from a node that only sends audio
    ring_host: Host | None = None  # if not the address that its messages come from
    wiring: Wiring = Wiring()
    muted: bool = False
    level_db: float | None = None
    lost_s: NonNegativeFloat = 0.0  # that the device failed to deliver
    load: NonNegativeFloat = 0.0  # cores
    heard: list[Name] = Field(default=[], max_length=MAX_NODES)  # whose knocks reach it
    faults: list[Sentence] = Field(default=[], max_length=2 * MAX_MICS)
    leaving: bool = False


class Neighbour(Record):
    """A node's ring socket. A `host` of None is the coordinator's own machine."""

    name: Name
    host: Host | None
    port: Port


class Beat(Record):
    """To a node: its part of the rig, and what to do. The device of a `loudspeaker` has only its reference."""

    OPT_IN = ("loudspeaker",)

    kind: Literal["beat"] = "beat"
    instance: Count  # drawn at random when the coordinator starts
    clock_s: Seconds
    part: NodeSpec
    muted: bool
    most_mics: NonNegativeInt  # to send
    neighbours: list[Neighbour] = Field(max_length=2)  # to knock at: its successor, and one that it failed to reach
    loudspeaker: bool = False


class Refusal(Record):
    """To a node or a client, in place of an answer."""

    kind: Literal["refusal"] = "refusal"
    reason: Sentence


class Knock(Record):
    """From node to node, so that a broken link shows even while no token is due."""

    kind: Literal["knock"] = "knock"
    node: Name


class Piece(Record):
    """A node's next samples at 16 kHz. A new `take` counts from zero again, after samples were lost."""

    take: Count
    start: Count
    clock_s: Seconds  # when the last sample was taken
    mics: Mics
    audio: Table

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.audio) != len(self.mics) or not self.audio.size or self.audio.shape[1] > LONGEST_SOUND:
            raise ValueError("audio should have a row for each of mics, of at most one second")
        if list(self.mics) != sorted(set(self.mics)):
            raise ValueError("mics should rise")
        return self

    @property
    def stop(self) -> int:
        return self.start + int(self.audio.shape[1])

    def part(self, part: Part) -> Floats:
        return 0 * self.audio if part == "echo" else self.audio


class Sound(Piece):
    """From a node. `echo` is what it has taken out of `audio`, after a `Playback`."""

    OPT_IN = ("echo",)

    kind: Literal["sound"] = "sound"
    echo: Table | None = None

    @model_validator(mode="after")
    def _check_echo(self) -> Self:
        if self.echo is not None and self.echo.shape != self.audio.shape:
            raise ValueError("echo should have the shape of audio")
        return self

    def part(self, part: Part) -> Floats:
        if self.echo is None or part == "audio":
            return super().part(part)
        return self.echo if part == "echo" else self.audio + self.echo


class Reference(Piece):
    """From a node, while a loudspeaker plays: its reference channels, counted as its sounds are."""

    kind: Literal["reference"] = "reference"


class PlaybackOffer(Record):
    """To a node, while a loudspeaker plays. One that does not know it ignores it."""

    kind: Literal["playback offer"] = "playback offer"


class PlaybackRequest(Record):
    """From a node that can cancel, in answer."""

    kind: Literal["playback request"] = "playback request"


class Playback(Record):
    """To a node: all references at its own samples. With no `audio`, nothing plays any more."""

    kind: Literal["playback"] = "playback"
    take: Count
    start: Count
    audio: Table | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.audio is not None and not (
            0 < len(self.audio) <= MAX_REFERENCES and 0 < self.audio.shape[1] <= LONGEST_SOUND
        ):
            raise ValueError(f"audio should have 1 to {MAX_REFERENCES} rows, of at most one second")
        return self


Membership = Pulse | Beat | Refusal | Knock | Sound | Reference | PlaybackOffer | PlaybackRequest | Playback

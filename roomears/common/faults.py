"""A mistake in a set-up or a recording: whose it is, what is wrong, what was done about it, and how to fix it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

Kind = Literal[
    # Of channels
    "dead",
    "doubled",
    "clipped",
    "inverted",
    "processed",
    "playback",
    "gain",
    "hum",
    "not numbers",
    # Of a node's recording
    "silent",
    "steady noise",
    "sample rate",
    "other room",
    "dropped buffer",
    "repeated buffer",
    "damaged file",
    # Of geometry
    "swapped",
    "rotated",
    "mirrored",
    "pose",
    # Of a live network
    "missing node",
    "unknown node",
    "device",
    "other",
]


class Fault(BaseModel):
    """`what` and `done` are clauses ("channel 2 is dead", "was left out"), and `fix` is whole sentences.

    `channels` are numbered as in the user's recording. `left_out` means that the whole node was not used.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind
    node: str
    channels: tuple[NonNegativeInt, ...] = ()
    what: str
    fix: str
    done: str | None = None
    left_out: bool = False

    @property
    def sentence(self) -> str:
        """Without the node's name, as a live node's faults are sent and listed."""
        return f"{self.what}{f', and {self.done}' if self.done else ''}. {self.fix}".rstrip()

    @property
    def warning(self) -> str:
        return f"Node {self.node}{' was left out' if self.left_out else ''}: {self.sentence}"


def listed(noun: str, items: Sequence[object]) -> str:
    """Such as "channel 2", or "channels 0, 1 and 3"."""
    *most, last = map(str, items)
    return f"{noun}s {', '.join(most)} and {last}" if most else f"{noun} {last}"

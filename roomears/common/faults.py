"""A mistake in a set-up or a recording: whose it is, what is wrong, what was done about it, and how to fix it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, Self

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
    "network",
    "other",
]

# The live protocol carries a fault as a sentence, in which the first of these that is found gives its kind.
_WORDS: dict[Kind, str] = {
    "dead": "is dead",
    "doubled": "is a copy of",
    "clipped": "clipped in",
    "inverted": "is inverted",
    "processed": "is processed",
    "playback": "is playback",
    "gain": "than the rest",
    "hum": "mains hum",
    "not numbers": "not numbers",
    "silent": "it is silent",
    "sample rate": "sample rate",
    "other room": "matches no other node",
    "mirrored": "other way round|mirror image",
    "rotated": "are rotated",
    "swapped": "are swapped|out of order",
    "pose": "its position|its yaw|its pose",
    "unknown node": "not in the rig",
    "network": "cannot reach",
    "device": "input|device|microphones",
}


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

    @classmethod
    def of_sentence(cls, node: str, sentence: str) -> Self:
        """From a `sentence`, or from whatever else a live node says. What was done stays part of `what`."""
        what, _, fix = sentence.partition(". ")
        kinds = [kind for kind, words in _WORDS.items() if re.search(words, what)]
        lists = re.findall(r"\bchannels? ((?:\d{1,9}(?:, | and )?)+)", what)
        channels = tuple(map(int, re.findall(r"\d{1,9}", " ".join(lists))))
        fix += "" if not fix or fix.endswith((".", "?")) else "."
        return cls(
            kind=kinds[0] if kinds else "other", node=node, channels=channels, what=what.removesuffix("."), fix=fix
        )

    def is_explained_by(self, others: Iterable["Fault"]) -> bool:
        """Of two doubled channels, the one that was kept may be the copy, and then the two seem to be swapped."""
        return self.kind in ("swapped", "mirrored") and any(
            (other.kind, other.node, set(other.channels)) == ("doubled", self.node, set(self.channels))
            for other in others
        )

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

"""What the user may choose."""

from dataclasses import dataclass
from numbers import Integral
from typing import get_args

from roomears.common.errors import InputError
from roomears.common.messages import Method

MAX_TALKERS = 32  # in a whole recording
MAX_AT_ONCE = 12  # in one block
LATENCIES_S = (0.15, 5.0)


@dataclass(frozen=True)
class Options:
    talkers: int | None = None
    method: str = "cacg"
    output: str = "filter"
    ring: bool = True
    latency_s: float = 0.5  # live: the longest from sound to separated audio, on a sound network
    most_blocks: int | None = None  # files: separate only so many, for a quick look

    def __post_init__(self) -> None:
        for name, choices in (("method", get_args(Method)), ("output", ("filter", "mask"))):
            if getattr(self, name) not in choices:
                raise InputError(f"There is no {name} {getattr(self, name)!r}. Choose {' or '.join(choices)}.")
        if not LATENCIES_S[0] <= self.latency_s <= LATENCIES_S[1]:
            raise InputError(
                f"latency should be {LATENCIES_S[0]} to {LATENCIES_S[1]:g} seconds (found {self.latency_s:g})."
            )
        whole = isinstance(self.talkers, Integral) and not isinstance(self.talkers, bool)
        if self.talkers is not None and not (whole and 1 <= self.talkers <= MAX_AT_ONCE):
            raise InputError(
                f"talkers should be a whole number from 1 to {MAX_AT_ONCE} (found {self.talkers!r}). "
                "Leave it out to have them counted."
            )

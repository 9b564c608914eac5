"""What the user may choose."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Self

from roomears.common.errors import InputError
from roomears.common.rig import Rig
from roomears.coordinator import methods
from roomears.coordinator.methods import Entry, Method, Plugin

MAX_TALKERS = 32  # in a whole recording
MAX_AT_ONCE = 12  # in one block
LATENCIES_S = (0.15, 5.0)


@dataclass(frozen=True)
class Options:
    """`chosen` is the method, and `solver` its permutation solver if it does not order its bins itself."""

    talkers: int | None = None
    method: str | Plugin = "cacg"
    output: str = "filter"
    ring: bool = True
    latency_s: float = 0.5  # live: the longest from sound to separated audio, on a sound network
    most_blocks: int | None = None  # files: separate only so many, for a quick look
    permutation: str | Plugin | None = None
    chosen: Method = field(init=False, compare=False)
    solver: Entry | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "chosen", methods.method(self.method))
        object.__setattr__(self, "solver", self._solver())
        if self.output not in ("filter", "mask"):
            raise InputError(f"There is no output {self.output!r}. Choose filter or mask.")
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

    def for_live(self, rig: Rig | None = None) -> Self:
        sizes = [len(node.mics) if node.mics else 2 for node in rig.nodes] if rig else []  # untyped, it may be a pair
        if misfit := self.chosen.misfit(sizes):
            raise InputError(f"{misfit} Use the default method.")
        if not self.chosen.is_live:
            live = ", ".join(own.name for own in methods.METHODS if own.is_live)
            raise InputError(
                f"The method {self.chosen.name} learns from a whole block of sound at once, so it works only on files. "
                f"Live, choose from {live}. --record keeps the microphones, for any method later."
            )
        return self

    def _solver(self) -> Entry | None:
        if self.permutation is None:
            return methods.solver(self.chosen.solver) if self.chosen.solver else None
        solver = methods.solver(self.permutation)
        if not self.chosen.is_per_bin:
            per_bin = ", ".join(own.name for own in methods.METHODS if own.is_per_bin)
            raise InputError(
                f"The method {self.chosen.name} ties its bins together as it learns, so it takes no permutation "
                f"solver. Leave that out, or choose a method from {per_bin}."
            )
        return solver

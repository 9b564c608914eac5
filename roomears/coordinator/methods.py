"""The methods and permutation solvers by name, and the user's own. Nothing here imports a kernel until it is used."""

import pkgutil
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from roomears.common.errors import InputError
from roomears.common.tomlfile import did_you_mean
from roomears.coordinator import plugins
from roomears.coordinator.plugins import Plugin as Plugin


@dataclass(frozen=True)
class Entry:
    """`code` is a function or a class, or its place in `roomears.bss`."""

    name: str
    use: str
    code: str | Plugin = ""
    settings: dict[str, Any] = field(default_factory=dict)

    def load(self) -> Plugin:
        if isinstance(self.code, str):
            return partial(pkgutil.resolve_name(f"roomears.bss.{self.code}"), **self.settings)
        return partial(plugins.call_on_copies, self.code)


@dataclass(frozen=True)
class Method(Entry):
    """`runs` on the ring's nodes, or at the coordinator: on all microphones, the largest array's, or a lone pair's."""

    runs: Literal["ring", "all", "array", "pair"] = "ring"
    solver: str | None = None  # the default; None if the method orders its bins itself
    is_per_bin: bool = True
    is_live: bool = False

    def misfit(self, sizes: list[int]) -> str | None:
        """Why a method for one pair does not suit nodes with so many microphones each."""
        if self.runs != "pair" or sizes in ([], [2]):
            return None
        found = f"there are {len(sizes)} nodes" if len(sizes) > 1 else f"this one has {sizes[0]}"
        return f"The method {self.name} is for one node with two working microphones, and {found}."


METHODS = [
    Method("cacg", "The default: any rig and any number of talkers.", is_per_bin=False, is_live=True),
    Method("cwica", "Cooperative Wiener-ICA: arrays with a microphone for each talker.", is_live=True),
    Method("ica", "Its baseline, in which each array runs plain ICA alone."),
    Method(
        "fd-ica",
        "Plain ICA in each bin, by the scaled natural gradient: a baseline for the next two.",
        "ica:scaled_natural_gradient",
        runs="all",
        solver="activity",
    ),
    Method("rr-ica", "One small array, and short sounds.", "rr_ica:rr_ica", runs="array", solver="cspec"),
    Method(
        "robustica",
        "Long sounds, with no step size to choose.",
        "robustica:robustica",
        runs="all",
        solver="activity",
    ),
    Method(
        "two-stage",
        "One stereo node, and two talkers at a time who change place.",
        "two_stage:two_stage",
        {"block_s": 2.0, "hop_s": 1.0},
        runs="pair",
        solver="sct",
        is_live=True,
    ),
]

_PROFILES = {"envelope": "magnitudes", "log-power": "logarithms of power", "dominance": "shares of power"}
_SEARCHES = {"iterative": "by turns of ordering and averaging", "kmeans": "by k-means"}
SOLVERS = [
    Entry(
        "activity", "Shares of power, from the speech band outwards. Best over several arrays.", "activity:permutation"
    ),
    Entry("sct", "Each source's delays, by the state coherence transform. For dry rooms.", "sct:permutation"),
    Entry("cspec", "Delays, and then the continuity of the spectrum. Best for one array.", "cspec:permutation"),
    *(
        Entry(
            f"{profile}-{search}",
            f"Matches the sources' {what} over time, {how}.",
            "profiles:permutation",
            {"profile": profile, "search": search},
        )
        for profile, what in _PROFILES.items()
        for search, how in _SEARCHES.items()
    ),
]


def method(choice: str | Plugin) -> Method:
    """A class of the user's is a node's model, and a function is a per-bin method."""
    if known := next((own for own in METHODS if own.name == choice), None):
        return known
    code = _users("method", choice, [own.name for own in METHODS])
    if isinstance(code, type):
        plugins.check_model(code)
        return Method(plugins.name_of(code), "", code)
    plugins.check_call(code, "per-bin method", "spectra", "sources")
    return Method(plugins.name_of(code), "", code, runs="all", solver="activity")


def solver(choice: str | Plugin) -> Entry:
    if known := next((own for own in SOLVERS if own.name == choice), None):
        return known
    code = _users("permutation solver", choice, [own.name for own in SOLVERS])
    plugins.check_call(code, "permutation solver", "separated", "mixing", "hz", "mics")
    return Entry(plugins.name_of(code), "", code)


def _users(kind: str, choice: object, names: list[str]) -> Plugin:
    code = plugins.imported(choice) if isinstance(choice, str) and ":" in choice else choice
    if not callable(code):
        hint = did_you_mean(str(choice), names)
        raise InputError(f"There is no {kind} {choice!r}.{hint} Choose from {', '.join(names)}, or give FILE.py:NAME.")
    return code

"""What the console shows: a result or a live network. The routes know only this."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from roomears.common.edits import Edit, Edits
from roomears.common.errors import InputError
from roomears.common.manifest import TalkerEntry
from roomears.common.rig import Rig
from roomears.common.soundings import Sounding
from roomears.console.api import Layout, Muting, Recording, Sabotage, Span, State, Turns, Wish, Words
from roomears.console.folder import Folder, Missing
from roomears.console.word_book import Bookmark
from roomears.coordinator.fusion.history import History
from roomears.coordinator.fusion.maps import Maps
from roomears.dsp.units import Floats

Source = int | str
"""A talker's id, or a node's name."""


class Mark(NamedTuple):
    """How far a tab has been told the turns. Until `epoch` changes, none that stopped before `settled_s` does."""

    epoch: int
    version: int = 0
    settled_s: float = 0.0


@dataclass(frozen=True)
class Scene:
    """All that a map is made from. `owners` maps merged ids to their talkers. With no states there is only `fixed`."""

    rig: Rig
    history: History
    span_s: Span
    owners: Mapping[int, int]
    fixed: Maps | None = None


class Subject(ABC):
    """Any thread may call. `refresh`, `stamp`, `state`, `turns` and `words` are quick. A refusal is an `InputError`."""

    is_live = False

    @abstractmethod
    def refresh(self) -> None:
        """Takes in what has happened. It is called at least twice a second."""

    @abstractmethod
    def stamp(self) -> tuple[Hashable, float]:
        """The same wish gives the same map until this changes: the rig and the merges, and the time."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def turns(self, told: Mark | None) -> tuple[Turns | None, Mark]:
        """What has changed since `told`, if anything."""

    @abstractmethod
    def words(self, told: Bookmark | None) -> tuple[Words | None, Bookmark]:
        """Likewise."""

    @abstractmethod
    def talkers(self) -> list[TalkerEntry]: ...

    @abstractmethod
    def edits(self) -> Edits: ...

    @abstractmethod
    def rig(self) -> Rig: ...

    @abstractmethod
    def soundings(self) -> tuple[Rig, list[Sounding]]:
        """With the rig whose order of microphones they were taken in."""

    @abstractmethod
    def scene(self, wish: Wish) -> Scene: ...

    @abstractmethod
    def audio(self, sources: list[Source], start: int, stop: int) -> tuple[list[Floats], float]:
        """These samples of each source, and the time that the audio has reached."""

    @abstractmethod
    def folder(self) -> Folder:
        """Where downloads come from."""

    @abstractmethod
    def edit(self, edit: Edit | None) -> None:
        """None undoes the last."""

    @abstractmethod
    def save_rig(self, layout: Layout) -> Path: ...

    def record(self, order: Recording) -> None:
        raise InputError("Only a running network can be recorded.")

    def mute(self, order: Muting) -> None:
        raise InputError("Only a running network's nodes can be muted.")

    def sabotage(self, order: Sabotage) -> None:
        raise InputError("Only the nodes of a running roomears simulate can be killed or spoiled.")


def no_sound(source: Source) -> Missing:
    if isinstance(source, int):
        return Missing(f"There is no talker {source}.")
    return Missing(f"No microphone of a node named {source!r} can be heard.")

"""What the user has said about the talkers: their names, and which ids are one person."""

import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel

from roomears.common.errors import InputError

MAX_NAME_LENGTH = 100

_NOT_TEXT = ("Cc", "Cs", "Zl", "Zp")  # joiners and direction marks (Cf) are part of how some scripts are written
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")  # these turn the text after the name


def is_text(letter: str) -> bool:
    """False if it could break a line, or steer whatever shows it."""
    return unicodedata.category(letter) not in _NOT_TEXT and unicodedata.bidirectional(letter) not in _REORDERING


def _plain_name(name: str) -> str:
    name = name.strip()
    if len(name) > MAX_NAME_LENGTH or not all(map(is_text, name)):
        raise ValueError(f"a name should be up to {MAX_NAME_LENGTH} characters, with no control characters.")
    return name


TalkerName = Annotated[str, AfterValidator(_plain_name)]
_TalkerId = Annotated[int, Field(ge=1)]


class Rename(BaseModel):
    """An empty name clears it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["rename"] = "rename"
    talker: _TalkerId
    name: TalkerName

    @property
    def ids(self) -> set[int]:
        return {self.talker}


class Merge(BaseModel):
    """`into` keeps its id, and its name if it has one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["merge"] = "merge"
    talker: _TalkerId
    into: _TalkerId

    @property
    def ids(self) -> set[int]:
        return {self.talker, self.into}


Edit = Rename | Merge


class Edits(RootModel[tuple[Edit, ...]]):
    """The edits so far, oldest first. An edit of a merged id is an edit of its owner."""

    model_config = ConfigDict(frozen=True)

    root: tuple[Edit, ...] = ()

    @property
    def steps(self) -> tuple[Edit, ...]:
        return self.root

    @property
    def names(self) -> dict[int, str]:
        """The name of each talker who has one. Merged ids are not here."""
        return dict(self._outcome[0])

    @property
    def owners(self) -> dict[int, int]:
        """For each merged id, the talker that it now belongs to."""
        return dict(self._outcome[1])

    def owner_of(self, talker_id: int) -> int:
        return self._outcome[1].get(talker_id, talker_id)

    def name_of(self, talker_id: int) -> str:
        return self._outcome[0].get(self.owner_of(talker_id), "")

    def after(self, edit: Edit) -> "Edits":
        if isinstance(edit, Merge) and self.owner_of(edit.talker) == self.owner_of(edit.into):
            raise InputError(f"Talkers {edit.talker} and {edit.into} are one talker already. Choose another.")
        return Edits((*self.steps, edit))

    def undone(self) -> "Edits":
        if not self.steps:
            raise InputError("There is no edit to undo.")
        return Edits(self.steps[:-1])

    def naming(self, names: Mapping[int, str]) -> "Edits":
        """With a step for each of these names that was given in some other way, so that no later edit drops it."""
        given = [Rename(talker=talker, name=name) for talker, name in names.items() if name != self.name_of(talker)]
        return Edits((*self.steps, *given))

    @cached_property
    def _outcome(self) -> tuple[dict[int, str], dict[int, int]]:
        names: dict[int, str] = {}
        owners: dict[int, int] = {}
        for step in self.steps:
            talker = owners.get(step.talker, step.talker)
            if isinstance(step, Rename):
                names[talker] = step.name
            elif (into := owners.get(step.into, step.into)) != talker:
                owners = {merged: into if owner == talker else owner for merged, owner in owners.items()}
                owners[talker], old_name = into, names.pop(talker, "")
                names[into] = names.get(into) or old_name
        return {talker: name for talker, name in names.items() if name}, owners

"""The options that all of a batch's rigs share, and what makes two runs' options the same."""

import hashlib
import inspect
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Self

import cloudpickle

from roomears.common.errors import InputError
from roomears.coordinator.methods import Entry, Plugin
from roomears.coordinator.options import Options
from roomears.runtime.transcription.models import Model, located

Description = dict[str, object]


@dataclass(frozen=True)
class Recipe:
    """With a `model`, there is also a transcript."""

    talkers: int | None
    method: str | Plugin
    permutation: str | Plugin | None
    output: str
    ring: bool
    model: Model | None
    language: str | None

    def anchored(self) -> Self:
        """With paths that hold in any working folder."""
        return replace(
            self,
            method=_anchored(self.method),
            permutation=self.permutation and _anchored(self.permutation),
            model=None if self.model is None else located(self.model),
        )

    def files(self) -> list[Path]:
        """Those that a worker must see."""
        scripts = [script for choice in (self.method, self.permutation) if (script := _script(choice))]
        return scripts + ([self.model] if isinstance(self.model, Path) else [])

    def described(self) -> Description:
        """All that decides a result, besides its inputs. Raises `InputError` if an option is wrong."""
        options = Options(self.talkers, self.method, self.output, self.ring, permutation=self.permutation)
        return {
            "version": version("roomears"),
            "talkers": None if self.talkers is None else int(self.talkers),
            "method": _identity(self.method, options.chosen),
            "permutation": options.solver and _identity(self.permutation, options.solver),
            "output": self.output,
            "ring": bool(self.ring),
            "model": None if self.model is None else str(self.model),
            "language": self.language and self.language.lower(),
        }


def _script(choice: object) -> Path | None:
    """The file of a FILE.py:NAME."""
    home = choice.rpartition(":")[0] if isinstance(choice, str) else ""
    return Path(home).expanduser().absolute() if home.endswith(".py") else None


def _anchored(choice: str | Plugin) -> str | Plugin:
    return f"{script}:{str(choice).rpartition(':')[2]}" if (script := _script(choice)) else choice


def _identity(choice: str | Plugin | None, entry: Entry) -> str:
    """The user's own code changes from run to run, so it is known by its text too."""
    if isinstance(entry.code, str):
        return entry.name
    digest = hashlib.sha256(choice.rpartition(":")[2].encode() if isinstance(choice, str) else _pickled(choice))
    with suppress(OSError, TypeError):  # one that was typed at a prompt has no file
        digest.update((_script(choice) or _source_file(entry.code)).read_bytes())
    return f"{entry.name} {digest.hexdigest()[:16]}"


def _source_file(code: Plugin) -> Path:
    while isinstance(code, partial):
        code = code.func
    code = inspect.unwrap(code)
    return Path(inspect.getfile(code if inspect.isroutine(code) or inspect.isclass(code) else type(code)))


def _pickled(code: Plugin | None) -> bytes:
    try:
        return bytes(cloudpickle.dumps(code))
    except Exception as error:
        raise InputError(f"{code!r} cannot be sent to a worker: {error}. Give it as FILE.py:NAME.") from None

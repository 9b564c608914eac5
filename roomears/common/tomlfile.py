"""Reads a TOML file into a pydantic model, and says in the user's terms what is wrong with it."""

import io
import os
import re
import reprlib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from roomears.common.errors import InputError
from roomears.common.limits import MAX_TOML_BYTES

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[int | str]

MAX_PROBLEMS_SHOWN = 5

# What pasting from a web page, a word processor or Explorer leaves in a line.
SYNTAX_HINTS = {
    r"^\s*```": "Remove the ``` lines that were pasted with the text.",
    r"[^\S \t]|[\u200b\ufeff]": "The line holds a no-break or invisible space. Type its spaces again.",
    r"[\u2018\u2019\u201c\u201d\u2013\u2212]": 'Use plain quotes (") and a plain minus (-).',
    r"\\": "Write paths with /, not \\.",
}
GENERAL_HINT = 'Lines look like: name = "text" or size = [1.5, 2.0]'

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_PASSED_OVER = r"#.*|'[^'\n]*'"  # comments, and literal strings
_LIST = rf"""\[(?:{_PASSED_OVER}|{_STRING}|[^][#'"])*+\]"""
_PATHS = re.compile(rf"{_PASSED_OVER}|{_STRING}|(\b(?:files?|voice|sound|responses)[ \t]*=[ \t]*(?:{_STRING}|{_LIST}))")
_STRINGS = re.compile(rf"{_PASSED_OVER}|({_STRING})")
_MEANT_ESCAPE = r'\\(?:"|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})'


def load_toml(path: str | os.PathLike[str], model: type[Model]) -> Model:
    """The file as a `model`. Every fault is an `InputError` that names the file, the table and the key."""
    return validated(parse_toml(Path(path)), model, str(path))


def validated(data: object, model: type[Model], source: str) -> Model:
    """The same for data that is already read. `source` starts each message."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error, model, data, source)) from None


def explain(error: ValidationError, model: type[BaseModel], data: object, source: str) -> str:
    """One line for each of the first few problems that `model` found in `data`."""
    # A misspelt key is also a missing one, and the misspelling is the better clue.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    lines = list(dict.fromkeys(f"{source}: {_describe(problem, model, data)}" for problem in problems))
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MAX_PROBLEMS_SHOWN} more."]
    return "\n".join(lines)


def did_you_mean(word: str, choices: Sequence[str]) -> str:
    """A sentence, with a space before it, that offers the nearest choice; empty if none is near."""
    nearest = get_close_matches(word.lower(), choices, n=1, cutoff=0.6)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def parse_toml(path: Path) -> dict[str, Any]:
    """The file's tables and keys, whatever they are."""
    text = with_paths_escaped(_read_text(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.{_show_line(text, str(error))}") from None


def with_paths_escaped(text: str) -> str:
    """The text, with the backslashes of Windows paths doubled as TOML wants them."""
    if "\\" not in text:
        return text
    return _PATHS.sub(lambda found: _STRINGS.sub(_escaped, found[0]) if found[1] else found[0], text)


def _escaped(found: re.Match[str]) -> str:
    r"""No path holds a line break or a tab, so the \n of "takes\n1.wav" is a separator and a letter."""
    if not found[1] or "\\" not in re.sub(rf"\\\\|{_MEANT_ESCAPE}", "", found[1]):
        return found[0]
    return re.sub(rf"(?!{_MEANT_ESCAPE})\\", r"\\\\", found[1])


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:  # a pipe does not tell its size
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise InputError(f"{path}: larger than {MAX_TOML_BYTES // 10**6} MB. Is this the TOML file that you meant?")
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8, which TOML requires.") from None


def _show_line(text: str, complaint: str) -> str:
    found = re.search(r"at line (\d+)", complaint)
    if not found:
        return ""
    line = text.split("\n")[int(found[1]) - 1][:160]
    hint = next((hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, line)), GENERAL_HINT)
    return f"\n    {line}\n{hint}"


def _describe(problem: Mapping[str, Any], model: type[BaseModel], data: object) -> str:
    location, kind = problem["loc"], problem["type"]
    if kind == "extra_forbidden":
        return _place(location[:-1], data) + _unknown_key(str(location[-1]), _keys_at(location[:-1], model))
    if kind == "missing" and isinstance(location[-1], str):
        return f"{_place(location[:-1], data)}{location[-1]!r} is missing. Add it."
    return _place(location, data) + _wrong_value(problem)


def _unknown_key(key: str, known: list[str]) -> str:
    return f"unknown key {key!r}." + (did_you_mean(key, known) or f" The keys here are: {', '.join(known)}.")


def _wrong_value(problem: Mapping[str, Any]) -> str:
    kind, value, key = problem["type"], problem["input"], problem["loc"][-1] if problem["loc"] else ""
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind == "missing":
        return f"missing: {reprlib.repr(value)} is too short."
    if kind == "list_type" and isinstance(value, dict):
        return f"write each one under [[{key}]], with double brackets."
    if kind == "model_type":
        return f"should be a table of keys, not {reprlib.repr(value)}."
    wanted = "should be a list in [brackets]" if kind in ("list_type", "tuple_type") else problem["msg"]
    return f"{wanted.removeprefix('Input ')} (found {reprlib.repr(value)})."


def _place(location: Location, data: Any) -> str:
    """("node", 1, "mics", 0) becomes "node 'n2', mics, item 1: "."""
    words: list[str] = []
    for step in location:
        if isinstance(step, str):
            data = data.get(step) if isinstance(data, dict) else None
            words.append(step)
            continue
        data = data[step] if isinstance(data, list) and step < len(data) else None
        if isinstance(data, dict) and words:
            words[-1] += f" {data['name']!r}" if isinstance(data.get("name"), str) else f" number {step + 1}"
        else:
            words.append(f"item {step + 1}")
    return ", ".join(words) + ": " if words else ""


def _keys_at(location: Location, model: type[BaseModel]) -> list[str]:
    models = [model]
    for step in location:
        annotations = [_fields(outer)[step] for outer in models if step in _fields(outer)]
        models = [inner for annotation in annotations for inner in _models_in(annotation)] or models
    return [str(key) for inner in models for key in _fields(inner)]


def _fields(model: type[BaseModel]) -> dict[int | str, Any]:
    """The annotations, by the keys that the file uses."""
    return {
        field.validation_alias if isinstance(field.validation_alias, str) else name: field.annotation
        for name, field in model.model_fields.items()
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation

"""The values in a rig, as people type them."""

import math
import os
import unicodedata
from collections.abc import Callable, Sequence, Sized
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from roomears.common.limits import MAX_NAME_LENGTH

USUAL_CEILING_M = 2.7
USUAL_NODE_HEIGHT_M = 1.0
_UNITS = {"centimetres": 100, "millimetres": 1000}


class Flat(tuple[float, float, float]):
    """A point that was given as (x, y), so that its z is only assumed. Any new point put in its place is whole."""


def as_typed(point: Sequence[float]) -> list[float]:
    return list(point[:2] if isinstance(point, Flat) else point)


def unit_advice(point: Sequence[float], oddness: Callable[[list[float]], float]) -> str:
    """Names the unit in which the lengths are least odd; empty if they are infinitely odd in all."""
    readings = {unit: [length / divisor for length in as_typed(point)] for unit, divisor in _UNITS.items()}
    unit = min(readings, key=lambda unit: oddness(readings[unit]))
    if oddness(readings[unit]) == math.inf:
        return ""
    return f" That looks like {unit}. Write it in metres: [{', '.join(f'{length:g}' for length in readings[unit])}]."


def times_off(length_m: float, usual_m: float) -> float:
    """By what factor a length is longer or shorter than is usual."""
    return max(length_m / usual_m, usual_m / length_m) if length_m > 0 else math.inf


def plain_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or has_controls(name):
        raise ValueError(f"should be 1 to {MAX_NAME_LENGTH} characters, with no control characters.")
    return name


def counted(most: int, what: str) -> BeforeValidator:
    """Refuses a list that is too long before any of its items is looked at."""

    def check(items: object) -> object:
        if isinstance(items, list | tuple) and not 0 < len(items) <= most:
            raise ValueError(f"should list 1 to {most} {what} (found {len(items)}).")
        return items

    return BeforeValidator(check)


def located(file: Path, folder: Path) -> Path:
    """The file, counted from the folder. Windows may have written its separators, and macOS its accents."""
    slashed = str(file).replace("\\", "/")
    spellings = [str(file), slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)]
    return folder / next((own for own in spellings if os.path.lexists(folder / own)), slashed)


def is_on_a_foreign_drive(file: Path) -> bool:
    """Whether it starts with C:\\ or \\\\server\\share on a system that has no such places."""
    foreign = PureWindowsPath(str(file))
    return os.name != "nt" and foreign.is_absolute() and not file.is_absolute()


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false.")
    return value


def _three_numbers(value: object) -> object:
    if isinstance(value, str) or not isinstance(value, Sized):
        raise ValueError(f"should be a list of three numbers, [x, y, z] (found {value!r}).")
    if len(value) != 3:
        raise ValueError(f"should be three numbers, [x, y, z], with points for decimals (found {len(value)}).")
    return value


def _assume_z(z_m: float, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, Sized) and not isinstance(value, str | dict) and len(value) == 2:
        return check(Flat((*value, z_m)))  # type: ignore[misc]
    return check(value)


def _stay_flat(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    return Flat(check(value)) if isinstance(value, Flat) else check(value)


def _file_name(file: object) -> object:
    if not isinstance(file, str | os.PathLike) or file == "":
        raise ValueError('should be the name of a file, in quotes, such as "n1.wav".')
    if isinstance(file, str) and has_controls(file):
        raise ValueError(f"{file!r} holds a control character. Write paths with /, not \\.")
    return file


def has_controls(text: str) -> bool:
    return any(unicodedata.category(character) in ("Cc", "Cs") for character in text)


_TWO_OR_THREE = WithJsonSchema({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 3})

Name = Annotated[str, AfterValidator(plain_name)]
Number = Annotated[FiniteFloat, BeforeValidator(_not_a_flag)]
Channel = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
File = Annotated[Path, BeforeValidator(_file_name), WithJsonSchema({"type": "string", "minLength": 1})]
Point = Annotated[tuple[Number, Number, Number], BeforeValidator(_three_numbers), WrapValidator(_stay_flat)]
Offset = Annotated[Point, WrapValidator(partial(_assume_z, 0.0)), _TWO_OR_THREE]
Position = Annotated[Point, WrapValidator(partial(_assume_z, USUAL_NODE_HEIGHT_M)), _TWO_OR_THREE]
Size = Annotated[Point, WrapValidator(partial(_assume_z, USUAL_CEILING_M)), _TWO_OR_THREE]

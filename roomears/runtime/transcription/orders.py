"""What passes between a `Recogniser` and its process."""

from pathlib import Path
from typing import NamedTuple

from roomears.dsp.units import Floats


class Setup(NamedTuple):
    """It is answered with None once the model is loaded. Before that may come a sentence for the user."""

    model: Path | str
    language: str | None
    threads: int


class Order(NamedTuple):
    """Up to 30 s of one voice. With no `language` it is detected, and `likely` is taken if that is in doubt."""

    audio: Floats
    language: str | None
    likely: str | None


class Word(NamedTuple):
    """`text` starts with a space if its script puts one there."""

    start_s: float
    end_s: float
    text: str


class Heard(NamedTuple):
    words: list[Word]
    language: str = ""
    is_language_sure: bool = False

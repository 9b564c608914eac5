"""What a voice says, and how far a transcript is from it. It needs the `transcribe` extra."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from scipy.optimize import linear_sum_assignment

from roomears.common.errors import InputError
from roomears.sim.voices import CLIPS, clip_names

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {
    **{str(number): word for number, word in enumerate(_ONES.split())},
    **{
        f"{tens}{ones}": f"{word} {_ONES.split()[ones] if ones else ''}"
        for tens, word in enumerate(_TENS.split(), 2)
        for ones in range(10)
    },
    **{"mr": "mister", "mrs": "missus", "dr": "doctor"},
}


@dataclass(frozen=True)
class WordErrors:
    """`words` is how many were said. Those of several texts can be added."""

    words: int = 0
    substituted: int = 0
    deleted: int = 0
    inserted: int = 0

    @property
    def rate(self) -> float:
        return self.count / self.words

    @property
    def count(self) -> int:
        return self.substituted + self.deleted + self.inserted

    def __add__(self, other: "WordErrors") -> "WordErrors":
        return WordErrors(*(own + vars(other)[key] for key, own in vars(self).items()))


def plain_words(text: str) -> list[str]:
    """In lower case, without punctuation, and with English titles and numbers under 100 spelt out."""
    return " ".join(_SPELT.get(word, word) for word in re.findall(r"[^\W_]+(?:'[^\W_]+)*", text.lower())).split()


def word_errors(said: str, heard: str) -> WordErrors:
    from rapidfuzz.distance import Levenshtein

    words = plain_words(said)
    kinds = Counter(step.tag for step in Levenshtein.editops(words, plain_words(heard)))
    return WordErrors(len(words), kinds["replace"], kinds["delete"], kinds["insert"])


def cp_word_errors(said: Sequence[str], heard: Sequence[str]) -> WordErrors:
    """cpWER's errors: each talker's whole text against one track's, paired so that they are fewest."""
    texts, tracks = zip(*zip_longest(said, heard, fillvalue=""), strict=True)
    errors = [[word_errors(text, track) for track in tracks] for text in texts]
    pairs = linear_sum_assignment([[own.count for own in row] for row in errors])
    return sum((errors[text][track] for text, track in zip(*pairs, strict=True)), WordErrors())


def scripts_of(voices: Sequence[str], needed: int) -> dict[str, str]:
    """What each voice says, of those for which that is known. A file's words are in a .txt file of the same name."""
    shipped = tomllib.loads((CLIPS / "voices.toml").read_text("utf-8"))
    scripts = {}
    for voice in voices:
        if voice in clip_names():
            scripts[voice] = shipped[voice]["text"]
        elif (path := Path(voice).with_suffix(".txt")).is_file():
            scripts[voice] = path.read_text("utf-8", "replace")
    scripts = {voice: text for voice, text in scripts.items() if plain_words(text)}
    if len(scripts) < needed:
        raise InputError(
            f"This needs {needed} voices whose words are known, and there are {len(scripts)}. "
            "Put each one's words beside it, in a .txt file of the same name."
        )
    return scripts

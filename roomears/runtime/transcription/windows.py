"""Whisper takes as long over one word as over 30 s. So a talker's clips go in together, and the words are put back."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil

import numpy as np

from roomears.common.transcript import Utterance
from roomears.dsp.units import RATE, Floats
from roomears.runtime.transcription.clips import LONGEST, Clip
from roomears.runtime.transcription.orders import Heard, Word

_GAP = RATE // 2
_LEVEL = 0.08  # RMS. Whisper and its detector both miss quiet speech
_LONGEST_CUE_S, _MOST_LETTERS = 7.0, 84  # two lines of a subtitle
_LONGEST_PAUSE_S = 1.5
_SHORTEST_WORD_S = 0.1
_FULL_STOPS = tuple(".?!\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH QUESTION MARK}\N{FULLWIDTH EXCLAMATION MARK}")
_TITLES = ("Mr.", "Mrs.", "Ms.", "Dr.", "St.")


def packed(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    """One talker's clips, in order, as many to a window as fit."""
    window: list[Clip] = []
    for clip in clips:
        if window and _starts(window)[-1] + len(clip.audio) > LONGEST + _GAP:
            yield window
            window = []
        window.append(clip)
    if window:
        yield window


def sound_of(window: list[Clip]) -> Floats:
    starts = _starts(window)
    audio = np.zeros(starts[-1] - _GAP, np.float32)
    for start, clip in zip(starts, window, strict=False):
        shape = clip.audio / np.abs(clip.audio).max()
        audio[start : start + len(shape)] = shape * min(_LEVEL / np.sqrt(np.mean(shape**2)), 1)
    return audio


def utterances_in(window: list[Clip], heard: Heard) -> list[Utterance]:
    """Each lies within one clip."""
    starts_s = np.array(_starts(window)[:-1]) / RATE
    ends_s = starts_s + [len(clip.audio) / RATE for clip in window]

    def home(word: Word) -> int:
        return int((np.minimum(word.end_s, ends_s) - np.maximum(word.start_s, starts_s)).argmax())

    found = []
    for at, words in groupby(heard.words, home):
        clip = window[at]
        first_s, last_s = clip.span
        for cue in _cues(list(words)):
            start_s = min(max(first_s + cue[0].start_s - starts_s[at], first_s), last_s - _SHORTEST_WORD_S)
            end_s = min(max(first_s + cue[-1].end_s - starts_s[at], start_s + _SHORTEST_WORD_S), last_s)
            start_s, end_s, text = round(start_s, 3), round(end_s, 3), _text(cue)
            found.append(
                Utterance(talker=clip.talker, start_s=start_s, end_s=end_s, text=text, language=heard.language)
            )
    return [own for own in found if any(letter.isalnum() for letter in own.text)]


def _starts(window: list[Clip]) -> list[int]:
    """Of each clip in the window's sound, and of one more."""
    return [0, *np.cumsum([len(clip.audio) + _GAP for clip in window]).tolist()]


def _cues(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for at, word in enumerate(words, 1):
        ends_sentence = word.text.rstrip("\"')").endswith(_FULL_STOPS) and word.text.strip() not in _TITLES
        if at == len(words) or ends_sentence or words[at].start_s - word.end_s > _LONGEST_PAUSE_S:
            yield from _shortened(words[first:at])
            first = at


def _shortened(words: list[Word]) -> Iterator[list[Word]]:
    """A long sentence is cut into even pieces, at a comma if one is near."""
    pieces = ceil(max(len(_text(words)) / _MOST_LETTERS, (words[-1].end_s - words[0].start_s) / _LONGEST_CUE_S))
    if pieces < 2 or len(words) < 2:
        yield words
        return
    even = len(words) * (pieces // 2) / pieces
    cut = min(range(1, len(words)), key=lambda at: abs(at - even) - 3 * words[at - 1].text.endswith((",", ";", ":")))
    yield from _shortened(words[:cut])
    yield from _shortened(words[cut:])


def _text(words: list[Word]) -> str:
    return "".join(word.text for word in words).strip()

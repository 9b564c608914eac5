"""What the recogniser is given of a track: its turns, in pieces that fit a window, without other talkers' leaks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from roomears.common.transcript import Span
from roomears.dsp.stft import SHORT
from roomears.dsp.units import RATE, Floats

MARGIN = RATE // 5  # round a turn, for its soft first and last sounds
LONGEST = 28 * RATE

_PAUSE = RATE // 5
_LEAST_OWN_SHARE = 0.1
_SHARE_FRAMES, _SPARED_FRAMES = 15, 9  # of the short STFT: 0.5 s, and 0.13 s on each side

Read = Callable[[int, int], Floats]
"""A track's samples from start to stop."""


@dataclass(frozen=True)
class Clip:
    talker: int
    start: int
    audio: Floats

    @property
    def span(self) -> Span:
        return self.start / RATE, (self.start + len(self.audio)) / RATE


def turn_clips(talker: int, start: int, stop: int, own: Read, others: Iterable[Read] = ()) -> Iterator[Clip]:
    """The clips of one turn. Nothing, if all of it is another's voice."""
    others = list(others)
    while start < stop:
        end = stop if stop - start <= LONGEST else pause_within(own, start + LONGEST * 2 // 3, start + LONGEST)
        audio = own(start, end)
        if others:
            audio = without_leaks(audio, sum((read(start, end) for read in others), np.zeros_like(audio)))
        if len(sounding := np.flatnonzero(audio)) and sounding[-1] - sounding[0] >= MARGIN:
            yield Clip(talker, start + int(sounding[0]), audio[sounding[0] : sounding[-1] + 1])
        start = end


def pause_within(own: Read, start: int, stop: int) -> int:
    """The quietest moment, where a cut is least likely to split a word."""
    power = uniform_filter1d(np.square(own(start, stop), dtype=np.float64), _PAUSE)
    return start + _PAUSE // 2 + int(power[_PAUSE // 2 : -_PAUSE // 2].argmin())


def without_leaks(own: Floats, others: Floats) -> Floats:
    """Silences the stretches in which the track only repeats the others, since Whisper reads the faintest voice.

    Even a quiet talker is the louder in the cells that hold most of their own power. A leak is in hardly any.
    """
    power = np.abs(SHORT.forward(np.array([own, others]))) ** 2
    whole, won = (
        uniform_filter1d(cells.sum(axis=0, dtype=np.float64), _SHARE_FRAMES)
        for cells in (power[:, 0], power[:, 0] * (power[:, 0] > power[:, 1]))
    )
    is_own = maximum_filter1d(won >= _LEAST_OWN_SHARE * whole, _SPARED_FRAMES)
    gains = np.interp(np.arange(len(own)) / SHORT.hop, np.arange(len(is_own)), is_own)
    return np.asarray(own * gains, np.float32)

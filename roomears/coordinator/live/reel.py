"""One node's recent audio at the coordinator, and the clock that puts it on the timeline."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roomears.common.aligning import aligned, own_span
from roomears.common.membership import Part, Piece
from roomears.common.timeline import ClockMap
from roomears.dsp.units import RATE, Floats
from roomears.dsp.warp import MARGIN

__all__ = ["HISTORY", "Channels", "Part", "Reel", "read_all", "rows_of"]

HISTORY = 16 * RATE
_MOST_SOUNDS = 2048
_FLAT = 1e-8  # well under one step of a 24-bit converter


@dataclass(frozen=True)
class Reel:
    """One unbroken take. It never changes, so another thread may read it. `serial` is new for each take."""

    serial: int
    clock: ClockMap
    sounds: tuple[Piece, ...]
    part: Part = "audio"  # which `read` gives

    def with_sound(self, sound: Piece) -> "Reel":
        """No sample is held twice, so that `HISTORY` bounds the memory."""
        sounds = self.sounds[-_MOST_SOUNDS:]
        if sound.start >= sounds[-1].stop:
            sounds = (*sounds, sound)
        elif any(own.start < sound.stop and sound.start < own.stop for own in sounds):
            return self
        else:  # overtaken on the way
            sounds = tuple(sorted((sound, *sounds), key=lambda own: own.start))
        first = next(at for at, own in enumerate(sounds) if own.stop > sounds[-1].stop - HISTORY)
        return replace(self, sounds=sounds[first:])

    @property
    def mics(self) -> tuple[int, ...]:
        return self.sounds[-1].mics

    @cached_property
    def span(self) -> tuple[int, int]:
        """What it can give of the timeline."""
        start, stop = self.clock.timeline_samples([self.sounds[0].start, self.sounds[-1].stop])
        return math.ceil(start) + MARGIN + 2, math.floor(stop) - MARGIN - 2

    def lacks(self, start: int, stop: int) -> bool:
        """Whether some of this span of the timeline is missing, once the take has begun."""
        first, last = own_span(self.clock, start, stop)
        first, held = max(first, self.sounds[0].start), 0
        for sound in reversed(self.sounds):
            if sound.stop <= first:
                break
            held += max(min(sound.stop, last) - max(sound.start, first), 0)
        return held < last - first

    def is_flat(self, samples: int) -> bool:
        """Whether its last so many samples are digital silence, give or take a DC offset that is dying away."""
        recent = (sound for sound in self.sounds if sound.stop > self.sounds[-1].stop - samples)
        return not any(np.abs(np.diff(sound.audio)).mean() > _FLAT for sound in recent if sound.audio.shape[1] > 1)

    def read(self, mics: tuple[int, ...], start: int, stop: int) -> Floats:
        """These microphones over a span of the timeline, with NaN where audio is missing."""
        first, last = own_span(self.clock, start, stop)
        audio = np.full((len(mics), last - first), np.nan, np.float32)
        for sound in reversed(self.sounds):
            if sound.stop <= first:
                break
            if (low := max(sound.start, first)) < (high := min(sound.stop, last)):
                piece, into = (
                    sound.part(self.part)[:, low - sound.start : high - sound.start],
                    audio[:, low - first : high - first],
                )
                if sound.mics == mics:
                    into[:] = piece
                else:
                    _, rows, own_rows = np.intersect1d(mics, sound.mics, return_indices=True)
                    into[rows] = piece[own_rows]
        return aligned(audio, first, self.clock, start, stop)


Channels = dict[str, tuple[int, ...]]
"""Some microphones of each of some nodes. Their audio is stacked in this order."""


def read_all(reels: dict[str, Reel], channels: Channels, start: int, stop: int) -> Floats:
    """(channel, sample) on the timeline, with NaN where audio is missing."""
    rows = [
        reels[name].read(mics, start, stop) if name in reels else np.full((len(mics), stop - start), np.nan, np.float32)
        for name, mics in channels.items()
    ]
    return np.concatenate(rows)


def rows_of(channels: Channels) -> list[tuple[str, int]]:
    """The node and the microphone of each row."""
    return [(name, mic) for name, mics in channels.items() for mic in mics]

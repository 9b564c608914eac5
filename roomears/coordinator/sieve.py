"""Finding the talkers of a block in which loudspeakers play, and not what the nodes have left of those."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from roomears.common.messages import Audio
from roomears.coordinator.options import MAX_AT_ONCE, Options
from roomears.coordinator.rounds import Exchange
from roomears.coordinator.search import Search
from roomears.coordinator.voices import Filtered, Voices
from roomears.dsp import playback
from roomears.dsp.echo_search import lined_up
from roomears.dsp.stft import LONG
from roomears.dsp.tiles import analyse
from roomears.dsp.units import Flags, Floats, Integers

_HEARD = 1e-3  # the echo's power over the rest's, below which a loudspeaker is as good as off
_LEAST_KINSHIP, _OVER_CHANCE = 0.1, 1.2  # chance is one over the number of microphones
_SPARE_MICS = 1  # with fewer, any two places sound akin
_PLACE_BAND = slice(6, 128, 2)


class Kept:
    """Some of the voices. The others keep their outputs, so that the filters go on taking them out."""

    def __init__(self, voices: Voices, kept: Integers) -> None:
        self._voices, self._kept, self.counted = voices, kept, voices.counted
        self.nearest, self.rough = voices.nearest[kept], voices.rough[kept]
        self.spectra, self.outputs = voices.spectra, np.take(voices.outputs, kept, axis=1)

    def tracks(self, talker_of_voice: Integers, mics: Integers) -> Floats:
        nearest = self._voices.nearest
        others, everyone = np.setdiff1d(np.arange(len(nearest)), self._kept), np.zeros(len(nearest), int)
        everyone[self._kept], everyone[others] = talker_of_voice, len(mics) + np.arange(len(others))
        if isinstance(self._voices, Filtered):
            return self._voices.tracks(everyone, np.append(mics, nearest[others]))[: len(mics)]
        return self._voices.tracks(np.arange(len(nearest)), np.append(mics, nearest[others])[everyone])[self._kept]

    def best_mic(self, voice: int, alone: bool) -> int:
        return self._voices.best_mic(int(self._kept[voice]), False)


class Sieve:
    """A search by `options`. With no reference it is the search alone."""

    def __init__(self, search: Callable[[Options], Search], options: Options) -> None:
        self._new_search, self._options, self.search = search, options, search(options)
        self._last_echo: dict[str, Floats] = {}

    def voices(
        self, block: int, reports: list[Audio], stacked: Floats, reference: Floats | None, is_whole: bool
    ) -> Exchange[Voices | None]:
        """`is_whole` if every loudspeaker's reference covers the block."""
        audio, talkers = {own.node: own.audio for own in reports}, self._options.talkers
        voices = yield from self.search.voices(block, audio, stacked)
        if reference is None and is_whole:
            return voices
        echoes = {own.node: np.zeros_like(own.audio) if own.echo is None else own.echo for own in reports}
        echo = np.concatenate(list(echoes.values()))
        if is_heard := echo.var() > _HEARD * stacked.var():
            self._last_echo = echoes

        def are_talkers(found: Voices | None) -> Flags:
            if found is None:
                return np.zeros(0, bool)
            played = np.zeros(len(found.rough), bool) if is_whole else self._are_in_its_place(found, audio)
            return ~(
                played
                if reference is None
                else played | playback.are_played(found.rough, echo[found.nearest], reference)
            )

        kept = are_talkers(voices)
        if len(kept) == talkers and not kept.all():  # a loudspeaker has taken the place of one who was asked for
            more = replace(self._options, talkers=min(len(kept) + int((~kept).sum()), MAX_AT_ONCE))
            kept = are_talkers(voices := (yield from self._new_search(more).voices(block, audio, stacked)))
        if voices is None or not kept.any():
            return None
        if isinstance(voices, Filtered) and reference is not None and is_heard:
            voices.played = lined_up(np.array([own[0] for own in echoes.values()]), reference)
        chosen = np.flatnonzero(kept)[:talkers]
        return voices if len(chosen) == len(kept) else Kept(voices, chosen)

    def _are_in_its_place(self, voices: Voices, audio: dict[str, Floats]) -> Flags:
        """By the last echo that was heard."""
        names = [name for name in audio if name in self._last_echo]
        if sum(len(audio[name]) for name in names) < len(voices.rough) + _SPARE_MICS:
            return np.zeros(len(voices.rough), bool)
        heard, echo = (np.concatenate([own[name] for name in names]) for own in (audio, self._last_echo))
        kinship = playback.kinship(*(analyse(LONG, own)[_PLACE_BAND].copy() for own in (heard, voices.rough, echo)))
        return kinship > max(_LEAST_KINSHIP, _OVER_CHANCE / len(heard))

"""The talkers of one block, separated by masks or by filters."""

from typing import Protocol

import numpy as np

from roomears.dsp import count, pair, tails
from roomears.dsp.algebra import TINY
from roomears.dsp.cells import lane_means, powers
from roomears.dsp.demixer import Demixer, stft_for
from roomears.dsp.denoise import denoised, noise_floor
from roomears.dsp.iva import COARSE, FINE
from roomears.dsp.masks import Masks, sharpened
from roomears.dsp.stft import LONG, SHORT, THESIS
from roomears.dsp.tiles import analyse
from roomears.dsp.units import Floats, Integers

_COARSE_ITERATIONS, _FINE_ITERATIONS = 5, 2
_NOVELTIES = (0.25, 0.36)  # before each polish: lenient while the outputs are rough


class Masked:
    """The ring's masks as they are, made binary. `rough` has a track for each, at its `nearest` microphone."""

    counted = False

    def __init__(self, audio: Floats, masks: Masks, worth: Floats) -> None:
        self._audio, self._masks = audio, masks.binary()
        self.nearest = self._masks.nearest_mics(audio, worth)
        self.rough = self._masks.cut(audio[self.nearest])
        self.spectra, self.outputs = analyse(LONG, audio), analyse(LONG, self.rough)

    def tracks(self, talker_of_voice: Integers, mics: Integers) -> Floats:
        """Masks are not counted, and so never joined: each voice is a talker."""
        return self._masks.cut(self._audio[mics])

    def best_mic(self, voice: int, alone: bool) -> int:
        return int(self.nearest[voice])


class Images(Protocol):
    shares: Floats  # (source, microphone): the part of each microphone's power that each source explains

    def at(self, mics: Integers) -> Floats:
        """Each source's sound at one microphone each."""


class Given:
    """Another method's outputs, as it gives them."""

    counted = False

    def __init__(self, audio: Floats, images: Images, binary: bool, worth: Floats) -> None:
        self._audio, self._images, self._binary = audio, images, binary
        self.nearest = (worth * images.shares).argmax(axis=1)
        self.rough = images.at(self.nearest)
        self.spectra, self.outputs = analyse(LONG, audio), analyse(LONG, self.rough)

    def are_all_talkers(self, filters_change: bool) -> bool:
        """Filters that change can split one voice into parts that do not predict each other, so only onsets count."""
        if len(self._audio) == 2 and pair.hears_two(self._audio, self.rough):
            return True
        if filters_change:
            return False
        demixer = Demixer(self._audio, len(self.rough))
        demixer.start(self.rough)
        demixer.improve(_FINE_ITERATIONS, FINE)
        return len(count.talkers(demixer, _NOVELTIES[-1])) == len(self.rough)

    def tracks(self, talker_of_voice: Integers, mics: Integers) -> Floats:
        tracks = self.rough if np.array_equal(mics, self.nearest) else self._images.at(mics)
        return _masked(self._audio[mics], tracks) if self._binary else tracks

    def best_mic(self, voice: int, alone: bool) -> int:
        return int(self.nearest[voice])


class Filtered:
    """Filters that start from `rough` tracks. Spare outputs are dropped, unless exactly `wanted` are asked for.

    A microphone of less `worth` helps the filters as much, but a track is seldom given as it heard it.
    """

    played: Floats | None = None  # by loudspeakers, in step with its echo: further inputs for the tracks' filters

    def __init__(
        self, audio: Floats, rough: Floats, wanted: int | None, most: int, binary: bool, worth: Floats | float = 1.0
    ) -> None:
        self._worth = worth
        self._audio, self._binary, self.counted = audio, binary, wanted is None
        self._demixer = demixer = Demixer(audio, len(rough))
        demixer.start(rough)
        demixer.improve(_COARSE_ITERATIONS, COARSE)
        demixer.improve(_FINE_ITERATIONS, FINE)
        self.nearest: Integers = np.zeros(0, int)
        self._is_scant = is_scant(audio)
        for novelty in _NOVELTIES:
            demixer.realign()
            is_in_doubt = self._is_scant and self.counted and min(most, demixer.outputs.shape[1]) == 2
            if is_in_doubt and pair.hears_two(audio, demixer.tracks(np.zeros(2, int))):
                wanted, self.counted = 2, False
            if not (kept := count.talkers(demixer, novelty, wanted)[:most]):
                return
            demixer.keep(kept)
            demixer.start(sharpened(SHORT, demixer.tracks((worth * demixer.shares()).argmax(axis=1))))
            demixer.improve(_FINE_ITERATIONS, FINE)
        self.nearest = (worth * demixer.shares()).argmax(axis=1)
        self.rough, self.spectra, self.outputs = demixer.tracks(self.nearest), demixer.spectra, demixer.outputs

    def tracks(self, talker_of_voice: Integers, mics: Integers) -> Floats:
        """Each talker as one microphone hears them."""
        if len(mics) == 1:  # no model of a voice is as faithful as the microphone itself
            return self._audio[mics] if self._binary else denoised(self._audio[mics])
        images = tails.images(self._demixer, tails.without_crosstalk(self._demixer, self.played), mics[talker_of_voice])
        tracks = _summed(images, talker_of_voice)
        if self._is_scant:  # the Wiener-like gains of Nesta (2010), (4.7), take out more leak than they add distortion
            tracks = sharpened(SHORT, tracks)
        return _masked(self._audio[mics], tracks) if self._binary else denoised(tracks)

    def best_mic(self, voice: int, alone: bool) -> int:
        """The nearest microphone; for a talker who is alone, the one that is furthest above its noise."""
        if not alone:
            return int(self.nearest[voice])
        power = lane_means(powers(analyse(SHORT, self._audio)))[..., 0]
        return int(
            np.argmax(self._worth * power.mean(axis=2).sum(axis=0) / (noise_floor(power).sum(axis=(0, 2)) + TINY))
        )


def is_scant(audio: Floats) -> bool:
    """Only a pair of microphones, and too little sound for long frames."""
    return len(audio) == 2 and stft_for(audio.shape[1]) != LONG


def _masked(audio: Floats, tracks: Floats) -> Floats:
    return Masks.of_tracks(THESIS, tracks).binary().cut(audio)


def _summed(tracks: Floats, talker_of_voice: Integers) -> Floats:
    return np.array([tracks[talker_of_voice == talker].sum(axis=0) for talker in range(talker_of_voice.max() + 1)])


class Voices(Protocol):
    """With `counted` false, there are as many as were asked for."""

    counted: bool
    nearest: Integers
    rough: Floats
    spectra: Floats
    outputs: Floats

    def tracks(self, talker_of_voice: Integers, mics: Integers) -> Floats: ...

    def best_mic(self, voice: int, alone: bool) -> int: ...

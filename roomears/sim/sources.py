"""What the microphones hear of each source. Any stretch can be asked for alone, so a scene is never held whole."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.signal import fftconvolve, lfilter, resample_poly

from roomears.common.measured_room import LEAD
from roomears.dsp.units import RATE, SOUND_SPEED, Floats
from roomears.sim.acoustics import Acoustics
from roomears.sim.loudspeakers import SimLoudspeaker
from roomears.sim.scenario import SimTalker, Turn
from roomears.sim.voices import load_voice

Sound = Callable[[int, int], Floats]  # from (start, stop) to those samples, on the last axis

FADE = RATE // 200  # a turn that cuts into a word would click
REFERENCE_PEAK = 0.5
STRIDE_M = 0.2
OVERSAMPLING = 16
NOISE_BLOCK = 1 << 14
VENT_PLACES = np.array([[0.05, 0.04, 0.94], [0.95, 0.04, 0.94], [0.05, 0.96, 0.94], [0.95, 0.96, 0.94]])
VENT_POLE = 0.9
VENT_DEPTH_DB = 30
HISS_SHARE = 0.04  # of the noise's power


class _Loop:
    """Dry sound. Each turn takes the voice up where the last one left it."""

    def __init__(self, voice: Floats, turns: list[Turn], start_s: float) -> None:
        self._voice = voice
        self._turns = np.round(np.array(turns) * RATE).astype(int)
        lengths = np.diff(self._turns)[:, 0]
        self._cues = round(start_s * RATE) + lengths.cumsum() - lengths

    def __call__(self, start: int, stop: int) -> Floats:
        samples = np.zeros(stop - start, np.float32)
        for turn in np.flatnonzero((self._turns[:, 0] < stop) & (self._turns[:, 1] > start)):
            first, last = self._turns[turn]
            at = np.arange(max(first, start), min(last, stop))
            fade = np.minimum(np.minimum(at - first, last - at) / FADE, 1)
            samples[at - start] = fade * self._voice[(self._cues[turn] + at - first) % len(self._voice)]
        return samples


class Speech(_Loop):
    """A talker's."""

    def __init__(self, talker: SimTalker, turns: list[Turn]) -> None:
        super().__init__(load_voice(talker.voice) * 10 ** (talker.level_db / 20), turns, talker.voice_start_s)


class Playback:
    """What a loudspeaker plays."""

    def __init__(self, loudspeaker: SimLoudspeaker, turns: list[Turn]) -> None:
        programme = loudspeaker.programme()
        self._channels = [_Loop(row, turns, loudspeaker.sound_start_s) for row in programme]
        played = np.tanh(drive * programme) / drive if (drive := loudspeaker.distortion) else programme
        self._played = [_Loop(row, turns, loudspeaker.sound_start_s) for row in played]
        self._gain, self._to_file = 10 ** (loudspeaker.level_db / 20), REFERENCE_PEAK / float(np.abs(programme).max())
        self._delay = round(loudspeaker.delay_s * RATE)

    def reference(self, start: int, stop: int) -> Floats:
        """(channel, sample): the signal on its way to the loudspeaker."""
        return self._to_file * np.array([dry(start + self._delay, stop + self._delay) for dry in self._channels])

    def image(self, responses: list[Floats]) -> Sound:
        """At every microphone, given each channel's responses."""
        heard = [through(self._gain * own, dry) for own, dry in zip(responses, self._played, strict=True)]
        return lambda start, stop: np.sum([channel(start, stop) for channel in heard], axis=0)


def through(responses: Floats, dry: Sound) -> Sound:
    """The dry sound after each of the responses."""

    def heard(start: int, stop: int) -> Floats:
        samples = dry(start + LEAD - responses.shape[1] + 1, stop + LEAD)
        if not samples.any():
            return np.zeros((len(responses), stop - start), np.float32)
        return np.asarray(fftconvolve(samples[None], responses, "valid", axes=1))

    return heard


def talker_sound(talker: SimTalker, speech: Sound, acoustics: Acoustics, seed: int) -> Sound:
    """The talker's image at every microphone."""
    if talker.path:
        return Walker(talker, speech, acoustics, seed)
    return through(acoustics.responses(np.array(talker.position), seed), speech)


class Walker:
    """A moving talker. The direct sound follows the path sample by sample; the reflections, stride by stride.

    Fading between whole responses would be simpler, but would comb-filter the direct sound, which tracking relies on.
    """

    def __init__(self, talker: SimTalker, speech: Sound, acoustics: Acoustics, seed: int) -> None:
        self._talker, self._speech, self._acoustics, self._seed = talker, speech, acoustics, seed
        self._times_s, positions = talker.waypoints()
        self._strides = np.linalg.norm(np.diff(positions, axis=0, prepend=positions[:1]), axis=1).cumsum() / STRIDE_M
        self._flight = int(np.linalg.norm(acoustics.size) / SOUND_SPEED * RATE) + 2 * LEAD
        self._ring = self._flight + int(2 * acoustics.t60_s * RATE)
        self._reflections_from = lru_cache(maxsize=32)(self._make_reflections)

    def __call__(self, start: int, stop: int) -> Floats:
        heard = np.zeros((len(self._acoustics.mics), stop - start), np.float32)
        spoken_at = np.flatnonzero(self._speech(start - self._ring, stop + LEAD)) + start - self._ring
        if len(spoken_at):
            heard += self._direct(start, stop)
            strides = self._strides_at(spoken_at)
            for stride in np.union1d(np.floor(strides), np.ceil(strides)):
                heard += self._reflections_from(int(stride))(start, stop)
        return heard

    def _strides_at(self, samples: np.ndarray) -> Floats:
        return np.asarray(np.interp(samples / RATE, self._times_s, self._strides))

    def _direct(self, start: int, stop: int) -> Floats:
        first = start - self._flight
        fine = resample_poly(self._speech(first, stop + LEAD), OVERSAMPLING, 1)
        fine_at, at = first + np.arange(len(fine)) / OVERSAMPLING, np.arange(first, stop + LEAD)
        mouth, rows = self._talker.positions_at(at / RATE), []
        for mic in self._acoustics.mics:
            distances = np.linalg.norm(mouth - mic, axis=1)
            emitted = np.interp(np.arange(start, stop), at + distances / SOUND_SPEED * RATE, at)
            rows.append(np.interp(emitted, fine_at, fine) / np.interp(emitted, at, distances))
        return np.array(rows, np.float32)

    def _make_reflections(self, stride: int) -> Sound:
        def share(start: int, stop: int) -> Floats:
            # Reflections a stride apart are mostly unrelated, so the fade keeps power, not amplitude.
            weights = np.sqrt(np.maximum(1 - np.abs(self._strides_at(np.arange(start, stop)) - stride), 0))
            return np.asarray(self._speech(start, stop) * weights, np.float32)

        position = self._talker.positions_at(np.interp(stride, self._strides, self._times_s))
        return through(self._acoustics.responses(position, self._seed, with_direct=False), share)


def ceiling_vents(acoustics: Acoustics, seed: int) -> list[Floats]:
    """The responses from four vents by the ceiling's corners."""
    places = VENT_PLACES * acoustics.size
    return [acoustics.responses(place, seed + number, VENT_DEPTH_DB) for number, place in enumerate(places)]


def room_noise(responses: list[Floats], seed: int) -> Sound:
    """Rumble through each vent's responses, and each microphone's own hiss, with a power of one."""
    vents, mics = [lfilter([1], [1, -VENT_POLE], own).astype(np.float32) for own in responses], len(responses[0])
    scale = float(np.sqrt((1 - HISS_SHARE) * mics / (sum((vent**2).sum() for vent in vents) or 1)))
    rumbles = [through(scale * vent, _white((), seed + number)) for number, vent in enumerate(vents)]
    hiss = _white((mics,), seed + len(vents))
    return lambda start, stop: sum((rumble(start, stop) for rumble in rumbles), HISS_SHARE**0.5 * hiss(start, stop))


def _white(rows: tuple[int, ...], seed: int) -> Sound:
    def block(number: int) -> Floats:
        # A seed cannot be negative, and a node may start before the scene does.
        return np.random.default_rng([seed, number % 2**32]).standard_normal((*rows, NOISE_BLOCK), np.float32)

    def samples(start: int, stop: int) -> Floats:
        blocks = np.concatenate([block(n) for n in range(start // NOISE_BLOCK, stop // NOISE_BLOCK + 1)], axis=-1)
        return blocks[..., start % NOISE_BLOCK :][..., : stop - start]

    return samples

"""What all experiments share: how much to try, whose voices, and in what simulated room."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import oaconvolve

from roomears.common.errors import InputError
from roomears.dsp.units import RATE, Floats
from roomears.runtime.transcription.models import DEFAULT_MODEL
from roomears.sim.acoustics import Acoustics, Size
from roomears.sim.voices import clip_names, load_voice

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Trials:
    """A `quick` run takes a second or two: it shows that the experiment works, and is too small to judge by."""

    quick: bool = False
    seed: int = 0
    voices: list[str] = field(default_factory=clip_names)
    model: str = DEFAULT_MODEL  # the recogniser's

    def pick(self, full: Choice, quick: Choice) -> Choice:
        return quick if self.quick else full

    def seeds(self, count: int) -> range:
        """Of the trials of one condition."""
        return range(1000 * self.seed, 1000 * self.seed + self.pick(count, 1))

    def speech(self, talkers: int, seconds: float, seed: int) -> Floats:
        """(source, sample): different voices, each from a random moment on and with a power of one."""
        if talkers > len(self.voices):
            raise InputError(f"This experiment needs {talkers} voices, and there are {len(self.voices)}.")
        random = np.random.default_rng(seed)
        voices = [load_voice(self.voices[at]) for at in random.permutation(len(self.voices))[:talkers]]
        samples = np.arange(round(seconds * RATE))
        speech = np.array([own.take(samples + random.integers(len(own)), mode="wrap") for own in voices])
        return np.asarray(speech / (speech.std(axis=1, keepdims=True) + 1e-9), np.float32)


def responses(size: Size, t60_s: float, mics: ArrayLike, sources: ArrayLike, seed: int) -> Floats:
    """(source, channel, tap), in a box."""
    room = Acoustics(size, t60_s, np.asarray(mics, float))
    each = [room.responses(at, seed + number, depth_db=45) for number, at in enumerate(np.asarray(sources, float))]
    taps = max(own.shape[1] for own in each)
    return np.array([np.pad(own, ((0, 0), (0, taps - own.shape[1]))) for own in each])


def images(speech: Floats, responses: Floats) -> Floats:
    """(source, channel, sample): each source as each microphone hears it. Their sum is the mixture."""
    return np.asarray(oaconvolve(speech[:, None], responses, axes=-1)[..., : speech.shape[1]], np.float32)

"""Small scenes with a known echo. The rooms are decaying noise, which takes no time to make."""

from dataclasses import replace
from functools import cache

import numpy as np

from roomears.dsp.units import RATE
from roomears.reproduce.support.loudspeakers import LEVEL, Call, noise
from roomears.reproduce.trials import Trials, images


@cache
def _voices():
    return LEVEL * Trials().speech(3, 40, seed=1)


def speech(talker, seconds):
    return _voices()[talker : talker + 1, : round(seconds * RATE)]


def room(seed, sources=1, mics=1):
    random = np.random.default_rng(seed)
    paths = 0.06 * random.standard_normal((sources, mics, 1600)) * np.exp(-np.arange(1600) / 250)
    paths[..., 0] = 0.7
    return np.pad(paths, ((0, 0), (0, 0), (40, 0))).astype(np.float32)


def scene(seconds, mics=1, reference=None):
    """A talker who never stops, about as loud as the echo."""
    reference = speech(0, seconds) if reference is None else reference
    paths, near = room(1, len(reference), mics), images(speech(1, seconds), room(2, 1, mics))[0]
    return Call(reference, images(reference, paths).sum(axis=0), near + noise(near, -40, 1), paths)


def changing(before, echo, at_s):
    return replace(before, echo=np.where(np.arange(echo.shape[1]) < at_s * RATE, before.echo, echo))


def late(audio, samples):
    return np.pad(audio, ((0, 0), (samples, 0)))[:, : audio.shape[1]]

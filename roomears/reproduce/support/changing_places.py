"""The mixtures of the thesis's section 9.3: short utterances, each from a place of its own, in a room that echoes."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from roomears.dsp.units import RATE, Floats
from roomears.reproduce.support.rooms import ROOMS, circle, row, with_noise
from roomears.reproduce.trials import Trials, images, responses

T60_S, DISTANCE_M, SNR_DB = ROOMS[750].sabine_s, 1.1, 40
ANGLES_DEG = tuple(range(-75, 76, 10))
UTTERANCE_S = (1.0, 4.0)
LEAST_OVERLAP_S = 1.0  # on less, the scorer's own filters explain too much

_CENTRE = np.array([2.3, 2.4, 1.4])
_PAUSE_S = (0.2, 1.0)


@dataclass(frozen=True)
class Mixture:
    """`images` (2, sample) are two talkers at the first microphone. In each of `overlaps` both speak and stay put."""

    audio: Floats
    images: Floats
    overlaps: list[slice]


def pair(spacing_m: float) -> Floats:
    return row(_CENTRE, (-spacing_m / 2, spacing_m / 2))


def rooms(spacings_m: tuple[float, ...], t60_s: float, angles_deg: tuple[int, ...], seed: int) -> list[Floats]:
    """For each spacing, the responses (place, channel, tap) from in front of the pair."""
    places = circle(_CENTRE, 90 - np.array(angles_deg), DISTANCE_M)
    mics = np.concatenate([pair(own) for own in spacings_m])
    return np.split(responses(ROOMS[750].size, t60_s, mics, places, seed), len(spacings_m), axis=1)


def two_utterances(trials: Trials, room: Floats, seed: int) -> Mixture:
    """Task 1."""
    random = np.random.default_rng(seed)
    speech = trials.speech(2, random.uniform(*UTTERANCE_S), seed)
    return _mixed(images(speech, room[random.permutation(len(room))[:2]]), [slice(0, speech.shape[1])], random)


def sequence(trials: Trials, room: Floats, seconds: float, seed: int) -> Mixture:
    """Task 2: two runs of utterances. Each takes a new voice, and a place that the other run is not using."""
    random, length = np.random.default_rng(seed), round(seconds * RATE)
    heard, free_from = np.zeros((2, 2, length), np.float32), [0, 0]
    spoken: list[list[tuple[int, int, int]]] = [[], []]
    while (start := min(free_from)) + UTTERANCE_S[0] * RATE <= length:
        run = free_from.index(start)
        taken = [place for _, _, place in spoken[1 - run][-1:]]
        place = int(random.choice([own for own in range(len(room)) if own not in taken]))
        speech = trials.speech(1, random.uniform(*UTTERANCE_S), int(random.integers(1 << 31)))
        image = images(np.pad(speech, ((0, 0), (0, room.shape[2]))), room[[place]])[0, :, : length - start]
        heard[run, :, start : start + image.shape[1]] += image
        spoken[run].append((start, min(start + speech.shape[1], length), place))
        free_from[run] = start + speech.shape[1] + round(random.uniform(*_PAUSE_S) * RATE)
    shared = (slice(max(a[0], b[0]), min(a[1], b[1])) for a, b in product(*spoken))
    return _mixed(heard, [own for own in shared if own.stop - own.start >= LEAST_OVERLAP_S * RATE], random)


def _mixed(heard: Floats, overlaps: list[slice], random: np.random.Generator) -> Mixture:
    return Mixture(with_noise(heard.sum(axis=0), SNR_DB, random), heard[:, 0], overlaps)

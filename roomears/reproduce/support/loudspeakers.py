"""The scene of thesis 7.5.2: a stereo call whose far talkers take turns, heard beside near talkers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from roomears.bss.echo import EchoCanceller
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.support.rooms import noise
from roomears.reproduce.trials import Trials, images, responses

LEVEL = 0.03  # of the references and of the echo
_FAR_ROOM, _FAR_MICS = (5.0, 4.0, 2.7), [[2.3, 2.0, 1.2], [2.6, 2.0, 1.2]]
_FAR_TALKERS = [[1.6, 3.0, 1.5], [3.4, 2.9, 1.5]]
_ROOM, _MICS = (6.0, 5.0, 2.7), [[3.0, 2.0, 1.2], [3.1, 2.0, 1.2]]
_SOURCES = [[2.0, 3.2, 1.2], [4.0, 3.2, 1.2], [3.3, 0.9, 1.5], [1.8, 1.4, 1.5]]  # two loudspeakers, and two talkers


@dataclass(frozen=True)
class Call:
    """All is (channel, sample), but the `paths` (reference, channel, tap)."""

    reference: Floats
    echo: Floats
    near: Floats  # all that the microphones hear besides
    paths: Floats

    @property
    def mic(self) -> Floats:
        return self.echo + self.near

    def erle_db(self, output: Floats, start_s: float = 0, stop_s: float | None = None) -> float:
        """True ERLE, (7.61). Harm to the talkers counts as echo."""
        span = slice(round(start_s * RATE), None if stop_s is None else round(stop_s * RATE))
        return ratio_db(self.echo[:, span], output[:, span] - self.near[:, span])


def live(mic: Floats, reference: Floats, update: str = "kalman") -> Floats:
    """The streaming canceller's output, without its latency."""
    canceller = EchoCanceller(len(mic), len(reference), update=update)
    return np.hstack([canceller.process(mic, reference), canceller.flush()])[:, canceller.latency :]


def ratio_db(one: Floats, other: Floats) -> float:
    first, second = (np.square(own, dtype=float).sum() + 1e-20 for own in (one, other))
    return float(10 * np.log10(first / second))


def call(
    trials: Trials,
    seed: int,
    seconds: float,
    talkers: int = 2,
    t60_s: float = 0.2,
    hiss_db: float = -np.inf,
    moved_m: float = 0.0,
) -> Call:
    """The far talkers swap half way. The near ones never stop, and together are as loud as the echo.

    Each reference gets noise of its own at `hiss_db`. The microphones stand `moved_m` from their usual place.
    """
    speech = trials.speech(2 + talkers, seconds, seed)
    speech[0, speech.shape[1] // 2 :] = speech[1, : speech.shape[1] // 2] = 0
    reference = _levelled(images(speech[:2], _far_room(seed)).sum(axis=0))
    reference += noise(reference, hiss_db, seed)
    room = near_room(seed, t60_s, moved_m)
    echo = images(reference, room[:2]).sum(axis=0)
    near = _levelled(images(speech[2:], room[2 : 2 + talkers]).sum(axis=0))
    return Call(reference, _levelled(echo), near, room[:2] * (LEVEL / echo.std()))


@lru_cache(8)
def near_room(seed: int, t60_s: float, moved_m: float = 0.0) -> Floats:
    """(source, channel, tap), from two loudspeakers and then from two talkers."""
    return responses(_ROOM, t60_s, np.add(_MICS, [moved_m, 0, 0]), _nudged(_SOURCES, seed), seed + 2)


@lru_cache(1)
def _far_room(seed: int) -> Floats:
    return responses(_FAR_ROOM, 0.2, _FAR_MICS, _nudged(_FAR_TALKERS, seed + 1), seed)


def _nudged(places: list[list[float]], seed: int) -> Floats:
    return np.asarray(places + np.random.default_rng(seed).uniform(-0.2, 0.2, np.shape(places)))


def _levelled(audio: Floats) -> Floats:
    return np.asarray(audio * (LEVEL / audio.std()), np.float32)

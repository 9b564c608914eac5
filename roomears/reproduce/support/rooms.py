"""The papers' rooms, and how things are laid out in them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from roomears.dsp.units import Floats
from roomears.reproduce import trials
from roomears.sim.acoustics import Size


@dataclass(frozen=True)
class Room:
    """The papers give the decay that they measured. `sabine_s` is what Sabine's formula must be given for that."""

    size: Size
    sabine_s: float

    def responses(self, mics: ArrayLike, sources: ArrayLike, seed: int) -> Floats:
        """(source, channel, tap)."""
        return trials.responses(self.size, self.sabine_s, mics, sources, seed)


# By the measured T60 in milliseconds. Albataineh and Salem give the sizes of the thesis's Test1 and Test2.
ROOMS = {
    160: Room((3.5, 5.1, 2.6), 0.182),
    300: Room((6.0, 5.0, 2.7), 0.286),
    700: Room((4.75, 5.92, 4.5), 0.713),
    750: Room((4.75, 5.92, 4.5), 0.75),
}
# The one that the thesis simulates in chapters 5 and 6.
FLAT_ROOMS = {t60_ms: Room((6.0, 6.0, 2.5), own) for t60_ms, own in {50: 0.1105, 150: 0.176, 300: 0.278}.items()}


def circle(centre: ArrayLike, azimuths_deg: ArrayLike, distance_m: float) -> Floats:
    turns = np.radians(np.asarray(azimuths_deg, float))
    return np.asarray(np.add(centre, distance_m * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])))


def row(centre: ArrayLike, offsets_m: ArrayLike, along: tuple[float, float] = (1, 0)) -> Floats:
    return np.asarray(np.add(centre, np.outer(np.asarray(offsets_m, float), [*along, 0])))


def noise(like: Floats, level_db: float, seed: int | np.random.Generator) -> Floats:
    """White, and at this level against `like`."""
    white = np.random.default_rng(seed).standard_normal(like.shape, np.float32)
    return np.asarray(white * np.float32(like.std() * 10 ** (level_db / 20)))


def with_noise(audio: Floats, snr_db: float, seed: int | np.random.Generator) -> Floats:
    return np.asarray(audio + noise(audio, -snr_db, seed))

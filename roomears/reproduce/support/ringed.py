"""The scene of the thesis's chapters 5 and 6: sources on a ring, in a flat room."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.dsp.units import Floats
from roomears.reproduce.support.rooms import FLAT_ROOMS, circle

CENTRE = np.array([3.1, 2.9, 1.2])


def ring(azimuths_deg: ArrayLike, distance_m: float = 1.0) -> Floats:
    return circle(CENTRE, azimuths_deg, distance_m)


def three_azimuths_deg(seed: int) -> Floats:
    """One source at zero, and two at other multiples of ten degrees."""
    return np.append(10.0 * np.random.default_rng(seed).choice(np.arange(1, 36), 2, replace=False), 0)


def corner(spacing_m: float) -> Floats:
    """Three microphones in an L."""
    return np.asarray(CENTRE + spacing_m * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]))


def room(t60_ms: int, mics: Floats, sources: Floats, seed: int) -> Floats:
    return FLAT_ROOMS[t60_ms].responses(mics, sources, seed)

"""The rooms of the thesis's chapter 4: two talkers before two microphones that are 2 cm apart."""

import numpy as np

from roomears.dsp.units import Floats
from roomears.reproduce.trials import responses

PLACES = (
    "The talkers stand 1.1 m from two microphones that are 2 cm apart, 20 to 50 degrees to either side of broadside. "
    "The thesis's drawings of its rooms are lost, so the sizes and places are ours."
)

# For each measured T60 in milliseconds: the room, and the figure that Sabine's formula needs to give that decay.
_ROOMS = {160: ((4.5, 3.5, 2.5), 0.182), 300: ((6.0, 5.0, 2.7), 0.286), 700: ((7.5, 6.0, 4.5), 0.708)}


def room(t60_ms: int, seed: int) -> Floats:
    """(source, channel, tap)."""
    size, sabine_s = _ROOMS[t60_ms]
    centre = np.array([0.47 * size[0], 0.4 * size[1], 1.4])
    turns = np.radians(90 + np.random.default_rng(seed).uniform(20, 50, 2) * [1, -1])
    talkers = centre + 1.1 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    return responses(size, sabine_s, centre + np.array([[-0.01, 0, 0], [0.01, 0, 0]]), talkers, seed)

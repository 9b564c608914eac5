"""The scene of the thesis's chapter 4, whose recordings the RobustICA paper uses too: two talkers and a close pair."""

import numpy as np

from roomears.dsp.units import Floats
from roomears.reproduce.support.rooms import ROOMS, circle, row

MICS = row((0, 0, 0), (-0.01, 0.01))
PLACES = (
    "The talkers stand 1.1 m from two microphones that are 2 cm apart, 20 to 50 degrees to either side of broadside. "
    "The papers' drawings are lost, so those places are ours."
)
TESTS = (
    "The rooms have the sizes that Albataineh and Salem give: Test1 is 3.5 by 5.1 by 2.6 m with a measured T60 of "
    "160 ms, and Test2 is 4.75 by 5.92 by 4.5 m with 700 ms."
)


def room(t60_ms: int, seed: int) -> Floats:
    """(source, channel, tap)."""
    length_m, width_m, _ = ROOMS[t60_ms].size
    centre = np.array([0.47 * length_m, 0.4 * width_m, 1.4])
    talkers = circle(centre, 90 + np.random.default_rng(seed).uniform(20, 50, 2) * [1, -1], 1.1)
    return ROOMS[t60_ms].responses(centre + MICS, talkers, seed)

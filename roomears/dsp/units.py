"""The constants and array types that all signal processing shares."""

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
USUAL_RATES_HZ = (
    8000,
    11_025,
    12_000,
    16_000,
    22_050,
    24_000,
    32_000,
    44_100,
    48_000,
    88_200,
    96_000,
    176_400,
    192_000,
)
SOUND_SPEED = 343.0  # m/s, in air at 20 °C

Floats = NDArray[np.floating]
Complexes = NDArray[np.complexfloating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]

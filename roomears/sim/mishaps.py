"""What goes wrong with a recording's time. Audio is (channel, sample), at any rate."""

import numpy as np
import soxr
from scipy.ndimage import map_coordinates

from roomears.dsp.units import Floats

_OVERSAMPLING = 4


def dropped(audio: Floats, at: int, count: int) -> Floats:
    """Without `count` samples from `at` on."""
    return np.delete(audio, np.s_[at : at + count], axis=1)


def repeated(audio: Floats, at: int, count: int) -> Floats:
    """With the `count` samples before `at` given again there."""
    return np.concatenate([audio[:, :at], audio[:, at - count :]], axis=1)


def drifting(audio: Floats, drift_ppm: Floats) -> Floats:
    """As a clock records it whose drift is given for each sample that it takes."""
    places = np.cumsum(1 / (1 + 1e-6 * drift_ppm)) - 1
    # Not the resampler that corrects clocks, so that a fault in that one cannot cancel out.
    fine = soxr.resample(audio.T, 1, _OVERSAMPLING, "VHQ").T
    return np.array([map_coordinates(channel, [_OVERSAMPLING * places]) for channel in fine])

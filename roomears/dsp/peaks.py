"""Restoring a node's clipped peaks from what the other nodes heard. Audio is (channel, sample), on one clock."""

import numpy as np

from roomears.dsp import gaps
from roomears.dsp.clipping import restored
from roomears.dsp.units import Flags, Floats

_PASSES = 3


def restore(audio: Floats, rows: slice, clipped: Flags) -> None:
    """An array's microphones clip together, but others hear each peak at another time.

    They predict most of it. What they miss is small, and is carried across from the samples on either side.
    """
    others = np.delete(audio, rows, axis=0)
    for _ in range(_PASSES if len(others) and clipped.any() else 0):
        guess = gaps.guess(audio[rows], others, ())
        audio[rows] = guess + restored(np.where(clipped, 0, audio[rows] - guess), clipped)

"""Restoring a node's clipped peaks from what the other nodes heard. Audio is (channel, sample), on one clock."""

import numpy as np

from roomears.dsp import gaps
from roomears.dsp.clipping import restored
from roomears.dsp.stft import LONG
from roomears.dsp.units import Flags, Floats

_PASSES = 4
_FEW = 5  # clipped samples in a frame


def restore(audio: Floats, rows: slice, clipped: Flags) -> None:
    """An array's microphones clip together, but others hear each peak at another time.

    They predict most of it. What they miss is small, and is carried across from the samples on either side.
    """
    if not (clipped.any() and len(others := np.delete(audio, rows, axis=0))):
        return
    hops = np.bincount(np.nonzero(clipped)[1] // LONG.hop, minlength=LONG.frames(audio.shape[1]))
    trust = (1 / (1 + np.convolve(hops, [0.1, 0.7, 0.7, 0.1])[1:-2] / _FEW)).astype(np.float32)
    for number in range(_PASSES):  # at first, the frames that are clipped would teach the filters to clip
        guess = gaps.predicted(audio[rows], others, np.ones_like(trust) if number else trust)
        audio[rows] = guess + restored(np.where(clipped, 0, audio[rows] - guess), clipped)

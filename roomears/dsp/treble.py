"""Telling the microphones that were recorded at a telephone's rate, even if their file has a higher one."""

import numpy as np
from scipy import fft

from roomears.dsp.units import RATE, Flags, Floats

_FRAME = 256
_EVERY = 8  # frames
_MIDDLE_HZ, _TREBLE_HZ = (1000, 3400), (6300, 7300)
_FAINT = 3e-4  # of the middle's power in each bin
_FAINTER = 0.05  # than at the brightest microphone


def lacks_treble(audio: Floats) -> Flags:
    """For each channel, whether it lacks a treble that another has."""
    frames = audio[:, : audio.shape[1] // _FRAME * _FRAME].reshape(len(audio), -1, _FRAME)[:, ::_EVERY]
    power = np.square(abs(fft.rfft(frames * np.blackman(_FRAME).astype(np.float32)))).sum(axis=1)
    middle, treble = (
        power[:, low * _FRAME // RATE : high * _FRAME // RATE].mean(axis=1) for low, high in (_MIDDLE_HZ, _TREBLE_HZ)
    )
    brightness = treble / (middle + 1e-20)
    return np.asarray(brightness < min(_FAINT, _FAINTER * brightness.max()))

"""Rooms of known responses, and what a recorder with its own clock makes of the chirps in them."""

import numpy as np
import soxr
from scipy.signal import fftconvolve

from roomears.dsp.chirp import Chirp
from roomears.dsp.units import RATE

QUICK = Chirp(size=16384, stretch=12288, period=28000)


def ringing(t60_s, mics=2, seed=0, seconds=0.9):
    """A direct sound, one sample later at each microphone, and noise that decays exactly so."""
    times_s = np.arange(round(seconds * RATE)) / RATE
    responses = 0.1 * np.random.default_rng(seed).standard_normal((mics, len(times_s))) * 10 ** (-3 * times_s / t60_s)
    responses[:, :30] = 0
    responses[range(mics), range(10, 10 + mics)] = 1
    return responses


def heard(responses, played, snr_db=40, start=5000, rate=RATE, drift_ppm=0, seed=0):
    wet = np.pad(fftconvolve(played[None], responses, axes=1), ((0, 0), (start, 0)))
    wet += wet.std() * 10 ** (-snr_db / 20) * np.random.default_rng(seed).standard_normal(wet.shape)
    return soxr.resample(wet.T, RATE, rate * (1 + drift_ppm / 1e6), "VHQ").T.astype(np.float32)


def error_db(found, true):
    """From 100 to 7000 Hz, after the best gain and delay that all microphones share."""
    size = 1 << 15
    hz = np.fft.rfftfreq(size, 1 / RATE)
    ours, theirs = (np.fft.rfft(own, size) * ((hz > 100) & (hz < 7000)) for own in (found, true))
    lag = np.fft.irfft((ours * theirs.conj()).sum(axis=0), 64 * size).argmax() / 64
    ours *= np.exp(2j * np.pi * hz / RATE * lag)
    theirs *= np.vdot(theirs, ours).real / np.vdot(theirs, theirs).real
    return 20 * np.log10(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))

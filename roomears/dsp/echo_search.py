"""Where a reference lies in the microphones' sound, though talkers are louder.

Each cell counts by one over its power, which is the likelihood's weighting. The phase transform would give a
bass line's empty treble as much say as the bass.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Floats
from roomears.dsp.warp import warp

_STFT = Stft(2048, 1024)
_QUIETEST, _EMPTY = 0.02, 1e-5
_TOP_HZ, _SMOOTHING_HZ = 4000, 20
CLEAR = 25.0  # chance gives 10 to 20
_DRIFT_SEARCH = (40, 16, 1000), (8, 4, _TOP_HZ), (2, 3, _TOP_HZ), (0.5, 3, _TOP_HZ)  # step, steps each way, band
_TINY = 1e-30


def weighted(heard: Floats) -> Floats:
    """The microphones' audio, with each cell divided by its power. An empty band would come out the loudest."""
    spectra = _STFT.forward(heard / (heard.std() + np.float32(1e-12)))[: _TOP_HZ * _STFT.frame // RATE]
    power = uniform_filter1d(np.square(abs(spectra)).mean(axis=1, keepdims=True), 3, axis=0).clip(0)
    floor = _QUIETEST * power.mean(axis=2, keepdims=True) + _EMPTY * power.mean() + 1e-9
    spectra[..., [0, -1]] = 0  # a cut end is a click, which would fit any click in the reference
    return _STFT.inverse(spectra / (power + floor), heard.shape[1])


def best_place(heard: Floats, played: Floats, top_hz: int = _TOP_HZ) -> tuple[float, int]:
    """How far above chance the `weighted` audio fits one channel of a reference at best, and from which sample."""
    fits = _fits(heard, played, top_hz)
    return float(fits.max() / (fits.mean() + _TINY)), int(fits.argmax())


def best_drift(heard: Floats, played: Floats) -> tuple[float, float] | None:
    """How many ppm faster the reference's clock runs, and its sample at the middle of the `weighted` audio.

    The reference is only a little longer. The right drift gathers most of the echo. None if there is no echo.
    """
    middle, drift_ppm = len(played) / 2, 0.0

    def slowed(ppm: float) -> Floats:
        return np.asarray(warp(played[None], middle + (np.arange(len(played)) - middle) * (1 + 1e-6 * ppm))[0])

    for step_ppm, steps, top_hz in _DRIFT_SEARCH:
        tries = drift_ppm + step_ppm * np.arange(-steps, steps + 1)
        drift_ppm = float(tries[np.argmax([_fits(heard, slowed(ppm), top_hz).sum() for ppm in tries])])
    clearness, first = best_place(heard, slowed(drift_ppm))
    return (drift_ppm, first + heard.shape[1] / 2) if clearness > CLEAR else None


def _fits(heard: Floats, played: Floats, top_hz: int) -> Floats:
    size = fft.next_fast_len(len(played), real=True)
    bins = top_hz * size // RATE
    cross = fft.rfft(heard, size)[:, :bins].conj() * fft.rfft(played, size)[:bins]
    usual = uniform_filter1d(np.square(abs(cross), dtype=float).mean(axis=0), _SMOOTHING_HZ * size // RATE + 1).clip(0)
    cross /= np.sqrt(usual + 1e-9 * usual.mean() + _TINY)
    return np.asarray(np.square(fft.irfft(cross, size)[:, : len(played) - heard.shape[1] + 1]).sum(axis=0))


def lined_up(heard: Floats, reference: Floats) -> Floats:
    """The channels of the reference that these microphones hear, each as late as its echo. Both end together."""
    audio, length = weighted(heard), heard.shape[1]
    places = [(row, *best_place(audio, row)) for row in reference]
    rows = [row[first : first + length] for row, clearness, first in places if clearness > CLEAR]
    return np.reshape(rows, (len(rows), length)).astype(np.float32)

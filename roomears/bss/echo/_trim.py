"""A last, slow correction of the echo's level and phase in a few bands, by plain least squares.

The paths are learnt mostly from quiet moments. Many devices turn those down, so the echo of loud moments would be
underrated, and it is those that matter. On a linear device the correction is no larger than chance, and is left out.
"""

import numpy as np
from scipy import fft
from scipy.linalg import toeplitz

from roomears.bss.echo._grid import Grid, power
from roomears.bss.echo._model import Model
from roomears.dsp.units import Complexes, Floats

_MEMORY_S = 2.4
_SCALES = (30, 16.0), (7.3, 4.0), (3, 1.0)  # density of bands, and seconds: finer in frequency is longer in time
_CHANCE = 1.5  # standard deviations
_USUAL_PART = 0.5
_TINY = 1e-200


class Trim:
    """From the last few seconds."""

    def __init__(self, grid: Grid, mics: int) -> None:
        self._size = 3 * grid.hop // 2
        self._bands = _bands(self._size, grid.rate)
        self._window = np.sqrt(np.hanning(grid.hop)).astype(np.float32)
        self._sums = np.zeros((3, mics, self._bands.shape[1]), complex)
        self._memory = grid.fading(_MEMORY_S) ** np.array([1, 1, 2])[:, None, None]  # chance adds up in squares
        self._model: Model | None = None

    def trimmed(self, model: Model | None, mic: Floats, echo: Floats) -> Floats:
        """One hop (channel, sample) of each, from a `model` that needs it. What other models lacked is forgotten."""
        if model is None or not echo.any():
            return echo
        if model is not self._model:
            self._model, self._sums = model, np.zeros_like(self._sums)
        left, foreseen = fft.rfft(np.array([mic - echo, echo]) * self._window, self._size)
        self._sums = self._sums * self._memory + _evidence(left, foreseen, self._bands)
        if not (parts := _parts(self._sums)).any():
            return echo
        return np.asarray(echo + fft.irfft(fft.rfft(echo, self._size) * (parts @ self._bands.T))[:, : echo.shape[1]])


def hindsight(grid: Grid, left: Complexes, echo: Complexes) -> Complexes:
    """What to add to an echo (bin, frame) that leaves this, from the seconds round each. Frames are a hop apart."""
    heard, trimmed = (left + echo).T, echo.T
    for density, seconds in _SCALES:
        bands = _bands(2 * len(echo) - 2, grid.rate, density)
        window = toeplitz((1 + np.cos(2 * np.pi * np.minimum(np.arange(len(heard)) / grid.hops(seconds), 0.5))) / 2)
        pull, energy, chance = _evidence(heard - trimmed, trimmed, bands)
        sums = np.array([(window @ pull.view(float)).view(complex), window @ energy.real, window**2 @ chance.real])
        if (parts := _parts(sums)).any():
            trimmed = trimmed * (1 + parts @ bands.T)
    return np.asarray(trimmed.T - echo)


def _bands(size: int, rate: float, density: float = 7.3) -> Floats:
    """(bin, band): triangles that add up to one, and widen with frequency. At 16 kHz there are 2.2 times `density`."""
    pitch = np.log(fft.rfftfreq(size, 1 / rate) + 1000)
    centres = np.linspace(pitch[0], pitch[-1], round(density * (pitch[-1] - pitch[0])))
    return np.asarray(np.maximum(1 - np.abs(pitch[:, None] - centres) / (centres[1] - centres[0]), 0), np.float32)


def _evidence(left: Complexes, echo: Complexes, bands: Floats) -> Complexes:
    """From spectra (..., bin) to the pull on the gain, the energy, and what chance would pull: (3, ..., band)."""
    pull = ((left * echo.conj()) @ bands).astype(complex)
    return np.array([pull, power(echo) @ bands, power(pull)])


def _parts(sums: Complexes) -> Complexes:
    """(..., band): what to add to the echo, as a part of it. It is shrunk in the manner of James and Stein."""
    pull, energy, chance = sums[0], sums[1].real, sums[2].real
    surprise = (power(pull) / (chance + _TINY)).mean(axis=-1, keepdims=True)
    usual = 1 + _CHANCE / np.sqrt(pull.shape[-1])
    parts = (
        pull * energy / (energy**2 + chance / _USUAL_PART**2 + _TINY) * (1 - (usual / np.maximum(surprise, usual)) ** 2)
    )
    return np.asarray(parts / np.maximum(np.abs(parts), 1), np.complex64)

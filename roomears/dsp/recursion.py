"""Recursively regularised ICA (Nesta, 2010, section 4.2.4): each bin starts from the bins above it. On strips."""

import numpy as np

from roomears.dsp.algebra import TINY
from roomears.dsp.compiled import kernel
from roomears.dsp.descent import descend, strips
from roomears.dsp.lanes import complexes, fill, power, reals
from roomears.dsp.units import Complexes, Floats

_NLMS_STEP = 0.01


def demixing(
    spectra: Complexes, iterations: int, step: float, is_scaled: bool, alpha: float | None, taps: int
) -> Complexes:
    """W (bin, source, source). No `alpha` means no weighting, and no `taps` no tracking."""
    found = np.empty((len(spectra), spectra.shape[1], spectra.shape[1]), np.complex64)
    found[:] = np.eye(spectra.shape[1])
    weights = strips(np.ones((1, *spectra.shape[1:]), np.float32))[0]
    _downwards(strips(spectra), weights, iterations, step, is_scaled, -1.0 if alpha is None else alpha, taps, found)
    return found


@kernel
def _downwards(
    spectra: Floats,
    weights: Floats,
    iterations: int,
    step: float,
    is_scaled: bool,
    alpha: float,
    taps: int,
    found: Complexes,
) -> None:
    outputs, expected = np.empty_like(spectra[0]), np.zeros_like(weights)
    for at in range(len(spectra) - 1, -1, -1):
        known = min(taps, len(spectra) - 1 - at)
        for i in range(found.shape[1]):
            for j in range(found.shape[2]):
                if known:
                    found[at, i, j] = found[at + 1 : at + 1 + known, i, j].sum() / known
        descend(found[at], spectra[at], weights, iterations, step, is_scaled, outputs)
        y, e, psi = complexes(outputs), reals(expected), reals(weights)
        for i in range(found.shape[1]):
            gain = 1 / (np.abs(found[at, i]).sum() + TINY)
            found[at, i] *= gain * np.conj(found[at, i, i]) / (abs(found[at, i, i]) + TINY)
            for t in range(y.shape[1]):
                e[i, t] = e[i, t] * alpha + power(y[i, t]) * gain**2
        if alpha >= 0:
            for t in range(y.shape[1]):
                total = fill(TINY)
                for i in range(len(y)):
                    total += e[i, t]
                for i in range(len(y)):
                    psi[i, t] = e[i, t] / total

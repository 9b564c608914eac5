"""Wiener-weighted natural-gradient ICA (Nesta, 2010, section 4.2), in all bins at once, on tiled arrays."""

from typing import Any

import numpy as np

from roomears.dsp.algebra import TINY, adjoint, correlate, identity, multiply, principal_axes, solve
from roomears.dsp.cells import powers, scaled
from roomears.dsp.compiled import kernel, spread
from roomears.dsp.lanes import (
    WIDTH,
    add_product,
    complexes,
    conj,
    fill,
    imag,
    join,
    larger,
    mean,
    power,
    real,
    reals,
    sqrt,
)
from roomears.dsp.tiles import COMPLEX, empty
from roomears.dsp.units import Floats

_STEP = 0.6
_ALPHA = 0.8
_REACH = 3  # frames
_LEAST_LEVEL = 1e-4
_LEAST_POWER = 1e-6


class Learner:
    """One array's H, for spectra of unit power in each bin. With spare microphones it works on principal components."""

    def __init__(self, spectra: Floats, sources: int) -> None:
        tiles, mics = spectra.shape[:2]
        self._axes = principal_axes(correlate(spectra, spectra), sources) if mics > sources else identity(tiles, mics)
        self._inputs = self.outputs = multiply(self._axes, spectra)
        self._mixing = identity(tiles, sources)

    def step(self, weights: Floats | None) -> None:
        """With no Ψ it is the plain natural gradient."""
        if weights is None:
            weights = np.ones((*self.outputs.shape[:3], WIDTH), np.float32)
        self._use(step(self._mixing, self.outputs, weights))

    def weights(self) -> Floats:
        return wiener_weights(self.outputs)

    def state_vectors(self) -> Floats:
        """(tile, microphone, source)."""
        return multiply(adjoint(self._axes), self._mixing)

    def resume(self, vectors: Floats) -> None:
        """Go on from other spectra's state vectors. Outputs of unit power keep the steps from growing without bound."""
        mixing = multiply(self._axes, vectors)
        self._use(scaled(mixing, 1 / np.sqrt(powers(mixing).sum(axis=1, keepdims=True) + np.float32(TINY))))
        levels = np.sqrt(powers(self.outputs).mean(axis=2) + np.float32(_LEAST_POWER))
        self._use(scaled(self._mixing, levels[:, None]))

    def _use(self, mixing: Floats) -> None:
        self._mixing, self.outputs = mixing, outputs(mixing, self._inputs)


def outputs(mixing: Floats, spectra: Floats) -> Floats:
    """y = H⁻¹ x, (4.1)."""
    transposed = adjoint(mixing)
    return multiply(solve(multiply(transposed, mixing), transposed, 1e-7), spectra)


def step(mixing: Floats, separated: Floats, weights: Floats) -> Floats:
    """The next H, by (4.4). The step is subtracted: (4.3) prints the sign that suits a demixing matrix."""
    change = empty(*mixing.shape)
    spread(_changes, len(mixing), np.ascontiguousarray(separated), np.ascontiguousarray(weights, np.float32), change)
    return multiply(mixing, change)


def wiener_weights(separated: Floats) -> Floats:
    """Ψ, by (4.7)."""
    expected = _expected(powers(separated))
    expected /= expected.sum(axis=1, keepdims=True) + np.float32(TINY)
    return expected


@kernel
def relative_step(
    separated: Any, weights: Any, size: float, is_scaled: Any, is_one_bin: Any, phases: Any, change: Any
) -> None:
    """Fill `change` so that H times it is the next H: by (4.4), or if `is_scaled` by (4.24) and (4.25).

    The lanes are eight bins, or if `is_one_bin` eight frames. Φ(y) is y / |y|, and `phases` is room for a row of it,
    or for a number for each source.
    """
    sources, frames = separated.shape
    total, wanted = fill(0), fill(0)
    for i in range(sources):
        for t in range(frames):
            phases[t] = separated[i, t] / sqrt(power(separated[i, t]) + TINY)
        for j0 in range(0, sources, 2):  # two sums side by side hide each one's latency
            j1, s0, s1 = min(j0 + 1, sources - 1), join(0, 0), join(0, 0)
            for t in range(frames):
                s0 = add_product(s0, phases[t], conj(separated[j0, t]) * weights[j0, t])
                s1 = add_product(s1, phases[t], conj(separated[j1, t]) * weights[j1, t])
            change[i, j0], change[i, j1] = s0 * (1 / frames), s1 * (1 / frames)
    for i in range(sources):
        share = fill(0)
        for t in range(frames):
            share += weights[i, t]
        share = (mean(share) if is_one_bin else share) * (1 / frames)
        phases[i] = join(share, 0)
        wanted += share
        for j in range(sources):
            if is_one_bin:
                change[i, j] = join(mean(real(change[i, j])), mean(imag(change[i, j])))
            total += sqrt(power(change[i, j]))
    level = larger(total / (wanted + TINY), _LEAST_LEVEL) if is_scaled else fill(1)  # d of (7.51); for this Φ, 1 / c
    for i in range(sources):
        for j in range(sources):
            change[i, j] *= size
        change[i, i] += level * (1 - size * real(phases[i]))


@kernel
def _changes(start: int, stop: int, separated_: Floats, weights_: Floats, changes_: Floats) -> None:
    separated, weights, changes = complexes(separated_), reals(weights_), complexes(changes_)
    phases = complexes(np.empty((separated.shape[1] + separated.shape[2], COMPLEX), np.float32))
    for at in range(start, stop):
        relative_step(separated[at], weights[at], _STEP, np.False_, np.False_, phases, changes[at])


@kernel
def _expected(power: Floats) -> Floats:
    """E|y|², up to scale: over the neighbouring frames, and from the top bin down by (4.8)."""
    tiles, sources, frames, _ = power.shape
    expected, running = np.empty_like(power), np.zeros((sources, frames), np.float32)
    for at in range(tiles - 1, -1, -1):
        for n in range(sources):
            for t in range(frames):
                before, after, level = max(t - _REACH, 0), min(t + _REACH, frames - 1), running[n, t]
                for lane in range(WIDTH - 1, -1, -1):
                    near = power[at, n, before, lane] + power[at, n, t, lane] + power[at, n, after, lane]
                    level = expected[at, n, t, lane] = np.float32(_ALPHA) * level + near
                running[n, t] = level
    return expected

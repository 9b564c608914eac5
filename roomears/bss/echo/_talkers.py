"""How loud everything but the echo is in each cell, which is how little that cell should count."""

import numpy as np

from roomears.bss.echo._grid import Grid, power
from roomears.dsp.units import Complexes, Floats

_NEIGHBOURS = np.array([0.25, 0.5, 0.25], np.float32)
_MEMORY_S, _HOLD_S = 2.4, 0.4
_SETTLING_S = 1.0  # in which any new filter underrates loud echo
_MOST_FLOOR = 3.0
_PLAIN_MISFIT = 0.2  # between the echo's gains in loud and in quiet cells; it earns a floor of 1


class Talkers:
    """The variance is the error's own power, a little smoothed, so the pauses and troughs of speech count most.

    That suits a linear device. Many laptops turn quiet sound down, and there the quiet cells mislead. This shows as
    a higher gain of the echo in loud cells than in quiet ones, and the variance then gets a `floor`, in units of the
    echo's usual power.
    """

    def __init__(self, grid: Grid, heard: Floats) -> None:
        self._grid, self._memory = grid, grid.fading(_MEMORY_S) ** 2
        self.floor = 0.0
        self._near = self._heard = heard
        self._usual = np.zeros_like(heard)
        self._sums = np.zeros((3, 2))  # pull on the gain, energy and chance; by fine weights and by coarse ones
        self._count = 0

    def variance(self, spectra: Complexes) -> Floats:
        """From a frame's `spectra` to (bin,). One for all channels lets them share a covariance."""
        left = power(spectra[1]).sum(axis=0) / len(spectra[1])
        self._count += 1
        self._near = 0.7 * np.convolve(left, _NEIGHBOURS, "same") + 0.3 * self._near
        self._near += 1e-7 * float(self._near.sum()) / len(left) + 1e-20
        # At first, a quiet moment must not be taken for proof that there is no echo.
        at_first = 0.03 * max(self._grid.fading(0.5) ** self._count, 1e-9)
        return np.asarray(self._near + self.floor * self._usual + at_first * self._heard)

    def judge_fit(self, spectra: Complexes) -> None:
        """For every other frame."""
        echoes = spectra[0] - spectra[1]
        echo, pull = (own.sum(axis=0) / len(echoes) for own in (power(echoes), (spectra[1] * echoes.conj()).real))
        self._usual += max(1 - self._memory, 2 / self._count) * (echo - self._usual + 1e-20)
        if self._count < self._grid.hops(_SETTLING_S):
            return
        weights = 1 / (self._near + np.array([0.1 * echo, _MOST_FLOOR * self._usual]))
        terms = pull * weights
        self._sums *= [[self._memory], [self._memory], [self._memory**2]]
        self._sums += [terms.sum(axis=1), weights @ echo, 2.5 * np.square(terms).sum(axis=1)]
        (fine, coarse), doubts = self._sums[0] / (self._sums[1] + 5), np.sqrt(self._sums[2]) / (self._sums[1] + 5)
        misfit = max(float(coarse - fine - 2 * np.hypot(*doubts)), 0)
        held = self._grid.fading(_HOLD_S) ** 2 * self.floor * (self.floor > 1e-9)
        self.floor = max(min((misfit / _PLAIN_MISFIT) ** 4, _MOST_FLOOR), held)

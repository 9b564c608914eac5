"""The GSCT of one array at many points, by way of each pair's correlation over lags.

`Aperture.fit` costs bins times points. This costs bins times lags, and then one look-up for each pair and point.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from roomears.common.states import HZ, Array, Glimpse
from roomears.dsp.field import delays_s, diffuse, whitening
from roomears.dsp.units import Flags, Floats

_COARSEST_LAG_S = 1e-5
_FEWEST_LAGS = 400
_SPARE_LAGS = 14


class Lookup:
    """For microphones (microphone, xyz) and points (point, xyz)."""

    def __init__(self, mics: Floats, points: Floats) -> None:
        self._pairs = first, second = np.triu_indices(len(mics), 1)
        white = whitening(mics, HZ)
        gains = np.einsum("fij,fjk,fki->f", white, diffuse(mics, HZ, 0), white)  # a direct path's, on average
        self._white = np.ascontiguousarray(white.transpose(1, 2, 0) / np.sqrt(gains), np.float32)
        self._lengths = np.einsum("ijf,jkf->ikf", self._white, self._white)
        arrivals_s = delays_s(mics, points)
        apart_s = arrivals_s[:, first] - arrivals_s[:, second]
        low_s, range_s = apart_s.min(), np.ptp(apart_s) + 1e-9
        lags = max(_FEWEST_LAGS, int(range_s / _COARSEST_LAG_S) + 1)
        self._paths = _paths(low_s, range_s, lags)
        nearest = np.round((apart_s - low_s) * ((lags - 1) / range_s)).astype(np.intp)
        self._rows = np.ascontiguousarray((nearest * len(first) + np.arange(len(first))).T)

    def scored(self, glimpse: Glimpse, array: Array, bins: Flags) -> tuple[Floats, Floats]:
        """The array's `coherence`, and each label's best in standard deviations of chance."""
        coherence, weights = self.coherence(glimpse.sums[:, glimpse.entries()[array]], bins)
        squares = glimpse.squares[:, glimpse.arrays.index(array)] * np.float32(bins.mean())
        return coherence, coherence.max(axis=1).clip(0) * weights * np.sqrt((len(array[1]) ** 2 - 1) / (squares + 1))

    def coherence(self, sums: Floats, bins: Flags) -> tuple[Floats, Floats]:
        """(label, point): 1 if all of these bins' cells came from the point, 0 by chance. And each label's weight.

        `sums` is (label, entry, bin). A state is a sum of unit vectors' products, so a path's fit to it is divided by
        the path's own length once whitened. That division is made once, on the sums over the bins.
        """
        labels, mics = len(sums), self._white.shape[1]
        states = (sums * bins).reshape(labels, mics, mics, -1)
        traces = np.einsum("liif->lf", states)
        whitened = np.einsum("likf,kjf->lijf", np.einsum("ijf,ljkf->likf", self._white, states), self._white)
        forms = np.concatenate([whitened, traces[:, None, None] * self._lengths])
        first, second = self._pairs
        entries = np.concatenate([forms[:, first, second], forms[:, second, first]], axis=2)
        table = entries.transpose(2, 1, 0).reshape(2 * len(HZ), -1)
        for factor in self._paths:
            table = factor @ table
        table = table.reshape(-1, 2 * labels)
        values = table.take(self._rows[0], axis=0)
        for rows in self._rows[1:]:
            values += table.take(rows, axis=0)
        values = np.ascontiguousarray(values.T)
        values += np.einsum("liif->l", forms)[:, None]
        fits = values[:labels] / (values[labels:] + np.float32(1e-12))
        return (fits - np.float32(1 / mics)) * np.float32(mics / (mics - 1)), traces.sum(axis=1)


def _paths(low_s: float, range_s: float, lags: int) -> list[Floats]:
    """The matrices that, one after another, take a pair's bins to its correlation at evenly spaced lags.

    A small array's correlation has only a few ripples, so it is found at a few lags, and a polynomial gives the rest.
    """
    even, few = np.linspace(-1, 1, lags), int(np.pi * HZ[-1] * range_s) + _SPARE_LAGS
    at = chebpts1(few) if few < len(HZ) else even
    phase = 2 * np.pi * (low_s + range_s * (at[:, None] + 1) / 2) * HZ
    factors = [np.hstack([np.cos(phase) - np.sin(phase), np.cos(phase) + np.sin(phase)])]
    if at is not even:
        factors.append(chebvander(even, few - 1) @ np.linalg.inv(chebvander(at, few - 1)))
    return [factor.astype(np.float32) for factor in factors]

"""One step of a Kalman filter in every frequency bin, on a tiled covariance (see `lanes`)."""

import numpy as np

from roomears.dsp.compiled import kernel
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, join, larger, real, reals
from roomears.dsp.tiles import COMPLEX, empty, tile_real
from roomears.dsp.units import Complexes, Floats

_LOAD = 1 + 2e-6  # on the diagonal at each step, so that single precision keeps the covariance positive


class Covariance:
    """Of the weights w in `observed = sum(w * regressors) + noise`. Arrays are (weight, bin), in whole tiles of bins.

    Only the lower triangle is kept, row after row.
    """

    def __init__(self, variances: Floats) -> None:
        size, bins = variances.shape
        self._triangle = empty(bins // WIDTH, size * (size + 1) // 2, COMPLEX)
        self._triangle[:] = 0
        self._triangle[:, np.cumsum(np.arange(1, size + 1)) - 1, :WIDTH] = tile_real(variances.T)

    def observe(self, regressors: Complexes, noise: Floats, wander: Floats, most: Floats) -> tuple[Complexes, Floats]:
        """The gain by which an error moves the weights, and the variance (bin,) that the error should have.

        First each weight's variance grows by `wander`, though not beyond `most`.
        """
        gain, variance = np.empty(regressors.shape, np.complex64), np.empty(len(noise), np.float32)
        real_arrays = (np.ascontiguousarray(own, np.float32) for own in (noise, wander, most))
        _observe(self._triangle, np.ascontiguousarray(regressors, np.complex64), *real_arrays, gain, variance)
        return gain, variance


@kernel
def _observe(
    triangle: Floats, regressors: Complexes, noise: Floats, wander: Floats, most: Floats, gain: Complexes, total: Floats
) -> None:
    size = len(regressors)
    pairs, singles = np.empty((3, size, COMPLEX), np.float32), np.empty((3, size, WIDTH), np.float32)
    p, x, u, k = complexes(triangle), complexes(pairs)[0], complexes(pairs)[1], complexes(pairs)[2]
    limits = reals(singles)
    for tile in range(len(triangle)):
        for i in range(size):
            for lane in range(WIDTH):
                at = np.uint64(tile * WIDTH + lane)
                pairs[0, i, lane], pairs[0, i, WIDTH + lane] = regressors[i, at].real, -regressors[i, at].imag
                singles[0, i, lane], singles[1, i, lane], singles[2, i, lane] = wander[i, at], most[i, at], noise[at]
        for i in range(size):  # u = P x*
            row = i * (i + 1) // 2
            own = real(p[tile, row + i])
            own = own * _LOAD + larger(limits[0, i] - larger(own + limits[0, i] - limits[1, i], 0), 0)
            p[tile, row + i] = join(own, 0)
            product = own * x[i]
            for j in range(i):
                product = add_product(product, p[tile, row + j], x[j])
                u[j] = add_product(u[j], conj(p[tile, row + j]), x[i])
            u[i] = product
        doubt = fill(0)
        for i in range(size):
            doubt += real(conj(x[i]) * u[i])
        variance = limits[2, 0] + larger(doubt, 0) * 1.1  # a subband's model of a filter is never exact
        limits[2, 0] = variance
        for i in range(size):
            k[i] = u[i] / variance
            row, less = i * (i + 1) // 2, k[i] * -1
            for j in range(i + 1):
                p[tile, row + j] = add_product(p[tile, row + j], less, conj(u[j]))
            for lane in range(WIDTH):
                gain[i, np.uint64(tile * WIDTH + lane)] = complex(pairs[2, i, lane], pairs[2, i, WIDTH + lane])
        for lane in range(WIDTH):
            total[tile * WIDTH + lane] = singles[2, 0, lane]

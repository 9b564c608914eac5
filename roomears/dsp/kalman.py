"""The two hot loops of the echo canceller: a Kalman step in every bin (see `lanes`), and its way back to a filter."""

from typing import Any

import numpy as np

from roomears.dsp.compiled import kernel
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, join, larger, real, reals
from roomears.dsp.tiles import COMPLEX, empty, tile_real
from roomears.dsp.units import Complexes, Floats

LOAD = 1 + 2e-6  # on the diagonal at each step, so that single precision keeps the covariance positive
MOST = 3.0  # times its envelope, beyond which a weight's variance does not wander
INEXACT = 1.1  # the error is taken to vary this much more than the weights explain, as no band's model is exact


class Covariance:
    """Of the weights w in `observed = sum(w * regressors) + noise`. Arrays are (weight, bin), in whole tiles of bins.

    Only the lower triangle is kept, row after row.
    """

    def __init__(self, variances: Floats) -> None:
        size, bins = variances.shape
        self._triangle = empty(bins // WIDTH, size * (size + 1) // 2, COMPLEX)
        self._triangle[:] = 0
        self._triangle[:, np.cumsum(np.arange(1, size + 1)) - 1, :WIDTH] = tile_real(variances.T)

    def __deepcopy__(self, _: object) -> "Covariance":
        twin = object.__new__(Covariance)
        twin._triangle = empty(*self._triangle.shape)  # numpy's own copy would not start on a cache line
        twin._triangle[:] = self._triangle
        return twin

    def observe(
        self, regressors: Complexes, noise: Floats, envelope: Floats, unrest: Floats
    ) -> tuple[Complexes, Floats]:
        """The gain by which an error moves the weights, and the variance (bin,) that the error should have.

        First each weight's variance grows by its `envelope` times the bin's `unrest`.
        """
        gain, variance = np.empty(regressors.shape, np.complex64), np.array(noise, np.float32)
        envelope, unrest = (np.ascontiguousarray(own, np.float32) for own in (envelope, unrest))
        _observe(
            self._triangle,
            np.ascontiguousarray(regressors, np.complex64).view(np.float32),
            envelope.reshape(len(envelope), -1, WIDTH),
            unrest.reshape(-1, WIDTH),
            gain.view(np.float32),
            variance.reshape(-1, WIDTH),
        )
        return gain, variance


def overlap_lobes(lobes: Complexes, scales: Complexes, step: int, length: int) -> Complexes:
    """(channel, signal, length): the sum over bins of lobes (signal, offset, bin) times scales (channel, bin).

    Each bin's lobe is centred `step` after the one before, and is four steps wide.
    """
    total = np.empty((len(scales), len(lobes), length), np.complex64)
    _overlap_lobes(np.ascontiguousarray(lobes, np.complex64), np.ascontiguousarray(scales, np.complex64), step, total)
    return total


def warm_up() -> None:
    """Compiles or loads the kernels now, so that it does not happen in the middle of live sound."""
    ones = np.ones((1, WIDTH), np.float32)
    gain, _ = Covariance(ones).observe(ones.astype(np.complex64), ones[0], ones, ones[0])
    overlap_lobes(np.ones((1, 4, WIDTH), np.complex64), gain, 1, WIDTH)


@kernel
def _observe(triangle: Floats, regressors: Any, envelope_: Floats, unrest_: Floats, gain: Any, noise_: Floats) -> None:
    """`regressors` and `gain` are complex arrays seen as real ones. The noise's variance becomes the error's."""
    size = len(regressors)
    pairs = np.empty((3, size, COMPLEX), np.float32)
    p, x, u, k = complexes(triangle), complexes(pairs)[0], complexes(pairs)[1], complexes(pairs)[2]
    envelope, unrest, noise = reals(envelope_), reals(unrest_), reals(noise_)
    for tile in range(len(triangle)):
        for i in range(size):
            for lane in range(WIDTH):
                pairs[0, i, lane] = regressors[i, np.uint64(COMPLEX * tile + 2 * lane)]
                pairs[0, i, WIDTH + lane] = -regressors[i, np.uint64(COMPLEX * tile + 2 * lane + 1)]
        for i in range(size):  # u = P x*
            row, newest = i * (i + 1) // 2, x[i]
            own, wander = real(p[tile, row + i]), envelope[i, tile] * unrest[tile]
            own = own * LOAD + larger(wander - larger(own + wander - envelope[i, tile] * MOST, 0), 0)
            p[tile, row + i] = join(own, 0)
            product = own * newest
            for j in range(i):
                cell = p[tile, np.uint64(row + j)]
                product, u[j] = product + cell * x[j], add_product(u[j], conj(cell), newest)
            u[i] = product
        doubt = fill(0)
        for i in range(size):
            doubt += real(conj(x[i]) * u[i])
        noise[tile] += larger(doubt, 0) * INEXACT
        for i in range(size):
            k[i] = u[i] / noise[tile]
            row, less = i * (i + 1) // 2, k[i] * -1
            for j in range(i + 1):
                p[tile, np.uint64(row + j)] = add_product(p[tile, np.uint64(row + j)], less, conj(u[j]))
        for i in range(size):
            for lane in range(WIDTH):
                gain[i, np.uint64(COMPLEX * tile + 2 * lane)] = pairs[2, i, lane]
                gain[i, np.uint64(COMPLEX * tile + 2 * lane + 1)] = pairs[2, i, WIDTH + lane]


@kernel
def _overlap_lobes(lobes: Complexes, scales: Complexes, step: int, total: Complexes) -> None:
    _, width, bins = lobes.shape
    reach = width // step
    phase = np.empty(bins + reach, np.complex64)
    for channel in range(len(scales)):
        for signal in range(len(lobes)):
            for first in range(step):
                phase[:] = 0
                for shift in range(reach):
                    for at in range(bins):
                        phase[np.uint64(at + shift)] += lobes[signal, shift * step + first, at] * scales[channel, at]
                for at in range((total.shape[2] - first + step - 1) // step):
                    total[channel, signal, np.uint64(at * step + first)] = phase[np.uint64(at + reach // 2)]

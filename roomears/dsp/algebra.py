"""Small complex matrix algebra in every bin at once, on tiled arrays (see `lanes`)."""

from typing import Any

import numpy as np

from roomears.dsp.compiled import kernel, spread
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, join, larger, log2, power, real, reals, sqrt
from roomears.dsp.sums import SETS, add_products, no_sums, totals
from roomears.dsp.tiles import COMPLEX, empty
from roomears.dsp.units import Floats

TINY = 1e-15
_NO_WEIGHTS = np.empty((0, 0, WIDTH), np.float32)


def multiply(a: Floats, b: Floats, spare: Floats | None = None) -> Floats:
    """A B: (tile, i, k) by (tile, k, j). It goes into `spare` if that fits, since fresh memory is slow to touch."""
    shape = len(a), a.shape[1], b.shape[2], COMPLEX
    product = spare if spare is not None and spare.shape == shape else empty(*shape)
    spread(_multiply, len(a), np.ascontiguousarray(a), np.ascontiguousarray(b), product)
    return product


def adjoint(a: Floats) -> Floats:
    flipped = a.swapaxes(1, 2).copy()
    flipped[..., WIDTH:] *= -1
    return flipped


def identity(tiles: int, size: int) -> Floats:
    matrices = np.zeros((tiles, size, size, COMPLEX), np.float32)
    matrices[:, range(size), range(size), :WIDTH] = 1
    return matrices


def diagonal(matrices: Floats) -> Floats:
    """A view of the real parts of the diagonals of (..., size, size) matrices."""
    return np.asarray(np.einsum("...iil->...il", matrices[..., :WIDTH]))


def own_blocks(matrices: Floats, width: int = 1) -> Floats:
    """(tile, row, row * width), with zeros outside each row's own `width` columns. One column stands for all."""
    return np.asarray(matrices * np.eye(matrices.shape[1], dtype=np.float32).repeat(width, axis=1)[..., None])


def loaded(hermitians: Floats, load: float) -> Floats:
    """The matrices, changed in place, as if each channel had this part of its own power in noise of its own."""
    diagonal(hermitians)[:] *= np.float32(1 + load)
    return hermitians


def correlate(a: Floats, b: Floats, weights: Floats = _NO_WEIGHTS) -> Floats:
    """The mean over frames of a bᴴ: (tile, i, frame) by (tile, j, frame), with real (tile, frame) weights."""
    product = empty(len(a), a.shape[1], b.shape[1], COMPLEX)
    spread(_correlate, len(a), *map(np.ascontiguousarray, (a, b, weights)), a is b, product)
    return product


def solve(hermitian: Floats, b: Floats, load: float = 1e-6) -> Floats:
    """A⁻¹ B, after adding `load` times the mean of A's diagonal to that diagonal."""
    return _solution(hermitian, b, load)[0]


def invert(hermitian: Floats, load: float) -> tuple[Floats, Floats]:
    """A⁻¹ and log2 of A's determinant, loaded as in `solve`."""
    return _solution(hermitian, identity(*hermitian.shape[:2]), load)


def regress(targets: Floats, regressors: Floats, weights: Floats = _NO_WEIGHTS, load: float = 1e-6) -> Floats:
    """The (tile, target, regressor) matrix that predicts the targets with the least weighted squared error."""
    return adjoint(solve(correlate(regressors, regressors, weights), correlate(regressors, targets, weights), load))


def principal_axes(covariance: Floats, count: int) -> Floats:
    """Orthonormal rows (tile, count, channel) that span about the strongest directions, by subspace iteration."""
    size = covariance.shape[1]
    axes = identity(len(covariance), size)[:, np.arange(count) * size // count]
    for _ in range(5):
        axes = orthonormal(multiply(axes, covariance))
    return axes


def orthonormal(rows: Floats, length: float = 1.0) -> Floats:
    """Orthogonal rows of this length that span what the given ones do, by Gram and Schmidt's method."""
    result = empty(*rows.shape)
    spread(_orthonormalise, len(rows), np.ascontiguousarray(rows), length, result)
    return result


def _solution(hermitian: Floats, b: Floats, load: float) -> tuple[Floats, Floats]:
    solution, log_determinant = empty(*b.shape), empty(len(b), WIDTH)
    solution[:] = b
    spread(_solve, len(b), np.ascontiguousarray(hermitian), load, solution, log_determinant)
    return solution, log_determinant


@kernel
def _multiply(start: int, stop: int, a_: Floats, b_: Floats, product_: Floats) -> None:
    a, b, product = complexes(a_), complexes(b_), complexes(product_)
    rows, (inner, columns) = a.shape[1], b.shape[1:]
    for at in range(start, stop):
        for j0 in range(0, columns, 4):
            j1, j2, j3 = min(j0 + 1, columns - 1), min(j0 + 2, columns - 1), min(j0 + 3, columns - 1)
            for i0 in range(0, rows, SETS):
                i1, s0, s1 = min(i0 + SETS - 1, rows - 1), no_sums(), no_sums()
                for k in range(inner):
                    four = b[at, k, j0], b[at, k, j1], b[at, k, j2], b[at, k, j3]
                    s0 = add_products(s0, a[at, i0, k], four)
                    s1 = add_products(s1, a[at, i1, k], four) if SETS > 1 else s0
                for i, sums in ((i0, s0), (i1, s1)):
                    product[at, i, j0], product[at, i, j1], product[at, i, j2], product[at, i, j3] = totals(sums)


@kernel
def _correlate(start: int, stop: int, a_: Floats, b_: Floats, weights_: Floats, same: bool, product_: Floats) -> None:
    a, b, weights, product = complexes(a_), complexes(b_), reals(weights_), complexes(product_)
    rows, frames = a.shape[1:]
    scaled = complexes(np.empty((frames, SETS, COMPLEX), np.float32))
    for at in range(start, stop):
        for j0 in range(0, b.shape[1], SETS):
            j1 = min(j0 + SETS - 1, b.shape[1] - 1)
            for t in range(frames):
                weight = (weights[at, t] if len(weights) else fill(1)) * (1 / frames)
                scaled[t, 0], scaled[t, -1] = conj(b[at, j0, t]) * weight, conj(b[at, j1, t]) * weight
            for i0 in range(j0 if same else 0, rows, 4):
                i1, i2, i3 = min(i0 + 1, rows - 1), min(i0 + 2, rows - 1), min(i0 + 3, rows - 1)
                s0 = s1 = no_sums()
                for t in range(frames):
                    four = a[at, i0, t], a[at, i1, t], a[at, i2, t], a[at, i3, t]
                    s0 = add_products(s0, scaled[t, 0], four)
                    s1 = add_products(s1, scaled[t, 1], four) if SETS > 1 else s0
                for j, sums in ((j0, s0), (j1, s1)):
                    product[at, i0, j], product[at, i1, j], product[at, i2, j], product[at, i3, j] = totals(sums)
        if same:
            for i in range(rows):
                for j in range(i):
                    product[at, j, i] = conj(product[at, i, j])


@kernel
def factor(hermitian: Any, load: float, lower: Any) -> None:
    """Cholesky's factor of one tile's loaded matrix, with the diagonal kept as its reciprocal."""
    size = len(hermitian)
    loading = fill(TINY)
    for i in range(size):
        loading += real(hermitian[i, i]) * (load / size)
    for j in range(size):
        pivot = real(hermitian[j, j]) + loading
        for k in range(j):
            pivot -= power(lower[j, k])
        # Only rounding takes a pivot below the loading. Fading that row out keeps the error from growing.
        scale = sqrt(larger(pivot, 0)) / larger(pivot, loading)
        lower[j, j] = join(scale, 0)
        for i in range(j + 1, size):
            known = join(0, 0)
            for k in range(j):
                known = add_product(known, lower[i, k], conj(lower[j, k]))
            lower[i, j] = (hermitian[i, j] - known) * scale


@kernel
def substitute(lower: Any, b: Any) -> None:
    """Replace one tile's (row, column) matrix B by A⁻¹ B, given A's `factor`."""
    size = len(lower)
    for column in range(b.shape[1]):
        for i in range(size):
            known = join(0, 0)
            for k in range(i):
                known = add_product(known, lower[i, k], b[k, column])
            b[i, column] = (b[i, column] - known) * real(lower[i, i])
        for i in range(size - 1, -1, -1):
            known = join(0, 0)
            for k in range(i + 1, size):
                known = add_product(known, conj(lower[k, i]), b[k, column])
            b[i, column] = (b[i, column] - known) * real(lower[i, i])


@kernel
def _solve(start: int, stop: int, hermitian_: Floats, load: float, b_: Floats, log_determinant_: Floats) -> None:
    hermitian, b, log_determinant = complexes(hermitian_), complexes(b_), reals(log_determinant_)
    size = hermitian.shape[1]
    lower = complexes(np.empty((size, size, COMPLEX), np.float32))
    for at in range(start, stop):
        factor(hermitian[at], load, lower)
        substitute(lower, b[at])
        log_determinant[at] = fill(0)
        for i in range(size):
            log_determinant[at] -= 2 * log2(real(lower[i, i]))


@kernel
def _orthonormalise(start: int, stop: int, given_: Floats, length: float, rows_: Floats) -> None:
    given, rows = complexes(given_), complexes(rows_)
    count, size = rows.shape[1:]
    for at in range(start, stop):
        for i in range(count):
            before, after = fill(0), fill(0)
            for k in range(size):
                rows[at, i, k] = given[at, i, k]
                before += power(given[at, i, k])
            for j in range(i):
                overlap = join(0, 0)
                for k in range(size):
                    overlap = add_product(overlap, rows[at, i, k], conj(rows[at, j, k]))
                overlap *= -1 / length**2
                for k in range(size):
                    rows[at, i, k] = add_product(rows[at, i, k], overlap, rows[at, j, k])
            for k in range(size):
                after += power(rows[at, i, k])
            scale = length / sqrt(after + before * 1e-10 + TINY)  # what is left of a repeated row is only rounding
            for k in range(size):
                rows[at, i, k] *= scale

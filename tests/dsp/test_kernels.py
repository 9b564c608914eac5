"""Each compiled kernel against plain numpy, on plain (bin, ...) arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from roomears.dsp import algebra, angular, cells, gsct, ica, iva
from roomears.dsp.stft import Stft
from roomears.dsp.tiles import analyse, in_bands, synthesise, tile, tile_real, untile, untile_real

BINS = 24
seeds, sizes = st.integers(0, 2**31), st.integers(1, 7)


def noise(rng, *shape):
    return (rng.standard_normal((BINS, *shape)) + 1j * rng.standard_normal((BINS, *shape))) / np.sqrt(2)


def adjoint(a):
    return a.conj().mT


def weighted(x, weights):
    return np.einsum("fnt,fit,fjt->fnij", weights, x, x.conj()) / x.shape[2]


def close(actual, expected, tolerance=1e-3):
    assert_allclose(actual, expected, atol=tolerance * abs(expected).max())


@given(seeds, sizes, sizes, sizes)
def test_products(seed, rows, inner, columns):
    rng = np.random.default_rng(seed)
    a, b, c, weights = (
        noise(rng, rows, inner),
        noise(rng, inner, columns),
        noise(rng, columns, inner),
        rng.random((BINS, inner)),
    )
    close(untile(algebra.multiply(tile(a), tile(b))), a @ b)
    close(untile(algebra.correlate(tile(a), tile(c), tile_real(weights))), a * weights[:, None] @ adjoint(c) / inner)
    close(untile(algebra.correlate(same := tile(a), same)), a @ adjoint(a) / inner)


@given(seeds, sizes)
def test_inverses(seed, size):
    x = noise(np.random.default_rng(seed), size, 40)
    hermitian = x @ adjoint(x)
    inverse, log_determinant = algebra.invert(tile(hermitian), 0.0)
    close(untile(inverse), np.linalg.inv(hermitian))
    close(untile_real(log_determinant), np.linalg.slogdet(hermitian)[1] / np.log(2))


@given(seeds, st.integers(2, 24), st.sampled_from([0.0, 1e-6, 1.0, 1e4]))
def test_a_singular_system_has_a_finite_solution(seed, size, scale):
    rng = np.random.default_rng(seed)
    x = scale * noise(rng, size, 1) * noise(rng, 1, 30)
    assert np.isfinite(algebra.regress(tile(noise(rng, 2, 30)), tile(x))).all()


@given(seeds, sizes)
def test_orthonormal_rows_span_the_given_ones(seed, rows):
    x = noise(np.random.default_rng(seed), rows, 30)
    basis = untile(algebra.orthonormal(tile(x)))
    close(basis @ adjoint(basis), np.broadcast_to(np.eye(rows), (BINS, rows, rows)))
    close(x @ adjoint(basis) @ basis, x)


def test_principal_axes_hold_the_strong_directions():
    rng = np.random.default_rng(0)
    x = noise(rng, 8, 2) @ noise(rng, 2, 100)
    axes = untile(algebra.principal_axes(tile(x @ adjoint(x) + 0.01 * np.eye(8)), 2))
    close(adjoint(axes) @ axes @ x, x)


@given(seeds, sizes, sizes)
def test_cell_arithmetic(seed, channels, sources):
    rng = np.random.default_rng(seed)
    x, weights, gains = noise(rng, channels, 9), rng.random((BINS, sources, 9)), rng.random((BINS, 1, 9))
    matrices = weighted(x, weights)
    close(untile_real(cells.powers(tile(x))), abs(x) ** 2)
    close(untile(cells.scaled(tile(x), tile_real(gains))), x * gains)
    close(untile(cells.directions(tile(x))), x / np.linalg.norm(x, axis=1, keepdims=True))
    close(untile(cells.covariances(tile(x), tile_real(weights))), matrices)
    close(untile(cells.outer(tile(x))), np.einsum("fit,fjt->ftij", x, x.conj()))
    close(
        untile_real(cells.quadratic(tile(x), tile(matrices))),
        np.einsum("fit,fnij,fjt->fnt", x.conj(), matrices, x).real,
    )


@given(seeds, st.integers(-12, 12))
def test_a_delay_shifts_zeros_in(seed, lag):
    x = noise(np.random.default_rng(seed), 2, 9)
    expected = np.pad(x, ((0, 0), (0, 0), (12, 12)))[..., 12 - lag :][..., :9]
    assert_allclose(untile(cells.delayed(tile(x), [lag])), expected, atol=1e-6)


@given(seeds, st.integers(2, 6), sizes)
def test_the_angular_posterior(seed, channels, classes):
    rng = np.random.default_rng(seed)
    z = noise(rng, channels, 40)
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    models, prior = weighted(z, rng.random((BINS, classes, 40)) ** 2), rng.random((classes, 40))
    misfit = np.einsum("fit,fnij,fjt->fnt", z.conj(), np.linalg.inv(models), z).real
    likelihood = prior / (np.linalg.det(models).real[..., None] * misfit**channels)
    found = angular.posterior(angular.evidence(tile(z), tile(models)), np.log2(prior))
    close(untile_real(found), likelihood / likelihood.sum(axis=1, keepdims=True), 5e-3)


@given(seeds, st.integers(2, 5))
def test_iterative_projection(seed, size):
    rng = np.random.default_rng(seed)
    x, weights = noise(rng, size, 60), rng.random((BINS, size, 60)) + 0.1
    start, covariance = np.eye(size) + 0.1 * noise(rng, size, size), x @ adjoint(x) / 60
    expected = start.copy()
    for n in range(size):
        beam = np.linalg.inv(expected @ weighted(x, weights)[:, n])[:, :, n, None]
        expected[:, n] = (beam / np.sqrt(adjoint(beam) @ covariance @ beam))[..., 0].conj()
    close(untile(iva.project(tile(x), tile(covariance), tile(start), tile_real(weights))), expected, 5e-3)


def test_the_weights_of_iva_are_one_over_the_variance():
    y = noise(np.random.default_rng(0), 3, 20)
    power = abs(y) ** 2 / (abs(y) ** 2).mean(axis=2, keepdims=True)
    by_tile = power.reshape(-1, 8, 3, 20).mean(axis=1)
    close(iva.envelopes(tile(y)), by_tile)
    found = iva.Variance(0, 0, cell=0.3).weights(tile(y), np.log2(by_tile, dtype=np.float32))
    close(untile_real(found), (power + 1e-3) ** -0.3 / by_tile.repeat(8, axis=0))


def test_the_wiener_weighted_step_and_its_weights():
    rng = np.random.default_rng(0)
    x, mixing, psi = noise(rng, 2, 20), np.eye(2) + 0.2 * noise(rng, 2, 2), rng.random((BINS, 2, 20))
    y = np.linalg.solve(mixing, x)
    close(untile(ica.outputs(tile(mixing), tile(x))), y)
    by_frame = mixing[:, None] @ (np.eye(2) - np.einsum("fit,fjt->ftij", y / abs(y), y.conj()))
    step = (psi.mT[:, :, None] * by_frame).mean(axis=1)
    close(untile(ica.step(tile(mixing), tile(y), tile_real(psi))), mixing - 0.6 * step)
    power = np.pad(abs(y) ** 2, ((0, 0), (0, 0), (3, 3)), "edge")
    expected = power[..., :-6] + power[..., 3:-3] + power[..., 6:]
    for at in range(BINS - 2, -1, -1):
        expected[at] += 0.8 * expected[at + 1]
    close(untile_real(ica.wiener_weights(tile(y))), expected / expected.sum(axis=1, keepdims=True))


def test_each_peak_explains_states_that_the_others_do_not():
    fit = np.random.default_rng(0).random((500, 90), np.float32)
    fit[7, :50], fit[8, :45], fit[300, 50:] = 9, 9, 8
    assert gsct.peaks(fit, 2) == [7, 300]


@given(seeds, st.integers(1, 3000), st.sampled_from([Stft(256, 128), Stft(512, 128)]))
def test_the_stft_gives_back_the_audio(seed, length, stft):
    audio = np.random.default_rng(seed).standard_normal((2, length)).astype(np.float32)
    close(stft.inverse(stft.forward(audio), length), audio)
    spectra = analyse(stft, -audio)
    in_bands(np.negative, spectra, out=spectra)
    close(synthesise(stft, spectra, length), stft.inverse(stft.forward(audio)[:-1], length))


def test_a_step_in_bands_swaps_a_nodes_evidence_in_the_total():
    rng = np.random.default_rng(0)
    directions, prior = cells.directions(tile(noise(rng, 3, 1600))), rng.random((2, 1600))
    total, old = rng.standard_normal((2, len(directions), 2, 1600, 8), np.float32)
    new = angular.evidence(directions, angular.refit(directions, total, prior, old))
    close(angular.step(directions, total, prior, own := old.copy()), total - old + new)
    close(own, new)


def test_a_long_sound_is_analysed_in_pieces_as_if_whole():
    stft, audio = Stft(256, 64), np.random.default_rng(0).standard_normal((2, 40_001), np.float32)
    close(untile(analyse(stft, audio)), stft.forward(audio)[:-1])

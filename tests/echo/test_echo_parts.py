from dataclasses import replace

import numpy as np
import pytest
from echo_scenes import scene

from roomears.bss.echo import semi_blind
from roomears.bss.echo._grid import Grid
from roomears.dsp import kalman
from roomears.reproduce.support.loudspeakers import live


def _random(seed, *shape):
    return (np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]).astype(np.complex64)


def test_the_kalman_kernel_agrees_with_the_textbook():
    envelope = np.abs(_random(0, 5, 16))
    fast, slow = kalman.Covariance(envelope), np.array([np.diag(own) for own in envelope.T], complex)
    for step in range(1, 9):
        x, noise, unrest = _random(step, 5, 16), np.abs(_random(-step % 99, 16)), np.linspace(0, 4, 16)
        gain, variance = fast.observe(x, noise, envelope, unrest)
        for at, covariance in enumerate(slow):
            own = covariance.diagonal().real
            room = np.maximum(kalman.MOST * envelope[:, at] - own, 0)
            covariance += np.diag(np.minimum(envelope[:, at] * unrest[at], room))
            product = covariance @ x[:, at].conj()
            expected = noise[at] + kalman.INEXACT * (x[:, at] @ product).real
            covariance -= np.outer(product, product.conj()) / expected
            assert variance[at] == pytest.approx(expected, rel=1e-3)
            assert gain[:, at] == pytest.approx(product / expected, abs=1e-3)


def test_parts_of_a_path_add_up_as_windowed_pieces_do():
    grid = Grid(16000, 0.25, 0.024)
    gain, error = _random(1, 2 * grid.parts, grid.bins), _random(2, 3, grid.bins)
    pieces = np.fft.fftshift(np.fft.irfft(error[:, None] * gain, grid.frame), -1) * grid.window
    taps = np.zeros((3, 2, grid.size))
    for part in range(grid.parts):
        taps[..., (np.arange(grid.frame) - grid.bins + (part + 1) * grid.hop)] += pieces[:, part :: grid.parts]
    difference = grid.path_change(gain, error) - np.fft.rfft(taps)
    assert np.linalg.norm(difference) < 0.05 * np.linalg.norm(np.fft.rfft(taps))


def test_frames_from_the_long_spectrum_are_those_of_the_samples():
    grid = Grid(16000, 0.25, 0.024)
    samples = _random(3, 1, grid.size).real
    frames = np.array([samples[0, : grid.size - back * grid.hop][-grid.frame :] for back in range(grid.parts + 1)])
    found = np.vstack([grid.last_frame(np.fft.rfft(samples)), grid.earlier_frames(np.fft.rfft(samples))])
    assert np.linalg.norm(found - grid.spectrum(frames)) < 0.05 * np.linalg.norm(found)


def _mixture():
    """Two talkers and two loudspeakers, all as sparse as speech, and the true paths."""
    sources, mixing = _random(4, 6, 4, 2000) * np.abs(_random(5, 6, 4, 2000)) ** 2, _random(6, 6, 2, 4)
    return np.concatenate([mixing @ sources, sources[:, 2:]], axis=1), mixing[..., 2:]


@pytest.mark.parametrize("constrained", [True, False])
def test_the_natural_gradient_finds_the_paths_in_double_talk_and_keeps_its_constraints(constrained):
    spectra, paths = _mixture()
    demixing = semi_blind.natural_gradient(spectra, 2, iterations=200, constrained=constrained)
    assert np.abs(semi_blind.echo_paths(demixing, 2) - paths).max() < 0.1
    assert not demixing[:, 2:, :2].any()
    assert demixing[:, 2, 3].any() != constrained


def test_an_iteration_is_table_7_1():
    spectra = _mixture()[0][:1, :, :50]
    (x,) = spectra.astype(complex)
    moments = np.tanh(10 * np.abs(x)) * np.exp(1j * np.angle(x)) @ x.conj().T / 50
    d = np.abs(moments).sum() / 4
    change = np.eye(4) - moments / d
    change[2:] = 0
    expected = np.eye(4) + 0.1 * change  # c is 1 / d, and leaves W22 so small that (7.57) applies
    assert d > 10**0.5
    found = semi_blind.natural_gradient(spectra, 2, iterations=1)[0]
    assert found == pytest.approx(expected / np.abs(expected).sum(axis=1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize("silent", [[0], [3], [0, 1, 2, 3]])
def test_silent_channels_leave_the_paths_finite(silent):
    spectra = _mixture()[0][..., :8]
    spectra[:, silent] = 0
    assert np.isfinite(semi_blind.echo_paths(semi_blind.natural_gradient(spectra, 2, iterations=1000), 2)).all()


def test_nlms_finds_the_paths_when_nobody_talks():
    spectra, true = _mixture()
    spectra[:, :2], paths = true @ spectra[:, 2:], None
    for batch in np.split(spectra, 100, axis=2):
        paths = semi_blind.nlms(batch, 2, paths)
    assert paths == pytest.approx(true, abs=1e-3)


@pytest.mark.parametrize(("update", "near", "least_db"), [("batch", 1, 10), ("online", 1, 5), ("nlms", 0.01, 15)])
def test_each_printed_update_cancels_live(update, near, least_db):
    call = scene(9)
    call = replace(call, near=call.near * near)
    assert call.erle_db(live(call.mic, call.reference, update), 7) > least_db

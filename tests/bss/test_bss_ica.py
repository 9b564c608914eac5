"""Natural-gradient ICA and RR-ICA: against their naive forms, on known mixtures, and on bad input."""

import naive_ica as naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from roomears.bss import demixing, stft
from roomears.bss.ica import natural_gradient, scaled_natural_gradient
from roomears.bss.rr_ica import model_error_db, rr_ica
from roomears.common.errors import InputError
from roomears.reproduce.support import close_pair
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

METHODS = [natural_gradient, scaled_natural_gradient, rr_ica]
seeds = st.integers(0, 2**31)


@settings(max_examples=20)
@given(seeds, st.integers(1, 4), st.integers(9, 40), st.booleans(), st.booleans())
def test_the_steps_are_those_of_the_equations(seed, sources, frames, scaled, weighted):
    rng = np.random.default_rng(seed)
    spectra, start = naive.noise(rng, 3, sources, frames), np.eye(sources) + 0.2 * naive.noise(rng, 3, sources, sources)
    psi = rng.random(spectra.shape) if weighted else np.ones(spectra.shape)
    method = scaled_natural_gradient if scaled else natural_gradient
    found = method(50 * spectra, iterations=3, step=0.3, start=start, weights=psi if weighted else None)
    for w, x, own_start, own_psi in zip(found, 50 * spectra, start, psi, strict=True):
        unit, shares = naive.levelled(x), np.hstack([own_psi, np.ones((sources, sources))])
        first = own_start / np.sqrt(np.mean(abs(own_start @ unit) ** 2))
        assert_allclose(w @ x, naive.descended(first, naive.floored(unit), shares, 3, 0.3, scaled) @ unit, atol=2e-3)


@pytest.mark.parametrize("weighting", [True, False])
@pytest.mark.parametrize(("sources", "frames", "taps"), [(2, 64, 4), (3, 45, 4), (2, 21, 0)])
def test_the_recursion_is_that_of_the_pseudo_code(weighting, sources, frames, taps):
    spectra, _ = naive.mixture(1, 24, sources, sources, frames)
    terms = {"iterations": 3, "step": 0.1, "alpha": 0.8}
    found = rr_ica(spectra, weighting=weighting, tracking=taps > 0, taps=taps or None, **terms)
    assert_allclose(found, naive.rr_ica(spectra, weighting, taps, **terms), atol=3e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("channels", "sources"), [(2, 2), (3, 3), (4, 2)])
def test_sources_are_separated(method, channels, sources):
    spectra, mixing = naive.mixture(2, 33, channels, sources, 300)
    assert np.median(naive.leak_db(method(spectra, sources), mixing)) < -22


@pytest.mark.parametrize("dead", [False, True])
def test_rr_ica_keeps_each_source_in_its_place(dead):
    spectra, mixing = naive.mixture(3, 129, 3, 2, 60)
    spectra[:, 0] *= not dead
    gains = abs(rr_ica(spectra, 2)[..., dead:] @ mixing[:, dead:])[:-4]
    assert len({tuple(own) for own in gains.argmax(axis=2)}) == 1


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@pytest.mark.parametrize("method", METHODS)
def test_the_level_does_not_matter(method, scale):
    spectra, mixing = naive.mixture(4, 9, 2, 2, 100)
    leaks_db = [naive.leak_db(method(own, iterations=5).astype(complex), mixing) for own in (spectra, scale * spectra)]
    assert_allclose(*leaks_db, atol=0.1)


def test_a_start_and_weights_lead_the_order():
    spectra, mixing = naive.mixture(5, 9, 2, 2, 200)
    true = np.linalg.inv(mixing)
    power = abs(true @ spectra) ** 2
    for order in ([0, 1], [1, 0]):
        for guide in ({"start": 1e-6 * true[:, order]}, {"weights": (power / power.sum(1, keepdims=True))[:, order]}):
            assert (abs(scaled_natural_gradient(spectra, **guide) @ mixing).argmax(axis=2) == order).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [[0, 0, 0], [0, 1, 2], [1, 1, 2], [1, 1, 1]])
@pytest.mark.parametrize("frames", [1, 30])
def test_silence_and_dead_or_doubled_channels_give_finite_tracks(method, rows, frames):
    spectra = (naive.mixture(6, 50, 3, 2, frames)[0] * np.array([0, 1, 1])[:, None])[:, rows]
    spectra[20:30] = 0
    for sources in (1, 2, 3):
        found = demixing.minimal_distortion(method(spectra, sources, iterations=200, step=0.6), 1)
        assert abs(demixing.apply(found, spectra)).max() <= 30 * abs(spectra).max()


def test_a_second_of_speech_teaches_filters_for_the_rest():
    heard = images(Trials().speech(2, 3, 7), close_pair.room(160, 7))
    mixture, scorer = heard.sum(axis=0), Scorer(heard[:, 0], 256)

    def sir_db(**switches):
        found = demixing.minimal_distortion(rr_ica(stft.forward(mixture[:, :16000]), **switches), 0)
        return scorer.matched_db(demixing.filtered(demixing.filters(demixing.smoothed(found)), mixture))[1].mean()

    assert sir_db() > max(8.8, sir_db(weighting=False, tracking=False) + 4)


@given(seeds)
@settings(max_examples=10)
def test_the_model_error_is_the_distance_between_phase_ratios(seed):
    rng = np.random.default_rng(seed)
    true, turns = naive.noise(rng, 40, 2, 2), 0.01 * rng.standard_normal((40, 2))
    true[:, 1] = true[:, 0] * [1, -2]
    found = true * np.exp(1j * turns[:, None] * [[0], [1]]) * naive.noise(rng, 40, 1, 2)
    wanted_db = 10 * np.log10(np.mean(abs(np.exp(1j * turns) - 1) ** 2, axis=0))
    assert_allclose(model_error_db(found[..., ::-1], true), wanted_db, atol=0.01)
    found[:10] = found[:10, :, ::-1].copy()
    assert_allclose(model_error_db(found, true, best_order=True), wanted_db, atol=0.01)
    assert_allclose(model_error_db(found, true), 0, atol=0.01)  # a quarter of the bins, each with an error of four


@pytest.mark.parametrize(
    ("method", "terms", "words"),
    [
        (rr_ica, {"sources": 3}, "sources should be a whole number from 1 to 2"),
        (rr_ica, {"alpha": 1}, "alpha"),
        (rr_ica, {"taps": 0}, "taps"),
        (rr_ica, {"step": float("nan")}, "step"),
        (natural_gradient, {"iterations": 2.5}, "iterations"),
        (natural_gradient, {"start": np.ones((4, 2, 2))}, "start .* bin axis should be 5"),
        (natural_gradient, {"weights": np.full((5, 2, 9), 2)}, "weights should be from 0 to 1"),
    ],
)
def test_bad_terms_are_refused(method, terms, words):
    with pytest.raises(InputError, match=words):
        method(np.ones((5, 2, 9)), **terms)

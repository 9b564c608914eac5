from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_states import HZ, blocks_of, gaussian, mixing_of, naive_transform, shuffled, worst_error_s

from roomears.bss import gcc, gsct, masks, sct, stft
from roomears.common.errors import InputError
from roomears.dsp.coherence import Kernel

SEEDS = st.integers(0, 2**31)
FIVE_S = 1e-6 * np.array([[0, -520], [0, -250], [0, 10], [0, 290], [0, 560]])
SQUARE = 0.1 * np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])


@pytest.mark.parametrize("kernel", get_args(Kernel))
@pytest.mark.parametrize(("norm", "pairs"), [(2, None), (np.inf, None), (2, [(0, 1), (3, 2)])])
def test_the_transform_is_the_thesis_s_sum(kernel, norm, pairs):
    random = np.random.default_rng(1)
    blocks, hz, points = gaussian(random, 2, 21, 4, 3), np.linspace(0, 8000, 21), random.normal(0, 2e-4, (19, 4))
    name = "euclidean" if norm == 2 else "chebyshev"

    found = gsct.transform(blocks, hz, points, kernel=kernel, norm=name, pairs=pairs, bandwidth_s=3e-5, alpha=2.5)

    np.testing.assert_allclose(found, naive_transform(blocks, hz, points, kernel, norm, pairs), rtol=2e-3, atol=1e-12)


def test_a_state_and_a_lag_are_of_the_second_channel_after_the_first():
    true_s = np.array([[0, 1e-4, -2e-4]])
    mixing, lags_s = sct.ideal_mixing(true_s, HZ) * [[2j], [1j], [5j]], sct.lags(0.2)

    np.testing.assert_allclose(sct.states(mixing, [(1, 2)])[:, 0, 0], np.exp(2j * np.pi * HZ * 3e-4), atol=1e-4)
    assert sct.peaks(sct.transform(mixing, HZ, lags_s, pair=(1, 2)), lags_s, 1) == pytest.approx([-3e-4], abs=2e-6)


@pytest.mark.parametrize("kernel", ["laplace", "gauss"])
@pytest.mark.parametrize("spacing_m", [0.01, 0.1])
def test_the_adaptive_kernels_resolve_three_sources_at_any_spacing(kernel, spacing_m):
    """The simulation of section 5.3.5."""
    true_s, hz = spacing_m * np.sin(np.radians([-20, 0, 20])) / 343, np.linspace(0, 16_000, 1000)
    delays_s = np.random.default_rng(0).normal(true_s, true_s[2] / 10, (1000, 3))
    mixing, lags_s = np.exp(-2j * np.pi * (hz[:, None] * delays_s)[:, None] * [[0], [1]]), sct.lags(spacing_m)

    found_s = sct.peaks(sct.transform(mixing, hz, lags_s, kernel=kernel), lags_s, 3)

    assert worst_error_s(found_s, true_s) < true_s[2] / 20


def test_the_bandwidth_is_a_quarter_of_the_gap_between_the_nearest_sources():
    mixing = sct.ideal_mixing([[0, -3e-5], [0, 1e-5], [0, 2e-5]], HZ)

    assert sct.adaptive_bandwidth(mixing, HZ) == pytest.approx(1e-5 / 4, rel=0.01)


def test_the_fixed_alpha_is_that_of_the_thesis():
    assert sct.fixed_alpha(0.1) == pytest.approx(343 * 10 / 1600)


def test_peaks_lie_between_the_lags_and_are_not_made_up():
    lags_s = np.linspace(0, 1e-3, 11)
    envelope = np.maximum(2 - np.square(1e4 * lags_s - 3.3), 1 - np.square(1e4 * lags_s - 7.8))

    assert sct.peaks(envelope, lags_s, 5) == pytest.approx([3.3e-4, 7.8e-4])


def test_blocks_add_up_to_more_sources_than_microphones():
    blocks, lags_s = blocks_of(FIVE_S, np.random.default_rng(2), 6, 2), sct.lags(0.26)

    growing = sct.cumulative(blocks, HZ, lags_s)

    np.testing.assert_allclose(6 * growing[-1], sct.transform(blocks, HZ, lags_s), rtol=1e-4)
    assert worst_error_s(sct.peaks(growing[-1], lags_s, 5), FIVE_S[:, 1]) < 1e-5
    assert worst_error_s(sct.tdoas(blocks, HZ, 5), FIVE_S) < 1e-5


def test_a_short_memory_follows_a_source_that_moved():
    random, lags_s = np.random.default_rng(3), sct.lags(0.26)
    blocks = np.concatenate([blocks_of(FIVE_S[[0]], random, 6, 1), blocks_of(FIVE_S[[3]], random, 2, 1)])

    for memory, source in (1.0, 0), (0.5, 3):
        last = sct.cumulative(blocks, HZ, lags_s, memory=memory)[-1]
        assert sct.peaks(last, lags_s, 1) == pytest.approx([FIVE_S[source, 1]], abs=1e-5)


@settings(max_examples=12)
@given(SEEDS, st.integers(2, 7), st.integers(1, 4), st.sampled_from([8000, 16_000, 48_000]))
def test_the_search_finds_the_delays_at_any_array_and_rate(seed, channels, sources, rate):
    random, hz = np.random.default_rng(seed), stft.frequencies(512, rate)
    true_s = np.array([random.permutation(9)[:sources] - 4 for _ in range(channels)]).T * 1.37 / rate
    true_s[:, 0] = 0

    found_s = sct.tdoas(shuffled(mixing_of(true_s, random, hz), random)[0], hz)

    assert worst_error_s(found_s, true_s) < 0.1 / rate


def test_the_search_finds_a_wide_pairs_delays_without_its_layout():
    hz, true_s = stft.frequencies(1024), np.array([[0, 7e-3], [0, -1e-3]])

    assert worst_error_s(sct.tdoas(mixing_of(true_s, np.random.default_rng(4), hz), hz), true_s) < 5e-6


def test_the_search_passes_over_a_dead_first_channel():
    true_s = 1e-6 * np.array([[0, 100, 250], [0, -200, -330]])
    mixing = mixing_of(true_s, np.random.default_rng(4)) * [[0], [1], [1]]

    assert worst_error_s(np.diff(sct.tdoas(mixing, HZ))[:, 1], np.diff(true_s)[:, 1]) < 5e-6


@pytest.mark.parametrize("norm", ["euclidean", "chebyshev"])
def test_the_gsct_drops_the_ghosts_that_separate_pairs_have(norm):
    true_s = 1e-6 * np.array([[0, -300, 200], [0, 250, -150]])
    ghosts_s = np.column_stack([true_s[:, :2], true_s[::-1, 2]])
    mixing, points = mixing_of(true_s, np.random.default_rng(5)), np.concatenate([true_s, ghosts_s])

    joint = gsct.transform(mixing, HZ, points, norm=norm) - gsct.transform(mixing, HZ, [[0, 9e-4, -8e-4]], norm=norm)

    assert gsct.approximate(mixing, HZ, points, pairs=[(0, 1), (0, 2)]).min() > 0.8
    assert joint[2:].max() < 0.4 * joint[:2].min()
    assert worst_error_s(gsct.fast_search(mixing, HZ, norm=norm), true_s) < 5e-6


def test_directions_run_from_x_towards_y_and_upwards():
    mics = np.vstack([SQUARE, [0, 0, 0.1]])
    far = 1e3 * np.array([[0, 1, 0], [-1, 0, 1]])
    azimuths, elevations = (own.ravel() for own in np.meshgrid(np.arange(0, 360, 15), [-45, 0, 45]))
    mixing = mixing_of(gsct.at_points(mics, far), np.random.default_rng(6))

    found = gsct.peaks(mixing, HZ, gsct.from_directions(mics, azimuths, elevations), 2)

    assert sorted(zip(azimuths[found], elevations[found], strict=True)) == [(90, 0), (180, 45)]


def test_two_arrays_on_their_own_clocks_find_points_in_the_room():
    random = np.random.default_rng(7)
    mics = np.array([[1, 0, 0], [1.2, 0, 0], [3, 0, 0], [3.2, 0, 0]])
    floor = np.stack(np.meshgrid(np.arange(0, 4.1, 0.25), np.arange(0.5, 3.1, 0.25), 0), axis=-1).reshape(-1, 3)
    true = np.array([[1.0, 1.5, 0], [2.75, 2.0, 0]])
    mixing = shuffled(mixing_of(gsct.at_points(mics, true), random), random)[0]
    mixing[:, 2:] *= gaussian(random, len(HZ), 1, 2)

    found = gsct.peaks(mixing, HZ, gsct.at_points(mics, floor), 2, pairs=gsct.pairs_within([2, 2]))

    assert sorted(floor[found].tolist()) == true.tolist()


def test_whitening_undoes_the_pull_of_reverberation_towards_broadside():
    random, mics, hz = np.random.default_rng(8), SQUARE[:2] / 2, np.linspace(100, 3000, 2000)
    coherence = np.sinc(2 * hz * 0.05 / 343)
    shared, own = gaussian(random, 2, len(hz))
    diffuse = np.stack([shared, coherence * shared + np.sqrt(1 - coherence**2) * own], axis=1)[..., None]
    mixing = sct.ideal_mixing(gsct.from_directions(mics, [40]), hz) + 0.6 * diffuse
    points = gsct.from_directions(mics, np.arange(181))

    plain, white = gsct.transform(mixing, hz, points, kernel="tanh"), gsct.whitened(mixing, hz, points, mics)

    assert abs(white.argmax() - 40) <= 3 < plain.argmax() - 40


def test_gcc_phat_is_the_inverse_transform_of_the_phase_and_a_case_of_the_sct():
    spectra, lags_s = gaussian(np.random.default_rng(9), len(HZ), 2, 3), np.arange(-8, 9) / 16_000
    spectra[[0, -1]] = 0
    cross = spectra[:, 1] * spectra[:, 0].conj()

    found = len(HZ) * gcc.phat(spectra, HZ, lags_s)

    np.testing.assert_allclose(
        found.T, 256 * np.fft.irfft(cross / (abs(cross) + 1e-30), axis=0)[range(-8, 9)], atol=1e-3
    )
    as_states = sct.transform(spectra[1:-1], HZ[1:-1], lags_s, kernel="phat")
    np.testing.assert_allclose(found.sum(axis=0), as_states, atol=1e-2)
    np.testing.assert_allclose(len(HZ) * gcc.cumulative(spectra, HZ, lags_s)[1], found[:2].mean(axis=0), atol=1e-4)


def test_the_histogram_counts_the_frames_that_sound():
    spectra = sct.ideal_mixing(FIVE_S[[1, 1, 3, 4]], HZ) * [1, 1, 1, 0]

    assert gcc.histogram(spectra, HZ, FIVE_S[:, 1]).tolist() == [0, 2, 0, 1, 0]


@pytest.mark.parametrize("pairs", [None, [(0, 2)]])
def test_masks_give_each_cell_to_the_nearest_ratios(pairs):
    random = np.random.default_rng(10)
    spectra, mixing = gaussian(random, 13, 3, 20), gaussian(random, 13, 3, 5)
    cells = np.exp(1j * np.angle([spectra[:, b] / spectra[:, a] for a, b in pairs or [(0, 1), (0, 2), (1, 2)]]))
    squares = (np.abs(cells.swapaxes(0, 1)[:, :, None] - sct.states(mixing, pairs)[..., None]) ** 2).mean(axis=1)
    shares = np.exp(-squares / (2 * 0.7**2))

    hard, soft = masks.binary(spectra, mixing, pairs=pairs), masks.soft(spectra, mixing, width=0.7, pairs=pairs)

    np.testing.assert_array_equal(hard, squares == squares.min(axis=1, keepdims=True))
    np.testing.assert_allclose(soft, shares / shares.sum(axis=1, keepdims=True), atol=1e-4)
    np.testing.assert_allclose(masks.apply(soft, spectra, 2).sum(axis=1), spectra[:, 2], atol=1e-4)


def test_three_sources_are_found_and_cut_out_of_two_microphones():
    random, true_s = np.random.default_rng(11), FIVE_S[[0, 2, 3]]
    sources = gaussian(random, len(HZ), 3, 64) * random.gamma(0.15, size=(len(HZ), 3, 64))
    spectra = sct.ideal_mixing(true_s, HZ) @ sources

    found_s = np.sort(sct.tdoas(sct.block_mixings(spectra, 15), HZ, 3), axis=0)
    separated = masks.apply(masks.binary(spectra, sct.ideal_mixing(found_s, HZ)), spectra)

    assert worst_error_s(found_s, true_s) < 5e-6
    ideal = (np.abs(sources) == np.abs(sources).max(axis=1, keepdims=True)) * spectra[:, :1]
    assert np.linalg.norm(separated - sources) < 10 ** (3 / 20) * np.linalg.norm(ideal - sources)


GOOD = mixing_of(FIVE_S[:2], np.random.default_rng(0))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sct.tdoas(GOOD, HZ[1:]), "hz has the axes"),
        (lambda: sct.tdoas(GOOD, HZ / 16_000), "in hertz"),
        (lambda: sct.tdoas(GOOD[:, :1], HZ), "two microphones"),
        (lambda: sct.tdoas(GOOD * np.nan, HZ), "NaN"),
        (lambda: sct.tdoas(GOOD, HZ, 33), "from 1 to 32"),
        (lambda: sct.tdoas(GOOD, HZ, mics=SQUARE), "channel axis should be 2"),
        (lambda: sct.tdoas(np.ones((257, 128, 30)), HZ), "the limit is 50,000,000"),
        (lambda: sct.transform(GOOD, HZ, np.arange(-13, 14)), "in seconds"),
        (lambda: sct.transform(GOOD, HZ, [0], pair=(0, 2)), "two different channels"),
        (lambda: sct.transform(GOOD, HZ, [0], kernel="g1"), "one of laplace"),
        (lambda: sct.order_by_tdoas(GOOD, HZ, FIVE_S), "only 2"),
        (lambda: sct.block_mixings(GOOD[..., :1], 2), "at least 2 frames"),
        (lambda: gsct.transform(GOOD, HZ, np.zeros((250_001, 2))), "coarser grid"),
        (lambda: gsct.fast_search(GOOD, HZ, kernel="linear"), "one of laplace, gauss, tanh "),
        (lambda: gsct.peaks(GOOD, HZ, FIVE_S, 6), "from 1 to 5"),
        (lambda: masks.binary(GOOD, GOOD[1:]), "bin axis"),
        (lambda: gcc.phat(GOOD[:, :1], HZ, [0]), "two different channels"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomears.bss import profiles
from roomears.bss.robustica import robustica
from roomears.common.errors import InputError
from roomears.dsp import kurtosis
from roomears.dsp.algebra import identity
from roomears.dsp.tiles import tile, untile

AS_PRINTED = partial(robustica, levelling=0, sign=0)
SOLVERS = [(own, search) for own in ("envelope", "log-power", "dominance") for search in ("iterative", "kmeans")]


def gaussian(random, *shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


def bursts(random, bins, sources, frames):
    """Each source swells and fades alike in all bins."""
    return gaussian(random, bins, sources, frames) * random.gamma(0.5, size=(sources, frames))


def leak_db(demixing, mixing):
    gains = np.abs(demixing @ mixing) ** 2
    assert (np.sort(gains.argmax(axis=2)) == np.arange(gains.shape[2])).all(), "a source was found twice"
    return 10 * np.log10(np.mean(1 - gains.max(axis=2) / gains.sum(axis=2)))


def naive_kurtosis(y):
    """(27), along the last axis."""
    power = np.mean(np.abs(y) ** 2, axis=-1)
    return (np.mean(np.abs(y) ** 4, axis=-1) - np.abs(np.mean(y**2, axis=-1)) ** 2) / power**2 - 2


@given(st.integers(0, 999), st.sampled_from([-1, 0, 1]))
def test_a_step_is_the_best_on_the_line_of_steepest_ascent(seed, sign):
    random = np.random.default_rng(seed)
    z = gaussian(random, 8, 3, 3) @ (bursts(random, 8, 3, 60) + random.standard_normal((8, 3, 60)))
    z /= z.std()

    def contrast(rows):
        found = naive_kurtosis(rows @ z)
        return sign * found if sign else np.abs(found)

    start, nudges = np.eye(3)[:1], 1e-6 * np.eye(3)
    slope = sum(unit * (contrast(start + unit * nudges) - contrast(start - unit * nudges)) for unit in (1, 1j))
    way = (slope / np.linalg.norm(slope, axis=1, keepdims=True))[:, None]
    turns = np.linspace(0, np.pi, 400)[:, None]
    best = contrast(np.cos(turns) * start + np.sin(turns) * way).max(axis=1)
    stepped = untile(kurtosis.climb(tile(z), identity(1, 3)[:, :1], sign, 1, 0.0))
    np.testing.assert_allclose(contrast(stepped)[:, 0], best, rtol=0.02, atol=0.02)


@given(st.integers(0, 9999))
def test_ferraris_formula_gives_the_real_parts_of_the_roots(seed):
    coefficients = np.random.default_rng(seed).standard_normal(5)
    expected = np.sort(np.roots(coefficients[::-1]).real)
    np.testing.assert_allclose(np.sort(kurtosis.quartic_roots(*coefficients)), expected, rtol=1e-4, atol=1e-4)


def test_a_quartic_that_is_a_cubic_keeps_its_three_roots():
    np.testing.assert_allclose(np.sort(kurtosis.quartic_roots(0.0, -1.0, 0.0, 1.0, 0.0))[1:], [-1, 0, 1], atol=1e-3)


@pytest.mark.parametrize(("channels", "sources"), [(2, 2), (4, 4), (5, 3)])
def test_bursts_are_separated_and_levelling_helps(channels, sources):
    random = np.random.default_rng(0)
    mixing = gaussian(random, 13, channels, sources)
    spectra = mixing @ bursts(random, 13, sources, 600)
    demixing = robustica(spectra, sources)
    assert leak_db(demixing, mixing) < leak_db(AS_PRINTED(spectra, sources), mixing) < -15
    np.testing.assert_allclose(np.mean(np.abs(demixing @ spectra) ** 2, axis=2), 1, rtol=1e-2)


def test_as_printed_it_separates_sources_of_negative_kurtosis():
    random = np.random.default_rng(1)
    mixing = gaussian(random, 3, 3, 3)
    assert leak_db(AS_PRINTED(mixing @ 1j ** random.integers(4, size=(3, 3, 600))), mixing) < -20


@pytest.mark.parametrize("level", [1e-20, 1e20])
def test_the_level_does_not_matter(level):
    random = np.random.default_rng(2)
    mixing = gaussian(random, 3, 2, 2)
    assert leak_db(robustica(level * mixing @ bursts(random, 3, 2, 300)) * level, mixing) < -20


@pytest.mark.parametrize("rows", [[[0, 0], [0, 0]], [[1, 0], [0, 0]], [[1, 0], [1, 0]], [[1, 0], [0, 1]]])
@pytest.mark.parametrize("frames", [1, 50])
def test_silence_and_dead_or_doubled_channels_give_finite_outputs(rows, frames):
    spectra = np.array(rows) @ bursts(np.random.default_rng(3), 5, 2, frames)
    separated = robustica(spectra) @ spectra
    assert np.abs(separated).max() < 10
    for profile, search in SOLVERS:
        order = profiles.permutation(separated, np.ones((5, 2, 2)), profile=profile, search=search)
        assert (np.sort(order) == [0, 1]).all()


@pytest.mark.parametrize(("profile", "search"), SOLVERS)
@pytest.mark.parametrize("sources", [2, 3])
def test_each_solver_undoes_a_shuffle_and_a_change_of_scale(profile, search, sources):
    random = np.random.default_rng(4)
    shuffle = random.permuted(np.tile(np.arange(sources), (70, 1)), axis=1)
    scales = np.exp(3 * gaussian(random, 70, sources, 1))
    separated = np.take_along_axis(bursts(random, 70, sources, 120), shuffle[..., None], axis=1) * scales
    order = profiles.permutation(separated, np.ones((2, 1)) / scales.mT, profile=profile, search=search)
    assert len(np.unique(np.take_along_axis(shuffle, order, axis=1), axis=0)) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (partial(robustica, sources=3), "sources"),
        (partial(robustica, regularisation=-1), "regularisation"),
        (partial(robustica, sign=0), "levelling=0"),
        (partial(profiles.permutation, mixing=np.ones((4, 2, 2)), profile="power"), "log-power"),
        (partial(profiles.permutation, mixing=np.ones((4, 2, 2)), search="k-means"), "kmeans"),
        (partial(profiles.permutation, mixing=np.ones((5, 2, 2))), "bin axis"),
    ],
)
def test_bad_settings_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(np.ones((4, 2, 9)))


def test_the_sound_in_a_doubled_channel_is_one_output_of_unit_power():
    spectra = bursts(np.random.default_rng(0), 64, 1, 50).repeat(2, axis=1)
    power = np.mean(np.abs(robustica(spectra) @ spectra) ** 2, axis=2)
    assert np.abs(np.sort(power, axis=1) - [0, 1]).max() < 0.1

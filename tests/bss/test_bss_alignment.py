from functools import partial
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_states import HZ, gaussian, mixing_of, shuffled

from roomears.bss import activity, cspec, ica, oracle, sct
from roomears.common.errors import InputError
from roomears.dsp import continuity
from roomears.dsp.permutation import by_fit
from roomears.reproduce.support import ringed
from roomears.reproduce.support.steps import Unordered
from roomears.reproduce.trials import Trials, images

PRINTED_SCT, PRINTED_CSPEC = partial(sct.permutation, continuity=False), partial(cspec.permutation, printed=True)
SOLVERS = [PRINTED_SCT, sct.permutation, PRINTED_CSPEC, cspec.permutation, activity.permutation]
SEEDS = st.integers(0, 2**31)


def unordered(random, sources, hz=HZ, echo=0.15):
    """What a solver is given, and the true order."""
    true_s = 1.7e-4 * np.array([random.permutation(sources) - 1.2 for _ in range(sources)]).T
    true_s[:, 0] = 0
    mixing, true = shuffled(mixing_of(true_s, random, hz, echo), random)
    sounds = gaussian(random, len(hz), sources, 60) * random.gamma(0.5, size=(sources, 60))
    separated = np.take_along_axis(sounds, true.argsort(axis=1)[..., None], axis=1)
    return (separated / np.linalg.norm(mixing, axis=1)[..., None], mixing, hz), true


@pytest.mark.parametrize(("solver", "most"), list(zip(SOLVERS, [0.12, 0.12, 0.02, 0.005, 0.005], strict=True)))
@settings(max_examples=5)
@given(SEEDS, st.integers(2, 4), st.sampled_from([129, 257, 300]))
def test_shuffled_bins_are_put_back(solver, most, seed, sources, bins):
    inputs, true = unordered(np.random.default_rng(seed), sources, np.linspace(0, 8000, bins))

    assert oracle.permutation_errors(solver(*inputs), true).mean() <= most


def test_in_a_room_each_refinement_leaves_fewer_errors():
    mics, places = ringed.corner(0.5), ringed.ring([0, 100, 230])
    heard = images(Trials().speech(3, 2, 0), ringed.room(300, mics, places, 0))
    bins = Unordered.of(heard.sum(axis=0), heard, 1024, ica.scaled_natural_gradient)

    printed, continuous, spectral, default = (
        bins.errors(solver(bins.separated, bins.mixing, bins.hz, mics)).mean() for solver in SOLVERS[:4]
    )

    assert default < spectral < printed < 35
    assert default < continuous < printed


@pytest.mark.parametrize("solver", SOLVERS)
def test_odd_input_still_gives_an_order(solver):
    (separated, mixing, hz), _ = unordered(np.random.default_rng(0), 3, HZ[::8])
    cases = {
        "silence": (0 * separated, 0 * mixing, hz),
        "dead channel": (separated, mixing * [[1], [0], [1]], hz),
        "doubled channel": (separated, mixing[:, [0, 0, 0]], hz, np.zeros((3, 3))),
        "one source": (separated[:, :1], mixing[..., :1], hz),
        "one frame": (separated[..., :1], mixing, hz),
        "one bin": (separated[5:6], mixing[5:6], hz[5:6]),
    }
    for name, inputs in cases.items():
        order = solver(*inputs)
        assert order.shape == inputs[0].shape[:2], name
        assert (np.sort(order) == np.arange(order.shape[1])).all(), name


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_scale_that_ica_leaves_open_changes_nothing(solver, scale):
    (separated, mixing, hz), _ = unordered(np.random.default_rng(1), 2, HZ[1::4])

    np.testing.assert_array_equal(solver(separated * scale, mixing / scale, hz), solver(separated, mixing, hz))


def test_given_tdoas_say_which_source_takes_which_place():
    random, true_s = np.random.default_rng(2), 1e-6 * np.array([[0, 300, 90], [0, -100, 200], [0, 50, -250]])
    mixing, true = shuffled(mixing_of(true_s, random, echo=0), random)

    np.testing.assert_array_equal(sct.order_by_tdoas(mixing, HZ, true_s[[2, 0]])[8:], true[8:, [2, 0]])
    found = cspec.permutation(gaussian(random, len(HZ), 3, 9), mixing, HZ, tdoas_s=true_s, passes=0)
    np.testing.assert_array_equal(found[1:], true[1:])


def test_a_printed_pass_of_cspec_is_the_thesis_s():
    (separated, mixing, hz), _ = unordered(np.random.default_rng(3), 2, HZ[::4], echo=0.8)
    tdoas_s, sizes = np.array([[0, -2e-4], [0, 1e-4]]), np.abs(separated)
    envelopes = (sizes - sizes.mean(axis=2, keepdims=True)) / sizes.std(axis=2, keepdims=True)
    near = 1 - np.abs(np.exp(-2j * np.pi * hz[:, None] * tdoas_s[:, 1])[..., None] - sct.states(mixing)) / 2
    first, reference, expected = by_fit(near), np.zeros((2, 60)), []
    for at in range(len(hz) - 1, 1, -1):
        reference = 0.2 * envelopes[at, first[at]] + 0.8 * reference
        fit = np.corrcoef(reference, envelopes[at - 1])[:2, 2:] * near[at - 1]
        expected.insert(0, max(permutations(range(2)), key=lambda own: fit[:, own].trace()))

    found = cspec.permutation(separated, mixing, hz, tdoas_s=tdoas_s, gamma=0.8, passes=1, printed=True)

    np.testing.assert_array_equal(found[1:-1], expected)
    assert (found != first).any()


@given(SEEDS, st.floats(0, 0.99))
def test_the_neighbours_are_a_fading_sum_without_the_bin_itself(seed, memory):
    random = np.random.default_rng(seed)
    rows, order = random.standard_normal((11, 3, 5)), random.permuted(np.tile(np.arange(3), (11, 1)), axis=1)
    apart = np.abs(np.arange(11)[:, None] - np.arange(11))
    weights = (1 - memory) * memory ** np.maximum(apart - 1, 0) * (apart > 0)

    found = continuity.neighbours(rows, order, memory, both_sides=True)

    np.testing.assert_allclose(found, np.tensordot(weights, rows[np.arange(11)[:, None], order], 1), atol=1e-5)


@given(SEEDS, st.integers(1, 6), st.integers(0, 1))
def test_all_bins_at_once_are_ordered_as_each_alone_is(seed, places, spare):
    fit = np.random.default_rng(seed).standard_normal((9, places, places + spare))

    np.testing.assert_array_equal(by_fit(fit), np.concatenate([by_fit(own[None]) for own in fit]))


def test_errors_are_counted_after_the_best_naming_of_the_places():
    true = np.array([[0, 1, 2], [2, 0, 1], [1, 2, 0], [0, 2, 1]])
    order = true[:, [1, 2, 0]]
    order[3, :2] = order[3, 1::-1]

    assert oracle.permutation_errors(order, true) == pytest.approx([0, 0, 0, 2 / 3])
    with pytest.raises(InputError, match="once in every bin"):
        oracle.permutation_errors(0 * order, true)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_the_true_order_is_found_from_the_images(scale):
    random = np.random.default_rng(4)
    (separated, mixing, _), true = unordered(random, 3)
    each = np.einsum("fcs,fst->sfct", mixing, separated)[true.T, np.arange(len(true))]

    np.testing.assert_array_equal(oracle.true_order(scale * separated, mixing, scale * each), true)

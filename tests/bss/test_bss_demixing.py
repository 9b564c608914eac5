"""Scaling, smoothing and FIR filters, against what the thesis's section 3.0 says that they do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_ica import noise
from numpy.testing import assert_allclose
from scipy.signal import oaconvolve

from roomears.bss import demixing
from roomears.common.errors import InputError

seeds = st.integers(0, 2**31)


@settings(max_examples=15)
@given(seeds, st.sampled_from([None, 2, [1, 0]]))
def test_minimal_distortion_gives_each_source_as_a_microphone_hears_it(seed, channel):
    rng = np.random.default_rng(seed)
    mixing, speech = np.eye(3, 2) + 0.2 * noise(rng, 5, 3, 2), noise(rng, 5, 2, 7)
    found = np.linalg.pinv(mixing) * np.exp(8 * noise(rng, 5, 2, 1))
    heard = mixing[:, [0, 1] if channel is None else channel, [0, 1], None] * speech
    assert_allclose(demixing.apply(demixing.minimal_distortion(found, channel), mixing @ speech), heard, atol=1e-4)


def test_the_mixing_is_the_inverse_and_follows_the_order():
    found = noise(np.random.default_rng(0), 2, 3, 3)
    ordered = demixing.to_mixing(demixing.reordered(found, [[1, 2, 0], [0, 1, 2]]))
    assert_allclose(ordered, [np.linalg.inv(found[0])[:, [1, 2, 0]], np.linalg.inv(found[1])], atol=1e-4)
    for singular in (np.zeros((1, 2, 2)), np.ones((1, 2, 2))):
        assert_allclose(demixing.to_mixing(singular), np.linalg.pinv(singular), atol=1e-3)


def test_a_mixing_is_undone_even_with_spare_channels():
    mixing = noise(np.random.default_rng(0), 4, 3, 2)
    assert_allclose(demixing.from_mixing(mixing), np.linalg.pinv(mixing), atol=1e-4)


def test_filters_are_centred_and_smoothing_tapers_them():
    taps = np.random.default_rng(1).standard_normal((2, 3, 32))
    found = np.fft.rfft(np.roll(taps, -16, axis=2)).transpose(2, 0, 1)
    assert_allclose(demixing.filters(found), taps, atol=1e-5)
    assert_allclose(demixing.filters(demixing.smoothed(found)), taps * np.hanning(33)[:-1], atol=1e-5)


@pytest.mark.parametrize(("length", "reach"), [(1, 8), (5, 64), (70_000, 64), (300, 1)])
def test_filtering_is_a_convolution(length, reach):
    rng = np.random.default_rng(2)
    audio, taps = rng.standard_normal((3, length)), rng.standard_normal((2, 3, reach))
    whole = oaconvolve(audio[None], taps, axes=2).sum(axis=1)
    assert_allclose(demixing.filtered(taps, audio, causal=True), whole[:, :length], atol=1e-3)
    assert_allclose(demixing.filtered(taps, audio), whole[:, reach // 2 :][:, :length], atol=1e-3)


@pytest.mark.parametrize(
    ("function", "others", "words"),
    [
        (demixing.apply, [np.ones((3, 3, 4))], "channel axis should be 3"),
        (demixing.reordered, [[[0, 0]] * 3], "each source from 0 to 1 once"),
        (demixing.minimal_distortion, [2], "channel should be a whole number from 0 to 1"),
        (demixing.minimal_distortion, [[0, 1, 1]], "one for each of 2 sources"),
        (demixing.filtered, [np.ones((3, 9))], "filters .* channel axis should be 3"),
    ],
)
def test_bad_input_is_refused(function, others, words):
    with pytest.raises(InputError, match=words):
        function(np.ones((3, 2, 2)), *others)

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from echo_scenes import changing, late, room, scene, speech
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

from roomears import EchoCanceller, InputError, cancel_echo
from roomears.bss.echo import _follower, cancel_blocks, whole
from roomears.dsp.units import RATE
from roomears.dsp.warp import warp
from roomears.reproduce.support.loudspeakers import live, noise, ratio_db
from roomears.reproduce.trials import images


def test_correlated_loudspeakers_are_cancelled_through_double_talk_and_a_swap_of_far_talkers():
    first, second = (images(speech(talker, 10), room(5 + talker, 1, 2))[0] for talker in (0, 2))
    call = scene(10, mics=2, reference=np.where(np.arange(10 * RATE) < 5 * RATE, first, second))
    streamed = live(call.mic, call.reference)
    assert call.erle_db(streamed, 3, 5) > 20
    assert call.erle_db(streamed, 7) > 20
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > 23


def test_half_a_second_of_delay_and_a_drift_are_found_and_told():
    call = scene(7)
    call = replace(call, echo=warp(call.echo, np.arange(7 * RATE) * (1 - 200e-6) - RATE / 2))
    canceller = EchoCanceller(1, 1)
    assert (canceller.delays_s, canceller.drift_ppm) == (None, None)
    output = np.hstack([canceller.process(call.mic, call.reference), canceller.flush()])[:, canceller.latency :]
    assert call.erle_db(output, 4) > 22
    assert canceller.drift_ppm == pytest.approx(200, abs=10)
    assert canceller.delays_s == pytest.approx([0.5 + 40 / RATE + 7 * 200e-6], abs=2e-4)


def under_a_talker(seconds):
    """A loudspeaker that plays little but bass, 100 ms late."""
    low = sosfilt(butter(8, 250, fs=RATE, output="sos"), noise(speech(0, seconds), 20, 3)).astype(np.float32)
    call = scene(seconds, mics=2, reference=low)
    echo = late(call.echo, 1600) * (0.2 * call.near.std() / call.echo.std())
    return replace(call, echo=echo, near=call.near + noise(call.near, -20, 4))


def test_bass_under_a_louder_talker_is_found_within_seconds():
    call = under_a_talker(5)
    assert call.erle_db(live(call.mic, call.reference), 4) > 14


@pytest.mark.thorough
@pytest.mark.parametrize("lasts", [True, False])
def test_a_model_that_never_agrees_well_is_kept_only_while_its_echo_shows(lasts, monkeypatch):
    monkeypatch.setattr(_follower, "_OF_USE", 1.0)
    call, canceller, is_known = under_a_talker(24), EchoCanceller(2, 1), []
    call = changing(call, call.echo * lasts, at_s=10)
    for mic, reference in zip(*(np.split(own, 240, axis=1) for own in (call.mic, call.reference)), strict=True):
        canceller.process(mic, reference)
        is_known.append(canceller.delays_s is not None)
    assert all(is_known[30:200]) and all(is_known[200:]) == is_known[-1] == lasts


def test_a_jump_of_the_delay_keeps_what_was_learnt():
    call = scene(7)
    call = changing(call, late(call.echo, 5000), at_s=4)
    assert call.erle_db(live(call.mic, call.reference), 5, 6) > 20
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > 20


def test_a_moved_loudspeaker_is_learnt_again():
    call = scene(10)
    call = changing(call, late(images(call.reference, room(9))[0], 30), at_s=5)
    assert call.erle_db(live(call.mic, call.reference), 8) > 18
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > 18


def test_distortion_is_cancelled_beyond_what_any_linear_filter_could():
    call = scene(7)
    peak = np.abs(call.reference).max()
    bent = np.tanh(2.5 * call.reference / peak) * peak / 2.5
    straight = call.reference * (np.sum(bent * call.reference) / np.sum(call.reference**2))
    call = replace(call, echo=images(bent, call.paths)[0])
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > ratio_db(bent, bent - straight) + 6


def test_a_microphone_that_turns_quiet_sound_down_does_not_mislead():
    call = scene(8)
    call = replace(call, near=noise(call.near, -40, 1))
    level = np.sqrt(np.convolve(call.mic[0] ** 2, np.ones(400) / 400, "same"))
    gain = np.clip(level / np.median(level), 0.3, 1).astype(np.float32)
    call = replace(call, echo=call.echo * gain, near=call.near * gain)
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > 17


def test_loudspeakers_with_delays_of_their_own_are_both_cancelled():
    call = scene(7, reference=np.vstack([speech(0, 7), speech(2, 7)]))
    one, other = images(call.reference, call.paths)
    call = replace(call, echo=one + late(other, 6000))
    assert call.erle_db(cancel_echo(call.mic, call.reference)) > 20


@pytest.mark.parametrize("cancel", [live, cancel_echo])
@pytest.mark.parametrize("level", [0, 1])
def test_with_nothing_to_cancel_the_output_is_the_input(cancel, level):
    mic = scene(6).near
    assert np.array_equal(cancel(mic, level * speech(0, 6)), mic)


def test_bass_that_no_microphone_hears_changes_nothing():
    call = under_a_talker(8)
    assert np.array_equal(live(call.near, call.reference), call.near)


@pytest.mark.parametrize("cancel", [live, cancel_echo])
def test_a_loudspeaker_that_is_switched_off_makes_nothing_louder(cancel):
    call = scene(6)
    call = changing(replace(call, near=call.near / 10), 0 * call.echo, at_s=3)
    output = cancel(call.mic, call.reference)
    assert call.erle_db(output, 2, 2.9) > 20
    for start, stop in pairwise(range(0, 6 * RATE + 1, RATE // 4)):
        assert ratio_db(output[:, start:stop], call.mic[:, start:stop]) < 0.6


def test_a_muted_microphone_stays_silent_and_nothing_is_unlearnt():
    call, is_on = scene(6), np.abs(np.arange(6 * RATE) / RATE - 4) > 0.7
    call = replace(call, echo=late(call.echo, 3000) * is_on, near=call.near * is_on)
    output = live(call.mic, call.reference)
    assert not output[:, ~is_on].any()
    assert call.erle_db(output, 4.75) > 18


@pytest.mark.parametrize("scales", [(1e-4, 1), (3e4, 3e4), (1, 1e-3)])
def test_levels_do_not_matter_nor_dead_and_doubled_channels(scales):
    call = scene(3)
    mic, reference = (
        np.vstack([0 * own, own, own]) * k for own, k in zip((call.mic, call.reference), scales, strict=True)
    )
    output = cancel_echo(mic, reference)
    assert not output[0].any()
    assert call.erle_db(output[1:2] / scales[0]) > 17


@settings(max_examples=4)
@given(st.lists(st.integers(0, 2 * RATE), min_size=3, max_size=40))
def test_the_output_is_the_same_however_the_input_is_cut(cuts):
    call, canceller = scene(2), EchoCanceller(1, 1)
    spans = list(pairwise([0, *sorted(cuts), 2 * RATE]))
    blocks = [canceller.process(call.mic[:, a:b], call.reference[:, a:b]) for a, b in spans]
    assert [own.shape for own in blocks] == [(1, b - a) for a, b in spans]
    output = np.hstack([*blocks, canceller.flush()])[:, canceller.latency :]
    assert np.array_equal(output, live(call.mic, call.reference))
    assert call.erle_db(output, 1) > 6


@given(st.sampled_from([8000, 11025, 16000, 44100, 48000]), st.integers(0, 3000), st.integers(0, 3000))
def test_any_rate_and_length_keeps_its_shape_and_timing(rate, length, reference_length):
    mic, reference = noise(np.arange(2.0 * length + 2).reshape(2, -1), -60, 1)[:, :length], np.zeros(reference_length)
    assert np.array_equal(cancel_echo(mic, reference, rate), mic)
    assert np.array_equal(cancel_echo(mic[0], reference, rate), mic[0])
    canceller = EchoCanceller(2, 1, rate)
    assert canceller.latency <= 0.032 * rate
    assert np.array_equal(canceller.process(mic, np.zeros(length)), late(mic, canceller.latency))


def test_a_long_recording_is_read_only_as_it_is_needed(monkeypatch):
    monkeypatch.setattr(whole, "_PART_S", 3.0)
    monkeypatch.setattr(whole, "_RUN_UP_S", 1.0)
    call, taken = scene(14), []
    seconds = (taken.append(own) or own for own in np.split(call.mic, 14, axis=1))
    parts = cancel_blocks(seconds, np.split(call.reference, 7, axis=1), 1, 1)
    first = next(parts)
    assert len(taken) < 14
    output = np.hstack([first, *parts])
    assert min(call.erle_db(output, at, at + 2) for at in range(0, 14, 2)) > 20


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"mics": 0}, "number of microphones"),
        ({"references": 9}, "from 1 to 8"),
        ({"rate": float("nan")}, "sample rate"),
        ({"tail_s": 3}, "0.05 to 2"),
        ({"references": 8, "rate": 96000, "tail_s": 1}, "at most 0.25 s"),
        ({"update": "lms"}, "kalman, batch, online, nlms"),
    ],
)
def test_bad_settings_are_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        EchoCanceller(**{"mics": 1, "references": 1} | arguments)


@pytest.mark.parametrize(
    ("mic", "words"),
    [(np.ones((2, 9)), "as many of each"), (np.ones((10, 2)), "should be 2 long"), (np.full((2, 10), np.nan), "NaN")],
)
def test_a_bad_block_is_explained_and_changes_nothing(mic, words):
    canceller = EchoCanceller(2, 1)
    with pytest.raises(InputError, match=words):
        canceller.process(mic, np.ones(10))
    assert not canceller.flush().any()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.bss import profiles, two_stage
from roomears.common.errors import InputError
from roomears.dsp.units import RATE, SOUND_SPEED
from roomears.reproduce.support import changing_places
from roomears.reproduce.trials import Trials, images
from roomears.reproduce.two_stage import a_weighted
from roomears.sim.bsseval import Scorer

ANGLES_DEG, SPACING_M = (0, -55, 55), 0.06
MICS = changing_places.pair(SPACING_M)
SMALL = {"frames": (256, 512), "iterations": 2}


@pytest.fixture(scope="module")
def heard():
    """One talker stays in the middle. After two seconds, the other goes from one side to the other."""
    (room,) = changing_places.rooms((SPACING_M,), 0.2, ANGLES_DEG, 0)
    staying, moving = Trials().speech(2, 4, 0)
    is_early = np.arange(len(moving)) < 2 * RATE
    found = images(np.array([staying, moving * is_early, moving * ~is_early]), room)
    return np.array([found[0], found[1] + found[2]])


def sirs_db(heard, tracks, span):
    scorer = Scorer(heard[:, 0, span], 128)
    return np.array([scorer.sdr_and_sir_db(track[span], talker)[1] for talker, track in enumerate(tracks)])


def test_one_who_stays_keeps_their_output_while_the_other_changes_sides(heard):
    tracks = two_stage.two_stage(heard.sum(axis=0), MICS)
    early, late = slice(0, 2 * RATE), slice(2 * RATE, None)
    tracks = max(tracks, tracks[::-1], key=lambda own: sirs_db(heard, own, early).sum())
    assert sirs_db(heard, tracks, early).min() > 9
    assert sirs_db(heard, tracks, late).min() > 9


@pytest.mark.parametrize("solver", [None, profiles.permutation])
def test_a_blocks_tdoas_are_those_of_its_outputs(heard, solver):
    audio = heard.sum(axis=0)[:, : 2 * RATE]
    block = two_stage.learn(audio, MICS, solver=solver)
    order = np.argsort(block.tdoas_s)
    np.testing.assert_allclose(block.tdoas_s[order], [0, SPACING_M * np.sin(np.radians(55)) / SOUND_SPEED], atol=25e-6)
    tracks = two_stage.demixing.filtered(two_stage.demixing.filters(block.demixing[:, order]), audio)
    assert sirs_db(heard, tracks, slice(0, 2 * RATE)).min() > 9


@settings(max_examples=6)
@given(st.integers(1, 9000), st.lists(st.floats(0, 1), max_size=4), st.sampled_from([None, 0.1003]))
def test_a_stream_is_the_same_however_it_is_cut_and_its_tracks_add_up_to_the_microphone(length, cuts, hop_s):
    audio = np.random.default_rng(length).laplace(size=(2, length))
    stream, pieces, pushed = two_stage.TwoStage(MICS, block_s=0.25, hop_s=hop_s, **SMALL), [], 0
    for piece in np.split(audio, sorted(round(own * length) for own in cuts), axis=1):
        pieces.append(stream.push(piece))
        pushed += piece.shape[1]
        assert pushed - sum(own.shape[1] for own in pieces) <= stream.latency_s * RATE
    tracks = np.hstack([*pieces, stream.flush()])
    np.testing.assert_allclose(tracks, np.hstack([stream.push(audio), stream.flush()]), atol=1e-3)
    if length > 1000:
        np.testing.assert_allclose(tracks.sum(axis=0), audio[0], atol=1e-2)


@pytest.mark.parametrize("gains", [(0, 0), (1, 0), (1, 1)])
def test_silence_and_dead_or_doubled_channels_stay_bounded(gains):
    audio = np.outer(gains, np.random.default_rng(0).laplace(size=6000))
    assert np.abs(two_stage.two_stage(audio, **SMALL)).max() <= 3 * np.abs(audio).max()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: two_stage.two_stage(np.ones((3, 99))), "should be 2 long"),
        (lambda: two_stage.TwoStage(hop_s=2), "hop_s"),
        (lambda: two_stage.TwoStage(frames=(4096, 1024)), "frames"),
        (lambda: two_stage.TwoStage(frames=2048), "frames"),
        (lambda: two_stage.TwoStage(np.zeros((3, 3))), "mics"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize(("hz", "gain_db"), [(100, -19.1), (1000, 0.0), (4000, 1.0)])
def test_the_a_weighting_has_the_standards_gains(hz, gain_db):
    tone = np.sin(2 * np.pi * hz * np.arange(RATE) / RATE)[None]
    assert 20 * np.log10(a_weighted(tone).std() / tone.std()) == pytest.approx(gain_db, abs=0.1)

import numpy as np
import pytest
import soxr
from chirp_scenes import QUICK, error_db, heard, ringing
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.errors import InputError
from roomears.dsp.chirp import Chirp
from roomears.dsp.decay import decay_of
from roomears.dsp.units import RATE
from roomears.runtime.measuring.hearing import hear
from roomears.runtime.recordings import open_inputs
from roomears.sim.voices import load_voice

ROOM = ringing(0.4)
PLAYED = QUICK.played(3, 0.05)


def hearings(audio, rate=RATE):
    return hear("a", open_inputs([audio], rate)[1][0], QUICK)


def test_the_pulse_is_equation_9_1_run_backwards_and_correlates_to_a_unit_pulse():
    chirp = Chirp()
    n = np.arange(chirp.size // 2 + 1)
    thesis = np.fft.irfft(np.exp(2j * chirp.stretch * np.pi * n**2 / chirp.size**2))
    np.testing.assert_allclose(np.roll(thesis[::-1], 1 + (chirp.size - chirp.stretch) // 2), chirp.pulse, atol=1e-9)
    np.testing.assert_allclose(chirp.correlated(chirp.pulse[None])[0], np.eye(1, chirp.size)[0], atol=1e-5)


@settings(max_examples=4)
@given(start=st.integers(0, 100_000), drift_ppm=st.floats(-600, 600), rate=st.sampled_from([16000, 44100, 48000]))
def test_responses_are_found_whatever_the_start_rate_and_drift(start, drift_ppm, rate):
    (found,) = hearings(heard(ROOM, PLAYED, start=start, rate=rate, drift_ppm=drift_ppm), rate)
    assert error_db(found.responses, ROOM) < -35
    assert found.drift_ppm == pytest.approx(drift_ppm, abs=0.1)
    assert found.arrival_s * RATE == pytest.approx(start + RATE // 2 + 10.5, abs=1.5)
    assert (found.decay.t60_s, found.warnings) == (pytest.approx(0.4, rel=0.03), [])


@pytest.mark.parametrize(("t60_s", "noise_db"), [(0.15, -90), (0.5, -75), (0.5, -60), (2, -70)])
def test_noise_does_not_lengthen_t60(t60_s, noise_db):
    responses = ringing(t60_s, mics=4, seconds=2.9)
    responses += 10 ** (noise_db / 20) * np.random.default_rng(1).standard_normal(responses.shape)
    decay = decay_of(responses)
    assert decay.t60_s == pytest.approx(t60_s, rel=0.03)
    assert decay.range_db == pytest.approx(-20 - noise_db, abs=3)
    assert decay.end / RATE == pytest.approx(t60_s * (-20 - noise_db) / 60, rel=0.1)


def test_each_octave_has_its_own_t60():
    low, high = (np.fft.rfft(ringing(t60_s, mics=8, seconds=2.5)) for t60_s in (0.9, 0.3))
    responses = np.fft.irfft(np.where(np.fft.rfftfreq(40000, 1 / RATE) < 700, low, high))
    assert [decay_of(responses, hz).t60_s for hz in (250, 4000)] == pytest.approx([0.9, 0.3], rel=0.07)


def test_a_loudspeakers_harmonics_stay_out_of_the_decay():
    fine = soxr.resample(PLAYED, RATE, 4 * RATE) / 0.05
    bent = soxr.resample(fine + 0.06 * fine**2 + 0.12 * fine**3, 4 * RATE, RATE) * 0.05
    assert hearings(heard(ROOM, bent))[0].decay.t60_s == pytest.approx(0.4, rel=0.03)


@pytest.mark.parametrize("repeat", [0, 1, 2])
def test_a_chirp_that_lost_a_buffer_is_left_out(repeat):
    audio, at = heard(ROOM, PLAYED, drift_ppm=150), 5000 + 8000 + repeat * QUICK.period + 7000
    (found,) = hearings(np.delete(audio, slice(at, at + 512), axis=1))
    assert error_db(found.responses, ROOM) < -30
    assert [warning[:20] for warning in found.warnings] == ["1 of 3 chirps differ"]


def test_talk_hum_and_an_offset_round_two_playings_do_no_harm():
    other, talk = ringing(0.25, seed=1), 0.1 * load_voice("weather")[: 6 * RATE] * np.ones((2, 1))
    audio = np.hstack([talk, heard(ROOM, PLAYED), talk, heard(other, PLAYED), talk])
    audio += 0.1 + 0.01 * np.sin(2 * np.pi * 50 / RATE * np.arange(audio.shape[1]))
    assert [own.decay.t60_s for own in hearings(audio)] == pytest.approx([0.4, 0.25], rel=0.05)


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        (lambda: heard(ROOM, PLAYED, snr_db=0), "no T60: the sound decays by only 2"),
        (lambda: np.clip(heard(ROOM, 12 * PLAYED) * [[1], [0.1]], -1, 1), "clipped on channel 0,"),
        (lambda: heard(ROOM, PLAYED) * [[1], [0]], "no chirp is heard on channel 1"),
        (lambda: heard(ROOM[:, :20], PLAYED), "dies at once"),
    ],
    ids=["noise", "clipping", "dead microphone", "cable"],
)
def test_what_spoils_a_measurement_is_said(spoilt, words):
    (found,) = hearings(spoilt())
    assert words in found.warnings[0]
    assert (found.decay.t60_s is None) == ("T60" in found.warnings[0])


@pytest.mark.parametrize(
    "audio",
    [
        lambda: np.zeros(100_000),
        lambda: np.ones(10),
        lambda: np.random.default_rng(0).standard_normal(200_000),
        lambda: load_voice("museum"),
        lambda: heard(ROOM, QUICK.played(1, 0.05)),
        lambda: heard(ROOM, PLAYED, rate=RATE * 48000 / 44100),
    ],
    ids=["silence", "a moment", "noise", "speech", "one chirp", "wrong rate"],
)
def test_without_chirps_there_is_no_response(audio):
    with pytest.raises(InputError, match="Node 'a': no chirps were heard"):
        hearings(audio())

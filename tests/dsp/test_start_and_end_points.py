import numpy as np
import pytest

from roomears.dsp import activity
from roomears.dsp.stft import SHORT
from roomears.dsp.tiles import analyse
from roomears.dsp.units import RATE
from roomears.sim.voices import load_voice


def speech(voice, start_s, end_s):
    audio = np.zeros(9 * RATE, np.float32)
    audio[start_s * RATE : end_s * RATE] = load_voice(voice)[: (end_s - start_s) * RATE]
    return audio


def live(tracks):
    spectra = analyse(SHORT, tracks)
    loud = np.quantile(activity.speech_power(spectra), 0.9, axis=1)
    return np.hstack([activity.speaking_now(spectra[:, :, at : at + 2], loud) for at in range(0, spectra.shape[2], 2)])


def turns(detector, *tracks):
    hiss = np.random.default_rng(0).normal(0, 0.003, (len(tracks), 9 * RATE))
    return [activity.turns(activity.runs(own)) for own in detector((tracks + hiss).astype(np.float32))]


@pytest.mark.parametrize("detector", [activity.speaking, live])
def test_a_leak_is_no_turn_and_a_quiet_talker_under_a_loud_one_has_theirs(detector):
    first, second = speech("weather", 1, 6), speech("trains", 4, 8)
    found = turns(detector, first + 0.2 * second, 0.5 * second + 0.2 * first)
    np.testing.assert_allclose(found, [[(1, 6)], [(4, 8)]], atol=0.3)


def test_a_voice_that_two_tracks_share_is_not_lost():
    voice = speech("weather", 1, 6)
    found = turns(activity.speaking, voice + 0.9 * np.roll(voice, 9), voice - 0.9 * np.roll(voice, 9))
    np.testing.assert_allclose(
        [min(found[0] + found[1])[0], max(end for _, end in found[0] + found[1])], (1, 6), atol=0.3
    )

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import get_window

from roomears.bss import stft
from roomears.common.errors import InputError

WINDOWS = st.sampled_from(["hann", "hamming", "boxcar", ("kaiser", 8.0)])


@given(st.integers(0, 99), st.integers(1, 700), st.integers(1, 48), WINDOWS)
def test_audio_comes_back_at_any_hop_and_window(seed, length, hop, window):
    audio = np.random.default_rng(seed).standard_normal((2, length))
    spectra = stft.forward(audio, 64, hop, window)
    np.testing.assert_allclose(stft.inverse(spectra, length, hop, window), audio, atol=1e-4)


@pytest.mark.parametrize("window", ["hann", "blackman", np.linspace(1, 2, 64)])
def test_a_frame_is_the_windowed_audio_round_its_hop(window):
    audio = np.random.default_rng(0).standard_normal((1, 400))
    taper = get_window(window, 64) if isinstance(window, str) else window
    expected = np.fft.rfft(audio[0, 5 * 22 - 32 : 5 * 22 + 32] * taper)
    np.testing.assert_allclose(stft.forward(audio, 64, 22, window)[:, 0, 5], expected, atol=1e-4)


def test_a_tone_is_in_the_bin_of_its_frequency():
    tone = np.sin(2 * np.pi * 3000 * np.arange(4800) / 48_000)[None]
    assert stft.frequencies(512, 48_000)[np.abs(stft.forward(tone, 512)[:, 0, 9]).argmax()] == 3000


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda audio: stft.forward(audio, 63), "even"),
        (lambda audio: stft.forward(audio, 64, 65), "hop"),
        (lambda audio: stft.forward(audio, 64, window="gable"), "gable"),
        (lambda audio: stft.forward(audio, 64, window=np.ones(9)), "64 long"),
        (lambda audio: stft.inverse(stft.forward(audio, 64, 64), 400, 64), "shorter hop"),
        (lambda audio: stft.inverse(stft.forward(audio, 64, 32), 400), "Give the hop"),
        (lambda audio: stft.frequencies(64, 0), "rate"),
        (lambda audio: stft.frequencies(64, None), "rate"),
        (lambda audio: stft.forward([audio[0], audio[0, 1:]]), "differ in shape"),
        (lambda audio: stft.forward(-1e38 * audio), "too large"),
    ],
)
def test_bad_settings_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(np.ones((1, 400)))

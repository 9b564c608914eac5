"""Recordings and options that are not what they should be."""

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import roomears
from roomears.sim import score


def separate(office, recordings):
    result = roomears.separate(office.rig, audio=recordings, rate=16000)
    return result, score(office, result)


def test_faulty_channels_are_named_and_left_out_or_mended(office, recordings):
    recordings["n1"][2] = 0.01
    recordings["n2"][3] = recordings["n2"][0]
    recordings["n2"][1, 5000:5003] = np.nan, np.inf, -np.inf
    recordings["n3"][0] *= -1
    result, found = separate(office, recordings)
    assert [warning.split(". ")[0] for warning in result.warnings] == [
        "Node n1: channel 2 is dead, and was left out",
        "Node n2: samples that are not numbers were found in channel 1 (3 in all), and were filled in",
        "Node n2: channel 3 is a copy of channel 0, and was left out",
        "Node n3: channel 0 is inverted, and was turned back",
    ]
    assert found.talkers_found == 3 and found.sdr_gain_db > 17 and found.located == 1


@pytest.mark.parametrize("level", [0, 1e-3])
@pytest.mark.parametrize("node", ["n1", "n3"])
def test_a_silent_node_is_left_out(office, recordings, node, level):
    recordings[node] = np.random.default_rng(0).normal(0, level, recordings[node].shape)
    result = roomears.separate(office.rig, audio=recordings, rate=16000)
    assert result.unused_nodes == [node] and result.warnings[0].startswith(f"Node {node} was left out")
    assert len(result.talkers) == 3


def test_gain_and_offset_change_nothing_and_tracks_never_clip(office, recordings):
    recordings["n1"] = recordings["n1"] * 300 + 50
    recordings["n2"] *= 0.01
    recordings["n3"] *= 300
    result, found = separate(office, recordings)
    assert found.talkers_found == 3 and found.sdr_gain_db > 19
    assert 0.9 < max(abs(talker.audio).max() for talker in result.talkers) < 1


def test_nodes_may_differ_in_rate(office, recordings, tmp_path):
    for (name, audio), rate in zip(recordings.items(), (48000, 16000, 44100), strict=True):
        soundfile.write(tmp_path / f"{name}.wav", soxr.resample(audio.T, 16000, rate), rate, "PCM_24")
    (tmp_path / "rig.toml").write_text(office.rig.read_text())
    found = score(office, roomears.separate(tmp_path / "rig.toml"))
    assert found.talkers_found == 3 and found.sdr_gain_db > 19 and found.drift_error_ppm < 0.3


@pytest.mark.parametrize("talkers", [None, 2])
@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_steady_noise_give_no_talkers(office, recordings, tmp_path, level, talkers):
    rng = np.random.default_rng(0)
    audio = {name: rng.normal(0, level, own.shape) for name, own in recordings.items()}
    roomears.separate(office.rig, talkers, audio=audio, rate=16000).save(tmp_path)
    saved = roomears.load_result(tmp_path)
    assert saved.talkers == [] and saved.duration_s == 12


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=3),
    st.sampled_from([1, 100, 1500, 9000, 30000]),
    st.sampled_from(["speech", "click", "gated", "square", "tone"]),
    st.sampled_from([{}, {"output": "mask"}, {"talkers": 1}, {"talkers": 3}, {"ring": False}, {"method": "cwica"}]),
)
def test_odd_audio_gives_finite_tracks_or_a_clear_error(office, sizes, length, kind, options):
    speech, at = office.mixture(40000, 40000 + length), np.arange(length)
    audio = {
        "speech": speech,
        "click": speech * (at == length // 2),
        "gated": speech * (at // 3000 % 2),
        "square": np.sign(speech),
        "tone": np.sin(0.3 * at + np.arange(12)[:, None]) * (at > length // 2),
    }[kind]
    nodes = [audio[4 * number : 4 * number + size].astype(np.float32) for number, size in enumerate(sizes)]
    try:
        result = roomears.separate(nodes, rate=16000, **options)
    except roomears.InputError as error:
        assert "microphone" in str(error) or "channel" in str(error)
        return
    for talker in result.talkers:
        assert len(talker.audio) == round(result.duration_s * 16000) and abs(talker.audio).max() < 1
        assert all(0 <= start < end <= result.duration_s + 1e-3 for start, end in talker.segments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"talkers": 0}, "from 1 to 12"),
        ({"talkers": 2.5}, "whole number"),
        ({"method": "nmf"}, "Choose from cacg, cwica"),
        ({"output": "masks"}, "filter or mask"),
        ({"method": "cwica", "talkers": 5}, "at least 5"),
    ],
)
def test_a_wrong_option_is_named(office, options, cause):
    with pytest.raises(roomears.InputError, match=cause):
        roomears.separate(office.rig, **options)


def test_too_many_microphones_are_refused():
    with pytest.raises(roomears.InputError, match="160 microphones"):
        roomears.separate([np.zeros((32, 100), np.float32) for _ in range(5)], rate=16000)

import os

import numpy as np
import pytest
import soundfile

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig
from roomears.runtime.recordings import open_inputs

AUDIO = np.random.default_rng(0).uniform(-0.5, 0.5, (4, 5000)).astype(np.float32)
PAIR = [(0.03, 0, 0), (-0.03, 0, 0)]


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "a.wav", AUDIO.T, 44100, "FLOAT")
    return tmp_path / "a.wav"


def whole(recording, size=999):
    blocks = list(recording.blocks(size))
    assert all(block.dtype == np.float32 and block.flags.c_contiguous for block in blocks)
    assert all(block.shape == (recording.channels, size) for block in blocks[:-1])
    return np.concatenate(blocks, axis=1)


def one_node(**keys):
    return Rig(nodes=[NodeSpec(name="desk", **keys)])


@pytest.mark.parametrize(
    ("keys", "channels"),
    [({}, [0, 1, 2, 3]), ({"channels": [3, 1]}, [3, 1]), ({"reference_channels": [0, 2], "mics": PAIR}, [1, 3])],
)
def test_the_channel_map_picks_the_microphones(wav, keys, channels):
    _, (recording,) = open_inputs(one_node(file=wav, **keys))
    assert (recording.rate, recording.length) == (44100, 5000)
    np.testing.assert_array_equal(whole(recording), AUDIO[channels])


def test_two_readers_do_not_disturb_each_other(wav):
    _, (recording,) = open_inputs(wav)
    for first, second in zip(recording.blocks(700), recording.blocks(700), strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3", "w64", "aiff"])
def test_other_formats_give_as_many_samples_as_they_promise(tmp_path, suffix):
    tone = 0.3 * np.sin(np.arange(20000) * 0.1)
    soundfile.write(tmp_path / f"a.{suffix}", tone, 16000)
    _, (recording,) = open_inputs(tmp_path / f"a.{suffix}")
    assert recording.length == 20000
    assert np.std(whole(recording)[0] - tone) < 0.02


def test_files_with_one_stem_get_different_names(wav, tmp_path):
    others = [tmp_path / "a.flac", tmp_path / "a-2.wav"]
    for path in others:
        soundfile.write(path, AUDIO[0], 16000)
    rig, recordings = open_inputs([wav, *map(str, others)])
    assert [node.name for node in rig.nodes] == ["a", "a-2", "a-2-2"]
    assert [recording.channels for recording in recordings] == [4, 1, 1]


def test_nodes_may_share_a_file_but_not_a_channel(wav):
    halves = [NodeSpec(name="l", file=wav, channels=[0, 1]), NodeSpec(name="r", file=wav, channels=[2, 3])]
    np.testing.assert_array_equal(whole(open_inputs(Rig(nodes=halves))[1][1]), AUDIO[2:])
    with pytest.raises(InputError, match="both use its channel 0"):
        open_inputs([wav, wav])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mics": PAIR}, r"has 4 channels, but 'mics' lists 2.*channels = "),
        ({"channels": [1, 4]}, "asks for channel 4. Channels count from 0"),
        ({"reference_channels": [7]}, "'reference_channels' asks for channel 7"),
        ({"reference_channels": [0, 1, 2, 3]}, "none is a microphone"),
    ],
)
def test_channels_that_do_not_match_are_refused(wav, keys, words):
    with pytest.raises(InputError, match=rf"a\.wav \(node 'desk'\).*{words}"):
        open_inputs(one_node(file=wav, **keys))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.with_suffix(".WAV").touch(), r"Did you mean 'a\.WAV'|is empty"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.mkdir(), "not a file"),
        (lambda path: os.mkfifo(path), "not a file"),
        (lambda path: path.write_text("minutes of the meeting"), "cannot be read as audio"),
        (lambda path: soundfile.write(path, np.zeros((0, 2)), 16000), "holds no samples"),
        (lambda path: soundfile.write(path, np.zeros(9), 100), "sample rate is 100"),
    ],
)
def test_a_bad_file_is_named_with_its_node(tmp_path, make, words):
    make(tmp_path / "a.wav")
    with pytest.raises(InputError, match=rf"a\.wav \(node 'desk'\).*({words})"):
        open_inputs(one_node(file=tmp_path / "a.wav"))


def test_a_flac_that_is_damaged_in_the_middle_is_an_input_error(tmp_path):
    path = tmp_path / "a.flac"
    soundfile.write(path, np.tile(AUDIO, 8).T, 16000)
    content = path.read_bytes()
    path.write_bytes(content[:100_000] + content[150_000:])
    with pytest.raises(InputError, match=r"a\.flac"):
        whole(open_inputs(path)[1][0])


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (np.array([-32768, 16384], np.int16), [-1, 0.5]),
        (np.array([-32768, 16384], ">i2"), [-1, 0.5]),
        (np.array([-(2**31), 2**30], np.int32), [-1, 0.5]),
        (np.array([0, 192], np.uint8), [-1, 0.5]),
        (np.array([-3.0, 0.5]), [-3, 0.5]),
    ],
)
def test_arrays_are_scaled_as_audio(samples, expected):
    assert whole(open_inputs(samples, rate=16000)[1][0]).tolist() == [expected]


def test_blocks_are_not_views_of_the_callers_array():
    assert not np.shares_memory(next(open_inputs(AUDIO, 16000)[1][0].blocks(5000)), AUDIO)


def test_a_list_or_a_stack_of_arrays_is_a_node_each():
    for source in ([AUDIO[:2], AUDIO[2:]], AUDIO.reshape(2, 2, -1)):
        rig, recordings = open_inputs(source, 48000.0)
        assert [node.name for node in rig.nodes] == ["n1", "n2"]
        np.testing.assert_array_equal(whole(recordings[1]), AUDIO[2:])


def test_audio_replaces_some_of_a_rigs_files(wav, tmp_path):
    rig = Rig(nodes=[NodeSpec(name="a", file=wav), NodeSpec(name="b", file=tmp_path / "absent.wav", channels=[2])])
    _, (first, second) = open_inputs(rig, 16000, {"b": AUDIO})
    assert (first.rate, second.rate) == (44100, 16000)
    np.testing.assert_array_equal(whole(second), AUDIO[[2]])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((AUDIO.T, 16000), "Transpose"),
        ((AUDIO,), "rate is missing"),
        ((AUDIO, 16), "whole number of Hz"),
        ((AUDIO, float("nan")), "whole number of Hz"),
        ((AUDIO.astype(np.int64), 16000), "int64"),
        ((AUDIO.astype(complex), 16000), "complex"),
        ((np.zeros((2, 0)), 16000), "holds no samples"),
        ((np.zeros((33, 99)), 16000), "1 to 32 microphones"),
        ((AUDIO.tolist(), 16000), "Cannot read a list"),
        (([],), "1 to 64 recordings"),
        ((["rig.toml", "a.wav"],), "either one rig"),
        (("a.wav", 16000), "for arrays only"),
        (("a.wav", 16000, {"a": AUDIO}), "there is no rig"),
        ((one_node(), 16000, {"dsk": AUDIO}), "Did you mean 'desk'"),
        ((one_node(), 16000, [AUDIO]), "should be a dict"),
        ((one_node(),), "'desk' has no recording"),
    ],
)
def test_wrong_arguments_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        open_inputs(*arguments)

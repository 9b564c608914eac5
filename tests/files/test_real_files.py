"""Files as recorders leave them: in any format, one for each microphone, unfinished, or with no header."""

import shlex

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig
from roomears.runtime.recordings import open_inputs

AUDIO = (np.random.default_rng(0).integers(-9000, 9000, (3, 20_000)) / 2**15).astype(np.float32)
FORMS = [
    *(
        (form, subtype)
        for form in ("WAV", "WAVEX", "RF64", "W64")
        for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT")
    ),
    ("FLAC", "PCM_16"),
    ("FLAC", "PCM_24"),
]


def read(source):
    (recording,) = open_inputs(source)[1]
    return np.concatenate(list(recording.blocks(7001)), axis=1), recording.faults


def write(path, form, subtype):
    """Returns what the file held before it was closed."""
    with soundfile.SoundFile(path, "w", 16000, len(AUDIO), subtype, format=form) as file:
        file.write(AUDIO.T)
        file.flush()
        return path.read_bytes()


def node(**keys):
    return Rig(nodes=[NodeSpec(name="desk", **keys)])


@pytest.mark.parametrize(("form", "subtype"), FORMS)
@pytest.mark.parametrize("state", ["whole", "unfinished", "cut"])
def test_every_sample_that_a_file_holds_is_read(tmp_path, form, subtype, state):
    unfinished = write(path := tmp_path / "a.audio", form, subtype)
    whole = path.read_bytes()
    path.write_bytes({"whole": whole, "unfinished": unfinished, "cut": whole[: len(whole) * 3 // 4 + 1]}[state])
    audio, faults = read(path)
    lost = 4096 if form == "FLAC" and state != "whole" else 40 * (state == "cut")  # a FLAC frame; a header's share
    assert audio.shape[1] >= (15_000 if state == "cut" else 20_000) - lost
    np.testing.assert_array_equal(audio, AUDIO[:, : audio.shape[1]])
    assert [fault.kind for fault in faults] == ["damaged file"] * (state != "whole")


@pytest.mark.parametrize("claimed", [0, 6000, 2**31 - 1, 2**32 - 1])
@pytest.mark.parametrize("riff", [0, 36, 2**32 - 1])
def test_whatever_size_an_unfinished_wav_claims(tmp_path, claimed, riff):
    write(path := tmp_path / "a.wav", "WAV", "PCM_16")
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = riff.to_bytes(4, "little"), claimed.to_bytes(4, "little")
    path.write_bytes(content)
    audio, (fault,) = read(path)
    np.testing.assert_array_equal(audio, AUDIO)
    assert "a.wav was never finished" in fault.what and "1.2 s" in fault.done


@pytest.mark.parametrize("tail", [b"LIST\0\x10\0\0" + bytes(4096), b"ID3\4" + bytes(4096), b"TAG" + bytes(125)])
def test_tags_after_the_samples_are_not_sound(tmp_path, tail):
    write(path := tmp_path / "a.wav", "WAV", "PCM_16")
    path.write_bytes(path.read_bytes() + tail)
    audio, faults = read(path)
    assert audio.shape == AUDIO.shape and not faults


@settings(max_examples=60)
@given(st.sampled_from(["WAV", "RF64", "W64", "FLAC"]), st.integers(0, 110), st.binary(min_size=1, max_size=8))
def test_a_garbled_header_gives_audio_or_a_clear_error(tmp_path_factory, form, at, garbage):
    write(path := tmp_path_factory.getbasetemp() / "garbled.audio", form, "PCM_16")
    content = path.read_bytes()
    path.write_bytes(content[:at] + garbage + content[at + len(garbage) :])
    try:
        assert 0 < read(path)[0].size <= len(content)
    except InputError as error:
        assert "garbled.audio" in str(error)


@pytest.mark.parametrize("name", ["a b.raw", "a b.pcm", "a b.wav", "$(a)"])
@pytest.mark.parametrize("first", [0, -1, -1025])
def test_headerless_pcm_gets_the_command_that_converts_it(tmp_path, name, first):
    samples = (AUDIO.T * 2**15).astype("<i2")
    samples[0, 0] = first
    (tmp_path / name).write_bytes(samples.tobytes())
    with pytest.raises(InputError) as refusal:
        open_inputs(node(file=tmp_path / name, channels=[2, 1]))
    *command, output = shlex.split(str(refusal.value).rpartition("ffmpeg")[2])
    assert command == ["-f", "s16le", "-ar", "16000", "-ac", "3", "-i", str(tmp_path / name)]
    assert output.endswith("-converted.wav")


def mono_files(folder, lengths=(20_000,) * 3, rates=(16000,) * 3):
    paths = [folder / f"mic{number}.wav" for number in range(3)]
    for path, channel, length, rate in zip(paths, AUDIO, lengths, rates, strict=True):
        soundfile.write(path, channel[:length], rate)
    return paths


@pytest.mark.parametrize(("shortest", "warnings"), [(20_000, 0), (19_900, 0), (14_002, 1)])
def test_mono_files_are_one_node_as_long_as_the_shortest(tmp_path, shortest, warnings):
    audio, faults = read(node(files=mono_files(tmp_path, (20_000, shortest, 20_000)), channels=[2, 0, 1]))
    np.testing.assert_array_equal(audio, AUDIO[[2, 0, 1], :shortest])
    assert [fault.what for fault in faults] == ["mic1.wav lasts 0.9 s, but mic0.wav lasts 1.2 s"] * warnings


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"lengths": (20_000, 20_000, 3200)}, "lasts 0.2 s, but mic0"), ({"rates": (8000, 8000, 48000)}, "48000 Hz, but")],
)
def test_mono_files_that_cannot_be_one_node_are_named(tmp_path, keys, words):
    with pytest.raises(InputError, match=rf"mic2\.wav \(node 'desk'\).*{words}"):
        open_inputs(node(files=mono_files(tmp_path, **keys)))

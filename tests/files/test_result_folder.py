import json
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from example_result import LENGTH, example_result, voice

from roomears.common import destination, picture, wavfile
from roomears.common.errors import InputError
from roomears.common.result import check_destination, load_result

STORED = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def _skip_drawing(monkeypatch):
    monkeypatch.setattr(picture, "save_picture", lambda result, path: path.write_bytes(b"picture"))


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def edit_manifest(folder, change):
    manifest = json.loads((folder / "result.json").read_text())
    change(manifest)
    (folder / "result.json").write_text(json.dumps(manifest))


def assert_is_the_example(result):
    example = example_result()
    for found, expected in zip(result.talkers, example.talkers, strict=True):
        assert (found.id, found.position, found.bearings_deg) == (expected.id, expected.position, expected.bearings_deg)
        np.testing.assert_allclose(found.segments, expected.segments)
        np.testing.assert_allclose(found.audio, expected.audio, atol=1e-7)
    for key in ("nodes", "warnings", "duration_s", "method", "output"):
        assert getattr(result, key) == getattr(example, key)
    assert result.rig.room == example.rig.room
    assert result.rig.nodes == [node.model_copy(update={"file": None}) for node in example.rig.nodes]
    np.testing.assert_equal(vars(result.map), vars(example.map))
    np.testing.assert_equal(result.bearing_maps, example.bearing_maps)


def test_a_result_comes_back_whole_and_outlives_its_folder(tmp_path):
    example_result().save(tmp_path / "new" / "out")
    loaded = load_result(tmp_path / "new" / "out")
    shutil.rmtree(tmp_path / "new")
    assert_is_the_example(loaded)


def test_the_states_and_the_microphone_come_back_the_same_from_each_save(tmp_path):
    result = example_result()
    result.microphone.track.add(0, [3.0, -3.0])
    result.save(tmp_path / "first")
    load_result(tmp_path / "first").save(tmp_path / "second")
    loaded = load_result(tmp_path / "second")
    assert [own.to_bytes() for own in loaded.states] == [own.to_bytes() for own in result.states]
    np.testing.assert_allclose(loaded.microphone.track.read(), result.microphone.track.read().clip(-1, 1), atol=2e-7)
    assert (
        contents(tmp_path / "first")["result-microphone.flac"]
        == contents(tmp_path / "second")["result-microphone.flac"]
    )


@pytest.mark.parametrize("samples", [0, 1])
def test_a_result_of_next_to_no_length_opens(tmp_path, samples):
    result = example_result()
    result.duration_s = samples / 16000
    result.save(tmp_path)
    assert [talker.track.length for talker in load_result(tmp_path).talkers] == [samples, samples]


@pytest.mark.parametrize("name", ["result-states.msgpack", "result-microphone.flac"])
def test_damaged_states_or_a_damaged_microphone_are_named(tmp_path, name):
    example_result().save(tmp_path)
    (tmp_path / name).write_bytes(b"\xc1 not what it was")
    with pytest.raises(InputError, match=name):
        load_result(tmp_path)


def test_a_stored_format_1_result_still_opens():
    assert_is_the_example(load_result(STORED))


def test_the_files_say_what_the_format_promises(tmp_path):
    folder = tmp_path / "my talk"
    example_result().save(folder)
    manifest = json.loads((folder / "result.json").read_text())
    assert manifest["format"] == 1
    assert manifest["talkers"][0] == {
        "id": 1,
        "audio": "talker-1.wav",
        "position": [1, 2.5, 1.5],
        "uncertainty": None,
        "bearings_deg": {"n1": 30},
        "segments": [[0.008, 0.02]],
    }
    assert manifest["nodes"][1] == {"name": "n2", **dict.fromkeys(["offset_s", "drift_ppm", "position", "yaw_deg"])}
    assert (folder / "result.rttm").read_text().splitlines() == [
        "SPEAKER my_talk 1 0.004 0.016 <NA> <NA> talker-2 <NA> <NA>",
        "SPEAKER my_talk 1 0.008 0.012 <NA> <NA> talker-1 <NA> <NA>",
    ]


def test_what_is_not_a_number_is_saved_as_unknown(tmp_path):
    result = example_result()
    result.talkers[0].position = np.array([1, np.nan, 1], np.float32)
    result.talkers[0].bearings_deg = {"n1": np.nan}
    result.nodes[0].drift_ppm = np.inf
    result.save(tmp_path)
    loaded = load_result(tmp_path)
    assert (loaded.talkers[0].position, loaded.talkers[0].bearings_deg, loaded.nodes[0].drift_ppm) == (None, {}, None)


@pytest.mark.parametrize("gain", [1e-7, 8.0])
def test_tracks_span_the_result_and_keep_any_level(tmp_path, gain):
    result = example_result(1)
    result.duration_s, result.talkers[0].track.gain = 0.5, gain
    result.save(tmp_path)
    samples, rate = soundfile.read(tmp_path / "talker-1.wav")
    assert rate == 16000
    np.testing.assert_allclose(samples, np.pad(voice(1), (0, 8000 - LENGTH)) * gain, rtol=1e-6)


def test_a_track_too_long_for_wav_becomes_rf64(tmp_path, monkeypatch):
    monkeypatch.setattr(wavfile, "MAX_PLAIN_WAV_BYTES", 100)
    example_result().save(tmp_path)
    assert soundfile.info(tmp_path / "talker-1.wav").format == "RF64"
    assert_is_the_example(load_result(tmp_path))


def test_overwriting_is_asked_for_and_removes_only_the_old_result(tmp_path):
    (tmp_path / "n1.wav").write_text("mine")
    example_result(2).save(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        example_result(1).save(tmp_path)
    assert contents(tmp_path) == before
    example_result(1).save(tmp_path, overwrite=True)
    assert set(contents(tmp_path)) == set(before) - {"talker-2.wav"}
    assert (tmp_path / "n1.wav").read_text() == "mine"


@pytest.mark.parametrize("name", ["talker-1.wav", "result.json", "result.png"])
def test_a_users_file_with_a_results_name_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        example_result().save(tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("claim", ["n1.wav", "../n1.wav"])
def test_an_edited_manifest_cannot_claim_other_files(tmp_path, claim):
    example_result().save(tmp_path / "out")
    (tmp_path / "out" / claim).write_text("mine")
    edit_manifest(tmp_path / "out", lambda manifest: manifest["talkers"][0].update(audio=claim))
    with pytest.raises(InputError, match="audio"):
        example_result().save(tmp_path / "out", overwrite=True)
    assert (tmp_path / "out" / claim).exists()


def test_a_file_is_no_destination(tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", tmp_path / "file" / "out"):
        with pytest.raises(InputError, match="is not a folder"):
            check_destination(folder, overwrite=True)


def test_an_interrupted_save_leaves_everything_as_it_was(tmp_path, monkeypatch):
    example_result().save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(picture, "save_picture", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            example_result(1).save(folder, overwrite=True)
    assert contents(tmp_path) == before


def test_ctrl_c_between_the_old_result_and_the_new_waits_for_the_new(tmp_path, monkeypatch):
    example_result(1).save(tmp_path)
    replace = Path.replace

    def interrupt_then_replace(path, target):
        if path.name == "result.png":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
            time.sleep(0.05)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupt_then_replace)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        example_result().save(tmp_path, overwrite=True)
    signal.signal(signal.SIGTERM, handler)
    assert_is_the_example(load_result(tmp_path))


def test_a_crash_at_any_step_leaves_a_whole_result_or_none_and_can_be_run_again(tmp_path, monkeypatch):
    folder, crashes = tmp_path / "out", []
    example_result(3).save(folder)

    def copying_first(step):
        def copy_then_step(*arguments, **options):
            crashes.append(shutil.copytree(folder, tmp_path / f"crash-{len(crashes)}"))
            return step(*arguments, **options)

        return copy_then_step

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying_first(Path.replace))
        patch.setattr(Path, "unlink", copying_first(Path.unlink))
        example_result(2).save(folder, overwrite=True)
    assert len(load_result(crashes[0]).talkers) == 3
    assert len(crashes) > 5
    for crash in crashes[1:]:
        assert not list(crash.rglob("result.json"))
        example_result(1).save(crash)
        assert set(contents(crash)) == set(contents(folder)) - {"talker-2.wav"}


def test_of_two_saves_at_once_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "sync", lambda path: time.sleep(0.01))
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(example_result().save, tmp_path) for _ in range(2)]
    assert {type(save.exception()) for save in saves} == {InputError, type(None)}
    assert_is_the_example(load_result(tmp_path))


def test_a_full_disk_is_said_plainly(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(total=10**9, free=100))
    with pytest.raises(OSError, match="The disk is full"):
        example_result().save(tmp_path)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: edit_manifest(folder, lambda manifest: manifest.update(format=2)), "format 2.*Upgrade"),
        (lambda folder: edit_manifest(folder, lambda manifest: manifest.pop("nodes")), "'nodes' is missing"),
        (lambda folder: (folder / "result.json").write_text('{"format'), "damaged"),
        (lambda folder: (folder / "result.json").unlink(), "finished result"),
        (lambda folder: (folder / "talker-2.wav").unlink(), r"talker-2\.wav: missing"),
        (lambda folder: soundfile.write(folder / "talker-2.wav", np.zeros(9), 16000), r"talker-2\.wav.*9 samples"),
        (lambda folder: (folder / "result-maps.npz").write_text("PK"), r"maps\.npz: missing or damaged"),
    ],
)
def test_a_damaged_or_newer_result_is_refused(tmp_path, damage, words):
    example_result().save(tmp_path)
    damage(tmp_path)
    with pytest.raises(InputError, match=words):
        load_result(tmp_path)

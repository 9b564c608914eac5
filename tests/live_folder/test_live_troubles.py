"""Restarts, kills, neighbours, and disks that are full, slow or gone."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import live_events
import numpy as np
import pytest
import scipy.io.wavfile
from live_events import RATE, RIG, feed, manifest_of, meeting, parts, record, update, voice

from roomears import InputError, load_result
from roomears.common import picture
from roomears.common.result import check_destination
from roomears.runtime.live_folder import LiveFolder, Recorder, part, threaded
from roomears.runtime.recordings import open_inputs

CHILD = [sys.executable, live_events.__file__]


@pytest.fixture(autouse=True)
def _skip_drawing(monkeypatch):
    monkeypatch.setattr(picture, "save_picture", lambda result, path: path.write_bytes(b"picture"))
    monkeypatch.setattr(part, "drawn", lambda *_: b"picture")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_after_a_kill_all_but_the_last_two_seconds_opens(tmp_path):
    with subprocess.Popen(
        [*CHILD, "kill", tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        try:
            child.stdin.write(b"\n" * 5)
            while (fed_s := int(child.stdout.readline())) < 6:
                pass
            while child.poll() is None and load_result(tmp_path).duration_s < fed_s - 1:
                time.sleep(0.01)
            child.stdin.write(b"\n")  # so that it dies in the middle of its work
            child.stdout.readline()
        finally:
            child.kill()
    result = load_result(tmp_path)
    assert len(result.talkers) == 2 and result.duration_s >= 5
    for talker in result.talkers:
        trusting = scipy.io.wavfile.read(tmp_path / f"talker-{talker.id}.wav")[1]
        for audio in (talker.audio, trusting):
            np.testing.assert_array_equal(audio[: 5 * RATE], voice(talker.id, 0, 5 * RATE))
    assert open_inputs(tmp_path / "raw" / "rig.toml")[1][0].length >= 5 * RATE
    before = contents(tmp_path)
    assert [talker.id for talker in record(tmp_path, meeting(0, 1)).earlier.talkers] == [1, 2]
    assert before.items() < contents(tmp_path).items()


def test_a_crash_at_any_step_leaves_a_result_that_opens_and_can_be_replaced(tmp_path, monkeypatch):
    folder, crashes, replace = tmp_path / "out", [], Path.replace

    def copy_then_replace(path, target):
        if (folder / "result.json").exists():
            crashes.append(shutil.copytree(folder, tmp_path / f"crash-{len(crashes)}"))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        feed(Recorder(folder, RIG), [*meeting(0, 1, talkers=[1]), *meeting(1, 2)]).close()
    assert len(crashes) > 6
    for crash in crashes:
        result = load_result(crash)
        result.save(crash, overwrite=True)
        tracks = {f"talker-{talker.id}.wav" for talker in result.talkers}
        assert {path.name for path in crash.iterdir()} == {"result.json", "result.png", "result.rttm"} | tracks


def test_a_track_that_a_power_cut_left_short_is_padded(tmp_path):
    recorder = feed(Recorder(tmp_path / "out", RIG), meeting(0, 3))
    cut = shutil.copytree(tmp_path / "out", tmp_path / "cut")
    recorder.close()
    os.truncate(cut / "talker-2.wav", 4 * RATE)
    first, second = load_result(cut).talkers
    assert first.track.length == second.track.length >= 2 * RATE and not second.audio[RATE:].any()


def test_restarts_take_subfolders_and_know_where_talkers_last_were(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    runs = [record(tmp_path, [update(talker, 0, 1, position=(x, 1, 1))]) for talker, x in ((1, 1), (2, 2), (1, 3))]
    assert [run.path for run in runs] == parts(tmp_path) and runs[0].earlier.talkers == []
    assert [(talker.id, talker.position[0]) for talker in record(tmp_path, []).earlier.talkers] == [(1, 3), (2, 2)]


@pytest.mark.parametrize("name", ["talker-1.wav", "result.json", "raw"])
def test_a_users_file_with_a_results_name_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    path = record(tmp_path, meeting(0, 1), raw=True).path
    assert path.parent == tmp_path and len(load_result(path).talkers) == 2
    assert (tmp_path / name).read_text() == "mine"


def test_two_runs_at_once_keep_apart(tmp_path):
    runs = {talker: Recorder(tmp_path, RIG, part_s=2) for talker in (1, 2)}
    for second in range(4):
        for talker, run in runs.items():
            feed(run, meeting(second, second + 1, talkers=[talker]))
    for run in runs.values():
        run.close()
    talkers = [talker for path in parts(tmp_path) for talker in load_result(path).talkers]
    assert sorted((talker.id, talker.speech_s) for talker in talkers) == [(1, 2), (1, 2), (2, 2), (2, 2)]


def test_overwriting_is_refused_while_it_records_and_spares_later_parts(tmp_path):
    recorder = feed(Recorder(tmp_path, RIG, raw=True, part_s=2), meeting(0, 3))
    with pytest.raises(InputError, match="a coordinator is recording"):
        check_destination(tmp_path, overwrite=True)
    recorder.close()
    spared = contents(recorder.path) | contents(tmp_path / "raw")
    load_result(recorder.path).save(tmp_path, overwrite=True)
    assert load_result(tmp_path).duration_s == 1 and spared.items() < contents(tmp_path).items()


def test_wrong_settings_are_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is not a folder"):
        Recorder(tmp_path / "file" / "out", RIG)
    with pytest.raises(InputError, match="cannot be written to"):
        Recorder(tmp_path / ("x" * 300), RIG)
    with pytest.raises(InputError, match="above zero"):
        Recorder(tmp_path, RIG, most_bytes=0)
    with pytest.raises(InputError, match="1 s or more"):
        Recorder(tmp_path, RIG, part_s=0)


def test_the_cap_counts_earlier_results_and_stops_with_one_message(tmp_path):
    (tmp_path / "mine.wav").write_bytes(bytes(3_000_000))
    record(tmp_path, meeting(0, 4), raw=True)
    told = []
    run = record(tmp_path, meeting(0, 30), raw=True, most_bytes=2_500_000, tell=told.append)
    result = load_result(run.path)
    assert len(told) == 1 and all("cap of 2.5 MB" in text for text in (*told, run.stopped, *result.warnings))
    assert 2_000_000 < sum(map(len, contents(tmp_path).values())) - 3_000_000 <= 2_500_000
    np.testing.assert_array_equal(result.talkers[1].audio, voice(2, 0, round(result.duration_s * RATE)))
    assert "cap of 1 MB" in load_result(record(tmp_path, meeting(0, 1), most_bytes=10**6).path).warnings[-1]


def test_a_disk_that_really_fills_leaves_a_finished_result(tmp_path):
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m small "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a small disk")
    output = subprocess.run([*mounted, *CHILD, "fill", tmp_path], stdout=subprocess.PIPE, check=True).stdout
    reserve, sudden, late = map(json.loads, output.splitlines())
    for run in (reserve, sudden, late):
        assert len(run["told"]) == 1 and "the disk is full" in run["told"][0]
    for run, least_s in ((reserve, 12), (sudden, 3)):
        manifest = run["manifest"]
        assert run["whole"] and len(manifest["talkers"]) == 2 and manifest["duration_s"] >= least_s
        assert "the disk is full" in manifest["warnings"][-1] and "unfinished" not in manifest


def test_a_stuck_disk_holds_nothing_up_and_what_was_queued_is_kept(tmp_path, monkeypatch):
    told, unstuck = [], threading.Event()
    live = LiveFolder(Recorder(tmp_path, RIG, tell=told.append))
    monkeypatch.setattr(threaded, "MOST_QUEUED_BYTES", 1_000_000)
    monkeypatch.setattr(os, "fsync", lambda descriptor: unstuck.wait())
    feed(live, meeting(0, 30))
    unstuck.set()
    live.close()
    result = load_result(tmp_path)
    assert len(told) == 1 and all(
        "cannot keep up" in text for text in (*told, live.recorder.stopped, result.warnings[-1])
    )
    assert 2 < result.duration_s < 8


def test_a_slow_picture_does_not_stall_the_next_part(tmp_path, monkeypatch):
    drawn = threading.Event()
    monkeypatch.setattr(part, "drawn", lambda *_: drawn.wait() and b"picture")
    recorder = feed(Recorder(tmp_path, RIG, part_s=30), [update(1, 0, 1), *meeting(50, 55)])
    later_s = load_result(recorder.path).duration_s
    drawn.set()
    recorder.close()
    assert later_s > 24 and manifest_of(tmp_path)["picture"] == "result.png"


def test_a_folder_that_vanishes_stops_the_recording_only(tmp_path):
    told = []
    recorder = feed(Recorder(tmp_path / "out", RIG, tell=told.append), meeting(0, 2))
    shutil.rmtree(tmp_path / "out")
    feed(recorder, meeting(2, 5)).close()
    assert len(told) == 1 and "No such file or directory" in told[0]

import errno
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from example_result import example_result, voice
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.cli.report import show_result
from roomears.common import picture, result_edits
from roomears.common.edits import Merge, Rename
from roomears.common.errors import InputError
from roomears.common.manifest import read_manifest
from roomears.common.picture import draw_result
from roomears.common.result import load_result
from roomears.common.result_edits import apply_edit, undo_edit

MERGES = [Merge(talker=2, into=1), Merge(talker=3, into=1), Merge(talker=1, into=4)]


@pytest.fixture(autouse=True, scope="module")
def _skip_drawing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picture, "save_picture", lambda result, path: path.write_bytes(b"picture"))
        patch.setattr(result_edits, "_redraw", lambda folder: None)
        yield


@pytest.fixture
def folder(tmp_path):
    example_result(4).save(tmp_path / "out")
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def speakers(folder):
    return sorted({line.split()[7] for line in (folder / "result.rttm").read_text("utf-8").splitlines()})


def assert_tracks_are_sums(folder):
    """As a program would read it that knows only result.json and its tracks."""
    edits = read_manifest(folder).edits
    talkers = json.loads((folder / "result.json").read_text())["talkers"]
    assert [talker["id"] for talker in talkers] == sorted({edits.owner_of(own) for own in range(1, 5)})
    for talker in talkers:
        expected = sum(voice(own) for own in range(1, 5) if edits.owner_of(own) == talker["id"])
        np.testing.assert_allclose(soundfile.read(folder / talker["audio"])[0], expected, atol=1e-6)


def test_a_name_reaches_every_export(folder, capsys):
    apply_edit(folder, Rename(talker=2, name="Zoë [red] $"))
    assert json.loads((folder / "result.json").read_text())["talkers"][1]["name"] == "Zoë [red] $"
    assert speakers(folder) == ["Zoë__red", "talker-1", "talker-3", "talker-4"]
    result = load_result(folder)
    assert draw_result(result).axes[-1].get_yticklabels()[1].get_text() == "Zoë [red] $ (2)"
    show_result(result, folder)
    assert "2  Zoë [red] $" in capsys.readouterr().out


def test_speakers_stay_apart_whatever_their_names(folder):
    for talker, name in ((1, "a b"), (2, "a_b"), (3, "talker-4")):
        apply_edit(folder, Rename(talker=talker, name=name))
    assert speakers(folder) == ["a_b-1", "a_b-2", "talker-4-3", "talker-4-4"]


def test_a_merge_is_one_talker_where_they_spoke_most(tmp_path):
    result = example_result(4)
    result.talkers[0].segments, result.talkers[1].segments = [(0, 0.004), (0.02, 0.021)], [(0.003, 0.015)]
    result.save(tmp_path)
    (tmp_path / "result.json").chmod(0o600)
    apply_edit(tmp_path, MERGES[0])
    merged = load_result(tmp_path).talkers[0]
    assert (merged.id, merged.position, merged.segments) == (1, (2, 2.5, 1.5), [(0, 0.015), (0.02, 0.021)])
    assert sorted(path.name for path in tmp_path.glob("talker-*")) == ["talker-1.wav", "talker-3.wav", "talker-4.wav"]
    assert speakers(tmp_path) == ["talker-1", "talker-3", "talker-4"]
    assert stat.S_IMODE((tmp_path / "talker-1.wav").stat().st_mode) == 0o600
    assert_tracks_are_sums(tmp_path)


IDS = st.integers(1, 4)
EDITS = st.builds(Merge, talker=IDS, into=IDS) | st.builds(Rename, talker=IDS, name=st.sampled_from(["", "A", "B"]))


@settings(max_examples=8)
@given(st.lists(EDITS | st.none(), min_size=3, max_size=7))
def test_any_edits_can_be_undone_to_the_same_bytes(steps):
    with tempfile.TemporaryDirectory() as name:
        example_result(4).save(folder := Path(name))
        before = contents(folder)
        for step in steps:
            try:
                apply_edit(folder, step) if step else undo_edit(folder)
            except InputError as error:
                assert "one talker already" in str(error) or "no edit" in str(error)
            assert_tracks_are_sums(folder)
            assert contents(folder).keys() == read_manifest(folder).files()
        for _ in read_manifest(folder).edits.steps:
            undo_edit(folder)
        assert contents(folder) == before


def test_a_copy_through_python_keeps_the_edits_and_their_undoing(folder, tmp_path):
    apply_edit(folder, MERGES[0])
    loaded = load_result(folder)
    assert {glimpse.labels for glimpse in loaded.states} == {(0, 1, 3, 4)}
    apart = next(iter(example_result(4).states)).sums
    np.testing.assert_allclose(next(iter(loaded.states)).sums[1], apart[1] + apart[2], atol=0.05)
    loaded.talkers[1].name = "Given in Python"
    loaded.save(copy := tmp_path / "copy")
    assert [undo_edit(copy).edits.names, read_manifest(copy).edits.owners] == [{}, {2: 1}]
    undo_edit(copy)
    assert_tracks_are_sums(copy)
    assert {glimpse.labels for glimpse in load_result(copy).states} == {(0, 1, 2, 3, 4)}


def no_links(*_):
    raise OSError(errno.EPERM, "Operation not permitted")


@pytest.mark.parametrize("link", [os.link, no_links])
def test_a_kill_at_any_step_leaves_a_whole_result(folder, tmp_path, monkeypatch, link):
    originals, kills = contents(folder), []

    def killed_before(action):
        def act(path, *arguments, **options):
            if Path(path).name != "pending" or arguments:
                kills.append(shutil.copytree(folder, tmp_path / f"kill-{len(kills)}"))
            return action(path, *arguments, **options)

        return act

    apply_edit(folder, MERGES[0])
    with monkeypatch.context() as patch:
        for owner, name, action in ((Path, "replace", Path.replace), (Path, "unlink", Path.unlink), (os, "link", link)):
            patch.setattr(owner, name, killed_before(action))
        apply_edit(folder, MERGES[1])
        undo_edit(folder)
    assert len(kills) > 20
    for number, killed in enumerate(kills):
        assert_tracks_are_sums(killed)
        if number % 2 == (link is no_links):
            example_result(1).save(killed, overwrite=True)
            assert contents(killed).keys() == read_manifest(killed).files()
            continue
        for _ in read_manifest(killed).edits.steps:
            undo_edit(killed)
        assert contents(killed) | {"result.rttm": originals["result.rttm"]} == originals


def test_what_cannot_be_edited_is_refused_and_left_as_it_was(folder, tmp_path, monkeypatch):
    def refused(edit, words):
        before = contents(folder)
        with pytest.raises(InputError, match=words):
            apply_edit(folder, edit)
        assert contents(folder) == before

    refused(Merge(talker=1, into=9), "has no talker 9")
    (folder / "result-unmerged-2.wav").write_text("mine")
    refused(MERGES[0], "is not part of the result")
    (folder / "talker-4.wav").write_text("spoilt")
    refused(MERGES[2], "talker-4.wav: missing, damaged")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(100, 100, 0))
    refused(MERGES[1], "disk is full")
    with pytest.raises(InputError, match="Name the folder of a finished result"):
        undo_edit(tmp_path)


def test_a_read_only_folder_is_refused_in_plain_words(folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)  # no mode would stop root
    with pytest.raises(InputError, match=r"Read-only file system\. Copy the result"):
        apply_edit(folder, MERGES[0])


def test_the_picture_follows_and_the_editing_process_loads_nothing_heavy(folder):
    program = (
        "import sys; from roomears.common.edits import Rename; from roomears.common.result_edits import apply_edit;"
        "apply_edit(sys.argv[1], Rename(talker=1, name='A')); assert not {'numba', 'matplotlib'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", program, folder], capture_output=True, check=True).stderr == b""

    assert (folder / "result.png").read_bytes().startswith(b"\x89PNG")

import shutil
import stat

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from live_events import RATE, RIG, feed, manifest_of, meeting, microphones, parts, record, status, update, voice

from roomears import load_result
from roomears.common.edits import Edits, Merge, Rename
from roomears.common.errors import InputError
from roomears.common.result_edits import apply_edit, undo_edit
from roomears.common.rig import Rig, load_rig
from roomears.common.rig_file import Pose, moved
from roomears.common.states import HZ, Glimpse
from roomears.coordinator.live.events import Overheard, Revision
from roomears.runtime.live_folder import LiveFolder, Recorder, threaded
from roomears.runtime.live_folder.since import since

EDITS = Edits((Rename(talker=2, name="Ada"), Merge(talker=2, into=1)))


def glimpse(number, labels=(0, 7)):
    sums, squares = np.ones((len(labels), 4, len(HZ)), np.float32), np.ones((len(labels), 1), np.float32)
    return Glimpse(0.096 * number, 0.096 * (number + 1), (("n1", (0, 1)),), labels, sums, squares)


def test_glimpses_are_summed_into_records_with_the_parts_times(tmp_path):
    glimpses = map(glimpse, [*range(12), 20, *range(25, 31)])
    record(tmp_path, [*meeting(0, 3), *glimpses], part_s=2.4)
    found = [
        [(own.start_s, own.stop_s, own.sums.mean(), own.squares.mean()) for own in load_result(part).states]
        for part in parts(tmp_path)
    ]
    np.testing.assert_allclose(
        found[0], [(0, 0.48, 5, 5), (0.48, 0.96, 5, 5), (0.96, 1.152, 2, 2), (1.92, 2.016, 1, 1)]
    )
    np.testing.assert_allclose(found[1], [(0, 0.48, 5, 5), (0.48, 0.576, 1, 1)], atol=1e-6)
    assert stat.S_IMODE((tmp_path / "result-states.msgpack").stat().st_mode) == 0o600


def test_states_outlast_a_kill_and_a_power_cut(tmp_path):
    recorder = feed(Recorder(tmp_path / "out", RIG, picture=False), [*map(glimpse, range(7)), *meeting(0, 3)])
    killed = shutil.copytree(tmp_path / "out", tmp_path / "killed")
    recorder.close()
    assert [own.stop_s for own in load_result(killed).states] == pytest.approx([0.48, 0.672])
    whole = (killed / "result-states.msgpack").read_bytes()
    (killed / "result-states.msgpack").write_bytes(whole[: len(whole) // 2 + 20].ljust(4096, b"\0"))
    assert [own.stop_s for own in load_result(killed).states] == pytest.approx([0.48])


def test_states_count_against_the_cap(tmp_path):
    assert "cap of 0.1 MB" in record(tmp_path, map(glimpse, range(1000)), most_bytes=100_000, tell=len).stopped
    assert 0 < (tmp_path / "result-states.msgpack").stat().st_size < 100_000


def test_what_is_only_overheard_is_not_queued(tmp_path, monkeypatch):
    monkeypatch.setattr(threaded, "MOST_QUEUED_BYTES", 0)
    live = feed(LiveFolder(Recorder(tmp_path, RIG, picture=False)), [Overheard(0, {"n1": voice(1, 0, RATE)})])
    live.close()
    assert not live.recorder.stopped and {path.name for path in tmp_path.iterdir()} == {"result.json", "result.rttm"}


def test_names_are_saved_at_once_and_merges_when_the_part_ends(tmp_path):
    folder = tmp_path / "out"
    recorder = feed(Recorder(folder, RIG, picture=False), [*meeting(0, 2), EDITS])
    assert [talker["name"] for talker in manifest_of(folder)["talkers"]] == ["Ada", "Ada"]
    with pytest.raises(InputError, match="a coordinator is recording"):
        undo_edit(folder)
    killed = shutil.copytree(folder, tmp_path / "killed")
    recorder.close()
    apply_edit(killed, Rename(talker=1, name="Ada"))
    for result in (folder, killed):
        (talker,) = load_result(result).talkers
        assert (talker.id, talker.name) == (1, "Ada") and " Ada " in (result / "result.rttm").read_text()
        np.testing.assert_array_equal(talker.audio, voice(1, 0, 2 * RATE) + voice(2, 0, 2 * RATE))
    assert not {"unfinished", "reserved"} & manifest_of(folder).keys()
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    undo_edit(folder)
    assert [talker.name for talker in load_result(folder).talkers] == ["", "Ada"]
    np.testing.assert_array_equal(load_result(folder).talkers[1].audio, voice(2, 0, 2 * RATE))


def test_a_merge_that_would_pass_the_cap_waits(tmp_path):
    assert not record(tmp_path, [*meeting(0, 8), EDITS], most_bytes=1_500_000).stopped
    result = load_result(tmp_path)
    assert len(result.talkers) == 2 and "left to the next edit" in result.warnings[0] and result.edits == EDITS


def test_edits_carry_over_to_later_parts_and_restarts(tmp_path):
    record(tmp_path, [EDITS, *meeting(0, 2), *meeting(2, 3, talkers=[2])], part_s=2)
    again = record(tmp_path, meeting(0, 1, talkers=[2, 3]))
    assert [talker.id for talker in again.earlier.talkers] == [1, 2]
    listed = [[(talker.id, talker.name) for talker in load_result(part).talkers] for part in parts(tmp_path)]
    assert sorted(listed) == [[(1, "Ada")], [(1, "Ada")], [(1, "Ada"), (3, "")]]


def test_the_name_of_an_id_that_was_never_recorded_goes_to_nobody_else(tmp_path):
    steps = Rename(talker=8, name="Bo"), Rename(talker=7, name="Ada"), Merge(talker=2, into=7), Merge(talker=7, into=1)
    record(tmp_path, [Edits(steps), *meeting(0, 1)])
    edits = record(tmp_path, []).earlier.edits
    assert (edits.names, edits.owners) == ({1: "Ada"}, {2: 1})


def test_the_parts_rigs_follow_a_rearrangement(tmp_path):
    rig = moved(RIG, {"n1": Pose(position=(2, 3, 1), yaw_deg=10)}, (7, 7, 3))
    record(tmp_path, [*meeting(0, 1), rig], raw=True)
    for found in (load_result(tmp_path).rig, load_rig(tmp_path / "raw" / "rig.toml")):
        assert (found.room, found.nodes[0].position, found.nodes[0].yaw_deg) == (rig.room, (2, 3, 1), 10)
    empty = record(tmp_path, [Rig.model_construct(room=rig.room, nodes=[])], rig=None)
    assert load_result(empty.path).rig.nodes == []


@settings(max_examples=8)
@given(start=st.integers(RATE, 2 * RATE))
def test_a_late_start_keeps_all_from_then_on_and_nothing_from_before(tmp_path_factory, start):
    folder, end = tmp_path_factory.mktemp("late"), 3 * RATE
    late = [update(3, 0.5, 3), Revision(update(1, 0, 3)), Revision(update(4, 0, 0.9)), microphones("n2", 0, end)]
    events = [*meeting(0.5, 3), *late, *map(glimpse, range(30)), status(3)]
    record(folder, filter(None, (since(event, start) for event in events)), raw=True)
    result = load_result(folder)
    assert [talker.id for talker in result.talkers] == [1, 2, 3]
    for talker in result.talkers:
        np.testing.assert_array_equal(talker.audio, voice(talker.id, start, end))
    for path in folder.glob("raw/*.wav"):
        np.testing.assert_array_equal(soundfile.read(path, dtype="float32")[0][:, 1], voice(1, start, end))
    assert 0 <= min(own.start_s for own in result.states) < 0.1
    assert result.nodes[0].offset_s == pytest.approx(-start / RATE, abs=1e-6)
    assert result.zero_utc.timestamp() == pytest.approx(status(0).zero_utc_s + start / RATE, abs=1e-3)

"""What a live folder holds."""

import stat
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from live_events import RATE, RIG, block, feed, manifest_of, meeting, parts, record, status, update, voice

from roomears import load_result
from roomears.common import wavfile
from roomears.common.result import NodeClock
from roomears.common.updates import LiveTalker, Update
from roomears.coordinator.live.events import Notice, Peer, Reply, Revision
from roomears.dsp.activity import turns
from roomears.runtime.live_folder import LiveFolder, Recorder
from roomears.runtime.live_folder.account import MOST_WARNINGS


def test_a_finished_run_is_a_whole_private_result(tmp_path):
    folder = tmp_path / "out"
    live = feed(LiveFolder(Recorder(folder, RIG, raw=True)), [Reply(Peer(b"", ""), status(0)), *meeting(0, 2)])
    live.close()
    result = load_result(folder)
    assert (result.duration_s, result.method, result.warnings) == (2, "cacg", [])
    assert result.zero_utc == datetime(2027, 1, 15, 8, tzinfo=UTC)
    assert result.nodes == [NodeClock("n1", 0, 12), NodeClock("n2", 0.25, 12)]
    for number, talker in enumerate(result.talkers, 1):
        assert (talker.position, talker.bearings_deg, talker.segments) == ((2, 2, 1.5), {"n1": 45}, [(0, 2)])
        np.testing.assert_array_equal(talker.audio, voice(number, 0, 2 * RATE))
    names = {"result.json", "result.png", "result.rttm", "talker-1.wav", "talker-2.wav", "raw"}
    assert {path.name for path in folder.iterdir()} == names
    assert (folder / "result.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "result.rttm").read_text().startswith("SPEAKER out 1 0.000 2.000 <NA> <NA> talker-1")
    assert not {"unfinished", "reserved"} & manifest_of(folder).keys()
    for path in (folder, *folder.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_it_opens_at_every_moment(tmp_path):
    recorder = Recorder(tmp_path, None, picture=False)
    assert load_result(tmp_path).nodes == []
    for quarter in range(1, 17):
        feed(recorder, meeting((quarter - 1) / 4, quarter / 4))
        result = load_result(tmp_path)
        assert len(result.talkers) == 2 or quarter <= 4
        for talker in result.talkers:
            path = tmp_path / f"talker-{talker.id}.wav"
            assert quarter / 4 - 0.5 <= result.duration_s
            for audio in (talker.audio, soundfile.read(path)[0], scipy.io.wavfile.read(path)[1]):
                np.testing.assert_array_equal(audio, voice(talker.id, 0, round(result.duration_s * RATE)))
    recorder.close()


def test_only_those_with_audio_and_a_turn_appear(tmp_path):
    located, click = LiveTalker(id=1, position=(1, 1, 1)), block(3, 1.9, 2)
    first = Update(time_s=2, talkers=[located, block(2, 0, 2, speaks=False), click, block(4, 0, 2), block(5, 0, 2)])
    moved = status(2, talkers=[located, LiveTalker(id=5, position=(3, 3, 1))])
    record(tmp_path, [first, Update(time_s=3, talkers=[]), Revision(update(4, 0, 2, speaks=False)), moved])
    assert [(talker.id, talker.position) for talker in load_result(tmp_path).talkers] == [(5, (3, 3, 1))]
    assert [path.name for path in tmp_path.glob("*.wav")] == ["talker-5.wav"]


def test_later_parts_count_from_their_own_start_and_list_who_speaks_in_them(tmp_path):
    events = [*meeting(0, 8), *meeting(8, 45, talkers=[1], speaks=False), *meeting(45, 50, talkers=[2])]
    recorder = feed(Recorder(tmp_path, RIG, part_s=20, picture=False), events)
    assert [path.name for path in parts(tmp_path)[1:]] == ["2027-01-15T08-00-20Z", "2027-01-15T08-00-40Z"]
    assert recorder.path == parts(tmp_path)[2]
    recorder.close()
    first, second, third = map(load_result, parts(tmp_path))
    assert [part.duration_s for part in (first, second, third)] == [20, 20, 10]
    assert (len(first.talkers), second.talkers) == (2, [])
    assert [(talker.id, talker.segments) for talker in third.talkers] == [(2, [(5, 10)])]
    assert (third.zero_utc - first.zero_utc).total_seconds() == 40
    assert [node.offset_s for node in third.nodes] == [-40, -39.75]


def test_a_first_syllable_just_before_a_rollover_is_kept(tmp_path):
    record(tmp_path, [*meeting(0, 12, talkers=[]), update(1, 9.9, 12.5)], part_s=10)
    (before,), (after,) = (load_result(part).talkers for part in parts(tmp_path))
    assert (before.segments, after.segments) == ([(9.9, 10)], [(0, 2.5)])
    np.testing.assert_array_equal(np.append(before.audio[-1600:], after.audio), voice(1, 158_400, 200_000))


def test_zero_may_move_until_there_is_audio(tmp_path):
    record(tmp_path, [status(3), Update(time_s=3, talkers=[]), status(1, [("n1", 0.5)]), update(1, -1, 1)])
    result = load_result(tmp_path)
    assert (result.duration_s, result.nodes[0].offset_s, result.talkers[0].segments) == (1, 0.5, [(0, 1)])
    np.testing.assert_array_equal(result.talkers[0].audio, voice(1, 0, RATE))


TENTH = RATE // 10
STEPS = st.tuples(st.booleans(), st.integers(1, 2), st.integers(0, 25), st.integers(1, 30), st.booleans())


@given(st.lists(STEPS, min_size=1, max_size=12), st.sampled_from([2, 3.3, 7]))
def test_parts_hold_the_last_word_on_every_sample(steps, part_s):
    """Times are tenths of a second. An update lies ahead of now by its distance, and a revision behind it."""
    audio, speech, now, events = np.zeros((3, 700 * TENTH), np.float32), np.zeros((3, 700), bool), 0, [status(0)]
    for gain, (revises, talker, distance, length, speaks) in enumerate(steps):
        stop = now - distance if revises else now + distance + 1
        start, now = stop - length, max(now, stop)
        event = update(talker, start / 10, stop / 10, speaks=speaks, gain=gain % 3)
        events.append(Revision(event) if revises else event)
        start, stop = max(start, 0), max(stop, 0)
        audio[talker, start * TENTH : stop * TENTH] = gain % 3 * voice(talker, start * TENTH, stop * TENTH)
        speech[talker, start:stop] = speaks
    with tempfile.TemporaryDirectory() as folder:
        assert not record(Path(folder), events, part_s=part_s).stopped
        results = [load_result(part) for part in parts(Path(folder))]
    heard = np.zeros_like(speech)
    for result in results:
        origin = round(10 * (result.zero_utc - results[0].zero_utc).total_seconds())
        assert round(10 * result.duration_s) == min(round(10 * part_s), now - origin)
        for talker in result.talkers:
            expected = audio[talker.id, origin * TENTH :][: round(result.duration_s * RATE)]
            np.testing.assert_array_equal(talker.audio, expected)
            for start_s, end_s in talker.segments:
                heard[talker.id, origin + round(10 * start_s) : origin + round(10 * end_s)] = True
    for said, listed in zip(speech, heard, strict=True):
        stretches = np.flatnonzero(np.diff(said, prepend=False, append=False)).reshape(-1, 2) / 10
        # The margins keep rounding from deciding a pause or a click that is exactly at the limit.
        surely, at_most = (_in_turns(stretches + np.array([margin, -margin])) for margin in (1e-3, -1e-3))
        assert (listed >= surely & said).all() and (listed[15:] <= at_most[15:]).all()


def _in_turns(stretches):
    flags = np.zeros(700, bool)
    for start_s, end_s in turns(stretches.tolist()):
        flags[round(10 * start_s) : round(10 * end_s)] = True
    return flags


def test_warnings_are_timed_counted_and_bounded(tmp_path):
    events = [status(1, [("n1", 0), ("n2", None)]), Notice("Joined."), Notice("Lost.", True), status(2, [("n1", None)])]
    events += [Notice(text, True) for text in ("Lost.", *(f"Fault {number}." for number in range(500)))]
    record(tmp_path, events)
    result = load_result(tmp_path)
    assert result.unused_nodes == ["n2"]
    assert result.warnings[:3] == [
        "Node n2 has not been heard, so it is not used.",
        "At 1.0 s: Lost. (2 times in all)",
        "At 2.0 s: Fault 0.",
    ]
    assert result.warnings[MOST_WARNINGS + 1 :] == ["401 more warnings are left out."]


def test_silence_takes_no_disk(tmp_path):
    with (tmp_path / "probe").open("wb") as probe:
        probe.truncate(1 << 20)
    if (tmp_path / "probe").stat().st_blocks:
        pytest.skip("this file system has no sparse files")
    record(tmp_path, [update(1, 0, 1), update(1, 1, 100, speaks=False, gain=0), update(1, 3000, 3001)])
    track = (tmp_path / "talker-1.wav").stat()
    assert track.st_size > 3001 * RATE * 4 and track.st_blocks * 512 < 200_000


def test_a_track_becomes_rf64_as_it_passes_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(wavfile, "MAX_PLAIN_WAV_BYTES", 2 * RATE * 4)
    recorder = feed(Recorder(tmp_path, RIG, picture=False), meeting(0, 2))
    assert soundfile.info(tmp_path / "talker-1.wav").format == "WAV"
    feed(recorder, meeting(2, 3)).close()
    assert soundfile.info(tmp_path / "talker-1.wav").format == "RF64"
    np.testing.assert_array_equal(load_result(tmp_path).talkers[0].audio, voice(1, 0, 3 * RATE))


def test_samples_that_are_not_finite_become_silence(tmp_path):
    event = update(1, 0, 1)
    event.talkers[0].audio[:3] = np.nan, np.inf, -np.inf
    record(tmp_path, [event])
    np.testing.assert_array_equal(load_result(tmp_path).talkers[0].audio, np.pad(voice(1, 3, RATE), (3, 0)))

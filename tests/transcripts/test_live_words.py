"""A running network's words, from updates to clients and parts."""

import shutil
import threading
import time
from contextlib import closing

import msgpack
import pytest
from hummers import ToneReader, starts_in, updates

import roomears
from roomears.common.edits import Edits, Merge
from roomears.common.parts import parts_in
from roomears.common.transcript import Transcript, Utterance
from roomears.common.updates import Status, Subscribe, Update
from roomears.coordinator.live.events import Notice
from roomears.coordinator.options import Options
from roomears.runtime.network import connection
from roomears.runtime.network.address import Address
from roomears.runtime.network.audience import Audience
from roomears.runtime.network.coordinator_driver import CoordinatorDriver
from roomears.runtime.network.keeper import Keeper, Keeping
from roomears.runtime.network.key import make_key
from roomears.runtime.transcription import backlog, live
from roomears.runtime.transcription.cutter import Cutter
from roomears.runtime.transcription.live import Transcriber

SCRIPTS = [{200 + 50 * at: 0.7 * at for at in range(50)}, {4000: 3, 4050: 10, 4100: 10.6, 4150: 37.5}]
BLANK = Transcript(model="tones", live=True)


def run(reader, events, before_finish=lambda: None):
    """The transcript, the words that updates brought, and the notices."""
    with closing(Transcriber(reader)) as transcriber:
        given = [own for event in events for own in (transcriber.relay(event), *transcriber.news())]
        before_finish()
        given += transcriber.finish()
    words = [said for own in given if isinstance(own, Update) for said in own.words]
    notices = " ".join(own.text for own in given if isinstance(own, Notice))
    return BLANK.extended(*(own for own in given if isinstance(own, Transcript))), words, notices


def said(*starts_s, talker=1):
    words = [Utterance(talker=talker, start_s=at, end_s=at + 1, text=f"{at}.") for at in starts_s]
    return BLANK.model_copy(update={"utterances": words})


def take(keeper, events):
    for event in events:
        keeper.take(event)


def test_a_recogniser_that_was_held_up_catches_up_in_few_windows_and_loses_nothing():
    (reader := ToneReader()).may_answer.clear()
    transcript, words, _ = run(reader, updates(SCRIPTS, 38), threading.Timer(0.5, reader.may_answer.set).start)
    for talker, script in enumerate(SCRIPTS, 1):
        assert starts_in(transcript.utterances, talker) == pytest.approx(script, abs=0.02) == starts_in(words, talker)
    assert not transcript.missing and len(reader.orders) <= 5


def test_a_turn_is_cut_soon_after_its_end_or_within_it_and_from_the_revised_track():
    cutter, delays_s, clips = Cutter(), {}, []
    for update in updates(SCRIPTS, 38):
        if update.time_s == 4:
            louder = [own.model_copy(update={"audio": 2 * own.audio}) for own in list(updates(SCRIPTS, 38))[12].talkers]
            cutter.revise(Update(time_s=3.25, talkers=louder))
        for clip in cutter.advance(update):
            delays_s.setdefault(clip.talker, []).append(update.time_s - clip.span[0])
            clips.append(clip)
    assert max(delays_s[1]) < 14.5 and max(delays_s[2]) < 3.5 and clips[0].audio.max() == pytest.approx(0.2, abs=0.01)


def test_a_recogniser_that_hangs_holds_nothing_up_and_all_that_it_missed_is_listed(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_WAITING_S", 15)
    monkeypatch.setattr(live, "LAST_WORDS_S", 0.3)
    (reader := ToneReader()).may_answer.clear()
    transcript, words, notices = run(reader, updates(SCRIPTS, 38))
    assert not words and "skips the oldest" in notices and "not transcribed in time" in notices
    assert "roomears transcribe" in notices and "failed" not in notices
    for start_s in (at for script in SCRIPTS for at in script.values()):
        assert any(first <= start_s + 0.2 <= last for first, last in transcript.missing)


def test_updates_that_could_not_even_be_cut_are_missing_too(monkeypatch):
    monkeypatch.setattr(live, "_MOST_EVENTS", 4)
    may_cut, cut = threading.Event(), Transcriber._cut
    monkeypatch.setattr(Transcriber, "_cut", lambda self: may_cut.wait() and cut(self))
    transcript = run(ToneReader(), updates([{300: 0.2, 350: 3}], 5), may_cut.set)[0]
    assert (transcript.text_of(1), transcript.missing) == ("300.", [(1, 5)])


def test_a_recogniser_that_keeps_failing_is_given_up():
    reader = ToneReader(fails_at=range(100))
    transcript, _, notices = run(reader, updates([{300 + 50 * at: at} for at in range(5)], 6))
    assert len(reader.orders) == 3 and len(transcript.missing) == 5
    assert notices.count("started again") == 2 and notices.count("given up") == 1


def test_late_words_reach_the_part_in_which_they_were_said_and_none_from_while_it_was_off(tmp_path):
    events = list(updates([{200 + 50 * at: at for at in range(50)}], 50))
    with closing(Keeper(Keeping(tmp_path, part_s=10), None, pytest.fail)) as keeper:
        take(keeper, [BLANK, said(1), *events[:140], said(9.5, 12, 31)])  # the first part is sealed by now
        keeper.stop()
        take(keeper, events[140:160])
        keeper.start(keeper.open(False), lambda: 40 * 16000)
        take(keeper, [*events[160:], said(33, 34.5, 37, 39.5, 42)])
    parts = map(roomears.load_result, parts_in(tmp_path))
    found = {part.transcript.text_of(1): part.transcript for part in parts}
    assert set(found) == {"1. 9.5.", "12.", "", "31. 33.", "42."}
    assert [own.start_s for own in found["31. 33."].utterances + found["42."].utterances] == [1, 3, 2]
    assert (found["31. 33."].missing, found["42."].missing) == ([(4.5, 5)], [(0, 0.5)])
    assert (tmp_path / "result-transcript.txt").read_text() == "[00:00:01] Talker 1: 1.\n[00:00:09] Talker 1: 9.5.\n"


def test_a_part_has_its_words_while_it_is_recorded_and_its_merges_when_it_is_finished(tmp_path, tmp_path_factory):
    with closing(Keeper(Keeping(tmp_path), None, pytest.fail)) as keeper:
        take(keeper, [BLANK, *updates([{300: 1}, {900: 3}], 6), said(1), said(3, talker=2), said(4, talker=9)])
        keeper.set_edits(Edits().after(Merge(talker=2, into=1)))
        while not roomears.load_result(tmp_path).edits.steps:
            time.sleep(0.02)
        assert [own.talker for own in roomears.load_result(tmp_path).transcript.utterances] == [1, 2]
        with pytest.raises(roomears.InputError, match="recording into it"):
            roomears.transcribe(tmp_path, ToneReader())
        killed = shutil.copytree(
            tmp_path, tmp_path_factory.mktemp("killed") / "out", ignore=shutil.ignore_patterns(".*")
        )
    assert [own.text for own in roomears.transcribe(killed, ToneReader()).utterances] == ["300.", "900."]
    assert roomears.load_result(tmp_path).transcript.text_of(1) == "1. 3."
    assert (tmp_path / "result-transcript.srt").read_text().count("Talker 1") == 2


def test_only_a_client_that_asks_is_sent_the_key_for_words():
    audience = Audience()
    audience.admit(b"old", Subscribe(updates=True), 0)
    audience.admit(b"new", Subscribe(updates=True, words=True), 0)
    sent = audience.copies(Update(time_s=1, talkers=[], words=said(0).utterances), 0)
    assert {route: "words" in msgpack.unpackb(data[3:]) for route, data in sent} == {b"old": False, b"new": True}


@pytest.mark.parametrize("transcribes", [False, True])
def test_only_a_client_that_asks_is_told_whether_words_will_come(transcribes):
    audience = Audience(transcribes)
    audience.admit(b"old", Subscribe(), 0)
    audience.admit(b"new", Subscribe(words=True), 0)
    blanks = dict.fromkeys(["zero_utc_s", "lap_ms", "delay_ms"]) | {"ring": [], "nodes": [], "talkers": []}
    sent = audience.copies(Status(time_s=1, method="cacg", output="filter", **blanks), 0)
    told = {route: "transcribes" in msgpack.unpackb(data[3:]) for route, data in sent}
    assert told == {b"old": False, b"new": transcribes}


def test_words_reach_a_slow_client_and_the_folder_when_the_audio_has_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_STALLED_S", 0.1)
    monkeypatch.setattr(live, "MOST_WORDS", 1)
    monkeypatch.setattr(connection, "_MOST_UPDATES", 1)
    key, stop, out = make_key(tmp_path / "key"), threading.Event(), tmp_path / "out"
    with (
        closing(Transcriber(ToneReader())) as words,
        closing(
            CoordinatorDriver(None, Options(), key, Address("127.0.0.1", 0), Keeping(out), print, transcriber=words)
        ) as driver,
    ):
        (thread := threading.Thread(target=driver.run, args=[stop])).start()
        try:
            with roomears.connect(str(driver.address), key.path, words=True, wait_s=30) as client:
                driver._errands.do(lambda: driver._give(updates([{300: 0.2, 350: 1}], 1.5)))
                time.sleep(0.6)
                heard = []
                while len(heard) < 2:
                    heard += next(client).words
        finally:
            stop.set()
            thread.join()
    assert [own.text for own in heard] == ["300.", "350."] and roomears.load_result(out).transcript.utterances == heard

"""A running network, through the console's server."""

import io
import shutil
import signal
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile
from console_client import command, served, with_turns
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from roomears.common.manifest import read_manifest
from roomears.common.rig import load_rig
from roomears.common.states import read_states
from roomears.common.tape import Tape
from roomears.common.transcript import Transcript, Utterance
from roomears.common.updates import LiveTalker, NodeStatus, Status, Update
from roomears.console.library import Library
from roomears.console.live import Live
from roomears.console.turn_book import TurnBook
from roomears.coordinator.live.events import Overheard, Revision
from roomears.coordinator.options import Options
from roomears.dsp.activity import turns
from roomears.runtime.network.address import Address
from roomears.runtime.network.coordinator_driver import CoordinatorDriver, Keeping
from roomears.runtime.network.key import make_key

RATE = 16000


@pytest.fixture
def network(short_scene, tmp_path, monkeypatch):
    """A real driver that no node has joined. A test plays its events."""
    monkeypatch.setattr("roomears.runtime.live_folder.part.drawn", lambda *_: b"")  # a picture takes seconds
    live, out, key = Live(tmp_path / "out"), tmp_path / "out", make_key(tmp_path / "network.key")
    rig = load_rig(path := shutil.copy(short_scene.rig, tmp_path / "rig.toml"))
    with (
        served(Library(out, live=live)) as client,
        closing(
            CoordinatorDriver(rig, Options(), key, Address("127.0.0.1", 0), Keeping(out), print, live.watch)
        ) as driver,
    ):
        assert client.state()["phase"] == "starting" and "starting" in client.post("undo").json()["error"]
        live.attach(driver, path)
        yield live, driver, client


def talker(id, second, level):
    audio, speech = np.full(RATE, level, np.float32), [(second, second + 1)]
    return LiveTalker(id=id, speaking=True, start_s=second, audio=audio, speech=speech)


def play(live, seconds):
    for second in seconds:
        live.watch(Update(time_s=second + 1, talkers=[talker(1, second, second), talker(2, second, 100)]))
        live.watch(Overheard(second, {"n1": np.full(RATE, -second, np.float32)}))


def status(state):
    nodes = [NodeStatus(name="n1", state=state)]
    return Status(
        time_s=0, zero_utc_s=0, method="", output="", ring=[], lap_ms=None, delay_ms=None, nodes=nodes, talkers=[]
    )


def test_a_tab_is_sent_each_utterance_once_and_a_late_one_all_of_them(network):
    live, _, client = network
    first, second = (Utterance(talker=1, start_s=at, end_s=at + 1, text=f"at {at}") for at in (5, 2))
    assert not client.state()["can"]["words"] and client.get("/api/download/transcript.txt").status == 404
    with client.tab() as tab:
        assert tab.next("words")["utterances"] == []
        for said in first, second:
            live.watch(Transcript(utterances=[said], missing=[(said.end_s, said.end_s + 1)]))
            news = tab.next("words")
            assert (news["is_all"], news["utterances"]) == (False, [said.model_dump()])
    with client.tab() as tab:
        news = tab.next("words")
        assert (len(news["utterances"]), news["missing"]) == (2, [[3, 4], [6, 7]]) and tab.state["can"]["words"]


def test_the_last_seconds_of_audio_can_be_had_with_their_revisions(network):
    live, _, client = network
    play(live, range(30))
    live.watch(Revision(Update(time_s=29, talkers=[talker(1, 28, 0.5)])))
    rows = client.audio(["talker:1", "node:n1", "node:n2"], 27, 31)[:, ::RATE]
    assert rows.tolist() == [[27, 0.5, 29, 0], [-27, -28, -29, 0], [0] * 4]
    state = client.state()
    assert (state["audio_start_s"], state["audio_stop_s"]) == (14, 30)
    assert client.audio(["talker:1"], 14, 15).min() == 14 and not client.audio(["talker:1"], 1, 10).any()
    live.watch(status("muted"))
    assert not client.audio(["node:n1"], 27, 30).any()


def test_live_edits_join_tracks_and_turns_until_they_are_undone(network):
    live, driver, client = network
    play(live, range(3))
    for second in range(3):
        driver._keeper.take(Update(time_s=second + 1, talkers=[talker(1, second, second), talker(2, second, 100)]))
    with client.tab() as tab:
        tab.until(lambda _: tab.turns == {1: [[0, 3]], 2: [[0, 3]]})
        assert "no talker 9" in client.post("merge", talker=9, into=1).json()["error"]
        client.post("rename", talker=2, name="Ann"), client.post("merge", talker=2, into=1)
        tab.until(lambda _: tab.turns == {1: [[0, 3]]})
        assert [(own["id"], own["name"], own["merged"]) for own in client.state()["talkers"]] == [(1, "Ann", [2])]
        assert client.audio(["talker:1"], 2, 3).max() == 102 and driver.edits.owners == {2: 1}
        deadline_s = time.monotonic() + 30
        while not read_manifest(driver.keeping.path).talkers and time.monotonic() < deadline_s:
            time.sleep(0.02)
        track = client.get("/api/download/track", talker=1)
        assert track.headers.get_filename() == "Ann-1.wav" and soundfile.read(io.BytesIO(track.body))[0][RATE] == 101
        assert [line.split()[7] for line in client.get("/api/download/rttm").body.decode().splitlines()] == ["Ann"]
        client.post("undo")
        tab.until(lambda _: len(tab.turns) == 2)
        assert client.audio(["talker:1"], 2, 3).max() == 2


def test_recording_muting_and_the_rig_reach_the_driver(network, tmp_path):
    _, driver, client = network
    assert client.state()["recording"]["on"]
    client.post("record", on=False)
    assert not driver.keeping.is_on and not client.state()["recording"]["on"]
    client.post("record", on=True, raw=True)
    assert client.state()["recording"] == {"on": True, "raw": True, "path": str(driver.keeping.path), "reason": ""}
    client.post("mute", node="n2", muted=True)
    assert client.state()["notices"][-1]["text"] == "Node n2 is muted."
    assert "no node named" in client.post("mute", node="n9", muted=True).json()["error"]
    client.post("rig", poses={"n1": {"position": [1, 1, 1], "yaw_deg": 5}})
    assert driver.rig.nodes[0].position == load_rig(tmp_path / "rig.toml").nodes[0].position == (1, 1, 1)


def test_a_stalled_tab_holds_up_nothing_and_then_skips_to_now(network, short_result):
    live, _, client = network
    glimpse = next(own for own in read_states(short_result / "result-states.msgpack") if own.start_s > 2).unpacked()
    steps = 40
    with client.tab() as stalled, client.tab() as quick:
        for tab in (stalled, quick):
            tab.wish(node_maps=True, compare=True, trails=False, last_s=1)
        for second in range(steps):
            live.watch(glimpse.shifted(second - glimpse.start_s))
            play(live, [second])
            maps = quick.until(lambda news, now=second + 1: news["type"] == "maps" and news["span_s"][1] == now)
            assert maps["spots"]
        stale = 0
        while stalled.next("maps")["span_s"][1] < steps:
            stale += 1
        assert stale < steps * 0.75


@given(st.lists(st.tuples(st.integers(-30, 60), st.integers(0, 50)), max_size=12), st.integers(-30, 100))
def test_a_tape_holds_what_was_last_written(writes, start):
    own, whole, end = Tape(32), np.zeros(300, np.float32), -32
    for number, (at, length) in enumerate(writes):
        whole[100 + at :][:length] = audio = np.arange(length, dtype=np.float32) + 100 * number + 1
        own.write(at, audio)
        end = max(end, at + length)
    whole[: 100 + end - 32] = 0
    own.add_to(read := np.zeros(50, np.float32), start)
    np.testing.assert_array_equal(read, whole[100 + start :][:50])


@given(st.integers(0, 2**32 - 1), st.sampled_from([{}, {2: 1}]))
def test_a_page_that_follows_the_changes_has_all_the_turns(seed, owners):
    dice, book, page, mark, longest = np.random.default_rng(seed), TurnBook(), {}, None, 0
    speaks = dice.random((2, 240)) < 0.3
    for second in range(speaks.shape[1]):
        again = max(second - int(dice.integers(14)), 0)
        speaks[:, again] = dice.random(2) < 0.3
        for id, at in [(id, at) for id in (1, 2) for at in (second, again)]:
            book.note(LiveTalker(id=id, start_s=at, speech=[(at, at + 1)] * int(speaks[id - 1, at])), RATE)
        book.reach((second + 1) * RATE)
        if dice.random() < 0.3 or second == 239:
            news, mark = book.turns(mark, owners)
            page = with_turns(page, news.model_dump())
            longest = max([longest, *(len(own.turns) for own in news.talkers)])
    heard = np.zeros((2, 240), bool)
    for id in (1, 2):
        for start, stop in turns([(at, at + 1) for at in np.flatnonzero(speaks[id - 1])]):
            heard[owners.get(id, id) - 1, start:stop] = True
    edges = [np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2).tolist() for row in heard]
    assert page == {id: own for id, own in enumerate(edges, 1) if own}
    assert longest < 25


def test_under_json_the_address_goes_to_stderr_and_the_page_hears_of_the_end(tmp_path):
    private = ["--key", tmp_path / "network.key", "--bind", "127.0.0.1", "--port", 0]
    arguments = "coordinator", "--out", tmp_path / "out", "--json", *private
    with command(*arguments, announces_on="stderr") as (process, client), client.tab() as tab:
        state = tab.state_when(lambda state: state["phase"] == "waiting")
        assert state["rig_path"] == str(tmp_path / "out" / "rig.toml") and tab.wish()["floor"] is None
        process.send_signal(signal.SIGINT)
        state = tab.state_when(lambda state: state["phase"] == "ended")
        assert f"roomears view {tmp_path / 'out'}" in state["message"] and not state["recording"]["on"]
        assert process.communicate(timeout=30)[0] == "" and process.returncode == 0


def test_a_simulation_is_heard_and_spoiled_and_its_microphones_line_up_afterwards(short_scene, tmp_path):
    with command("simulate", short_scene.rig, "--out", tmp_path, "--record") as (process, client), client.tab() as tab:
        state = tab.state_when(lambda state: state["talkers"] and state["audio_stop_s"] > 3)
        assert tab.wish()["spots"] and client.audio([f"talker:{state['talkers'][0]['id']}"], 0, 3).any()
        overheard = client.audio(["node:n1", "node:n2", "node:n3"], 2, 3)
        link = {"loss_percent": 1, "delay_ms": 20, "jitter_ms": 5}
        client.post("sabotage", node="n2", act="spoil", link=link), client.post("sabotage", node="n3", act="kill")
        second, third = (node["simulated"] for node in client.state()["nodes"][1:])
        assert second == {"is_running": True, "is_cut": False, "link": link} and not third["is_running"]
        tab.state_when(lambda state: state["nodes"][2]["state"] == "down")
        tab.state_when(lambda state: state["phase"] == "ended")
        assert process.wait(30) == 0
    with served(Library(tmp_path)) as client:
        assert all(node["audible"] for node in client.state()["nodes"])
        for kept, heard in zip(client.audio(["node:n1", "node:n2", "node:n3"], 2, 3), overheard, strict=True):
            likeness = correlate(kept, heard) / np.linalg.norm(kept) / np.linalg.norm(heard)
            assert likeness.max() > 0.8 and abs(likeness.argmax() + 1 - RATE) < RATE * 0.02

"""A finished result, through the console's server."""

import io
import json
import math
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
from console_client import brightness_at, command, served, values
from hypothesis import given
from hypothesis import strategies as st

from roomears.common.errors import InputError
from roomears.common.manifest import read_manifest
from roomears.common.rig import load_rig
from roomears.common.rig_file import Pose, moved, save_layout
from roomears.console import atlas
from roomears.console.downloads import track_file_name
from roomears.console.library import Library
from roomears.console.rasters import spectrogram

FORMAT_1 = Path(__file__).parents[1] / "files" / "format-1"


def rewrite(folder, **changes):
    (folder / "result.json").write_text(json.dumps(json.loads((folder / "result.json").read_text()) | changes))


def test_the_map_glows_where_the_talkers_are(client, short_scene, folder):
    with client.tab() as tab:
        maps = tab.wish()
        assert tab.turns == {own.id: list(map(list, own.segments)) for own in read_manifest(folder).talkers}
        assert tab.state["room_size"] == list(short_scene.scenario.room.size)
    for true in short_scene.scenario.talkers:
        spot = min(maps["spots"], key=lambda own: math.dist(own["place"], true.position[:2]))
        assert math.dist(spot["place"], true.position[:2]) < 0.4
        assert all(math.dist(step[1:], true.position[:2]) < 0.4 for step in spot["trail"]), "a walk that never was"
        assert brightness_at(maps, true.position) > 0.5
    assert sum(bool(spot["trail"]) for spot in maps["spots"]) >= 2  # the third's glow is long, along one node's rays
    assert values(maps["floor"]).mean() < 25


def test_each_choice_changes_the_map(client):
    with client.tab() as tab:
        plain = tab.wish()
        for wish in [
            {"fusion": {"weights": {"n1": 0}}},
            {"fusion": {"rule": "sum"}},
            {"fusion": {"band_hz": [500, 1500]}},
            {"fusion": {"height_m": 2.4}},
            {"span_s": [1, 2]},
            {"draft": {"poses": {"n1": {"position": [1, 1, 1], "yaw_deg": 0}}}},
        ]:
            assert np.abs(values(tab.wish(**wish)["floor"]) - values(plain["floor"]).astype(int)).max() > 30, wish
        assert tab.wish(draft={"room_size": [8, 7, 3]})["x_m"] == pytest.approx([0, 8])
        assert tab.wish(span_s=[100, 101])["is_silent"]
        rich = tab.wish(node_maps=True, bearing_maps=True, compare=True)
        assert rich["rules"]["joint"] == plain["floor"]
        assert rich["rules"]["product"] == tab.wish(fusion={"rule": "product"})["floor"]
        assert list(rich["node_maps"]) == list(rich["bearing_maps"]) == ["n1", "n2", "n3"]


def test_calibrating_places_the_node_that_the_rig_lacks(short_scene, folder):
    typed, true = load_rig(short_scene.rig), short_scene.scenario.nodes[2]
    save_layout(path := folder / "rig.toml", moved(typed, {"n3": Pose()}))
    with served(Library(folder, path)) as client:
        pose = client.post("calibrate").json()["layout"]["poses"]["n3"]
    assert math.dist(pose["position"][:2], true.position[:2]) < 0.3
    assert abs((pose["yaw_deg"] - true.yaw_deg + 180) % 360 - 180) < 6
    assert load_rig(path).nodes[2].position is None


def test_tabs_that_wish_alike_share_a_map(client, monkeypatch):
    made, fuse = [], atlas.fuse
    monkeypatch.setattr(atlas, "fuse", lambda *given, **more: made.append(1) or fuse(*given, **more))
    with client.tab() as one, client.tab() as other:
        assert one.next("turns") and not made
        assert one.wish()["floor"] == other.wish()["floor"]
    assert len(made) == 1


def test_audio_is_each_sources_own_with_silence_past_its_ends(client, folder):
    node = read_manifest(folder).microphone.node
    rows = client.audio(["talker:2", f"node:{node}", "talker:1"], -1, 9)
    for row, name in zip(rows, ["talker-2.wav", "result-microphone.flac", "talker-1.wav"], strict=True):
        whole = soundfile.read(folder / name, dtype="float32")[0]
        np.testing.assert_array_equal(row, np.pad(whole, (16000, 9 * 16000 - len(whole))))
    np.testing.assert_array_equal(client.audio(["talker:2"], 2.5, 3)[0], rows[0, 56000:64000])
    picture = values(
        client.get("/api/spectrogram", source="talker:1", start_s=0, stop_s=20, columns=100).json()["raster"]
    )
    assert picture.shape == (256, 100) and picture[:, :25].max() > 128 and not picture[:, 50:].any()


@pytest.mark.parametrize("seconds", [0.01, 10, 3600])
def test_a_spectrogram_puts_a_tone_at_its_frequency_and_level(seconds):
    asked = []

    def tone(start, stop):
        asked.append(stop - start)
        return (0.01 * np.sin(2 * np.pi * 1000 / 16000 * np.arange(start, stop))).astype(np.float32)

    found = spectrogram(tone, (5, 5 + seconds), 200)
    rows = values(found.raster.model_dump())
    assert set(rows.argmax(axis=0) * found.top_hz / len(rows)) == {1000}
    assert np.interp(rows.max(axis=0), [0, 255], found.range_db) == pytest.approx(-40, abs=0.3)
    assert sum(asked) < 200 * 16000


def test_edits_reach_other_tabs_the_exports_and_can_be_undone(client, folder):
    rewrite(folder, picture=None)  # drawing it again takes seconds
    tracks, name = client.audio(["talker:1", "talker:2"], 1, 3), 'Zoë "<b>/..'
    with client.tab() as tab:
        assert {spot["id"] for spot in tab.wish()["spots"]} == {1, 2, 3}
        assert client.post("rename", talker=1, name=name).status == client.post("merge", talker=2, into=1).status == 200
        tab.until(lambda news: news["type"] == "maps" and {spot["id"] for spot in news["spots"]} == {1, 3})
        state = tab.state_when(lambda state: len(state["talkers"]) == 2)
        assert (state["talkers"][0]["name"], state["talkers"][0]["merged"]) == (name, [2])
        assert state["can"]["undo"] == f"Merge talker 2 into {name}"
        np.testing.assert_allclose(client.audio(["talker:1"], 1, 3)[0], tracks.sum(axis=0), atol=1e-6)
        track = client.get("/api/download/track", talker=1)
        assert track.body == (folder / "talker-1.wav").read_bytes()
        assert (
            track.headers.get_filename() == "Zo_-b-1.wav" and "Zo%C3%AB-b-1.wav" in track.headers["Content-Disposition"]
        )
        assert "Zoë" in client.get("/api/download/rttm").body.decode()
        assert client.get("/api/download/result").json()["talkers"][0]["name"] == name
        assert name in np.load(io.BytesIO(client.get("/api/download/map.npz").body))["talker_names"]
        assert client.post("undo").status == client.post("undo").status == 200
        assert "no edit" in client.post("undo").json()["error"]
        tab.until(lambda _: set(tab.turns) == {1, 2, 3} and not tab.state["can"]["undo"])
    np.testing.assert_array_equal(client.audio(["talker:1", "talker:2"], 1, 3), tracks)


@given(st.lists(st.integers(0, 0x2FFF) | st.integers(0, 127)).map(lambda codes: "".join(map(chr, codes))))
def test_any_name_makes_a_safe_file_name(name):
    made = track_file_name(7, name)
    assert re.fullmatch(r"[^\W_][\w-]*-7\.wav", made) and len(made.encode()) < 255


def test_exported_maps_have_the_present_settings(client):
    wish = {"fusion": {"rule": "sum", "weights": {"n2": 0}}, "span_s": [1, 4]}
    with client.tab() as tab:
        shown = values(tab.wish(**wish)["floor"])
    saved = np.load(io.BytesIO(client.get("/api/download/map.npz", wish=json.dumps(wish)).body))
    np.testing.assert_allclose(saved["likelihood"] * 255, shown, atol=0.51)
    assert saved["likelihood"].shape == (len(saved["y_m"]), len(saved["x_m"]))
    assert client.get("/api/download/map.png", wish=json.dumps(wish)).body.startswith(b"\x89PNG")


def test_a_saved_rig_keeps_its_comments_and_loads_again(folder, short_scene, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f"# measured with a tape\n{short_scene.rig.read_text()}")
    pose = {"position": [1.0, 2.0, 1.25], "yaw_deg": 45.0}
    with served(Library(folder, path)) as client:
        assert client.state()["notices"] == []
        assert str(path) in client.post("rig", poses={"n2": pose}, room_size=[7, 6, 3]).json()["message"]
        (tmp_path / "copy.toml").write_bytes(client.get("/api/download/rig").body)
    assert path.read_text().startswith("# measured with a tape\n") and load_rig(path).nodes[1].file
    assert "file" not in (tmp_path / "copy.toml").read_text()
    for rig in (load_rig(path), load_rig(tmp_path / "copy.toml")):
        assert (rig.room.size, rig.nodes[1].position, rig.nodes[1].yaw_deg) == ((7, 6, 3), (1, 2, 1.25), 45)
    with served(Library(folder, path)) as client:
        state = client.state()
        assert pose.items() <= state["nodes"][1].items() and "Separate again" in state["notices"][0]["text"]


def test_a_result_without_states_shows_its_stored_map(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    with served(Library(folder)) as client, client.tab() as tab:
        maps = tab.wish(fusion={"rule": "sum"})
        assert maps["is_fixed"] and not tab.state["can"]["fuse"] and "no states" in tab.state["can"]["why_no_fusion"]
        np.testing.assert_allclose(
            values(maps["floor"]), np.load(folder / "result-maps.npz")["likelihood"] * 255, atol=0.51
        )
        assert client.audio(["talker:1"], 0, 1).any() and client.get("/api/download/map.npz").status == 200
    rewrite(folder, rig=None, maps=None, duration_s=None)
    with served(Library(folder, folder / "rig.toml")) as client, client.tab() as tab:
        assert tab.wish()["floor"] is None and "rig" in tab.state["can"]["why_no_fusion"]
        assert len(tab.state["nodes"]) == len(tab.turns) == 2 and tab.state["time_s"] > 0
        assert "no map" in client.get("/api/download/map.png").json()["error"]
        assert client.post("rig", poses={"n2": {"position": [1, 1, 1]}}).status == 200


def test_damaged_states_leave_the_stored_map(folder):
    (folder / "result-states.msgpack").write_bytes(b"\x93junk")
    with served(Library(folder)) as client, client.tab() as tab:
        assert tab.wish()["is_fixed"]
        tab.state_when(lambda state: "damaged" in state["can"]["why_no_fusion"])


def test_each_part_of_a_live_folder_opens(folder, short_result):
    later = shutil.copytree(short_result, folder / "2027-01-15T09-00-00Z")
    rewrite(later, unfinished=True, zero_utc="2027-01-15T09:00:00Z", talkers=[], duration_s=2.0)
    (folder / "2027-01-15T10-00-00Z").mkdir()
    (folder / "2027-01-15T10-00-00Z" / "result.json").write_text("{")
    with served(Library(folder)) as client, client.tab(part=1) as tab:
        assert [(own["id"], own["unfinished"]) for own in client.state()["parts"]] == [
            (0, False),
            (1, True),
            (2, False),
        ]
        assert len(client.state()["talkers"]) == 3 and "damaged" in client.state(part=2)["error"]
        state = tab.next("state")
        assert (state["part"], state["phase"], state["can"]["edit"], state["talkers"]) == (1, "unfinished", False, [])
        rewrite(later, duration_s=3.0)
        tab.state_when(lambda state: state["time_s"] == 3)
    (folder / "result.json").unlink()
    assert Library(folder).home.subject.state().title == later.name
    with pytest.raises(InputError, match=r"result\.json"):
        Library(folder / "nowhere")


def test_view_loads_little_and_serves_until_ctrl_c(folder):
    with command("view", folder) as (process, client), client.tab() as tab:
        assert tab.wish()["floor"]
        if (loaded := Path(f"/proc/{process.pid}/maps")).exists():
            assert set(re.findall("numpy|numba|matplotlib", loaded.read_text())) == {"numpy"}
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == "" and process.returncode == 0

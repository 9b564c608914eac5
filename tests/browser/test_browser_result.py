"""The page on a saved result, served by `roomears view`."""

import json
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from browser_console import centre
from browser_rooms import COMMENT, SEATS, best_match, eventually, render_room, serving
from playwright.sync_api import expect

from roomears import separate
from roomears.common.rig import load_rig
from roomears.common.transcript import Transcript, Utterance
from roomears.dsp.units import RATE

FIRST, SECOND = SEATS.values()
TURNS = [[[0.3, 9]], [[3, 13.5]]]
TOKEN = "a" * 16
MARKUP = '<img src=x onerror="alert(1)"> & <b>'


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return render_room(tmp_path_factory.mktemp("room"), 14, TURNS)


@pytest.fixture(scope="module")
def folder(scene):
    result = separate(scene.rig)
    said = [Utterance(talker=1, start_s=1, end_s=4, text=MARKUP), Utterance(talker=2, start_s=6, end_s=9, text="Soup")]
    result.transcript = Transcript(utterances=said)
    result.save(scene.folder / "result")
    return scene.folder / "result"


@pytest.fixture(scope="module")
def address(run, scene, folder):
    rig = shutil.copy(scene.rig, scene.folder / "edited.toml")
    return run.enter_context(serving(scene.folder / "view.log", "view", folder, "--rig", rig, token=TOKEN))


@pytest.fixture
def console(visit, address):
    console = visit(address)
    expect(console.map).to_be_visible()
    return console


def test_talkers_and_their_glow_are_drawn_where_they_sat_at_any_zoom(console):
    width = console.walls()["width"]
    for _ in range(2):
        assert {console.talker_at(seat, 0.25) for seat in (FIRST, SECOND)} == {1, 2}
        assert min(console.glow(FIRST), console.glow(SECOND)) > 0.9
        assert console.glow((FIRST[0], 5 - FIRST[1])) < 0.4
        console.button("Zoom in").click()
        eventually(lambda: console.walls()["width"] > 1.3 * width)


def test_the_map_follows_the_cursor_and_a_dragged_span(console):
    lanes = console.page.locator(".lanes").bounding_box()
    ruler_y, lanes_y = centre(console.page.get_by_role("slider", name="Time"))[1], lanes["y"] + 5

    def x_of(seconds):
        return lanes["x"] + lanes["width"] * seconds / 14

    console.drag((x_of(5), ruler_y), (x_of(12), ruler_y))
    console.lights_only(SECOND, FIRST)
    console.drag((x_of(0.5), lanes_y), (x_of(2.5), lanes_y))
    console.lights_only(FIRST, SECOND)

    bar = console.page.get_by_role("img", name=f"Talker {console.talker_at(SECOND, 0.25)} has").locator("path")
    drawn = bar.bounding_box()
    assert [drawn["x"], drawn["x"] + drawn["width"]] == pytest.approx([x_of(3), x_of(13.5)], abs=x_of(0.6) - x_of(0))


def test_leaving_nodes_out_changes_the_map_and_its_export(console):
    behind_first = (2.5, 4.2)  # as the desk sees it
    console.open_tab("Fusion")
    before = console.picture()
    assert console.glow(behind_first) < 0.4

    for name in ("shelf", "door"):
        console.page.get_by_label(f"Include {name}").uncheck()
    eventually(lambda: console.glow(behind_first) > 0.9)
    with np.load(console.download("Export NPZ")) as saved:
        column, row = (np.abs(saved[axis] - at).argmin() for axis, at in zip(("x_m", "y_m"), behind_first, strict=True))
        assert saved["likelihood"][row, column] > 0.3
    assert console.download("Export PNG").read_bytes().startswith(b"\x89PNG")

    console.button("Reset").click()
    eventually(lambda: console.picture() == before)
    console.button("Side by side").click()
    expect(console.page.locator(".compare canvas")).to_have_count(3)
    console.page.get_by_role("button", name="Sum map").click()
    eventually(lambda: console.glow(behind_first) > 0.9)


def test_a_click_plays_that_talker_alone_and_the_microphone_comes_in_at_the_same_instant(console, scene):
    talker = console.talker_at(SECOND, 0.25)
    console.page.mouse.click(*console.pixel(SECOND))
    eventually(lambda: console.heard(0.1).any())
    console.play_for(1.5)
    track, track_clock_s = console.heard(1.2), console.sound_clock_s()
    fit, track_end = best_match(track, scene.image(1))
    assert fit > 0.85
    assert best_match(track, scene.image(0))[0] < 0.4
    expect(console.page.locator(".hearing")).to_have_text(f"Talker {talker}")

    with console.page.expect_response(re.compile("audio.*source=node")):
        console.page.get_by_label("Raw microphone", exact=True).check()
    console.play_for(1.2)
    raw = console.heard(0.8)
    fit, raw_end = best_match(raw, scene.mixture())
    assert fit > 0.95
    assert (raw_end - track_end) / RATE == pytest.approx(console.sound_clock_s() - track_clock_s, abs=0.02)

    console.button("Spectrogram").click()
    expect(console.page.get_by_role("img", name="Spectrogram: Microphone at").locator("canvas")).to_be_visible()


def test_muting_one_talker_leaves_the_other(console, scene):
    console.button(f"Mute Talker {console.talker_at(SECOND, 0.25)}").click()
    console.page.locator(".lanes").click(
        position={"x": console.page.locator(".lanes").bounding_box()["width"] * 0.3, "y": 5}
    )
    console.button("Play").click()
    eventually(lambda: console.heard(0.1).any())
    console.play_for(1.2)
    assert best_match(console.heard(1), scene.image(0))[0] > 0.85


def test_names_stay_text_and_edits_reach_the_exports_until_undone(console):
    def exported():
        return [
            talker.get("name") or "" for talker in json.loads(console.download("Download JSON").read_text())["talkers"]
        ]

    def speakers():
        return {line.split()[7] for line in console.download("Download RTTM").read_text().splitlines()}

    def track(name):
        return soundfile.read(console.download(f"Download the track of {name}"))[0]

    names, both = speakers(), track("Talker 1") + track("Talker 2")
    console.button("Rename or merge Talker 1").click()
    console.page.get_by_role("textbox", name="Name").fill(MARKUP)
    console.page.keyboard.press("Enter")
    expect(console.page.locator(".names .lane").first).to_contain_text(MARKUP)
    expect(console.page.locator("img, b")).to_have_count(0)
    assert exported() == [MARKUP, ""]

    console.button("Rename or merge Talker 2").click()
    console.page.get_by_label("Same person as").select_option(label=MARKUP)
    console.button("Merge").click()
    expect(console.page.locator(".plan .talker")).to_have_count(1)
    expect(console.page.locator(".lanes .lane")).to_have_text([f"{MARKUP}Soup"])
    assert len(speakers()) == 1
    assert np.corrcoef(track(MARKUP), both)[0, 1] > 0.99

    console.page.get_by_role("button", name="Undo").click()
    expect(console.page.locator(".plan .talker")).to_have_count(2)
    console.page.keyboard.press("Control+z")
    expect(console.button("Hear Talker 1")).to_be_visible()
    assert (exported(), speakers()) == (["", ""], names)


def test_the_words_lie_under_their_turns_and_lead_to_their_moment(console):
    page, lanes = console.page, console.page.locator(".lanes").bounding_box()
    expect(page.locator(".lanes .lane")).to_have_text([MARKUP, "Soup"])
    left = page.locator(".lanes").get_by_text("Soup").bounding_box()["x"]
    assert (left - lanes["x"]) / lanes["width"] == pytest.approx(6 / 14, abs=0.02)

    console.open_tab("Words")
    lines = page.get_by_role("list", name="Transcript").get_by_role("button")
    expect(lines).to_have_text([f"0:01{MARKUP}", "0:06Soup"])
    page.get_by_label("Find words").fill("soup")
    lines.click()
    expect(page.get_by_role("slider", name="Time")).to_have_attribute("aria-valuenow", "6")
    assert "<v Talker 2>Soup" in console.download("Download WebVTT").read_text()


def test_it_works_by_keyboard_alone(console):
    page, press = console.page, console.page.keyboard.press
    press("?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()
    press("Escape")
    for key in ("Shift+ArrowRight", "ArrowRight", "ArrowRight"):
        press(key)
    expect(page.get_by_role("slider", name="Time")).to_have_attribute("aria-valuenow", "12")
    console.lights_only(SECOND, FIRST)

    press("f")
    expect(page.get_by_role("tab", name="Fusion")).to_have_attribute("aria-selected", "true")
    for _ in range(8):
        press("Tab")
        if (focused := page.locator(":focus").get_attribute("aria-label") or "").startswith("Hear Talker 1"):
            break
    assert focused.startswith("Hear Talker 1")
    press("Enter")
    expect(console.button("Pause")).to_be_visible()
    expect(page.locator(".hearing")).to_have_text("Talker 1")


@pytest.mark.thorough
def test_a_phone_shows_every_panel_in_either_theme_and_a_finger_drags_a_node(visit, address):
    console = visit(
        address, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True, color_scheme="dark"
    )
    body = console.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(12, 15, 22)")
    console.button("Light theme").tap()
    console.page.reload()
    expect(body).to_have_css("background-color", "rgb(241, 243, 247)")
    assert eventually(lambda: console.talker_at(FIRST, 0.25))
    for name in ("Talkers", "Words", "Fusion", "Health", "Set-up"):
        console.page.get_by_role("tab", name=name).tap()
        expect(console.page.get_by_role("tabpanel", name=name)).to_be_visible()
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 360

    console.page.evaluate("scrollTo(0, 0)")
    shelf = console.page.get_by_role("button", name="Node shelf").locator(".case")
    console.swipe(centre(shelf), console.pixel((5, 4.8)))
    eventually(lambda: centre(shelf) == pytest.approx(console.pixel((5, 4.8)), abs=3))


def test_no_token_and_another_site_are_refused(visit, address, tmp_path):
    # In a tab of its own, since the browser's request for an icon is refused later, when the shared tab has moved on.
    bare = visit(address.partition("?")[0], allowed=["401"], reduced_motion="reduce")
    expect(bare.page.locator("body")).to_contain_text("needs the token")

    (tmp_path / "index.html").write_text("<!doctype html><link rel=icon href=data:,>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        foreign = visit(f"http://127.0.0.1:{site.server_port}/", allowed=["Unexpected response code: 403"])
        site.shutdown()
    opens = """url => new Promise((tell) =>
        Object.assign(new WebSocket(url), { onopen: () => tell(true), onerror: () => tell(false) }))"""
    socket = address.replace("http", "ws").replace("/?", "/api/socket?")
    assert not foreign.page.evaluate(opens, socket)
    assert visit(address).page.evaluate(opens, socket)


def test_a_moved_node_changes_the_map_and_the_saved_rig_loads_again(console, scene):
    page, path = console.page, scene.folder / "edited.toml"
    console.open_tab("Set-up")
    before = console.picture()
    desk = page.get_by_role("button", name="Node desk")
    console.drag(centre(desk.locator(".case")), console.pixel((1.5, 0.8)))
    eventually(lambda: console.picture() != before)
    console.button("Revert").click()
    eventually(lambda: console.picture() == before)

    console.drag(centre(desk.locator(".case")), console.pixel((1.5, 0.8)))
    desk.press("ArrowRight")
    console.drag(centre(page.locator(".knob").first), console.pixel((1.6, 2.0)))
    page.get_by_label("Height, m").fill("3.1")
    page.keyboard.press("Enter")
    console.button("Save rig").click()
    expect(page.get_by_text("Saved the rig")).to_be_visible()

    rig = load_rig(path)
    assert rig.nodes[0].position == pytest.approx((1.6, 0.8, 1.1), abs=0.04)
    assert rig.nodes[0].yaw_deg == pytest.approx(90, abs=3)
    assert rig.room.size[2] == 3.1
    assert COMMENT in path.read_text()
    page.reload()
    assert centre(page.locator(".node .case").first) == pytest.approx(console.pixel((1.6, 0.8)), abs=5)
    shutil.copy(scene.rig, path)
    eventually(lambda: console.picture() == before)


@pytest.mark.thorough
def test_calibrating_from_two_places_is_refused_with_advice(visit, address):
    console = visit(address, allowed=["400"])
    console.open_tab("Set-up")
    console.button("Calibrate").click()
    expect(console.page.get_by_text("Speak from more places")).to_be_visible()


def test_it_reconnects_shows_directions_until_nodes_are_placed_and_knows_a_stale_token(
    visit, address, run, scene, folder
):
    """Last, since it stops the server that the others share."""
    unplaced, log = scene.folder / "unplaced.toml", scene.folder / "again.log"
    unplaced.write_text(re.sub(r"(?m)^position.*\n", "", scene.rig.read_text()))
    console = visit(address, allowed=["ERR_CONNECTION", "401"])
    page, port = console.page, urlsplit(address).port
    expect(console.map).to_be_visible()
    run.close()
    expect(page.get_by_role("alert")).to_contain_text("Disconnected")

    with serving(log, "view", folder, "--rig", unplaced, port=port, token=TOKEN):
        expect(page.locator(".lobes")).to_have_count(3)
        expect(page.get_by_role("alert")).to_be_empty()
        console.button("Place the nodes").click()
        for name in ("desk", "shelf"):
            console.button(f"Place {name}").click()
        expect(console.map).to_be_visible()
        console.button("Revert").click()

    with serving(log, "view", folder, port=port):
        expect(page.get_by_role("alert")).to_contain_text("token in this address was refused")

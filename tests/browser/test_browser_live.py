"""The page on a running `roomears simulate`."""

import re

import pytest
from browser_rooms import SEATS, best_match, eventually, render_room, serving
from playwright.sync_api import expect

from roomears.dsp.units import RATE

FIRST, SECOND = SEATS.values()
SECONDS = 180  # far more than the tests need, so that a busy machine does not run out


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return render_room(tmp_path_factory.mktemp("room"), SECONDS, [[[0.5, SECONDS]], [[3, SECONDS]]])


@pytest.fixture(scope="module")
def address(run, scene):
    return run.enter_context(serving(scene.folder / "log", "simulate", scene.rig, "--out", scene.folder / "live"))


@pytest.fixture
def console(visit, address):
    console = visit(address, allowed=["ERR_CONNECTION"])
    expect(console.page.locator(".plan .talker").first).to_be_visible(timeout=1000 * SECONDS)
    return console


def test_talkers_are_drawn_where_they_sit_and_a_click_plays_that_one(console, scene):
    eventually(lambda: console.talker_at(FIRST, 0.3) and console.glow(FIRST) > 0.9)
    talker = eventually(lambda: console.talker_at(SECOND, 0.3))
    console.button(f"Hear Talker {talker}").click()

    def is_theirs_alone():
        heard = console.heard(0.8)
        now_s = sum(
            int(part) * unit
            for part, unit in zip(console.page.locator(".time").inner_text().split(":"), (60, 1), strict=True)
        )
        span = max(now_s - 6, 0) * RATE, (now_s + 2) * RATE
        return best_match(heard, scene.image(1, *span))[0] > 0.8 and best_match(heard, scene.image(0, *span))[0] < 0.5

    eventually(is_theirs_alone)


def test_the_header_says_whether_the_room_is_recorded_even_beside_an_earlier_part(console, scene):
    page, badge = console.page, console.page.locator(".recording")
    expect(badge).to_have_text("Recording")
    badge.click()
    console.button("Stop recording").click()
    expect(badge).to_have_text("Not recording")
    page.get_by_label("Also keep the raw microphones").check()
    console.button("Start recording").click()
    expect(badge).to_have_text("Recording, with raw microphones")
    expect(page).to_have_title(re.compile("^● Recording"))

    page.get_by_label("Recording to show").select_option(index=1)
    expect(page.locator(".header")).to_contain_text("Saved result")
    expect(badge).to_have_text("Recording, with raw microphones")
    page.get_by_label("Recording to show").select_option(label="The room now")
    expect(console.button("Listen")).to_be_visible()


def test_a_killed_node_shows_as_down_and_leaves_the_ring_until_it_is_revived(console):
    page = console.page
    card, ring = page.get_by_role("listitem", name="door"), page.get_by_role("img", name="The ring goes")
    console.open_tab("Set-up")
    console.button("Kill: door").click()
    expect(page.get_by_role("button", name="Node door, down")).to_be_visible()
    console.open_tab("Health")
    expect(card).to_contain_text("Down")
    expect(card).to_contain_text("Revive it")
    expect(ring).not_to_contain_text("door")

    console.open_tab("Set-up")
    console.button("Revive: door").click()
    console.open_tab("Health")
    expect(ring).to_contain_text("door")
    console.button("Mute door").click()
    expect(page.get_by_role("img", name="Node door, muted")).to_be_visible()


def test_the_page_says_when_the_run_has_ended(console, run):
    """Last, since it stops the network that the others share."""
    run.close()
    expect(console.page.get_by_role("alert")).to_contain_text("The run has ended")
    expect(console.page.locator(".recording")).to_have_text("Not recording")

import json
import math
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from capture.virtual_sound import virtual_sound
from chirp_scenes import QUICK, error_db, heard
from scipy.signal import fftconvolve
from typer.testing import CliRunner

from roomears.cli import measure_report
from roomears.cli.app import app
from roomears.common.errors import InputError
from roomears.common.measured_room import LEAD, load_measured_room
from roomears.common.result import NodeClock, Result, Talker
from roomears.common.rig import load_rig
from roomears.common.track import Track
from roomears.dsp import chirp
from roomears.dsp.units import RATE, SOUND_SPEED
from roomears.sim import load_scenario, load_scene, render, score
from roomears.sim.acoustics import Acoustics
from roomears.sim.sources import Speech

RIG = """\
[room]
size = [4, 3, 2.5]

[[node]]
name = "desk"
file = "desk.wav"
position = [1, 1, 1]
yaw_deg = 0
array = "line-2-spacing-10cm"

[[node]]
name = "phone"
file = "phone.wav"
position = [3.2, 2.4, 1.2]
mics = [[0, 0, 0]]
"""
MICS = np.array([[0.95, 1, 1], [1.05, 1, 1], [3.2, 2.4, 1.2]])
PLACES = {"sofa": (2, 2.2, 1.3), "door": (3, 0.6, 1.6)}
BOTH = "--place sofa --at 2,2.2,1.3 --place door --at 3,0.6,1.6"


def roomears(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).output


@pytest.fixture(scope="module", autouse=True)
def _short_chirps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chirp, "Chirp", lambda: QUICK)
        yield


@pytest.fixture(scope="module")
def truth():
    room = Acoustics((4, 3, 2.5), 0.2, MICS)
    return [room.responses(np.array(place), 1) for place in PLACES.values()]


@pytest.fixture(scope="module")
def measured(tmp_path_factory, truth, _short_chirps):
    """The chirps were played from two places, while two recorders ran."""
    with chdir(folder := tmp_path_factory.mktemp("measured")):
        roomears("measure --write-chirp chirp.wav")
        played = soxr.resample(*soundfile.read("chirp.wav"), RATE, "VHQ")
        for name, rows, start, rate, ppm in (("desk", [0, 1], 3000, 16000, 90), ("phone", [2], 41234, 44100, -200)):
            audio = np.hstack([heard(own[rows], played, 50, start, rate, ppm) for own in truth])
            soundfile.write(f"{name}.wav", audio.T, rate, "PCM_24")
        Path("rig.toml").write_text(RIG)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(measure_report, "place_picture", lambda *_: b"")
            Path("said.txt").write_text(roomears(f"measure rig.toml --out room.npz {BOTH}"))
    return folder


@pytest.fixture
def here(measured, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(measured, tmp_path / "here"))
    monkeypatch.setattr(measure_report, "place_picture", lambda *_: b"")
    return tmp_path / "here"


def test_the_chirps_are_quiet_by_default(measured):
    assert 20 * np.log10(np.abs(soundfile.read(measured / "chirp.wav")[0]).max()) == pytest.approx(-26, abs=0.5)


def test_each_place_has_its_responses_with_the_sounds_flight(measured, truth):
    room = load_measured_room(measured / "room.npz")
    assert (room.names, room.about.microphones) == (list(PLACES), [2, 1])
    for place, found, true in zip(room.about.places, room.responses, truth, strict=True):
        assert max(error_db(found[rows], true[rows]) for rows in ([0, 1], [2])) < -30
        flights = [LEAD + math.dist(mic, place.position) / SOUND_SPEED * RATE for mic in MICS]
        assert (np.abs(found) > 0.45 * np.abs(found).max(axis=1)[:, None]).argmax(axis=1) == pytest.approx(
            flights, abs=2
        )
        assert [own.drift_ppm for own in place.nodes.values()] == pytest.approx([90, -200], abs=0.1)
        assert (place.t60_s(), place.warnings) == (pytest.approx(0.2, rel=0.2), [])
        assert f"Median  {place.t60_s():.2f}" in (measured / "said.txt").read_text()
    assert b"desk.wav" not in (measured / "room.npz").read_bytes().replace(b"\0", b"")


def test_nodes_in_one_file_keep_their_measured_delays_with_no_positions(here, truth):
    soundfile.write("all.wav", heard(truth[0], QUICK.played(2, 0.05)).T, RATE, "FLOAT")
    nodes = (
        f'[[node]]\nname = "{name}"\nfile = "all.wav"\nchannels = {own}\n' for name, own in enumerate([[0, 1], [2]])
    )
    Path("one.toml").write_text("".join(nodes))
    roomears("measure one.toml --out one.npz")
    assert error_db(load_measured_room("one.npz").responses[0], truth[0]) < -30


def test_places_are_added_and_replaced_only_when_asked(here):
    (here / "room-3.png").write_text("mine")
    roomears("measure rig.toml --out room.npz --place door --place window --overwrite")
    room = load_measured_room("room.npz")
    assert {place.name: place.position for place in room.about.places} == {
        "sofa": PLACES["sofa"],
        "door": None,
        "window": None,
    }
    assert (here / "room-3.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rig.toml --out room.npz --place sofa", "has a place 'sofa' already"),
        ("desk.wav --out room.npz", "measured with other nodes"),
        ("moved.toml --out room.npz", "Node 'desk' had another pose"),
        ("desk.wav --out new.npz --place one", "played 2 times, but --place is given for 1"),
        ("desk.wav chirp.wav --out new.npz", "different numbers of times: 'desk' 2, 'chirp' 1"),
        ("rig.toml --out new.npz --at 200,220,130", "centimetres"),
        ("rig.toml --out new.npz --at 2,nan,1", "three numbers"),
        ("rig.toml --out other.npz", "not a room"),
        ("rig.toml --out newer.npz", "format 2.*Upgrade"),
        ("rig.toml --out desk.wav", "ends in .npz"),
        ("rig.toml --out new.npz --speaker default", "Node 'desk' has no 'device'"),
        ("--write-chirp desk.wav", "does not exist yet"),
        ("--out new.npz", "--write-chirp"),
    ],
)
def test_a_refusal_changes_nothing(here, line, words):
    Path("moved.toml").write_text(RIG.replace("[1, 1, 1]", "[1, 2, 1]"))
    np.savez("other.npz", mine=[1])
    np.savez("newer.npz", about=json.dumps({"format": 2}))
    before = {path: path.read_bytes() for path in here.iterdir()}
    with pytest.raises(InputError, match=words):
        roomears(f"measure {line}")
    assert {path: path.read_bytes() for path in here.iterdir()} == before


SCENARIO = """\
seconds = 2.5
responses = "room.npz"

[[node]]
name = "phone"

[[node]]
name = "desk"
offset_s = -0.3

[[talker]]
voice = "weather"
place = "door"
"""


def scored(scene, position):
    (track := Track()).add(0, scene.image(0)[0])
    clocks = [NodeClock(node.name, node.offset_s, 0) for node in scene.scenario.nodes]
    talkers = [Talker(1, track, position, {}, [(0.5, 2)])]
    return score(scene, Result(talkers, clocks, [], 2.5, scene.scenario, None, "oracle", "filter"))


def test_a_scenario_speaks_through_the_measured_responses(here):
    Path("scenario.toml").write_text(SCENARIO)
    scenario, responses = load_scenario("scenario.toml"), load_measured_room("room.npz").responses[1]
    render(scenario, "scene")
    Path("room.npz").unlink()
    scene = load_scene("scene")
    dry = Speech(scenario.talkers[0], [(0.5, 2)])(0, scenario.length)
    wanted = fftconvolve(dry[None], responses[[2, 0, 1]], axes=1)[:, LEAD:][:, : scenario.length]
    assert np.corrcoef(scene.image(0).ravel(), wanted.ravel())[0, 1] > 0.9999
    noise = scene.mixture() - scene.image(0)
    assert 20 * np.log10(scene.image(0).std() / noise.std()) == pytest.approx(30, abs=1)
    assert [(node.position, node.yaw_deg) for node in load_rig(scene.rig).nodes] == [
        ((3.2, 2.4, 1.2), None),
        ((1, 1, 1), 0),
    ]
    assert scored(scene, (3, 0.7, 1.6)).position_error_m == pytest.approx(0.1)


def test_a_room_with_no_geometry_is_drawn_rendered_and_scored(measured, tmp_path, monkeypatch, truth):
    monkeypatch.chdir(tmp_path)
    soundfile.write("$会議$.wav", heard(truth[0][:2], QUICK.played(2, 0.05)).T, RATE, "FLOAT")
    roomears("measure $会議$.wav --out room.npz")
    assert Path("room-1.png").read_bytes().startswith(b"\x89PNG")
    roomears("sim render room.npz --seconds 2.5 --out scene")
    figures = scored(load_scene("scene"), (1, 1, 1))
    assert (figures.position_error_m, figures.located, figures.diarization_error) == (None, None, 0)
    assert figures.sdr_db > 40


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('"door"', '"dor"', "no place 'dor'. Did you mean 'door'"),
        ('"desk"', '"wall"', "no node 'wall'. It has: desk, phone"),
        ('place = "door"', "position = [1, 2, 1]", "'place' is missing"),
        ("offset_s = -0.3", 'array = "ps3-eye"', "node 'desk': was measured with 2 microphones"),
        ("room.npz", "absent.npz", "absent.npz: cannot be read"),
    ],
)
def test_a_scenario_that_does_not_fit_its_room_is_refused(here, right, wrong, words):
    Path("scenario.toml").write_text(SCENARIO.replace(right, wrong))
    with pytest.raises(InputError, match=words):
        load_scenario("scenario.toml")


def test_a_sound_card_plays_and_records_sample_for_sample(here, monkeypatch):
    monkeypatch.setattr(chirp, "Chirp", lambda: type(QUICK)(size=8192, stretch=6144, period=12000))
    with virtual_sound():
        with pytest.raises(InputError, match="no input is named 'unplugged'"):
            roomears("measure --device unplugged --speaker headphones --out card.npz")
        roomears("measure --device loudspeaker --speaker headphones --out card.npz")
    room = load_measured_room("card.npz")
    assert room.about.places[0].nodes["n1"].drift_ppm == pytest.approx(0, abs=1)
    assert error_db(room.responses[0], np.ones((1, 1))) < -30

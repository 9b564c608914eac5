import re

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from roomears.cli.app import app
from roomears.common.errors import InputError
from roomears.common.rig import load_rig
from roomears.common.schema import SHIPPED
from roomears.runtime.recordings import open_inputs


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def init(*arguments):
    return CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False).output


def record(path, channels=1, length=800):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((length, channels)), 16000)


def files_by_node(path):
    return {node.name: [own.name for own in node.paths] for node in open_inputs(path)[0].nodes}


def test_a_folder_becomes_a_rig_that_moves_with_it_and_guesses_no_geometry(here):
    record(here / "my takes/n10.wav", 6)
    record(here / 'my takes/n2 "é".flac', 2)
    (here / "my takes/notes.txt").touch()
    (here / "my takes/broken.wav").write_text("no audio")
    said = init("my takes")
    rig, recordings = open_inputs((here / "my takes").rename(here / "moved") / "rig.toml")
    assert [(node.name, node.mics, node.position) for node in rig.nodes] == [
        ('n2 "é"', None, None),
        ("n10", None, None),
    ]
    assert [own.channels for own in recordings] == [2, 6]
    assert "Left out my takes/broken.wav" in said
    assert "boards with 6 channels: respeaker-usb-v2, respeaker-xvf3800" in said
    assert "roomears calibrate 'my takes/rig.toml' --out 'my takes/rig-calibrated.toml'" in said


def test_each_suggested_array_fits_its_recording(here):
    for channels in (2, 4, 6, 8):
        record(path := here / f"{channels}/a.wav", channels)
        init(str(channels))
        text = path.with_name("rig.toml").read_text()
        suggestions = re.findall("^# (array = .*)", text, re.MULTILINE)
        assert len(suggestions) >= 2
        for line in suggestions:
            used = re.sub(rf"^# ({re.escape(line)}|\[room\]|size|position|yaw_deg)", r"\1", text, flags=re.MULTILINE)
            path.with_name("used.toml").write_text(used)
            rig, (recording,) = open_inputs(path.with_name("used.toml"))
            assert (recording.channels, rig.nodes[0].position) == (len(rig.nodes[0].mics), (1, 1, 1))


def test_mono_files_of_one_clock_become_one_node(here):
    together = {"desk": ["desk_ch1.wav", "desk_ch2.wav", "desk_ch10.wav"], "pair": ["pair.L.wav", "pair.R.wav"]}
    for name in [*together["desk"], *together["pair"], "n1.wav", "n2.wav", "phone-1.wav"]:
        record(here / name)
    record(here / "phone-2.wav", length=801)
    init()
    assert files_by_node("rig.toml") == together | {
        name: [f"{name}.wav"] for name in ("n1", "n2", "phone-1", "phone-2")
    }


def test_recorders_cards_are_named_after_their_folders(here):
    for name in ("cards/desk/ZOOM0001.WAV", "cards/shelf/ZOOM0001.WAV", "cards/wall/0.wav", "cards/wall/1.wav"):
        record(here / name)
    init("cards", "--out", "rigs/mine.toml")
    assert files_by_node("rigs/mine.toml") == {
        "desk": ["ZOOM0001.WAV"],
        "shelf": ["ZOOM0001.WAV"],
        "wall": ["0.wav", "1.wav"],
    }
    assert '"../cards/desk/ZOOM0001.WAV"' in (here / "rigs/mine.toml").read_text()


def test_an_array_goes_to_the_nodes_that_it_fits(here):
    for name, channels in (("a", 6), ("b", 4), ("c", 4), ("d", 2)):
        record(here / f"{name}.wav", channels)
    said = init("--array", "respeaker-usb-v2", "--array", "c=ps3-eye")
    rig, recordings = open_inputs("rig.toml")
    assert [node.array for node in rig.nodes] == ["respeaker-usb-v2", "respeaker-usb-v2", "ps3-eye", None]
    assert [own.channel_map for own in recordings[:2]] == [[1, 2, 3, 4], [0, 1, 2, 3]]
    assert said.count("taking its channels to be the microphones alone") == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--array", "respeaker-usb-v2"], "Node 'desk' has 1 channel.*1-channel firmware"),
        (["--array", "ps3"], "Did you mean 'ps3-eye'"),
        (["--array", "dsek=ps3-eye"], "Did you mean 'desk'"),
        (["--out", "desk.wav"], "exists already"),
        (["--out", "rig.txt"], "ends in .toml"),
        (["absent"], "absent: cannot be listed"),
        (["empty"], "holds no audio files"),
        (["empty", "--network"], "either"),
    ],
)
def test_a_refusal_writes_nothing(here, arguments, words):
    record(here / "desk.wav")
    (here / "empty").mkdir()
    with pytest.raises(InputError, match=words):
        init(*arguments)
    assert sorted(path.name for path in here.rglob("*")) == ["desk.wav", "empty"]


def test_editors_find_the_schema_and_nothing_is_replaced(here):
    record(here / "desk.wav")
    init()
    named = re.match(r"#:schema (\S+)\n", (here / "rig.toml").read_text())[1]
    assert (here / named).read_text() == SHIPPED.read_text() == init("--schema")
    (here / named).write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        init()
    init("--out", "second.toml")
    assert (here / named).read_text() == "mine"
    assert load_rig("second.toml").nodes[0].mics == [(0, 0, 0)]

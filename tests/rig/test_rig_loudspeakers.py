import json
import tomllib

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import roomears
from roomears.cli.app import app
from roomears.common.errors import InputError
from roomears.common.rig import Rig, load_rig
from roomears.common.rig_file import moved, rewritten
from roomears.common.schema import SHIPPED

NODE = '[[node]]\nname = "desk"\nfile = "desk.wav"\n'
TV = '[[loudspeaker]]\nname = "tv"\n'


@pytest.fixture
def folder(tmp_path):
    for name, channels in (("desk", 2), ("tv", 2), ("cinema", 9)):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros((800, channels)), 16000)
    return tmp_path


def write(folder, text):
    (folder / "rig.toml").write_text(text)
    return folder / "rig.toml"


def test_a_rig_with_none_is_stored_as_it_always_was():
    assert Rig.model_validate(tomllib.loads(NODE)).model_dump(by_alias=True).keys() == {"room", "node"}


def test_the_schema_knows_the_table():
    validator = pytest.importorskip("jsonschema").Draft7Validator(json.loads(SHIPPED.read_text("utf-8")))
    assert validator.is_valid(tomllib.loads(NODE + TV + 'device = "Monitor"\nchannels = [0, 1]'))
    assert not validator.is_valid(tomllib.loads(NODE + TV + "channels = [0, 0]"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (NODE + TV, "loudspeaker 'tv' has no recording"),
        (NODE + TV + 'file = "gone.wav"', r"\(loudspeaker 'tv'\): no such file"),
        (NODE + TV + 'file = "tv.wav"\nchannels = [2]', "asks for channel 2"),
        (NODE + TV + 'file = "cinema.wav"', "takes 1 to 8. Choose them with 'channels'"),
        (NODE + TV + 'fille = "tv.wav"', "loudspeaker 'tv': unknown key 'fille'. Did you mean 'file'"),
        (NODE + TV.replace("tv", "desk"), "another table has that name"),
        (NODE + "reference_channels = [0, 1]", r"Put a reference alone under \[\[loudspeaker\]\]"),
        (TV, "no nodes"),
    ],
)
def test_a_mistake_is_named(folder, text, complaint):
    with pytest.raises(InputError, match=complaint):
        roomears.separate(write(folder, text))


def test_a_calibrated_rig_in_another_folder_still_finds_the_file(folder):
    source, target = write(folder, TV + 'file = "tv.wav"\n' + NODE), folder / "other" / "rig.toml"
    target.parent.mkdir()
    target.write_text(rewritten(source, target, rig := moved(load_rig(source), {}), {}))
    assert load_rig(target).loudspeakers[0].file.samefile(rig.loudspeakers[0].file)


def test_init_makes_a_named_recording_a_loudspeaker(folder):
    command = ["init", str(folder), "--array", "line-2-spacing-58mm", "--loudspeaker"]
    assert "Did you mean 'tv'" in str(CliRunner().invoke(app, [*command, "tvv"]).exception)
    assert CliRunner().invoke(app, [*command, "tv.wav"]).exit_code == 0
    rig = load_rig(folder / "rig.toml")
    assert [own.file.name for own in rig.loudspeakers] == ["tv.wav"]
    assert [own.name for own in rig.nodes] == ["cinema", "desk"]

import json
import math
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomears.common import codec
from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.membership import Beat
from roomears.common.presets import BOARDS, preset_named
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.tomltext import to_toml
from roomears.sim.scenario import SimNode

KEYS_OF_VERSION_1 = {"name", "file", "device", "position", "yaw_deg", "mics", "channels", "reference_channels"}


def node(array, **keys):
    return NodeSpec(name="a", array=array, **keys)


def load(folder, text):
    (folder / "rig.toml").write_text(text, "utf-8")
    return load_rig(folder / "rig.toml")


@pytest.mark.parametrize(
    ("array", "stream", "channels", "playback", "processed", "second_mic"),
    [
        ("respeaker-usb-v2", 6, [1, 2, 3, 4], [5], [0], (0, -0.032, 0)),
        ("respeaker-xvf3800", 6, [2, 3, 4, 5], [], [0, 1], (0.033, 0.033, 0)),
        ("respeaker-2-mic-hat", 2, [0, 1], [], [], (0.029, 0, 0)),
        ("respeaker-4-mic-hat", 4, [0, 1, 2, 3], [], [], (0, 0.0405, 0)),
        ("respeaker-6-mic-hat", 8, [0, 1, 2, 3, 4, 5], [6, 7], [], (-0.0463, 0, 0)),
        ("minidsp-uma-8", 8, [0, 1, 2, 3, 4, 5, 6], [], [], (0, 0.043, 0)),
        ("matrix-voice", 8, [0, 1, 2, 3, 4, 5, 6, 7], [], [], (-0.0381, 0.0036, 0)),
        ("ps3-eye", 4, [0, 1, 2, 3], [], [], (0, 0.01, 0)),
    ],
)
def test_a_board_brings_its_channel_map(array, stream, channels, playback, processed, second_mic):
    own = node(array)
    assert (own.microphone_channels(stream), own.reference_channels) == (channels, playback)
    assert (own.processed_channels(stream), own.mics[1]) == (processed, second_mic)
    assert own.microphone_channels(own.least_channels) == channels


def test_the_manual_lists_every_board():
    page = (Path(__file__).parents[2] / "docs/rig.md").read_text("utf-8")
    assert [name for name in BOARDS if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize(
    ("array", "mics"),
    [
        ("circle-4-radius-32mm", [(0.032, 0), (0, 0.032), (-0.032, 0), (0, -0.032)]),
        ("Circle 4 diameter 6.4cm clockwise", [(0.032, 0), (0, -0.032), (-0.032, 0), (0, 0.032)]),
        ("circle-2-radius-0.05m-center", [(0, 0), (0.05, 0), (-0.05, 0)]),
        ("line-3-spacing-4cm", [(-0.04, 0), (0, 0), (0.04, 0)]),
        ("line-3-length-4cm", [(-0.02, 0), (0, 0), (0.02, 0)]),
    ],
)
def test_a_shape_is_made_from_its_size(array, mics):
    assert node(array).mics == [(x, y, 0) for x, y in mics]


@given(count=st.integers(2, 32), radius_mm=st.integers(10, 1400))
def test_a_circle_is_even_and_anticlockwise(count, radius_mm):
    places = np.array(preset_named(f"circle-{count}-radius-{radius_mm}mm").mics) @ [1, 1j, 0]
    np.testing.assert_allclose(places, radius_mm / 1000 * np.exp(1j * math.tau * np.arange(count) / count), atol=1e-6)


def test_other_channels_replace_the_boards_map():
    alone, swapped = (node("respeaker-usb-v2", channels=own) for own in ([0, 1, 2, 3], [2, 1, 3, 4]))
    assert (alone.microphone_channels(4), alone.reference_channels, alone.processed_channels(4)) == (
        [0, 1, 2, 3],
        [],
        [],
    )
    assert alone.processed_channels(6) == [0]
    assert (swapped.microphone_channels(12), swapped.reference_channels) == ([2, 1, 3, 4], [5])


@pytest.mark.parametrize(
    ("array", "available", "words"),
    [
        ("respeaker-usb-v2", 1, "1-channel firmware.*Install the 6-channel firmware"),
        ("respeaker-xvf3800", 2, "2-channel firmware"),
        ("respeaker-usb-v2", 2, "gives 6. Record all 6"),
        ("respeaker-usb-v2", 4, r"add channels = \[0, 1, 2, 3\]\.$"),
        ("respeaker-usb-v2", 8, "Say which are its microphones"),
        ("respeaker-6-mic-hat", 6, r"and reference_channels = \[\]"),
        ("line-2-spacing-5cm", 3, "has 3 channels, but the array 'line-2-spacing-5cm' gives 2"),
    ],
)
def test_a_stream_that_does_not_fit_is_explained(array, available, words):
    with pytest.raises(ValueError, match=words):
        node(array).microphone_channels(available)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        ("respeaker-usb-2", "Did you mean 'respeaker-usb-v2'"),
        ("UMA8", "Did you mean 'minidsp-uma-8'"),
        ("circle-6", "'circle-6-radius-46mm'"),
        ("zoom", "The arrays are respeaker-usb-v2"),
        ("circle-999-radius-1m", "2 to 32 microphones"),
        ("circle-4-radius-32m", "the unit in 'circle-4-radius-32m'"),
        ("line-4-spacing-0.04mm", "the unit in 'line-4-spacing-0.04mm'"),
    ],
)
def test_a_wrong_array_gets_advice(tmp_path, array, words):
    with pytest.raises(InputError, match=f"node 'a', .*{words}"):
        load(tmp_path, f'[[node]]\nname = "a"\narray = "{array}"')


RIG = """\
[room]
size = [6.0, 5.0]

[[node]]
name = "a"
files = ["{folder}/secret-1.wav", "{folder}/secret-2.wav"]
position = [1.0, 2.0]
array = "respeaker-usb-v2"

[[node]]
name = "b"
file = "{folder}/secret.wav"
array = "ps3-eye"
channels = [3, 2, 1, 0]
"""


@pytest.fixture
def rig(tmp_path):
    return load(tmp_path, RIG.format(folder=tmp_path))


def test_a_rig_is_written_as_it_was_typed(rig, tmp_path):
    assert to_toml(rig) == RIG.format(folder=tmp_path)


def test_a_result_holds_the_rig_spelt_out_and_without_paths(rig):
    text = Manifest(format=1, talkers=[], nodes=[], warnings=[], rig=rig).to_json()
    assert "secret" not in text
    assert all(table.keys() <= KEYS_OF_VERSION_1 for table in json.loads(text)["rig"]["node"])
    stored = Manifest.model_validate_json(text).rig
    assert (stored.room.size, stored.nodes[0].position) == ((6, 5, 2.7), (1, 2, 1))
    assert [own.mics for own in stored.nodes] == [own.mics for own in rig.nodes]


def test_a_node_gets_its_part_in_the_keys_that_older_ones_know(rig):
    data = codec.encode(Beat(instance=1, clock_s=0, part=rig.nodes[0], muted=False, most_mics=4, neighbours=[]))
    sent = msgpack.unpackb(data[3:])["part"]
    assert b"secret" not in data
    assert sent.keys() <= KEYS_OF_VERSION_1
    assert (sent["position"], sent["channels"], sent["reference_channels"]) == ([1, 2, 1], [1, 2, 3, 4], [5])
    part = codec.decode(data).part
    assert part.processed_channels(6) == [0]
    with pytest.raises(ValueError, match="1-channel firmware"):
        part.microphone_channels(1)


def test_a_boards_places_typed_by_hand_bring_no_channel_map():
    typed = Rig(nodes=[NodeSpec(name="a", mics=BOARDS["respeaker-usb-v2"].mics)]).nodes[0]
    assert typed.microphone_channels(4) == [0, 1, 2, 3]


def test_a_simulated_board_records_only_its_microphones():
    own = SimNode(name="a", position=(1, 1, 1), array="respeaker-usb-v2")
    assert (own.mic_count, own.channels, own.reference_channels) == (4, None, [])

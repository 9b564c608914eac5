import numpy as np
import pytest
import soundfile

import roomears
from roomears.common.rig import LoudspeakerSpec, load_rig
from roomears.dsp.units import RATE
from roomears.sim import score

APART = {"node": None, "offset_s": -4.3, "drift_ppm": 63, "rate_hz": 44100}


@pytest.fixture(scope="module")
def television(make_scene):
    """A short scene with so many talkers and nodes, and with these keys of its loudspeaker changed."""

    def make(talkers=2, nodes=2, seconds=6, **keys):
        def change(tables):
            tables["talker"], tables["node"] = tables["talker"][:talkers], tables["node"][:nodes]
            tables["room"]["t60_s"] = 0.25
            usual = {key: tables["loudspeaker"][0][key] for key in ("name", "sound", "positions", "node", "delay_s")}
            tables["loudspeaker"] = [usual | keys]

        return make_scene("television", 21, seconds, change)

    return make


def test_a_reference_wired_to_one_node_is_cancelled_at_all(television):
    scene = television(level_db=6)
    found = score(scene, roomears.separate(scene.rig))
    assert found.talkers_found == 2 and found.sdr_gain_db > 17


def test_a_file_with_its_own_start_rate_and_clock_lets_two_microphones_separate_two_talkers(television):
    scene = television(nodes=1, **APART)
    rig = load_rig(scene.rig)
    pair = rig.nodes[0].model_copy(update={"channels": [0, 2], "mics": rig.nodes[0].mics[::2]})
    rig = rig.model_copy(update={"nodes": [pair]})
    found, deaf = (score(scene, roomears.separate(own)) for own in (rig, rig.model_copy(update={"loudspeakers": []})))
    assert found.talkers_found == 2 and found.sdr_db > deaf.sdr_db + 3


def test_a_distorting_loudspeaker_alone_is_no_talker_and_no_fault(television):
    checkup = roomears.doctor(television(talkers=0, seconds=4, distortion=0.5).rig)
    assert (checkup.talkers, checkup.faults) == (0, [])


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"method": "cwica", "output": "mask"}, marks=pytest.mark.thorough)]
)
def test_an_echo_that_cannot_be_cancelled_takes_no_talkers_place(television, options):
    scene = television(nodes=1, distortion=3, level_db=22)
    found = score(scene, roomears.separate(scene.rig, talkers=2, **options))
    assert found.talkers_found == 2 and found.worst_sdr_gain_db > 3


@pytest.mark.thorough
def test_where_its_reference_ends_early_it_is_known_by_its_place(television):
    scene = television(talkers=1, **APART, stop_s=3.5)
    found = score(scene, roomears.separate(scene.rig))
    assert found.talkers_found == 1 and found.sdr_gain_db > 10


def test_a_silent_or_unheard_reference_changes_nothing(television, monkeypatch):
    scene = television(talkers=1, nodes=1, seconds=3, level_db=-60)
    rig, mics = load_rig(scene.rig), soundfile.read(scene.recordings[0], dtype="float32")[0].T[:4]
    hiss = np.random.default_rng(0).standard_normal(mics.shape[1], np.float32)
    monkeypatch.setattr("roomears.bss.echo.cancel_echo", None)
    audio = {
        "n1": np.vstack([mics, hiss / 1e4]),
        "radio": hiss * np.sin(np.arange(len(hiss)) / 900) ** 2,
        "off": 0 * hiss,
    }
    apart = rig.model_copy(update={"loudspeakers": [LoudspeakerSpec(name="radio"), LoudspeakerSpec(name="off")]})
    plain = rig.model_copy(update={"nodes": [rig.nodes[0].model_copy(update={"reference_channels": []})]})
    result, usual = (
        roomears.separate(apart, audio=audio, rate=RATE),
        roomears.separate(plain, audio={"n1": mics}, rate=RATE),
    )
    np.testing.assert_array_equal(result.talkers[0].audio, usual.talkers[0].audio)
    assert [(fault.node, fault.what) for fault in result.faults] == [
        ("radio", "no node heard its reference"),
        ("off", "its reference is silent"),
    ]

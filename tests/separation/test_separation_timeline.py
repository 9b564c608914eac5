"""Long recordings, and nodes that start and stop at other times."""

import numpy as np
import pytest

import roomears
from roomears.sim import score


@pytest.mark.parametrize("with_rig", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_a_talker_keeps_one_track_through_a_long_silence(make_scene, with_rig):
    def take_turns(tables):
        turns = [[[1, 8], [92, 99]], [[6, 30], [50, 70], [85, 94]], [[28, 52], [68, 87]]]
        for talker, own in zip(tables["talker"], turns, strict=True):
            talker["turns"] = own
        for node in tables["node"]:
            node["mics"] = node["mics"][::2]

    scene, fractions = make_scene("office", 21, 100, take_turns), []
    source = scene.rig if with_rig else list(scene.recordings)
    found = score(scene, roomears.separate(source, progress=lambda stage, fraction: fractions.append(fraction)))
    assert found.talkers_found == 3 and found.worst_sdr_gain_db > 12 and found.diarization_error < 0.15
    assert len(set(fractions)) > 4 and fractions == sorted(fractions) and fractions[-1] == 1


@pytest.mark.parametrize(
    "times",
    [
        pytest.param({"offset_s": 3.0}, marks=pytest.mark.thorough),
        {"offset_s": 6.0},
        pytest.param({"stop_s": 9.5}, marks=pytest.mark.thorough),
    ],
    ids=str,
)
def test_a_node_may_miss_some_of_the_speech(make_scene, times):
    scene = make_scene("office", 21, change=lambda tables: tables["node"][1].update(times))
    found = score(scene, roomears.separate(scene.rig))
    assert found.talkers_found == 3 and found.nodes_used == 1 and found.sdr_gain_db > 16


def test_speech_before_and_after_the_first_node_is_kept(office, recordings):
    first = recordings["n1"][:, 3 * 16000 : 10 * 16000]
    result = roomears.separate(office.rig, audio={"n1": first}, rate=16000)
    start_s = 3 - result.nodes[0].offset_s  # in the scene, where speech runs from 0.5 to 11.5 s
    assert 0 <= start_s < 0.6 and start_s + result.duration_s > 11.4
    start = round(start_s * 16000)
    for talker in result.talkers:
        early = talker.audio[:32000]
        images = np.concatenate([office.image(true, start - 200, start + 32200) for true in range(3)])
        assert max(
            abs(np.correlate(image, early)).max() / np.linalg.norm(image) for image in images
        ) > 0.8 * np.linalg.norm(early)

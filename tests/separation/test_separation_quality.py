"""What users hear and read, on seeded rooms. The bounds are what the product promises, not what it last scored."""

import functools

import numpy as np
import pytest

import roomears
from roomears.common import codec
from roomears.coordinator.coordinator import Coordinator
from roomears.coordinator.options import Options
from roomears.runtime import in_process
from roomears.runtime.recordings import open_inputs
from roomears.sim import score


@pytest.fixture(scope="module")
def office_result(office):
    return roomears.separate(office.rig)


def test_an_office_is_counted_separated_located_and_timed(office, office_result):
    found = score(office, office_result)
    assert found.talkers_found == 3 and found.sdr_gain_db > 19 and found.colouring_db < 2
    assert found.position_error_m < 0.15 and found.located == 1
    assert found.diarization_error < 0.15 and found.drift_error_ppm < 0.3
    assert office_result.warnings == [] and office_result.duration_s == 12


def test_tracks_have_the_level_of_a_microphone(office, office_result):
    heard = [office.image(talker, 0, 12 * 16000).std(axis=1) for talker in range(3)]
    for talker in office_result.talkers:
        assert 0.8 * np.min(heard) < talker.audio.std() < 1.2 * np.max(heard)


def test_every_message_survives_the_codec(office, office_result):
    rig, recordings = open_inputs(office.rig)
    coordinator = Coordinator(rig, Options(), lambda stage, fraction: None, None)
    by_name = {node.name: recording for node, recording in zip(rig.nodes, recordings, strict=True)}
    wired = in_process.run(coordinator, by_name, lambda message: codec.decode(codec.encode(message)))
    for talker, direct in zip(wired.talkers, office_result.talkers, strict=True):
        np.testing.assert_allclose(talker.audio, direct.audio, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "least_db"),
    [
        pytest.param("pairs", 17, marks=pytest.mark.thorough),
        pytest.param("hall", 13, marks=pytest.mark.thorough),
        pytest.param("mixed", 15, marks=pytest.mark.thorough),
        ("thesis", 19),
        ("stereo", 12),
    ],
)
def test_other_rooms_and_arrays(make_scene, kind, least_db):
    scenes = [make_scene(kind, seed) for seed in (21, 22)]
    scores = [score(scene, roomears.separate(scene.rig)) for scene in scenes]
    assert [found.talkers_found for found in scores] == [found.talkers_true for found in scores]
    assert np.mean([found.sdr_gain_db for found in scores]) > least_db


def test_with_no_rig_the_tracks_are_nearly_as_good(office, office_result):
    result = roomears.separate(list(office.recordings))
    assert score(office, result).sdr_gain_db > score(office, office_result).sdr_gain_db - 3
    assert [(talker.position, talker.bearings_deg) for talker in result.talkers] == [(None, {})] * 3


@pytest.fixture(scope="module")
def thesis_sir_and_sdr(make_scene):
    scenes = [make_scene("thesis", seed) for seed in range(21, 26)]

    @functools.cache
    def mean(ring):
        scores = [score(s, roomears.separate(s.rig, 2, method="cwica", output="mask", ring=ring)) for s in scenes]
        return np.mean([(found.sir_db, found.sdr_db) for found in scores], axis=0)

    return mean


def test_the_thesis_method_reaches_its_figures(thesis_sir_and_sdr):
    assert (thesis_sir_and_sdr(ring=True) > (8.01, 5.1)).all()


@pytest.mark.thorough
def test_the_thesis_method_needs_its_ring(thesis_sir_and_sdr):
    assert (thesis_sir_and_sdr(ring=True) - thesis_sir_and_sdr(ring=False) > 1.5).all()


@pytest.mark.parametrize("output", [pytest.param("filter", marks=pytest.mark.thorough), "mask"])
def test_the_thesis_method_can_count(make_scene, output):
    scene = make_scene("thesis", 21)
    found = score(scene, roomears.separate(scene.rig, method="cwica", output=output))
    assert found.talkers_found == 2 and found.sir_gain_db > 5


def test_binary_masks_separate_too(office, office_result):
    found = score(office, roomears.separate(office.rig, output="mask"))
    assert found.talkers_found == 3 and 8 < found.sdr_gain_db < score(office, office_result).sdr_gain_db - 3


def test_nodes_of_one_microphone_each(make_scene):
    def single(tables):
        tables["talker"] = tables["talker"][:2]
        for node in tables["node"]:
            node["mics"] = [[0, 0, 0]]

    scene = make_scene("pairs", 21, change=single)
    result = roomears.separate(scene.rig)
    assert [talker.position for talker in result.talkers] == [None, None]
    assert score(scene, result).sdr_gain_db > 10


def test_more_talkers_than_microphones_are_masked_apart(make_scene):
    def three(tables):
        places = {"weather": [1.8, 2, 1.5], "recipe": [3, 2.6, 1.5], "trains": [4.3, 2.1, 1.5]}
        tables["talker"] = [{"voice": voice, "position": position} for voice, position in places.items()]

    scene = make_scene("stereo", 21, change=three)
    result = roomears.separate(scene.rig, talkers=3)
    assert len(result.talkers) == 3 and "masked" in result.warnings[0]
    assert score(scene, result).sir_gain_db > 5


@pytest.mark.parametrize("snr_db", [5, pytest.param(20, marks=pytest.mark.thorough), 40])
def test_a_lone_talker_is_one_and_no_worse_than_the_best_microphone(make_scene, snr_db):
    scene = make_scene("office", 22, change=lambda t: t.update(talker=t["talker"][:1], noise={"snr_db": snr_db}))
    found = score(scene, roomears.separate(scene.rig))
    assert found.talkers_found == 1 and found.sdr_gain_db > -0.5 and found.colouring_db < 2


def test_talkers_who_sway_are_not_split(make_scene):
    def sway(tables):
        rng = np.random.default_rng(1)
        for talker in tables["talker"]:
            seat = talker.pop("position")
            talker["path"] = [{"time_s": t, "position": rng.normal(seat, 0.015).tolist()} for t in range(0, 13, 2)]

    scene = make_scene("office", 23, change=sway)
    found = score(scene, roomears.separate(scene.rig))
    assert found.talkers_found == 3 and found.sdr_gain_db > 10

"""Positions and bearings where the rig says less."""

import numpy as np
import pytest

import roomears
from roomears.sim import score


def edited(scene, room=True, **changes):
    rig = roomears.load_rig(scene.rig)
    nodes = [node.model_copy(update=changes) for node in rig.nodes]
    return rig.model_copy(update={"nodes": nodes, "room": rig.room if room else None})


def worst_bearing_error_deg(scene, result, node, own_frame=False):
    offsets = np.array([talker.position for talker in scene.scenario.talkers]) - node.position
    true = np.degrees(np.arctan2(offsets[:, 1], offsets[:, 0])) - own_frame * node.yaw_deg
    found = np.array([talker.bearings_deg[node.name] for talker in result.talkers])
    return abs((true[:, None] - found + 180) % 360 - 180).min(axis=1).max()


@pytest.mark.thorough
def test_without_a_room_talkers_are_found_round_the_nodes(office):
    result = roomears.separate(edited(office, room=False))
    assert score(office, result).position_error_m < 0.15
    assert all(worst_bearing_error_deg(office, result, node) < 8 for node in office.scenario.nodes)


def test_without_yaws_there_are_no_positions_and_bearings_are_in_each_nodes_frame(office):
    result = roomears.separate(edited(office, yaw_deg=None))
    assert [talker.position for talker in result.talkers] == [None] * 3
    assert all(worst_bearing_error_deg(office, result, node, own_frame=True) < 8 for node in office.scenario.nodes)


def test_one_array_gives_tracks_and_bearings_but_no_position(make_scene):
    scene = make_scene("office", 21, change=lambda t: t.update(node=t["node"][:1], talker=t["talker"][:2]))
    result = roomears.separate(scene.rig)
    assert [talker.position for talker in result.talkers] == [None] * 2
    assert worst_bearing_error_deg(scene, result, scene.scenario.nodes[0]) < 8
    assert score(scene, result).sdr_gain_db > 10


@pytest.mark.parametrize("near_y", [1.3, 1.7])
def test_a_row_of_microphones_gives_no_position_whose_mirror_image_is_in_the_room(make_scene, near_y):
    def seat(tables):
        for talker, position in zip(tables["talker"], ([2.5, near_y, 1.4], [3.8, 3.0, 1.4]), strict=True):
            talker["position"] = position

    result = roomears.separate(make_scene("thesis", 21, change=seat).rig)
    (placed,) = [talker.position for talker in result.talkers if talker.position]
    assert len(result.talkers) == 2 and np.hypot(placed[0] - 3.8, placed[1] - 3.0) < 0.3


def test_an_upright_row_gives_no_bearing(make_scene):
    scene = make_scene("stereo", 21, change=lambda t: t["node"][0].update(mics=[[0, 0, -0.05], [0, 0, 0.05]]))
    talkers = roomears.separate(scene.rig).talkers
    assert talkers and all(talker.bearings_deg == {} for talker in talkers)

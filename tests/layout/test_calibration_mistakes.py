"""Calibration and mends, where the rig or the network is not as it should be."""

import json
import re

import numpy as np
import pytest
from made_soundings import rig_of, soundings_of, with_node

from benchmarks.fit import pose_errors
from roomears import InputError
from roomears.common.rig import Rig, Room
from roomears.common.soundings import Layout
from roomears.coordinator.layout.calibration import calibrate
from roomears.coordinator.layout.mapper import Mapper
from roomears.coordinator.layout.sounder import layout_of
from roomears.runtime.calibrate import calibrate_live
from roomears.runtime.network import client
from roomears.sim import scenario_of_kind

MEETING = scenario_of_kind("meeting", 5)
TRUE, BARE, HEARD = rig_of(MEETING), rig_of(MEETING, poses=False), soundings_of(MEETING)
FIRST_POSE = {"position": TRUE.nodes[0].position, "yaw_deg": TRUE.nodes[0].yaw_deg}
WITHOUT_FIRST = [own for own in HEARD if own.node != "n1"]


def mended(rig):
    mapper = Mapper(rig)
    mapper.ledger.add(HEARD)
    assert mapper.mend() and not mapper.mend()
    return mapper


def narrowed(rig, by_m):
    """With a wall so far inside the first node, which is the nearest to it."""
    return rig.model_copy(update={"room": Room(size=(TRUE.nodes[0].position[0] - by_m, *rig.room.size[1:]))})


@pytest.mark.parametrize(
    ("rig", "soundings", "cause"),
    [
        (with_node(BARE, 0, **FIRST_POSE), WITHOUT_FIRST, "n1 has a pose, but the others cannot be placed from it"),
        (with_node(TRUE, 0, position=None), WITHOUT_FIRST, "n1 cannot be placed: it heard no talker"),
        (with_node(BARE, 0, **FIRST_POSE | {"yaw_deg": FIRST_POSE["yaw_deg"] + 90}), HEARD, "m outside the room"),
        (with_node(Rig(nodes=BARE.nodes), 0, **FIRST_POSE, mics=TRUE.nodes[0].mics[::-1]), HEARD, "all sound mirrored"),
    ],
)
def test_no_rig_is_given_that_would_be_wrong_or_no_better(rig, soundings, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(rig, soundings)


@pytest.mark.parametrize("change", [{"position": (3.0, 2.5, 1.0)}, {"yaw_deg": FIRST_POSE["yaw_deg"] + 40}])
def test_a_given_pose_that_the_sound_contradicts_is_named(change):
    found = calibrate(with_node(with_node(TRUE, 0, **change), 3, position=None, yaw_deg=None), HEARD)
    assert [warning.partition(" in the rig")[0] for warning in found.warnings] == ["Node n1: its pose"]


@pytest.mark.thorough
def test_a_node_that_sounds_just_beyond_a_wall_is_put_on_it():
    rig = narrowed(TRUE, 0.2)
    for found in (
        calibrate(with_node(rig, 0, position=None), HEARD).rig,
        mended(with_node(rig, 0, position=(3.0, 2.5, 1.0))).rig,
    ):
        assert Rig.model_validate(found.model_dump()).nodes[0].position[0] == rig.room.size[0]


def test_a_node_that_is_both_mirrored_and_misplaced_is_mended():
    mics = [TRUE.nodes[1].mics[mic] for mic in (0, 3, 2, 1)]
    mapper = mended(with_node(TRUE, 1, mics=mics, position=(3.0, 2.5, 1.2)))
    assert [(fault.kind, fault.node) for fault in mapper.faults()] == [("mirrored", "n2"), ("pose", "n2")]
    assert mapper.rig.nodes[1].mics == TRUE.nodes[1].mics
    assert pose_errors(mapper.rig, TRUE, rigid_fit=False)[0] < 0.04


def test_the_advice_for_a_node_that_is_mirrored_and_turned_mends_it():
    typed = with_node(TRUE, 1, mics=TRUE.nodes[1].mics[::-1], yaw_deg=TRUE.nodes[1].yaw_deg + 40)
    advice = " ".join(fault.fix for fault in mended(typed).faults())
    channels = json.loads(re.search(r"channels = (\[.*?\])", advice)[1])
    followed = with_node(typed, 1, yaw_deg=float(re.search(r"yaw_deg = (-?\d+)", advice)[1]))
    np.testing.assert_allclose(followed.nodes[1].offsets(), TRUE.nodes[1].offsets()[channels], atol=0.002)


def test_a_node_that_is_forgotten_takes_its_soundings_with_it():
    mapper = Mapper(TRUE)
    mapper.ledger.add(HEARD)
    mapper.retype(TRUE.model_copy(update={"nodes": TRUE.nodes[1:]}))
    assert {own.node for own in mapper.ledger.soundings()} == {"n2", "n3", "n4"}
    assert layout_of(mapper.rig, ("n1", (0, 1))) is None


@pytest.fixture
def coordinator_that_stops(monkeypatch):
    class Stopping:
        def __init__(self, *_):
            pass

        def ask(self, _):
            yield Layout(room=None, nodes=BARE.nodes, soundings=[own for own in HEARD if own.place < 5])
            raise ConnectionError

    monkeypatch.setattr(client, "Client", Stopping)


def test_live_what_was_heard_before_the_coordinator_stopped_is_used(coordinator_that_stops):
    told = []
    found = calibrate_live(None, False, None, None, 60, told.append)
    assert told == [4] and pose_errors(found.rig, TRUE)[0] < 0.1


def test_live_a_rig_with_other_microphones_than_the_coordinators_is_refused(coordinator_that_stops):
    wider = with_node(BARE, 1, mics=[tuple(mic) for mic in (np.array(BARE.nodes[1].mics) * 1.5).tolist()])
    with pytest.raises(InputError, match="gives node 'n2' other microphones"):
        calibrate_live(wider, False, None, None, 60, print)

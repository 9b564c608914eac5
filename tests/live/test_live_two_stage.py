"""The two-stage method on one stereo node: live on virtual time, and on that node's file."""

import pytest
from live_runs import play

import roomears
from benchmarks.live.quality import quality, tail_of
from roomears.common.errors import InputError
from roomears.common.rig import load_rig
from roomears.coordinator.options import Options

METHOD = "two-stage"


def with_turns(*turns):
    def change(scenario):
        pairs = zip(scenario.talkers, turns, strict=False)
        return scenario.model_copy(update={"talkers": [own.model_copy(update={"turns": [at]}) for own, at in pairs]})

    return change


@pytest.fixture(scope="module")
def scene(stage):
    """One talker starts alone, and another joins in."""
    return stage("stereo", 4, 7, with_turns((0.3, 7), (2.5, 7)))


@pytest.mark.thorough
def test_a_newcomer_gets_a_track_of_their_own(scene):
    run = play(scene, Options(None, METHOD))
    assert (run.status.method, run.status.ring) == (METHOD, [])
    assert [set(own.bearings_deg) for own in run.status.talkers] == [{"n1"}, {"n1"}]
    assert run.quality(after_s=4).sir_db > 9
    assert not any(METHOD in notice for notice in run.notices)


@pytest.mark.thorough
def test_masks_in_short_frames_go_on_after_the_node_restarts_with_no_rig(scene):
    def restart(network):
        network.at(2.0, lambda: network.start("n1"))

    run = play(scene, Options(2, METHOD, "mask", latency_s=0.25), rig=None, prepare=restart)
    assert run.quality(after_s=5.5).found == 2
    assert run.quality(after_s=5.5).sir_db > 6


def test_a_lone_talkers_echoes_get_no_id(stage):
    alone = stage("stereo", 4, 4, with_turns((1, 4)))
    assert len(play(alone, Options(None, METHOD)).tracks()) == 1
    assert len(roomears.separate(alone.rig, method=METHOD).talkers) == 1


def test_a_file_is_separated(scene):
    result = roomears.separate(scene.rig, method=METHOD)
    found = quality(tail_of(scene, 2.5), [own.track for own in result.talkers], 0.0)
    assert (result.method, found.found) == (METHOD, 2)
    assert found.sir_db > 9


def test_another_rig_is_told_why_it_does_not_suit(stage, scene):
    two_nodes, why = stage("thesis", 1, 2), "one node with two working microphones, and there are 2 nodes"
    with pytest.raises(InputError, match=why):
        roomears.separate(two_nodes.rig, method=METHOD)
    with pytest.raises(InputError, match=why):
        Options(None, METHOD).for_live(load_rig(two_nodes.rig))
    assert any(why in notice for notice in play(two_nodes, Options(None, METHOD), rig=None).notices)
    with pytest.raises(InputError, match="two talkers at a time"):
        roomears.separate(scene.rig, 3, method=METHOD)

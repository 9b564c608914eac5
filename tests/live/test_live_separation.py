import math
from itertools import pairwise

import numpy as np
import pytest
from live_runs import play

from roomears.common.rig import load_rig
from roomears.common.states import Glimpse, total
from roomears.common.updates import LiveTalker, Status
from roomears.coordinator.fusion.maps import fuse
from roomears.coordinator.fusion.settings import Fusion
from roomears.coordinator.layout.mapper import ROUGH
from roomears.coordinator.live.learning import learner
from roomears.coordinator.options import Options
from roomears.dsp.units import RATE
from roomears.sim.walks import with_walker

TURNS = [[(0.5, 4.0), (12.5, 15.5)], [(3.5, 8.5)], [(8.0, 12.0)]]


def taking(turns):
    def change(scenario):
        talkers = [
            talker.model_copy(update={"turns": own}) for talker, own in zip(scenario.talkers, turns, strict=False)
        ]
        return scenario.model_copy(update={"talkers": talkers})

    return change


@pytest.fixture(scope="module")
def talk(stage):
    return stage("office", 31, 16, taking(TURNS))


@pytest.fixture(scope="module")
def run(talk):
    return play(talk)


def blocks(run, talker):
    told = [(at_s, own) for at_s, update in run.updates for own in update.talkers if own.id == talker]
    return [(at_s, own) for at_s, own in told if own.audio is not None]


def assert_unbroken(run):
    for talker in run.tracks():
        for (_, first), (_, second) in pairwise(blocks(run, talker)):
            assert round(second.start_s * RATE) == round(first.start_s * RATE) + len(first.audio)


def worst_delay_s(run):
    """A newcomer's first block reaches back on purpose."""
    return max(at_s + run.lead_s - own.start_s for talker in run.tracks() for at_s, own in blocks(run, talker)[1:])


def test_each_talker_gets_one_clean_track_and_the_result_is_cleaner_still(run):
    heard, kept = run.quality(), run.quality(revised=True)
    assert heard.found == kept.found == 3
    assert heard.sdr_gain_db > 11
    assert kept.sdr_gain_db > heard.sdr_gain_db + 2


def test_a_talker_is_placed_soon_and_well(run, talk):
    for number, talker in enumerate(talk.scenario.talkers, 1):
        assert blocks(run, number)[0][0] - talker.turns[0][0] < 1.5
        assert math.dist(run.places(number)[-1, 1:], talker.position[:2]) < 0.3


def test_the_joint_solution_refines_the_seats(run, talk):
    for told, true in zip(run.status.talkers, talk.scenario.talkers, strict=True):
        assert math.dist(told.position[:2], true.position[:2]) < min(1.5 * told.uncertainty.major_m, 0.1)
    assert not [text for text in run.notices if "joined" not in text]


def test_each_talkers_glimpses_light_the_map_at_their_seat(run, talk):
    glimpse = total(event for event in run.events if isinstance(event, Glimpse))
    spots = fuse(load_rig(talk.rig), glimpse, Fusion()).spots
    assert all(math.dist(spots[at].place, own.position[:2]) < 0.3 for at, own in enumerate(talk.scenario.talkers, 1))


def test_a_wrong_rig_is_named_and_mended_while_it_runs(talk):
    rig = load_rig(talk.rig)
    swapped = rig.nodes[1].model_copy(update={"mics": [rig.nodes[1].mics[mic] for mic in (0, 2, 1, 3)]})
    run = play(talk, rig=rig.model_copy(update={"nodes": [rig.nodes[0], swapped, rig.nodes[2]]}))
    assert [len(node.faults) for node in run.status.nodes] == [0, 1, 0]
    assert "In the rig, write channels = " in run.status.nodes[1].faults[0]


def test_the_first_syllable_is_kept(run, talk):
    """The other talkers' leak is no reason to start a track earlier, either."""
    for number, talker in enumerate(talk.scenario.talkers):
        image = talk.image(number)[0]
        first = int(np.argmax(np.abs(image) > 0.1 * np.abs(image).max()))
        track = run.tracks()[number + 1][round(run.lead_s * RATE) :][: len(image)]
        syllable, turn = slice(first, first + RATE // 4), slice(first, round(talker.turns[0][1] * RATE))
        shares = [np.square(audio[syllable]).sum() / np.square(audio[turn]).sum() for audio in (track, image)]
        assert shares[0] > shares[1] / 3
        assert np.square(track[: max(first - RATE // 2, 0)]).sum() < 0.1 * np.square(track).sum()


def test_tracks_are_unbroken_and_prompt(run):
    assert_unbroken(run)
    assert worst_delay_s(run) < 0.4


def test_clocks_are_found_and_zero_is_the_first_nodes_first_sample(run, talk):
    for found, true in zip(run.status.nodes, talk.scenario.nodes, strict=True):
        assert found.drift_ppm == pytest.approx(true.drift_ppm, abs=0.3)
        assert found.offset_s == pytest.approx(true.offset_s, abs=0.02)


@pytest.mark.thorough
def test_a_sound_cards_hidden_delay_is_found_from_the_sound(talk):
    run = play(talk, late_s={"n2": 0.2})
    assert run.status.nodes[1].offset_s - run.lead_s == pytest.approx(talk.scenario.nodes[1].offset_s, abs=0.02)
    assert run.quality(after_s=8).sdr_gain_db > 8


@pytest.mark.parametrize("node", ["n1", pytest.param("n3", marks=pytest.mark.thorough)])
def test_tracks_go_on_through_the_death_of_a_node(talk, node):
    def crash(network):
        network.at(6.0, lambda: network.crash(node))
        network.at(10.0, lambda: network.start(node))

    run = play(talk, prepare=crash)
    assert_unbroken(run)
    assert run.status.ring == ["n1", "n2", "n3"]
    quality = run.quality(revised=True)
    assert quality.found == 3
    assert quality.sdr_gain_db > 8


def test_an_overloaded_slow_path_skips_ahead_and_no_audio_is_dropped(talk):
    run = play(talk, step_s=1.8)
    assert_unbroken(run)
    assert worst_delay_s(run) < 0.4
    assert run.quality(after_s=12.5).sir_db > 10


@pytest.mark.thorough
def test_a_slow_path_that_never_rests_still_leaves_time_for_the_joint_solution(talk):
    run = play(talk, step_s=0.6)
    assert min(talker.uncertainty.major_m for talker in run.status.talkers) < ROUGH.major_m


@pytest.mark.thorough
def test_one_whose_filter_has_faded_comes_back_under_the_same_id(talk, monkeypatch):
    monkeypatch.setattr(learner, "_MEMORY_S", 0.5)
    run = play(talk)
    arrivals_s = [at_s for at_s, _ in blocks(run, 1)]
    assert max(np.diff(arrivals_s)) > 1, "the filter was never given up, so this shows nothing"
    assert run.quality().found == 3
    track = run.tracks()[1]
    assert track[13 * RATE : 15 * RATE].std() > track[RATE : 3 * RATE].std() / 2


def test_ids_carry_over_from_an_earlier_run(talk):
    known = [LiveTalker(id=7, position=talk.scenario.talkers[1].position)]
    assert list(play(talk, known=known, until_s=7).tracks()) == [8, 7]


def test_there_are_never_more_ids_than_the_user_says(talk):
    assert set(play(talk, Options(talkers=2), until_s=11).tracks()) == {1, 2}


@pytest.mark.thorough
def test_less_latency_is_less_delay(talk):
    run = play(talk, Options(latency_s=0.15), until_s=8)
    assert worst_delay_s(run) < 0.15
    assert len(run.tracks()) == 2


@pytest.mark.thorough
def test_masks_need_fewer_microphones(talk, run):
    masked = play(talk, Options(output="mask"))
    assert (masked.mics_sent, run.mics_sent) == (2, 4)
    assert masked.quality().sir_db > 10


@pytest.mark.thorough
def test_with_no_rig_there_are_tracks_but_no_positions(talk):
    run = play(talk, rig=None)
    assert all(talker.position is None and not talker.bearings_deg for talker in run.status.talkers)
    quality = run.quality(revised=True)
    assert quality.found == 3
    assert quality.sdr_gain_db > 11


def test_talkers_who_all_start_together_are_sorted_out(stage):
    quality = play(stage("office", 32, 15)).quality(after_s=10, revised=True)
    assert quality.found == 3
    assert quality.sdr_gain_db > 12


def test_a_walker_keeps_their_id_and_is_followed(stage):
    def walking(office):
        return (scenario := with_walker(office)).model_copy(update={"talkers": scenario.talkers[:1]})

    scene = stage("office", 33, 8, walking)
    run = play(scene)
    assert list(run.tracks()) == [1]
    places = run.places(1)
    errors_m = [
        math.dist(place, scene.scenario.talkers[0].positions_at(at_s)[:2]) for at_s, *place in places if at_s > 2
    ]
    assert np.median(errors_m) < 0.3
    assert np.ptp(places[:, 1:], axis=0).max() > 1


def test_an_empty_room_has_no_talkers(stage):
    run = play(stage("office", 34, 6, lambda scenario: scenario.model_copy(update={"talkers": []})))
    assert run.updates
    assert not run.status.talkers


def test_a_muted_node_is_not_blamed_for_losing_audio(talk):
    def mute(network):
        network.at(1.5, lambda: network.coordinator.muted.add("n2"))

    run = play(talk, prepare=mute, until_s=4)
    last = [event for event in run.events if isinstance(event, Status)][-2]
    assert [(node.state, node.loss) for node in last.nodes] == [("live", 0), ("muted", 0), ("live", 0)]

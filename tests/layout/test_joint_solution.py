"""The solver, on soundings whose truth is exact."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_soundings import rig_of, soundings_of, with_node

from benchmarks.fit import pose_errors
from roomears import InputError
from roomears.common.soundings import MOST_PLACES
from roomears.coordinator.layout import mends
from roomears.coordinator.layout.calibration import calibrate
from roomears.coordinator.layout.frames import laid_over
from roomears.coordinator.layout.ledger import Ledger
from roomears.coordinator.layout.mapper import Mapper
from roomears.coordinator.layout.problem import TAPE, Problem
from roomears.coordinator.layout.solution import refine
from roomears.dsp import adjust
from roomears.sim import scenario_of_kind

MEETING = scenario_of_kind("meeting", 5)


def taped(rig, random):
    for at, node in enumerate(rig.nodes):
        *off_m, turn = random.normal(0, TAPE)
        rig = with_node(rig, at, position=tuple(np.add(node.position, off_m)), yaw_deg=node.yaw_deg + np.degrees(turn))
    return rig


def mapped(rig, soundings):
    mapper = Mapper(rig)
    mapper.ledger.add(soundings)
    mapper.mend()
    return mapper


def test_the_gradient_is_the_costs_slope():
    problem = Problem(rig := rig_of(MEETING), rig.nodes, soundings_of(MEETING), {1: np.ones(3)})
    guess = problem.seated(problem.copies(1), np.ones(4, bool))
    guess.nodes[..., :4] += 0.03
    cost, gradient, _ = adjust._linearised(problem.paths, problem.prior, guess, (20, 50))
    for at, step in enumerate(np.eye(gradient.size) * 1e-7):
        there = adjust._linearised(problem.paths, problem.prior, adjust._stepped(guess, step[None]), (20, 50))[0]
        assert (there - cost)[0] / 1e-7 == pytest.approx(gradient[0, at], rel=0.01, abs=0.01)


def test_the_truth_lies_in_the_region_about_nine_times_in_ten():
    inside, errors_m = [], []
    for seed in range(40):
        scenario = scenario_of_kind("office", seed)
        rig = taped(rig_of(scenario), np.random.default_rng(seed))
        solution = refine(Problem(rig, rig.nodes, soundings_of(scenario, seed)))
        for number, talker in enumerate(scenario.talkers, 1):
            x_m, y_m, _ = talker.position - solution.places[number].point
            inside.append(solution.places[number].region.holds(x_m, y_m))
            errors_m.append(math.hypot(x_m, y_m))
    assert 0.85 <= np.mean(inside) <= 0.98
    assert np.median(errors_m) < 0.04


@settings(max_examples=10)
@given(st.integers(0, 19), st.floats(0.3, 3))
def test_an_echo_taken_for_the_direct_path_moves_no_talker(which, late_m):
    soundings = soundings_of(MEETING)
    soundings[which] = soundings[which].model_copy(update={"range_m": soundings[which].range_m + late_m})
    solution = refine(Problem(rig := rig_of(MEETING), rig.nodes, soundings))
    for number, talker in enumerate(MEETING.talkers, 1):
        assert math.dist(solution.places[number].point[:2], talker.position[:2]) < 0.06


def test_with_no_poses_the_first_node_is_the_origin_and_a_mirrored_array_is_turned_over():
    typed = with_node(rig_of(MEETING, poses=False), 2, mics=MEETING.nodes[2].mics[::-1])
    found = calibrate(typed, soundings_of(MEETING))
    assert (found.rig.room, found.rig.nodes[0].position, found.rig.nodes[0].yaw_deg) == (None, (0, 0, 0), 0)
    assert pose_errors(found.rig, rig_of(MEETING))[0] < 0.04
    assert [own.mics == node.mics for own, node in zip(typed.nodes, found.rig.nodes, strict=True)] == [1, 1, 0, 1]


def test_a_calibration_laid_over_rough_poses_keeps_their_room():
    rough = with_node(true := rig_of(MEETING), 0, position=tuple(np.add(true.nodes[0].position, 0.1)), yaw_deg=0)
    found = laid_over(calibrate(rig_of(MEETING, poses=False), soundings_of(MEETING)), rough)
    metres, degrees = pose_errors(found.rig, true, rigid_fit=False)
    assert found.rig.room == true.room and metres < 0.08 and degrees < 2


def test_given_poses_stay_and_set_the_frame():
    true = rig_of(MEETING)
    typed = with_node(with_node(true, 0, position=None, yaw_deg=None), 1, yaw_deg=None)
    found = calibrate(typed, soundings_of(MEETING))
    assert found.rig.room == true.room and found.rig.nodes[2:] == true.nodes[2:]
    assert found.rig.nodes[1].position == true.nodes[1].position and set(found.found) == {"n1", "n2"}
    metres, degrees = pose_errors(found.rig, true, rigid_fit=False)
    assert metres < 0.03 and degrees < 1


@pytest.mark.parametrize(
    ("kind", "talkers", "advice"),
    [("office", 2, "Speak from more places"), pytest.param("pairs", 4, "mirror image", marks=pytest.mark.thorough)],
)
def test_what_the_sound_cannot_fix_is_refused(kind, talkers, advice):
    scenario = scenario_of_kind(kind, 5)
    with pytest.raises(InputError, match=advice):
        calibrate(rig_of(scenario, poses=False), [own for own in soundings_of(scenario) if own.talker <= talkers])


@pytest.mark.parametrize(("kind", "order"), [("rotated", [1, 2, 3, 0]), ("mirrored", [0, 3, 2, 1])])
def test_channels_in_a_symmetric_order_are_named_and_the_advice_mends_them(kind, order):
    true = rig_of(MEETING)
    typed = with_node(true, 1, mics=[true.nodes[1].mics[mic] for mic in order])
    mapper = mapped(typed, soundings_of(MEETING))
    (fault,) = mapper.faults()
    assert (fault.kind, fault.node) == (kind, "n2") and f"channels = {order}" in fault.fix
    assert mapper.rig == true
    assert mends.rewired(typed.nodes[1], mapper.rig.nodes[1]).channels == order


@pytest.mark.parametrize("change", [{"yaw_deg": MEETING.nodes[3].yaw_deg + 25}, {"position": (3.0, 2.5, 1.2)}])
def test_a_wrong_pose_is_named_and_mended(change):
    mapper = mapped(with_node(rig_of(MEETING), 3, **change), soundings_of(MEETING))
    assert [(fault.kind, fault.node) for fault in mapper.faults()] == [("pose", "n4")]
    metres, degrees = pose_errors(mapper.rig, rig_of(MEETING), rigid_fit=False)
    assert metres < 0.02 and degrees < 0.5


@settings(max_examples=15)
@given(st.sampled_from(["office", "pairs", "mixed", "hall"]), st.integers(0, 999))
def test_a_rig_measured_with_a_tape_has_no_fault(kind, seed):
    scenario = scenario_of_kind(kind, seed)
    assert mapped(taped(rig_of(scenario), np.random.default_rng(seed)), soundings_of(scenario, seed)).faults() == []


def test_clocks_that_creep_are_followed_through_talkers_who_are_heard_again():
    ledger, places = Ledger(), dict(enumerate((own.position for own in MEETING.talkers), 1))
    for window, talkers in enumerate([(1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5)]):
        creep_m = window * np.array([0, 0.06, -0.05, 0.03])
        ledger.add(soundings_of(MEETING, window, creep_m, {talker: places[talker] for talker in talkers}))
    problem = Problem(rig := rig_of(MEETING), rig.nodes, ledger.soundings())
    assert len(problem.places) == 5
    assert adjust.misfits(problem.paths, refine(problem).guess)[1].max() < 9


def test_a_talker_who_moves_makes_a_new_place_and_the_ledger_stays_bounded():
    ledger, random = Ledger(), np.random.default_rng(0)
    for window in range(2 * MOST_PLACES):
        ledger.add(soundings_of(MEETING, window, np.zeros(4), {1: (*random.uniform(0.5, 4.5, 2), 1.5)}))
    assert len({own.place for own in ledger.soundings()}) == MOST_PLACES

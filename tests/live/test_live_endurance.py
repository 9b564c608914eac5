"""What a run of days meets sooner or later."""

from itertools import pairwise

import numpy as np
import pytest
from ringless import Bench

from roomears.common.updates import LiveTalker
from roomears.coordinator.live.learning import beams
from roomears.coordinator.live.learning.bank import ON_TRIAL
from roomears.coordinator.live.tracking.finder import Finder
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.dsp.units import RATE

TURNS = [[(0.5, 4.0)], [(4.0, 8.0)]]
FIRST, SECOND = (0.5, 3.5), (4.5, 8.0)  # each talker alone


@pytest.fixture(scope="module")
def scene(stage):
    def change(scenario):
        talkers = [own.model_copy(update={"turns": turns}) for own, turns in zip(scenario.talkers, TURNS, strict=False)]
        return scenario.model_copy(update={"talkers": talkers})

    return stage("office", 31, 8, change)


def samples(blocks):
    return np.concatenate([block.audio for block in blocks])


def level_db(blocks):
    return 10 * np.log10(np.mean(np.square(samples(blocks), dtype=float)) + 1e-30)


def gaps(blocks):
    return [round((second.start_s - first.start_s) * RATE) - len(first.audio) for first, second in pairwise(blocks)]


def settled(scene):
    """A bench that knows the first talker, and their level."""
    bench = Bench(scene)
    return bench, level_db(bench.play(0, 3.5)[1])


def test_a_step_that_fails_half_way_spoils_no_later_one(scene, monkeypatch):
    bench, usual_db = settled(scene)
    judge_past = beams.Beams.judge_past

    def fail_once(self, talker):
        if talker == ON_TRIAL and not bench.failures:
            raise MemoryError
        judge_past(self, talker)

    monkeypatch.setattr(beams.Beams, "judge_past", fail_once)
    assert 2 in bench.play(*SECOND)
    assert level_db(bench.play(*FIRST)[1]) > usual_db - 6
    assert len(bench.failures) == 1


def test_filters_that_are_not_finite_are_never_used(scene):
    bench, usual_db = settled(scene)
    bench.separator._slow._learner._bank.beams._past[3] = np.nan
    assert np.isfinite(samples(bench.play(*FIRST)[1])).all()
    assert level_db(bench.play(*FIRST)[1]) > usual_db - 6
    assert len(bench.failures) == 1


@pytest.mark.thorough
def test_a_broken_seat_is_learnt_again_under_its_id(scene):
    bench, usual_db = settled(scene)
    bench.separator._slow._tracker.voices[1].onsets = None
    assert min(gaps(bench.play(*FIRST)[1])) == 0
    assert level_db(bench.play(*FIRST)[1]) > usual_db - 6
    assert len(bench.failures) == 2


def test_a_known_talker_may_have_shifted_in_their_seat(scene):
    """They seem to be walking when first heard, before any seat has been surveyed."""
    x, y, z = scene.scenario.talkers[0].position
    bench = Bench(scene, known=[LiveTalker(id=7, position=(x, y + 0.3, z))])
    assert list(bench.play(0, 3)) == [7]
    assert not bench.failures


def test_a_talker_is_still_heard_when_their_node_sends_only_zeros(scene):
    bench, usual_db = settled(scene)
    nearest = bench.separator._slow._learner._bank.mics[1][0]
    for _ in range(2):
        blocks = bench.play(*FIRST, bend=lambda name, audio: audio * (name != nearest))
    assert abs(level_db(blocks[1]) - usual_db) < 6
    assert abs(level_db(bench.play(*FIRST)[1]) - usual_db) < 6
    assert not bench.failures


def test_turning_up_a_quiet_node_makes_no_blast(scene):
    bench = Bench(scene)
    bench.play(0, 3.5, bend=lambda name, audio: audio if name == "n2" else audio / 1000)
    loudest = max(np.abs(audio).max() for audio in bench.audio.values())
    assert np.abs(samples(bench.play(*FIRST)[1])).max() < 10 * loudest
    assert not bench.failures


def test_after_days_with_no_node_a_talker_has_their_id_and_first_syllable(scene):
    bench = Bench(scene)
    energy = np.square(samples(bench.play(0, 2.5)[1])).sum()
    bench.skip(3 * 86400)
    bench.restart()
    back_s = bench.now / RATE
    blocks = [own for own in bench.play(0, 2.5)[1] if own.start_s + len(own.audio) / RATE > back_s + 0.2]
    assert blocks[0].start_s < back_s + TURNS[0][0][0] - 0.1
    assert set(gaps(blocks)) == {0}
    assert np.square(samples(blocks)).sum() > energy / 4  # their microphone is chosen anew
    assert not bench.failures


def test_a_phantom_uses_up_none_of_a_fixed_number_of_ids():
    tracker = Tracker(Finder(), [], most=2)
    first, phantom = tracker.welcome(set()), tracker.welcome(set())
    tracker.dismiss(phantom, is_mistake=True)
    assert {first, tracker.welcome({first})} == {1, 2}

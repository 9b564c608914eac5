"""The thesis's method over the live ring, on virtual time."""

import numpy as np
import pytest
from live_runs import play

from roomears.common.messages import RoundOrder, States, Token
from roomears.coordinator.live.pacer import BLOCK, Round
from roomears.coordinator.live.thesis.guides import IcaGuides
from roomears.coordinator.live.thesis.states import StateVectors
from roomears.coordinator.live.thesis.terms import ica_terms, shortfall
from roomears.coordinator.options import Options
from roomears.dsp.cells import phases
from roomears.node.ring import Member
from roomears.sim import render, scenario_of_kind

TWO = Options(2, "cwica", "mask")
COUNTED = Options(None, "cwica", "mask")
SECONDS = 7


def thesis_room():
    return scenario_of_kind("thesis", 4, SECONDS)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return render(thesis_room(), tmp_path_factory.mktemp("thesis") / "scene")


def test_two_talkers_are_masked_apart_and_placed(scene):
    run = play(scene, TWO)
    assert run.status.ring == ["n1", "n2"]
    assert run.quality().found == 2
    assert run.quality().sir_db > 7
    assert run.quality(revised=True).sir_db > 8
    for talker in scene.scenario.talkers:
        assert min(np.hypot(*np.subtract(own.position, talker.position)[:2]) for own in run.status.talkers) < 0.4


@pytest.mark.thorough
def test_talkers_are_counted_with_no_rig_and_in_short_frames(scene):
    quality = play(scene, Options(None, "cwica", "mask", latency_s=0.2), rig=None).quality(after_s=3)
    assert quality.found == 2
    assert quality.sir_db > 6


@pytest.mark.thorough
def test_tracks_go_on_while_a_node_is_away(scene):
    def unplug(network):
        network.at(3.0, lambda: network.crash("n2"))
        network.at(4.5, lambda: network.start("n2"))

    run = play(scene, TWO, prepare=unplug)
    assert run.status.ring == ["n1", "n2"]
    assert run.quality().found == 2
    assert run.quality(after_s=3).sir_db > 4


def test_neither_silence_nor_a_lone_talkers_echoes_get_an_id(tmp_path):
    room = scenario_of_kind("thesis", 1, SECONDS)
    alone = room.model_copy(update={"talkers": [room.talkers[0].model_copy(update={"turns": [(2.5, 6.5)]})]})
    run = play(render(alone, tmp_path / "scene"), COUNTED)
    assert not any(update.talkers for at_s, update in run.updates if at_s < 2.5)
    assert len(run.status.talkers) == 1


@pytest.mark.thorough
def test_a_large_node_uses_its_principal_components_and_a_small_one_stays_out(tmp_path):
    room = thesis_room()
    small, large = room.nodes
    nodes = [
        small.model_copy(update={"mics": small.mics[:1]}),
        large.model_copy(update={"mics": [*large.mics, (0.0, 0.1, 0.0)]}),
    ]
    run = play(render(room.model_copy(update={"nodes": nodes}), tmp_path / "scene"), TWO)
    assert run.status.ring == ["n2"]
    assert run.quality(after_s=3).sir_db > 5


def test_the_masks_guide_the_filters(scene, monkeypatch):
    guides, spectra = [], IcaGuides.spectra
    monkeypatch.setattr(IcaGuides, "spectra", lambda *given: guides.append(spectra(*given)) or guides[-1])
    assert play(scene, Options(2, "cwica", "filter")).quality(revised=True).sir_db > 12
    assert any(guide is not None for guide in guides)


def vectors_after_a_round(member, epoch, audio):
    member.load(epoch, audio)
    order = RoundOrder(block=epoch, epoch=epoch, ring=["a"], method="cwica", classes=2, laps=4, labels=[-1, -2])
    (letter,) = member.begin(order)
    while isinstance(letter.message, Token):
        (letter,) = member.take(letter.message)
    return letter.message.vectors


@pytest.mark.parametrize("noise_level", [0.0, 1e-3])
def test_a_model_rests_in_silence(scene, noise_level):
    member, random = Member("a"), np.random.default_rng(0)
    learnt = vectors_after_a_round(member, 0, np.ascontiguousarray(scene.mixture(0, 8 * BLOCK)[:2]))
    for epoch in range(1, 10):
        rested = vectors_after_a_round(member, epoch, noise_level * random.standard_normal((2, 8 * BLOCK), np.float32))
    assert np.quantile(abs(phases(rested) - phases(learnt)), 0.99) < 0.01


def test_states_of_the_wrong_shape_are_left_out():
    shapes = {"right": (128, 2, 2, 16), "bins": (64, 2, 2, 16), "mics": (128, 3, 2, 16), "lanes": (128, 2, 2, 8)}
    reports = {name: States(node=name, epoch=0, vectors=np.ones(shape, np.float32)) for name, shape in shapes.items()}
    reports["none"] = States(node="none", epoch=0)
    terms = ica_terms({name: (name, (0, 1)) for name in reports}, 2)
    assert list(StateVectors.of_round(Round(0, list(reports), 0, BLOCK, 0.0, terms, reports)).by_array) == [
        ("right", (0, 1))
    ]


@pytest.mark.parametrize(
    ("talkers", "classes", "ring"), [(None, 2, ["pair", "four"]), (3, 3, ["four"]), (6, 4, ["four"])]
)
def test_the_ring_has_the_nodes_with_a_microphone_for_each_class(talkers, classes, ring):
    terms = ica_terms({name: (name, tuple(range(n))) for name, n in {"one": 1, "pair": 2, "four": 4}.items()}, talkers)
    assert (len(terms.labels), list(terms.arrays)) == (classes, ring)


def test_too_few_microphones_give_a_warning(scene):
    assert "no tracks" in shortfall([1, 1], None)
    assert shortfall([1, 2], 2) is None
    notices = play(scene, Options(3, "cwica", "mask")).notices
    assert sum("at least 3 working microphones" in text for text in notices) == 1

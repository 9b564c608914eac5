"""Cooperative Wiener-ICA on arrays: what sharing Ψ does, on each topology and under mishaps."""

import numpy as np
import pytest
from naive_ica import noise
from numpy.testing import assert_allclose

from roomears.bss import cooperative, gsct, stft
from roomears.common.errors import InputError
from roomears.common.messages import RoundOrder, Token
from roomears.dsp.tiles import untile
from roomears.node.ica_model import IcaModel

BINS, FRAMES = 65, 120


@pytest.fixture(scope="module")
def speech():
    rng = np.random.default_rng(0)
    return noise(rng, BINS, 2, FRAMES) * np.exp(1.2 * rng.standard_normal((2, FRAMES // 10))).repeat(10, axis=1)


@pytest.fixture(scope="module")
def true():
    """Four nodes' mixing. Two are nearer to each source, so left alone they settle in opposite orders."""
    near = np.array([[[1, 0.9], [0.9j, 1]], [[0.9, 1], [1, 0.9j]]] * 2)
    return near[:, None] * np.exp(1j * np.random.default_rng(1).uniform(-3, 3, (4, BINS, 2, 1)))


def agreement(mixings, true):
    """The share of bins in which all nodes have the sources in one order."""
    fits = [abs(np.linalg.inv(own) @ found) for found, own in zip(mixings, true, strict=True)]
    swapped = [fit[:, 0, 0] * fit[:, 1, 1] < fit[:, 0, 1] * fit[:, 1, 0] for fit in fits]
    return np.mean(np.all(swapped, axis=0) | ~np.any(swapped, axis=0))


@pytest.mark.parametrize("topology", ["ring", "star", "gossip"])
@pytest.mark.parametrize("loss", [0, 0.2])
def test_sharing_puts_all_nodes_in_one_order(speech, true, topology, loss):
    network = cooperative.Network(true @ speech, topology=topology, loss=loss)
    network.run(30)
    assert agreement(network.mixings(), true) > 0.85


def test_nodes_that_share_nothing_disagree(speech, true):
    cut = cooperative.cooperative_ica(true @ speech, laps=20, topology="cut")
    assert max(agreement(cut, true), agreement(cooperative.independent_ica(true @ speech, laps=20), true)) < 0.4
    for topology in ("ring", "star", "gossip"):
        deaf = cooperative.Network(true @ speech, topology=topology, loss=1)
        deaf.run(20)
        assert_allclose(deaf.mixings(), cut)


@pytest.mark.parametrize(
    ("topology", "messages", "rounds", "goes_on"), [("ring", 4, 4, True), ("star", 9, 2, False), ("gossip", 4, 4, True)]
)
def test_the_cost_is_counted_and_only_the_star_needs_its_first_node(speech, true, topology, messages, rounds, goes_on):
    network = cooperative.Network((true @ speech)[:, :64], topology=topology)
    network.run()
    assert (network.messages, network.bytes, network.rounds) == (messages, messages * 64 * 2 * FRAMES, rounds)
    network.run()
    assert network.rounds - rounds == (4 if topology == "ring" else 1)
    sent = network.messages
    network.lose(0)
    network.run(30)
    assert (network.messages > sent) == goes_on and len(network.mixings()) == 3
    assert not goes_on or agreement(network.mixings(), true[1:, :64]) > 0.85


def test_the_ring_is_that_of_the_nodes():
    audio = np.random.default_rng(2).laplace(size=(2, 3, 4000)).astype(np.float32)
    models, token = [IcaModel(), IcaModel()], None
    for model, own in zip(models, audio, strict=True):
        model.load(own)
        model.begin(RoundOrder(block=0, epoch=0, method="cwica", ring=["a", "b"], classes=2, laps=3))
    for model in models * 3:
        token = Token(block=0, epoch=0, lap=0, psi=model.turn(token, False)[0])
    found = cooperative.cooperative_ica([stft.forward(own, 2048, 256)[:-1] for own in audio], 2, laps=3)
    assert_allclose(found, [untile(model.report("a", token, False).vectors) for model in models], atol=2e-3)


def test_the_masks_follow_the_talkers_through_all_bins(speech):
    hz, talkers = stft.frequencies(128), np.array([[1.0, 2, 0], [3, 2.5, 0]])
    mics = [np.array([[x, 0, 0], [x + 0.15, 0, 0]]) for x in (0.5, 3.0)]
    spectra = [np.exp(-2j * np.pi * hz[:, None, None] * gsct.at_points(own, talkers).T) @ speech for own in mics]
    points = np.mgrid[0:4.1:0.25, 1:3.1:0.25, :1].reshape(3, -1).T
    masks = cooperative.talker_masks(spectra, cooperative.cooperative_ica(spectra, laps=30), hz, mics, points)
    right = np.mean(masks[:, 0] == (abs(speech[:, 0]) > abs(speech[:, 1])))
    assert max(right, 1 - right) > 0.9


@pytest.mark.parametrize("method", [cooperative.cooperative_ica, cooperative.independent_ica])
def test_silent_and_doubled_nodes_give_finite_states(speech, true, method):
    good = (true[0] @ speech)[:9]
    found = method([good, 0 * good, good[:, [0, 0, 0]], good * [[1], [0]]])
    assert all(np.isfinite(own).all() for own in found)


@pytest.mark.parametrize(
    ("shapes", "terms", "words"),
    [
        ([], {}, "list of 1 to 64"),
        ([(9, 2, 5), (9, 2, 6)], {}, r"spectra\[1\] .* frame axis should be 5"),
        ([(9, 2, 5), (9, 1, 5)], {}, r"spectra\[1\] has one channel"),
        ([(9, 2, 5), (9, 3, 5)], {"sources": 3}, "from 1 to 2"),
        ([(9, 2, 5)], {"topology": "mesh"}, "one of ring, star, gossip, cut"),
        ([(9, 2, 5)], {"laps": -1}, "laps"),
    ],
)
def test_bad_input_is_refused(shapes, terms, words):
    with pytest.raises(InputError, match=words):
        cooperative.cooperative_ica([np.ones(shape) for shape in shapes], **terms)

"""Cooperative Wiener-ICA (Nesta, 2010, chapter 8): each array runs its own ICA, and they share only the weights Ψ.

`spectra` is a list of each node's spectra (bin, channel, frame). Their frames must line up, but no phase between
nodes is used. The thesis has frames of 2048 samples at 16 kHz, and a hop of 256. `mixings` is a list of each node's
mixing (bin, channel, source). The arithmetic is that of the nodes under `--method cwica`.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks, gsct, masks, sct
from roomears.common.errors import InputError
from roomears.common.limits import MAX_NODES
from roomears.dsp import components
from roomears.dsp.coherence import in_whole_tiles
from roomears.dsp.ica import Learner
from roomears.dsp.permutation import by_fit_and_neighbours
from roomears.dsp.tiles import tile, tile_real, untile
from roomears.dsp.units import Complexes, Floats

Topology = Literal["ring", "star", "gossip", "cut"]

_MOST_LAPS = 10_000
_GEOMETRY_WEIGHT = 2.0


def cooperative_ica(
    spectra: Sequence[ArrayLike], sources: int | None = None, *, laps: int = 100, topology: Topology = "ring"
) -> list[Complexes]:
    """The mixings, by Table 8.1. In each bin all nodes have the sources in one order; `talker_masks` finds it.

    `sources` defaults to the channels of the smallest node. `Network` describes the topologies. Unlike in Table 8.1,
    one message carries all bins, and Ψ is smoothed over neighbouring bins and frames.
    """
    network = Network(spectra, sources, topology=topology)
    network.run(laps)
    return network.mixings()


def independent_ica(spectra: Sequence[ArrayLike], sources: int | None = None, *, laps: int = 100) -> list[Complexes]:
    """The mixings of Table 8.2's baseline: the same steps at each node, unweighted, and with nothing shared."""
    learners, bins = _learners(spectra, sources)
    for _ in range(checks.whole(laps, "laps", 0, _MOST_LAPS)):
        for learner in learners:
            learner.step(None)
    return _mixings(learners, bins)


def talker_masks(
    spectra: Sequence[ArrayLike],
    mixings: Sequence[ArrayLike],
    hz: ArrayLike,
    mics: Sequence[ArrayLike],
    points: ArrayLike,
) -> Floats:
    """Binary masks (bin, source, frame) by (8.3) and (5.72), in which each source is one talker in all bins.

    The GSCT finds the talkers among `points` (point, 3), given each node's `mics` (channel, 3) in the same frame,
    and each bin's states go to the nearest (section 5.5.2). Neighbouring bins' masks settle near ties.
    """
    heard = _checked(spectra)
    if not len(heard) == len(mixings) == len(mics):
        raise InputError(
            "spectra, mixings and mics should each list the same nodes "
            f"(found {len(heard)}, {len(mixings)} and {len(mics)})."
        )
    sizes, sources = [own.shape[1] for own in heard], checks.mixing(mixings[0], "mixings[0]").shape[2]
    columns = [
        checks.mixing(own, f"mixings[{at}]", bin=len(heard[0]), channel=sizes[at], source=sources)
        for at, own in enumerate(mixings)
    ]
    tdoas_s = [
        gsct.at_points(checks.mics(own, f"mics[{at}]", channel=sizes[at]), points) for at, own in enumerate(mics)
    ]
    stacked, pairs = np.concatenate(columns, axis=1), gsct.pairs_within(sizes)
    cut = masks.binary(np.concatenate(heard, axis=1), stacked, pairs=pairs)
    found = gsct.peaks(stacked, hz, np.hstack(tdoas_s), sources, pairs=pairs)
    near = np.mean([sct.nearness(own, hz, delays[found]) for own, delays in zip(columns, tdoas_s, strict=True)], axis=0)
    order = by_fit_and_neighbours(in_whole_tiles(_GEOMETRY_WEIGHT * near), tile_real(in_whole_tiles(cut)))
    return np.take_along_axis(cut, order[: len(cut), :, None], axis=1)


class Network:
    """Cooperative Wiener-ICA a lap at a time, to compare the ways of sharing Ψ that section 8.5 asks about.

    In a lap each node takes one step. On the "ring" they take turns, and each uses the Ψ of the one before. In the
    "star" all step at once, send Ψ to the first node, and get back the mean of the others'. Under "gossip" all step at
    once, and then each sends Ψ to another, drawn anew so that each gets one. With the ring "cut", each uses its own.

    Nodes that start together, or average their own Ψ in, keep to opposite orders. So in the first lap the star's hub
    steps before the others, and gossips take turns.

    A share `loss` of the messages is lost, at random from `seed`; a node that gets none goes on with its own Ψ.
    `messages` and `bytes` count what was sent, at one byte for each weight, as on the wire. `rounds` counts the steps
    that must follow one another: the time taken, if each node has its own processor.
    """

    def __init__(
        self,
        spectra: Sequence[ArrayLike],
        sources: int | None = None,
        *,
        topology: Topology = "ring",
        loss: float = 0.0,
        seed: int = 0,
    ) -> None:
        checks.choice(topology, "topology", get_args(Topology))
        self._topology, self._loss = topology, checks.number(loss, "loss", 0, 1)
        self._random = np.random.default_rng(checks.whole(seed, "seed", 0, 2**63))
        learners, self._bins = _learners(spectra, sources)
        self._nodes, self._count = dict(enumerate(learners)), len(learners)
        self._weights: dict[int, Floats] = {}
        self.messages = self.bytes = self.rounds = 0

    def run(self, laps: int = 1) -> None:
        """Go on for this many laps."""
        lap = {"ring": self._in_turn, "star": self._by_the_hub, "gossip": self._by_gossip, "cut": self._at_once}[
            self._topology
        ]
        for _ in range(checks.whole(laps, "laps", 0, _MOST_LAPS)):
            lap()

    def lose(self, node: int) -> None:
        """The node with this place in `spectra` stops. A ring closes round it; a star without its hub falls apart."""
        node = checks.whole(node, "node", 0, self._count - 1)
        if list(self._nodes) == [node]:
            raise InputError(f"Node {node} is the last one, and a network needs one.")
        self._nodes.pop(node, None)

    def mixings(self) -> list[Complexes]:
        """Of the nodes that are left, in their order."""
        return _mixings(list(self._nodes.values()), self._bins)

    def _step(self, node: int) -> None:
        self._nodes[node].step(self._weights.get(node))
        self._weights[node] = self._nodes[node].weights()

    def _at_once(self, first: int = 0) -> None:
        self.rounds += 1
        for node in list(self._nodes)[first:]:
            self._step(node)

    def _in_turn(self) -> None:
        following = dict(_hops(list(self._nodes)))
        for node in self._nodes:
            self.rounds += 1
            self._step(node)
            if following:
                self._send(self._weights[node], following[node])

    def _by_the_hub(self) -> None:
        leaves, leads = list(self._nodes)[1:], not self._weights
        if 0 not in self._nodes or not leaves:
            self._at_once()
            return
        if leads:
            self.rounds += 1
            self._step(0)
            for leaf in leaves:
                self._send(self._weights[0], leaf)
        self._at_once(first=int(leads))
        heard = {
            node: own for node, own in self._weights.items() if node == 0 or (node in leaves and self._arrives(own))
        }
        total = np.sum(list(heard.values()), axis=0)
        for node in (0, *leaves):
            if count := len(heard) - (node in heard):
                others = np.maximum(total - heard.get(node, 0), 0) / np.float32(count)
                if node == 0 or self._arrives(others):
                    self._weights[node] = others

    def _by_gossip(self) -> None:
        if not self._weights:
            self._in_turn()
            return
        self._at_once()
        shuffled, before = self._random.permutation(list(self._nodes)).tolist(), dict(self._weights)
        for sender, receiver in _hops(shuffled):
            self._send(before[sender], receiver)

    def _send(self, weights: Floats, receiver: int) -> None:
        if self._arrives(weights):
            self._weights[receiver] = weights

    def _arrives(self, weights: Floats) -> bool:
        self.messages += 1
        self.bytes += weights.size
        return self._random.random() >= self._loss


def _hops(ring: list[int]) -> list[tuple[int, int]]:
    """Each sender and its receiver. One node alone has none."""
    return list(pairwise([*ring, ring[0]])) if len(ring) > 1 else []


def _checked(spectra: Sequence[ArrayLike]) -> list[Complexes]:
    is_list = isinstance(spectra, Sequence) or np.ndim(spectra) == 4
    if not is_list or not 1 <= len(spectra) <= MAX_NODES:
        raise InputError(
            f"spectra should be a list of 1 to {MAX_NODES} arrays (bin, channel, frame), one for each node."
        )
    bins, _, frames = checks.spectra(spectra[0], "spectra[0]").shape
    found = [checks.spectra(own, f"spectra[{at}]", bin=bins, frame=frames) for at, own in enumerate(spectra)]
    if lone := [at for at, own in enumerate(found) if own.shape[1] < 2]:
        raise InputError(f"spectra[{lone[0]}] has one channel, and a node needs two or more. Leave it out.")
    return found


def _learners(spectra: Sequence[ArrayLike], sources: int | None) -> tuple[list[Learner], int]:
    """And the number of bins."""
    found = _checked(spectra)
    most = min(own.shape[1] for own in found)
    count = most if sources is None else checks.whole(sources, "sources, which each node needs channels for,", 1, most)
    return [Learner(tile(in_whole_tiles(components.levelled(own)[0])), count) for own in found], len(found[0])


def _mixings(learners: list[Learner], bins: int) -> list[Complexes]:
    return [untile(own.state_vectors())[:bins] for own in learners]

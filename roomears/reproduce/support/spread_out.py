"""What the experiments of the thesis's chapter 8 share: pairs of microphones round a room, and their masks' scores."""

from collections.abc import Sequence

import numpy as np

from roomears.bss import cooperative, demixing, masks, oracle, stft
from roomears.coordinator.geometry import grid
from roomears.dsp.units import Complexes, Floats
from roomears.reproduce.support.rooms import ROOMS, row
from roomears.reproduce.trials import Trials, images, responses
from roomears.sim.bsseval import Scorer

HEIGHT_M = 1.4


def pair(x: float, y: float, spacing_m: float, along: tuple[float, float] = (1, 0)) -> Floats:
    return row((x, y, HEIGHT_M), (-spacing_m / 2, spacing_m / 2), along)


def floor(xs: Floats, ys: Floats) -> Floats:
    return grid(xs, ys, np.array([HEIGHT_M]))


class Scene:
    """Two talkers, each within 30 cm of one of the `places` (x, y), heard by nodes with these microphones.

    A frame is so many `hops` long.
    """

    def __init__(
        self, trials: Trials, mics: list[Floats], places: Floats, seconds: float, hops: int, seed: int
    ) -> None:
        moved = places + np.random.default_rng(seed).uniform(-0.3, 0.3, (2, 2))
        self.mics, self.talkers = mics, np.column_stack([moved, [HEIGHT_M] * 2])
        room = responses(ROOMS[300].size, trials.pick(ROOMS[300].sabine_s, 0.15), np.vstack(mics), self.talkers, seed)
        self._images = np.split(images(trials.speech(2, seconds, seed), room), len(mics), axis=1)
        frame, self._taps = trials.pick((2048, 1024), (512, 64))
        self._frame, self._hop = frame, frame // hops
        self.hz, self._scorers = stft.frequencies(frame), dict[int, Scorer]()
        self.spectra = [stft.forward(own.sum(axis=0), frame, self._hop) for own in self._images]

    def discord(self, mixings: list[Complexes]) -> float:
        """The percentage of bins in which the nodes do not all have the true talkers in one order."""
        firsts = []
        for mixing, spectra, heard in zip(mixings, self.spectra, self._images, strict=True):
            separated = demixing.apply(demixing.from_mixing(mixing), spectra)
            truth = [stft.forward(own, self._frame, self._hop) for own in heard]
            firsts.append(oracle.true_order(separated, mixing, truth)[:, 0])
        return float(100 * np.ptp(firsts, axis=0).mean())

    def scores_db(self, mixings: list[Complexes], points: Floats, nodes: Sequence[int] | None = None) -> Floats:
        """The mean SIR and SDR of these nodes' masks, on the last node's first microphone."""
        nodes = range(len(self.mics)) if nodes is None else nodes
        spectra, heard = [self.spectra[node] for node in nodes], self._images[nodes[-1]][:, 0]
        cut = cooperative.talker_masks(spectra, mixings, self.hz, [self.mics[node] for node in nodes], points)
        if nodes[-1] not in self._scorers:
            self._scorers[nodes[-1]] = Scorer(heard, self._taps)
        tracks = stft.inverse(masks.apply(cut, spectra[-1]), heard.shape[1], self._hop)
        return np.asarray(np.mean(self._scorers[nodes[-1]].matched_db(tracks), axis=1)[::-1])

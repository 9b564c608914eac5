"""A node model and a permutation solver of your own. The command line takes them too:

roomears separate rig.toml --out result --method examples/plug_in.py:Clusters --permutation examples/plug_in.py:by_delay
"""

import tempfile
from pathlib import Path

import numpy as np

import roomears
from roomears.sim import render, scenario_of_kind, score


class Clusters:
    """A node's model: in each bin, each source is a centre among the directions that the node hears."""

    def __init__(self, spectra, sources):
        self.directions = np.exp(1j * np.angle(spectra * spectra[:, :1].conj())).astype(np.complex64)
        self.loudness, self.sources = np.abs(spectra[:, :1]), sources

    def turn(self, weights):
        if weights is None:  # the first guess splits the cells by their phase between two microphones
            rank = np.angle(self.directions[:, 1]).argsort().argsort()
            weights = rank[:, None] * self.sources // rank.shape[1] == np.arange(self.sources)[:, None]
        self.centres = self.directions @ (weights * self.loudness).mT
        nearness = (np.exp(-1j * np.angle(self.centres)).mT @ self.directions).real
        return nearness == nearness.max(axis=1, keepdims=True)

    def mixing(self):
        return self.centres


def by_delay(separated, mixing, hz, mics):
    """A solver for two close microphones: in each bin, the source that the second hears latest comes first."""
    return np.angle(mixing[:, 1] * mixing[:, 0].conj()).argsort(axis=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scene = render(scenario_of_kind("stereo", seed=1, seconds=3), Path(folder))
        for own in ({"method": Clusters, "output": "mask"}, {"method": "rr-ica", "permutation": by_delay}):
            result = roomears.separate(scene.rig, talkers=2, **own)
            print(f"{result.method:14} SIR {score(scene, result).sir_db:4.1f} dB")

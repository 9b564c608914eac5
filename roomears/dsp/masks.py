"""Time-frequency masks, and the tracks that they cut out of the microphones."""

from dataclasses import dataclass

import numpy as np

from roomears.dsp.algebra import TINY
from roomears.dsp.cells import powers, scaled, shares
from roomears.dsp.stft import Stft
from roomears.dsp.tiles import analyse, synthesise
from roomears.dsp.units import Floats, Integers


@dataclass(frozen=True)
class Masks:
    """Tiled weights (tile, source, frame) in the cells of one STFT."""

    stft: Stft
    weights: Floats

    @classmethod
    def of_tracks(cls, stft: Stft, tracks: Floats) -> "Masks":
        return cls(stft, shares(analyse(stft, tracks)))

    def binary(self) -> "Masks":
        """Each cell goes whole to its strongest source (Nesta, 2010, 8.3)."""
        return Masks(self.stft, winners(self.weights))

    def nearest_mics(self, audio: Floats, worth: Floats | float = 1.0) -> Integers:
        """For each source, the microphone of whose power it holds the most, counted by each one's `worth`."""
        power = powers(analyse(self.stft, audio))
        tiles, mics = power.shape[:2]
        held = (self.weights.reshape(tiles, self.weights.shape[1], -1) @ power.reshape(tiles, mics, -1).mT).sum(axis=0)
        return np.asarray((worth * held / (power.sum(axis=0).sum(axis=(1, 2)) + TINY)).argmax(axis=1))

    def cut(self, audio: Floats) -> Floats:
        """Each source's track, from one row of `audio` each."""
        return synthesise(self.stft, scaled(analyse(self.stft, audio), self.weights), audio.shape[1])


def winners(scores: Floats) -> Floats:
    """One for the source with the best score in each cell, and zero for the others."""
    return np.asarray(scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])[:, None, None], np.float32)


def sharpened(stft: Stft, tracks: Floats) -> Floats:
    """The tracks, each turned down in the cells where the others are louder."""
    spectra = analyse(stft, tracks)
    return synthesise(stft, scaled(spectra, shares(spectra)), tracks.shape[1])

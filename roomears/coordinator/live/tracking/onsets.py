"""Where a sound's onsets come from. Unlike a whole recording's states, these add up, so half a second will do."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from roomears.common.states import Array
from roomears.dsp import gsct
from roomears.dsp.algebra import TINY, diagonal
from roomears.dsp.cells import powers, shares
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF
from roomears.dsp.tiles import analyse
from roomears.dsp.units import Floats

_FADED = 1e-4


@dataclass(frozen=True)
class Onsets:
    """By array, the weighted sum of cells' states (tile, 1, microphone, microphone), and of their squared weights."""

    states: dict[Array, Floats] = field(default_factory=dict)
    squares: dict[Array, float] = field(default_factory=dict)

    def __add__(self, other: "Onsets") -> "Onsets":
        return Onsets(
            self.states | {array: own + self.states.get(array, 0) for array, own in other.states.items()},
            self.squares | {array: own + self.squares.get(array, 0) for array, own in other.squares.items()},
        )

    def faded(self, gain: float) -> "Onsets":
        """Arrays that have all but faded away are left out."""
        least = _FADED * max(self.squares.values(), default=0)
        squares = {array: own * gain**2 for array, own in self.squares.items() if own >= least}
        return Onsets({array: self.states[array] * np.float32(gain) for array in squares}, squares)

    def best_arrays(self) -> tuple[Array, ...]:
        """For each node, the array that says most."""
        ranked = sorted(self.states, key=lambda array: (self.squares[array] + 1) * len(array[1]) ** 2)
        return tuple(sorted(dict(ranked).items()))

    def means(self) -> dict[str, Floats]:
        """By node, states as `Locator` takes them: of unit trace, or less in the bins that have few onsets."""
        means = {}
        for array in self.best_arrays():
            traces = diagonal(self.states[array]).sum(axis=2)[:, :, None, None]
            means[array[0]] = self.states[array] / np.tile(traces + traces.mean() + np.float32(TINY), 2)
        return means

    @cached_property
    def clearness(self) -> float:
        """How far the directions agree, in units of what chance would give."""
        by_tile = (own.reshape(len(own), -1, WIDTH).sum(axis=2) for own in self._pairs.values())
        chance = sum(own * (len(mics) - 1) / (len(mics) + 1) for (_, mics), own in self.squares.items())
        return float(np.sqrt(max(sum(np.vdot(own, own) for own in by_tile) / (chance + TINY) - 1, 0)))

    def likeness(self, other: "Onsets") -> float:
        """How well the delays of `other` fit these onsets, over how well their own do. It needs no geometry."""
        theirs = own = TINY
        for array in self.states.keys() & other.states.keys():
            fits = self._correlations[array]
            theirs += fits[np.arange(len(fits)), other._correlations[array].argmax(axis=1)].sum()
            own += fits.max(axis=1).sum()
        return float(theirs / own) if own > 2 * TINY else 0.0

    @cached_property
    def _pairs(self) -> dict[Array, Floats]:
        return {array: own[:, 0][:, *np.triu_indices(own.shape[2], 1)] for array, own in self.states.items()}

    @cached_property
    def _correlations(self) -> dict[Array, Floats]:
        return {array: gsct.correlations(own) for array, own in self._pairs.items()}


def of_tracks(tracks: Floats, audio: dict[Array, Floats], apertures: dict[str, gsct.Aperture]) -> list[Onsets]:
    """Each track's onsets at these arrays."""
    spectra = analyse(BRIEF, tracks)[gsct.band(BRIEF)]
    weights = shares(spectra) * gsct.onsets(BRIEF, powers(spectra), 1.0)
    found = [Onsets() for _ in tracks]
    for array, own in audio.items():
        states, squares = gsct.onset_sums(analyse(BRIEF, own), weights, apertures.get(array[0]))
        for track, onsets in enumerate(found):
            onsets.states[array], onsets.squares[array] = states[:, track, None], squares[track]
    return found

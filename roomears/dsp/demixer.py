"""Linear filters over all microphones, started from rough tracks and improved by IVA."""

import numpy as np

from roomears.dsp import iva, permutation
from roomears.dsp.algebra import TINY, adjoint, correlate, multiply, orthonormal, own_blocks, principal_axes, solve
from roomears.dsp.cells import powers, shares
from roomears.dsp.stft import LONG, Stft
from roomears.dsp.tiles import analyse, in_bands, synthesise
from roomears.dsp.units import Floats, Integers

_MOST_DIMENSIONS = 16
_FRAMES_PER_DIMENSION = 8  # with fewer, a filter can cancel its own talker
_FEWEST_FRAMES = 60


def most_sources(length: int) -> int:
    """How many sources this many samples can tell apart."""
    return min(max(stft_for(length).frames(length) // _FRAMES_PER_DIMENSION, 1), _MOST_DIMENSIONS)


def stft_for(length: int) -> Stft:
    choices = [Stft(LONG.frame // part, LONG.hop // part) for part in (1, 2, 4)]
    return next((stft for stft in choices if stft.frames(length) >= _FEWEST_FRAMES), choices[-1])


class Demixer:
    """`inputs` are the microphones' `spectra`, whitened. `outputs` have about unit power in each bin."""

    outputs: Floats = np.empty(0, np.float32)
    _demixing: Floats

    def __init__(self, audio: Floats, sources: int) -> None:
        self.stft, self.length = stft_for(audio.shape[1]), audio.shape[1]
        self.spectra = strongest = analyse(self.stft, audio)
        frames = self.spectra.shape[2]
        dimensions = max(most_sources(self.length), sources)
        if dimensions < len(audio):
            strongest = multiply(principal_axes(correlate(self.spectra, self.spectra), dimensions), self.spectra)
        self.inputs = orthonormal(strongest, frames**0.5)
        self._covariance = correlate(self.inputs, self.inputs)
        self._to_mics = correlate(self.spectra, self.inputs)
        self._heard = np.vecdot(*[self.spectra.reshape(*self.spectra.shape[:2], -1)] * 2).sum(axis=0) / frames

    def start(self, tracks: Floats) -> None:
        """Take the filters whose outputs come nearest to these tracks."""
        self._use(adjoint(solve(self._covariance, correlate(self.inputs, analyse(self.stft, tracks)))))

    def improve(self, iterations: int, model: iva.Variance) -> None:
        def project(inputs: Floats, covariance: Floats, demixing: Floats, outputs: Floats, profile: Floats) -> Floats:
            demixing[:] = iva.project(inputs, covariance, demixing, model.weights(outputs, profile))
            return multiply(demixing, inputs, outputs)  # while the inputs are still in the cache

        arrays = self.inputs, self._covariance, self._demixing, self.outputs
        for _ in range(iterations):
            in_bands(project, *arrays, model.log_profile(self.outputs), out=self.outputs)

    def realign(self) -> None:
        """Mend the bins and bands in which the outputs have swapped their sources, which IVA alone cannot."""
        if self.outputs.shape[1] > 1:
            order = permutation.by_activity(shares(self.outputs, powers(self.mixing()).sum(axis=1)[:, :, None]))
            self._use(permutation.reordered(self._demixing, order))

    def keep(self, sources: list[int]) -> None:
        self._demixing, self.outputs = self._demixing[:, sources], np.take(self.outputs, sources, axis=1)

    def mixing(self) -> Floats:
        """(tile, microphone, source): how each output reaches the microphones."""
        return multiply(self._to_mics, iva.mixing(self._demixing, self._covariance))

    def shares(self) -> Floats:
        """(source, microphone): the part of each microphone's power that each output explains."""
        return np.asarray(powers(self.mixing()).sum(axis=(0, 3)).T / (self._heard + TINY))

    def tracks(self, mics: Integers) -> Floats:
        """Each output's sound at one microphone each."""
        gains = own_blocks(self.mixing()[:, mics])
        return synthesise(self.stft, multiply(gains, self.outputs), self.length)

    def _use(self, demixing: Floats) -> None:
        self._demixing, self.outputs = demixing, multiply(demixing, self.inputs, self.outputs)

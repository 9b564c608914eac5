"""Steps of separation that several experiments take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from roomears.bss import demixing, oracle, stft
from roomears.dsp.units import Complexes, Floats, Integers
from roomears.sim.rooms import pra


@dataclass(frozen=True)
class Unordered:
    """What a per-bin method found, and the order that it should be put in."""

    spectra: Complexes
    demixing: Complexes
    separated: Complexes
    mixing: Complexes
    hz: Floats
    true_order: Integers

    @classmethod
    def of(cls, audio: Floats, images: Floats, frame: int, method: Callable[[Complexes], Complexes]) -> Self:
        spectra = stft.forward(audio, frame)
        found = method(spectra)
        separated, mixing = demixing.apply(found, spectra), demixing.to_mixing(found)
        true = oracle.true_order(separated, mixing, [stft.forward(own, frame) for own in images])
        return cls(spectra, found, separated, mixing, stft.frequencies(frame), true)

    def errors(self, order: Integers) -> Floats:
        """(bin), in percent."""
        return 100 * oracle.permutation_errors(order, self.true_order)


def by_filters(ordered: Complexes, audio: Floats) -> Floats:
    """The tracks at the first microphone, through smoothed FIR filters."""
    return demixing.filtered(demixing.filters(demixing.smoothed(demixing.minimal_distortion(ordered, 0))), audio)


def auxiva(spectra: Complexes) -> Complexes:
    """The papers' rival, as a per-bin method."""
    by_frame = (spectra / spectra.std()).transpose(2, 0, 1).astype(complex)
    return np.asarray(pra.bss.auxiva(by_frame, n_iter=30, proj_back=False, return_filters=True)[1])

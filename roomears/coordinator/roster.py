"""Who has spoken so far, so that a talker keeps one id and one track from block to block."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from roomears.common.track import Track
from roomears.coordinator.arrivals import Arrivals
from roomears.coordinator.voices import Voices
from roomears.dsp.algebra import TINY, adjoint, correlate, multiply, solve
from roomears.dsp.cells import directions, powers
from roomears.dsp.lanes import WIDTH
from roomears.dsp.units import Floats, Integers

_BAND = slice(6, 128, 2)  # tiles of the long STFT: 190 Hz to 4 kHz
_LOAD = 1e-2
_SAME = 0.25


@dataclass
class Seat:
    """One talker. `signature` (tile, microphone of the whole rig) is how their voice reaches the microphones."""

    number: int
    mic: int
    signature: Floats
    track: Track | None = None
    stretches: list[tuple[float, float]] = field(default_factory=list)
    arrivals: Arrivals = field(default_factory=Arrivals)


class Roster:
    def __init__(self, mics: int, most: int) -> None:
        self.seats: list[Seat] = []
        self._mics, self._most = mics, most

    def seat(self, voices: Voices, leaders: list[int], arrivals: list[Arrivals], mics: Integers) -> list[Seat]:
        """A seat for each talker of a block, whose audio is from these `mics` of the rig.

        A talker is given by their strongest voice and their arrivals. Either may show that they have spoken before.
        """
        spectra = np.ascontiguousarray(voices.spectra[_BAND])
        signatures = directions(correlate(spectra, voices.outputs[_BAND][:, leaders]))
        by_room = self._likeness(signatures, correlate(spectra, spectra), mics) / _SAME
        by_place = np.reshape([[own.sameness(seat.arrivals) for seat in self.seats] for own in arrivals], by_room.shape)
        known, seats = len(self.seats), []
        choices = np.hstack([np.maximum(by_room, by_place), np.ones((len(leaders), self._most - known))])
        for talker, choice in zip(*linear_sum_assignment(choices, maximize=True), strict=True):
            if choice >= known:
                blank = np.zeros((len(signatures), self._mics, 2 * WIDTH), np.float32)
                mic = int(mics[voices.best_mic(leaders[talker], len(leaders) == 1)])
                self.seats.append(Seat(len(self.seats) + 1, mic, blank))
            seats.append(seat := self.seats[choice if choice < known else -1])
            seat.signature[:] = 0
            seat.signature[:, mics] = signatures[:, :, talker]
            seat.arrivals.add(arrivals[talker])
        return seats

    def _likeness(self, signatures: Floats, covariance: Floats, mics: Integers) -> Floats:
        """(talker, seat): the squared cosine between signatures, whitened so that small arrays tell them apart too."""
        likeness = np.zeros((signatures.shape[2], len(self.seats)))
        for number, seat in enumerate(self.seats):
            if len(shared := np.flatnonzero(seat.signature[:, mics].any(axis=(0, 2)))):
                both = np.concatenate([seat.signature[:, mics, None], signatures], axis=2)[:, shared]
                products = multiply(adjoint(both), solve(covariance[:, shared][:, :, shared], both, _LOAD))
                lengths = np.einsum("tnnl->tnl", products[..., :WIDTH]).astype(float)
                cosines = powers(products)[:, 0, 1:] / (lengths[:, :1] * lengths[:, 1:] + TINY**2)
                likeness[:, number] = cosines.mean(axis=(0, 2))
        return likeness

"""Runs a per-bin method and a permutation solver on one block."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roomears.bss import checks
from roomears.coordinator.methods import Entry
from roomears.dsp.algebra import TINY
from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Complexes, Floats, Integers

_FRAMES = ((4.0, 8192), (1.5, 4096), (0.75, 2048), (0.0, 1024))  # for blocks of at least that many seconds


@dataclass(frozen=True)
class Array:
    """The node whose states the solver gets: its rows of the block's audio, and its layout if that is known."""

    rows: slice
    mics: Floats | None

    @classmethod
    def largest(cls, audio: dict[str, Floats], layouts: dict[str, Floats]) -> Self:
        """The first of those with the most microphones. If each node has only one, they are one array."""
        sizes = [len(own) for own in audio.values()]
        if max(sizes) == 1:
            return cls(slice(None), None)
        start = sum(sizes[: (at := int(np.argmax(sizes)))])
        return cls(slice(start, start + sizes[at]), layouts.get(list(audio)[at]))


class Demixed:
    """`shares` (source, microphone) are the parts of each microphone's power that each source explains."""

    def __init__(self, audio: Floats, sources: int, method: Entry, rows: slice, solver: Entry, array: Array) -> None:
        self._length = audio.shape[1]
        frame = next(frame for least, frame in _FRAMES if self._length >= least * RATE)
        self._stft = Stft(frame, frame // 4)
        spectra = np.ascontiguousarray(self._stft.forward(audio))
        heard = spectra[:, rows]
        sizes = {"bin": len(heard), "source": sources, "channel": heard.shape[1]}
        separated = checks.demixing(method.load()(heard, sources), f"What {method.name} returned", **sizes) @ heard
        mixing = _fitted(spectra, separated)
        order = ordered(solver, separated, mixing[:, array.rows], self._stft.hz, array.mics)
        self._separated = np.take_along_axis(separated, order[:, :, None], axis=1)
        self._mixing = np.take_along_axis(mixing, order[:, None], axis=2)
        explained = np.einsum("fcs,fs->sc", np.abs(self._mixing) ** 2, _energy(self._separated))
        self.shares: Floats = explained / (_energy(spectra).sum(axis=0) + TINY)

    def at(self, mics: Integers) -> Floats:
        """Each source's sound at one microphone each."""
        gains = self._mixing[:, mics, np.arange(len(mics))]
        return self._stft.inverse(gains[:, :, None] * self._separated, self._length)


class Staged:
    """As `Demixed`, for a method that turns a pair's audio into both sources as the first microphone hears them."""

    shares = np.array([[1.0, 0.0], [1.0, 0.0]])

    def __init__(self, audio: Floats, method: Entry, solver: Entry, mics: Floats | None) -> None:
        self._tracks: Floats = method.load()(audio, mics, solver=solver.load())

    def at(self, mics: Integers) -> Floats:
        return self._tracks


def ordered(solver: Entry, separated: Complexes, mixing: Complexes, hz: Floats, mics: Floats | None) -> Integers:
    order = solver.load()(separated, mixing, hz, mics)
    return checks.order(order, f"What {solver.name} returned", *separated.shape[:2])


def _fitted(spectra: Complexes, separated: Complexes) -> Complexes:
    """The mixing that best explains all microphones. For those that were demixed, it is the demixing's inverse."""
    conjugate = separated.conj()
    among = (conjugate @ separated.mT).astype(complex)
    diagonal = np.arange(among.shape[1])
    among[:, diagonal, diagonal] = among[:, diagonal, diagonal] * (1 + 1e-6) + TINY
    return np.asarray(np.linalg.solve(among, conjugate @ spectra.mT).mT, np.complex64)


def _energy(spectra: Complexes) -> Floats:
    return np.asarray(np.vecdot(spectra, spectra).real)

"""What turns references into echo: a delay that drifts, a loudspeaker that distorts, and paths through the room."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import fft

from roomears.bss.echo._grid import Grid
from roomears.bss.echo._tape import Tape
from roomears.dsp.units import Complexes, Floats

POWERS = 3
USUAL_DRIFT, MOST_DRIFT = 150e-6, 1e-3
_SILENT = 1e-9


@dataclass(frozen=True)
class Frame:
    """What was heard in the frame before sample `end`, and what a model made of it."""

    grid: Grid
    end: int
    heard: Floats  # (channel, sample)
    echo: Floats
    peaks: Floats  # (reference,): of the references' window
    powers: Floats  # (reference, power, sample): of that window
    turn: Complexes  # (1, fine bin): the fraction of a sample by which those are yet to be delayed
    played: Complexes  # (reference, fine bin): delayed and distorted

    @property
    def is_whole(self) -> bool:
        """Not if the microphones were muted for part of it, or had ended: that says nothing of the paths."""
        return 8 * (self.grid.frame - int(np.count_nonzero(self.heard.any(axis=0)))) < self.grid.hop

    @cached_property
    def spectra(self) -> Complexes:
        """(2, channel, bin): what was heard, and what the echo leaves of it."""
        return self.grid.spectrum(np.array([self.heard, self.heard - self.echo]))


class Model:
    """`delays` are of each reference's direct sound at sample `anchor`, and grow by `drift` with each sample.

    The references share a clock, so their delays differ by whole samples.
    """

    def __init__(self, grid: Grid, mics: int, delays: Floats, anchor: int) -> None:
        self.grid, self.delays, self.anchor, self.drift = grid, np.array(delays, float), anchor, 0.0
        self.paths = np.zeros((mics, len(delays), len(grid.radians)), np.complex64)
        self.distortion = np.zeros((len(delays), POWERS), np.float32)
        self.peaks = np.full((len(delays), 1), _SILENT, np.float32)

    def delays_at(self, sample: int) -> Floats:
        return np.asarray(self.delays + self.drift * (sample - self.anchor))

    def taps(self, channel: int | slice = slice(None)) -> Floats:
        """(channel, reference, tap), with the direct sound near the tap `grid.lead`."""
        return np.asarray(fft.irfft(self.paths[channel])[..., : self.grid.taps])

    def set_taps(self, taps: Floats) -> None:
        self.paths = fft.rfft(taps.astype(np.float32), self.grid.size)

    def _powers(self, samples: Floats) -> Floats:
        """(reference, power, sample): x|x|, x² and x³ in units of the peak, and straight lines beyond it."""
        inside = np.minimum(np.maximum(samples / self.peaks, -1), 1)
        powers = np.empty((len(samples), POWERS, samples.shape[1]), np.float32)
        np.multiply(samples, np.abs(inside), out=powers[:, 0])
        np.multiply(samples, inside, out=powers[:, 1])
        np.multiply(powers[:, 1], inside, out=powers[:, 2])
        return powers

    def frame(self, mic: Tape, reference: Tape, end: int) -> Frame | None:
        """None if the references are silent."""
        grid = self.grid
        samples, fraction = delayed(reference, self.delays_at(end - grid.bins) - grid.lead, end, grid.size)
        peaks = np.maximum(samples.max(axis=1), -samples.min(axis=1))
        if peaks.max() < _SILENT:
            return None
        turn, powers = turns(fraction, grid.radians), self._powers(samples)
        played = fft.rfft(samples + (self.distortion[:, None] @ powers)[:, 0]) * turn
        echoes = self.paths[:, 0] * played[0]
        for at in range(1, len(played)):
            echoes += self.paths[:, at] * played[at]
        echo = fft.irfft(echoes)[:, -grid.frame :]
        if abs(self.drift) > 2e-5:  # enough for the delay to change within a frame
            slope = fft.irfft(echoes * (1j * grid.radians))[:, -grid.frame :]
            echo = echo - slope * (self.drift * np.arange(-grid.bins, grid.bins)).astype(np.float32)
        return Frame(grid, end, mic.read(end - grid.frame, end), echo, peaks, powers, turn, played)


class Learner(Protocol):
    """Improves its model from one frame after another, forwards or backwards in time."""

    model: Model
    patience_s: float  # by when its model should be of some use

    @property
    def is_misfit(self) -> bool:
        """Whether the device has shown that its gain depends on the level."""

    def learn(self, frame: Frame, mic: Tape, reference: Tape) -> None: ...


@dataclass(frozen=True)
class Start:
    """What is known when an echo has just been found."""

    model: Model  # with no paths yet
    drift: float  # a rough one
    ahead: float  # samples by which the references are known before the microphones
    heard: Floats  # (bin,): the microphones' power
    played: Floats  # (bin,): the sum of the references' powers


def delayed(reference: Tape, delays: Floats, end: int, size: int) -> tuple[Floats, Floats]:
    """The `size` samples before `end` of each reference, delayed by whole samples; and the fraction (1,) left over."""
    fraction = float(delays[0] - np.rint(delays[0]))
    whole = np.rint(delays - fraction)
    ends = [end - int(own) for own in whole.tolist()]
    read = {own: reference.read(own - size, own) for own in set(ends)}
    return np.array([read[own][at] for at, own in enumerate(ends)]), np.array([fraction])


def turns(delays: Floats, radians: Floats) -> Complexes:
    """(delay, bin): the spectra of these delays."""
    angles = (-delays[:, None]).astype(np.float32) * radians
    turn = np.empty(angles.shape, np.complex64)
    turn.real, turn.imag = np.cos(angles), np.sin(angles)
    return turn

"""The default update: in each bin, a Kalman filter over all parts of all paths, with the talkers as its noise.

It is the semi-blind rule for sources whose variance changes from cell to cell: weighted least squares, in which the
weights do the work of a double-talk detector. The full covariance keeps correlated loudspeakers apart.
"""

from collections import deque

import numpy as np
from scipy.ndimage import uniform_filter1d

from roomears.bss.echo._device import Device
from roomears.bss.echo._grid import LEAD, TINY, Grid, power
from roomears.bss.echo._model import Frame, Start
from roomears.bss.echo._talkers import Talkers
from roomears.bss.echo._tape import Tape
from roomears.dsp.kalman import Covariance
from roomears.dsp.units import Complexes, Floats

_DECAY_S = 0.035  # of a path's power, before it is known: a T60 of 0.5 s
_STOCKTAKING = 8  # steps
_UNSURE, _SURE = 0.6, 0.8  # parts of the error that are put down to the talkers, and not to the paths
_BANDS = 8
_LEAST_UNREST, _FIRST_UNREST, _MOST_UNREST = 3e-6, 1e-3, 0.1


class Kalman:
    patience_s = 1.5

    def __init__(self, start: Start) -> None:
        self.model, self._ahead = start.model, start.ahead
        self.model.drift = start.drift
        self._prior = self._envelope = _prior(start)
        self._covariance = Covariance(self._prior)
        self._device, self._talkers = Device(self.model), Talkers(self.model.grid, start.heard)
        self._unrest = Unrest(self.model.grid, np.zeros_like(self.model.paths[0]))
        self._channel = self._count = 0  # the channel is that which hears most echo
        self._may_rest = False  # for a frame, most of which the frames round it hold too

    @property
    def is_misfit(self) -> bool:
        return self._talkers.floor > 0.01

    def learn(self, frame: Frame, mic: Tape, reference: Tape) -> None:
        if self._may_rest:
            self._may_rest = False
            return
        model, unrest, error = self.model, self._unrest, frame.spectra[1]
        regressors, noise = model.grid.earlier_frames(frame.played), self._talkers.variance(frame.spectra)
        gain, variance = self._covariance.observe(regressors, noise, self._envelope, unrest.in_bins())
        self._count += 1
        if self._count % 2:  # frames overlap by two thirds, so these can take turns
            error = self._device.learn(frame, 1 / variance, self._channel, unrest.overall())
        else:
            unrest.judge(frame.played, error[self._channel] / variance, self._talkers.floor)
            self._talkers.judge_fit(frame.spectra)
        change = model.grid.path_change(gain, error)
        model.paths += change
        unrest.note(change[self._channel])
        sureness = float((noise / variance).sum()) / len(noise)
        self._may_rest = sureness > _SURE and unrest.overall() < _FIRST_UNREST and not self.is_misfit
        if self._count % _STOCKTAKING == 0:
            self._take_stock(self._cut())
        elif model.delays.min() + self._ahead < model.grid.lead and sureness < _UNSURE:
            self._cut()

    def _cut(self) -> Floats:
        """Cuts the paths to their length, and to what is known in time. Returns their taps.

        Correlated loudspeakers let a path lean on sound that is yet to be played. A live filter never gets that sound.
        """
        model, taps = self.model, self.model.taps()
        for at, unseen in enumerate(model.grid.lead - model.delays - self._ahead):
            taps[:, at, : int(max(unseen, 0))] = 0
        model.set_taps(taps)
        return taps

    def _take_stock(self, taps: Floats) -> None:
        """The paths are expected to change most where they are strongest."""
        model, grid, half = self.model, self.model.grid, self.model.grid.hop // 2
        energy = np.square(taps[..., half:-half]).reshape(*taps.shape[:2], grid.parts, grid.hop).sum(axis=3)
        self._channel, profile = int(energy.sum(axis=(1, 2)).argmax()), energy.sum(axis=0)
        profile /= profile.sum(axis=1, keepdims=True) + TINY
        colour = np.abs(uniform_filter1d(power(model.paths[..., : -1 : grid.fine]).mean(axis=0), 33))
        envelope = (profile[..., None] * colour[:, None]).reshape(-1, grid.bins) + 0.03 * self._prior
        self._envelope = envelope if self._count == _STOCKTAKING else np.maximum(envelope, 0.95 * self._envelope)


class Unrest:
    """The part of a path's power that changes in a hop, in a few bands.

    A filter that lags behind its path goes on correcting it the same way, and one that is too restless undoes its own
    corrections. So the unrest rises while the recent corrections foretell the next error, and sinks otherwise.
    """

    def __init__(self, grid: Grid, nothing: Complexes) -> None:
        self._grid, self._pace = grid, 1.1 * np.sqrt(grid.hop / grid.rate)
        self._edges = np.searchsorted(grid.hz, [0, *np.geomspace(250, grid.hz[-1], _BANDS)[:-1]])
        self._widths = np.diff(self._edges, append=grid.bins)
        self._logs = np.full(_BANDS, np.log(_FIRST_UNREST))
        self._trend = nothing
        self._changes = deque([nothing] * 2)  # held back, as their frames share samples with the next

    def overall(self) -> float:
        return float(np.exp(self._logs.sum() / _BANDS))

    def in_bins(self) -> Floats:
        return np.asarray(np.exp(self._logs), np.float32).repeat(self._widths)

    def judge(self, played: Complexes, weighted_error: Complexes, misfit: float) -> None:
        """All of one channel. A device that does not fit the model is never taken to be quite at rest."""
        (foretold,) = self._grid.last_frame((self._trend * played).sum(axis=0, keepdims=True))
        terms = (weighted_error * foretold.conj()).real.astype(float)
        agreement, spread = np.add.reduceat([terms, terms**2], self._edges, axis=1)
        scores = (agreement.sum() / np.sqrt(spread.sum() + TINY) + agreement / np.sqrt(spread + TINY)) / 2
        least = np.log(_LEAST_UNREST + 3e-4 * misfit)
        self._logs = np.minimum(np.maximum(self._logs + self._pace * (scores - 0.5), least), np.log(_MOST_UNREST))

    def note(self, change: Complexes) -> None:
        self._changes.append(change)
        self._trend = self._trend * np.float32(0.9) + self._changes.popleft()


def _prior(start: Start) -> Floats:
    """(reference and part, bin): the variance of paths that explain all that was heard, and die away as in a room."""
    grid = start.model.grid
    loud = (grid.hz > 200) & (grid.hz < 4000)
    overall = float(start.heard[loud].sum() / (start.played[loud].sum() + TINY))
    ratios = np.log(start.heard + TINY) - np.log(start.played + TINY)  # in logarithms, a tone sways few bins
    colour = np.clip(np.exp(uniform_filter1d(ratios.astype(float), 65)), overall / 30, overall * 30)
    late = np.arange(1.0 - LEAD, grid.parts + 1 - LEAD)
    profile = np.where(late < 0, 0.1, grid.fading(_DECAY_S) ** late)
    return np.tile(np.outer(profile / profile.sum(), colour), (len(start.model.delays), 1)).astype(np.float32)

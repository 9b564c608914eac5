"""The few numbers that all frequencies share: a loudspeaker's volume, delay, drift and distortion.

Every bin speaks of them at once, so they are learnt far sooner than a path is.
"""

import numpy as np
from scipy import fft

from roomears.bss.echo._model import MOST_DRIFT, POWERS, USUAL_DRIFT, Frame, Model
from roomears.dsp.units import RATE, Complexes, Floats

# The states. Here a delay is in samples at 16 kHz, and a drift in ppm.
_VOLUME, _DELAY, _DRIFT, _DISTORTION = range(4)
_WANDER = 2e-6, 2e-5, 2.0, 2e-8  # of their variances, in a step of two hops
_USUAL_DISTORTION = 0.03  # a variance
_INDEPENDENT = 1.2  # real numbers' worth in a cell, since frames and bins overlap


class Device:
    """A Kalman filter whose states are kept in the model."""

    def __init__(self, model: Model) -> None:
        self._model, self._sample = model, model.grid.rate / RATE
        counts = [1, 1, 1, model.distortion.size]
        self._covariance = np.diag(np.repeat([0, 0, (USUAL_DRIFT * 1e6) ** 2, _USUAL_DISTORTION], counts))
        self._wander, self._identity = np.diag(np.repeat(_WANDER, counts)), np.eye(sum(counts))
        self._slope = (-1j * self._sample * model.grid.radians[: -1 : model.grid.fine]).astype(np.complex64)
        self._lately = np.zeros((2, _DRIFT))  # the errors' pull on the volume and on the delay, and its variance
        self._count = 0

    def learn(self, frame: Frame, weights: Floats, channel: int, unrest: float) -> Complexes:
        """From one channel, whose cells have these `weights`. Returns the error (channel, bin) that is then left.

        `unrest` is the part of the paths' power that changes in a hop.
        """
        model, error = self._model, frame.spectra[1]
        echo = frame.spectra[0] - error
        self._advance(frame.end - model.grid.bins, unrest)
        self._mind_peaks(frame.peaks)
        root = np.sqrt(weights * np.float32(_INDEPENDENT))
        effects = (self._effects(frame, echo[channel], channel) * root).view(np.float32).astype(float)
        information, pull = effects @ effects.T, effects @ (error[channel] * root).view(np.float32)
        self._mind_surprises(pull[:_DRIFT], information.diagonal()[:_DRIFT])
        covariance = np.linalg.solve(self._identity + self._covariance @ information, self._covariance)
        self._covariance = (covariance + covariance.T) / 2
        change = self._covariance @ pull
        volume, delay = np.float32(max(change[_VOLUME], -0.5)), np.float32(change[_DELAY])
        model.paths *= 1 + volume
        model.delays += float(delay) * self._sample
        model.drift = min(max(model.drift + float(change[_DRIFT]) * 1e-6, -MOST_DRIFT), MOST_DRIFT)
        model.distortion += change[_DISTORTION:].reshape(-1, POWERS)
        return np.asarray(error - echo * (volume + delay * self._slope))

    def _advance(self, sample: int, unrest: float) -> None:
        model, step = self._model, self._identity.copy()
        step[_DELAY, _DRIFT] = (sample - model.anchor) * 1e-6 / self._sample
        model.delays, model.anchor = model.delays_at(sample), sample
        self._covariance = step @ self._covariance @ step.T + self._wander
        for state in _VOLUME, _DELAY:
            self._covariance[state, state] += 0.2 * unrest

    def _effects(self, frame: Frame, echo: Complexes, channel: int) -> Complexes:
        """(state, bin): how the echo would change with each state."""
        model = self._model
        effects = np.zeros((len(self._covariance), len(echo)), np.complex64)
        effects[_VOLUME], effects[_DELAY] = echo, echo * self._slope
        self._count += 1
        if self._count % 2 == 0:  # this is the dearest part
            powers = fft.rfft(frame.powers) * (frame.turn * model.paths[channel])[:, None]
            effects[_DISTORTION:] = model.grid.last_frame(powers.reshape(-1, powers.shape[2]))
        return effects

    def _mind_surprises(self, pull: Floats, information: Floats) -> None:
        """If several frames in a row pull the volume or the delay one way, it has changed by about that much."""
        self._lately = 0.65 * self._lately + [pull, information]
        for state, (pulled, variance) in enumerate(self._lately.T.tolist()):
            self._covariance[state, state] += 0.2 * max(pulled**2 - 3 * (variance + 10), 0) / (variance + 10) ** 2

    def _mind_peaks(self, peaks: Floats) -> None:
        """The distortion is in units of the highest peak so far. Far quieter sound said nothing about it."""
        model = self._model
        for at in np.flatnonzero(peaks > model.peaks[:, 0]):
            own, rise = _DISTORTION + POWERS * at + np.arange(POWERS), float(peaks[at]) / float(model.peaks[at, 0])
            growth = rise ** np.array([1, 1, 2]) * (rise < 2)
            model.peaks[at], model.distortion[at] = peaks[at], model.distortion[at] * growth
            self._covariance[own] *= growth[:, None]
            self._covariance[:, own] *= growth
            self._covariance[own, own] += _USUAL_DISTORTION * (rise >= 2)

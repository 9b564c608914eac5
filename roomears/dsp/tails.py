"""Reverberation that outlasts a frame: taking out the other talkers' and putting back a talker's own."""

import numpy as np

from roomears.dsp import iva
from roomears.dsp.algebra import TINY, adjoint, correlate, multiply, orthonormal, own_blocks, regress, solve
from roomears.dsp.cells import delayed, powers, scaled
from roomears.dsp.demixer import Demixer
from roomears.dsp.lanes import WIDTH
from roomears.dsp.tiles import COMPLEX, analyse, empty, in_bands, synthesise
from roomears.dsp.units import Floats, Integers

_CROSS_LAGS = (-1, 1, 2)
_PLAYED_LAGS = (-1, 0, 1, 2)
_OWN_LAGS = (-1, 0, 1, 2, 3)
_ITERATIONS = 3
_FRAMES_PER_UNKNOWN = 4
_VARIANCE = iva.Variance(0.1, 0.2, 0.3, 0.4)


def without_crosstalk(demixer: Demixer, played: Floats | None = None) -> Floats:
    """The outputs again, from beamformers that also see the other talkers' neighbouring frames.

    They see what loudspeakers `played` too. With one talker to each, they learn its echo better than a canceller can.
    """
    outputs = demixer.outputs.copy()
    _, sources, frames, _ = outputs.shape
    spare = (frames - 1) // _FRAMES_PER_UNKNOWN - demixer.inputs.shape[1] - (sources - 1) * len(_CROSS_LAGS)
    known = outputs[:, :0]
    if played is not None and 0 < len(played) * len(_PLAYED_LAGS) <= spare:
        known = orthonormal(delayed(analyse(demixer.stft, played), _PLAYED_LAGS), frames**0.5)
    if sources > 1 and spare >= 0:
        for _ in range(_ITERATIONS):
            in_bands(_cancel, demixer.inputs, known, outputs, _VARIANCE.log_profile(outputs), out=outputs)
    return outputs


def images(demixer: Demixer, outputs: Floats, mics: Integers) -> Floats:
    """Each talker's track as one microphone hears them: that microphone, fitted by short filters on all outputs."""
    heard = np.take(demixer.spectra, mics, axis=1)
    return synthesise(demixer.stft, in_bands(_restore, outputs, heard, out=heard), demixer.length)


def _cancel(inputs: Floats, known: Floats, outputs: Floats, log_profile: Floats) -> Floats:
    weights, steering = _VARIANCE.weights(outputs, log_profile), regress(inputs, outputs)
    neighbours, lags = delayed(outputs, _CROSS_LAGS), len(_CROSS_LAGS)
    cleaned, first = np.empty_like(outputs), inputs.shape[1] + known.shape[1]
    seen = empty(len(inputs), first + neighbours.shape[1] - lags, *inputs.shape[2:])
    np.concatenate([inputs, known, neighbours[:, lags:]], axis=1, out=seen)
    towards = np.zeros((*seen.shape[:2], 1, COMPLEX), np.float32)
    for n in range(outputs.shape[1]):
        if n:  # the last talker's frames take the place of this one's
            seen[:, first + (n - 1) * lags :][:, :lags] = neighbours[:, (n - 1) * lags : n * lags]
        towards[:, : inputs.shape[1], 0] = steering[:, :, n]
        beam = adjoint(solve(correlate(seen, seen, weights[:, n]), towards))
        response = np.abs(multiply(beam, towards)[..., :WIDTH])
        cleaned[:, n, None] = multiply(scaled(beam, 1 / (response + np.float32(TINY))), seen)
    return cleaned


def _restore(outputs: Floats, heard: Floats) -> Floats:
    regressors = delayed(outputs, _OWN_LAGS)
    misfit = powers(heard - multiply(regress(heard, regressors), regressors)).mean(axis=1)
    misfit /= misfit.mean(axis=1, keepdims=True) + np.float32(TINY)
    filters = regress(heard, regressors, 1 / (misfit + misfit.mean(axis=2, keepdims=True) + np.float32(0.1)))
    return multiply(own_blocks(filters, len(_OWN_LAGS)), regressors)

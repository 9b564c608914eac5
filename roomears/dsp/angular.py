"""A mixture of complex angular central Gaussians (Ito, Araki and Nakatani, 2016), on tiled arrays.

A class's model is one Hermitian matrix B per bin, and a cell's direction z has the likelihood
1 / (det B (zᴴ B⁻¹ z) ** channels). Evidence is its log2, so that the nodes' evidence adds.
"""

import numpy as np

from roomears.dsp.algebra import invert
from roomears.dsp.cells import covariances, quadratic
from roomears.dsp.compiled import kernel, spread
from roomears.dsp.lanes import WIDTH, exp2, fill, larger, log2, reals
from roomears.dsp.tiles import empty, in_bands
from roomears.dsp.units import Floats

SPEECH = slice(2, 48)  # tiles of the short STFT: 250 Hz to 6 kHz

_LOAD = 2e-4


def evidence(directions: Floats, models: Floats) -> Floats:
    """(tile, class, frame), from models (tile, class, channel, channel)."""
    inverses, log_determinants = invert(models.reshape(-1, *models.shape[2:]), _LOAD)
    result = quadratic(directions, inverses.reshape(models.shape))
    spread(_log_likelihood, len(result), log_determinants.reshape(len(result), -1, WIDTH), directions.shape[1], result)
    return result


def posterior(total: Floats, log_prior: Floats | None = None) -> Floats:
    """The activity weights Ψ, from all nodes' evidence and a (class, frame) prior that all bins share."""
    return _weights(total, log_prior, total, 0.0)


def refit(directions: Floats, total: Floats, log_prior: Floats | None, own: Floats) -> Floats:
    """One fixed-point step for the models: cells count by Ψ / zᴴ B⁻¹ z, which `own` evidence gives up to scale."""
    return covariances(directions, _weights(total, log_prior, own, 1 / directions.shape[1]))


def step(directions: Floats, total: Floats, log_prior: Floats | None, own: Floats) -> Floats:
    """The total once the `own` evidence in it is swapped for that of refitted models. `own` is changed in place."""

    def of_band(directions: Floats, total: Floats, own: Floats) -> Floats:
        others = total - own
        own[:] = evidence(directions, refit(directions, total, log_prior, own))
        return np.add(others, own, out=others)

    return in_bands(of_band, directions, total, own, out=empty(*total.shape))


def _weights(total: Floats, log_prior: Floats | None, own: Floats, exponent: float) -> Floats:
    weights = empty(*total.shape)
    prior = np.zeros(total.shape[1:3], np.float32) if log_prior is None else log_prior.astype(np.float32)
    spread(_softmax, len(total), total, prior, own, exponent, weights)
    return weights


@kernel
def _log_likelihood(start: int, stop: int, log_determinants_: Floats, channels: int, misfits_: Floats) -> None:
    log_determinants, misfits = reals(log_determinants_), reals(misfits_)
    for at in range(start, stop):
        for n in range(misfits.shape[1]):
            scale = log_determinants[at, n] * (1 / channels)
            for t in range(misfits.shape[2]):
                # The bound is far above any real fit. Digital silence reaches it in every class, and so says nothing.
                misfits[at, n, t] = larger(log2(larger(misfits[at, n, t], 1e-30)) + scale, -20) * -channels


@kernel
def _softmax(start: int, stop: int, total_: Floats, prior: Floats, own_: Floats, exponent: float, out: Floats) -> None:
    total, own, weights = reals(total_), reals(own_), reals(out)
    classes, frames = total.shape[1:]
    for at in range(start, stop):
        for t in range(frames):
            best, whole = fill(-np.inf), fill(0)
            for n in range(classes):
                best = larger(best, total[at, n, t] + prior[n, t])
            for n in range(classes):
                weights[at, n, t] = exp2(total[at, n, t] + prior[n, t] - best)
                whole += weights[at, n, t]
            whole = 1 / whole
            for n in range(classes):
                weights[at, n, t] *= whole * exp2(own[at, n, t] * exponent) if exponent else whole

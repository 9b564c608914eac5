"""Recursively regularised ICA (Nesta, 2010, section 4.2.4): each bin starts from the bins above it. On strips."""

import math

import numpy as np

from roomears.dsp import descent
from roomears.dsp.algebra import TINY
from roomears.dsp.compiled import kernel
from roomears.dsp.components import pseudo_inverse
from roomears.dsp.descent import Rule, descend, floored, strips
from roomears.dsp.lanes import complexes, fill, larger, mean, power, reals
from roomears.dsp.units import Complexes, Flags, Floats, Integers

_FADE = 4.0  # nepers from the predictor's first tap to its last, before it adapts
_NLMS_STEP = 0.01
_LEAST_EPSILON, _EPSILON_STEP = 1e-3, 1e-3
_LEAST_POWER = 1e-20  # keeps silent frames from being subnormal, and so far under TINY that they get no weight
_MOST_IMAGE_POWER = 30.0  # of the input's
_SPREAD = 1e-5  # of the identity in a start. Steps multiply, so they never leave a singular matrix


def demixing(inputs: Complexes, axes: Complexes, rule: Rule, alpha: float | None, taps: int) -> Complexes:
    """W (bin, source, channel), normalised by (4.12), for inputs of about unit power along `axes`.

    No `alpha` means no weighting, and no `taps` no tracking.
    """
    heard = floored(inputs)
    predictor = np.exp(-_FADE * np.arange(taps) / max(taps, 1))
    weights = strips(np.ones((1, *heard.shape[1:]), np.float32))[0]
    anchors = np.sort(np.argsort(-np.square(np.abs(axes)).sum(axis=(0, 1)))[: axes.shape[1]])  # no dead channel
    found, memory, steps = np.zeros_like(axes), -1.0 if alpha is None else alpha, rule.on_strips(heard.shape[2])
    _downwards(strips(heard), axes, anchors, steps, memory, predictor / (predictor.sum() + TINY), weights, found)
    if (spoilt := _have_collapsed(found, axes, inputs)).any():
        plain = descent.demixing(inputs[spoilt], None, None, rule) @ axes[spoilt]
        found[spoilt] = plain / np.abs(plain).sum(axis=2, keepdims=True)
    return found


def _have_collapsed(found: Complexes, axes: Complexes, inputs: Complexes) -> Flags:
    """(bin). Weighted steps descend no cost, and where a source is missing they can bring two columns of H together.

    The sources' images are then far louder than their sum, or W has lost a rank.
    """
    mixing, outputs = pseudo_inverse(found), found @ axes.conj().mT @ inputs
    rank = (found * mixing.mT).sum(axis=(1, 2)).real
    images = np.square(np.abs(mixing)).sum(axis=1) * np.vecdot(outputs, outputs).real
    return np.asarray(~(images.sum(axis=1) <= _MOST_IMAGE_POWER * inputs[0].size) | (rank < found.shape[1] - 0.5))


@kernel
def _downwards(
    inputs: Floats,
    axes: Complexes,
    anchors: Integers,
    rule: Rule,
    alpha: float,
    predictor: Floats,
    weights: Floats,
    found: Complexes,
) -> None:
    bins, sources, _ = axes.shape
    outputs, expected = np.empty(inputs.shape[1:], np.float32), np.zeros(weights.shape, np.float32)
    rows = np.empty((sources, sources), np.complex64)
    gains, determinants, last = np.empty(sources), np.zeros(bins), np.zeros(2)
    for at in range(bins - 1, -1, -1):
        _predict(found, at, predictor, axes, rows)
        descend(rows, inputs[at], weights, rule, alpha >= 0, outputs)
        _normalise(rows, axes[at], anchors, found[at], gains)
        if alpha >= 0:
            _weigh(outputs, gains, alpha, expected, weights)
        determinants[at] = _volume(rows, gains)
        if at + len(predictor) < bins:
            _adapt(predictor, determinants, at, last)


@kernel
def _predict(found: Complexes, at: int, predictor: Floats, axes: Complexes, rows: Complexes) -> None:
    """(4.15), along this bin's axes. With nothing above, or no taps, it is the identity."""
    bins, sources, channels = found.shape
    known, total = min(len(predictor), bins - 1 - at), TINY
    for tap in range(known):
        total += abs(predictor[tap])
    for i in range(sources):
        for j in range(sources):
            rows[i, j] = (i == j) * (_SPREAD if known else 1.0)
        for channel in range(channels):
            tracked = 0j
            for tap in range(known):
                tracked += predictor[tap] / total * found[at + 1 + tap, i, channel]
            for j in range(sources):
                rows[i, j] += tracked * axes[at, j, channel].conjugate()


@kernel
def _normalise(rows: Complexes, axes: Complexes, anchors: Integers, found: Complexes, gains: Floats) -> None:
    """(4.12) to (4.14), on the channels."""
    sources, channels = axes.shape
    for i in range(sources):
        total = TINY
        for channel in range(channels):
            for j in range(sources):
                found[i, channel] += rows[i, j] * axes[j, channel]
            total += abs(found[i, channel])
        gains[i], own = 1 / total, found[i, anchors[i]] + TINY
        factor = own.conjugate() * (gains[i] / abs(own))
        for channel in range(channels):
            found[i, channel] *= factor


@kernel
def _weigh(outputs_: Floats, gains: Floats, alpha: float, expected_: Floats, weights_: Floats) -> None:
    """(4.8) and (4.7). Each bin has the same say, however loud it is."""
    outputs, expected, weights = complexes(outputs_), reals(expected_), reals(weights_)
    sources, frames = outputs.shape
    whole = fill(TINY)
    for i in range(sources):
        for t in range(frames):
            weights[i, t] = power(outputs[i, t]) * (gains[i] * gains[i])
            whole += weights[i, t]
    say = (1 - alpha) / mean(whole)
    for t in range(frames):
        total = fill(TINY)
        for i in range(sources):
            expected[i, t] = larger(expected[i, t] * alpha + weights[i, t] * say, _LEAST_POWER)
            total += expected[i, t]
        for i in range(sources):
            weights[i, t] = expected[i, t] / total


@kernel
def _volume(rows: Complexes, gains: Floats) -> float:
    """|det| of the normalised rows, by Gram and Schmidt's method, which spoils them."""
    volume, size = 1.0, len(rows)
    for i in range(size):
        length = TINY
        for k in range(size):
            length += rows[i, k].real * rows[i, k].real + rows[i, k].imag * rows[i, k].imag
        volume *= math.sqrt(length) * gains[i]
        for j in range(i + 1, size):
            overlap = 0j
            for k in range(size):
                overlap += rows[j, k] * rows[i, k].conjugate()
            for k in range(size):
                rows[j, k] -= overlap * (1 / length) * rows[i, k]
    return volume


@kernel
def _adapt(predictor: Floats, determinants: Floats, at: int, last: Floats) -> None:
    """(4.16) to (4.18). `last` holds the last error and ε, which grows while the errors alternate."""
    error, energy = determinants[at], 0.0
    for tap in range(len(predictor)):
        error -= predictor[tap] * determinants[at + 1 + tap]
        energy += determinants[at + 1 + tap] * determinants[at + 1 + tap]
    last[1] = max(last[1] + (_EPSILON_STEP if error * last[0] < 0 else -_EPSILON_STEP), _LEAST_EPSILON)
    last[0] = error
    for tap in range(len(predictor)):
        predictor[tap] += _NLMS_STEP * error * determinants[at + 1 + tap] / (energy + last[1])

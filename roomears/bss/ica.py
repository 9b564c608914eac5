"""Frequency-domain ICA by the natural gradient (Nesta, 2010, section 3.3), in each bin by itself.

Each bin's sources come in any order and at any scale: follow with a permutation solver and `minimal_distortion`.
"""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.bss._steps import checked_rule
from roomears.common.errors import InputError
from roomears.dsp import components, descent
from roomears.dsp.units import Complexes, Floats


def natural_gradient(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    iterations: int = 150,
    step: float = 0.2,
    start: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Complexes:
    """The demixing (bin, source, channel) of spectra (bin, channel, frame), by (3.31) to (3.34).

    `sources` defaults to the number of channels; with fewer, only the principal components are kept. `step` is η,
    at most 0.6. `start` is a demixing to go on from, at any level, in place of the identity. `weights`
    (bin, source, frame), from 0 to 1, say how far each source dominates each cell, as in (4.4).

    Φ(y) is y / |y|, and each bin is first brought to unit power, so that one step suits all bins and recordings.
    The step is taken on the mixing matrix, (4.1) to (4.3): that equals (3.33) to first order in η, and lets weights
    in. It is subtracted; (4.3) prints the sign that suits a demixing matrix.
    """
    return _demixing(spectra, sources, checked_rule(iterations, step, is_scaled=False), start, weights)


def scaled_natural_gradient(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    iterations: int = 100,
    step: float = 0.3,
    start: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Complexes:
    """`natural_gradient`, with the scaling of Douglas and Gupta: (4.24), (4.25) and (7.51).

    Each iteration first puts the outputs' common level right, so none is spent on that, however faint they start.
    """
    return _demixing(spectra, sources, checked_rule(iterations, step, is_scaled=True), start, weights)


def _demixing(
    spectra: ArrayLike, sources: int | None, rule: descent.Rule, start: ArrayLike | None, weights: ArrayLike | None
) -> Complexes:
    levelled, gains = components.levelled(checks.spectra(spectra))
    bins, channels, frames = levelled.shape
    sources = checks.whole(channels if sources is None else sources, "sources", 1, channels)
    shares = None if weights is None else _shares(weights, bin=bins, source=sources, frame=frames)
    inputs, axes = components.principal(levelled, sources)
    first = None
    if start is not None:
        first, _ = components.levelled(checks.demixing(start, "start", bin=bins, source=sources, channel=channels))
        first = first @ axes.conj().mT
        first *= components.levelled(first @ inputs)[1].clip(max=descent.MOST_GAIN)
    return np.asarray(descent.demixing(inputs, first, shares, rule) @ axes * gains)


def _shares(weights: ArrayLike, **sizes: int) -> Floats:
    found = checks.weights(weights, "weights", **sizes)
    if found.min() < 0 or found.max() > 1:
        raise InputError(f"weights should be from 0 to 1 (found {found.min():g} to {found.max():g}).")
    return found

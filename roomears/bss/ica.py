"""Frequency-domain ICA by the natural gradient (Nesta, 2010, section 3.3), in each bin by itself."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.dsp import components, descent
from roomears.dsp.units import Complexes


def natural_gradient(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    iterations: int = 100,
    step: float = 0.3,
    start: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Complexes:
    """The demixing (bin, source, channel) of spectra (bin, channel, frame), by (3.31) to (3.34)."""
    return _demixing(spectra, sources, iterations, step, start, weights, is_scaled=False)


def scaled_natural_gradient(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    iterations: int = 100,
    step: float = 0.3,
    start: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Complexes:
    """`natural_gradient` with the scaling of Douglas and Gupta (2007): (4.24), (4.25) and (7.51)."""
    return _demixing(spectra, sources, iterations, step, start, weights, is_scaled=True)


def _demixing(
    spectra: ArrayLike,
    sources: int | None,
    iterations: int,
    step: float,
    start: ArrayLike | None,
    weights: ArrayLike | None,
    *,
    is_scaled: bool,
) -> Complexes:
    inputs, gains = components.levelled(checks.spectra(spectra))
    bins, channels, frames = inputs.shape
    sources = channels if sources is None else checks.whole(sources, "sources", 1, channels)
    axes = components.axes(inputs, sources)
    first = axes if start is None else checks.demixing(start, "start", bin=bins, source=sources, channel=channels)
    if start is not None:
        first = first * components.levelled(first @ inputs)[1]
    if weights is not None:
        weights = checks.weights(weights, bin=bins, source=sources, frame=frames)
    found = descent.demixing(axes @ inputs, first @ axes.conj().mT, weights, iterations, float(step), is_scaled)
    return np.asarray(found @ axes * gains)

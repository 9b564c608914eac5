"""Recursively regularised ICA (Nesta, 2010, chapter 4)."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.dsp import components, recursion
from roomears.dsp.units import Complexes


def rr_ica(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    weighting: bool = True,
    tracking: bool = True,
    scaled: bool = True,
    iterations: int = 20,
    step: float = 0.1,
    alpha: float = 0.85,
    taps: int = 40,
) -> Complexes:
    """The demixing (bin, source, channel) of spectra (bin, channel, frame), by section 4.2.4."""
    inputs, gains = components.levelled(checks.spectra(spectra))
    sources = inputs.shape[1] if sources is None else checks.whole(sources, "sources", 1, inputs.shape[1])
    axes = components.axes(inputs, sources)
    found = recursion.demixing(
        axes @ inputs, iterations, float(step), scaled, alpha if weighting else None, taps * tracking
    )
    return np.asarray(found @ axes * gains)

"""Permutation alignment by coherent spectra (Nesta, 2010, chapter 6)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from roomears.bss import checks, sct
from roomears.dsp.permutation import by_fit, standardised
from roomears.dsp.units import Integers


def permutation(separated: ArrayLike, mixing: ArrayLike, hz: ArrayLike, mics: ArrayLike | None = None) -> Integers:
    """(bin, place): the solver of section 6.5."""
    apart = sct._transform(mixing, hz).distances(sct.tdoas(mixing, hz, mics=mics))[0].mT
    fit = 1 - apart / (apart.max() + 1e-9)
    envelopes, order = standardised(np.abs(checks.separated(separated))), by_fit(fit)
    for _ in range(5):
        ordered = envelopes[np.arange(len(order))[:, None], order]
        order = by_fit(fit * (standardised(lfilter([0, 0.1], [1, -0.9], ordered[::-1], axis=0)[::-1]) @ envelopes.mT))
    return order

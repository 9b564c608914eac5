"""The state coherence transform (Nesta, 2010, chapter 5): delays of several sources, from ICA's mixing matrices."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.dsp import tdoas as search
from roomears.dsp.coherence import Transform, states_of
from roomears.dsp.permutation import by_fit
from roomears.dsp.units import Floats, Integers


def tdoas(mixing: ArrayLike, hz: ArrayLike, sources: int | None = None, mics: ArrayLike | None = None) -> Floats:
    """(source, channel): by how many seconds each channel hears each source after the first channel does."""
    transform = _transform(mixing, hz)
    layout = None if mics is None else checks.mics(mics, channel=transform.states.shape[2])
    return search.search(transform, sources or transform.states.shape[3], layout)


def order_by_tdoas(mixing: ArrayLike, hz: ArrayLike, tdoas_s: ArrayLike) -> Integers:
    """(bin, place): the order that brings each bin's states nearest to these TDOAs (source, channel), by (5.68)."""
    return by_fit(-_transform(mixing, hz).distances(np.asarray(tdoas_s, float))[0].mT)


def permutation(separated: ArrayLike, mixing: ArrayLike, hz: ArrayLike, mics: ArrayLike | None = None) -> Integers:
    """(bin, place): the permutation solver of section 5.5.2."""
    return order_by_tdoas(mixing, hz, tdoas(mixing, hz, mics=mics))


def _transform(mixing: ArrayLike, hz: ArrayLike) -> Transform:
    return Transform(states_of(checks.mixing(mixing))[None], np.asarray(hz, float), "tanh")

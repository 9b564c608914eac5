"""Permutation alignment by coherent spectra, cSPEC (Nesta, 2010, chapter 6)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks, sct
from roomears.dsp import continuity
from roomears.dsp.permutation import by_fit, dominance, standardised
from roomears.dsp.units import Integers


def permutation(
    separated: ArrayLike,
    mixing: ArrayLike,
    hz: ArrayLike,
    mics: ArrayLike | None = None,
    *,
    tdoas_s: ArrayLike | None = None,
    gamma: float = 0.9,
    passes: int = 8,
    corrections: int = 0,
    printed: bool = False,
) -> Integers:
    """The order (bin, place) in which each source has one set of delays and a spectrum that is smooth: section 6.5.

    `separated` is (bin, source, frame), `mixing` (bin, channel, source), `hz` (bin,) and `mics` (channel, 3) or None.
    The bins are first ordered by `tdoas_s` (source, channel), by default `sct.tdoas`; place n is their n-th row.
    Each pass then smooths the ordered envelopes along the bins, by `gamma` (6.7), and orders all bins afresh against
    those and the delays. It stops after `passes`, or once at most `corrections` bins change.

    With `printed`, a pass is (6.8) to (6.11): the correlation of magnitudes with the bins above, times the nearness
    of the delays. The default makes a third to a half fewer errors. It correlates each source's share of the
    magnitude, with the bins on both sides and with the whole speech band, and adds the nearness.
    """
    outputs = checks.separated(separated)
    bins, sources, _ = outputs.shape
    columns = checks.mixing(mixing, bin=bins, source=sources)
    gamma, passes = checks.number(gamma, "gamma", 0, 0.999), checks.whole(passes, "passes", 0, 1000)
    corrections = checks.whole(corrections, "corrections", 0, bins)
    if tdoas_s is None:
        tdoas_s = sct.tdoas(columns, hz, mics=mics)
    nearness = sct.nearness(columns, hz, checks.array(tdoas_s, "tdoas_s", "source, channel", float, source=sources))
    if printed:
        sizes = np.abs(outputs)
        envelopes = standardised(sizes / (sizes.max(axis=2, keepdims=True) + np.finfo(np.float32).tiny))
        refit = partial(continuity.pseudo_correlation, nearness, envelopes, gamma)
    else:
        shares = np.sqrt(dominance(outputs, columns))
        refit = partial(continuity.summed_correlation, nearness, standardised(shares), gamma)
    return continuity.settled(refit, by_fit(nearness), passes, corrections)

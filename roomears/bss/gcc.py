"""GCC-PHAT (Knapp and Carter, 1976), the baseline for the state coherence transform (Nesta, 2010, section 5.3.4).

`spectra` are (bin, channel, frame), `hz` (bin,) their frequencies, and `lags_s` (lag,) any lags, such as `sct.lags`.
A lag is the time in seconds by which the `pair`'s second channel hears after its first. `sct.peaks` picks the peaks.
"""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import _states, checks
from roomears.dsp.coherence import states_of
from roomears.dsp.tdoas import correlation
from roomears.dsp.units import Floats, Integers


def phat(spectra: ArrayLike, hz: ArrayLike, lags_s: ArrayLike, *, pair: tuple[int, int] = (0, 1)) -> Floats:
    """Each frame's GCC-PHAT (frame, lag), from -1 to 1, by (5.41) and (5.45). Its mean over frames is the usual one."""
    found = checks.spectra(spectra)
    first, second = _states.pairs_of([pair], found.shape[1])[0]
    cross = states_of(found[:, second]) * states_of(found[:, first]).conj()
    lags = _states.delays(lags_s, "lags_s", "lag")
    return correlation(cross, _states.frequencies(hz, len(found)), lags) / np.float32(len(found))


def cumulative(spectra: ArrayLike, hz: ArrayLike, lags_s: ArrayLike, *, pair: tuple[int, int] = (0, 1)) -> Floats:
    """(frame, lag): the mean of the frames' GCC-PHATs up to each frame, as in (5.65)."""
    each = phat(spectra, hz, lags_s, pair=pair)
    return np.asarray(each.cumsum(axis=0, dtype=float) / np.arange(1, len(each) + 1)[:, None], np.float32)


def histogram(spectra: ArrayLike, hz: ArrayLike, lags_s: ArrayLike, *, pair: tuple[int, int] = (0, 1)) -> Integers:
    """(lag,): how many frames have their highest GCC-PHAT at each lag (section 5.5.1). Silent frames do not count."""
    each = phat(spectra, hz, lags_s, pair=pair)
    return np.bincount(each.argmax(axis=1)[each.any(axis=1)], minlength=each.shape[1])

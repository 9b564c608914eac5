"""The state coherence transform (Nesta, 2010, chapter 5): several sources' delays, from ICA's mixing matrices.

A *state* is a mixing column's phase between two microphones. The transform adds up how near the states of all bins
lie to those of an ideal delay, so it needs no order among the sources and copes with spatial aliasing.

`mixing` is (bin, channel, source), at any scale. Except in the solvers it may also be (block, bin, channel, source),
from `block_mixings`: each block shows the sources that dominate it, so together they show more sources than there are
microphones. `hz` (bin,) are the bins' frequencies. A TDOA is the time in seconds by which a channel hears a source
after the first channel does. `gsct` has the transform for more than one pair.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import _states, checks, demixing, gsct, ica
from roomears.common.errors import InputError
from roomears.common.limits import MAX_ROOM_M, MIN_MIC_GAP_M
from roomears.dsp import coherence
from roomears.dsp import tdoas as searches
from roomears.dsp.coherence import ALPHA, BETA, Kernel, Transform, states_of
from roomears.dsp.continuity import by_columns
from roomears.dsp.permutation import by_fit
from roomears.dsp.units import RATE, SOUND_SPEED, Complexes, Floats, Integers


def states(mixing: ArrayLike, pairs: ArrayLike | None = None) -> Complexes:
    """The states (bin, pair, source) of one block, by (3.27) and (5.1): exp(-2πj f τ) for a pure delay τ.

    `pairs` (pair, 2) are channels, by default all pairs; τ is how much later a pair's second channel hears.
    A channel that heard nothing gives zero.
    """
    phases = states_of(_states.blocks(checks.mixing(mixing))[0])
    channels = phases.shape[1]
    first, second = np.array(gsct.pairs_within([channels]) if pairs is None else _states.pairs_of(pairs, channels)).T
    return np.asarray(phases[:, second] * phases[:, first].conj())


def ideal_mixing(tdoas_s: ArrayLike, hz: ArrayLike) -> Complexes:
    """The mixing (bin, channel, source) of sources with these TDOAs (source, channel) and no echoes: (5.11), (5.48)."""
    return searches.paths(
        _states.frequencies(hz, checks.regular(hz, "hz").size), _states.delays(tdoas_s, "tdoas_s", "source, channel").T
    )


def block_mixings(
    spectra: ArrayLike, frames: int, method: Callable[[Complexes], ArrayLike] = ica.scaled_natural_gradient
) -> Complexes:
    """(block, bin, channel, source): what a per-bin `method` finds in each run of `frames` frames, as in (5.47).

    `spectra` are (bin, channel, frame). Blocks of 0.3 to 1 s do well. Frames past the last whole block are left out.
    """
    found = checks.spectra(spectra)
    if found.shape[2] < 2:
        raise InputError("A block needs at least 2 frames, and spectra has one. Give a longer sound.")
    frames = checks.whole(frames, "frames", 2, found.shape[2])
    starts = range(0, found.shape[2] - frames + 1, frames)
    return np.array([demixing.to_mixing(method(found[:, :, start : start + frames])) for start in starts])


def lags(spacing_m: float, count: int = 181) -> Floats:
    """`count` evenly spaced lags (lag,), in seconds, over all that a pair with this spacing can hear."""
    reach_s = checks.number(spacing_m, "spacing_m", MIN_MIC_GAP_M, MAX_ROOM_M) / SOUND_SPEED
    return np.linspace(-reach_s, reach_s, checks.whole(count, "count", 2, _states.MOST_POINTS))


def transform(
    mixing: ArrayLike,
    hz: ArrayLike,
    lags_s: ArrayLike,
    *,
    pair: tuple[int, int] = (0, 1),
    kernel: Kernel = "laplace",
    bandwidth_s: float | None = None,
    alpha: float = ALPHA,
) -> Floats:
    """The SCT (lag,) of one pair of channels, summed over blocks: (5.10) and (5.47). The bin at 0 Hz is left out.

    `kernel` is g, a function of the distance ε between a state and the ideal one:

    - "laplace" (5.36) and "gauss" (5.37) adapt alpha to the frequency, which makes the SCT a density of delays.
      `bandwidth_s` is their h, by default that of `adaptive_bandwidth`.
    - "tanh" (5.29) has the one `alpha` for all frequencies; see `fixed_alpha`. It is the surer in an echoing room.
    - "best-fit" (5.31) counts only each bin's nearest state, as -ε: the printed form is a cost.
    - "linear" is -ε. "mle" (5.19) approximates one source's log-likelihood. "phat" (5.38) gives GCC-PHAT.
    """
    found, points = _of_a_pair(mixing, hz, lags_s, pair, kernel, bandwidth_s, alpha)
    return found.envelope(points)


def cumulative(
    mixing: ArrayLike,
    hz: ArrayLike,
    lags_s: ArrayLike,
    *,
    pair: tuple[int, int] = (0, 1),
    kernel: Kernel = "laplace",
    bandwidth_s: float | None = None,
    alpha: float = ALPHA,
    memory: float = 1.0,
) -> Floats:
    """(block, lag): the mean of the blocks' SCTs up to each block, by (5.65). The options are `transform`'s.

    With a `memory` under one, a block's weight falls by that factor with each later one, for sources that move.
    The adaptive bandwidth is taken from all blocks; give `bandwidth_s` if no row may depend on a later block.
    """
    from scipy.signal import lfilter  # slow to import

    fading = [1], [1, -checks.number(memory, "memory", 0, 1)]
    found, points = _of_a_pair(mixing, hz, lags_s, pair, kernel, bandwidth_s, alpha)
    each = found.by_block(points)
    return np.asarray(lfilter(*fading, each, axis=0) / lfilter(*fading, np.ones(len(each)))[:, None], np.float32)


def adaptive_bandwidth(mixing: ArrayLike, hz: ArrayLike, *, beta: float = BETA) -> float:
    """The kernels' h in seconds: how far apart each bin's nearest two states lie, over 2β. (5.34), (5.35), (5.57).

    Above the frequency of spatial aliasing, states lie nearer than their delays do, so a wide pair gets a narrow
    kernel. With one source there is no distance, and h is 0.4 radians at the middle bin.
    """
    return _states.transform(mixing, hz).adapted_bandwidth_s(checks.number(beta, "beta", 1e-3, 1e3))


def fixed_alpha(spacing_m: float, rate: float = RATE) -> float:
    """The `alpha` of the "tanh" kernel for microphones this far apart, at this many samples a second: (5.30)."""
    spacing_m = checks.number(spacing_m, "spacing_m", MIN_MIC_GAP_M, MAX_ROOM_M)
    return coherence.fixed_alpha(spacing_m, checks.number(rate, "rate", 1, 1e7))


def peaks(envelope: ArrayLike, lags_s: ArrayLike, count: int) -> Floats:
    """The lags of an envelope's (lag,) highest local maxima, highest first. There are fewer if it has not `count`.

    A parabola through each maximum and its neighbours places it between the lags.
    """
    heights = np.asarray(checks.array(envelope, "envelope", "lag", np.float64), float)
    places = _states.delays(lags_s, "lags_s", "lag", lag=len(heights))
    found = searches.maxima(heights)[: checks.whole(count, "count", 1, _states.MOST_POINTS)]
    before, top, after = np.pad(heights, 1, "reflect")[found + np.arange(3)[:, None]]
    bend = 2 * top - before - after
    between = found + (after - before) / (2 * np.where(bend > 0, bend, 1))
    return np.asarray(np.interp(between, np.arange(len(places)), places))


def tdoas(mixing: ArrayLike, hz: ArrayLike, sources: int | None = None, mics: ArrayLike | None = None) -> Floats:
    """Each source's TDOAs (source, channel), with no grid to choose: `gsct.fast_search` with its defaults.

    `sources` defaults to the mixing's. Without `mics` (channel, 3), the microphones must lie within 6 m.
    """
    return gsct.fast_search(mixing, hz, sources, mics)


def nearness(mixing: ArrayLike, hz: ArrayLike, tdoas_s: ArrayLike) -> Floats:
    """(bin, place, source): from 0 to 1, how near each state lies to the ideal one of each row of `tdoas_s`.

    It is T of (6.9). With more than two channels, the distance is the root of the mean square over all pairs.
    """
    found = _states.transform(checks.mixing(mixing), hz)
    channels = found.states.shape[2]
    apart = found.distances(_states.delays(tdoas_s, "tdoas_s", "source, channel", channel=channels))[0].mT
    return np.asarray(np.maximum(1 - apart / np.float32(2 * len(found.all_pairs) ** 0.5), 0))


def order_by_tdoas(mixing: ArrayLike, hz: ArrayLike, tdoas_s: ArrayLike, *, continuity: bool = True) -> Integers:
    """The order (bin, place) that puts the source with the n-th row of `tdoas_s` (source, channel) at place n.

    Without `continuity` it is (5.68): each bin's states go to the nearest ideal ones. An echo bends a source's column
    alike in neighbouring bins, so by default the likeness to those counts too, which the thesis does not do.
    """
    columns = checks.mixing(mixing)
    near = nearness(columns, hz, tdoas_s)
    if near.shape[1] > near.shape[2]:
        raise InputError(
            f"tdoas_s has {near.shape[1]} sources, and mixing only {near.shape[2]} to put in their places."
        )
    return by_columns(2 * near, columns) if continuity else by_fit(near)


def permutation(
    separated: ArrayLike, mixing: ArrayLike, hz: ArrayLike, mics: ArrayLike | None = None, *, continuity: bool = True
) -> Integers:
    """The permutation solver of section 5.5.2: `order_by_tdoas`, with the `tdoas` found in the mixing itself.

    It ignores `separated`, so it works on the shortest sounds, and no error spreads along the bins. Echoes limit it:
    at a T60 of 300 ms, one state in eight goes astray with sources at 1 m, and one in four at 1.5 m. `cspec` does
    better, even on one second.
    """
    columns = checks.mixing(mixing)
    return order_by_tdoas(columns, hz, tdoas(columns, hz, mics=mics), continuity=continuity)


def _of_a_pair(
    mixing: ArrayLike,
    hz: ArrayLike,
    lags_s: ArrayLike,
    pair: tuple[int, int],
    kernel: Kernel,
    bandwidth_s: float | None,
    alpha: float,
) -> tuple[Transform, Floats]:
    found = _states.blocks(mixing)
    channels = list(_states.pairs_of([pair], found.shape[2])[0])
    points = searches.pair_points(_states.delays(lags_s, "lags_s", "lag"))
    return _states.transform(found[:, :, channels], hz, kernel, bandwidth_s=bandwidth_s, alpha=alpha), points

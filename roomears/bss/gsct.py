"""The generalised state coherence transform (Nesta, 2010, section 5.4): the SCT over several pairs at once.

A state counts for a point only if all its pairs agree, so the ghosts that separate pairs give do not arise.
`mixing` and `hz` are as in `sct`. The points are TDOAs (point, channel), in seconds: any that you like, or those of
`at_points` or `from_directions`.

Arrays on different clocks have no usable phase between them. Stack their mixings along the channel axis, with each
bin's sources in the same order in all of them, and give `pairs=pairs_within(sizes)`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations, pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from roomears.bss import _states, checks
from roomears.common.limits import MAX_MICS_IN_ALL, MIN_MIC_GAP_M
from roomears.dsp import field, gsct, ratios, tdoas
from roomears.dsp.algebra import multiply
from roomears.dsp.cells import directions, outer
from roomears.dsp.coherence import ALPHA, Kernel, Norm, fixed_alpha, in_whole_tiles, points_at_once, unit_columns
from roomears.dsp.tiles import tile, tile_real
from roomears.dsp.units import SOUND_SPEED, Floats, Integers

_MOST_SCORES = 20_000_000  # points times states, in memory at once


def at_points(mics: ArrayLike, points: ArrayLike) -> Floats:
    """The TDOAs (point, channel) of points (point, 3) in the room, in the frame and metres of `mics`: (5.66)."""
    return field.delays_s(
        checks.mics(mics), np.asarray(checks.array(points, "points", "point, xyz", float, xyz=3), float)
    )


def from_directions(mics: ArrayLike, azimuths_deg: ArrayLike, elevations_deg: ArrayLike = 0.0) -> Floats:
    """The TDOAs (point, channel) of far sources. Azimuths (point,) run from x towards y, and elevations upwards.

    There is one elevation for all, or one for each. A row of microphones hears both its sides alike.
    """
    layout = checks.mics(mics)
    turns = np.radians(checks.array(azimuths_deg, "azimuths_deg", "point", float))
    each = np.full(len(turns), elevations_deg) if np.ndim(elevations_deg) == 0 else elevations_deg
    ups = np.radians(checks.array(each, "elevations_deg", "point", float, point=len(turns)))
    return np.asarray(field.towards(turns, ups) @ (layout[0] - layout).T / SOUND_SPEED)


def pairs_within(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """All pairs of channels that lie in one array, for arrays with these numbers of channels, one after another."""
    edges = accumulate((checks.whole(own, "An array's size", 1, MAX_MICS_IN_ALL) for own in sizes), initial=0)
    return [pair for start, stop in pairwise(edges) for pair in combinations(range(start, stop), 2)]


def transform(
    mixing: ArrayLike,
    hz: ArrayLike,
    tdoas_s: ArrayLike,
    *,
    norm: Norm = "euclidean",
    kernel: Kernel = "laplace",
    pairs: ArrayLike | None = None,
    bandwidth_s: float | None = None,
    alpha: float = ALPHA,
) -> Floats:
    """The GSCT (point,), summed over blocks: (5.52), (5.53), and the kernels (5.59) and (5.60).

    The "euclidean" norm gives a smoother map, and "chebyshev" one with more contrast. `pairs` (pair, 2) default to all.
    `kernel`, `bandwidth_s` and `alpha` are as in `sct.transform`. The root of the number of pairs in (5.59) is read
    as the norm's own: a square root, or none. "tanh" has it too, so that one alpha suits any number of pairs.
    """
    found = _states.transform(mixing, hz, kernel, norm, pairs, bandwidth_s, alpha)
    return found.envelope(_points(tdoas_s, found.states.shape[2]))


def approximate(
    mixing: ArrayLike, hz: ArrayLike, tdoas_s: ArrayLike, *, kernel: Kernel = "laplace", pairs: ArrayLike | None = None
) -> Floats:
    """(point,): the product of each pair's own SCT, by (5.64), with each scaled to a highest value of one.

    It has a ghost wherever one source's delay in one pair meets another source's in another.
    """
    checks.choice(kernel, "kernel", _states.BUMPS)
    found = _states.transform(mixing, hz, kernel, pairs=pairs)
    points = _points(tdoas_s, found.states.shape[2])
    product = np.ones(len(points))
    for first, second in found.all_pairs:
        lags_s, lag_of_point = np.unique(np.round(points[:, second] - points[:, first], 7), return_inverse=True)
        envelope = found.of_channels([first, second]).envelope(tdoas.pair_points(lags_s))
        product *= envelope[lag_of_point] / max(envelope.max(), 1e-30)
    return product


def whitened(mixing: ArrayLike, hz: ArrayLike, tdoas_s: ArrayLike, mics: ArrayLike) -> Floats:
    """(point,): the default method's form of the GSCT for one array, as a log-likelihood. It is not in the thesis.

    Reverberation is nearly in phase at close microphones, so it drags the states towards broadside. This first
    whitens them by a diffuse field's coherence at `mics` (channel, 3). The channels' gains must be about equal.
    """
    found = _states.transform(mixing, hz)
    blocks, bins, channels, sources = found.states.shape
    points, all_hz = _points(tdoas_s, channels), in_whole_tiles(found.hz)
    whitening = tile(field.whitening(checks.mics(mics, channel=channels), all_hz).astype(np.complex64))
    columns = (tile(in_whole_tiles(unit_columns(own))) for own in _states.blocks(mixing))
    states = np.concatenate([outer(directions(multiply(whitening, own))) for own in columns], axis=1)
    step, scores = points_at_once(bins * max(blocks * sources, channels)), []
    for start in range(0, len(points), step):
        probes = directions(multiply(whitening, gsct.steering_at(tile_real(all_hz), points[start : start + step])))
        scores.append(gsct.likelihoods(states, probes).sum(axis=(0, 1)).sum(axis=1))
    return np.concatenate(scores)


def peaks(
    mixing: ArrayLike,
    hz: ArrayLike,
    tdoas_s: ArrayLike,
    sources: int,
    *,
    norm: Norm = "euclidean",
    kernel: Kernel = "tanh",
    pairs: ArrayLike | None = None,
) -> Integers:
    """Which of the points hold the sources (source,): those that together explain the most states, as for (5.67).

    Unlike the highest values of `transform`, these are not a loud source's neighbours, nor ghosts that share some of
    its delays. The points need not form a grid. With very many of them, only a part of the states is used.
    """
    checks.choice(kernel, "kernel", _states.BUMPS)
    found = _states.transform(mixing, hz, kernel, norm, pairs)
    points = _points(tdoas_s, found.states.shape[2])
    count = checks.whole(sources, "sources", 1, min(len(points), _states.MOST_SOURCES))
    return np.array(ratios.cover(found.thinned(_MOST_SCORES // len(points)).by_state(points), count))


def fast_search(
    mixing: ArrayLike,
    hz: ArrayLike,
    sources: int | None = None,
    mics: ArrayLike | None = None,
    *,
    norm: Norm = "euclidean",
    kernel: Kernel = "tanh",
    alpha: float | None = None,
) -> Floats:
    """Each source's TDOAs (source, channel) in one array, by the search of section 5.4.2. It needs no geometry.

    Each pair's SCT offers a few lags, and the GSCT is taken only at their combinations. `sources`, at most 32,
    defaults to the mixing's; with several blocks there may be more than channels. `mics` (channel, 3) only bound the
    lags. Without them the bound is a metre, or 6 m if a longer delay stands out clearly. For more sources than the
    mixing has, give them: otherwise a small array's side lobes pass for sources. `alpha` is then `sct.fixed_alpha`,
    but at least the usual 1.5.

    Where it departs from the thesis:

    - Combinations are pruned after each channel, and past four channels the delays follow from the states that each
      source holds, so the cost does not grow exponentially.
    - They are chosen as in `peaks`, since a loud source's ghosts outscore a quiet source.
    - With more sources than the mixing has, a lag that only one pair offers is followed up along the other pair.
    - Each result then climbs to the mode of its states.
    """
    checks.choice(kernel, "kernel", _states.BUMPS)
    found = _states.transform(mixing, hz, kernel, norm, alpha=ALPHA if alpha is None else alpha)
    channels, in_a_bin = found.states.shape[2:]
    count = checks.whole(in_a_bin if sources is None else sources, "sources", 1, _states.MOST_SOURCES)
    layout = None if mics is None else checks.mics(mics, channel=channels)
    if alpha is None and layout is not None and count > in_a_bin:
        aperture_m = max(float(pdist(layout).max()), MIN_MIC_GAP_M)
        found = replace(found, alpha=max(ALPHA, fixed_alpha(aperture_m, 2 * found.hz.max())))
    return tdoas.search(found, count, layout)


def _points(tdoas_s: ArrayLike, channels: int) -> Floats:
    return _states.delays(tdoas_s, "tdoas_s", "point, channel", channel=channels)

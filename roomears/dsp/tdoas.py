"""Finding each source's delays from the state coherence transform, with no search of all their combinations.

Each pair with the first channel offers a few lags. Their combinations are tried a channel at a time, and only those
that together explain the most states go on, which drops the ghosts (Nesta, 2010, 5.4.2).
"""

import numpy as np

from roomears.dsp import ratios
from roomears.dsp.coherence import Transform
from roomears.dsp.units import SOUND_SPEED, Complexes, Floats, Integers

_USUAL_REACH_M, _WIDEST_REACH_M = 1.0, 6.0  # of an array whose layout is not known
_FAR_PEAK = 0.6  # of the highest peak. A small array's echoes stay below it
_OVER_CHANCE = 5.0  # standard deviations
_SLACK = 1.15  # echoes push states past the longest delay that the spacing allows
_STATES_OF_A_SOURCE = 600  # enough, if every bin holds a state of it
_STATES_OF_MANY = 30_000
_LEADERS = 4  # channels that tell the sources apart. The others' delays follow from that
_FINE = 6  # steps in a coarse one
_MARGIN = 4  # coarse steps
_ON_A_LINE = 3
_CLIMBS = 6
_STRIDE = 1.5  # a plain step towards a mode falls short


def search(transform: Transform, count: int, mics: Floats | None) -> Floats:
    """(source, channel), counted from the first channel."""
    channels, are_many = transform.states.shape[2], count > transform.states.shape[3]
    few = transform.thinned(_STATES_OF_MANY if are_many else _STATES_OF_A_SOURCE * transform.states.shape[3])
    leaders = _leaders(few.states)
    if mics is None:
        apart_m = np.full(channels, _reach_m(few.of_channels(leaders)))
    else:
        apart_m = np.linalg.norm(mics - mics[leaders[0]], axis=1)
    grids = [_coarse_lags_s(transform.hz, own) for own in apart_m]
    found: Floats = np.zeros((count, channels))
    found[:, leaders] = _combined(few.of_channels(leaders), count, [grids[own] for own in leaders[1:]])
    if others := [own for own in range(channels) if own not in leaders]:
        spectra = _cross_spectra(few, leaders, found[:, leaders])
        for own in others:
            found[:, own] = grids[own][correlation(spectra[:, own], few.hz, grids[own]).argmax(axis=1)]
    found = _climbed(transform.thinned(_STATES_OF_MANY), found)
    return np.asarray(found - found[:, :1])


def maxima(envelope: Floats) -> Integers:
    """Where it has a local maximum, highest first. Its ends count."""
    steps = np.diff(np.pad(envelope, 1, constant_values=-np.inf))  # scipy's find_peaks takes 0.4 s to import
    at = np.flatnonzero(steps)
    is_top = (steps[at[:-1]] > 0) & (steps[at[1:]] < 0)
    found = (at[:-1] + at[1:] - 1)[is_top] // 2  # the middle of a flat top
    return np.asarray(found[np.argsort(-envelope[found], kind="stable")])


def correlation(cross_spectra: Complexes, hz: Floats, lags_s: Floats) -> Floats:
    """(row, lag), of cross spectra (bin, row) at any lags (5.45)."""
    step = max(1_000_000 // len(hz), 1)
    parts = (cross_spectra.T @ paths(hz, -lags_s[start : start + step]) for start in range(0, len(lags_s), step))
    return np.concatenate([own.real for own in parts], axis=1)


def paths(hz: Floats, delays_s: Floats) -> Complexes:
    """(bin, ...): the ideal propagation for each delay (5.11)."""
    phase = np.multiply.outer(-2 * np.pi * hz, delays_s).astype(np.float32)
    return np.asarray(np.cos(phase) + np.complex64(1j) * np.sin(phase))


def pair_points(lags_s: Floats) -> Floats:
    return np.column_stack([np.zeros(len(lags_s)), lags_s])


def _leaders(states: Complexes) -> list[int]:
    """A few channels from all over the array. A dead one would tell nothing."""
    heard = np.count_nonzero(states, axis=(0, 1, 3))
    alive = np.flatnonzero(heard >= np.sort(heard)[-2] / 2)
    return [int(own) for own in alive[np.linspace(0, len(alive) - 1, min(len(alive), _LEADERS)).round().astype(int)]]


def _reach_m(transform: Transform) -> float:
    """A wide search is slow and lets echoes in, so it is kept for arrays with a clear peak at a long delay."""
    cross = (transform.states[:, :, 1:] * transform.states[:, :, :1].conj()).sum(axis=(0, 3))
    lags_s = _coarse_lags_s(transform.hz, _WIDEST_REACH_M)
    heights = correlation(cross, transform.hz, lags_s)
    far = heights[:, np.abs(lags_s) > _SLACK * _USUAL_REACH_M / SOUND_SPEED].max(axis=1, initial=0)
    chance = np.linalg.norm(cross, axis=0) / np.sqrt(2)
    is_wide = (far > np.maximum(_FAR_PEAK * heights.max(axis=1), _OVER_CHANCE * chance)).any()
    return _WIDEST_REACH_M if is_wide else _USUAL_REACH_M


def _coarse_lags_s(hz: Floats, apart_m: float) -> Floats:
    step_s = 0.25 / hz.max()
    steps = int(min(np.ceil(_SLACK * apart_m / SOUND_SPEED / step_s), 2 * len(hz)))  # the bins tell no more apart
    return np.asarray(step_s * np.arange(-max(steps, 1), max(steps, 1) + 1))


def _combined(transform: Transform, count: int, grids: list[Floats]) -> Floats:
    points = np.zeros((1, 1))
    for channel, grid in enumerate(grids, 1):
        so_far = transform.of_channels([*range(channel + 1)])
        lags_s = _pair_lags_s(transform.of_channels([0, channel]), count + (len(grids) > 1), count, grid)
        tried = [np.column_stack([points.repeat(len(lags_s), axis=0), np.tile(lags_s, len(points))])]
        if channel > 1 and count > transform.states.shape[3]:  # a quiet source may have a peak in one pair only
            tried.append(_along(so_far, points, channel, _round_about(lags_s, grid)))
            if channel == 2:
                tried.append(_along(so_far, pair_points(lags_s), 1, _round_about(points[:, 1], grids[0])))
        points = np.concatenate(tried)
        if len(points) > (kept := count if channel == len(grids) else 2 * count):
            points = points[ratios.cover(so_far.by_state(points), kept)]
    return points


def _round_about(lags_s: Floats, grid: Floats) -> Floats:
    margin_s = _MARGIN * (grid[1] - grid[0])
    return np.asarray(grid[(grid > lags_s.min() - margin_s) & (grid < lags_s.max() + margin_s)])


def _along(transform: Transform, points: Floats, channel: int, lags_s: Floats) -> Floats:
    """The highest peaks on the line through each point, which lacks this channel's delay."""
    lines = (np.insert(np.tile(own, (len(lags_s), 1)), channel, lags_s, axis=1) for own in points)
    return np.concatenate([line[maxima(transform.envelope(line))[:_ON_A_LINE]] for line in lines])


def _pair_lags_s(pair: Transform, wanted: int, sources: int, coarse: Floats) -> Floats:
    """Peaks may merge, so the lags are those that cover the states best.

    With more sources than states in a bin most states are mixtures, which are not worth covering: peaks do better.
    """
    step_s = (coarse[1] - coarse[0]) / _FINE
    best = coarse[maxima(pair.envelope(pair_points(coarse)))[: wanted + 1]]
    fine = step_s * np.unique(np.round(best[:, None] / step_s) + np.arange(-3 * _FINE, 3 * _FINE + 1))
    if sources > pair.states.shape[3] and len(best) >= wanted:
        near = best[:, None] + step_s * np.arange(-_FINE // 2, _FINE // 2 + 1)
        heights = pair.envelope(pair_points(near.ravel())).reshape(near.shape)
        return np.asarray(near[np.arange(len(near)), heights.argmax(axis=1)][np.argsort(-heights.max(axis=1))[:wanted]])
    return np.asarray(fine[ratios.cover(pair.by_state(pair_points(fine)), wanted)])


def _held(transform: Transform, points: Floats) -> tuple[Floats, Complexes]:
    """How far each state counts for each point, which is not at all unless that is its nearest: (block, bin, source,
    point). And the states (block, bin, source, channel), with that nearest point's delays taken out."""
    apart = transform.distances(points)
    nearest = apart.argmin(axis=3)
    weights = (nearest[..., None] == np.arange(len(points))) * transform.weights(apart.min(axis=3))[..., None]
    back = paths(transform.hz, -points)[np.arange(len(transform.hz))[:, None], nearest]
    return weights, transform.states.swapaxes(2, 3) * back


def _cross_spectra(transform: Transform, leaders: list[int], points: Floats) -> Complexes:
    """(bin, channel, point): each channel's states against the first leader's, over the states that a point holds."""
    weights, left = _held(transform.of_channels(leaders), points)
    against = weights * left.mean(axis=3, keepdims=True).conj()
    return np.asarray((transform.states @ against).sum(axis=0))


def _climbed(transform: Transform, points: Floats) -> Floats:
    """Each point, moved to the mode of the states that it holds."""
    omega = (2 * np.pi * transform.hz).astype(np.float32)
    for _ in range(_CLIMBS):
        weights, left = _held(transform, points)
        weights *= omega[:, None, None]
        errors = (left * left.mean(axis=3, keepdims=True).conj()).imag
        pull = weights.reshape(-1, len(points)).T @ errors.reshape(-1, points.shape[1])
        points = points - _STRIDE * pull / (omega @ weights.sum(axis=(0, 2)) + 1e-9)[:, None]
    return points

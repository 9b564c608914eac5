"""From moments that sound alike to what a clock did between them: a smooth wander, and sudden jumps."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from roomears.dsp.fingerprints import Recurrences
from roomears.dsp.units import Flags, Floats

_SLACK = 1.3  # samples by which a growth may miss the smooth curve
_SLACK_PER_MOMENT = 0.1
_NEAR_MOMENTS = 4
_FAR_MOMENTS = 256  # a fit's work grows with the square of its longest pair, which may span hours of silence
_NARROWING = (8.0, 4.0, 2.0, 1.0, 0.5)  # samples: the scales of the robust loss, from step to step
_STIFFNESSES = (1e2, 1e3, 1e4, 1e5, 1e6, 1e7)
_LEAST_WANDER = 0.06  # samples; less than this costs the filters nothing
_MOST_LEFT = 0.5  # of the squared growths, in moments that the curve was not fitted to
_LEAST_SUPPORT = 3
_MAJORITY = 3.0


class Jump(NamedTuple):
    """The lag grew by `size` samples at some time from the moment `before` to the moment `after`."""

    before: int
    after: int
    size: float


def explain(found: Recurrences, moments: int) -> tuple[Floats | None, list[Jump]]:
    """The lag's wander at each moment, or None if it has none to speak of; and its jumps."""
    if len(found.growth) < _LEAST_SUPPORT:
        return None, []
    spans = found.late - found.early
    curve: Floats = np.zeros(moments)
    near = spans <= _NEAR_MOMENTS
    widest = 4 * np.quantile(abs(found.growth[near]), 0.7) if near.any() else 0  # or a steady clock's jump is smoothed
    for scale in [own for own in _NARROWING if own <= max(widest, _NARROWING[-1])]:
        curve = _fit(found, _trust(found, curve, scale) * near, moments, _STIFFNESSES[1])
    slack = _SLACK + _SLACK_PER_MOMENT * spans
    for scale in (1.0, 0.5):
        weights = _trust(found, curve, scale) * (abs(_left(found, curve)) < slack)
        curve = _fit(found, weights, moments, _STIFFNESSES[1])
    return _wander(found, weights, moments), _jumps(found, _left(found, curve), slack)


def _left(found: Recurrences, curve: Floats) -> Floats:
    return np.asarray(found.growth - (curve[found.late] - curve[found.early]))


def _trust(found: Recurrences, curve: Floats, scale: float) -> Floats:
    return np.asarray(found.weight / (1 + (_left(found, curve) / scale) ** 2) ** 2)


def _fit(found: Recurrences, weights: Floats, moments: int, stiffness: float) -> Floats:
    """Least squares, with a penalty on the curve's bends and a slight one on its slope."""
    used = (weights > 0) & (found.late - found.early <= _FAR_MOMENTS)
    early, late, growth, weights = found.early[used], found.late[used], found.growth[used], weights[used]
    width = int((late - early).max(initial=3))
    bands = np.zeros((width + 1, moments))
    for order, cost in ((0, 1e-6), (1, 1e-2), (2, stiffness / 30), (3, stiffness)):
        stencil = np.diff(np.eye(order + 1), order)[:, 0]
        for near, far in zip(*np.triu_indices(order + 1), strict=True):
            bands[far - near, near : moments - order + near] += cost * stencil[near] * stencil[far]
    bands[0] += np.bincount(early, weights, moments) + np.bincount(late, weights, moments)
    np.subtract.at(bands, (late - early, early), weights)
    pull = np.bincount(late, weights * growth, moments) - np.bincount(early, weights * growth, moments)
    return np.asarray(solveh_banded(bands, pull, lower=True, check_finite=False))


def _wander(found: Recurrences, weights: Floats, moments: int) -> Floats | None:
    """The even moments judge a fit to the odd ones, and the other way round."""
    halves = [weights * (found.early % 2 == half) * (found.late % 2 == half) for half in (0, 1)]
    unexplained = sum(halves) @ found.growth**2
    if unexplained <= _LEAST_WANDER**2 * np.sum(halves) or min(map(np.count_nonzero, halves)) < _LEAST_SUPPORT:
        return None

    def missed(stiffness: float) -> float:
        fits = (_fit(found, half, moments, stiffness) for half in halves)
        return float(sum(half @ _left(found, fit) ** 2 for half, fit in zip(halves[::-1], fits, strict=True)))

    least, stiffness = min((missed(stiffness), stiffness) for stiffness in _STIFFNESSES)
    return _fit(found, weights, moments, stiffness) if least < _MOST_LEFT * unexplained else None


def _jumps(found: Recurrences, left: Floats, slack: Floats) -> list[Jump]:
    """The shortest pairs go first, since a long one may span several jumps."""
    jumps, spans, left = [], found.late - found.early, left.copy()
    untried = np.ones(len(left), bool)
    while len(odd := np.flatnonzero(untried & (abs(left) > slack))):
        seed = odd[spans[odd].argmin()]
        near = (found.early < found.late[seed]) & (found.late > found.early[seed]) & (spans <= 4 * spans[seed])
        steady = near & (abs(left) <= slack)
        agree = near & (abs(left) > slack) & (abs(left - left[seed]) <= slack)
        untried[seed] = False
        if cut := _cut(found, agree, steady, range(found.early[seed], found.late[seed])):
            across = (found.early <= cut[0]) & (found.late >= cut[1])
            size = float(np.average(left[across & agree], weights=found.weight[across & agree]))
            jumps.append(Jump(*cut, size))
            left[across] -= size
            left[np.isin(found.early, cut) | np.isin(found.late, cut)] = np.nan  # those moments may have both lags
    return sorted(jumps)


def _cut(found: Recurrences, agree: Flags, steady: Flags, choices: range) -> tuple[int, int] | None:
    """The two moments between which most pairs that `agree` cross, and fewest `steady` ones; if that is clear."""
    early, late, weight = (column[agree | steady] for column in (found.early, found.late, found.weight))
    crossing = (early <= (after := np.array(choices)[:, None])) & (late > after)
    agree = agree[agree | steady]
    best = crossing[(crossing @ np.where(agree, weight, -weight)).argmax()]
    backing = best & agree
    witnesses = min(len(np.unique(early[backing])), len(np.unique(late[backing])))
    if (
        witnesses < 2
        or backing.sum() < _LEAST_SUPPORT
        or weight[backing].sum() < _MAJORITY * weight[best & ~agree].sum()
    ):
        return None
    return int(early[backing].max()), int(late[backing].min())

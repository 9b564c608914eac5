"""Mending an order (bin, place) by how each source carries on from bin to bin. A fit is (bin, place, class)."""

from collections.abc import Callable

import numpy as np

from roomears.dsp.coherence import unit_columns
from roomears.dsp.compiled import kernel
from roomears.dsp.permutation import by_fit, unit
from roomears.dsp.units import Complexes, Floats, Integers

_COLUMN_MEMORY = 0.6  # a room's response changes within a few bins
_COLUMN_WEIGHT = 4.0
_COLUMN_PASSES = 6
_ECHO = 0.02  # of a column's power. It bounds what a close match is worth
_DELAYS_WEIGHT, _WHOLE_WEIGHT = 0.3, 0.5  # beside the neighbours' one


def settled(refit: Callable[[Integers], Floats], order: Integers, passes: int, corrections: int = 0) -> Integers:
    """All bins change at once, so an error cannot run along them in a pass."""
    earlier = order
    for _ in range(passes):
        before, earlier, order = earlier, order, by_fit(refit(order))
        # Two neighbours can swap for each other's sake for ever, so a return to the pass before counts as no change.
        if min((order != own).any(axis=1).sum() for own in (before, earlier)) <= corrections:
            break
    return order


def by_columns(fit: Floats, mixing: Complexes) -> Integers:
    """The order for this fit, and for each mixing column's likeness to those of the same place in the bins round it."""
    columns = unit_columns(mixing).mT
    products = np.ascontiguousarray(columns[..., None] * columns[:, :, None].conj(), np.complex64)
    rows = products.view(np.float32).reshape(*columns.shape[:2], -1)

    def refit(order: Integers) -> Floats:
        alike = neighbours(rows, order, _COLUMN_MEMORY, both_sides=True) @ rows.mT / 2
        return np.asarray(fit - _COLUMN_WEIGHT * np.sqrt(1 + _ECHO - alike))

    return settled(refit, by_fit(fit), _COLUMN_PASSES)


def pseudo_correlation(nearness: Floats, envelopes: Floats, memory: float, order: Integers) -> Floats:
    """C of (6.10), from T of (6.9) and standardised envelopes (bin, class, frame)."""
    above = neighbours(envelopes, order, memory, both_sides=False)
    return nearness * (_correlation(above, envelopes) + np.float32(1e-4))  # the top bin has only its delays to go by


def summed_correlation(nearness: Floats, profiles: Floats, memory: float, order: Integers) -> Floats:
    """A sum, unlike a product, does not reward the wrong delays where a correlation is negative."""
    around = neighbours(profiles, order, memory, both_sides=True)
    whole = unit(around[len(around) // 64 : len(around) * 3 // 4 + 1].sum(axis=0))
    with_whole = (profiles.reshape(-1, profiles.shape[2]) @ whole.T).reshape(nearness.shape).mT
    return np.asarray(_correlation(around, profiles) + _WHOLE_WEIGHT * with_whole + _DELAYS_WEIGHT * nearness)


def neighbours(rows: Floats, order: Integers, memory: float, *, both_sides: bool) -> Floats:
    """(bin, place, column): the ordered rows of the bins above each bin, smoothed by (6.7), plus those below it."""
    sums = np.zeros((*order.shape, rows.shape[2]), np.float32)
    for upwards in range(1 + both_sides):
        _smooth(np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(order), memory, upwards, sums)
    return sums


def _correlation(references: Floats, rows: Floats) -> Floats:
    sizes = np.sqrt(np.vecdot(references, references)) + np.float32(1e-9)
    return np.asarray(np.vecdot(references[:, :, None], rows[:, None]) / sizes[..., None])


@kernel
def _smooth(rows: Floats, order: Integers, memory: float, upwards: int, sums: Floats) -> None:
    bins, places, columns = sums.shape
    smoothed = np.zeros((places, columns), np.float32)
    kept, added, floor = np.float32(memory), np.float32(1 - memory), np.float32(1e-20)  # subnormal numbers are slow
    for step in range(bins):
        at = step if upwards else bins - 1 - step
        for place in range(places):
            row, own, total = rows[at, order[at, place]], smoothed[place], sums[at, place]
            for column in range(columns):
                total[column] += own[column]
                own[column] = kept * own[column] + added * row[column] + floor

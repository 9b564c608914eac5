"""Finds channels that are out of order, from one node alone: in the right order, sound comes as from a point."""

from functools import lru_cache
from itertools import combinations, permutations

import numpy as np

from roomears.common.rig import MAX_NODES
from roomears.common.states import HZ, REST, Array, Glimpse
from roomears.coordinator.layout.sounder import compass
from roomears.dsp.units import Floats

_ALL_ORDERS = 5  # for up to so many microphones. For more, swaps of two and shifts of all are tried
_TREBLE = HZ > 1500  # lower down, the states' whitening has mixed the channels by the rig's order
_CHANCE, _SURE = 3.0, 15.0  # standard deviations
_BETTER, _BETTER_EACH = 0.22, 0.05  # in the log of the score: in all, and on average
_ENOUGH_TALKERS = 12


class OrderCheck:
    def __init__(self, array: Array, mics: Floats) -> None:
        self._array, self._mics, self._orders = array, mics, _orders(mics.tobytes())
        self._evidence, self._talkers = np.zeros(len(self._orders)), 0.0

    def hear(self, glimpse: Glimpse) -> None:
        """Every clear talker has one vote, since from some directions a wrong order sounds right."""
        if len(self._orders) < 2 or self._talkers >= _ENOUGH_TALKERS or self._array not in glimpse.arrays:
            return
        count, lookup = len(self._mics), compass(self._mics)[0]
        sums = glimpse.sums[:, glimpse.entries()[self._array]].reshape(-1, count, count, len(HZ))
        squares = glimpse.squares[:, [glimpse.arrays.index(self._array)]]
        scores = np.zeros((len(self._orders), len(sums)))
        for at, order in enumerate(self._orders):
            own = sums[:, order][:, :, order].reshape(len(sums), -1, len(HZ))
            scores[at] = lookup.scored(
                Glimpse(0, 0, (self._array,), glimpse.labels, own, squares), self._array, _TREBLE
            )[1]
        votes = np.minimum(scores.max(axis=0) / _SURE, 1) ** 2 * np.not_equal(glimpse.labels, REST)
        self._evidence += np.log(np.hypot(scores, _CHANCE)) @ votes
        self._talkers += votes.sum()

    def better_order(self) -> list[int] | None:
        """For each of the layout's microphones, the one whose channel it has. Turned or mirrored, it would fit too."""
        best = int(self._evidence.argmax())
        gain = self._evidence[best] - self._evidence[0]
        return self._orders[best] if gain > max(_BETTER, _BETTER_EACH * self._talkers) else None


def keeps_shape(mics: Floats, order: list[int]) -> bool:
    """Whether this order only turns or mirrors the array."""
    apart_m = np.linalg.norm(mics[:, None] - mics, axis=-1)
    return bool(abs(apart_m[order][:, order] - apart_m).max() < 0.04 * apart_m.max())


@lru_cache(maxsize=MAX_NODES)
def _orders(layout: bytes) -> list[list[int]]:
    """The simplest of each set that one node cannot tell apart, starting with the rig's own."""
    mics = np.frombuffer(layout).reshape(-1, 3)
    given = list(range(len(mics)))
    orders = [list(own) for own in permutations(given)] if len(mics) <= _ALL_ORDERS else [given, given[::-1]]
    orders += [given[by:] + given[:by] for by in given]
    orders += [[{a: b, b: a}.get(mic, mic) for mic in given] for a, b in combinations(given, 2)]
    kept: list[list[int]] = []
    for order in sorted(orders, key=lambda own: np.not_equal(own, given).sum()):
        if not any(keeps_shape(mics, np.argsort(other)[order].tolist()) for other in kept):
            kept.append(order)
    return kept

"""The six permutation solvers of Albataineh and Salem (section IV.B), which need no geometry.

A source's *profile* is how it rises and falls over the frames of one bin. Each place has one centroid for all bins, and
each bin takes the order whose profiles are nearest to the centroids. That needs a second or two of sound.
"""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.dsp.algebra import TINY
from roomears.dsp.permutation import by_fit, dominance, standardised, unit
from roomears.dsp.units import Floats, Integers

Profile = Literal["envelope", "log-power", "dominance"]
Search = Literal["iterative", "kmeans"]

_SILENCE = 1e-3  # of a profile's mean power, so that empty frames do not decide a logarithm
_STARTS = 16


def permutation(
    separated: ArrayLike,
    mixing: ArrayLike,
    hz: ArrayLike | None = None,
    mics: ArrayLike | None = None,
    *,
    profile: Profile = "dominance",
    search: Search = "iterative",
    iterations: int = 20,
) -> Integers:
    """The order (bin, place) of separated spectra (bin, source, frame), given their mixing (bin, channel, source).

    The paper's methods 1, 2 and 5 are "iterative": the centroids and the order are each found from the other, in turn.
    Methods 3, 4 and 6 are "kmeans": all profiles are clustered whatever their bins, and the bins are ordered once.
    Both start from the profiles of one clear bin, and stop once nothing changes or after `iterations`.
    Envelopes are matched by distance, (50), and the others by correlation, (51). `hz` and `mics` are not used.
    """
    checks.choice(search, "search", get_args(Search))
    rounds = checks.whole(iterations, "iterations", 1, 1000)
    points = profiles(separated, mixing, profile)
    centroids = _start(points)
    members: Integers | None = None
    for _ in range(rounds):
        last, members = members, (_one_each if search == "iterative" else _nearest)(points, centroids)
        if last is not None and np.array_equal(last, members):
            break
        centroids = _means(points, members, centroids)
        if profile != "envelope":
            centroids = unit(centroids)
    return by_fit(_fit(points, centroids))


def profiles(separated: ArrayLike, mixing: ArrayLike, profile: Profile = "dominance") -> Floats:
    """(bin, source, frame), each of unit length. All but envelopes have no mean, so their products are correlations.

    "envelope" is |y|; "log-power" is log |y|², (49); "dominance" is the source's share of the power at the microphones.
    """
    checks.choice(profile, "profile", get_args(Profile))
    found = checks.separated(separated)
    columns = checks.mixing(mixing, bin=len(found), source=found.shape[1])
    if profile == "dominance":
        return standardised(dominance(found, columns))
    envelope = np.abs(found, order="C")
    envelope /= envelope.max(axis=2, keepdims=True) + np.finfo(np.float32).tiny
    if profile == "envelope":
        return unit(envelope)
    power = np.square(envelope, out=envelope)
    return standardised(np.log(power + (_SILENCE * power.mean(axis=2, keepdims=True) + TINY)))


def _fit(points: Floats, centroids: Floats) -> Floats:
    """(bin, place, source): less half the squared distance, but for the profiles' own lengths, which are all one."""
    products = (points.reshape(-1, points.shape[2]) @ centroids.T).reshape(*points.shape[:2], -1)
    return np.asarray((products - np.vecdot(centroids, centroids) / 2).mT)


def _start(points: Floats) -> Floats:
    sample = points[:: max(len(points) // _STARTS**2, 1)]
    starts = sample[:: max(len(sample) // _STARTS, 1)]
    # A spread between the fits shows that a start tells sources apart, and is not merely like all of them.
    return np.asarray(max(starts, key=lambda start: float(_fit(sample, start).std(axis=1).sum())))


def _one_each(points: Floats, centroids: Floats) -> Integers:
    """(bin, source): each profile's place, where no two of a bin share one."""
    return by_fit(_fit(points, centroids).mT)


def _nearest(points: Floats, centroids: Floats) -> Integers:
    return np.asarray(_fit(points, centroids).argmax(axis=1))


def _means(points: Floats, members: Integers, centroids: Floats) -> Floats:
    """A centroid with no members stays where it is."""
    belongs = (members.ravel() == np.arange(len(centroids))[:, None]).astype(np.float32)
    counts = belongs.sum(axis=1, keepdims=True)
    return np.where(counts > 0, belongs @ points.reshape(-1, points.shape[2]) / np.maximum(counts, 1), centroids)

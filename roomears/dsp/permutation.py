"""Putting the classes of every bin in one order, so that a class is one talker in all of them.

An order is (bin, place): the class that belongs at each place.
"""

from functools import cache
from itertools import pairwise, permutations

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from roomears.dsp.lanes import WIDTH
from roomears.dsp.tiles import in_bands
from roomears.dsp.units import Complexes, Floats, Integers

# Bins are taken in bands of 31.25 Hz, and the figures below count those.
_BANDS = 256
_SEED = (24, 48)
_SPEECH = slice(4, 192)
_MEMORY = 25
_NEIGHBOURS = 21
_ROUNDS = 2

_FEW_BINS, _FEW_CLASSES = 4, 5  # with more bins and no more classes, it is quickest to try every order


def by_fit(fit: Floats) -> Integers:
    """The order in which the summed fit (bin, place, class) is greatest (Nesta, 2010, section 5.5.2)."""
    bins, places, classes = fit.shape
    if bins > _FEW_BINS and places <= classes <= _FEW_CLASSES:
        orders, chosen = _all_orders(places, classes)
        return np.asarray(orders[(fit.reshape(bins, -1) @ chosen).argmax(axis=1)])
    return np.array([linear_sum_assignment(cost)[1] for cost in -fit.astype(float)], int).reshape(bins, places)


def by_fit_and_neighbours(fit: Floats, weights: Floats) -> Integers:
    """`by_fit`, with each class's correlation with the activity of the bins round it added to its fit."""
    activity, order = _activity(weights), by_fit(fit)
    width = _NEIGHBOURS * len(order) // _BANDS | 1
    for _ in range(_ROUNDS + 1):
        ordered = activity[np.arange(len(order))[:, None], order]
        order = by_fit(fit + unit(uniform_filter1d(ordered, width, axis=0) - ordered / width) @ activity.mT)
    return order


def by_activity(weights: Floats) -> Integers:
    """The order in which a class's tiled weights rise and fall together in all bins (Sawada and others, 2011)."""
    return by_profiles(_activity(weights))


def by_profiles(activity: Floats) -> Integers:
    """`by_activity`, for `standardised` weights (bin, class, frame) of any number of bins."""
    bands = [slice(*edges) for edges in pairwise(np.arange(_BANDS + 1) * len(activity) // _BANDS)]
    order, sums = np.empty(activity.shape[:2], int), np.empty((_BANDS, *activity.shape[1:]), activity.dtype)
    bins = np.arange(len(activity))[:, None]

    def place(band: int, profiles: Floats) -> Floats:
        own = bands[band]
        order[own] = by_fit(profiles @ activity[own].mT)
        sums[band] = activity[bins[own], order[own]].sum(axis=0)
        return np.asarray(sums[band])

    low, high = _SEED
    profiles = activity[bands[(low + high) // 2].start].copy()
    for band in [*range(low, high)] * 2:
        profiles += place(band, unit(profiles))
    for outwards in (range(high, _BANDS), range(low - 1, -1, -1)):
        profiles = sums[low:high].sum(axis=0)
        for band in outwards:
            profiles = (1 - 1 / _MEMORY) * profiles + place(band, unit(profiles))
    for _ in range(_ROUNDS):
        around = unit(uniform_filter1d(sums, _NEIGHBOURS, axis=0) - sums / _NEIGHBOURS + sums[_SPEECH].mean(axis=0))
        for band in range(_BANDS):
            place(band, around[band])
    return order


def reordered(tiled: Floats, order: Integers) -> Floats:
    """A real or complex tiled array (tile, class, column), with each bin's classes in this order."""
    by_lane = np.tile(order.reshape(len(tiled), WIDTH, -1).mT, tiled.shape[-1] // WIDTH)
    return np.take_along_axis(tiled, by_lane[:, :, None], axis=1)


def dominance(separated: Complexes, mixing: Complexes) -> Floats:
    """(bin, class, frame): each class's share of a cell's power at the microphones."""
    power = np.abs(separated)
    power *= np.linalg.norm(mixing.astype(complex), axis=1).astype(np.float32)[:, :, None]  # squares may overflow
    power /= power.max(axis=(1, 2), keepdims=True) + np.finfo(np.float32).tiny
    np.square(power, out=power)
    power /= power.sum(axis=1, keepdims=True) + np.float32(1e-12)
    return np.asarray(power)


def standardised(rows: Floats) -> Floats:
    """Shifted and scaled along the last axis, so that products are correlations."""
    return unit(rows - rows.mean(axis=-1, keepdims=True))


def _activity(weights: Floats) -> Floats:
    activity = np.empty((len(weights), WIDTH, *weights.shape[1:3]), weights.dtype)
    in_bands(lambda band: standardised(np.moveaxis(band, -1, 1).copy()), weights, out=activity)
    return activity.reshape(len(weights) * WIDTH, *weights.shape[1:3])


@cache
def _all_orders(places: int, classes: int) -> tuple[Integers, Floats]:
    """(order, place), and which entries of a flattened fit each order adds up."""
    orders = np.array(list(permutations(range(classes), places)))
    return orders, np.eye(classes)[orders].reshape(len(orders), -1).T


def unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + np.float32(1e-9)))

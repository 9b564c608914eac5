"""Soundings, as the arrays that `dsp.adjust` fits."""

from collections import Counter

import numpy as np

from roomears.common.soundings import Sounding
from roomears.dsp.adjust import Paths
from roomears.dsp.units import Floats

_SHRINKING, _SHRINKING_ERROR = 0.95, 0.05  # of paths that echoes are mixed into


def usual_mics(soundings: list[Sounding]) -> dict[str, tuple[int, ...]]:
    """By node, those that most of its soundings used, since one may die part-way. The later wins a tie."""
    counts = Counter((own.node, own.mics) for own in soundings)
    rarest_first = sorted(soundings, key=lambda own: counts[own.node, own.mics])
    return {own.node: own.mics for own in rarest_first}


def paths_of(soundings: list[Sounding], places: list[int], layouts: dict[str, Floats]) -> Paths:
    """In the order of `places` and `layouts`."""
    names, most = list(layouts), max(map(len, layouts.values()), default=1)
    shape = len(places), len(names)
    paths = Paths(
        mics=np.zeros((1, len(names), most, 3)),
        shares=np.zeros((1, len(names), most)),
        paths_m=np.zeros((*shape, most)),
        whitening=np.zeros((*shape, most, most)),
        freedoms=np.zeros(shape),
        ranges_m=np.zeros(shape),
        range_weights=np.zeros(shape),
    )
    for at, layout in enumerate(layouts.values()):
        paths.mics[0, at, : len(layout)], paths.shares[0, at, : len(layout)] = layout, 1 / len(layout)
    for own in soundings:
        cell, count = (places.index(own.place), names.index(own.node)), len(own.mics)
        paths.paths_m[cell][:count], paths.whitening[cell][:count, :count] = _whitened(own)
        paths.freedoms[cell] = count - 1
        if own.range_m is not None:
            paths.ranges_m[cell], paths.range_weights[cell] = own.range_m, 1 / own.range_error_m
    return paths


def _whitened(sounding: Sounding) -> tuple[Floats, Floats]:
    """Its paths, and the matrix that takes the mean from their errors and scales what is left."""
    paths_m, count = np.array(sounding.paths_m), len(sounding.mics)
    whitening = np.eye(count) - 1 / count
    if not sounding.is_direct:
        paths_m, length_m = paths_m / _SHRINKING, np.linalg.norm(paths_m) + 1e-9
        kept = sounding.path_error_m / np.hypot(sounding.path_error_m, _SHRINKING_ERROR * length_m)
        whitening -= (1 - kept) * np.outer(paths_m, paths_m) * (_SHRINKING / length_m) ** 2
    return paths_m, whitening / sounding.path_error_m

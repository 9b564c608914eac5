"""The GSCT and the masks of Nesta (2010): Euclidean distances between pairs of microphones' phase ratios."""

import numpy as np

from roomears.dsp import permutation
from roomears.dsp.cells import outer, phases, quadratic
from roomears.dsp.gsct import Aperture, steering
from roomears.dsp.tiles import untile_real
from roomears.dsp.units import Floats, Integers

_GEOMETRY_WEIGHT = 1.5
_SPEECH = slice(4, 120, 2)  # tiles of the thesis's STFT: 250 Hz to 7.5 kHz


def distances(vectors: Floats, mixing: Floats) -> Floats:
    """(tile, source, column): the squared distance of each column's ratios from each source's, over all pairs."""
    return distances_from(phases(vectors), outer(phases(mixing)))


def distances_from(columns: Floats, products: Floats) -> Floats:
    """`distances`, for columns of magnitude one, from sources given as the `outer` products of theirs."""
    squares = quadratic(columns, products)
    return np.subtract(np.float32(columns.shape[1] ** 2), squares, out=squares)


def order(apertures: list[Aperture], mixings: list[Floats], points: Floats, masks: Floats) -> Integers:
    """Find the sources among `points`, and give each bin's states to them (section 5.5.2).

    In low bins all directions give nearly the same ratios, so the `masks` of neighbouring bins settle near ties.
    """
    sources = mixings[0].shape[2]
    apart = _joint_distances(apertures, mixings, points, _SPEECH)
    found = points[cover(1 - np.tanh(apart.reshape(len(points), -1)), sources)]
    fit = -untile_real(_joint_distances(apertures, mixings, found, slice(None)).swapaxes(0, 1))
    return permutation.by_fit_and_neighbours(_GEOMETRY_WEIGHT * fit, masks)


def _joint_distances(apertures: list[Aperture], mixings: list[Floats], points: Floats, tiles: slice) -> Floats:
    """(point, tile, state): the distance over all nodes' pairs, scaled as if there were two."""
    pairs = sum(len(aperture.mics) * (len(aperture.mics) - 1) // 2 for aperture in apertures)
    total: Floats = np.zeros((), np.float32)
    for aperture, mixing in zip(apertures, mixings, strict=True):
        delays_s, path_of_point = aperture.paths(points)
        total = (
            total + np.moveaxis(distances(steering(aperture.stft, delays_s, tiles), mixing[tiles]), 2, 0)[path_of_point]
        )
    return np.asarray(np.sqrt(np.maximum(total, 0) * (2 / pairs)))


def cover(coherence: Floats, count: int) -> list[int]:
    """The points that together come nearest to all states. Each is chosen twice: the first may lie between two."""
    found: list[int] = []
    for _ in range(2 * count):
        others = found[len(found) - min(len(found), count - 1) :]
        found.append(int(np.maximum(coherence, coherence[others].max(axis=0, initial=0)).sum(axis=1).argmax()))
    return found[-count:]

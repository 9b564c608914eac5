"""Judging a permutation solver where the truth is known (Nesta, 2010, section 5.5.2)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roomears.bss import checks
from roomears.dsp.permutation import by_fit
from roomears.dsp.units import Complexes, Floats, Integers


def true_order(separated: ArrayLike, mixing: ArrayLike, images: ArrayLike) -> Integers:
    """The order (bin, place) that puts the true source n at place n.

    `images` (source, bin, channel, frame) are the spectra of each true source alone, at the microphones. In each bin
    the order is the one whose outputs, taken back to the microphones by `mixing`, correlate best with them.
    """
    outputs = checks.separated(separated)
    bins, sources, frames = outputs.shape
    columns = checks.mixing(mixing, bin=bins, source=sources)
    sizes = {"source": sources, "bin": bins, "channel": columns.shape[1], "frame": frames}
    truth = checks.array(images, "images", "source, bin, channel, frame", np.complex64, **sizes)
    outputs, columns = _at_most_one(outputs, 2), _at_most_one(columns, 1)
    truth = _at_most_one(truth, (2, 3))
    products = np.abs(((truth @ outputs.conj().mT) * columns.conj()).sum(axis=2)).swapaxes(0, 1)
    true_sizes = np.linalg.norm(truth, axis=(2, 3)).T
    own_sizes = np.linalg.norm(columns, axis=1) * np.linalg.norm(outputs, axis=2)
    return by_fit(products / (true_sizes[:, :, None] * own_sizes[:, None] + np.finfo(np.float32).tiny))


def permutation_errors(order: ArrayLike, true_order: ArrayLike) -> Floats:
    """(bin,): the share of places, from 0 to 1, at which `order` (bin, place) has the wrong source.

    The mean is P of (5.69). A blind solver cannot know which source is the first, so the places are first matched
    to the true ones in the one way, for all bins, that gives the fewest errors.
    """
    bins, sources = checks.array(true_order, "true_order", "bin, place", np.float64).shape
    true = checks.order(true_order, "true_order", bins, sources)
    agree = true[:, :, None] == checks.order(order, "order", bins, sources)[:, None]
    matched = by_fit(agree.sum(axis=0, dtype=float)[None])[0]
    return np.asarray(1 - agree[:, np.arange(sources), matched].mean(axis=1))


def _at_most_one(values: NDArray[np.inexact], axes: int | tuple[int, ...]) -> Complexes:
    """Lest squares overflow or vanish."""
    return np.asarray(values / np.maximum(np.abs(values).max(axis=axes, keepdims=True), np.finfo(np.float32).tiny))

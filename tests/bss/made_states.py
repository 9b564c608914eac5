"""Mixings with known delays, and the transform as the thesis writes it."""

from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

HZ = np.linspace(0, 8000, 257)


def gaussian(random, *shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


def mixing_of(tdoas_s, random, hz=HZ, echo=0.15):
    """(bin, channel, source), with echoes, and at any scale."""
    ideal = np.exp(-2j * np.pi * hz[:, None, None] * np.transpose(tdoas_s))
    return (ideal + echo * gaussian(random, *ideal.shape)) * gaussian(random, len(hz), 1, len(tdoas_s))


def shuffled(mixing, random):
    """The mixing with each bin in an order of its own, and the order that undoes that."""
    shuffle = random.permuted(np.tile(np.arange(mixing.shape[2]), (len(mixing), 1)), axis=1)
    return np.take_along_axis(mixing, shuffle[:, None], axis=2), shuffle.argsort(axis=1)


def blocks_of(tdoas_s, random, count, in_a_bin):
    """(block, bin, channel, source), in which each bin holds a few of the sources."""
    return np.array([shuffled(mixing_of(tdoas_s, random), random)[0][..., :in_a_bin] for _ in range(count)])


def worst_error_s(found_s, true_s):
    errors = np.abs(np.asarray(found_s)[:, None] - true_s).reshape(len(found_s), len(true_s), -1).max(axis=2)
    assert len(found_s) == len(true_s)
    return errors[linear_sum_assignment(errors)].max()


def naive_transform(blocks, hz, points, kernel, norm=2, pairs=None, h=3e-5, alpha=2.5):
    a, b = np.array(pairs or list(combinations(range(blocks.shape[2]), 2))).T
    root, totals = len(a) ** (1 / norm), np.zeros(len(points))
    for block in blocks:
        for f, columns in zip(hz[hz > 0], block[hz > 0], strict=True):
            states = np.exp(1j * np.angle(columns[b] / columns[a])).T
            ideal = np.exp(-2j * np.pi * f * (points[:, b] - points[:, a]))
            e = np.linalg.norm(ideal[:, None] - states, norm, axis=2)
            totals += {
                "laplace": 1 - np.tanh(e / (h * root * 4 * np.pi * f)),
                "gauss": np.exp(-(e**2) / (2 * (h * 2 * np.pi * f) ** 2)),
                "tanh": 1 - np.tanh(alpha * e / 2 / root),
                "best-fit": -e.min(axis=1, keepdims=True),
                "linear": -e,
                "mle": -(e**2) / (2 * np.pi * f) ** 2,
                "phat": 1 - e**2 / 2,
            }[kernel].sum(axis=1)
    return totals

"""The checks that all functions on states share."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.common.errors import InputError
from roomears.dsp.coherence import ALPHA, Kernel, Norm, Pairs, Transform, states_of
from roomears.dsp.units import Complexes, Floats

MOST_SOURCES = 32
MOST_POINTS = 250_000
BUMPS = ("laplace", "gauss", "tanh")  # the kernels that fall to zero, so that a far state counts for nothing

_MOST_RATIOS = 50_000_000  # two hours of a pair, in blocks of 300 ms
_LONGEST_DELAY_S = 1.0


def transform(
    mixing: ArrayLike,
    hz: ArrayLike,
    kernel: Kernel = "tanh",
    norm: Norm = "euclidean",
    pairs: ArrayLike | None = None,
    bandwidth_s: float | None = None,
    alpha: float = ALPHA,
) -> Transform:
    checks.choice(kernel, "kernel", get_args(Kernel))
    checks.choice(norm, "norm", get_args(Norm))
    found = blocks(mixing)
    channels = found.shape[2]
    chosen = None if pairs is None else pairs_of(pairs, channels)
    if (ratios := found[:, :, 0].size * (len(chosen) if chosen else channels * (channels - 1) // 2)) > _MOST_RATIOS:
        raise InputError(
            f"mixing holds {ratios:,} ratios, and the limit is {_MOST_RATIOS:,}. Give fewer blocks, bins or channels."
        )
    width_s = None if bandwidth_s is None else checks.number(bandwidth_s, "bandwidth_s", 1e-9, _LONGEST_DELAY_S)
    alpha = checks.number(alpha, "alpha", 1e-3, 1e3)
    return Transform(states_of(found), frequencies(hz, found.shape[1]), kernel, norm, chosen, width_s, alpha)


def blocks(mixing: ArrayLike) -> Complexes:
    """(block, bin, channel, source), of the mixing of one block or of several."""
    given = checks.regular(mixing, "mixing")
    if given.ndim == 4:
        found = np.asarray(checks.array(given, "mixing", "block, bin, channel, source", np.complex64), np.complex64)
    else:
        found = checks.mixing(given)[None]
    if found.shape[2] < 2:
        raise InputError("mixing has one channel, and a delay lies between two. Give at least two microphones.")
    return found


def frequencies(hz: ArrayLike, bins: int) -> Floats:
    found = np.asarray(checks.array(hz, "hz", "bin", np.float64, bin=bins), float)
    if found.min() < 0 or not 1 <= found.max() <= 1e7:
        raise InputError(
            f"hz should be each bin's frequency in hertz, as stft.frequencies gives them "
            f"(found {found.min():g} to {found.max():g})."
        )
    return found


def delays(values: ArrayLike, name: str, axes: str, **sizes: int) -> Floats:
    found = np.asarray(checks.array(values, name, axes, np.float64, **sizes), float)
    if len(found) > MOST_POINTS:
        raise InputError(f"{name} is {len(found):,} long, and the limit is {MOST_POINTS:,}. Use a coarser grid.")
    if np.abs(found).max() > _LONGEST_DELAY_S:
        raise InputError(f"{name} should be in seconds, and at most 1 (found {np.abs(found).max():g}).")
    return found


def pairs_of(pairs: ArrayLike, channels: int) -> Pairs:
    found = checks.array(pairs, "pairs", "pair, end", np.float64, end=2)
    if not np.isin(found, np.arange(channels)).all() or (found[:, 0] == found[:, 1]).any():
        raise InputError(
            f"A pair should be two different channels from 0 to {channels - 1} (found {np.asarray(pairs).tolist()})."
        )
    return tuple((a, b) for a, b in found.astype(int).tolist())

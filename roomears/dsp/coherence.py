"""The state coherence transform of Nesta (2010, 5.3 and 5.4), with any kernel, norm and pairs of microphones.

States are (block, bin, channel, source), of magnitude one, or zero where nothing was heard. A point is the delays of
all channels in seconds; only their differences count.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, Self

import numpy as np

from roomears.dsp import ratios
from roomears.dsp.cells import outer
from roomears.dsp.gsct import steering_at
from roomears.dsp.lanes import WIDTH
from roomears.dsp.tiles import tile, tile_real, untile_real
from roomears.dsp.units import SOUND_SPEED, Complexes, Floats

Kernel = Literal["laplace", "gauss", "tanh", "best-fit", "linear", "mle", "phat"]
Norm = Literal["euclidean", "chebyshev"]
Pairs = tuple[tuple[int, int], ...]

ALPHA, BETA = 1.5, 2.0

_CELLS_AT_ONCE = 150_000  # what a pass makes on its way stays in the cache
_FEWEST_BINS = 256
_GOLDEN = (5**0.5 - 1) / 2
_LEAST_BANDWIDTH_S = 1e-6
_LONE_PHASE = 0.4  # radians, at the middle frequency

# Each takes the distance, already multiplied by its bin's factor.
_SHAPES: dict[Kernel, Callable[[Floats], Floats]] = {
    "laplace": lambda x: 1 - np.tanh(x),
    "gauss": lambda x: np.exp(np.maximum(-0.5 * x * x, -30)),  # subnormal numbers are slow
    "tanh": lambda x: 1 - np.tanh(x),
    "best-fit": np.negative,
    "linear": np.negative,
    "mle": lambda x: -x * x,
    "phat": lambda x: 1 - 0.5 * x * x,
}


def states_of(mixing: Complexes) -> Complexes:
    """Only the phases (5.1)."""
    size = np.abs(mixing)
    heard = size > np.finfo(np.float32).tiny
    return np.asarray(np.where(heard, mixing, 0) * (1 / np.where(heard, size, 1)), np.complex64)


def fixed_alpha(spacing_m: float, rate: float) -> float:
    """(5.30)."""
    return 10 * SOUND_SPEED / (rate * spacing_m)


def unit_columns(mixing: Complexes) -> Complexes:
    """(bin, channel, source), with each column of length one, or zero."""
    columns = mixing / np.maximum(np.abs(mixing).max(axis=1, keepdims=True), np.float32(1e-30))  # lest squares overflow
    return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1))


def in_whole_tiles(values: np.ndarray) -> np.ndarray:
    return np.pad(values, [(0, -len(values) % WIDTH)] + [(0, 0)] * (values.ndim - 1))


def points_at_once(cells: int) -> int:
    """For work on this many cells a point. The kernels are slow with very few points, and memory is dear with many."""
    return max(_CELLS_AT_ONCE // cells, min(16, 20 * _CELLS_AT_ONCE // cells), 1)


@dataclass(frozen=True)
class Transform:
    """With `pairs` as None, all pairs count. With `bandwidth_s` as None, it is adapted to the states."""

    states: Complexes
    hz: Floats
    kernel: Kernel = "laplace"
    norm: Norm = "euclidean"
    pairs: Pairs | None = None
    bandwidth_s: float | None = None
    alpha: float = ALPHA

    def of_channels(self, channels: list[int]) -> Self:
        return replace(self, states=self.states[:, :, channels], pairs=None)

    def thinned(self, most: int) -> Self:
        """About `most` of the states. Evenly spaced bins would make far delays look alike."""
        blocks, bins, _, sources = self.states.shape
        if blocks * bins * sources <= most:
            return self
        count = max(most // (blocks * sources), _FEWEST_BINS)
        kept = np.arange(bins) * _GOLDEN % 1 < count / bins
        kept[self.hz.argmax()] = True
        step = max(blocks * int(kept.sum()) * sources // most, 1)
        return replace(self, states=self.states[::step, kept], hz=self.hz[kept])

    def by_block(self, points: Floats) -> Floats:
        """(block, point): the transform (5.10, 5.52)."""
        sums = np.empty((len(self.states), len(points)), np.float32)
        for span, scores in self._scores(points):
            by_state = scores.sum(axis=0) @ np.ones(WIDTH, np.float32)
            sums[:, span] = by_state.reshape(len(sums), -1, by_state.shape[1]).sum(axis=1)
        return sums

    def envelope(self, points: Floats) -> Floats:
        """(point): the sum over blocks (5.47)."""
        return np.asarray(self.by_block(points).sum(axis=0))

    def by_state(self, points: Floats) -> Floats:
        """(point, state): the terms of that sum."""
        return np.concatenate([np.moveaxis(own, 2, 0).reshape(own.shape[2], -1) for _, own in self._scores(points)])

    def distances(self, points: Floats) -> Floats:
        """(block, bin, source, point): the error (5.53)."""
        blocks, bins, _, sources = self.states.shape
        return untile_real(self._distances(points))[:bins].reshape(bins, blocks, sources, -1).swapaxes(0, 1)

    def weights(self, distances: Floats) -> Floats:
        """The kernel, of distances (block, bin, source)."""
        return _SHAPES[self.kernel](distances * self._factors[:, None]) * (self.hz > 0)[:, None]

    def adapted_bandwidth_s(self, beta: float = BETA) -> float:
        """From how far each bin's nearest two states lie apart (5.34, 5.35, 5.56, 5.57)."""
        states, omega = self.states[:, self.hz > 0], 2 * np.pi * self.hz[self.hz > 0]
        a, b = np.array(self.all_pairs).T
        nearest = np.full(states.shape[:2], np.inf, np.float32)
        for one, other in combinations(np.moveaxis(states, 3, 0), 2):
            apart = one * other.conj()
            errors = np.abs(apart[..., a] - apart[..., b])
            nearest = np.minimum(nearest, np.linalg.norm(errors, np.inf if self.norm == "chebyshev" else 2, axis=2))
        gaps_s = (nearest / omega)[np.isfinite(nearest) & (nearest > 0)]
        if not len(gaps_s):
            return float(_LONE_PHASE * self._root / np.median(omega))
        return max(float(gaps_s.mean()) / (2 * beta), _LEAST_BANDWIDTH_S)

    def _scores(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        """(tile, block * source, point), a few points at a time."""
        blocks, bins, channels, sources = self.states.shape
        step = points_at_once(bins * max(blocks * sources, channels))
        factors, counted = (tile_real(in_whole_tiles(own))[:, None, None] for own in (self._factors, self.hz > 0))
        for start in range(0, len(points), step):
            apart = self._distances(points[start : start + step])
            if self.kernel == "best-fit":
                apart = apart.reshape(len(apart), blocks, sources, -1, WIDTH).min(axis=2)
            apart *= factors
            yield slice(start, start + step), _SHAPES[self.kernel](apart) * counted

    def _distances(self, points: Floats) -> Floats:
        paths = steering_at(self._tiled_hz, points)
        squares = (ratios.distances_from(paths[:, group], products) for group, products in self._groups)
        total = next(squares)
        for own in squares:
            (np.maximum if self.norm == "chebyshev" else np.add)(total, own, out=total)
        return np.sqrt(np.abs(total, out=total), out=total)

    @cached_property
    def _groups(self) -> list[tuple[slice | list[int], Floats]]:
        """Channels of which all pairs count together, and their states' products."""
        are_all = self.pairs is None and self.norm == "euclidean"
        groups: list[slice | list[int]] = [slice(None)] if are_all else [list(pair) for pair in self.all_pairs]
        blocks = [tile(in_whole_tiles(block)) for block in self.states]
        return [(group, np.concatenate([outer(own[:, group]) for own in blocks], axis=1)) for group in groups]

    @cached_property
    def all_pairs(self) -> Pairs:
        return self.pairs or tuple(combinations(range(self.states.shape[2]), 2))

    @cached_property
    def _root(self) -> float:
        """The norm of an error of one in each pair."""
        return 1.0 if self.norm == "chebyshev" else len(self.all_pairs) ** 0.5

    @cached_property
    def _tiled_hz(self) -> Floats:
        return tile_real(in_whole_tiles(self.hz))

    @cached_property
    def _factors(self) -> Floats:
        """(bin): what the distance is multiplied by."""
        factors = np.ones(len(self.hz))
        if self.kernel in ("laplace", "gauss", "mle"):
            factors /= 2 * np.pi * np.where(self.hz > 0, self.hz, 1)
        if self.kernel in ("laplace", "gauss"):
            factors /= self.bandwidth_s or self.adapted_bandwidth_s()
        scale = {"laplace": 0.5 / self._root, "tanh": 0.5 * self.alpha / self._root}.get(self.kernel, 1.0)
        return (scale * factors).astype(np.float32)

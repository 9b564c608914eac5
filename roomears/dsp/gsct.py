"""The generalised state coherence transform (Nesta, 2010, chapter 5), on tiled arrays.

A state says how one class of sound reaches one node's microphones in one bin. Here it is a Hermitian matrix of unit
trace, which holds a spread of directions. `ratios` has the transform for ICA's single vectors.
"""

from functools import cache, cached_property

import numpy as np

from roomears.dsp import field
from roomears.dsp.algebra import TINY, multiply
from roomears.dsp.cells import covariances, directions, powers, quadratic
from roomears.dsp.compiled import CORES, each, kernel, spread
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF, Stft
from roomears.dsp.tiles import tile, tile_real
from roomears.dsp.units import RATE, Floats, Integers

LAGS_S = np.arange(-75, 76) * 2e-5  # for microphones up to half a metre apart
UNSEEN = 3  # frames at the start, whose past is unknown

_BAND_HZ = (500, 7500)
_BEFORE_ONSET_S = 0.032


class Aperture:
    """One node's microphones (microphone, xyz), as the transform sees them in the bins of one STFT."""

    def __init__(self, mics: Floats, stft: Stft) -> None:
        self.mics, self.stft = mics, stft
        self.band = band(stft)

    def delays_s(self, points: Floats) -> Floats:
        """(point, microphone), counted from the first microphone."""
        return field.delays_s(self.mics, points)

    @cached_property
    def whitening(self) -> Floats:
        hz = self.stft.hz[:-1].reshape(-1, WIDTH)[self.band].ravel()
        return tile(field.whitening(self.mics, hz).astype(np.complex64))

    def fit(self, states: Floats, delays_s: Floats) -> Floats:
        """How well each state fits each direct path, as a log-likelihood: (tile, class, path)."""
        return self.fit_of(states, self.probes(delays_s))

    def probes(self, delays_s: Floats) -> Floats:
        """The direct paths as `fit_of` takes them. They cost more than the fit, so keep those that are used again."""
        return directions(multiply(self.whitening, steering(self.stft, delays_s, self.band)))

    def fit_of(self, states: Floats, probes: Floats) -> Floats:
        return likelihoods(states, probes)

    def paths(self, points: Floats) -> tuple[Floats, Integers]:
        """The few delays that tell the points apart to within 10 µs, and which of them each point has."""
        delays_s = self.delays_s(points)
        keys = np.round(delays_s * 1e5).astype(np.int64) @ 1_000_003 ** np.arange(len(self.mics))
        _, first, path_of_point = np.unique(keys, return_index=True, return_inverse=True)
        return delays_s[first], path_of_point


def likelihoods(states: Floats, probes: Floats) -> Floats:
    """(tile, class, path): how well whitened states fit whitened direct paths of unit length."""
    return np.asarray(np.log(1 - 0.9 * np.minimum(quadratic(probes, states), 1)) * -probes.shape[1])


def steering(stft: Stft, delays_s: Floats, tiles: slice = slice(None)) -> Floats:
    """The direct paths (tile, microphone, point) for delays (point, microphone)."""
    return steering_at(tile_real(stft.hz)[tiles], delays_s)


def steering_at(tiled_hz: Floats, delays_s: Floats) -> Floats:
    phase = np.float32(-2 * np.pi) * tiled_hz[:, None, None] * delays_s.T.astype(np.float32)[..., None]
    return np.concatenate([np.cos(phase), np.sin(phase)], axis=-1)


def correlations(entries: Floats) -> Floats:
    """(entry, lag): how well (tile, entry) entries of a brief state fit each of `LAGS_S`. It needs no layout."""
    return np.asarray(entries.swapaxes(0, 1).reshape(entries.shape[1], -1) @ _lag_paths())


def delays_s(states: Floats) -> Floats:
    """Each microphone's delay after the first, from one class's brief states that were not whitened."""
    return np.asarray(LAGS_S[correlations(states[:, 0, :, 0]).argmax(axis=1)])


@cache
def _lag_paths() -> Floats:
    paths = steering(BRIEF, LAGS_S[:, None], band(BRIEF))[:, 0]
    return np.ascontiguousarray(paths.swapaxes(0, 1).reshape(len(LAGS_S), -1).T)


def onset_sums(spectra: Floats, weights: Floats, aperture: Aperture | None) -> tuple[Floats, list[float]]:
    """States that add up over time, and each class's sum of squared weights, from which chance follows.

    `spectra` are of the brief STFT, and `weights` are for its `band`. Unlike in `states`, a bin counts only as far as
    it holds onsets, which makes half a second enough.
    """
    sums, squares = onset_states(spectra[band(BRIEF)], weights, aperture.whitening if aperture else None)
    return sums, squares.sum(axis=0).tolist()


def onset_states(spectra: Floats, weights: Floats, whitening: Floats | None) -> tuple[Floats, Floats]:
    """`onset_sums` of any tiles, with the squared weights by (tile, class)."""
    weights = np.square(weights * onsets(BRIEF, powers(spectra).sum(axis=1, keepdims=True), 2.0))
    weights[:, :, :UNSEEN] = weights[:, :, -1] = 0
    weights *= weights > 1e-4
    sums = covariances(directions(spectra if whitening is None else multiply(whitening, spectra)), weights)
    return sums * np.float32(weights.shape[2]), np.square(weights).reshape(*weights.shape[:2], -1).sum(axis=2)


def states(stft: Stft, spectra: Floats, weights: Floats, aperture: Aperture | None) -> Floats:
    """(tile, class, microphone, microphone), from the cells of the `band` that each class holds. Onsets count most."""
    spectra = spectra[band(stft)]
    weights = weights * onsets(stft, powers(spectra).sum(axis=1, keepdims=True), 2.0)
    weights = np.square(np.square(np.maximum(weights, 1e-4)))  # the floor keeps the products from being subnormal
    weights /= weights.mean(axis=2, keepdims=True) + 1e-8
    return covariances(directions(multiply(aperture.whitening, spectra) if aperture else spectra), weights)


def band(stft: Stft) -> slice:
    first, last = np.searchsorted(stft.hz[::WIDTH], _BAND_HZ).tolist()
    return slice(first, last, max(stft.frame // 512, 1))


def onsets(stft: Stft, power: Floats, rise: float) -> Floats:
    """From 0 to 1, how far each cell stands above `rise` times the sound just before it, and so above its echoes."""
    before = np.zeros_like(power)
    for lag in range(1, max(round(_BEFORE_ONSET_S * RATE / stft.hop), 2) + 1):
        np.maximum(before[:, :, lag:], power[:, :, :-lag], out=before[:, :, lag:])
    return np.asarray(np.maximum(1 - rise * before / (power + TINY), 0))


def joint_fit(apertures: list[Aperture], states: list[Floats], points: Floats) -> Floats:
    """(point, state). A state scores at a point only as far as all nodes agree, so no ghost does."""

    def by_path(node: int) -> tuple[Floats, Integers]:
        delays_s, path_of_point = apertures[node].paths(points)
        return np.moveaxis(apertures[node].fit(states[node], delays_s), 2, 0).reshape(len(delays_s), -1), path_of_point

    fit = np.zeros((len(points), len(states[0]) * states[0].shape[1] * WIDTH), np.float32)
    for first in range(0, len(states), CORES):
        for own, path_of_point in each(by_path, range(first, min(first + CORES, len(states)))):
            spread(_add_rows, len(fit), np.ascontiguousarray(own), path_of_point, fit)
    return fit


def peaks(fit: Floats, count: int) -> list[int]:
    """Points, each chosen for the states that the earlier ones leave unexplained."""
    sample = np.sort(fit[:: max(len(fit) // 300, 1)].T.copy())
    explained, gains = sample[:, int(0.97 * sample.shape[1])].copy(), np.empty(len(fit), np.float32)
    found: list[int] = []
    for _ in range(count):
        spread(_gains, len(fit), fit, explained, gains)
        found.append(int(gains.argmax()))
        explained = np.maximum(explained, fit[found[-1]])
    return found


@kernel
def _add_rows(start: int, stop: int, rows: Floats, row_of_point: Integers, fit: Floats) -> None:
    for point in range(start, stop):
        row = rows[row_of_point[point]]
        for state in range(len(row)):
            fit[point, state] += row[state]


@kernel
def _gains(start: int, stop: int, fit: Floats, explained: Floats, gains: Floats) -> None:
    for point in range(start, stop):
        total = np.float32(0)
        for state in range(len(explained)):
            total += np.sqrt(max(fit[point, state] - explained[state], np.float32(0)) + np.float32(0.1))
        gains[point] = total

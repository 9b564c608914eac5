"""Finding each source's delays from the state coherence transform, with no search of all their combinations."""

from dataclasses import replace

import numpy as np
from scipy.signal import find_peaks

from roomears.dsp import ratios
from roomears.dsp.coherence import Transform
from roomears.dsp.units import SOUND_SPEED, Floats, Integers

_STATES_ENOUGH = 1500
_UNKNOWN_REACH_S = 0.003  # a metre
_SLACK = 1.15
_FINE = 6  # steps in a coarse one
_CLIMBS = 6


def search(transform: Transform, count: int, mics: Floats | None) -> Floats:
    """(source, channel), counted from the first channel."""
    few = thinned(transform)
    channels = few.states.shape[2]
    first = int(np.count_nonzero(few.states, axis=(0, 1, 3)).argmax())
    taken, points = [first], np.zeros((1, 1))
    for channel in (own for own in range(channels) if own != first):
        reach_s = (
            _UNKNOWN_REACH_S if mics is None else _SLACK * np.linalg.norm(mics[channel] - mics[first]) / SOUND_SPEED
        )
        lags_s = _pair_lags_s(_of(few, [first, channel]), count + (channels > 2), float(reach_s))
        taken.append(channel)
        points = np.column_stack([points.repeat(len(lags_s), axis=0), np.tile(lags_s, len(points))])
        kept = count if len(taken) == channels else 2 * count
        if len(points) > kept:
            points = points[ratios.cover(_of(few, taken).by_state(points), kept)]
    points = climbed(transform, points[:, np.argsort(taken)])
    return np.asarray(points - points[:, :1])


def thinned(transform: Transform) -> Transform:
    step = max(transform.states[:, :, 0].size // _STATES_ENOUGH, 1)
    step = min(step, max(len(transform.hz) // 256, 1))
    return replace(transform, states=transform.states[:, ::step], hz=transform.hz[::step])


def maxima(envelope: Floats) -> Integers:
    """Where it has a local maximum, highest first. Its ends count."""
    found = find_peaks(np.pad(envelope, 1, constant_values=-np.inf))[0] - 1
    return np.asarray(found[np.argsort(-envelope[found], kind="stable")])


def climbed(transform: Transform, points: Floats) -> Floats:
    """Each point, moved to the mode of the states that are nearest to it."""
    omega = (2 * np.pi * transform.hz).astype(np.float32)
    states = transform.states
    for _ in range(_CLIMBS):
        apart = transform.distances(points)
        nearest, weights = apart.argmin(axis=3), transform.weights(apart.min(axis=3))
        phase = omega[:, None, None] * points.astype(np.float32)
        back = np.cos(phase) + np.complex64(1j) * np.sin(phase)
        left = states.swapaxes(2, 3) * back[np.arange(len(omega))[:, None], nearest]
        errors = (left * left.mean(axis=3, keepdims=True).conj()).imag
        owned = (nearest[..., None] == np.arange(len(points))) * (weights * omega[:, None])[..., None]
        pull = owned.reshape(-1, len(points)).T @ errors.reshape(-1, points.shape[1])
        points = points - 1.5 * pull / (omega @ owned.sum(axis=(0, 2)) + 1e-9)[:, None]
    return points


def _of(transform: Transform, channels: list[int]) -> Transform:
    return replace(transform, states=transform.states[:, :, channels])


def _pair_lags_s(pair: Transform, count: int, reach_s: float) -> Floats:
    step_s = 0.25 / pair.hz.max()
    steps = int(np.ceil(reach_s / step_s))
    coarse = step_s * np.arange(-steps, steps + 1)
    best = coarse[maxima(pair.envelope(_points(coarse)))[: count + 1]]
    fine = np.unique(np.round(best[:, None] / step_s * _FINE) + np.arange(-3 * _FINE, 3 * _FINE + 1)) * step_s / _FINE
    return np.asarray(fine[ratios.cover(pair.by_state(_points(fine)), count)])


def _points(lags_s: Floats) -> Floats:
    return np.column_stack([np.zeros(len(lags_s)), lags_s])

"""Telling talkers from spare outputs.

A spare output holds noise, which is steady, or a talker's reverberation, which that talker's own frames predict.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import uniform_filter1d

from roomears.dsp import iva
from roomears.dsp.algebra import TINY, correlate, multiply, regress
from roomears.dsp.cells import delayed, lane_means, powers
from roomears.dsp.denoise import noise_floor
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import SHORT, Stft
from roomears.dsp.tiles import COMPLEX, analyse
from roomears.dsp.units import RATE, Floats

if TYPE_CHECKING:  # it brings in scipy.optimize, which would slow a node's start
    from roomears.dsp.demixer import Demixer

_LAGS = (-1, 0, 1, 2, 3)
_MOST_LAGS = 16  # of short frames, to span a room's reverberation
_SYLLABLES_S = 1.0  # a level that changes more slowly than this may be a fan that turns
_SPEECH_HZ = (100, 7600)
_LEAST_LIVELINESS = 0.06
_OVERFIT = 10.0  # with few frames for each input, IVA can make noise look lively
_STEADY = 0.02
_LEAST_SHARE = 0.007
_NOISE_OVER_FLOOR = 1.8
_PASSING_FRAMES = 10
_CHANCE_COHERENCE = 0.2
_SWAY_WEIGHT = 1.5


def talkers(demixer: "Demixer", least_novelty: float, wanted: int | None = None) -> list[int]:
    """The outputs that are talkers, strongest first. With `wanted`, the likeliest that many."""
    speech = speech_tiles(demixer.outputs)
    shares = demixer.shares()
    outputs = np.ascontiguousarray(demixer.outputs[speech])
    loudness = powers(demixer.mixing()[speech])[:, shares.argmax(axis=1), range(len(shares))]
    frames_per_input = outputs.shape[2] / demixer.inputs.shape[1]
    least_lively = max(_LEAST_LIVELINESS, _OVERFIT / frames_per_input**2)
    kept: list[int] = []
    spare: dict[int, float] = {}
    for n in np.argsort(-shares.max(axis=1)).tolist():
        output, others = np.take(outputs, [n], axis=1), np.take(outputs, kept, axis=1)
        new, left = novelty(output, others, loudness[:, n], _lags(demixer.stft, others)) if kept else (1.0, output)
        weight, lively = shares[n].max() * new, _liveliness(left)[0]
        is_lively = lively > least_lively and _liveliness(left, demixer.stft)[0] > least_lively / 2
        if new > least_novelty and is_lively and weight > _LEAST_SHARE:
            kept.append(n)
        else:
            spare[n] = weight * min(lively, 1)
    return kept if wanted is None else (kept + sorted(spare, key=lambda n: -spare[n]))[:wanted]


def is_steady(audio: Floats) -> bool:
    """Whether every channel holds only steady noise."""
    spectra = analyse(SHORT, audio)
    return bool(_liveliness(np.ascontiguousarray(spectra[speech_tiles(spectra)]), SHORT).max() < _STEADY)


def speech_tiles(spectra: Floats) -> slice:
    first, last = (2 * hz * len(spectra) // RATE for hz in _SPEECH_HZ)
    return slice(max(first, 1), last, max(len(spectra) // 80, 1))


def _lags(stft: Stft, others: Floats) -> tuple[int, ...]:
    """A second of sound has short frames. They need more lags, as far as there are frames to fit them."""
    affordable = min(others.shape[2] // max(2 * others.shape[1], 1), _MOST_LAGS)
    return tuple(range(-2, affordable - 2)) if stft.frame <= SHORT.frame and affordable > len(_LAGS) else _LAGS


def _liveliness(spectra: Floats, stft: Stft | None = None) -> Floats:
    """How far a channel's level swings, in its lower or upper bins: log2 of arithmetic over geometric mean.

    Given their STFT, only swings as quick as syllables count.
    """
    levels = np.array([half.mean(axis=0) for half in np.array_split(iva.envelopes(spectra), 2)])
    levels = levels[..., levels.max(axis=(0, 1)) > 1e-6][..., 2:-2]  # the ends fade; digital silence hides the noise
    if not levels.size:
        return np.zeros(spectra.shape[1])
    if stft:
        slow = uniform_filter1d(np.log(levels + 1e-6), round(_SYLLABLES_S * RATE / stft.hop), mode="nearest")
        levels = levels / np.exp(slow)
    swing = -np.log2((levels + TINY) / (levels.mean(axis=2, keepdims=True) + TINY) + 1e-3).mean(axis=2)
    return np.asarray(swing.max(axis=0))


def novelty(output: Floats, others: Floats, loudness: Floats, lags: tuple[int, ...] = _LAGS) -> tuple[float, Floats]:
    """The part of the output's power above its noise that the others cannot predict, and what they leave of it."""
    regressors = delayed(others, lags)
    left = output - multiply(regress(output, regressors), regressors)
    power = powers(output)
    noise = _NOISE_OVER_FLOOR * noise_floor(lane_means(power))[:, :, 0]
    by_chance = min(regressors.shape[1] / regressors.shape[2], 0.8)
    before, after = (
        (np.maximum(level.mean(axis=2) - noise, 0)[:, 0] * loudness).sum()
        for level in (power, powers(left) / (1 - by_chance))
    )
    swaying = max(_passing_coherence(output, others[:, n], loudness) for n in range(others.shape[1]))
    return float(after / (before + TINY) - _SWAY_WEIGHT * max(swaying - _CHANCE_COHERENCE, 0)), left


def _passing_coherence(output: Floats, other: Floats, loudness: Floats) -> float:
    """The part of the output that the other predicts with a gain that changes every few frames, as a head moves."""
    tiles, frames = len(output), output.shape[2] // _PASSING_FRAMES * _PASSING_FRAMES
    if not frames:
        return 0.0
    a, b = (own[..., :frames, :].reshape(-1, 1, _PASSING_FRAMES, COMPLEX) for own in (output, other))
    predicted = powers(correlate(a, b))[:, 0, 0] / (powers(b).sum(axis=2)[:, 0] / _PASSING_FRAMES + TINY)
    return float((predicted.reshape(tiles, -1, WIDTH).mean(axis=1) * loudness).sum() / (loudness.sum() + TINY))

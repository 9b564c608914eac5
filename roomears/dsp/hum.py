"""Finding mains hum in audio (channel, sample), and subtracting it.

Notches would take the speech with them, and ring for longer than any room. So the hum is modelled: steady harmonics
of one phase that wanders, fitted to the moments at which each harmonic is clear of speech.
"""

from dataclasses import dataclass

import numpy as np

from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Complexes, Floats

MAINS_HZ = (50, 60)
LEAST_SAMPLES = RATE

_FRAME = RATE // 10  # whole periods of both, so that every harmonic has its own bin
_HOP = _FRAME // 2
_BIN_HZ = RATE // _FRAME
_HIGHEST_HZ = 3000
_PROMINENT = 5.0
_OFF_HZ = np.arange(-0.5, 0.5, 0.005)
_WANDER_S = 0.7
_STEADY_S = 6.0
_PASSES = 4


def find(audio: Floats) -> tuple[int, Floats]:
    """The likelier of the mains' frequencies, and the power of its hum in each channel."""
    spectra = Stft(_FRAME, _FRAME).whole_frames(audio)[: _HIGHEST_HZ // _BIN_HZ + 3]
    floors = np.quantile(abs(spectra), 0.3, axis=2) ** 2 * 8 / _FRAME**2
    powers = {}
    for hz in MAINS_HZ:
        bins = _orders(hz) * hz // _BIN_HZ
        beside = np.maximum(floors[bins - 2], floors[bins + 2])
        are_lines = floors[bins] > _PROMINENT * beside
        is_sure = (are_lines.sum(axis=0) > 2) | (floors[bins] > _PROMINENT**2 * beside)[:3].any(axis=0)
        powers[hz] = ((floors[bins] - beside) * are_lines).sum(axis=0) * is_sure
    likelier = max(powers, key=lambda hz: powers[hz].sum())
    return likelier, powers[likelier]


@dataclass(frozen=True)
class Hum:
    """At the samples `knots`: the fundamental's phase in cycles, and the `amplitudes` (harmonic, channel, knot)."""

    knots: Floats
    cycles: Floats
    orders: np.ndarray
    amplitudes: Complexes

    def sound(self, start: int, stop: int) -> Floats:
        """Before the first knot and after the last, it goes on at the pitch that it had there."""
        at, reach = np.arange(start, stop), min(len(self.knots) - 1, 20)
        cycles = np.interp(at, self.knots, self.cycles)
        for end, inner, beyond in ((0, reach, np.minimum), (-1, -1 - reach, np.maximum)):
            pitch = (self.cycles[end] - self.cycles[inner]) / (self.knots[end] - self.knots[inner])
            cycles += pitch * beyond(at - self.knots[end], 0)
        sound = np.zeros((self.amplitudes.shape[1], len(at)), np.float32)
        for first in range(0, len(at), _FRAME):
            piece = slice(first, first + _FRAME)
            angles = (2 * np.pi * (cycles[piece] % 1) * self.orders[:, None]).astype(np.float32)
            amplitudes = self.amplitudes[:, :, abs(self.knots - at[first] - _HOP).argmin()].T
            sound[:, piece] = amplitudes.real @ np.cos(angles) - amplitudes.imag @ np.sin(angles)
        return sound


def removed(audio: Floats, hz: int) -> Floats:
    """Audio that is too short for a fit keeps its hum."""
    return audio if audio.shape[1] < LEAST_SAMPLES else audio - fit(audio, hz).sound(0, audio.shape[1])


def fit(audio: Floats, hz: int) -> Hum:
    """The hum in at least `LEAST_SAMPLES`."""
    orders = _orders(hz)
    lines = Stft(_FRAME, _HOP).whole_frames(audio)[orders * hz // _BIN_HZ] * (4 / _FRAME)
    starts = np.arange(lines.shape[2]) * _HOP
    time_s = (starts + _FRAME / 2) / RATE
    lines = lines * _turns(-orders, hz * starts / RATE)
    wander, steady = (np.exp(-0.5 * ((time_s[:, None] - time_s) / span_s) ** 2) for span_s in (_WANDER_S, _STEADY_S))
    weights = _weights(lines)
    drift = _off_hz(lines, weights, orders, time_s) * time_s
    for number in range(_PASSES + 1):
        level = lines * _turns(-orders, drift)
        certainty = weights @ steady
        amplitudes = (level * weights) @ steady / certainty
        weights = _weights(level - amplitudes)
        if number < _PASSES:
            drift = _smoothed(drift, *_slips(level, amplitudes, weights, orders), wander, time_s)
    clearness = (abs(amplitudes) ** 2 * certainty).mean(axis=1, keepdims=True)
    amplitudes *= np.maximum(1 - 6 / (clearness + 1e-9), 0)  # what is hardly above its own error is speech
    heard = amplitudes.any(axis=(1, 2))
    return Hum(time_s * RATE, hz * time_s + drift, orders[heard], amplitudes[heard].astype(np.complex64))


def _orders(hz: int) -> np.ndarray:
    return np.arange(1, _HIGHEST_HZ // hz + 1)


def _turns(orders: np.ndarray, cycles: Floats) -> Complexes:
    return np.asarray(np.exp(2j * np.pi * orders[:, None, None] * cycles))


def _weights(rest: Complexes) -> Floats:
    """(harmonic, 1, frame): one over the power of all that is not hum."""
    power = np.mean(abs(rest) ** 2, axis=1, keepdims=True)
    power = (power + np.roll(power, 1, axis=2) / 2 + np.roll(power, -1, axis=2) / 2) / 2
    return np.asarray(1 / (power + np.quantile(power, 0.1, axis=2, keepdims=True) + 1e-6 * power.mean() + 1e-30))


def _off_hz(lines: Complexes, weights: Floats, orders: np.ndarray, time_s: Floats) -> float:
    """How far the mains are from their frequency, on the whole, by the low harmonics."""
    fits = np.zeros(len(_OFF_HZ))
    for order, own, weight in zip(orders[:6], lines, weights, strict=False):
        sums = (own * weight) @ np.exp(-2j * np.pi * order * time_s[:, None] * _OFF_HZ)
        fits += (abs(sums) ** 2).sum(axis=0) / weight.sum()
    return float(_OFF_HZ[fits.argmax()])


def _slips(level: Complexes, amplitudes: Complexes, weights: Floats, orders: np.ndarray) -> tuple[Floats, Floats]:
    """By how many cycles each frame is ahead of the model, and how sure that is."""
    orders = orders[:, None, None]
    sureness = (weights * orders**2 * abs(amplitudes) ** 2).sum(axis=(0, 1)) + 1e-9
    return (weights * orders * (level * amplitudes.conj()).imag).sum(axis=(0, 1)) / sureness / (2 * np.pi), sureness


def _smoothed(drift: Floats, slips: Floats, sureness: Floats, near: Floats, time_s: Floats) -> Floats:
    """A line through each frame's neighbours."""
    weights, apart_s, values = near * sureness, time_s - time_s[:, None], drift + slips
    count, first, second = ((weights * apart_s**power).sum(axis=1) for power in range(3))
    return np.asarray(
        (second * (weights @ values) - first * ((weights * apart_s) @ values)) / (count * second - first**2)
    )

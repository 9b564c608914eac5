"""A stand-in for music: chords, a bass, a tune and drums, spread between two channels."""

from functools import cache

import numpy as np

from roomears.dsp.units import RATE, Floats

MUSIC = "music"

_BEAT = round(0.48 * RATE)
_BARS = 16
_CHORDS = ((0, 4, 7), (-3, 0, 4), (-7, -3, 0), (-5, -1, 2))  # semitones from middle C
_SCALE = (0, 2, 4, 7, 9, 12, 14, 16)
_MIDDLE_C_HZ = 261.63


@cache
def music() -> Floats:
    """(2, sample): half a minute that loops without a seam. It is always the same."""
    rng, piece = np.random.default_rng(0), np.zeros((2, 4 * _BARS * _BEAT))

    def play(beat: float, sound: Floats, rightwards: float) -> None:
        at = (round(beat * _BEAT) + np.arange(len(sound))) % piece.shape[1]
        piece[:, at] += np.sqrt([[1 - rightwards], [rightwards]]) * rng.uniform(0.7, 1) * sound

    for beat in range(4 * _BARS):
        chord = _CHORDS[beat // 4 % len(_CHORDS)]
        play(beat, _note(chord[0] - 12, 0.25), 0.5)
        play(beat, _drum(rng, 0.05, 0.8) if beat % 2 else _note(-24, 0.06), 0.45)
        for semitones in chord if beat % 2 == 0 else ():
            play(beat, 0.5 * _note(semitones, 0.6), 0.2)
        for half in (0, 0.5):
            play(beat + half, 0.7 * _note(12 + int(rng.choice(_SCALE)), 0.15), 0.8)
            play(beat + half, 0.25 * np.diff(_drum(rng, 0.02, 1)), 0.65)
    return piece.astype(np.float32)


def _note(semitones: int, decay_s: float) -> Floats:
    """Plucked: the higher a partial, the sooner it dies."""
    hz, times_s = _MIDDLE_C_HZ * 2 ** (semitones / 12), np.arange(round(5 * decay_s * RATE)) / RATE
    partials = np.arange(1, min(int(0.45 * RATE / hz), 10) + 1)[:, None]
    ringing = np.sin(2 * np.pi * hz * partials * times_s) * np.exp(-times_s * partials**0.5 / decay_s) / partials
    return np.asarray(ringing.sum(axis=0) * np.minimum(times_s / 0.004, 1))


def _drum(rng: np.random.Generator, decay_s: float, level: float) -> Floats:
    times_s = np.arange(round(6 * decay_s * RATE)) / RATE
    return np.asarray(level * rng.standard_normal(len(times_s)) * np.exp(-times_s / decay_s))

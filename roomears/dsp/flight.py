"""When a talker's direct sound reaches each microphone of several arrays, on one timeline.

Their track stands in for what they said. Heads sway by more than a wavelength, so each half second is lined up on its
own before they are added. The other arrays' beams then give a reference with few echoes, against which the direct
path stands out at every microphone.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from roomears.dsp import gsct
from roomears.dsp.algebra import TINY, correlate
from roomears.dsp.cells import phases, powers, scaled, shares
from roomears.dsp.compiled import each
from roomears.dsp.stft import Stft
from roomears.dsp.tiles import analyse_whole, untile
from roomears.dsp.units import RATE, Complexes, Floats, Integers

_STFT = Stft(1024, 256)
_PIECE = 32 * _STFT.hop
_LEAD = 2 * _STFT.frame - _STFT.hop  # so that a piece's first frames know what came before
_HZ = _STFT.hz[:-1].astype(np.float32)
_BAND = ((_HZ > 300) & (_HZ < 7500)).astype(np.float32)
_STEPS = 2  # to a sample
_LAGS = np.arange(-500 * _STEPS, 500 * _STEPS)
_SWAY = np.arange(-6, 7)  # steps of a centimetre
_NEARLY_AS_HIGH, _MOST_EARLIER = 0.8, 200 * _STEPS  # an echo may outdo the direct path, but never comes before it
_MOST_SAY = 0.4


class Flight(NamedTuple):
    """By array: when the sound arrives; how far that peak outdoes the next; how much it swayed; and how coherent the
    direct path is, from 0 to 1. `delays_s` is by microphone, after its array's arrival."""

    arrivals_s: Floats
    margins: Floats
    sways_s: Floats
    coherences: Floats
    delays_s: Floats


def crossed(tracks: Floats, audio: Floats) -> Complexes:
    """(track, piece, microphone, bin): each microphone's phase against the track's, summed over the track's onsets."""

    def piece(start: int) -> Complexes:
        span = slice(start, start + _LEAD + _PIECE)
        voices = analyse_whole(_STFT, tracks[:, span])
        weights = np.square(shares(voices) * gsct.onsets(_STFT, powers(voices), 1.0))
        weights[:, :, :4] = 0
        return untile(correlate(scaled(phases(voices), weights), phases(analyse_whole(_STFT, audio[:, span]))))

    pieces = each(piece, range(0, audio.shape[1] - _LEAD - _PIECE // 2, _PIECE))
    return np.reshape(pieces, (-1, len(_HZ), len(tracks), len(audio))).conj().transpose(2, 0, 3, 1)


def follow(pieces: Complexes, array_of_mic: Integers, steering_s: Floats) -> Flight | None:
    """From one track's `crossed`, and each microphone's rough delay within its array. None if it holds no onsets."""
    sizes = np.abs(pieces)
    loudness = (np.sqrt(sizes) * _BAND).mean(axis=(1, 2))
    if not (used := loudness > 0.3 * loudness.max(initial=TINY)).any():
        return None
    pieces = pieces[used] / np.sqrt(sizes[used] + np.float32(1e-8)) * (_BAND * _advance(steering_s))
    means = (array_of_mic == np.unique(array_of_mic)[:, None]).astype(np.float32)
    means /= means.sum(axis=1, keepdims=True)
    beams = means @ pieces
    reference = np.ones_like(beams)
    for is_last in (False, True):
        responses = _responses(beams * reference.conj(), _STEPS, _LAGS)
        tops, margins = _direct_paths(responses, is_last)
        near = np.take_along_axis(responses, (tops[:, None] + _SWAY)[None], axis=-1) * np.exp(-((_SWAY / 8.5) ** 2))
        places, heights = _peaks(near)
        lags_s = (_LAGS[tops] + _SWAY[0] + places) / (_STEPS * RATE)
        says = np.clip(heights.mean(axis=0) / (np.abs(beams).mean(axis=(0, 2)) + TINY), 0, _MOST_SAY)[:, None]
        reference = _of_the_others(beams * (turns := _advance(lags_s)) * says)
    weights = np.maximum(heights, TINY)
    arrivals_s = np.average(lags_s, axis=0, weights=weights)
    sways_s = np.sqrt(np.average(np.square(lags_s - arrivals_s), axis=0, weights=weights))
    tilt = _BAND * np.sqrt(_HZ / _HZ[-1])
    whole = _unit((pieces * turns[:, array_of_mic]).sum(axis=0)) * tilt
    places, heights = _peaks(
        _responses(whole * _of_the_others(means @ whole * says)[array_of_mic].conj(), 8, np.arange(-10, 11))
    )
    return Flight(arrivals_s, margins, sways_s, means @ heights / tilt.mean(), steering_s + (places - 10) / (8 * RATE))


def _direct_paths(responses: Floats, earliest: bool) -> tuple[Integers, Floats]:
    """For each array, the index of the lag at which the pieces agree, and how far that outdoes any other."""
    scores = np.sqrt(np.square(maximum_filter1d(np.maximum(responses, 0), 5, axis=-1)).sum(axis=0))
    scores = uniform_filter1d(scores - np.median(scores, axis=1, keepdims=True), 3, axis=-1)
    tops, lags = scores.argmax(axis=1), np.arange(len(_LAGS))
    if earliest:
        high = (scores > _NEARLY_AS_HIGH * scores.max(axis=1, keepdims=True)) & (lags > tops[:, None] - _MOST_EARLIER)
        after = lags - high.argmax(axis=1)[:, None]
        tops = np.where((after >= 0) & (after < 8), scores, -np.inf).argmax(axis=1)
    tops = tops.clip(-_SWAY[0], len(_LAGS) - len(_SWAY))
    rivals = np.where(abs(lags - tops[:, None]) > 10, scores, 0).max(axis=1)
    return tops, scores[np.arange(len(tops)), tops] / (rivals + TINY)


def _responses(spectra: Complexes, steps: int, lags: Integers) -> Floats:
    return np.asarray(fft.irfft(spectra, _STFT.frame * steps)[..., lags] * steps)


def _peaks(values: Floats) -> tuple[Floats, Floats]:
    """Along the last axis: where the highest is, between the samples, and how high."""
    at = values[..., 1:-1].argmax(axis=-1)[..., None]
    before, top, after = (np.take_along_axis(values, at + step, axis=-1)[..., 0] for step in range(3))
    return at[..., 0] + 1 + np.clip((after - before) / (2 * np.maximum(2 * top - before - after, TINY)), -1, 1), top


def _of_the_others(beams: Complexes) -> Complexes:
    """For each array, the phase of all other arrays' beams together."""
    return _unit(beams.sum(axis=-2, keepdims=True) - beams)


def _unit(values: Complexes) -> Complexes:
    return np.asarray(values / (np.abs(values) + np.float32(TINY)))


def _advance(by_s: Floats) -> Complexes:
    phase = np.float32(2 * np.pi) * _HZ * by_s[..., None].astype(np.float32)
    return np.asarray(np.cos(phase) + np.complex64(1j) * np.sin(phase))

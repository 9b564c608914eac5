"""Telling what is left of a loudspeaker from a talker.

What a canceller leaves has not the reference's waveform, and nor has a loudspeaker's distortion. But both rise and
fall with the reference, harmonic by harmonic. Where the reference is missing, only the place tells.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from roomears.dsp.activity import speech_power
from roomears.dsp.algebra import TINY, adjoint, correlate, diagonal, multiply, solve
from roomears.dsp.stft import SHORT
from roomears.dsp.tiles import analyse
from roomears.dsp.units import RATE, Flags, Floats

_SILENT_POWER = 1e-7  # -70 dB from full scale: no more than a loopback's own hiss
_BAND_HZ = 150, 4000
_SYLLABLES = round(0.6 * RATE / SHORT.hop)  # frames. Slower changes are turns, which two sounds may well share
_RINGING = round(0.25 * RATE / SHORT.hop)
_FOLLOWS, _CHANCE_IN_A_SECOND = 0.33, 0.55
_FAINT_DB = -24.0, -12.0
_LOAD = 1e-3


def is_playing(block: Floats) -> bool:
    """Whether any channel of a piece of a reference holds more than silence."""
    with np.errstate(all="ignore"):
        return bool(block.any() and (np.nan_to_num(block).var(axis=1) > _SILENT_POWER).any())


def are_played(tracks: Floats, echoes: Floats, reference: Floats, lenience: float = 1.0) -> Flags:
    """Which tracks are of a loudspeaker. `echoes` are what was cancelled at each one's microphone.

    The fainter a track is beside that, the less it has to follow the reference. So it is with a `lenience` under one.
    """
    by_chance = lenience * max(_FOLLOWS, _CHANCE_IN_A_SECOND / (tracks.shape[1] / RATE) ** 0.5)
    return np.asarray(following(tracks, reference) > np.interp(level_db(tracks, echoes), _FAINT_DB, [0, by_chance]))


def level_db(tracks: Floats, echoes: Floats) -> Floats:
    """Each track's level over its echo's, while the track sounds."""
    own, echo = (speech_power(analyse(SHORT, rows)).astype(float) for rows in (tracks, echoes))
    peaks = [maximum_filter1d(power, 2 * _RINGING + 1, axis=1, origin=_RINGING - 1) for power in (own, echo)]
    return np.asarray(
        10 * np.log10(((own * peaks[0]).sum(axis=1) + TINY**2) / ((own * peaks[1]).sum(axis=1) + TINY**2))
    )


def following(tracks: Floats, reference: Floats) -> Floats:
    """How closely each track's spectrogram follows the reference's: a correlation, at the best channel and delay.

    Both end together. The delay may be as much as the reference is longer.
    """
    heard, played = _swings(tracks), _swings(reference[:, (reference.shape[1] - tracks.shape[1]) % SHORT.hop :])
    weights = np.sqrt(np.linalg.norm(heard, axis=2, keepdims=True))  # the track's loud bins count for more
    heard *= weights / (weights**2 * weights.sum(axis=1, keepdims=True) + TINY)
    played /= np.linalg.norm(played, axis=2, keepdims=True) + TINY
    frames = heard.shape[2]
    by_delay = [
        heard.reshape(len(heard), -1) @ played[..., first : first + frames].reshape(len(played), -1).T
        for first in range(played.shape[2] - frames + 1)
    ]
    return np.asarray(np.max(by_delay, axis=(0, 2)))


def _swings(audio: Floats) -> Floats:
    """(channel, bin, frame): the magnitudes' quick changes."""
    sizes = abs(SHORT.forward(audio)[_band(SHORT.frame)]).swapaxes(0, 1)
    return np.ascontiguousarray(sizes - uniform_filter1d(sizes, _SYLLABLES, axis=2))


def _band(frame: int) -> slice:
    return slice(*(hz * frame // RATE for hz in _BAND_HZ))


def kinship(spectra: Floats, outputs: Floats, echo: Floats) -> Floats:
    """The part of an echo that reaches the microphones as each output does, once all directions are made as loud."""
    echoes = correlate(echo, echo)
    everything, towards = correlate(spectra, spectra) + echoes, correlate(spectra, outputs)
    beams = solve(everything, towards, _LOAD)
    passed, whole = (diagonal(multiply(adjoint(beams), own)) for own in (multiply(echoes, beams), towards))
    return np.asarray(
        (passed / (whole + TINY)).sum(axis=(0, 2)) / (diagonal(solve(everything, echoes, _LOAD)).sum() + TINY)
    )

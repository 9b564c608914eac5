"""When each track holds its own talker's speech: the start and end point detector of Nesta (2010), 9.4.5.

As printed it compares two tracks sample by sample, and has no floor, so it takes the loudest noise for speech. Here it
compares any number cell by cell, and a frame must also be loud enough. docs/transcripts.md has the figures.
"""

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter1d

from roomears.dsp.algebra import TINY
from roomears.dsp.cells import powers
from roomears.dsp.stft import SHORT
from roomears.dsp.tiles import analyse
from roomears.dsp.units import RATE, Flags, Floats

FRAME_S = SHORT.hop / RATE

_SPEECH = (1, 40)  # tiles of the short STFT
_BELOW_LOUD_DB, _BELOW_LOUD_NOW_DB = 26, 18
_BELOW_OTHERS_DB = 17
_ABOVE_QUIET_DB = 5
_ABOVE_LEAKS_DB = 6
_MEMORY = 0.7 ** np.arange(16)  # gamma, for frames of the short STFT
LONGEST_PAUSE_S = 1.2
_SHORTEST_TURN_S = 0.2


def speaking(tracks: Floats) -> Flags:
    """(track, frame) of the short STFT: loud enough, and no other track's leak."""
    spectra = analyse(SHORT, tracks)
    return loud_enough(speech_power(spectra)) & _above_leaks(spectra)


def loud_enough(power: Floats) -> Flags:
    """(track, frame): near the track's loud level, above its steady noise, and not far below another track."""
    level_db = 10 * np.log10(power + TINY)
    sustained_db = 10 * np.log10(np.maximum(uniform_filter1d(power, 15, axis=1), TINY))
    quiet_db = np.quantile(level_db, 0.03, axis=1, keepdims=True)
    loud_db = sustained_db.max(axis=1, keepdims=True)
    return np.asarray(
        (level_db > loud_db - _BELOW_LOUD_DB)
        & (level_db > np.minimum(quiet_db + _ABOVE_QUIET_DB, (quiet_db + loud_db) / 2))
        & (level_db > sustained_db.max(axis=0) - _BELOW_OTHERS_DB)
    )


def _above_leaks(spectra: Floats) -> Flags:
    """A track's noise is its power in the cells where another is louder.

    The loudest track always passes, or a voice that two tracks share would be in neither.
    """
    cells = powers(spectra[speech_band(spectra)])
    is_beaten = cells < cells.max(axis=1, keepdims=True)  # 1 - a, (9.4)
    energy, noise = (  # (9.2) and (9.3)
        convolve1d(own.sum(axis=0).sum(axis=-1), _MEMORY, mode="constant", origin=-len(_MEMORY) // 2)
        for own in (cells, cells * is_beaten)
    )
    return np.asarray((energy > noise * 10 ** (_ABOVE_LEAKS_DB / 10)) | (energy >= energy.max(axis=0)))


def speech_band(tiled: Floats) -> slice:
    """The tiles from 125 Hz to 5 kHz, in any STFT."""
    return slice(*(edge * len(tiled) // 64 for edge in _SPEECH))


def speech_power(spectra: Floats) -> Floats:
    """(track, frame): the power in that band."""
    return np.asarray(powers(spectra[speech_band(spectra)]).sum(axis=0).sum(axis=-1))


def speaking_now(spectra: Floats, loud: Floats) -> Flags:
    """`speaking` for a few frames of tracks whose noise has been turned down, given each one's `loud` power."""
    power = speech_power(spectra)
    return np.asarray(
        (power > loud[:, None] * 10 ** (-_BELOW_LOUD_NOW_DB / 10))
        & (power > power.max(axis=0) * 10 ** (-_BELOW_OTHERS_DB / 10))
        & _above_leaks(spectra)
    )


def runs(flags: Flags, start_s: float = 0.0, frame_s: float = FRAME_S) -> list[tuple[float, float]]:
    """When each stretch of flagged frames starts and ends, in seconds."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [(first, last) for first, last in (start_s + (edges - 0.5) * frame_s).tolist()]


def turns(stretches: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The stretches, joined across the pauses within a turn, and without clicks."""
    joined: list[tuple[float, float]] = []
    for start, end in stretches:
        if joined and start - joined[-1][1] < LONGEST_PAUSE_S:
            start = joined.pop()[0]
        joined.append((start, end))
    return [(start, end) for start, end in joined if end - start >= _SHORTEST_TURN_S]

"""Whether a pair of microphones heard two talkers, when there is too little sound to tell from the outputs alone."""

import numpy as np
from scipy import fft

from roomears.dsp import gsct
from roomears.dsp.algebra import TINY
from roomears.dsp.cells import powers, shares
from roomears.dsp.denoise import noise_floor
from roomears.dsp.stft import BRIEF
from roomears.dsp.tiles import analyse, untile, untile_real
from roomears.dsp.units import Floats

_LOWEST_BIN = 16  # 1 kHz: below it, all directions look alike
_LAGS = 8 * BRIEF.frame
_ABOVE_NOISE = 100
_LEAST_SHARE = 0.07
_LEAST_COHERENCE = 0.6
_LEAST_MARGIN = 0.35


def hears_two(audio: Floats, tracks: Floats) -> bool:
    """Each of two tracks must own some onsets, which cohere at one delay and not at the other's.

    This is the state coherence transform (Nesta, 2010, chapter 5) of the cells themselves. An output that holds only
    a talker's echoes has few onsets, and they come from that talker or from everywhere.
    """
    spectra = analyse(BRIEF, audio)
    power = powers(spectra)[:, :1]
    onsets = gsct.onsets(BRIEF, power, 1.0) * (power > _ABOVE_NOISE * noise_floor(power, 0.1))
    weights = untile_real(shares(analyse(BRIEF, tracks)) * onsets) ** 2
    weights[:_LOWEST_BIN] = 0
    first, second = untile(spectra).swapaxes(0, 1)
    ratios, totals = np.exp(1j * np.angle(first * second.conj())), weights.sum(axis=(0, 2)) + TINY
    coherence = fft.irfft(np.einsum("fnt,ft->nf", weights, ratios), _LAGS) * (_LAGS / 2) / totals[:, None]
    at_peaks = coherence[:, coherence.argmax(axis=1)]
    own, others = at_peaks.diagonal(), at_peaks[:, ::-1].diagonal()
    return bool(
        totals.min() > _LEAST_SHARE * totals.sum()
        and own.min() > _LEAST_COHERENCE
        and (own - others).min() > _LEAST_MARGIN
    )

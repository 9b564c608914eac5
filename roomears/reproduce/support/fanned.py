"""Many sources in a fan before a row of microphones, and how well they are located."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from roomears.bss import gcc, gsct, sct
from roomears.bss.rr_ica import rr_ica
from roomears.dsp.tdoas import maxima
from roomears.dsp.units import RATE, SOUND_SPEED, Complexes, Floats
from roomears.reproduce.support import ringed, rooms
from roomears.reproduce.trials import Trials
from roomears.sim.music import music

WITHIN_DEG = 4.0
AZIMUTHS_DEG = np.arange(0, 180.1, 0.5)


def row(*offsets_m: float) -> Floats:
    return rooms.row(ringed.CENTRE, offsets_m)


def places(count: int, apart_deg: float, seed: int) -> Floats:
    """About that far apart, and about broadside."""
    random = np.random.default_rng(seed)
    even_deg = 90 + apart_deg * (np.arange(count) - (count - 1) / 2)
    return ringed.ring(even_deg + random.uniform(-2, 2, count) + random.uniform(-8, 8))


def sounds(trials: Trials, count: int, seconds: float, seed: int) -> Floats:
    """Up to six talkers, and then music."""
    speech = trials.speech(min(count, 6), seconds, seed)
    if count == len(speech):
        return speech
    tune = music()[0, : speech.shape[1]]
    return np.random.default_rng(seed).permutation(np.vstack([speech, tune / tune.std()]))


def mixings(spectra: Complexes, block_s: float) -> Complexes:
    hop = (len(spectra) - 1) // 2
    return sct.block_mixings(spectra, int(np.ceil(block_s * RATE / hop)), rr_ica)


def errors_deg(found_s: Floats, true_s: Floats, mics: Floats) -> Floats:
    """(true source, result), of TDOAs (source, channel): the largest error of direction in any pair with the first."""
    reach_s = np.linalg.norm(mics[1:] - mics[0], axis=1) / SOUND_SPEED
    found, true = (np.degrees(np.arcsin(np.clip(own[:, 1:] / reach_s, -1, 1))) for own in (found_s, true_s))
    return np.asarray(np.abs(true[:, None] - found).max(axis=2))


def located(found_s: Floats, true_s: Floats, mics: Floats) -> float:
    """In percent of the sources."""
    near = errors_deg(found_s, true_s, mics) <= WITHIN_DEG
    return float(100 * near[linear_sum_assignment(near, maximize=True)].sum() / len(true_s))


def by_gcc(spectra: Complexes, hz: Floats, mics: Floats, count: int) -> Floats:
    """The TDOAs of the directions at which GCC-PHAT, summed over the pairs, has its highest peaks."""
    points = around(mics, AZIMUTHS_DEG)
    total = sum(
        gcc.phat(spectra, hz, points[:, second] - points[:, first], pair=(first, second)).mean(axis=0)
        for first, second in gsct.pairs_within([len(mics)])
    )
    return around(mics, AZIMUTHS_DEG[maxima(np.asarray(total))[:count]])


def around(mics: Floats, azimuths_deg: ArrayLike) -> Floats:
    """The TDOAs of points at the sources' distance."""
    return gsct.at_points(mics, ringed.ring(azimuths_deg))

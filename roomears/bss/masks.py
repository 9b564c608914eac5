"""Separating more sources than microphones by time-frequency masks (Nesta, 2010, section 5.5.3).

`spectra` are (bin, channel, frame), and masks (bin, source, frame). `mixing` (bin, channel, source) says how each
source reaches the microphones, and only its phases count: `sct.ideal_mixing(tdoas_s, hz)`, or ICA's once it is in
order. `pairs` (pair, 2) are the channels that are compared, by default all; see `gsct.pairs_within`.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from roomears.bss import _states, checks
from roomears.dsp import ratios
from roomears.dsp.coherence import in_whole_tiles, states_of
from roomears.dsp.masks import winners
from roomears.dsp.tiles import tile, untile_real
from roomears.dsp.units import Complexes, Floats


def binary(spectra: ArrayLike, mixing: ArrayLike, *, pairs: ArrayLike | None = None) -> Floats:
    """Each cell goes whole to the source whose phase ratios lie nearest to its own: (5.71) and (5.72)."""
    tiled, bins = _mean_squares(spectra, mixing, pairs)
    return untile_real(winners(-tiled))[:bins]


def soft(spectra: ArrayLike, mixing: ArrayLike, *, width: float = 0.5, pairs: ArrayLike | None = None) -> Floats:
    """Each cell is shared out by a Gaussian of that distance. It leaves fewer artefacts, and more of the others.

    `width` is the Gaussian's, in radians of phase in each pair. Towards zero, the masks become `binary`.
    """
    width = checks.number(width, "width", 1e-3, 1e3)
    tiled, bins = _mean_squares(spectra, mixing, pairs)
    return np.asarray(softmax(untile_real(tiled)[:bins] / np.float32(-2 * width**2), axis=1))


def apply(masks: ArrayLike, spectra: ArrayLike, channel: int = 0) -> Complexes:
    """The separated spectra (bin, source, frame): each source as this channel hears it."""
    found = checks.spectra(spectra)
    gains = checks.weights(masks, "masks", bin=len(found), frame=found.shape[2])
    return np.asarray(gains * found[:, checks.whole(channel, "channel", 0, found.shape[1] - 1), None])


def _mean_squares(spectra: ArrayLike, mixing: ArrayLike, pairs: ArrayLike | None) -> tuple[Floats, int]:
    """The tiled squared distance, as a mean over the pairs, and the number of bins."""
    found = checks.spectra(spectra)
    bins, channels, _ = found.shape
    columns = _states.blocks(checks.mixing(mixing, bin=bins, channel=channels))[0]
    cells, sources = (tile(in_whole_tiles(states_of(own))) for own in (found, columns))
    if pairs is None:
        return ratios.distances(cells, sources) / np.float32(channels * (channels - 1) / 2), bins
    chosen = _states.pairs_of(pairs, channels)
    return np.asarray(sum(ratios.distances(cells[:, own], sources[:, own]) for own in chosen)) / len(chosen), bins

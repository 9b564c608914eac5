"""Recursively regularised ICA (Nesta, 2010, chapter 4): for one small array, and for short sounds."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.bss._steps import checked_rule
from roomears.common.errors import InputError
from roomears.dsp import components, recursion
from roomears.dsp.permutation import by_fit
from roomears.dsp.units import Complexes, Floats

_MOST_TAPS = 4096


def rr_ica(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    weighting: bool = True,
    tracking: bool = True,
    scaled: bool = True,
    iterations: int | None = None,
    step: float = 0.3,
    alpha: float = 0.93,
    taps: int | None = None,
) -> Complexes:
    """The demixing (bin, source, channel) of spectra (bin, channel, frame), from the top bin down: section 4.2.4.

    `sources` defaults to the number of channels; with fewer, only the principal components are kept. Rows are
    normalised by (4.12), so follow with `minimal_distortion`. A source mostly keeps its place from bin to bin; a
    permutation solver mends the swaps, which come where the microphones are over half a wavelength apart.

    With `weighting`, each source's gradient is weighted by its share of the power in the bins above, (4.4) and (4.7),
    whose memory is `alpha` of (4.8). With `tracking`, each bin starts from an ε-NLMS prediction from the `taps` bins
    above, (4.15) to (4.18); by default a twelfth of the bins, from 40 to 160. Without, it starts from the identity.
    `scaled` chooses the scaled natural gradient, (4.24) and (4.25). Each bin gets `iterations` steps of size `step`:
    by default one for each 1,400 cells of a channel, from 15 to 40, since more would fit a short sound's accidents.

    Long frames do best, with a hop of a quarter: at 16 kHz, 2048 samples under 1 s, 4096 up to 4 s, and then 8192.
    With the solver `cspec`, which does best after it, 8192 pays from 2 s on.

    Where the thesis is silent or measured worse: the step is 0.3, not 0.1; the predictor starts as a fading mean,
    and is real, fitted to the determinants' magnitudes; each bin counts alike in (4.8); and under weighting each
    output starts at unit power, or else a faint one gets no weight and is never found. A bin whose
    weighted steps collapse, as they can with fewer sources than outputs, is done again without the regularisers.
    """
    levelled, _ = components.levelled(checks.spectra(spectra))
    bins, channels, frames = levelled.shape
    count = min(max(bins * frames // 1400, 15), 40) if iterations is None else iterations
    rule = checked_rule(count, step, is_scaled=scaled)
    taps = min(max(bins // 12, 40), 160) if taps is None else checks.whole(taps, "taps", 1, _MOST_TAPS)
    alpha = checks.number(alpha, "alpha", 0, 0.999)
    inputs, axes = components.principal(
        levelled, checks.whole(channels if sources is None else sources, "sources", 1, channels)
    )
    return recursion.demixing(inputs, axes, rule, alpha if weighting else None, taps if tracking else 0)


def model_error_db(mixing: ArrayLike, true_mixing: ArrayLike, *, best_order: bool = False) -> Floats:
    """The propagation-model error (source,) of a mixing (bin, channel, source), in dB: (4.19) to (4.22).

    It is the mean squared distance between the estimated and the true phase ratios, over bins and pairs of
    microphones: 3 dB for a guess, and never under -100. With `best_order` each bin's sources are first put in the
    order that suits the truth best, (4.23). Otherwise one order serves all bins, so wrong permutations count.
    """
    true = checks.mixing(true_mixing, "true_mixing")
    bins, channels, sources = true.shape
    found = checks.mixing(mixing, bin=bins, channel=channels, source=sources)
    if channels < 2:
        raise InputError("A propagation model needs two microphones or more (found one channel).")
    agreement = np.square(
        np.abs(np.exp(-1j * np.angle(true).astype(float)).mT @ np.exp(1j * np.angle(found).astype(float)))
    )
    errors = (channels**2 - agreement) / (channels * (channels - 1) / 2)  # (bin, true source, source)
    if not best_order:
        errors = errors.mean(axis=0, keepdims=True)
    matched = np.take_along_axis(errors, by_fit(-errors)[..., None], axis=2)[..., 0]
    return np.asarray(10 * np.log10(np.maximum(matched.mean(axis=0), 1e-10)))

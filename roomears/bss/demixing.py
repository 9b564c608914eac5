"""What is done with demixing matrices once they are found (Nesta, 2010, sections 3.0.2 to 3.0.4)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from roomears.bss import checks
from roomears.common.errors import InputError
from roomears.dsp.components import pseudo_inverse
from roomears.dsp.units import Complexes, Floats


def apply(demixing: ArrayLike, spectra: ArrayLike) -> Complexes:
    """The separated spectra (bin, source, frame): y = W x, (3.7)."""
    found = checks.spectra(spectra)
    matrices = checks.demixing(demixing, bin=len(found), channel=found.shape[1])
    return np.asarray(matrices @ np.ascontiguousarray(found))


def to_mixing(demixing: ArrayLike) -> Complexes:
    """The mixing (bin, channel, source), whose columns say how each source reaches the microphones: W⁻¹, (3.26).

    With fewer sources than channels it is the pseudo-inverse, which is right after principal components.
    A singular bin gives finite columns.
    """
    return pseudo_inverse(checks.demixing(demixing))


def from_mixing(mixing: ArrayLike) -> Complexes:
    """The demixing (bin, source, channel) that undoes a mixing, such as one of `cooperative`'s or `sct.ideal_mixing`.

    With it, `apply` and the permutation solvers serve those too. It is the pseudo-inverse, so it separates no more
    sources than there are channels; `masks` does.
    """
    return np.ascontiguousarray(pseudo_inverse(checks.mixing(mixing).mT).mT)


def reordered(demixing: ArrayLike, order: ArrayLike) -> Complexes:
    """The demixing with each bin's sources in a permutation solver's order (bin, place)."""
    matrices = checks.demixing(demixing)
    return matrices[np.arange(len(matrices))[:, None], checks.order(order, "order", *matrices.shape[:2])]


def minimal_distortion(demixing: ArrayLike, channel: int | ArrayLike | None = None) -> Complexes:
    """The demixing, scaled so that each output is its source as a microphone hears it: (3.18) and (3.19).

    `channel` is that microphone, or one for each source. By default source n is as microphone n hears it, which
    depends on the order: solve the permutation first.
    """
    matrices = checks.demixing(demixing)
    sources, channels = matrices.shape[1:]
    wanted = np.arange(sources) % channels if channel is None else np.asarray(channel)
    if wanted.shape not in ((), (sources,)):
        raise InputError(f"channel should be one number, or one for each of {sources} sources (found {channel!r}).")
    mics = [checks.whole(own, "channel", 0, channels - 1) for own in np.broadcast_to(wanted, sources).tolist()]
    return np.asarray(to_mixing(matrices)[:, mics, range(sources), None] * matrices)


def smoothed(demixing: ArrayLike) -> Complexes:
    """The demixing whose filters are tapered by a Hann window, against the spikes of circularity: (3.22).

    It mixes neighbouring bins, so solve the permutation and the scale first. The bins run from 0 to half the rate.
    """
    matrices = _of_a_whole_spectrum(demixing)
    wide = np.concatenate([matrices[1:2].conj(), matrices, matrices[-2:-1].conj()])  # by the symmetry (3.9)
    return np.asarray(wide[:-2] / 4 + wide[1:-1] / 2 + wide[2:] / 4)


def filters(demixing: ArrayLike) -> Floats:
    """Causal FIR filters (source, channel, tap), a frame long, which delay by half a frame: (3.9) to (3.11)."""
    taps = fft.irfft(_of_a_whole_spectrum(demixing).transpose(1, 2, 0))
    return np.asarray(np.roll(taps, taps.shape[2] // 2, axis=2))


def filtered(filters: ArrayLike, audio: ArrayLike, *, causal: bool = False) -> Floats:
    """The tracks (source, sample) that `filters` make of audio (channel, sample), as long as it: (2.37).

    The filters' delay of half their length is taken out, unless `causal`: then no sample depends on a later one.
    """
    samples = checks.audio(audio)
    taps = checks.array(filters, "filters", "source, channel, tap", np.float32, channel=len(samples))
    length, reach = samples.shape[1], taps.shape[2]
    size = fft.next_fast_len(min(max(8 * reach, 1 << 15), length + reach), real=True)
    responses, hop = fft.rfft(taps, size), size - reach
    tracks = np.zeros((len(taps), length + size), np.float32)
    for start in range(0, length, hop):
        piece = fft.rfft(samples[:, start : start + hop], size)
        tracks[:, start : start + size] += fft.irfft((responses * piece).sum(axis=1), size)
    return tracks[:, 0 if causal else reach // 2 :][:, :length]


def _of_a_whole_spectrum(demixing: ArrayLike) -> Complexes:
    matrices = checks.demixing(demixing)
    if len(matrices) < 2:
        raise InputError("demixing should hold every bin from 0 to half the rate (found one bin).")
    return matrices

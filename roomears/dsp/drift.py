"""The lag and drift between two nodes over a few seconds, from the phase of their cross-spectrum.

While one talker speaks, the cross-spectrum at angular frequency ω keeps its shape and turns by -ω times the
growth of the lag: the Fourier transform's shift theorem. Another talker gives it another shape. So moments are
compared in pairs, and a pair counts only as far as its two shapes are alike.

Spectra here are (channel, frame, bin), as the FFT leaves them.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from roomears.dsp.units import Complexes, Floats
from roomears.dsp.warp import warp

MOST_DRIFT_PPM = 640  # between two clocks that are each 300 ppm off

_FRAME = 3072
_HOP = _FRAME // 2
_WINDOW = np.sin(np.pi * (np.arange(_FRAME) + 0.5) / _FRAME).astype(np.float32)
_FRAMES_AT_ONCE = 16
_BANDS, _BAND_BINS = 32, 44
_BINS = np.arange(_BANDS * _BAND_BINS) + 24  # 125 Hz to 7.5 kHz
_OMEGA = (2 * np.pi / _FRAME * _BINS).astype(np.float32)
_SEARCH_BINS = 768  # to 4 kHz, where speech is loudest
_SEARCH_GAPS = np.arange(2, 18)  # frames that share no samples, and mostly share a talker
_SEARCH_POINTS = 4096
_LEAST_SCORE = 6.0
_RESAMPLE_PPM = 100
_NEWTON_STEPS = 4
_LARGEST_STEP_PPM = 10
_LEAST_ERROR_PPM = 0.01
_MOMENTS_PER_LAG = 4
_EMPTY_BAND = 1e-7  # above an 8 kHz recording's band lie only faint mirror images, which drift the wrong way
_TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Reading:
    """At sample `at` of one recording, the same sound is at sample `at + lag` of the other."""

    at: float
    lag: float
    drift_ppm: float  # how fast the lag grows
    error_ppm: float  # the drift's standard error


def measure(first: Floats, second: Floats) -> Reading | None:
    """Compare equally long audio of one or two channels, lined up within 50 ms. None if they share no sound."""
    first, second = _finite(first), _finite(second)
    a, b = _whitened_spectra(first), _whitened_spectra(second)
    np.conjugate(a, out=a)
    middle = (a.shape[1] + 1) * _HOP / 2
    for i, j in product(range(len(a)), range(len(b))):  # later channels stand in for a first that only hisses
        rough_ppm, score = _search(a[i, :, :_SEARCH_BINS] * b[j, :, :_SEARCH_BINS])
        if score >= _LEAST_SCORE:
            b = _undrifted(b, second, rough_ppm, middle)
            rest_ppm, error_ppm = _refine(_likeness(a, b), b.shape[1] // 2)
            return Reading(middle, _central_lag(_moments(a[i], b[j])), rough_ppm + rest_ppm, error_ppm)
    return None


def _finite(audio: Floats) -> Floats:
    return audio if np.isfinite(audio).all() else np.nan_to_num(audio, posinf=0, neginf=0)


def _whitened_spectra(audio: Floats) -> Complexes:
    """An even number of frames of the live channels, uncorrelated in each bin, with loud cells all of one size."""
    live = [(channel, size) for channel in audio if (size := np.ptp(channel)) > _TINY]
    frames = max(audio.shape[1] // _HOP - 1, 0) // 2 * 2
    spectra = np.empty((len(live) if frames else 0, frames, len(_BINS)), np.complex64)
    for spectrum, (channel, size) in zip(spectra, live, strict=False):
        pieces, window = sliding_window_view(channel, _FRAME)[::_HOP][:frames], _WINDOW / size
        for start in range(0, frames, _FRAMES_AT_ONCE):
            some = slice(start, start + _FRAMES_AT_ONCE)
            spectrum[some] = fft.rfft(pieces[some] * window, overwrite_x=True)[:, _BINS[0] : _BINS[-1] + 1]
    if len(spectra) == 2:
        _decorrelate(spectra[0], spectra[1])
    if len(spectra):
        power = _power(spectra).sum(0)
        spectra *= 1 / np.sqrt(power + 2 * _typical(power) + _EMPTY_BAND * power.mean())
    return spectra


def _decorrelate(first: Complexes, second: Complexes) -> None:
    """Gram-Schmidt in place. Close microphones tell talkers apart only by the little in which they differ."""
    first_power, second_power = _power(first), _power(second)
    power = first_power + second_power
    weight = 1 / (power + 0.1 * _typical(power))
    first_total = np.einsum("tf,tf->f", first_power, weight) + _TINY
    second -= first * ((second * first.conj() * weight).sum(0) / first_total)
    floor = 1e-4 * np.einsum("tf,tf->f", second_power, weight)  # a doubled channel leaves only rounding
    second *= np.sqrt(first_total / (np.einsum("tf,tf->f", _power(second), weight) + floor + _TINY))


def _power(spectra: Complexes) -> Floats:
    size = abs(spectra)
    return np.asarray(np.square(size, out=size))


def _typical(power: Floats) -> Floats:
    """Each bin's geometric mean over every other frame, with a floor for digital silence."""
    return np.asarray(np.exp(np.log(power[::2] + (1e-5 * power.mean(0) + _TINY)).mean(0)))


def _search(cross: Complexes) -> tuple[float, float]:
    """The drift to a few ppm, and how far the bins' agreement with it is above chance, in standard deviations."""
    gaps = _SEARCH_GAPS[: max(len(cross) - _SEARCH_GAPS[0], 0)]
    if not len(gaps):
        return 0.0, 0.0
    conjugate = cross.conj()
    turned = np.stack([(cross[gap:] * conjugate[:-gap]).sum(0) for gap in gaps])
    turned /= (_power(turned).sum(0) + _TINY) ** 0.25  # so that a few steady tones cannot decide
    by_delay = fft.ifft(np.pad(turned, ((0, 0), (_BINS[0], 0))), _SEARCH_POINTS).real
    drifts = np.arange(-MOST_DRIFT_PPM, MOST_DRIFT_PPM + 1)
    places = np.outer(gaps, drifts * (1e-6 * _HOP * _SEARCH_POINTS / _FRAME))
    best = float(drifts[_between(by_delay, places).sum(0).argmax()])
    agreement = (turned * phasors(1e-6 * best * _HOP * gaps, _OMEGA[:_SEARCH_BINS])).real.sum(0)
    return best, float(np.sign(agreement).sum() / np.sqrt(_SEARCH_BINS))


def _between(rows: Floats, places: Floats) -> Floats:
    """Each periodic row at its fractional places, by a parabola through the three nearest values."""
    nearest = np.rint(places).astype(int)
    left, middle, right = (np.take_along_axis(rows, nearest + step, 1) for step in (-1, 0, 1))
    rest = places - nearest
    return np.asarray(middle + rest * (right - left) / 2 + rest**2 * ((left + right) / 2 - middle))


def phasors(delays: Floats, omega: Floats) -> Complexes:
    """(delay, bin): what undoes each delay, in samples."""
    angle = np.outer(delays.astype(np.float32), omega)
    turns = np.empty(angle.shape, np.complex64)
    turns.real, turns.imag = np.cos(angle), np.sin(angle)
    return turns


def _undrifted(spectra: Complexes, audio: Floats, drift_ppm: float, middle: float) -> Complexes:
    """The audio's spectra without this drift. Turning whole frames is cheaper, but leaves the drift within each."""
    if abs(drift_ppm) > _RESAMPLE_PPM:
        samples = np.arange(audio.shape[1], dtype=np.float64)
        return _whitened_spectra(warp(audio, samples + 1e-6 * drift_ppm * (samples - middle)))
    spectra *= phasors(1e-6 * drift_ppm * (_HOP * np.arange(1, spectra.shape[1] + 1) - middle), _OMEGA)
    return spectra


def _moments(conjugate: Complexes, other: Complexes) -> Complexes:
    """Cross-spectra summed over each two frames, which are the first axis."""
    moments = conjugate[::2] * other[::2]
    moments += conjugate[1::2] * other[1::2]
    return moments


def _likeness(conjugate: Complexes, other: Complexes) -> Complexes:
    """(band, pair of moments): the later times the earlier's conjugate, summed over bins and pairs of channels."""
    count = other.shape[1] // 2
    early, late = np.triu_indices(count)
    likeness = np.empty((_BANDS, len(early)), np.complex64)
    for band in range(_BANDS):  # one at a time, to stay in the cache
        bins = slice(band * _BAND_BINS, (band + 1) * _BAND_BINS)
        a = np.concatenate([channel[:, bins] for channel in conjugate for _ in other], axis=1)
        b = np.concatenate([channel[:, bins] for _ in conjugate for channel in other], axis=1)
        shapes = _moments(a, b)
        likeness[band] = (shapes @ shapes.conj().T)[late, early]
    return likeness


def _refine(likeness: Complexes, moments: int) -> tuple[float, float]:
    """The drift that makes like moments most alike, by Newton's method, and its standard error."""
    omega = _OMEGA.reshape(_BANDS, -1).mean(1)  # what drift is left turns all the bins of a band alike
    early, late = np.triu_indices(moments)
    apart = (2e-6 * _HOP * (late - early)).astype(np.float32)  # samples of lag for each ppm
    own = omega**2 @ likeness[:, early == late].real
    scale = 1 / (np.sqrt(own[early] * own[late]) + 1e-3 * own.mean() + _TINY)
    drift_ppm = 0.0
    for _ in range(_NEWTON_STEPS):
        turned = likeness * phasors(drift_ppm * apart, omega).T if drift_ppm else likeness
        curvature = omega**2 @ turned.real
        weight = np.maximum(curvature * scale, 0) ** 1.5
        steps = -omega * (turned.imag @ (weight * apart)) / (weight @ (curvature * apart**2) + _TINY)
        drift_ppm += float(np.clip(steps.sum(), -_LARGEST_STEP_PPM, _LARGEST_STEP_PPM))
    # Bands err independently, so their scatter gives the error.
    return drift_ppm, float(np.hypot(np.linalg.norm(steps), _LEAST_ERROR_PPM))


def _central_lag(moments: Complexes) -> float:
    """Midway between the early and the late among the delays that stand out from second to second."""
    groups = np.add.reduceat(moments, np.arange(0, len(moments), _MOMENTS_PER_LAG))
    power = fft.fftshift(_power(fft.ifft(groups, _FRAME // 2)), 1)
    lags = 2 * power.argmax(1) - _FRAME // 2
    clearness = np.maximum(power.max(1) / (power.mean(1) + _TINY) - 15, 1e-3) ** 0.5
    return float(np.quantile(lags, [0.15, 0.85], weights=clearness, method="inverted_cdf").mean())

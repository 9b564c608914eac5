"""Reverberation time, by Schroeder's backward integral, kept clear of the noise in the manner of Lundeby and others."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

from roomears.dsp.units import RATE, Floats

OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000)
FIT_FROM_DB = 5
SPANS_DB = (30, 20)  # T30 where the range allows it, or else T20
MARGIN_DB = 10  # of the fit's end over the noise
LEAST_RANGE_DB = FIT_FROM_DB + SPANS_DB[-1] + MARGIN_DB

_BLOCK = RATE // 100
_NOISE_SHARE = 0.15
_DEEPEST_DB = 80
_LATE_DB = (32, 7)  # over the noise: the stretch whose slope is carried on under it
_LEAST_CYCLES = 8  # of bandwidth times T60. A shorter decay is the band filter's own
_LEAST_T60_S = 0.03


@dataclass(frozen=True)
class Decay:
    """`t60_s` is None if `range_db`, the decay down to the noise, is too small, or if the decay is too quick."""

    t60_s: float | None
    range_db: float
    end: int  # the tap at which it meets the noise
    curve_db: Floats


def decay_of(responses: Floats, octave_hz: int | None = None) -> Decay:
    """Of (channel, tap) responses together, in one octave or in all. They run from the direct sound into noise."""
    low_hz, high_hz = (octave_hz or OCTAVES_HZ[0]) / 2**0.5, (octave_hz or OCTAVES_HZ[-1]) * 2**0.5
    band = butter(3, (low_hz, high_hz), "bandpass", fs=RATE, output="sos")
    curve_db, range_db, end = _integral((sosfilt(band, responses) ** 2).sum(axis=0))
    span_db = next((span for span in SPANS_DB if range_db >= FIT_FROM_DB + span + MARGIN_DB), None)
    t60_s = None if span_db is None else _fitted_t60_s(curve_db, span_db)
    if t60_s is not None and t60_s < max(_LEAST_CYCLES / (high_hz - low_hz), _LEAST_T60_S):
        t60_s = None
    return Decay(t60_s, range_db, end, curve_db)


def _integral(energy: Floats) -> tuple[Floats, float, int]:
    """The curve, how far it falls before it meets the noise, and where that is."""
    blocks = energy[: len(energy) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(axis=1)
    smooth = uniform_filter1d(blocks, 3, mode="nearest")
    noise = max(blocks[-round(_NOISE_SHARE * len(blocks)) :].mean(), smooth.max() * 10 ** (-_DEEPEST_DB / 10), 1e-30)
    over_db = 10 * np.log10(np.maximum(smooth / noise - 1, 1e-3))
    top = int(over_db.argmax())
    start, stop = (top + int(np.argmax(over_db[top:] < level_db)) for level_db in _LATE_DB)
    start = max(min(max(start, top + 2), stop - 4), top)  # past the direct sound, if there is room
    slope_db, level_db = (
        np.polyfit(np.arange(start, stop) - stop, over_db[start:stop], 1) if stop - start > 1 else (0, 0)
    )
    if slope_db >= 0:
        return np.zeros(1), max(float(over_db[top]), 0.0), (stop + 1) * _BLOCK
    tail_at_noise = noise * _BLOCK * 10 / (-slope_db * np.log(10))
    tail = tail_at_noise * 10 ** (level_db / 10)
    left = np.maximum(np.cumsum(energy[: stop * _BLOCK][::-1] - noise)[::-1], 0) + tail
    end = min(max(stop - level_db / slope_db, stop), len(blocks)) * _BLOCK
    return 10 * np.log10(left / left[0]), float(10 * np.log10(left[0] / tail_at_noise)), round(end)


def _fitted_t60_s(curve_db: Floats, span_db: float) -> float | None:
    taps = np.flatnonzero((curve_db <= -FIT_FROM_DB) & (curve_db >= -FIT_FROM_DB - span_db))
    slope_db = np.polyfit(taps / RATE, curve_db[taps], 1)[0] if len(taps) > 1 else 0
    return float(-60 / slope_db) if slope_db < 0 else None

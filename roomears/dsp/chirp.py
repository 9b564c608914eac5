"""Impulse responses by a time-stretched pulse: Nesta's thesis, section 9.1. Axes: (repeat, channel, tap).

The pulse is played several times at a known spacing. That tells the recorder's drift, and shows a spoilt repeat.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import soxr
from scipy.signal import butter, find_peaks, oaconvolve, sosfilt

from roomears.dsp.units import RATE, Floats

EARLY = RATE * 3 // 20  # taps kept before a response's peak
_COMPARED = EARLY + RATE // 4
_SPACING_SLACK = RATE // 10
_LEAST_CREST = 12  # of a peak over the median. Noise alone reaches about 7
_LEAST_LIKENESS = 0.4
_MOST_DRIFT_PPM = 1000
_SAME_DRIFT = 0.3  # samples from one repeat to the next
_MOST_CHANGE = 0.02  # of a response's energy, between repeats
_FINE = 32
_ABOVE_HUM = butter(2, 200, "highpass", fs=RATE, output="sos")


@dataclass(frozen=True)
class Chirp:
    """`size` and `stretch` are the thesis's N and m. `period` is from one repeat to the next."""

    size: int = 65_536
    stretch: int = 57_344
    period: int = 104_000

    @cached_property
    def pulse(self) -> Floats:
        """With a flat spectrum of magnitude 1, so that its autocorrelation is a unit pulse."""
        bins = np.arange(self.size // 2 + 1)
        # (9.1) falls in pitch, which puts a loudspeaker's harmonics into the decay. Its conjugate puts them before.
        spectrum = np.exp(-2j * np.pi * self.stretch * (bins / self.size) ** 2)
        return np.roll(np.fft.irfft(spectrum, self.size), (self.size - self.stretch) // 2)

    @property
    def taps(self) -> int:
        """How long a response can be before the next repeat's harmonics may reach it."""
        return self.period - self.stretch

    def played(self, repeats: int, peak: float) -> Floats:
        """The repeats, with half a second of silence at each end for a player that is slow to wake."""
        one = np.pad(self.pulse * peak / np.abs(self.pulse).max(), (0, self.period - self.size))
        return np.pad(np.tile(one, repeats), RATE // 2).astype(np.float32)

    def correlated(self, audio: Floats) -> Floats:
        """(channel, sample). Each pulse becomes the response, from the sample at which the pulse began."""
        return np.asarray(oaconvolve(audio, self.pulse[None, ::-1].astype(audio.dtype), axes=1)[:, self.size - 1 :])

    def trains_in(self, mono: Floats) -> list[list[int]]:
        """For each playing of two or more whole repeats, the samples at which they peak."""
        heard = np.abs(sosfilt(_ABOVE_HUM.astype(mono.dtype), self.correlated(mono[None])[0]))
        peaks = find_peaks(heard[: max(len(mono) - self.period + self.taps // 6, 0)], distance=0.6 * self.period)[0]
        trains: list[list[int]] = []
        for peak in peaks.tolist():
            if heard[peak] <= _LEAST_CREST * np.median(heard[peak : peak + self.period]):
                continue
            if not trains or abs(peak - trains[-1][-1] - self.period) > _SPACING_SLACK:
                trains.append([])
            trains[-1].append(peak)
        return [train for train in trains if len(train) > 1]


@dataclass(frozen=True)
class Heard:
    """`responses` is (channel, tap), and its first tap is `start` samples into the audio, for the first repeat."""

    responses: Floats
    start: float
    drift_ppm: float | None  # of the recorder against the player; None if no spacing was sound
    repeats_used: int


def responses_in(audio: Floats, rate: int, peaks: list[int], chirp: Chirp) -> Heard | None:
    """From (channel, sample) audio at `rate`, and its train's peaks at 16 kHz. None if the repeats are not alike."""
    rough = _cut(chirp.correlated(_resampled(audio, rate)), peaks, _COMPARED)
    lags, likenesses = zip(*(_lag(later, earlier) for earlier, later in pairwise(rough)), strict=True)
    gains = (np.diff(peaks) + lags - chirp.period)[np.array(likenesses) >= _LEAST_LIKENESS]
    if not len(gains):
        return None
    drift = _agreed_drift(gains, chirp.period)
    peaks = [round(peak / (1 + (drift or 0))) for peak in peaks]
    # Drift smears the pulse by its length times the drift, so it is undone before the correlation.
    repeats = _cut(chirp.correlated(_resampled(audio, rate * (1 + (drift or 0)))), peaks, EARLY + chirp.taps)
    responses, chosen, used = _combined(repeats)
    start = peaks[chosen] - chosen * chirp.period - EARLY
    return Heard(responses, start, None if drift is None else drift * 1e6, used)


def arrival(responses: Floats) -> int:
    """The tap of the direct sound, in the middle one of the channels that hear it. A reflection can be louder."""
    heights = np.abs(responses[:, :_COMPARED])
    crests = heights.max(axis=1) / (heights.mean(axis=1) + 1e-30)
    firsts = []
    for row in heights[crests >= crests.max() / 2]:
        first = int(np.argmax(row >= row.max() / 4))
        firsts.append(first + int(row[first : first + 4].argmax()))
    return round(float(np.median(firsts)))


def _resampled(audio: Floats, rate: float) -> Floats:
    return audio if rate == RATE else np.asarray(soxr.resample(np.ascontiguousarray(audio.T), rate, RATE, "VHQ").T)


def _cut(correlation: Floats, peaks: list[int], taps: int) -> Floats:
    padded = np.pad(correlation, ((0, 0), (EARLY, taps)))
    return np.stack([padded[:, peak : peak + taps] for peak in peaks]).astype(np.float64)


def _lag(later: Floats, earlier: Floats) -> tuple[float, float]:
    """By how many samples one response lies after the other, and their correlation then."""
    later, earlier, size = later[:, :_COMPARED], earlier[:, :_COMPARED], 2 * _COMPARED
    cross = (np.fft.rfft(later, size) * np.fft.rfft(earlier, size).conj()).sum(axis=0)
    fine = np.fft.irfft(cross, _FINE * size) * _FINE
    best = int(fine.argmax())
    before, top, after = fine.take([best - 1, best, best + 1], mode="wrap")
    at = best + (before - after) / (2 * (before - 2 * top + after) - 1e-30)
    return (at / _FINE + _COMPARED) % size - _COMPARED, top / (np.linalg.norm(later) * np.linalg.norm(earlier) + 1e-30)


def _agreed_drift(gains: Floats, period: int) -> float | None:
    """From the samples gained in each spacing. A dropped buffer changes one, by far more than drift does."""
    sound = gains[np.abs(gains) <= _MOST_DRIFT_PPM * period / 1e6]
    groups = [sound[np.abs(sound - gain) <= _SAME_DRIFT] for gain in sound]
    best = max(groups, key=lambda group: (len(group), -abs(group.mean())), default=None)
    return None if best is None else float(best.mean() / period)


def _combined(repeats: Floats) -> tuple[Floats, int, int]:
    """The mean of those that agree, each weighted by its quietness; which one it lines up with; and their number."""
    # A repeat that lost samples falls into two smaller peaks.
    chosen = int((repeats[..., :_COMPARED] ** 4).sum(axis=(1, 2)).argmax())
    noises = (repeats[..., -repeats.shape[2] // 2 :] ** 2).sum(axis=1).mean(axis=1) + 1e-30
    model = repeats[chosen, :, :_COMPARED]
    total, weight, used = np.zeros(repeats.shape[1:]), 0.0, 0
    for repeat, noise in zip(repeats, noises, strict=True):
        moved = _advanced(repeat, _lag(repeat, model)[0])
        allowed = _MOST_CHANGE * (model**2).sum() + 2 * _COMPARED * (noise + noises[chosen])
        if ((moved[:, :_COMPARED] - model) ** 2).sum() <= allowed:
            total, weight, used = total + moved / noise, weight + 1 / noise, used + 1
    return (total / weight).astype(np.float32), chosen, used


def _advanced(responses: Floats, samples: float) -> Floats:
    taps = responses.shape[1]
    return np.fft.irfft(np.fft.rfft(responses) * np.exp(2j * np.pi * np.fft.rfftfreq(taps) * samples), taps)

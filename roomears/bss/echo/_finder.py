"""Whether the microphones hear a reference at all, and how late: whitened cross-correlation, a span at a time.

A click in each signal correlates as well as an echo does. So little is believed until two spans agree on it.
An echo that no single span shows, such as music's under talkers, shows in the sum of many.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from roomears.bss.echo._grid import TINY, VOICE_HZ, Grid, power
from roomears.bss.echo._model import MOST_DRIFT, USUAL_DRIFT, Model, delayed, turns
from roomears.bss.echo._tape import Tape
from roomears.dsp.units import RATE, Complexes, Floats

_SPAN_S = 0.192
SPANS = 16  # that are remembered
_REACH_S = 0.56  # to each side of where an echo is expected
# In standard deviations. Ten minutes of unrelated speech, and music, gave evidence of at most 3.
_CHANCE, _PEAK, _JUMP, _EVIDENCE = 3.5, 5.0, 6.5, 4.5
_MOST_OF_A_SPAN, _SUMMED = 4.0, 6.8  # ten minutes of the same summed to at most 5.8
_MOST_MICS, _BASS_HZ = 4, 40
_TELLING, _SMOOTHING_HZ = 0.95, 10  # the first is the quantile of the bins from which on they count in full


@dataclass(frozen=True)
class Sighting:
    """An echo of one reference, which several spans agree on."""

    reference: int
    delay: float  # in the newest span
    evidence: float
    since: int  # the middle of the first span that showed it


@dataclass(frozen=True)
class _Look:
    middle: int
    channel: int
    first_lags: list[int]  # of each reference
    scores: Floats  # (reference, lag)
    agreement: float  # between the phases of what was heard and of the model's echo

    def cut(self, reference: int, lag: int, length: int) -> Floats:
        places = lag - self.first_lags[reference] + np.arange(length)
        is_inside = (places >= 0) & (places < self.scores.shape[1])
        return np.asarray(self.scores[reference].take(places, mode="clip") * is_inside)


class Finder:
    """`heard` is always the span (channel, sample) before `stop`, and `agreement` the present model's in that span."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self.span = grid, grid.hops(_SPAN_S) * grid.hop
        self._reach = grid.hops(_REACH_S) * grid.hop
        self._size = int(fft.next_fast_len(self.span + 2 * self._reach, real=True))
        hz = fft.rfftfreq(self._size, 1 / grid.rate)
        self._band, self._radians = (
            (hz > VOICE_HZ[0]) & (hz < VOICE_HZ[1]),
            np.asarray(2 * np.pi * hz / grid.rate, np.float32),
        )
        self._with_bass = (hz > _BASS_HZ) & (hz < VOICE_HZ[1])
        self._best_score = np.sqrt(2 * self._band.sum() * self.span / self._size)
        ramp = np.minimum(np.arange(self.span) / (self.span / 8), 1)
        self._taper = np.sin(np.pi / 2 * np.minimum(ramp, ramp[::-1])).astype(np.float32) ** 2
        self._looks: deque[_Look] = deque(maxlen=SPANS)
        self._jumps: deque[tuple[int, float]] = deque(maxlen=4)  # when, and to what delay
        self._weighted: deque[_Look] = deque(maxlen=SPANS)  # all of one microphone, so that they add up
        self._channel = self._turn = 0

    def forget(self) -> None:
        self._looks.clear()
        self._weighted.clear()
        self._jumps.clear()

    def jump(self, model: Model, heard: Floats, reference: Tape, stop: int, agreement: float) -> float | None:
        """By how many samples this model's echo must be delayed to fit far better than the present model's does."""
        channel = int(power(model.paths[..., :: self._grid.fine]).sum(axis=(1, 2)).argmax())
        delays = model.delays_at(stop - self.span // 2) - self._grid.lead
        played, fraction = delayed(reference, delays, stop + self._reach, self._size)
        if not played.any():
            return None
        paths = fft.rfft(model.taps(channel), self._size) * turns(fraction, self._radians)
        (scores,) = self._scores(heard[channel], (fft.rfft(played) * paths).sum(axis=0, keepdims=True))
        at = int(scores[1:-1].argmax()) + 1
        before, top, after = scores[at - 1 : at + 2].tolist()
        if top < _JUMP or not self._beats(top, agreement):
            return None
        jump = float(at - self._reach + (before - after) / (2 * (before + after - 2 * top) - 1e-9))
        is_confirmed = any(
            abs(jump - seen) <= self._slack(stop - when) and abs(stop - when) <= SPANS * self.span
            for when, seen in self._jumps
        )
        self._jumps.append((stop, jump))
        return jump if is_confirmed or top > self._best_score / 2 else None

    def look(self, heard: Floats, reference: Tape, stop: int, expected: Floats, agreement: float, adding: bool) -> None:
        """Round each reference's `expected` delay, with one microphone; and with the next one if that shows nothing.

        With `adding`, the span also goes into the sum that `faint_sighting` reads.
        """
        played, _ = delayed(reference, expected, stop + self._reach, self._size)
        scores = np.zeros((len(played), 1), np.float32)
        middle, first_lags = stop - self.span // 2, [int(own) - self._reach for own in np.rint(expected)]
        if played.any():
            spectra = fft.rfft(played)
            scores = self._scores(heard[self._channel], spectra)
            if adding:
                self._add(heard, spectra, middle, first_lags)
        self._looks.append(_Look(middle, self._channel, first_lags, scores, agreement))
        while self._weighted and abs(stop - self._weighted[0].middle) > (SPANS + 1) * self.span:
            self._weighted.popleft()
        while abs(stop - self._looks[0].middle) > (SPANS + 1) * self.span:
            self._looks.popleft()
        if np.abs(scores).max() < _PEAK:
            self._channel = (self._channel + 1) % len(heard)

    def sighting(
        self, reference: int, lowest: float, highest: float = np.inf, unexplained: bool = False
    ) -> Sighting | None:
        """The newest span's best delay within these bounds, if earlier spans bear it out.

        With `unexplained`, only those spans count in which that one delay fits far better than the model.
        """
        *earlier, newest = self._looks
        first, count = newest.first_lags[reference], newest.scores.shape[1]
        low, high = (int(min(max(own - first, 0), count)) for own in (lowest, highest))
        scores = np.abs(newest.scores[reference, low:high])
        if (top := float(scores.max(initial=0))) < _PEAK or (unexplained and not self._beats(top, newest.agreement)):
            return None
        lag, evidence, since = first + low + int(scores.argmax()), 0.0, newest.middle
        for look in reversed(earlier):
            slack = self._slack(newest.middle - look.middle)
            score = float(np.abs(look.cut(reference, lag - slack, 2 * slack + 1)).max())
            if score > _CHANCE and (not unexplained or self._beats(score, look.agreement)):
                evidence, since = evidence + min(score, top) - _CHANCE, look.middle
        return Sighting(reference, lag, evidence, since) if evidence >= _EVIDENCE else None

    def faint_sighting(self, reference: int, lowest: float) -> Sighting | None:
        """The best delay of all the remembered spans together. It needs a drift of under about 100 ppm."""
        if not self._weighted:
            return None
        oldest, newest = self._weighted[0], self._weighted[-1]
        first, count = int(max(newest.first_lags[reference], lowest)), newest.scores.shape[1]
        total = np.abs(np.sum([own.cut(reference, first, count) for own in self._weighted], axis=0))
        top = float(total.max() / np.sqrt(len(self._weighted)))
        return Sighting(reference, first + int(total.argmax()), top, oldest.middle) if top > _SUMMED else None

    def drift(self, sighting: Sighting) -> float:
        """That at which the spans' views of the path's first part add up best."""
        newest, length = self._looks[-1], self.span // 4
        looks = [own for own in self._looks if abs(own.middle - newest.middle) <= abs(sighting.since - newest.middle)]
        looks = [own for own in looks if own.channel == newest.channel]
        views = fft.rfft([own.cut(sighting.reference, round(sighting.delay) - length // 8, length) for own in looks])
        views = views[:, : round(VOICE_HZ[1] / self._grid.rate * length)]
        drifts = np.linspace(-MOST_DRIFT, MOST_DRIFT, 201)
        radians = np.arange(views.shape[1], dtype=np.float32) * (2 * np.pi / length)
        total = np.zeros((len(drifts), len(radians)), np.complex64)
        for view, look in zip(views, looks, strict=True):
            total += view * turns(drifts * (newest.middle - look.middle), radians)
        fit = power(total).sum(axis=1) / (length * len(looks)) * RATE / self._grid.rate
        return float(drifts[np.argmax(fit / 3 - np.square(drifts / USUAL_DRIFT))])

    def _add(self, heard: Floats, played: Complexes, middle: int, first_lags: list[int]) -> None:
        """The microphones that are on take long turns, since one of them may hear no echo."""
        if not len(live := np.flatnonzero(heard.any(axis=1))):
            return
        if not self._weighted:  # a new sum gets a whole turn
            self._turn -= self._turn % (2 * SPANS)
        channel, self._turn = int(live[self._turn // (2 * SPANS) % len(live)]), self._turn + 1
        if self._weighted and self._weighted[-1].channel != channel:
            self._weighted.clear()
        weights = self._weights(heard[live[:_MOST_MICS]], played)
        scores = self._scores(heard[channel], played, weights).clip(-_MOST_OF_A_SPAN, _MOST_OF_A_SPAN)
        self._weighted.append(_Look(middle, channel, first_lags, scores, 0.0))

    def _slack(self, samples: int) -> int:
        """By how much a delay may seem to change in this time."""
        return round(max(self._grid.rate / RATE, 1) + MOST_DRIFT / 2 * abs(samples))

    def _beats(self, score: float, agreement: float) -> bool:
        return bool(agreement < 0.5 * score / self._best_score)

    def _scores(self, heard: Floats, played: Complexes, weights: Floats | None = None) -> Floats:
        """(signal, lag), from -reach on. Chance is larger where a signal was loud, so each is set against others."""
        cross = fft.rfft(heard * self._taper, self._size) * played.conj()
        cross *= (self._band if weights is None else weights) / (np.abs(cross) + TINY)
        correlation = fft.irfft(cross, self._size)
        correlation = correlation[:, self.span :][:, : 2 * self._reach]
        usual = uniform_filter1d(np.abs(correlation), self.span // 2)
        return np.asarray(correlation / (1.25 * np.maximum(usual, usual.mean(axis=1, keepdims=True) / 2) + TINY))

    def _weights(self, heard: Floats, played: Complexes) -> Floats:
        """A bin counts by the echo's likely share of it, so a bass line's empty treble has no say."""
        bins = round(_SMOOTHING_HZ * self._size / self._grid.rate)
        powers = power(played), power(fft.rfft(heard * self._taper, self._size)).mean(axis=0)
        own, other = (uniform_filter1d(each.astype(float), bins).clip(0) for each in powers)
        shares = own / (other + 1e-12 * other.mean() + TINY)
        full = np.quantile(shares[:, self._with_bass], _TELLING, axis=1, keepdims=True)
        return np.asarray(self._with_bass * np.sqrt(shares / (shares + full + TINY)), np.float32)

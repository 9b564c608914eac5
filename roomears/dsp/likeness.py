"""How alike one node's channels are. Spectra are (bin, channel, frame); tables of pairs are (channel, channel)."""

from functools import cached_property

import numpy as np
from scipy import fft

from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Complexes, Floats, Integers

FRAME = 512
LEAST_SAMPLES = 32 * FRAME

_STFT = Stft(FRAME, FRAME)
_BASS = slice(4, 16)  # 125 to 500 Hz, where microphones a hand apart hear the same
_BANDS, _BAND = 14, 16  # of 500 Hz, from the bass up
_BINS = slice(_BASS.start, _BASS.start + _BANDS * _BAND)
_TREBLE = slice(4, 12)  # bands: 2 to 6 kHz
_STRETCH = 4  # frames, so that the level of steady noise hardly varies
_ABOVE_FLOOR = 10.0
_PANNED = 0.25  # real arrays stay under 0.1
_LONGEST_DELAY = RATE // 2
_TINY = 1e-12  # of a channel's own power


class Likeness:
    """Most figures compare the loud moments with the quiet ones, so that steady noise and hum cancel."""

    def __init__(self, audio: Floats) -> None:
        self._audio = audio - audio.mean(axis=1, keepdims=True)
        self._scales = self._audio.std(axis=1) + 1e-20
        self._audio /= self._scales[:, None]
        self._spectra = _spectra(self._audio)
        power = np.square(self._spectra.real) + np.square(self._spectra.imag)
        self._power = power.reshape(_BANDS, _BAND, *power.shape[1:]).sum(axis=1) + _TINY  # (band, channel, frame)
        self._stretches = self._power.reshape(_BANDS, len(audio), -1, _STRETCH).mean(axis=3)

    @cached_property
    def depths_db(self) -> Floats:
        """(channel): how far its level rises and falls, in the band where it does so most."""
        return _swings_db(self._stretches)

    @cached_property
    def swings_db(self) -> Floats:
        """(channel): the same, but only while it is switched on."""
        swings_db, totals = self.depths_db.copy(), self._stretches.sum(axis=0)
        are_on = totals > 1e-9 * totals.max(axis=1, keepdims=True)
        for channel in np.flatnonzero(~are_on.all(axis=1)):
            is_whole = are_on[channel] & np.roll(are_on[channel], 1) & np.roll(are_on[channel], -1)
            swings_db[channel] = _swings_db(self._stretches[:, channel, is_whole]) if is_whole.any() else 0
        return swings_db

    @cached_property
    def bass(self) -> Floats:
        """The mean cosine of the phase between two channels: 1 if they are close, and -1 if one is inverted."""
        return _agreement(self._spectra)

    @cached_property
    def lags(self) -> Integers:
        """By how many samples the row's channel follows the column's (GCC-PHAT), if that is well under a frame."""
        cross = np.zeros((FRAME // 2 + 1, *self._loud.shape[1:]), np.complex64)
        cross[_BINS] = self._loud / (abs(self._loud) + _TINY)
        return np.asarray((abs(fft.irfft(cross, axis=0)).argmax(axis=0) + FRAME // 2) % FRAME - FRAME // 2)

    def is_a_mix(self, channels: list[int]) -> bool:
        """Whether even their treble is in phase or opposed, as when tracks were panned in an editor."""
        treble = self._spectra[_TREBLE.start * _BAND : _TREBLE.stop * _BAND : 8, channels]
        squares = np.square(treble[:, 1:] * treble[:, :1].conj())
        return bool(np.mean(squares.real / (abs(squares) + 1e-30), axis=(0, 2)).min() > _PANNED)

    @cached_property
    def residues(self) -> tuple[Floats, Floats]:
        """What the column's channel, scaled, leaves of the row's: its share, and how far it rises with the sound."""
        loud, quiet = _by_band(self._loud.real), _by_band(self._quiet.real)
        gains = (loud - quiet).sum(axis=0) / (_diagonal(loud - quiet).sum(axis=0) + _TINY)
        own = _diagonal(loud)[:, :, None] + _TINY
        left_loud, left_quiet = (
            _diagonal(each)[:, :, None] - 2 * gains * each + gains**2 * _diagonal(each)[:, None] + 1e-5 * own
            for each in (loud, quiet)
        )
        return left_loud.sum(axis=0) / own.sum(axis=0), _db(left_loud / left_quiet).max(axis=0)

    @cached_property
    def levels_db(self) -> Floats:
        """(channel): of the sound in the lowest band, without the noise."""
        return _db(self._sound[0]) + 2 * _db(self._scales)

    @cached_property
    def tilts_db(self) -> Floats:
        """(channel): the treble of the sound, over its bass."""
        return _db(self._sound[_TREBLE].sum(axis=0) / self._sound[0])

    @cached_property
    def floors_db(self) -> Floats:
        """(channel): the quiet moments, over the sound."""
        return np.asarray(_db(np.quantile(self._power, 0.1, axis=2) / self._sound[0]).mean(axis=0))

    def unsteadiness_db(self, channels: list[int]) -> Floats:
        """How far the ratio of two channels' levels varies, while there is sound."""
        levels = _db(self._stretches[0, channels])
        usual = np.median(levels, axis=0)
        floor, loud = np.quantile(usual, [0.05, 0.7])
        levels = levels[:, usual >= np.minimum(floor + _db(_ABOVE_FLOOR), loud)]
        low, high = np.quantile(levels[:, None] - levels, [0.1, 0.9], axis=2)
        return np.asarray(high - low)

    def delay(self, channel: int, other: int) -> tuple[int, float]:
        """By how many samples it follows the other, up to half a second, and their `bass` once that is undone."""
        pair = self._audio[[channel, other]]
        size = fft.next_fast_len(pair.shape[1] + _LONGEST_DELAY, real=True)
        ours, theirs = fft.rfft(pair, size)
        cross = ours * theirs.conj()
        fits = abs(np.roll(fft.irfft(cross / (abs(cross) + _TINY), size), _LONGEST_DELAY)[: 2 * _LONGEST_DELAY])
        lag = int(fits.argmax()) - _LONGEST_DELAY
        return lag, float(_agreement(_spectra(np.stack([np.roll(pair[0], -lag), pair[1]])))[0, 1])

    def company(self, channel: int, other: int) -> float:
        """The correlation of their rises and falls, which is high anywhere in one room."""
        rises = np.diff(_db(self._stretches[:8, [channel, other]])).clip(-10, 10)
        ours, theirs = rises.swapaxes(0, 1).reshape(2, -1)
        return float(ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs) + _TINY))

    @cached_property
    def _ranks(self) -> Floats:
        """(band, frame), from 0 for the quietest frame to 1. A frame's neighbours count, or noise would rank itself."""
        levels = np.median(_db(self._power), axis=1)
        levels = levels + np.roll(levels, 1, axis=1) + np.roll(levels, -1, axis=1)
        return np.asarray(levels.argsort(axis=1).argsort(axis=1) / levels.shape[1])

    @cached_property
    def _loud(self) -> Complexes:
        return self._covariances(self._ranks >= 0.7)

    @cached_property
    def _quiet(self) -> Complexes:
        return self._covariances(self._ranks < 0.3)

    @cached_property
    def _sound(self) -> Floats:
        """(band, channel)."""
        loud, quiet = (_diagonal(_by_band(each.real)) for each in (self._loud, self._quiet))
        return np.asarray(np.maximum(loud - quiet, 0.01 * loud) + _TINY)

    def _covariances(self, chosen: np.ndarray) -> Complexes:
        """(bin, channel, channel), over each band's chosen frames."""
        bands = self._spectra.reshape(_BANDS, _BAND, *self._spectra.shape[1:])
        picked = np.concatenate([band[:, :, frames] for band, frames in zip(bands, chosen, strict=True)])
        return np.asarray(picked @ picked.conj().swapaxes(1, 2) / picked.shape[2])


def _spectra(audio: Floats) -> Complexes:
    return _STFT.whole_frames(audio[:, : audio.shape[1] // (_STRETCH * FRAME) * _STRETCH * FRAME])[_BINS]


def _agreement(spectra: Complexes) -> Floats:
    """Over the cells of the bass where either channel is well above its floor, and neither is zero."""
    bass = spectra[: _BASS.stop - _BASS.start].swapaxes(0, 1)
    sizes, rows = abs(bass), (len(bass), -1)
    is_loud = (sizes**2 > _ABOVE_FLOOR * np.quantile(sizes, 0.2, axis=2, keepdims=True) ** 2).reshape(rows)
    is_on = (sizes > 1e-4).reshape(rows)
    phases = (bass / (sizes + _TINY)).reshape(rows) * is_on
    sums = ((phases * is_loud) @ phases.conj().T).real
    counts = (is_loud & is_on).astype(np.float32) @ is_on.T.astype(np.float32)
    return np.asarray((sums + sums.T) / (counts + counts.T + 1))


def _swings_db(stretches: Floats) -> Floats:
    quiet, loud = np.quantile(stretches, [0.1, 0.97], axis=-1)
    return np.asarray(_db(loud / quiet).max(axis=0))


def _by_band(values: Floats) -> Floats:
    return np.asarray(values.reshape(_BANDS, _BAND, *values.shape[1:]).sum(axis=1, dtype=float))


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _db(power: Floats | float) -> Floats:
    return np.asarray(10 * np.log10(np.maximum(power, 1e-30)))

"""BSS Eval (Vincent, Gribonval and Févotte, 2006): how much of a track a short filter explains from the references."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg
from scipy.optimize import linear_sum_assignment

from roomears.dsp.units import Floats

TAPS = 512
EARLY_TAPS = 128  # a separating filter is not causal, so it gets taps on both sides
FLOOR = 1e-9  # of the track's energy: ratios end at about 90 dB either way
FRAME = 8192
FRAMES_AT_ONCE = 32


def correlate(signals: Floats, padded: Floats, reach: int) -> Floats:
    """(a, b, reach + lag): the sum over n of `signals[a, n] * others[b, n + lag]`, for lags up to `reach` either way.

    `padded` holds the others, with `reach` more samples at each end.
    """
    hop = FRAME - 2 * reach
    cross = np.zeros((FRAME // 2 + 1, len(signals), len(padded)), np.result_type(signals, 1j))
    for start in range(0, signals.shape[1], hop * FRAMES_AT_ONCE):
        count = min(FRAMES_AT_ONCE, -((start - signals.shape[1]) // hop))
        own = _spectra(signals[:, start:], hop, hop, count).conj()
        others = _spectra(padded[:, start:], FRAME, hop, count)
        cross += own @ others.swapaxes(1, 2)
    return np.asarray(fft.irfft(cross.transpose(1, 2, 0), FRAME)[..., : 2 * reach + 1])


class Scorer:
    """Scores any number of tracks against one set of references (talker, sample), whose matrices it factors once."""

    def __init__(self, references: Floats, taps: int = TAPS) -> None:
        self._references, self._taps = _of_unit_energy(references), taps
        self._among = self._correlated(self._references)
        self._factors: dict[tuple[int, ...], tuple[Floats, bool]] = {}

    def sdr_and_sir_db(self, track: Floats, talker: int) -> tuple[float, float]:
        """Of a track that is aligned with that talker's reference."""
        early = self._taps * EARLY_TAPS // TAPS
        with_track = self._correlated(_of_unit_energy(track[None]))[:, 0, self._taps - 1 - early :][:, : self._taps]
        target, speech = (self._explained(own, with_track) for own in ([talker], list(range(len(with_track)))))
        return _decibels(target, 1 - target), _decibels(target, speech - target)

    def matched_db(self, tracks: Floats) -> tuple[Floats, Floats]:
        """Each talker's SDR and SIR, in the track that the best matching gives them. There are tracks enough."""
        talkers = range(len(self._references))
        scores = np.array([[self.sdr_and_sir_db(track, talker) for track in tracks] for talker in talkers])
        sdr_db, sir_db = scores[linear_sum_assignment(scores[..., 1], maximize=True)].T
        return sdr_db, sir_db

    def _correlated(self, others: Floats) -> Floats:
        reach = self._taps - 1
        return correlate(self._references, np.pad(others, ((0, 0), (reach, reach))), reach)

    def _explained(self, talkers: list[int], with_track: Floats) -> float:
        """The energy of the track's projection on all delays of these talkers' references."""
        if (key := tuple(talkers)) not in self._factors:
            among, middle = self._among[talkers][:, talkers], self._taps - 1
            gram = np.block([[linalg.toeplitz(pair[middle:], pair[middle::-1]) for pair in row] for row in among])
            gram[np.diag_indices_from(gram)] += FLOOR  # a reference may be silent, or empty in some band
            self._factors[key] = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        own = with_track[talkers].ravel()
        return float(own @ linalg.cho_solve(self._factors[key], own, check_finite=False))


def sdr_and_sir_db(track: Floats, references: Floats, talker: int) -> tuple[float, float]:
    return Scorer(references).sdr_and_sir_db(track, talker)


def _of_unit_energy(signals: Floats) -> Floats:
    norms = np.linalg.norm(signals.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(signals / np.where(norms > 0, norms, 1))


def _spectra(signals: Floats, size: int, hop: int, count: int) -> np.ndarray:
    """(bin, signal, frame), with zeros past the end."""
    length = (count - 1) * hop + size
    whole = np.pad(signals[:, :length], ((0, 0), (0, max(length - signals.shape[1], 0))))
    return np.ascontiguousarray(fft.rfft(sliding_window_view(whole, size, axis=1)[:, ::hop], FRAME).transpose(2, 0, 1))


def _decibels(wanted: float, unwanted: float) -> float:
    return float(10 * np.log10(max(wanted, FLOOR) / max(unwanted, FLOOR)))

"""Thesis 5.5.3, figures 5.24 and 5.25: five talkers cut out of three microphones by masks."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from roomears.bss import gsct, masks, sct, stft
from roomears.dsp.units import Floats
from roomears.reproduce.report import Cell, Claim, Report, Table
from roomears.reproduce.support import fanned, ringed
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

_MICS = fanned.row(0, -0.4, 0.4)
_MIXTURE, _DIRECT, _DOUBLE = "The mixture", "Binary, one GSCT peak a talker", "Binary, twice as many peaks"
_GCC = "Binary, GCC-PHAT over directions"
_EFFECTIVE_DB = 6.0

_Scores = dict[str, Floats]  # SIR and SDR


def run(trials: Trials) -> Report:
    scores = {}
    for t60_ms in trials.pick((150, 300), (50,)):
        each = [_trial(trials, t60_ms, seed) for seed in trials.seeds(3)]
        scores[t60_ms] = {name: np.mean([own[name] for own in each], axis=0) for name in each[0]}
    rows: list[list[Cell]] = [
        [t60, name, *map(float, own)] for t60, each in scores.items() for name, own in each.items()
    ]
    setting = (
        "**Masks.** Five talkers about 25° apart speak for 6 s before a row of three microphones, 0.4 m apart; the "
        "thesis's figure with its layout is lost. Tracks are cut from the middle microphone, not the best one, and "
        "scored with 1,024 taps. Each talker is given the mask whose TDOAs are nearest."
    )
    table = Table("Five talkers from three microphones", ["T60 (ms)", "Masks", "SIR (dB)", "SDR (dB)"], rows)
    return Report(setting, [claim for own in scores.items() for claim in _claims(*own)], [table])


def _trial(trials: Trials, t60_ms: int, seed: int) -> _Scores:
    count, seconds, frame, taps = trials.pick((5, 6.0, 2048, 1024), (4, 1.0, 256, 16))
    places = fanned.places(count, 25, seed)
    heard = images(trials.speech(count, seconds, seed), ringed.room(t60_ms, _MICS, places, seed))
    audio, true_s, hz = heard.sum(axis=0), gsct.at_points(_MICS, places), stft.frequencies(frame)
    spectra, dense = stft.forward(audio, frame), stft.forward(audio, frame, frame // 8)
    mixings, scorer = fanned.mixings(spectra, trials.pick(1.0, 0.25)), Scorer(heard[:, 0], taps)

    def tracks(tdoas_s: Floats, cut: Callable[..., Floats] = masks.binary) -> Floats:
        nearest = linear_sum_assignment(np.sqrt(fanned.errors_deg(tdoas_s, true_s, _MICS)))[1]
        gains = cut(dense, sct.ideal_mixing(tdoas_s, hz))[:, nearest]
        return stft.inverse(masks.apply(gains, dense), audio.shape[1], frame // 8)

    found_s = sct.tdoas(mixings, hz, count, _MICS)
    all_tracks = {
        _MIXTURE: audio[[0] * count],
        _DIRECT: tracks(found_s),
        _DOUBLE: tracks(sct.tdoas(mixings, hz, 2 * count, _MICS)),
        "Soft, one GSCT peak a talker": tracks(found_s, masks.soft),
        _GCC: tracks(fanned.by_gcc(spectra, hz, _MICS, count)),
        "Binary, true TDOAs": tracks(true_s),
    }
    return {
        name: np.mean([scorer.sdr_and_sir_db(own, talker) for talker, own in enumerate(each)], axis=0)[::-1]
        for name, each in all_tracks.items()
    }


def _claims(t60_ms: int, scores: _Scores) -> list[Claim]:
    (sir_db, sdr_db), (more_sir_db, more_sdr_db) = (scores[own] - scores[_MIXTURE] for own in (_DIRECT, _DOUBLE))
    return [
        Claim(
            "5.5.3",
            f"At {t60_ms} ms, masks from the GSCT's peaks separate more talkers than there are microphones.",
            f"SIR gains {sir_db:.1f} dB (we ask for {_EFFECTIVE_DB:.0f}) and SDR {sdr_db:.1f}; "
            f"from GCC-PHAT, SIR gains {(scores[_GCC] - scores[_MIXTURE])[0]:.1f}",
            bool(sir_db >= _EFFECTIVE_DB and sdr_db > 0),
        ),
        Claim(
            "5.5.3",
            f"At {t60_ms} ms, masks for the echoes too raise the SIR and lower the SDR.",
            f"SIR changes by {more_sir_db - sir_db:+.1f} dB, and SDR by {more_sdr_db - sdr_db:+.1f}",
            bool(more_sir_db > sir_db and more_sdr_db < sdr_db),
        ),
    ]

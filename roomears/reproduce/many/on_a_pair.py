"""Thesis 5.5.1, figures 5.7 to 5.10: up to seven directions from two microphones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roomears.bss import gcc, gsct, sct, stft
from roomears.common.picture.style import INK, TALKER_COLOURS
from roomears.dsp.tdoas import pair_points
from roomears.dsp.units import Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import fanned
from roomears.reproduce.support.plots import legend_above, panels
from roomears.reproduce.support.rooms import FLAT_ROOMS, ROOMS, with_noise
from roomears.reproduce.trials import Trials, images


class _Case(NamedTuple):
    every: int  # of the loudspeakers that play
    spacing_m: float
    snr_db: int


_QUIET, _NOISY, _CLOSE = _CASES = _Case(1, 0.26, 20), _Case(1, 0.26, 5), _Case(2, 0.05, 20)
_ENVELOPES = ["SCT, tanh (5.30)", "SCT, adaptive (5.36)", "Cumulative GCC-PHAT"]
_METHODS = [*_ENVELOPES, "GCC-PHAT histogram", "Fast search"]
_TANH, _ADAPTIVE, _GCC, _HISTOGRAM, _SEARCH = range(5)
_BLOCK_S = 0.3
_MOST = 80.0  # percent


@dataclass(frozen=True)
class _Found:
    true_s: Floats
    envelopes: Floats  # (method, lag), at the end
    located: list[float]  # for each method
    errors_deg: Floats  # (method, block): the RMS distance from each source to the nearest peak


def run(trials: Trials) -> Report:
    found: dict[_Case, list[_Found]] = {own: [] for own in _CASES}
    count, seconds = trials.pick((7, 10.0), (3, 1.0))
    for seed in trials.seeds(6):
        places = fanned.places(count, 13, seed)
        layouts = [fanned.row(-own.spacing_m / 2, own.spacing_m / 2) for own in _CASES]
        room = trials.pick(ROOMS[750], FLAT_ROOMS[150]).responses(np.concatenate(layouts), places, seed)
        heard = np.split(images(fanned.sounds(trials, count, seconds, seed), room), len(_CASES), axis=1)
        for case, mics, own in zip(_CASES, layouts, heard, strict=True):
            audio = with_noise(own[:: case.every].sum(axis=0), case.snr_db, seed)
            true_s = gsct.at_points(mics, places[:: case.every])
            found[case].append(_located(audio, mics, true_s, case.spacing_m, trials.pick(2048, 512)))
    shares = {case: np.mean([own.located for own in each], axis=0) for case, each in found.items()}
    rows: list[list[Cell]] = [
        [len(found[case][0].true_s), case.spacing_m, case.snr_db, *map(float, own)] for case, own in shares.items()
    ]
    setting = (
        "**Two microphones.** Seven sources are about 13° apart, or four about 26°, in a room with a T60 of about "
        "700 ms. They sound for 10 s, in blocks of 300 ms. GCC-PHAT has frames of 4,096 samples, 256 apart. "
        "The verdicts are for the tanh kernel."
    )
    table = Table(
        "Two microphones: sources located, in percent", ["Sources", "Spacing (m)", "SNR (dB)", *_METHODS], rows
    )
    return Report(setting, _claims(shares), [table], [_plot(found)])


def _located(audio: Floats, mics: Floats, true_s: Floats, spacing_m: float, frame: int) -> _Found:
    hz, lags_s = stft.frequencies(frame), sct.lags(spacing_m)
    mixings = fanned.mixings(stft.forward(audio, frame), _BLOCK_S)
    for_gcc = stft.forward(audio, 2 * frame, frame // 8), stft.frequencies(2 * frame), lags_s
    by_frame = gcc.cumulative(*for_gcc)
    growing = [
        sct.cumulative(mixings, hz, lags_s, kernel="tanh", alpha=sct.fixed_alpha(spacing_m)),
        sct.cumulative(mixings, hz, lags_s),
        by_frame[np.arange(1, len(mixings) + 1) * len(by_frame) // len(mixings) - 1],
    ]

    def peaks(envelope: Floats) -> Floats:
        return pair_points(sct.peaks(envelope, lags_s, len(true_s)))

    ends = np.array([own[-1] for own in growing])
    results = [*map(peaks, ends), peaks(gcc.histogram(*for_gcc) * 1.0), sct.tdoas(mixings, hz, len(true_s), mics)]
    misses = np.array([[fanned.errors_deg(peaks(own), true_s, mics).min(axis=1) for own in each] for each in growing])
    shares = [fanned.located(own, true_s, mics) for own in results]
    return _Found(true_s, ends, shares, np.sqrt(np.square(misses).mean(axis=2)))


def _claims(shares: dict[_Case, Floats]) -> list[Claim]:
    def against(case: _Case, rival: int, source: str, text: str) -> Claim:
        own = shares[case]
        found = f"{own[_TANH]:.0f}% with tanh and {own[_ADAPTIVE]:.0f}% adaptive, against {own[rival]:.0f}%"
        return Claim(source, text, found, bool(own[_TANH] > own[rival]))

    quiet = shares[_QUIET][_TANH]
    return [
        Claim(
            "5.5.1, figure 5.7",
            "With two microphones, the cumulative SCT has clear peaks at seven sources.",
            f"At an SNR of 20 dB it locates {quiet:.0f}% (we ask for {_MOST:.0f}%), "
            f"and GCC-PHAT {shares[_QUIET][_GCC]:.0f}%",
            bool(quiet >= _MOST),
        ),
        against(_NOISY, _GCC, "Figure 5.7", "At an SNR of 5 dB, it does better than the cumulative GCC-PHAT."),
        against(_CLOSE, _GCC, "Figure 5.9", "At a spacing of 5 cm, it resolves sources that GCC-PHAT does not."),
        against(_NOISY, _HISTOGRAM, "Figure 5.10", "In noise, it is more reliable than a histogram of GCC-PHAT."),
    ]


def _plot(found: dict[_Case, list[_Found]]) -> Plot:
    figure, axes = panels(len(found), 2, height=3)
    for (case, each), above, below in zip(found.items(), axes, axes[len(found) :], strict=False):
        errors_deg = np.mean([own.errors_deg for own in each], axis=0)
        for name, colour, envelope, own in zip(_ENVELOPES, TALKER_COLOURS, each[0].envelopes, errors_deg, strict=False):
            heights = (envelope - envelope.min()) / np.ptp(envelope)
            above.plot(1e3 * sct.lags(case.spacing_m), heights, color=colour, label=name)
            below.plot(_BLOCK_S * np.arange(1, len(own) + 1), own, color=colour)
        above.vlines(1e3 * each[0].true_s[:, 1], 0, 1, INK, ":", label="True")
        above.set(title=f"{case.spacing_m} m, SNR {case.snr_db} dB", xlabel="TDOA (ms)", ylabel="Envelope, scaled")
        below.set(xlabel="Time (s)", ylabel="RMS error (°)", ylim=(0, None))
    legend_above(figure, axes[0], 4)
    caption = (
        "Figures 5.7 and 5.9: the first trial's envelopes, and all trials' distance from a source to the nearest peak."
    )
    return Plot("pair", caption, figure)

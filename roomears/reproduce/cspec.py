"""Thesis 6.6: cSPEC against TDOAs alone, on short blocks from widely spaced microphones."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from roomears.bss import activity, cspec, demixing, sct, stft
from roomears.bss.rr_ica import rr_ica
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp.units import RATE, Complexes, Floats, Integers
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import ringed
from roomears.reproduce.support.plots import legend_above, panels
from roomears.reproduce.support.steps import Unordered, auxiva
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

_SOLVERS = ["TDOAs alone", "cSPEC as printed", "cSPEC, default", "Activity alone"]
_SCORED = [*_SOLVERS, "True order", "AuxIVA"]
_TDOAS, _PRINTED, _OURS, _, _TRUE, _IVA = range(6)
_GAMMAS = (0.5, 0.7, 0.9, 0.95)
_PASSES = 6
_SAME = 2.0  # percentage points


@dataclass(frozen=True)
class _Results:
    errors: dict[float, Floats]  # for each length of block: (block, solver), in percent
    scores: dict[float, Floats]  # (method, SDR and SIR)
    convergence: Floats  # (gamma, pass)


def run(trials: Trials) -> Report:
    results = _measured(trials)
    rows: list[list[Cell]] = [
        [seconds, name, float(errors[:, at].mean()) if at < len(_SOLVERS) else None, *map(float, scores[at, ::-1])]
        for (seconds, errors), scores in zip(results.errors.items(), results.scores.values(), strict=True)
        for at, name in enumerate(_SCORED)
    ]
    setting = (
        "Three talkers stand 1 m from an L of three microphones that are 0.5 m apart, in a room with a measured T60 of "
        "300 ms. Each block of 8 s of speech is separated by itself, by RR-ICA on frames of 2,048 samples. The blocks' "
        "tracks are then matched to the talkers, joined, and scored with 512 taps. AuxIVA stands in for the thesis's "
        'IVA. "TDOAs alone" is (6.1), and "cSPEC as printed" is section 6.5. "cSPEC, default" and "Activity alone" are '
        "this library's. The thesis's results survive only as captions, so there are no values of its own to show."
    )
    table = Table("Figures 6.3 and 6.5", ["Block (s)", "Order by", "Errors (%)", "SIR (dB)", "SDR (dB)"], rows)
    return Report(setting, _claims(results), [table], [_plot(results)])


def _measured(trials: Trials) -> _Results:
    lengths_s, frame = trials.pick((1.0, 2.0, 4.0), (0.5, 1.0)), trials.pick(2048, 512)
    errors: dict[float, list[list[float]]] = {own: [] for own in lengths_s}
    scores: dict[float, list[Floats]] = {own: [] for own in lengths_s}
    convergence = []
    for seed in trials.seeds(6):
        places = ringed.ring(ringed.three_azimuths_deg(seed))
        room = ringed.room(trials.pick(300, 150), ringed.corner(0.5), places, seed)
        heard = images(trials.speech(3, trials.pick(8, 1), seed), room)
        scorer = Scorer(heard[:, 0], trials.pick(512, 32))
        for seconds in lengths_s:
            tracks = []
            for block in np.split(heard, heard.shape[2] // round(seconds * RATE), axis=2):
                bins = Unordered.of(block.sum(axis=0), block, frame, rr_ica)
                tdoas_s = sct.tdoas(bins.mixing, bins.hz)
                orders = _orders(bins, tdoas_s)
                errors[seconds].append([float(bins.errors(own).mean()) for own in orders])
                found = [demixing.reordered(bins.demixing, own) for own in (*orders, bins.true_order)]
                tracks.append([_tracks(own, bins.spectra, block[:, 0]) for own in (*found, auxiva(bins.spectra))])
            scores[seconds].append(np.mean([scorer.matched_db(own) for own in np.concatenate(tracks, axis=2)], axis=2))
        convergence.append(_convergence(bins, tdoas_s))
    means = {seconds: np.mean(own, axis=0) for seconds, own in scores.items()}
    return _Results({seconds: np.array(own) for seconds, own in errors.items()}, means, np.mean(convergence, axis=0))


def _orders(bins: Unordered, tdoas_s: Floats) -> list[Integers]:
    given = bins.separated, bins.mixing, bins.hz
    return [
        sct.order_by_tdoas(bins.mixing, bins.hz, tdoas_s, continuity=False),
        cspec.permutation(*given, tdoas_s=tdoas_s, printed=True),
        cspec.permutation(*given, tdoas_s=tdoas_s),
        activity.permutation(*given),
    ]


def _tracks(ordered: Complexes, spectra: Complexes, references: Floats) -> Floats:
    """At the first microphone, in the references' order."""
    tracks = stft.inverse(demixing.apply(demixing.minimal_distortion(ordered, 0), spectra), references.shape[1])
    return np.asarray(tracks[linear_sum_assignment(references @ tracks.T, maximize=True)[1]])


def _convergence(bins: Unordered, tdoas_s: Floats) -> list[list[float]]:
    solver = partial(cspec.permutation, bins.separated, bins.mixing, bins.hz, tdoas_s=tdoas_s, printed=True)
    return [
        [float(bins.errors(solver(gamma=gamma, passes=passes)).mean()) for passes in range(_PASSES + 1)]
        for gamma in _GAMMAS
    ]


def _claims(results: _Results) -> list[Claim]:
    claims = [
        Claim(
            "6.6, figure 6.3",
            f"On blocks of {seconds:g} s, cSPEC makes fewer errors than TDOAs alone.",
            f"{own[:, _PRINTED].mean():.1f}% as printed and {own[:, _OURS].mean():.1f}% by default, against "
            f"{own[:, _TDOAS].mean():.1f}%. As printed, fewer in {(own[:, _PRINTED] < own[:, _TDOAS]).sum()} of "
            f"{len(own)} blocks",
            bool(own[:, [_PRINTED, _OURS]].mean(axis=0).max() < own[:, _TDOAS].mean()),
        )
        for seconds, own in results.errors.items()
    ]
    ends = results.convergence[:, -1]
    (shortest_s, short), *_, (longest_s, long) = ((seconds, own[:, 1]) for seconds, own in results.scores.items())
    return [
        *claims,
        Claim(
            "Figure 6.4",
            "Within a few passes the errors settle at a level that hardly depends on the smoothing.",
            f"After {_PASSES} passes, {ends.min():.1f}% to {ends.max():.1f}% for gamma {_GAMMAS[0]} to {_GAMMAS[-1]}",
            bool(np.ptp(ends) <= _SAME and np.abs(ends - results.convergence[:, -3]).max() <= _SAME / 2),
        ),
        Claim(
            "Figure 6.5",
            "On short blocks, IVA does worse than cSPEC.",
            f"At {shortest_s:g} s, SIR {short[_IVA]:.1f} dB against {short[_PRINTED]:.1f} as printed and "
            f"{short[_OURS]:.1f} by default",
            bool(short[_IVA] < short[_PRINTED]),
        ),
        Claim(
            "Figure 6.5",
            "On longer blocks, cSPEC comes nearer to the true order's performance.",
            f"As printed, its SIR is {short[_TRUE] - short[_PRINTED]:.1f} dB short at {shortest_s:g} s, and "
            f"{long[_TRUE] - long[_PRINTED]:.1f} dB at {longest_s:g} s",
            bool(long[_TRUE] - long[_PRINTED] < short[_TRUE] - short[_PRINTED]),
        ),
    ]


def _plot(results: _Results) -> Plot:
    figure, (errors, passes, sir) = panels(3, height=4)
    lengths_s = list(results.errors)
    for at, (name, colour) in enumerate(zip(_SCORED, TALKER_COLOURS, strict=False)):
        if at < len(_SOLVERS):
            errors.plot(lengths_s, [own[:, at].mean() for own in results.errors.values()], "o-", color=colour)
        sir.plot(lengths_s, [own[at, 1] for own in results.scores.values()], "o-", color=colour, label=name)
    for gamma, curve, dashes in zip(_GAMMAS, results.convergence, (":", "-.", "-", "--"), strict=True):
        passes.plot(curve, dashes, color=TALKER_COLOURS[_PRINTED], label=f"{gamma}")
    errors.set(xlabel="Block (s)", ylabel="Permutation errors (%)", xticks=lengths_s, ylim=(0, None))
    passes.set(xlabel=f"Passes, on blocks of {lengths_s[-1]:g} s", ylabel="Permutation errors (%)", ylim=(0, None))
    sir.set(xlabel="Block (s)", ylabel="SIR (dB)", xticks=lengths_s)
    passes.legend(title="gamma")
    legend_above(figure, sir, len(_SCORED))
    return Plot("cspec", "Figures 6.3 to 6.5.", figure)

"""Thesis 4, Tables I and V: RR-ICA's filters, learnt on the start of a mixture and applied to all of it."""

import numpy as np

from roomears.bss import stft
from roomears.bss.rr_ica import rr_ica
from roomears.common.picture.style import INK, TALKER_COLOURS
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import close_pair
from roomears.reproduce.support.plots import legend_above, log_ticks, panels
from roomears.reproduce.support.steps import by_filters
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

_TABLES = {160: "Table I", 700: "Table V"}
_SDR, _SIR = range(2)
# For each length in seconds and FFT size: the thesis's SDR and SIR at 160 ms, and the same at 700 ms.
_THESIS = {
    (0.5, 1024): ((5.88, 7.49), (3.14, 6.69)),
    (0.5, 2048): ((5.48, 7.84), (2.57, 6.83)),
    (0.5, 4096): None,
    (1.0, 1024): ((6.61, 8.11), (3.60, 7.17)),
    (1.0, 2048): ((6.86, 8.79), (3.52, 7.58)),
    (1.0, 4096): ((5.67, 8.77), (3.02, 7.61)),
    (2.0, 1024): ((7.06, 8.54), (3.77, 7.51)),
    (2.0, 2048): ((7.86, 9.59), (3.96, 8.18)),
    (2.0, 4096): ((7.54, 10.15), (4.03, 8.80)),
    (4.0, 1024): ((7.32, 8.77), (3.80, 7.57)),
    (4.0, 2048): ((8.61, 10.36), (4.01, 8.27)),
    (4.0, 4096): ((8.87, 11.29), (4.45, 9.45)),
    (4.0, 8192): ((7.26, 10.15), (5.19, 10.43)),
    (4.0, 16384): ((5.40, 9.19), (4.59, 9.70)),
    (9.0, 1024): ((7.43, 8.88), (3.83, 7.60)),
    (9.0, 2048): ((8.74, 10.43), (4.06, 8.36)),
    (9.0, 4096): ((9.61, 12.06), (4.61, 9.70)),
    (9.0, 8192): ((9.10, 11.87), (5.72, 11.21)),
    (9.0, 16384): ((7.90, 10.77), (6.70, 12.11)),
}

Case = tuple[float, int]
Scores = dict[Case, Floats]  # (SDR and SIR, mixture, talker)


def run(trials: Trials) -> Report:
    cases = trials.pick(list(_THESIS), [(0.5, 1024), (1.0, 2048)])
    scores = {t60_ms: _measured(trials, t60_ms, cases) for t60_ms in trials.pick((160, 700), (160,))}
    setting = (
        f"{close_pair.PLACES} {close_pair.TESTS} Each has 15 mixtures of 9 s. "
        "Filters are learnt on the first seconds by `rr_ica` with its defaults and a hop of a quarter, with no "
        "permutation solver. They are scaled by minimal distortion, smoothed, and applied as FIR filters to the whole "
        "mixture, which is scored with 1,024 taps. Both voices talk from the start. The thesis has no FFT of 4,096 on "
        "0.5 s; ours has, since its frames may reach past the ends. "
        "The spread is the standard deviation over all separated talkers."
    )
    claims = [claim for t60_ms, own in scores.items() for claim in _claims(t60_ms, own)]
    tables = [_table("the best FFT size", t60_ms, own, _best(own, t60_ms)) for t60_ms, own in scores.items()]
    tables += [_table("every FFT size", t60_ms, own, [(at, at) for at in own]) for t60_ms, own in scores.items()]
    return Report(setting, claims, tables, [_plot(scores)])


def _measured(trials: Trials, t60_ms: int, cases: list[Case]) -> Scores:
    found: dict[Case, list[tuple[Floats, Floats]]] = {case: [] for case in cases}
    for seed in trials.seeds(15):
        heard = images(_talking(trials.speech(2, cases[-1][0], seed)), close_pair.room(t60_ms, seed))
        mixture, scorer = heard.sum(axis=0), Scorer(heard[:, 0], trials.pick(1024, 128))
        for seconds, frame in cases:
            learnt = rr_ica(stft.forward(mixture[:, : round(seconds * RATE)], frame))
            found[seconds, frame].append(scorer.matched_db(by_filters(learnt, mixture)))
    return {case: np.swapaxes(own, 0, 1) for case, own in found.items()}


def _talking(speech: Floats) -> Floats:
    """Each voice from its first half second that has half its mean power. A sentence does not start with a pause."""
    sums = np.cumsum(np.square(speech), axis=1, dtype=float)
    starts = np.argmax(sums[:, RATE // 2 :] - sums[:, : -RATE // 2] >= RATE / 4, axis=1)
    return np.array([np.roll(own, -start) for own, start in zip(speech, starts, strict=True)])


def _printed(t60_ms: int, case: Case) -> tuple[float, float]:
    """NaN where the thesis has no figures."""
    both = _THESIS[case]
    return both[list(_TABLES).index(t60_ms)] if both else (np.nan, np.nan)


def _best(scores: Scores, t60_ms: int) -> list[tuple[Case, Case]]:
    """For each length, the case with our best SIR, and that with the thesis's."""
    lengths_s = sorted({seconds for seconds, _ in scores})
    return [
        (
            max(own, key=lambda case: scores[case][_SIR].mean()),
            own[np.nanargmax([_printed(t60_ms, case)[_SIR] for case in own])],
        )
        for own in ([case for case in scores if case[0] == seconds] for seconds in lengths_s)
    ]


def _table(caption: str, t60_ms: int, scores: Scores, cases: list[tuple[Case, Case]]) -> Table:
    columns = ["Length (s)", "FFT", "SIR (dB)", "Spread", "SDR (dB)", "Thesis: FFT", "Thesis: SIR", "Thesis: SDR"]
    rows: list[list[Cell]] = []
    for ours, theirs in cases:
        sdr_db, sir_db = scores[ours]
        figures = map(float, (sir_db.mean(), sir_db.std(), sdr_db.mean()))
        printed = (theirs[1], *_printed(t60_ms, theirs)[::-1]) if _THESIS[theirs] else (None,) * 3
        rows.append([f"{ours[0]:g}", ours[1], *figures, *printed])
    return Table(f"{_TABLES[t60_ms]}, T60 {t60_ms} ms: {caption}", columns, rows)


def _claims(t60_ms: int, scores: Scores) -> list[Claim]:
    best, claims = _best(scores, t60_ms), []
    for ours, theirs in (best[0], best[-1]):
        sir_db, wanted_db = scores[ours][_SIR].mean(axis=1), _printed(t60_ms, theirs)[_SIR]
        text = f"At a T60 of {t60_ms} ms, filters learnt on {ours[0]:g} s give an SIR of {wanted_db:.1f} dB."
        found = (
            f"{sir_db.mean():.1f} dB at FFT {ours[1]}, with a standard error of {sir_db.std() / len(sir_db) ** 0.5:.1f}"
        )
        claims.append(Claim(_TABLES[t60_ms], text, found, bool(sir_db.mean() >= wanted_db)))
    return claims


def _plot(scores: dict[int, Scores]) -> Plot:
    figure, each = panels(len(scores))
    for axes, (t60_ms, own) in zip(each, scores.items(), strict=True):
        best = _best(own, t60_ms)
        lengths_s = [ours[0] for ours, _ in best]
        for measure, name, dashes in ((_SIR, "SIR", "o-"), (_SDR, "SDR", "s--")):
            ours_db = [own[ours][measure].mean() for ours, _ in best]
            axes.plot(lengths_s, ours_db, dashes, color=TALKER_COLOURS[0], label=f"{name}, ours")
            theirs_db = [_printed(t60_ms, theirs)[measure] for _, theirs in best]
            axes.plot(lengths_s, theirs_db, dashes, color=INK, label=f"{name}, thesis")
        axes.set(xlabel="Learnt on (s)", ylabel="dB", title=f"T60 {t60_ms} ms", ylim=(0, None))
        log_ticks(axes, lengths_s)
    legend_above(figure, each[0], 4)
    return Plot("lengths", "Figures 4.9 and 4.10: the best FFT size for each length.", figure)

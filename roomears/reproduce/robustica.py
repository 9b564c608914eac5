"""Albataineh and Salem, section V: six permutation solvers, windows and overlaps, and RobustICA against its rivals."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from matplotlib.figure import Figure

from roomears.bss import demixing, profiles, stft
from roomears.bss.robustica import robustica
from roomears.bss.rr_ica import rr_ica
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp.units import RATE, Complexes, Floats, Integers
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import close_pair
from roomears.reproduce.support.plots import legend_above, panels
from roomears.reproduce.support.rooms import with_noise
from roomears.reproduce.support.steps import auxiva, by_filters
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

_T60S_MS = {"Test1": 160, "Test2": 700}
_NUMBERED: tuple[tuple[profiles.Profile, profiles.Search], ...] = (
    ("envelope", "iterative"),
    ("log-power", "iterative"),
    ("envelope", "kmeans"),
    ("log-power", "kmeans"),
    ("dominance", "iterative"),
    ("dominance", "kmeans"),
)
_SOLVERS = {
    f"{number}: {profile}, {search}": partial(profiles.permutation, profile=profile, search=search)
    for number, (profile, search) in enumerate(_NUMBERED, 1)
}
_PRINTED, _OURS, _RIVALS = "RobustICA as printed", "RobustICA, levelled", ("RR-ICA", "AuxIVA")
_SAME_DB = 0.5


def _as_printed(spectra: Complexes) -> Complexes:
    return robustica(spectra, levelling=0, sign=0)


@dataclass(frozen=True)
class _Recipe:
    """The defaults are the paper's choices."""

    method: Callable[[Complexes], Complexes] = _as_printed
    solver: Callable[..., Integers] | None = _SOLVERS["5: dominance, iterative"]
    window: str = "hamming"
    overlap: float = 0.65


_METHODS = {
    _PRINTED: _Recipe(),
    _OURS: _Recipe(robustica),
    "RR-ICA": _Recipe(rr_ica, None, "hann", 0.75),  # as in the thesis; at 2 cm the SCT spoils its own order
    "AuxIVA": _Recipe(auxiva, None, "hann", 0.75),
}


class _Bench:
    def __init__(self, trials: Trials) -> None:
        self.lengths_s = trials.pick((0.5, 1.0, 2.0, 4.0, 9.0), (0.5, 1.0))
        self.frames = trials.pick((1024, 2048, 4096, 8192), (512,))
        self._trials = trials
        self._scenes = {room: [self._scene(room, seed) for seed in trials.seeds(4)] for room in _T60S_MS}
        self.score = cache(self._score)

    def best(self, room: str, recipe: _Recipe, seconds: float) -> Floats:
        """At the frame size with the best SIR, of those that fit three times into the signal."""
        scores = [self.score(room, recipe, seconds, own) for own in self.frames if 3 * own <= seconds * RATE]
        return max(scores, key=lambda own: own[0])

    def _scene(self, room: str, seed: int) -> tuple[Floats, Scorer]:
        t60_ms = self._trials.pick(_T60S_MS[room], min(_T60S_MS[room], 300))
        heard = images(self._trials.speech(2, self.lengths_s[-1], seed), close_pair.room(t60_ms, seed))
        return with_noise(heard.sum(axis=0), 60, seed), Scorer(heard[:, 0], self._trials.pick(1024, 128))

    def _score(self, room: str, recipe: _Recipe, seconds: float, frame: int) -> Floats:
        """The mean SIR and SDR, and the solver's CPU time in milliseconds."""
        scores = []
        for audio, scorer in self._scenes[room]:
            hop = round(frame * (1 - recipe.overlap))
            spectra = stft.forward(audio[:, : round(seconds * RATE)], frame, hop, recipe.window)
            found, spent_s = recipe.method(spectra), 0.0
            if recipe.solver:
                given = (
                    demixing.apply(found, spectra),
                    demixing.to_mixing(found),
                    stft.frequencies(frame),
                    close_pair.MICS,
                )
                began_s = time.process_time()
                order = recipe.solver(*given)
                found, spent_s = demixing.reordered(found, order), time.process_time() - began_s
            sdr_db, sir_db = scorer.matched_db(by_filters(found, audio))
            scores.append([sir_db.mean(), sdr_db.mean(), 1000 * spent_s])
        return np.asarray(np.mean(scores, axis=0))


def run(trials: Trials) -> Report:
    bench = _Bench(trials)
    parts = _solvers(bench), _windows(bench, trials), _rivals(bench)
    setting = (
        f"{close_pair.PLACES} {close_pair.TESTS} Filters are "
        "learnt on the first part of 9 s, applied to all of it, and scored with 1,024 taps; each figure is the mean of "
        "four pairs of talkers. The paper's results survive only as captions, so there are no values of its own to "
        "show. AuxIVA (30 iterations) stands in for its gradient IVA; Parra's and Pham's methods are not run. "
        '"Levelled" is this library\'s default, and is not in the paper.'
    )
    return Report(
        setting,
        [claim for claims, _, _ in parts for claim in claims],
        [table for _, tables, _ in parts for table in tables],
        [plot for _, _, plots in parts for plot in plots],
    )


_Part = tuple[list[Claim], list[Table], list[Plot]]


def _solvers(bench: _Bench) -> _Part:
    frame = bench.frames[len(bench.frames) // 3]
    scores = {
        name: np.array([bench.score("Test1", _Recipe(solver=solver), own, frame) for own in bench.lengths_s])
        for name, solver in _SOLVERS.items()
    }

    def mean(word: str) -> Floats:
        return np.asarray(np.mean([own for name, own in scores.items() if word in name], axis=0))

    sir = {own: mean(own)[:, 0] for own in ("dominance", "log-power", "envelope")}
    drop = {name: own[-1] - own[0] for name, own in sir.items()}
    gap = np.abs(np.subtract(*(own[:, 0] for name, own in scores.items() if "dominance" in name))).max()
    iterative_ms, kmeans_ms = mean("iterative")[-1, 2], mean("kmeans")[-1, 2]
    claims = [
        Claim(
            "V.A, figure 2",
            "Dominance profiles do best over the range of lengths.",
            "Mean SIR: " + ", ".join(f"{name} {own.mean():.1f} dB" for name, own in sir.items()),
            bool(sir["dominance"].mean() >= max(own.mean() for own in sir.values())),
        ),
        Claim(
            "V.A, figure 2",
            "Envelopes are more sensitive to the length than log-power profiles.",
            f"From the longest to the shortest they lose {drop['envelope']:.1f} and {drop['log-power']:.1f} dB of SIR",
            bool(drop["envelope"] > drop["log-power"]),
        ),
        Claim(
            "V.A",
            "With dominance profiles, the iterative search and k-means do equally well.",
            f"Their SIRs differ by at most {gap:.2f} dB. With two sources the profiles are opposites, so both agree",
            bool(gap < _SAME_DB),
        ),
        Claim(
            "IV.B, figure 4",
            "k-means costs less than the iterative search (taken as a tenth less, since times vary).",
            f"{kmeans_ms:.1f} against {iterative_ms:.1f} ms of CPU, on the longest signal",
            bool(kmeans_ms < 0.9 * iterative_ms),
        ),
    ]
    caption = f"Figures 2 to 4: the six solvers in Test1, with frames of {frame} samples"
    tables, figure = _by_length(caption, bench, scores, ("SIR (dB)", "SDR (dB)", "CPU time (ms)"))
    return claims, tables, [Plot("solvers", caption, figure)]


def _windows(bench: _Bench, trials: Trials) -> _Part:
    seconds, frame = bench.lengths_s[-1], bench.frames[2 * len(bench.frames) // 3]
    names = trials.pick(("hamming", "hann", "blackman", "bartlett", "boxcar"), ("hamming", "boxcar"))
    parts = trials.pick((0.0, 0.25, 0.5, 0.65, 0.75, 0.875), (0.0, 0.65))
    windows = {own: bench.score("Test2", _Recipe(window=own), seconds, frame) for own in names}
    overlaps = {own: bench.score("Test2", _Recipe(overlap=own), seconds, frame) for own in parts}
    window, overlap = max(windows, key=lambda own: windows[own][0]), max(overlaps, key=lambda own: overlaps[own][0])
    claims = [
        Claim(
            "V.A, figure 5",
            f"Hamming's window is the one to use (taken as within {_SAME_DB} dB of the best).",
            f"SIR {windows['hamming'][0]:.1f} dB; the best is {window}, with {windows[window][0]:.1f}",
            bool(windows["hamming"][0] > windows[window][0] - _SAME_DB),
        ),
        Claim(
            "V.A, figure 6",
            f"An overlap of 0.65 is in the best range (taken as within {_SAME_DB} dB of the best).",
            f"SIR {overlaps[0.65][0]:.1f} dB; the best is {overlap}, with {overlaps[overlap][0]:.1f}",
            bool(overlaps[0.65][0] > overlaps[overlap][0] - _SAME_DB),
        ),
    ]
    where, measures = f"in Test2, with frames of {frame} samples", ["SIR (dB)", "SDR (dB)"]
    tables = [
        Table(f"Figure 5: windows {where}", ["Window", *measures], [_row(k, v[:2]) for k, v in windows.items()]),
        Table(f"Figure 6: overlaps {where}", ["Overlap", *measures], [_row(k, v[:2]) for k, v in overlaps.items()]),
    ]
    return claims, tables, []


def _rivals(bench: _Bench) -> _Part:
    claims, tables, plots = [], [], []
    for room, figures in (("Test1", "7 and 8"), ("Test2", "9 and 10")):
        scores = {
            name: np.array([bench.best(room, recipe, own) for own in bench.lengths_s])
            for name, recipe in _METHODS.items()
        }
        for rival in _RIVALS:
            printed, ours = ((scores[own] - scores[rival])[:, :2] for own in (_PRINTED, _OURS))
            claims.append(
                Claim(
                    f"V.B, figures {figures}",
                    f"In {room}, RobustICA beats {rival} in SIR and SDR at every length.",
                    f"It does at {(printed > 0).all(axis=1).sum()} of {len(printed)} lengths, and its SIR leads by "
                    f"{printed[:, 0].min():.1f} to {printed[:, 0].max():.1f} dB. "
                    f"Levelled, it does at {(ours > 0).all(axis=1).sum()}",
                    bool((printed > 0).all()),
                )
            )
        caption = f"Figures {figures}: {room}, each method at its best frame size"
        own_tables, figure = _by_length(caption, bench, scores, ("SIR (dB)", "SDR (dB)"))
        tables += own_tables
        plots.append(Plot(room.lower(), caption, figure))
    by_frame = [
        _row(name, np.array([bench.score("Test2", recipe, bench.lengths_s[-1], own)[0] for own in bench.frames]))
        for name, recipe in _METHODS.items()
    ]
    tables.append(Table("Figure 11: SIR (dB) in Test2 by frame size", ["Method", *map(str, bench.frames)], by_frame))
    return claims, tables, plots


def _row(name: Cell, values: Floats) -> list[Cell]:
    return [name, *values.tolist()]


def _by_length(
    caption: str, bench: _Bench, scores: dict[str, Floats], measures: tuple[str, ...]
) -> tuple[list[Table], Figure]:
    """A table and a panel for each measure of scores (length, measure)."""
    (figure, each), tables = panels(len(measures), height=4.2), []
    lengths = [f"{own:g} s" for own in bench.lengths_s]
    for at, (measure, axes) in enumerate(zip(measures, each, strict=True)):
        rows = [_row(name, own[:, at]) for name, own in scores.items()]
        tables.append(Table(f"{caption}. {measure}", ["Method", *lengths], rows))
        for (name, own), colour, marker in zip(scores.items(), TALKER_COLOURS, "os^vD+", strict=False):
            axes.plot(lengths, own[:, at], color=colour, marker=marker, label=name)
        axes.set(xlabel="Length of the signal", ylabel=measure)
    legend_above(figure, each[0], -(-len(scores) // 2))
    return tables, figure

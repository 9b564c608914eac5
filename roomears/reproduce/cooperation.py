"""Thesis 8, Table 8.2 and figures 8.3 and 8.4: Cooperative Wiener-ICA against independent ICA at each node."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from roomears.bss import cooperative, gsct
from roomears.common.picture.style import INK, LIKELIHOOD, TALKER_COLOURS
from roomears.dsp.units import Complexes, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support.plots import log_ticks, panels
from roomears.reproduce.support.spread_out import Scene, floor, pair
from roomears.reproduce.trials import Trials

_METHODS: dict[str, Callable[..., list[Complexes]]] = {
    "CW-ICA": cooperative.cooperative_ica,
    "Independent ICA": cooperative.independent_ica,
    "Weighted ICA, ring cut": partial(cooperative.cooperative_ica, topology="cut"),
}
_OURS, _BASELINE, _CUT = _METHODS
_THESIS = {_OURS: (8.01, 5.1), _BASELINE: (1.34, -0.25), _CUT: (None, None)}
_BEST_M, _BASE_M = 0.2, 2.0  # the spacing in a pair, and that between the pairs' centres
_PLACES = np.array([[2.5, 2.2], [3.5, 2.2]])
_XS, _YS = np.arange(1.0, 5.01, 0.08), np.arange(1.2, 4.8, 0.08)


def run(trials: Trials) -> Report:
    laps, points = trials.pick(100, 10), floor(_XS, _YS)[:: trials.pick(1, 7)]
    scores: dict[str, list[Floats]] = {name: [] for name in _METHODS}
    shown: dict[str, tuple[Scene, list[Complexes]]] = {}
    for seed in trials.seeds(8):
        scene = _scene(trials, _BEST_M, seed)
        for name, method in _METHODS.items():
            mixings = method(scene.spectra, laps=laps)
            scores[name].append(np.append(scene.scores_db(mixings, points), _ambiguity(scene, mixings, points)))
            shown.setdefault(name, (scene, mixings))
    sweep = {own: _swept(trials, own, laps, points) for own in trials.pick((0.05, 0.1, 0.5, 1.0), (1.0,))}
    sweep = dict(sorted((sweep | {_BEST_M: np.array(scores[_OURS])[:, :2]}).items()))
    means = {name: np.mean(scores[name], axis=0) for name in _METHODS}
    setting = (
        "Two pairs of microphones lie on one line, with their centres 2 m apart, in a room with a measured T60 of "
        "300 ms. Two talkers stand about 1.2 m before them and 1 m apart; the thesis's drawing is lost, so those "
        "places are ours. Each of 8 mixtures is 6 s long, in frames of 2,048 samples with a hop of 256. After 100 "
        "laps the states give binary masks, ordered by the GSCT, and scored at one microphone with 1,024 taps. The "
        "baseline is the thesis's: the same steps at each node, with no weights. The third row is `--no-ring`, which "
        "keeps each node's own weights. A ghost has one talker's delay at one node and the other's at the other. "
        "Heights are of the GSCT in the Chebyshev norm, over its median. The thesis does not say which spacings "
        "Table 8.2 is a mean of; ours is at 0.2 m."
    )
    return Report(setting, _claims(means, sweep), _tables(means, sweep), [_spacings(sweep), _maps(shown)])


def _scene(trials: Trials, spacing_m: float, seed: int) -> Scene:
    mics = [pair(3 + side * _BASE_M / 2, 1.0, spacing_m) for side in (-1, 1)]
    return Scene(trials, mics, _PLACES, trials.pick(6, 1), 8, seed)


def _swept(trials: Trials, spacing_m: float, laps: int, points: Floats) -> Floats:
    """(mixture, SIR and SDR)."""
    scenes = (_scene(trials, spacing_m, seed) for seed in trials.seeds(8))
    return np.array([own.scores_db(cooperative.cooperative_ica(own.spectra, laps=laps), points) for own in scenes])


def _heights(mixings: list[Complexes], hz: Floats, tdoas_s: Floats) -> Floats:
    """The GSCT, over its median."""
    found = gsct.transform(
        np.concatenate(mixings, axis=1), hz, tdoas_s, norm="chebyshev", pairs=gsct.pairs_within([2, 2])
    )
    return np.asarray(found - np.median(found))


def _ambiguity(scene: Scene, mixings: list[Complexes], points: Floats) -> list[float]:
    """In percent: the bins in opposite orders, the ghosts' height against the talkers', and if both talkers win."""
    true_s, elsewhere_s = (gsct.at_points(np.vstack(scene.mics), own) for own in (scene.talkers, points[::23]))
    ghosts_s = np.hstack([true_s[:, :2], true_s[::-1, 2:]])
    talkers, ghosts = _heights(mixings, scene.hz, np.vstack([true_s, ghosts_s, elsewhere_s]))[:4].reshape(2, 2)
    return [scene.discord(mixings), 100 * ghosts.sum() / talkers.sum(), 100 * (talkers.min() > ghosts.max())]


def _tables(means: dict[str, Floats], sweep: dict[float, Floats]) -> list[Table]:
    rows: list[list[Cell]] = [[name, *own[:2].tolist(), *_THESIS[name]] for name, own in means.items()]
    doubts: list[list[Cell]] = [[name, *own[2:].tolist()] for name, own in means.items()]
    columns = ["Method", "SIR (dB)", "SDR (dB)", "Thesis: SIR", "Thesis: SDR"]
    swept: list[list[Cell]] = [[own, _BASE_M - own, *found.mean(axis=0).tolist()] for own, found in sweep.items()]
    return [
        Table("Table 8.2", columns, rows),
        Table("Figure 8.3: CW-ICA", ["In a pair, dm (m)", "Between the pairs, da (m)", "SIR (dB)", "SDR (dB)"], swept),
        Table(
            "Figure 8.4, in percent",
            [
                "Method",
                "Bins in opposite orders",
                "Ghosts' height, of the talkers'",
                "Mixtures with both talkers over both ghosts",
            ],
            doubts,
        ),
    ]


def _claims(means: dict[str, Floats], sweep: dict[float, Floats]) -> list[Claim]:
    sir, sdr, discord, ghosts, clear = means[_OURS]
    plain_sir, plain_sdr, plain_discord, plain_ghosts, plain_clear = means[_BASELINE]
    sirs = {spacing_m: own[:, 0].mean() for spacing_m, own in sweep.items()}
    return [
        Claim(
            "Table 8.2",
            "CW-ICA gives an SIR of 8.01 dB and an SDR of 5.1 dB.",
            f"{sir:.1f} and {sdr:.1f} dB",
            bool((means[_OURS][:2] >= np.array(_THESIS[_OURS])).all()),
        ),
        Claim(
            "Table 8.2",
            "Independent ICA does worse, at 1.34 and -0.25 dB.",
            f"{plain_sir:.1f} and {plain_sdr:.1f} dB: {sir - plain_sir:.1f} dB of SIR behind, and 6.7 in the thesis",
            bool(plain_sir < sir and plain_sdr < sdr),
        ),
        Claim(
            "Figure 8.3",
            "Microphones 0.2 m apart do best, and both 0.1 m and 1 m do worse.",
            "SIR " + ", ".join(f"{own:.1f} dB at {spacing_m:g} m" for spacing_m, own in sirs.items()),
            max(sirs, key=sirs.__getitem__) == _BEST_M,
        ),
        Claim(
            "Figure 8.4",
            "Without cooperation, ghosts rise at wrong places.",
            f"They are {plain_ghosts:.0f}% as high as the talkers, against {ghosts:.0f}% under CW-ICA",
            bool(plain_ghosts > ghosts),
        ),
        Claim(
            "8.3",
            "Under one Ψ, the nodes are likely to have the same permutation.",
            f"They differ in {discord:.0f}% of the bins, against {plain_discord:.0f}% alone",
            bool(discord < plain_discord / 2),
        ),
        Claim(
            "8.5",
            "CW-ICA locates the talkers without ambiguity.",
            f"Both stand over both ghosts in {clear:.0f}% of the mixtures, against {plain_clear:.0f}% alone",
            bool(clear == 100),
        ),
    ]


def _spacings(sweep: dict[float, Floats]) -> Plot:
    figure, (axes,) = panels(1)
    for at, name in enumerate(("SIR", "SDR")):
        scores = np.array([own[:, at] for own in sweep.values()])
        errors = scores.std(axis=1) / scores.shape[1] ** 0.5
        axes.errorbar(list(sweep), scores.mean(axis=1), errors, fmt="o-", color=TALKER_COLOURS[at], label=name)
    axes.set(xlabel="Spacing in each pair (m)", ylabel="dB", ylim=(0, None))
    log_ticks(axes, list(sweep))
    axes.legend()
    return Plot("spacings", "Figure 8.3: CW-ICA by spacing, with standard errors.", figure)


def _maps(shown: dict[str, tuple[Scene, list[Complexes]]]) -> Plot:
    figure = Figure(figsize=(8.4, 4.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), (_BASELINE, _OURS), strict=True):
        scene, mixings = shown[name]
        mics = np.vstack(scene.mics)
        heights = _heights(mixings, scene.hz, gsct.at_points(mics, floor(_XS, _YS)))
        axes.pcolormesh(_XS, _YS, heights.reshape(len(_YS), -1), cmap=LIKELIHOOD, vmin=0)
        axes.plot(*mics[:, :2].T, "^", color=INK)
        axes.plot(*scene.talkers[:, :2].T, "o", markersize=22, fillstyle="none", color=TALKER_COLOURS[3])
        axes.set(aspect="equal", title=name, xlabel="x (m)", ylabel="y (m)")
    return Plot("ghosts", "Figure 8.4: the GSCT of the first mixture. The rings are the talkers.", figure)

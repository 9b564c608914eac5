"""Thesis 5.5.1, figures 5.11 to 5.14: seven sources and their ghosts, from three microphones."""

import numpy as np

from roomears.bss import gsct, sct, stft
from roomears.common.picture.style import LIKELIHOOD, TALKER_COLOURS
from roomears.dsp.units import Complexes, Floats
from roomears.reproduce.report import Claim, Plot, Report, Table
from roomears.reproduce.support import fanned, ringed
from roomears.reproduce.support.plots import panels
from roomears.reproduce.trials import Trials, images

_SPACING_M = 0.2
_MICS = fanned.row(0, -_SPACING_M, _SPACING_M)
_PRODUCT, _PRINTED, _SEARCH = "Highest products of the pairs' SCTs (5.64)", "Highest GSCTs (5.4.2)", "Fast search"
_MOST = 80.0  # percent


def run(trials: Trials) -> Report:
    count, seconds, frame, t60_ms = trials.pick((7, 6.0, 2048, 300), (4, 1.0, 256, 50))
    hz, shares = stft.frequencies(frame), []
    plots: list[Plot] = []
    for seed in trials.seeds(6):
        places = fanned.places(count, 15, seed)
        heard = images(fanned.sounds(trials, count, seconds, seed), ringed.room(t60_ms, _MICS, places, seed))
        spectra, true_s = stft.forward(heard.sum(axis=0), frame), gsct.at_points(_MICS, places)
        mixings = fanned.mixings(spectra, trials.pick(1.0, 0.25))
        found = _searches(mixings, hz, count) | {"GCC-PHAT over directions": fanned.by_gcc(spectra, hz, _MICS, count)}
        shares.append({name: fanned.located(own, true_s, _MICS) for name, own in found.items()})
        plots = plots or [_maps(mixings, hz, true_s, trials.pick(91, 15))]
    means = {name: float(np.mean([own[name] for own in shares])) for name in shares[0]}
    claims = [
        Claim(
            "5.5.1, figure 5.13",
            "With three microphones, the GSCT at the combinations of the pairs' peaks finds seven sources.",
            f"The fast search locates {means[_SEARCH]:.0f}% (we ask for {_MOST:.0f}%); "
            f"taking the highest values, as printed, {means[_PRINTED]:.0f}%",
            means[_SEARCH] >= _MOST,
        ),
        Claim(
            "5.4.2",
            "The GSCT rejects ghosts that the product of the pairs' SCTs has.",
            f"Its highest values locate {means[_PRINTED]:.0f}%, and the product's {means[_PRODUCT]:.0f}%",
            means[_PRINTED] > means[_PRODUCT],
        ),
    ]
    setting = (
        "**Three microphones** lie in a row, 0.2 m apart, with a T60 of 300 ms. Seven sources about 15° apart sound "
        "for 6 s, in blocks of 1 s. The searches over directions know the layout and the distance; the others do not."
    )
    table = Table("Three microphones", ["Method", "Sources located (%)"], [list(own) for own in means.items()])
    return Report(setting, claims, [table], plots)


def _searches(mixings: Complexes, hz: Floats, count: int) -> dict[str, Floats]:
    lags_s, directions = sct.lags(_SPACING_M), fanned.around(_MICS, fanned.AZIMUTHS_DEG)
    each = [
        sct.peaks(sct.transform(mixings, hz, lags_s, pair=(0, own), kernel="tanh"), lags_s, count) for own in (1, 2)
    ]
    crossings = _grid(*each)
    products = gsct.approximate(mixings, hz, crossings, kernel="tanh", pairs=[(0, 1), (0, 2)])
    return {
        _PRODUCT: crossings[np.argsort(-products)[:count]],
        _PRINTED: crossings[np.argsort(-gsct.transform(mixings, hz, crossings, kernel="tanh"))[:count]],
        _SEARCH: gsct.fast_search(mixings, hz, count),
        "Fast search, Chebyshev": gsct.fast_search(mixings, hz, count, norm="chebyshev"),
        "GSCT over directions": directions[gsct.peaks(mixings, hz, directions, count)],
        "GSCT over directions, Chebyshev": directions[gsct.peaks(mixings, hz, directions, count, norm="chebyshev")],
    }


def _grid(first_s: Floats, second_s: Floats) -> Floats:
    return np.stack(np.meshgrid([0.0], first_s, second_s, indexing="ij"), axis=-1).reshape(-1, 3)


def _maps(mixings: Complexes, hz: Floats, true_s: Floats, size: int) -> Plot:
    lags_s = sct.lags(_SPACING_M, size)
    points = _grid(lags_s, lags_s)
    maps = {
        "Product of two SCTs": gsct.approximate(mixings, hz, points, pairs=[(0, 1), (0, 2)]),
        "GSCT, Euclidean": gsct.transform(mixings, hz, points),
        "GSCT, Chebyshev": gsct.transform(mixings, hz, points, norm="chebyshev"),
    }
    figure, each = panels(len(maps), height=4.2)
    for axes, (name, values) in zip(each, maps.items(), strict=True):
        low, high = np.percentile(values, [50, 99.9])
        axes.pcolormesh(1e3 * lags_s, 1e3 * lags_s, values.reshape(size, size).T, cmap=LIKELIHOOD, vmin=low, vmax=high)
        axes.plot(*1e3 * true_s[:, 1:].T, "o", markersize=14, markerfacecolor="none", color=TALKER_COLOURS[3])
        axes.set(title=name, xlabel="TDOA of the left pair (ms)", ylabel="TDOA of the right pair (ms)", aspect=1)
    return Plot("ghosts", "Figures 5.11 and 5.14, with the adaptive kernel. The rings are the true sources.", figure)

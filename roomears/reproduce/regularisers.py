"""Thesis 4, figures 4.4 and 4.5: the propagation-model error by iterations, with and without each regulariser."""

import numpy as np

from roomears.bss import demixing, stft
from roomears.bss.rr_ica import model_error_db, rr_ica
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp.units import Complexes, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import close_pair
from roomears.reproduce.support.plots import legend_above, log_ticks, panels
from roomears.reproduce.trials import Trials, images

_METHODS = {  # scaled, weighting, tracking
    "NG": (False, False, False),
    "NG, both": (False, True, True),
    "Scaled NG": (True, False, False),
    "Scaled NG, weighting": (True, True, False),
    "Scaled NG, tracking": (True, False, True),
    "Scaled NG, both": (True, True, True),
}
_NG, _NG_BOTH, _SCALED, _WEIGHTED, _TRACKED, _BOTH = range(6)
_ORDERS = ("ideal permutation", "no permutation solver")
_STEPS = (0.3, 0.1)  # `rr_ica`'s default, and the thesis's
_FEW = (10, 20)


def run(trials: Trials) -> Report:
    counts = trials.pick([2, 5, *_FEW, 50, 100], [*_FEW, 30])
    errors_db, slow_db = np.mean([_errors_db(trials, counts, seed) for seed in trials.seeds(15)], axis=0)
    setting = (
        f"{close_pair.PLACES} The room has a measured T60 of 300 ms. Each of 15 mixtures is 1 s long, in frames of "
        "4,096 samples with a hop of 1,024. The step is this library's 0.3. The last table has the thesis's 0.1, whose "
        "worth depends on a nonlinearity that the chapter does not give. The error is (4.22), as a mean over "
        "talkers and mixtures: lower is better, and a guess gives 3 dB. The thesis's curves survive only as captions, "
        "so there are no values of its own to show."
    )
    tables = []
    for order, errors in zip([*_ORDERS, f"{_ORDERS[0]} and a step of 0.1"], [*errors_db, slow_db[0]], strict=True):
        rows: list[list[Cell]] = [[name, *own.tolist()] for name, own in zip(_METHODS, errors, strict=True)]
        tables.append(Table(f"Model error (dB) by iterations, with {order}", ["Method", *map(str, counts)], rows))
    return Report(setting, _claims(counts, errors_db[0], errors_db[1], slow_db[0]), tables, [_plot(counts, errors_db)])


def _errors_db(trials: Trials, counts: list[int], seed: int) -> Floats:
    """(step, order, method, count of iterations)."""
    room, frame = close_pair.room(trials.pick(300, 160), seed), trials.pick(4096, 1024)
    spectra, true = stft.forward(images(trials.speech(2, 1, seed), room).sum(axis=0), frame), _mixing(room, frame)
    errors_db = np.empty((len(_STEPS), len(_ORDERS), len(_METHODS), len(counts)))
    for step, method, count in np.ndindex(errors_db[:, 0].shape):
        scaled, weighting, tracking = list(_METHODS.values())[method]
        found = rr_ica(
            spectra, scaled=scaled, weighting=weighting, tracking=tracking, iterations=counts[count], step=_STEPS[step]
        )
        mixing = demixing.to_mixing(found)
        errors_db[step, :, method, count] = [
            model_error_db(mixing, true, best_order=own).mean() for own in (True, False)
        ]
    return errors_db


def _mixing(responses: Floats, frame: int) -> Complexes:
    """The whole responses' spectra at the bins' frequencies."""
    frames = -(-responses.shape[2] // frame)
    return np.fft.rfft(responses, frames * frame)[..., ::frames].T


def _claims(counts: list[int], ideal: Floats, unsolved: Floats, slow: Floats) -> list[Claim]:
    few = [counts.index(count) for count in _FEW]

    def lower(source: str, text: str, ours: Floats, theirs: Floats) -> Claim:
        found = (f"{ours[at]:.1f} dB against {theirs[at]:.1f} at {counts[at]}" for at in few)
        return Claim(source, text, ", and ".join(found), bool((ours[few] < theirs[few]).all()))

    gains_db = ideal[[_NG, _SCALED]] - ideal[[_NG_BOTH, _BOTH]]
    alone, plain = ideal[[_WEIGHTED, _TRACKED]].min(axis=0), unsolved[[_NG, _SCALED]].min(axis=0)
    least = int(ideal[_BOTH].argmin())
    return [
        lower("Figure 4.5", "Weighting lowers the error at 10 to 20 iterations.", ideal[_WEIGHTED], ideal[_SCALED]),
        lower("Figure 4.5", "It does so at a step of 0.1 too.", slow[_WEIGHTED], slow[_SCALED]),
        lower("Figure 4.5", "Tracking lowers the error at 10 to 20 iterations.", ideal[_TRACKED], ideal[_SCALED]),
        lower("Figure 4.5", "Both together lower it further than either.", ideal[_BOTH], alone),
        Claim(
            "Figure 4.4",
            "With ideal permutation, the recursion lowers the error at any number of iterations.",
            f"By {gains_db.min():.1f} to {gains_db.max():.1f} dB",
            bool(gains_db.min() > 0),
        ),
        lower("Figure 4.4", "With no solver, the recursion still has the lower error.", unsolved[_BOTH], plain),
        Claim(
            "4.3.1",
            "More iterations need not help: RR-ICA's error is least at 10 to 20.",
            f"It is least at {counts[least]}, {ideal[_BOTH, least]:.1f} dB, and {ideal[_BOTH, -1]:.1f} at {counts[-1]}",
            least in few,
        ),
    ]


def _plot(counts: list[int], errors_db: Floats) -> Plot:
    figure, each = panels(2, height=4.2)
    for axes, order, errors in zip(each, _ORDERS, errors_db, strict=True):
        for name, own, colour, marks in zip(_METHODS, errors, TALKER_COLOURS, ["x--"] * 2 + ["o-"] * 4, strict=False):
            axes.plot(counts, own, marks, color=colour, label=name)
        axes.set(xlabel="Iterations in each bin", ylabel="Model error (dB)", title=f"With {order}")
        log_ticks(axes, counts)
    legend_above(figure, each[0], 3)
    return Plot("model-error", "Figures 4.4 and 4.5. NG is the natural gradient.", figure)

"""Thesis 9.3: how the two-stage system's SIR and SDR are distributed when the sources change place."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy import fft
from scipy.signal import find_peaks
from scipy.stats import gaussian_kde

from roomears.bss.two_stage import two_stage
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import changing_places
from roomears.reproduce.support.changing_places import ANGLES_DEG, T60_S, UTTERANCE_S, Mixture
from roomears.reproduce.support.plots import legend_above, panels
from roomears.reproduce.trials import Trials
from roomears.sim.bsseval import Scorer

Scores = dict[float, Floats]
"""By spacing, (segment, measure): the mean of the two talkers' figures."""

_MEASURES = ("SIR", "SDR", "A-weighted SIR", "A-weighted SDR")
_A_POLES_HZ = (20.6, 20.6, 107.7, 737.9, 12194.0, 12194.0)
_FAR_OUT = 3.0  # interquartile ranges beyond a quartile
_LEAST_MODE = 0.1  # a peak's prominence, over the highest peak

_SETTING = (
    "Utterances of 1 to 4 s come from 16 places, 1.1 m from a pair of microphones and 10° apart, in a room of 4.75 by "
    "5.92 by 4.5 m with a T60 of 750 ms and an SNR of 40 dB. The thesis measured its responses, with hypercardioids; "
    "these microphones hear all round, and so more of the echoes. Task 1 is 28 pairs of utterances for each spacing, "
    "each separated as one block. Task 2 is three minutes in blocks of 1 s, scored wherever two utterances overlap for "
    "1 s or more. Frames are 2,048 and 8,192 samples. A figure is the mean of two talkers, scored with 512 taps. "
    "Step sizes are this library's defaults. "
    "A-weighting is applied to the tracks and the references, where the thesis applies it to BSS Eval's components. "
    "The thesis's distributions survive only as captions, so there are no values of its own to show."
)


def run(trials: Trials) -> Report:
    spacings_m = trials.pick((0.02, 0.06, 0.10), (0.02, 0.10))
    rooms = changing_places.rooms(spacings_m, trials.pick(T60_S, 0.25), trials.pick(ANGLES_DEG, (-45, 35)), trials.seed)
    first: Scores = {}
    second: Scores = {}
    for spacing_m, room in zip(spacings_m, rooms, strict=True):
        mics, taps = changing_places.pair(spacing_m), trials.pick(512, 64)
        pairs = (changing_places.two_utterances(trials, room, seed) for seed in trials.seeds(28))
        first[spacing_m] = np.concatenate(
            [_scores(own, two_stage(own.audio, mics, block_s=UTTERANCE_S[1]), taps) for own in pairs]
        )
        sequence = changing_places.sequence(trials, room, trials.pick(180, 3), trials.seed)
        second[spacing_m] = _scores(sequence, two_stage(sequence.audio, mics), taps)
    return Report(
        _SETTING,
        [*_claims("task 1", first), *_claims("task 2", second)],
        [_table("Task 1", first), _table("Task 2", second)],
        [
            Plot("task-1", "Figures 9.14 to 9.17: task 1's distributions.", _distributions(first)),
            Plot("task-2", "Figures 9.18 to 9.21: task 2's distributions.", _distributions(second)),
            Plot("task-2-in-turn", "Figures 9.22 to 9.25: task 2, overlap by overlap.", _in_turn(second)),
        ],
    )


def a_weighted(audio: Floats) -> Floats:
    """By the curve of IEC 61672, with no change of phase, and a gain of one at 1 kHz."""
    size = fft.next_fast_len(audio.shape[1] + RATE // 8, real=True)
    hz = np.append(fft.rfftfreq(size, 1 / RATE), 1000)
    gains = hz**4 / np.hypot.outer(hz, _A_POLES_HZ).prod(axis=1)
    return np.asarray(fft.irfft(fft.rfft(audio, size) * (gains[:-1] / gains[-1]), size)[:, : audio.shape[1]])


def _scores(mixture: Mixture, tracks: Floats, taps: int) -> Floats:
    both = (mixture.images, tracks), (a_weighted(mixture.images), a_weighted(tracks))
    scores = [
        np.mean(Scorer(images[:, span], taps).matched_db(own[:, span]), axis=1)[::-1]
        for span, (images, own) in product(mixture.overlaps, both)
    ]
    return np.reshape(scores, (-1, len(_MEASURES)))


def _claims(task: str, scores: Scores) -> list[Claim]:
    each = [values for own in scores.values() for values in own.T]
    outliers, single = sum(map(_outliers, each)), sum(_modes(own) == 1 for own in each)
    spread = np.mean([own.std(axis=0) for own in scores.values()], axis=0)
    sir = {spacing_m: own[:, 0].mean() for spacing_m, own in scores.items()}
    chance = 2 * np.hypot(*(scores[own][:, 0].std() / np.sqrt(len(scores[own])) for own in (min(sir), max(sir))))
    return [
        Claim(
            f"9.3, {task}",
            "The system is steady: SIR and SDR, plain and A-weighted, have no outliers, and each has one mode.",
            f"{outliers} figures lie {_FAR_OUT:g} interquartile ranges out, and {single} of {len(each)} "
            "distributions have one mode",
            not outliers and single == len(each),
        ),
        Claim(
            f"9.3, {task}",
            "A-weighted figures are steadier still.",
            f"Standard deviations go from {spread[0]:.1f} to {spread[2]:.1f} dB for SIR, "
            f"and from {spread[1]:.1f} to {spread[3]:.1f} for SDR",
            bool((spread[2:] < spread[:2]).all()),
        ),
        Claim(
            f"9.3, {task}",
            "Closer microphones do better.",
            "Mean SIR: "
            + ", ".join(f"{own:.1f} dB at {_cm(spacing_m)}" for spacing_m, own in sir.items())
            + f". Chance allows a gap of {chance:.1f} dB",
            bool(sir[min(sir)] - sir[max(sir)] > chance),
        ),
    ]


def _outliers(values: Floats) -> int:
    low, high = np.quantile(values, [0.25, 0.75])
    return int(np.count_nonzero(np.abs(values - (low + high) / 2) > (0.5 + _FAR_OUT) * (high - low)))


def _modes(values: Floats) -> int:
    density = _density(values)[1]
    return len(find_peaks(density, prominence=_LEAST_MODE * density.max())[0])


def _density(values: Floats) -> tuple[Floats, Floats]:
    """By a Gaussian kernel, as in the thesis. A quick run's lone figure is given a width."""
    grid = np.linspace(values.min() - 4, values.max() + 4, 200)
    return grid, gaussian_kde(values if len(values) > 1 else values + np.array([-0.5, 0.5]))(grid)


def _table(task: str, scores: Scores) -> Table:
    rows: list[list[Cell]] = [
        [name, _cm(spacing_m), len(own), *(float(of(own[:, at])) for of in (np.mean, np.std, np.min, np.max))]
        for (at, name), (spacing_m, own) in product(enumerate(_MEASURES), scores.items())
    ]
    return Table(f"{task}, in dB", ["Measure", "Spacing", "Segments", "Mean", "Deviation", "Least", "Most"], rows)


def _distributions(scores: Scores) -> Figure:
    curves = {spacing_m: [_density(values) for values in own.T] for spacing_m, own in scores.items()}
    return _panels(curves, "{} (dB)", "Density")


def _in_turn(scores: Scores) -> Figure:
    curves = {spacing_m: [(np.arange(len(own)) + 1.0, values) for values in own.T] for spacing_m, own in scores.items()}
    return _panels(curves, "Overlap", "{} (dB)")


def _panels(curves: dict[float, list[tuple[Floats, Floats]]], x_label: str, y_label: str) -> Figure:
    figure, each = panels(2, 2, height=3, shared="col")
    for at, axes in enumerate(each):
        for (spacing_m, own), colour, dashes in zip(curves.items(), TALKER_COLOURS, ("-", "--", ":"), strict=False):
            axes.plot(*own[at], dashes, color=colour, label=_cm(spacing_m))
        axes.set(xlabel=x_label.format(_MEASURES[at]), ylabel=y_label.format(_MEASURES[at]))
    legend_above(figure, each[0], len(curves))
    return figure


def _cm(spacing_m: float) -> str:
    return f"{100 * spacing_m:g} cm"

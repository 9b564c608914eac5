"""Thesis 5.5.2, Tables 5.1 to 5.3: the permutation errors that are left after ordering by TDOAs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from roomears.bss import ica, sct
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp import field
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support import ringed
from roomears.reproduce.support.plots import panels
from roomears.reproduce.support.rooms import with_noise
from roomears.reproduce.support.steps import Unordered
from roomears.reproduce.trials import Trials, images


class _Case(NamedTuple):
    spacing_m: float
    t60_ms: int
    snr_db: int | None = None
    distance_m: float = 1.0


_T60S_MS = (50, 150, 300)
_TABLE_1 = {
    0.02: (1.62, 8.44, 20.86),
    0.04: (1.31, 7.43, 21.59),
    0.1: (1.16, 6.59, 20.20),
    0.2: (1.32, 7.01, 21.37),
    0.5: (1.43, 7.20, 22.38),
}
_TABLE_2 = {0.04: (1.50, 9.25, 23.39), 0.1: (1.17, 6.59, 20.48), 0.2: (1.33, 6.99, 21.47), 0.5: (1.41, 7.17, 22.39)}
_TABLE_3 = {20: (12.19, 12.27), 10: (24.79, 27.84), 0: (39.19, 51.65)}
# For each case, the paper's errors with known TDOAs and with the SCT.
_PAPER: dict[_Case, tuple[float | None, float | None]] = {
    **{
        _Case(spacing, t60): (known[at], _TABLE_2[spacing][at] if spacing in _TABLE_2 else None)
        for spacing, known in _TABLE_1.items()
        for at, t60 in enumerate(_T60S_MS)
    },
    **{_Case(0.1, 150, snr): own for snr, own in _TABLE_3.items()},
    **{_Case(0.1, t60, distance_m=1.5): (None, None) for t60 in _T60S_MS},
}
_KNOWN, _PRINTED, _OURS = range(3)
_CLOSE = 1.0  # percentage points

_Errors = dict[_Case, Floats]  # (trial, rule, bin), in percent


def run(trials: Trials) -> Report:
    cases = trials.pick(list(_PAPER), [_Case(0.1, 50), _Case(0.1, 150), _Case(0.1, 150, 20), _Case(0.5, 150)])
    errors = _measured(trials, cases)
    clean = [own for own in cases if own.snr_db is None and own.distance_m == 1]
    groups = {
        "Tables 5.1 and 5.2": clean,
        "Table 5.3, in white noise": [own for own in cases if own.snr_db is not None],
        "With the sources at 1.5 m": [own for own in cases if own.distance_m != 1],
    }
    setting = (
        "Three talkers speak for 5 s round an L of three microphones, in a room of 6 by 6 by 2.5 m whose walls are set "
        "by the measured T60. One is at 0°, and the others at multiples of 10°: the thesis tries all such places, and "
        f"we draw {len(trials.seeds(24))}. Its figure with their distance is lost. We take the 1 m of its other "
        "experiments; the errors depend strongly on that, as the last table shows. Each bin of 1,024-sample frames is "
        "separated by the scaled natural gradient. No solver is told the array's layout, and all three pairs count. "
        '"As printed" is (5.68). "With continuity" is this library\'s default, which also compares each mixing column '
        "with those of the neighbouring bins, and is not in the thesis."
    )
    tables = [_table(name, own, errors) for name, own in groups.items() if own]
    return Report(setting, _claims(errors, clean), tables, [_by_frequency(errors, clean)])


def _measured(trials: Trials, cases: list[_Case]) -> _Errors:
    rooms, found = defaultdict(list), defaultdict(list)
    for case in cases:
        rooms[case.t60_ms, case.distance_m].append(case)
    for seed in trials.seeds(24):
        speech = trials.speech(3, trials.pick(5, 1.5), seed)
        for (t60_ms, distance_m), own_cases in rooms.items():
            places = ringed.ring(ringed.three_azimuths_deg(seed), distance_m)
            layouts = [ringed.corner(own.spacing_m) for own in own_cases]
            responses = np.split(ringed.room(t60_ms, np.concatenate(layouts), places, seed), len(layouts), axis=1)
            for case, mics, own in zip(own_cases, layouts, responses, strict=True):
                heard = images(speech, own)
                audio = heard.sum(axis=0)
                audio = audio if case.snr_db is None else with_noise(audio, case.snr_db, seed)
                bins = Unordered.of(audio, heard, trials.pick(1024, 512), ica.scaled_natural_gradient)
                found[case].append(_errors(bins, field.delays_s(mics, places)))
    return {case: np.array(own) for case, own in found.items()}


def _errors(bins: Unordered, true_s: Floats) -> list[Floats]:
    found_s = sct.tdoas(bins.mixing, bins.hz)
    rules = (true_s, False), (found_s, False), (found_s, True)
    return [bins.errors(sct.order_by_tdoas(bins.mixing, bins.hz, own, continuity=more)) for own, more in rules]


def _table(name: str, cases: list[_Case], errors: _Errors) -> Table:
    def row(case: _Case) -> list[Cell]:
        known, printed, ours = (f"{own.mean():.2f} ({own.std():.2f})" for own in errors[case].mean(axis=2).T)
        return [case.spacing_m, case.t60_ms, case.snr_db, _PAPER[case][0], known, _PAPER[case][1], printed, ours]

    columns = ["Spacing (m)", "T60 (ms)", "SNR (dB)", "Known TDOAs: paper", "Known TDOAs: ours", "SCT: paper"]
    return Table(
        f"{name}: permutation errors in percent, with their standard deviation over the sources' places",
        [*columns, "SCT: ours, as printed", "SCT: ours, with continuity"],
        [row(own) for own in cases],
    )


def _claims(errors: _Errors, clean: list[_Case]) -> list[Claim]:
    means = {case: own.mean(axis=(0, 2)) for case, own in errors.items()}
    claims = [
        Claim(
            "Table 5.2",
            f"At 0.1 m and a T60 of {case.t60_ms} ms, the SCT leaves {paper:.1f}% of errors.",
            f"{means[case][_OURS]:.2f}% with continuity; as printed, {means[case][_PRINTED]:.2f}%",
            bool(means[case][_OURS] <= round(paper, 1)),
        )
        for case in clean
        if case.spacing_m == 0.1 and (paper := _PAPER[case][1])
    ]
    gap = max(means[own][_PRINTED] - means[own][_KNOWN] for own in clean if own.spacing_m >= 0.1)
    spacings = sorted({own.spacing_m for own in clean})
    at_150 = [errors[_Case(own, 150)][:, _KNOWN].mean(axis=1) for own in spacings]
    overall = {own: np.mean([means[case][_KNOWN] for case in clean if case.spacing_m == own]) for own in spacings}
    return [
        *claims,
        Claim(
            "5.5.2",
            "TDOAs from the SCT do almost as well as the true ones.",
            f"From 0.1 m up, they leave at most {gap:.2f} points more",
            bool(gap <= _CLOSE),
        ),
        Claim(
            "5.5.2",
            "With a wider spacing, the errors depend less on where the sources are.",
            f"At 150 ms they vary by {at_150[0].std():.1f} points at {spacings[0]} m, "
            f"and by {at_150[-1].std():.1f} at {spacings[-1]} m",
            bool(at_150[-1].std() < at_150[0].std()),
        ),
        Claim(
            "Table 5.1",
            "A spacing of 0.1 m gives the fewest errors.",
            "Over all T60s: " + ", ".join(f"{own:.1f}% at {spacing} m" for spacing, own in overall.items()),
            bool(overall[0.1] <= min(overall.values())),
        ),
    ]


def _by_frequency(errors: _Errors, clean: list[_Case]) -> Plot:
    figure, (axes,) = panels(1)
    shown = [own for own in clean if own.t60_ms == 150 and own.spacing_m in (0.02, 0.1, 0.5)]
    for case, colour in zip(shown, TALKER_COLOURS, strict=False):
        curve = errors[case][:, _KNOWN].mean(axis=0)
        khz = np.linspace(0, RATE / 2000, len(curve))
        axes.plot(khz, uniform_filter1d(curve, len(curve) // 16), color=colour, label=f"{case.spacing_m} m")
    axes.set(xlabel="Frequency (kHz)", ylabel="Permutation errors (%)", xlim=(0, khz[-1]), ylim=(0, None))
    axes.legend(title="Spacing")
    return Plot("by-frequency", "Figure 5.19: known TDOAs at a T60 of 150 ms, smoothed over 500 Hz.", figure)

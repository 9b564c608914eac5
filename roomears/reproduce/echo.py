"""Thesis 7.5: semi-blind echo cancellation in the worst case, one setting at a time, and against NLMS."""

from dataclasses import dataclass, replace

import numpy as np

from roomears.common.picture.style import INK, TALKER_COLOURS
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support.batch_online import Recipe, cancel
from roomears.reproduce.support.loudspeakers import Call, call, live
from roomears.reproduce.support.plots import panels
from roomears.reproduce.support.rooms import noise
from roomears.reproduce.trials import Trials

_BATCHES = 50
_PRINTED, _DEFAULT = "As printed", "Kalman, live"
_RECIPES = {
    "Unconstrained": Recipe(constrained=False),
    "1 iteration": Recipe(iterations=1),
    "20 iterations": Recipe(iterations=20),
    "Step 0.02": Recipe(step=0.02),
    "Step 0.5": Recipe(step=0.5),
    "Frame by frame": Recipe(iterations=1, online=True),
    "Frame 1,024": Recipe(frame=1024),
    "Frame 2,048": Recipe(frame=2048),
    "Frame 8,192": Recipe(frame=8192),
}
_COLUMNS = ["Batches 3-10", "After 10", "5 before the swap", "5 after the swap", "Last 10", "Misalignment at the end"]
_SETTING = (
    "Two far talkers, who swap after 25 of 50 batches of 1.024 s, are picked up by two microphones in a room with a "
    "T60 of 0.2 s and played by two loudspeakers. Two microphones hear those, and two near talkers who never stop and "
    "together are as loud as the echo. It is one call, so differences of a dB or so mean little. As printed means "
    "Table 7.3, with the constraint, 5 iterations and frames of 4,096 samples. The output is that of 9.4.3, in which "
    "the near talkers are not separated. Echo level is set at the microphones. The thesis's curves survive only as "
    "captions, and its text gives one value: about 23 dB. Kalman is this library's default, and is not in the thesis."
)


@dataclass(frozen=True)
class _Score:
    """True ERLE, in dB."""

    early: float
    after_ten: float
    before_swap: float
    after_swap: float
    last: float
    curve: list[float]
    misalignment: Floats | None

    @property
    def misaligned(self) -> float:
        return np.nan if self.misalignment is None else float(self.misalignment[-1])

    def row(self) -> list[Cell]:
        at_end = None if self.misalignment is None else self.misaligned
        return [self.early, self.after_ten, self.before_swap, self.after_swap, self.last, at_end]


class _Bench:
    """A quick run has a tenth of the batches, each a quarter as long."""

    def __init__(self, trials: Trials) -> None:
        self.batch, self.batches, self._shrink = trials.pick((16384, _BATCHES, 1), (4096, 5, 4))
        self.seconds = self.batch * self.batches / RATE

    def printed(self, scene: Call, recipe: Recipe | None = None) -> _Score:
        recipe = recipe or Recipe()
        return self._score(scene, *cancel(scene, replace(recipe, frame=recipe.frame // self._shrink), self.batch))

    def default(self, scene: Call) -> _Score:
        return self._score(scene, live(scene.mic, scene.reference), None)

    def _score(self, scene: Call, output: Floats, misalignment: Floats | None) -> _Score:
        def erle_db(start: int, stop: int) -> float:
            return scene.erle_db(output, start * self.seconds / _BATCHES, stop * self.seconds / _BATCHES)

        spans = [erle_db(*span) for span in ((2, 10), (10, 50), (20, 25), (25, 30), (40, 50))]
        return _Score(*spans, [erle_db(at, at + 1) for at in range(_BATCHES)], misalignment)  # type: ignore[call-arg, arg-type]


def run(trials: Trials) -> Report:
    bench, seed = _Bench(trials), trials.seeds(1)[0]
    usual = call(trials, seed, bench.seconds)
    settings = {_PRINTED: bench.printed(usual)} | {name: bench.printed(usual, own) for name, own in _RECIPES.items()}
    settings[_DEFAULT] = bench.default(usual)
    others = _other_scenes(trials, usual, seed, bench.seconds)
    scenes = {name: bench.printed(own) for name, own in others.items()}
    defaults = {name: bench.default(own) for name, own in others.items() if not trials.quick}
    rivals = _against_nlms(bench, usual, call(trials, seed, bench.seconds, moved_m=0.05))
    tables = [
        _table("True ERLE and misalignment (dB) by setting", settings),
        _table("The same as printed, in other scenes", scenes),
        _table("The Kalman update in those scenes", defaults),
        _table("Against NLMS. The near talkers begin at batch 15, and the microphones move 5 cm at batch 35", rivals),
    ]
    tables[0].columns.append("The thesis")
    for row in tables[0].rows:
        row.append(23 if row[0] == _PRINTED else None)
    shown = {name: settings[name] for name in (_PRINTED, "Unconstrained", "1 iteration", "20 iterations", _DEFAULT)}
    plots = [
        _plot("worst-case", "Figures 7.6 and 7.7.", shown, 2),
        _plot("against-nlms", "Figures 7.17 and 7.18.", rivals, 1),
    ]
    return Report(_SETTING, _claims(settings | scenes | rivals), [own for own in tables if own.rows], plots)


def _other_scenes(trials: Trials, usual: Call, seed: int, seconds: float) -> dict[str, Call]:
    scenes = {f"Echo at {db:+} dB": replace(usual, near=usual.near * 10 ** (-db / 20)) for db in (-20, 20)}
    scenes |= {f"Noise at {db} dB": replace(usual, near=usual.near + noise(usual.mic, db, seed)) for db in (-20, 0)}
    scenes |= {f"T60 {own} s": usual if trials.quick else call(trials, seed, seconds, t60_s=own) for own in (0.4, 0.6)}
    return scenes | {"References with noise at -10 dB": call(trials, seed, seconds, hiss_db=-10)}


def _against_nlms(bench: _Bench, before: Call, after: Call) -> dict[str, _Score]:
    passed = np.arange(before.echo.shape[1]) / before.echo.shape[1]
    echo, near = (np.where(passed < 0.7, *pair) for pair in ((before.echo, after.echo), (before.near, after.near)))
    talk = replace(after, echo=echo, near=near * (passed >= 0.3))
    quiet = replace(talk, near=np.zeros_like(near))
    return {
        "Semi-blind": bench.printed(talk),
        "NLMS, frozen in double talk": bench.printed(talk, Recipe(nlms=True, frozen_s=0.28 * bench.seconds)),
        "Semi-blind, nobody near": bench.printed(quiet),
        "NLMS, nobody near": bench.printed(quiet, Recipe(nlms=True)),
        _DEFAULT + ", double talk": bench.default(talk),
    }


def _claims(found: dict[str, _Score]) -> list[Claim]:
    def rising(source: str, text: str, figure: str, *names: str) -> Claim:
        values = [getattr(found[name], figure) for name in names]
        return Claim(source, text, _listed(names, values), bool((np.diff(values) > 0).all()))

    def alike(source: str, text: str, one: str, other: str) -> Claim:
        values = [found[one].last, found[other].last]
        return Claim(source, f"{text} (We allow 3 dB.)", _listed((one, other), values), abs(values[0] - values[1]) < 3)

    best, hissing = found[_PRINTED].last, "References with noise at -10 dB"
    return [
        Claim("7.5.2", "With the constraint, true ERLE reaches about 23 dB.", f"{best:.1f} dB", best > 21),
        rising("Figure 7.6", "The constraint helps when far talkers swap.", "after_swap", "Unconstrained", _PRINTED),
        rising("Figure 7.6", "It lowers the misalignment.", "misaligned", _PRINTED, "Unconstrained"),
        rising("Figure 7.7", "More iterations converge sooner.", "early", "1 iteration", _PRINTED, "20 iterations"),
        rising("Figure 7.7", "Fewer end higher.", "last", "20 iterations", _PRINTED, "1 iteration"),
        rising("Figure 7.12", "A longer step converges sooner.", "early", "Step 0.02", _PRINTED, "Step 0.5"),
        rising("Figure 7.12", "A shorter one ends higher.", "last", "Step 0.5", _PRINTED, "Step 0.02"),
        rising("Figure 7.13", "Batches do better than single frames.", "last", "Frame by frame", _PRINTED),
        rising(
            "Figure 7.11", "Longer frames do better.", "last", "Frame 1,024", "Frame 2,048", _PRINTED, "Frame 8,192"
        ),
        rising("Figure 7.10", "Reverberation does harm.", "last", "T60 0.6 s", "T60 0.4 s", _PRINTED),
        alike("Figure 7.8", "Near talkers 20 dB above the echo hardly matter.", "Echo at -20 dB", _PRINTED),
        alike("Figure 7.9", "Nor does loud noise.", "Noise at 0 dB", _PRINTED),
        rising("Figure 7.5", "Noise in the references lowers the misalignment.", "misaligned", hissing, _PRINTED),
        alike("Figure 7.5", "It hardly changes the true ERLE.", hissing, _PRINTED),
        rising("Figure 7.17", "In double talk it beats NLMS.", "last", "NLMS, frozen in double talk", "Semi-blind"),
        alike(
            "Figure 7.18",
            "It does about as well with near talkers as without.",
            "Semi-blind",
            "Semi-blind, nobody near",
        ),
    ]


def _listed(names: tuple[str, ...], values: list[float]) -> str:
    return "; ".join(f"{name}: {value:.1f} dB" for name, value in zip(names, values, strict=True))


def _table(caption: str, scores: dict[str, _Score]) -> Table:
    return Table(caption, ["", *_COLUMNS], [[name, *own.row()] for name, own in scores.items()])


def _plot(name: str, caption: str, scores: dict[str, _Score], columns: int) -> Plot:
    """The second column is the misalignment."""
    figure, (erle, *others) = panels(columns, height=4.2)
    for (label, own), colour in zip(scores.items(), TALKER_COLOURS, strict=False):
        erle.plot(np.arange(_BATCHES) + 0.5, own.curve, color=INK if own.misalignment is None else colour, label=label)
        if others and own.misalignment is not None:
            others[0].plot(np.linspace(1, _BATCHES, len(own.misalignment)), own.misalignment, color=colour)
            others[0].set(xlabel="Batch", ylabel="Misalignment (dB)")
    erle.set(xlabel="Batch", ylabel="True ERLE (dB)")
    figure.legend(*erle.get_legend_handles_labels(), loc="outside upper center", ncols=columns + 1)
    return Plot(name, caption, figure)

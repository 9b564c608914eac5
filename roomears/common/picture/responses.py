"""One place of a measured room: each node's response and its decay, and T60 by octave."""

import io
import warnings
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomears.common.measured_room import Place
from roomears.common.picture.style import FAINT, INK, SETTINGS, node_label, talker_colour
from roomears.dsp.decay import OCTAVES_HZ, Decay
from roomears.dsp.units import RATE, Floats

_START_S = 0.06
_BLOCK = RATE // 100
_MOST_NODES = 7  # one for each colour


def place_picture(place: Place, nodes: Mapping[str, tuple[Floats, Decay]]) -> bytes:
    """A PNG, from each node's (mic, tap) responses and their decay."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure = Figure(figsize=(11, 7), layout="constrained")
        (start, energy), (curves, octaves) = figure.subplots(2, 2)
        shown = dict(list(nodes.items())[:_MOST_NODES])
        for number, (name, (responses, decay)) in enumerate(shown.items()):
            style = {"color": talker_colour(number + 1), "linewidth": 1.2}
            _draw_start(start, responses, -number, style["color"])
            energy.plot(*_energy_db(responses), **style)
            label = f"{node_label(name, True)}: {_said(decay.t60_s)}"
            curves.plot(np.arange(len(decay.curve_db)) / RATE, decay.curve_db, label=label, **style)
            times_s = [place.nodes[name].octaves_t60_s.get(hz) or np.nan for hz in OCTAVES_HZ]
            octaves.plot(times_s, "o", markersize=5, **style)
        end_s = 1.5 * max(decay.end for _, decay in shown.values()) / RATE
        start.set(title="The first microphone's response", xlabel="ms", yticks=[], xlim=(0, 1000 * _START_S))
        energy.set(title="Energy, down to the noise", xlabel="s", ylabel="dB", xlim=(0, end_s), ylim=(-90, 3))
        curves.set(title="Schroeder's decay curve", xlabel="s", ylabel="dB", xlim=(0, end_s), ylim=(-70, 3))
        curves.legend(loc="upper right", frameon=False)
        _draw_octaves(octaves, place)
        for axes in (energy, curves, octaves):
            axes.grid(color=FAINT)
        more = f" (the first {len(shown)} of {len(nodes)} nodes)" * (len(nodes) > len(shown))
        figure.suptitle(f"From {place.name}: {_said(place.t60_s())}{more}")
        figure.savefig(file := io.BytesIO(), format="png", dpi=100)
    return file.getvalue()


def _said(t60_s: float | None) -> str:
    return "no T60" if t60_s is None else f"T60 {t60_s:.2f} s"


def _draw_start(axes: Axes, responses: Floats, height: int, colour: object) -> None:
    taps = responses[0, : round(_START_S * RATE)]
    scaled = 0.8 * taps / (np.abs(responses).max() + 1e-30)
    axes.plot(np.arange(len(taps)) * 1000 / RATE, height + scaled, color=colour, linewidth=0.7)


def _energy_db(responses: Floats) -> tuple[Floats, Floats]:
    blocks = (responses[:, : responses.shape[1] // _BLOCK * _BLOCK] ** 2).sum(axis=0).reshape(-1, _BLOCK).mean(axis=1)
    return np.arange(len(blocks)) * _BLOCK / RATE, 10 * np.log10(blocks / blocks.max() + 1e-12)


def _draw_octaves(axes: Axes, place: Place) -> None:
    times_s = [place.t60_s(hz) or np.nan for hz in OCTAVES_HZ]
    axes.plot(times_s, "_-", color=INK, markersize=14, label="median of the nodes", zorder=1.8)
    axes.set_xticks(range(len(OCTAVES_HZ)), [str(hz) for hz in OCTAVES_HZ])
    axes.set(title="T60 by octave", xlabel="Hz", ylabel="s", xlim=(-0.5, len(OCTAVES_HZ) - 0.5))
    axes.set_ylim(0, 1.2 * max(axes.get_ylim()[1], 0.1))
    axes.legend(loc="lower right", frameon=False)

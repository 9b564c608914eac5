"""Lays out the picture, and draws its timeline."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from roomears.common.picture.compass import draw_compasses, grid_shape, nodes_with_bearings
from roomears.common.picture.floor import draw_floor
from roomears.common.picture.style import FAINT, SETTINGS, talker_colour, talker_label
from roomears.common.result import Result

WIDTH_INCHES = 9.0
FLOOR_INCHES = 6.0
COMPASS_INCHES = 2.9
ROW_INCHES = 0.32
DOTS_PER_INCH = 120
LONGEST_IN_SECONDS = 600


def save_picture(result: Result, path: Path | BinaryIO) -> None:
    """Writes the result's PNG."""
    _save(lambda: draw_result(result), path)


def save_map(result: Result, caption: str, path: Path | BinaryIO) -> None:
    """Writes a PNG of the floor plan alone, or of the bearings if there is no floor map."""
    _save(lambda: _draw_map(result, caption), path)


def _draw_map(result: Result, caption: str) -> Figure:
    compasses = len(nodes_with_bearings(result)) if result.map is None else 0
    figure = _page(1.0 + (COMPASS_INCHES * grid_shape(compasses)[0] if compasses else FLOOR_INCHES))
    figure.suptitle(caption, weight="bold")
    if compasses:
        draw_compasses(figure.subfigs[0], result)
    else:
        draw_floor(figure.subfigs[0].add_subplot(), result)
    return figure


def _save(draw: Callable[[], Figure], path: Path | BinaryIO) -> None:
    """It looks the same whatever the user's matplotlib settings."""
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in a script that the font lacks
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        draw().savefig(path, format="png", dpi=DOTS_PER_INCH)


def draw_result(result: Result) -> Figure:
    """A floor plan if there are positions, or else bearings if there are any, above the timeline."""
    compasses = len(nodes_with_bearings(result))
    has_positions = result.map is not None or any(talker.position is not None for talker in result.talkers)
    timeline_inches = 1.0 + ROW_INCHES * max(len(result.talkers), 2)
    if has_positions or (not compasses and any(node.position for node in result.rig.nodes)):
        figure = _page(FLOOR_INCHES, timeline_inches)
        draw_floor(figure.subfigs[0].add_subplot(), result)
    elif compasses:
        figure = _page(0.6 + COMPASS_INCHES * grid_shape(compasses)[0], timeline_inches)
        draw_compasses(figure.subfigs[0], result)
    else:
        figure = _page(timeline_inches)
    _draw_timeline(figure.subfigs[-1].add_subplot(), result)
    return figure


def _page(*panel_inches: float) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, sum(panel_inches)), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08))
    figure.subfigures(len(panel_inches), 1, height_ratios=panel_inches)
    return figure


def _draw_timeline(axes: Axes, result: Result) -> None:
    unit, unit_s = ("s", 1) if result.duration_s <= LONGEST_IN_SECONDS else ("min", 60)
    for row, talker in enumerate(result.talkers):
        bars = [(start / unit_s, (end - start) / unit_s) for start, end in talker.segments]
        # The edge keeps a short word visible in a long recording.
        axes.broken_barh(bars, (row - 0.35, 0.7), color=talker_colour(talker.id), linewidth=0.4)
    if not result.talkers:
        axes.text(0.5, 0.5, "No talkers were found", transform=axes.transAxes, ha="center", va="center", size=13)
    axes.set_yticks(range(len(result.talkers)), [talker_label(talker.id, talker.name) for talker in result.talkers])
    axes.set(xlim=(0, result.duration_s / unit_s or 1), ylim=(max(len(result.talkers), 1) - 0.5, -0.5))
    axes.set(xlabel=f"time ({unit})", title="Who spoke when", axisbelow=True)
    axes.grid(axis="x", color=FAINT, visible=True)
    axes.spines[["top", "right"]].set_visible(False)

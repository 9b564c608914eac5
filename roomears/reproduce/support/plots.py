"""The look that all the experiments' plots share."""

from collections.abc import Sequence
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomears.common.picture.style import FAINT


def panels(
    columns: int, rows: int = 1, height: float = 3.6, shared: Literal["none", "col"] = "none"
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(4.2 * columns, 7), height * rows), layout="constrained")
    each = list(figure.subplots(rows, columns, squeeze=False, sharex=shared, sharey=shared).flat)
    for axes in each:
        axes.grid(color=FAINT)
        axes.set_axisbelow(True)
    return figure, each


def legend_above(figure: Figure, axes: Axes, columns: int) -> None:
    """Of one panel's lines, for all."""
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=columns)


def log_ticks(axes: Axes, values: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(values, [f"{own:g}" for own in values])
    axes.minorticks_off()

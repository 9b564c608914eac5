"""The colours and marks that all panels share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

# Okabe and Ito's colours stay apart under every common colour blindness. Each talker also carries a number.
TALKER_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
DARK_COLOURS = ("#0072B2", "#009E73", "#D55E00")
INK = "#222222"
FAINT = "#DDDDDD"
LIKELIHOOD = LinearSegmentedColormap.from_list("likelihood", ["white", "#555555"])  # grey leaves hue to the talkers
MAX_LABEL_LENGTH = 20

# Names are the user's text: a $ in one must not start a formula.
SETTINGS: dict[Any, Any] = {"text.parse_math": False, "font.size": 10, "axes.titlesize": 11, "axes.edgecolor": INK}


def talker_colour(talker_id: int) -> str:
    """The same for a talker in every panel."""
    return TALKER_COLOURS[(talker_id - 1) % len(TALKER_COLOURS)]


def mark_talker(axes: Axes, x: float, y: float, talker_id: int, size: float = 18) -> None:
    """A disc with the talker's number."""
    colour = talker_colour(talker_id)
    ink = "white" if colour in DARK_COLOURS else "black"
    axes.plot(x, y, "o", markersize=size, color=colour, markeredgecolor="white", zorder=5, clip_on=False)
    axes.text(
        x, y, str(talker_id), color=ink, size=0.55 * size, weight="bold", ha="center", va="center_baseline", zorder=6
    )


def talker_label(talker_id: int, name: str) -> str:
    """A name keeps the number beside it, which the marks carry."""
    return f"{_shortened(name)} ({talker_id})" if name else f"talker {talker_id}"


def node_label(name: str, is_used: bool) -> str:
    return _shortened(name) if is_used else f"{_shortened(name)} (not used)"


def _shortened(name: str) -> str:
    """Long names lose their middle, since recorders' file names differ at the end."""
    half = MAX_LABEL_LENGTH // 2
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:half]}…{name[-half:]}"

"""What an experiment finds."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure

Cell = str | int | float | None  # None where the paper gives no value


@dataclass(frozen=True)
class Table:
    """The paper's values go in columns of their own, beside ours."""

    caption: str
    columns: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Claim:
    """Something that the paper says, in our words, and what was measured of it."""

    source: str
    text: str
    found: str
    holds: bool


@dataclass(frozen=True)
class Report:
    setting: str  # what was simulated, and how that differs from the paper's recordings
    claims: list[Claim]
    tables: list[Table]
    plots: list[Plot] = field(default_factory=list)

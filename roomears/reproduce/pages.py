"""A report as files: a Markdown page, a CSV file for each table, and a picture for each plot."""

import csv
from pathlib import Path

from roomears.reproduce.report import Cell, Report, Table
from roomears.reproduce.trials import Trials
from roomears.sim.voices import clip_names

_SIMULATED = "The paper's recordings are not to be had, so **every figure of ours is from a simulated room**."
_QUICK = "This was a quick run. It is too small to judge any claim by."


def write(folder: Path, title: str, report: Report, trials: Trials) -> Path:
    """Returns the page."""
    folder.mkdir(parents=True, exist_ok=True)
    verdicts = [[own.source, own.text, own.found, verdict(own.holds)] for own in report.claims]
    claims = Table("Claims", ["Where", "The paper says", "We found", "Verdict"], [list(row) for row in verdicts])
    parts = [f"# {title}", _how(trials), report.setting, _markdown(claims)]
    for number, table in enumerate(report.tables, 1):
        parts.append(_markdown(table))
        with (folder / f"table-{number}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([table.columns, *table.rows])
    for plot in report.plots:
        plot.figure.savefig(folder / f"{plot.name}.png", dpi=110, bbox_inches="tight")
        parts.append(f"![{plot.name}]({plot.name}.png)\n\n{plot.caption}")
    (page := folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return page


def verdict(holds: bool) -> str:
    return "holds" if holds else "does not hold"


def _how(trials: Trials) -> str:
    voices = "synthesised" if trials.voices == clip_names() else f"{len(trials.voices)} of the user's own"
    return f"{_SIMULATED} The voices are {voices}, and the seed is {trials.seed}.{f' {_QUICK}' * trials.quick}"


def _markdown(table: Table) -> str:
    rows = [table.columns, ["---"] * len(table.columns), *([_text(cell) for cell in row] for row in table.rows)]
    return f"**{table.caption}**\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return "" if cell is None else str(cell).replace("|", "\\|")

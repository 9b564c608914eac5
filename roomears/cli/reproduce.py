"""`roomears reproduce`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from roomears.reproduce.catalogue import EXPERIMENTS


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Each gets a folder in this one.")] = Path("reproduced"),
    quick: Annotated[bool, typer.Option("--quick", help="A small trial of each, too small to judge by.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=10**6, help="Another seed gives other trials.")] = 0,
    voices: Annotated[
        Path | None, typer.Option(metavar="DIR", help="One audio file for each voice. By default, synthesised ones.")
    ] = None,
) -> None:
    """Run the papers' experiments in simulated rooms, and write tables and plots with their values beside ours."""
    from roomears.reproduce import pages
    from roomears.reproduce.trials import Trials
    from roomears.sim.voices import clip_names, voices_in

    trials = Trials(quick, seed, voices_in(voices) if voices else clip_names())
    for name in names or EXPERIMENTS:
        report = import_module(f"roomears.reproduce.{name.replace('-', '_')}").run(trials)
        print(pages.write(out / name, EXPERIMENTS[name], report, quick))
        for claim in report.claims:
            print(f"  {pages.verdict(claim.holds)}: {claim.text} ({claim.found})")

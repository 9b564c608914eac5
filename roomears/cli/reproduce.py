"""`roomears reproduce`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.places import unused
from roomears.cli.text import say, table
from roomears.common.errors import InputError
from roomears.reproduce.catalogue import EXPERIMENTS
from roomears.runtime.transcription.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from roomears.reproduce.trials import Trials


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Each gets a new folder here.")] = Path("reproduced"),
    quick: Annotated[bool, typer.Option("--quick", help="A small trial of each, too small to judge by.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=10**6, help="Another seed gives other trials.")] = 0,
    voices: Annotated[
        Path | None, typer.Option(metavar="DIR", help="One audio file for each voice. By default, synthesised ones.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME|DIR", help="The Whisper model, for recognition.")] = DEFAULT_MODEL,
    listed: Annotated[bool, typer.Option("--list", help="Only list the experiments.")] = False,
) -> None:
    """Run the papers' experiments in simulated rooms, and write tables and plots with their values beside ours."""
    if listed:
        say(table([[name, title] for name, title in EXPERIMENTS.items()]))
        return
    _check(names or [])
    from roomears.reproduce.trials import Trials
    from roomears.sim.voices import clip_names, voices_in

    trials = Trials(quick, seed, voices_in(voices) if voices else clip_names(), model)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot be made: {error.strerror}. Choose another with --out.") from None
    refused = []
    for name in dict.fromkeys(names or EXPERIMENTS):
        try:
            _run(name, trials, out)
        except InputError as error:  # the others may need less
            refused.append(f"{name} was not run. {error}")
    if refused and (names or len(refused) == len(EXPERIMENTS)):
        raise InputError("\n".join(refused))
    for reason in refused:
        say(reason, to_stderr=True)


def _check(names: list[str]) -> None:
    for name in names:
        if name not in EXPERIMENTS:
            from roomears.common.tomlfile import did_you_mean

            hint = did_you_mean(name, list(EXPERIMENTS))
            raise InputError(f"There is no experiment {name!r}.{hint} Choose from {', '.join(EXPERIMENTS)}.")


def _run(name: str, trials: "Trials", out: Path) -> None:
    from roomears.reproduce import pages

    say(EXPERIMENTS[name])
    report = import_module(f"roomears.reproduce.{name.replace('-', '_')}").run(trials)
    for claim in report.claims:
        say(f"  {pages.verdict(claim.holds)}: {claim.text} Found: {claim.found}")
    say(f"  Saved in {pages.write(unused(out / name), EXPERIMENTS[name], report, trials)}\n")

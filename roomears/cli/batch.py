"""`roomears batch`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.options import Method, Output, Permutation, Ring, Talkers
from roomears.cli.text import say
from roomears.cli.transcribe import Language, Model, Transcribe

if TYPE_CHECKING:
    from roomears.runtime.batch.summary import Row


def batch(
    inputs: Annotated[list[Path], typer.Argument(help="Rig files, and folders to search for them.", readable=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all the results, and summary.csv.")],
    talkers: Talkers = None,
    method: Method = "cacg",
    permutation: Permutation = None,
    output: Output = "filter",
    ring: Ring = True,
    transcribe: Transcribe = False,
    model: Model = None,
    language: Language = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tls://head:8786. By default, this machine."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The most rigs at once. By default, as cores and memory allow.")
    ] = None,
    timeout: Annotated[float | None, typer.Option(metavar="S", help="Fail a rig that takes longer.")] = None,
    wait: Annotated[float, typer.Option(metavar="S", help="How long a cluster may be without workers.")] = 60.0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Make finished results again, unless they have been edited.")
    ] = False,
) -> None:
    """Separate many rigs, on this machine's cores or on a Dask cluster.

    Run it again to carry on: what is finished is skipped. The exit status is 1 if any rig failed.
    """
    from roomears.cli.report import progress_bar
    from roomears.runtime.batch.run import batch as run_batch
    from roomears.runtime.batch.summary import SUMMARY

    with progress_bar() as bar:
        rows = run_batch(
            inputs,
            out,
            talkers,
            method=method,
            permutation=permutation,
            output=output,
            ring=ring,
            transcribe=transcribe,
            model=model,
            language=language,
            scheduler=scheduler,
            jobs=jobs,
            timeout_s=timeout,
            wait_s=wait,
            overwrite=overwrite,
            progress=partial(_show, bar),
            tell=partial(say, to_stderr=True),
        )
    counts = Counter(row.status for row in rows)
    say(f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed. See {out / SUMMARY}")
    if counts["failed"]:
        raise typer.Exit(1)


def _show(bar: Callable[[str, float], None], row: "Row", settled: int, total: int) -> None:
    bar(f"{settled} of {total} rigs", settled / total)
    start = f"[{settled}/{total}] {row.result.name}:"
    if row.status == "failed":
        say(f"{start} failed: {row.message}", to_stderr=True)
    elif row.status == "done":
        notes = [f"{row.talkers} talker{'s' * (row.talkers != 1)} in {row.duration_s:.1f} s", row.message]
        notes += [f"{len(row.warnings)} warning{'s' * (len(row.warnings) != 1)}"] if row.warnings else []
        say(f"{start} {'; '.join(filter(None, notes))}", to_stderr=True)

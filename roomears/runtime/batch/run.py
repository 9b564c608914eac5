"""`roomears.batch`: many rigs, each into a result folder of its own."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from roomears.common.destination import check_writable, locked
from roomears.common.errors import InputError, explain
from roomears.common.rig import load_rig
from roomears.coordinator.methods import Plugin
from roomears.runtime.batch.corpus import find_rigs
from roomears.runtime.batch.job import Outcome
from roomears.runtime.batch.receipt import Order, standing
from roomears.runtime.batch.recipe import Recipe
from roomears.runtime.batch.summary import Row, Summary
from roomears.runtime.transcription.models import DEFAULT_MODEL, Model

if TYPE_CHECKING:
    from distributed import Client

Place = str | os.PathLike[str]
Progress = Callable[[Row, int, int], None]
STATE = ".roomears-batch"
_log_warning = logging.getLogger(__name__).warning


def batch(
    inputs: Place | Iterable[Place],
    out: Place,
    talkers: int | None = None,
    *,
    method: str | Plugin = "cacg",
    permutation: str | Plugin | None = None,
    output: str = "filter",
    ring: bool = True,
    transcribe: bool = False,
    model: Model | None = None,
    language: str | None = None,
    scheduler: "str | Client | None" = None,
    jobs: int | None = None,
    timeout_s: float | None = None,
    wait_s: float = 60.0,
    overwrite: bool = False,
    progress: Progress = lambda row, settled, total: None,
    tell: Callable[[str], None] = _log_warning,
) -> list[Row]:
    """Separate many rigs through Dask, skip those that are finished, and write summary.csv.

    A rig that fails raises nothing: its row says why. Options that are not listed here are those of `separate`.

    Args:
        inputs: Rig files, and folders to search for them.
        out: The folder for the summary, and for each rig's result folder.
        transcribe: Also write who said what. `model` and `language` imply it.
        scheduler: A Dask scheduler's address, or a client, which is left open. By default, this machine's cores.
        jobs: The most rigs at once. By default, as many as cores and memory allow.
        timeout_s: A rig that takes longer fails.
        wait_s: How long the cluster may be without workers.
        overwrite: Make finished results again. One that has been edited is never replaced.
        progress: Called with each rig's row at the start, and again if it changes; how many rigs are no longer
            pending; and how many there are.
        tell: Hears warnings.

    Raises:
        InputError: An option is wrong, there are no rigs, or the cluster is out of reach or unfit.
        OSError: The scheduler or all its workers have gone. What is finished is kept.
    """
    _check_limits(jobs, timeout_s, wait_s)
    if model is None and (transcribe or language is not None):
        model = DEFAULT_MODEL
    recipe = Recipe(talkers, method, permutation, output, ring, model, language).anchored()
    described, out = recipe.described(), Path(out).absolute()
    rigs = find_rigs([Path(own) for own in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)], tell)
    _check_out(out)
    orders = {name: Order(rig, out / name, described, overwrite) for name, rig in rigs.items()}
    rows = {name: _first_row(order) for name, order in orders.items()}
    wanted = {name: order for name, order in orders.items() if rows[name].status == "pending"}
    with ExitStack() as stack:
        if wanted:
            from roomears.runtime.batch.crew import Crew  # only now, so that bad input does not wait for Dask

            start = stack.enter_context(Crew(scheduler, jobs, timeout_s, wait_s).engaged(wanted, recipe, tell))
        run_folder = stack.enter_context(_claimed(out))
        _record(rows, start(run_folder) if wanted else [], Summary(out, out / STATE / "summary.sha256"), progress)
    return list(rows.values())


def _record(
    rows: dict[str, Row], outcomes: Iterable[tuple[str, Outcome]], summary: Summary, progress: Progress
) -> None:
    """However the batch ends, the table says how far it came."""
    summary.write(rows.values())
    try:
        settled = 0
        for row in rows.values():
            settled += row.status != "pending"
            progress(row, settled, len(rows))
        for number, (name, outcome) in enumerate(outcomes, settled + 1):
            rows[name] = _last_row(rows[name], outcome)
            summary.refresh(rows.values())
            progress(rows[name], number, len(rows))
    finally:
        summary.write(rows.values())


def _check_limits(jobs: int | None, timeout_s: float | None, wait_s: float) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"jobs should be a whole number from 1 (found {jobs!r}). Leave it out to use all cores.")
    if timeout_s is not None and not 0 < timeout_s <= 1e6:
        raise InputError(f"timeout should be more than 0 and up to a million seconds (found {timeout_s:g}).")
    if not wait_s >= 0:
        raise InputError(f"wait should be 0 or more seconds (found {wait_s:g}).")


def _check_out(out: Path) -> None:
    try:
        check_writable(out)
    except OSError as error:
        raise InputError(f"{out}: cannot be written to: {error.strerror}. Choose another folder.") from None


def _first_row(order: Order) -> Row:
    try:
        load_rig(order.rig)  # so that all the typing mistakes show at the start
        found = standing(order)
        row = Row(order.rig, order.folder, "skipped" if found.is_finished else "pending", message=found.note)
        return row.with_figures() if found.is_finished else row
    except (InputError, OSError) as error:
        return Row(order.rig, order.folder, "failed", message=explain(error))


def _last_row(row: Row, outcome: Outcome) -> Row:
    row = replace(row, took_s=outcome.took_s)
    if outcome.kind != "done":
        return replace(row, status="failed", message=outcome.message)
    try:
        return replace(row, status="done").with_figures()
    except InputError as error:
        return replace(row, status="failed", message=str(error))


@contextmanager
def _claimed(out: Path) -> Iterator[Path]:
    """Keeps other batches out, and yields the run's folder. Jobs stop when that goes, even a killed run's."""
    (out / STATE).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / STATE, wait=False))
        except BlockingIOError:
            raise InputError(f"{out}: another batch is writing to it. Wait, or choose another folder.") from None
        _clear_runs(out)
        stack.callback(_clear_runs, out)
        run_folder = out / STATE / f"run-{uuid.uuid4().hex}"
        run_folder.mkdir()
        yield run_folder


def _clear_runs(out: Path) -> None:
    for folder in list((out / STATE).glob("run-*")):
        # Renamed first, since a job that is still writing could keep it from being removed.
        shutil.rmtree(folder.rename(folder.with_name(f"run-{uuid.uuid4().hex}")), ignore_errors=True)

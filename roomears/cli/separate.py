"""`roomears separate`."""

import atexit
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roomears.cli.options import Method, Out, Output, Permutation, Ring, Talkers
from roomears.cli.transcribe import Language, Model, Transcribe, add_transcript, recognising

if TYPE_CHECKING:
    from roomears.common.result import Result

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a result in DIR. Its other files are kept.")]


def separate(
    inputs: Annotated[
        list[str],
        typer.Argument(help="One RIG.toml, or one audio file for each node."),
    ],
    out: Out,
    talkers: Talkers = None,
    method: Method = "cacg",
    permutation: Permutation = None,
    output: Output = "filter",
    ring: Ring = True,
    transcribe: Transcribe = False,
    model: Model = None,
    language: Language = None,
    overwrite: Overwrite = False,
) -> None:
    """Find each talker's track, position and turns.

    With audio files and no rig there are tracks and turns, but no positions.
    """
    # Imports make many objects and no garbage. Searching them, now and at exit, took a quarter of a short job.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    from roomears.cli.report import show_result

    paths = [Path(name) for name in inputs]
    options = {"talkers": talkers, "method": method, "permutation": permutation, "output": output, "ring": ring}
    with recognising(transcribe, model, language) as recogniser:
        show_result(separate_into(out, overwrite, paths, **options), out)
        add_transcript(out, recogniser)


def separate_into(folder: Path, overwrite: bool, inputs: list[Path], **options: Any) -> "Result":
    """Separates and saves. A folder that cannot take the result is refused before the work."""
    from roomears.cli.report import progress_bar
    from roomears.common.destination import check_destination, nearest_existing

    check_destination(folder, overwrite)
    with progress_bar() as progress:
        from roomears.runtime.separate import separate

        # The system's temporary folder may be in memory, so tracks wait on the disk that they are bound for.
        result: Result = separate(inputs, progress=progress, spool_folder=nearest_existing(folder), **options)
        progress("saving", 1.0)
        result.save(folder, overwrite)
    return result

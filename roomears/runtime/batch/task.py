"""One rig's work: separate it, transcribe it if asked, and put the result in its place."""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from roomears.common.errors import InputError
from roomears.runtime.batch.receipt import Order, publish, stamp_inputs
from roomears.runtime.batch.recipe import Recipe
from roomears.runtime.recordings import open_inputs, open_loudspeakers
from roomears.runtime.separate import separate
from roomears.runtime.transcription.recogniser import Recogniser, RecogniserError
from roomears.runtime.transcription.saved import transcribe


def make_result(order: Order, recipe: Recipe, run_folder: Path) -> None:
    _check_code(order, recipe)
    open_loudspeakers(open_inputs(order.rig)[0])  # they say best what is wrong with a file
    inputs = stamp_inputs(order.rig)  # first, so that a file that changes meanwhile does not pass for this one
    with (
        nullcontext() if recipe.model is None else Recogniser(recipe.model, recipe.language) as recogniser,
        tempfile.TemporaryDirectory(dir=run_folder, ignore_cleanup_errors=True) as private,
    ):
        result = separate(
            order.rig,
            recipe.talkers,
            method=recipe.method,
            permutation=recipe.permutation,
            output=recipe.output,
            ring=recipe.ring,
            spool_folder=private,
        )
        lacks_words = recogniser is not None and bool(transcribe(result, recogniser).missing)
        if lacks_words:  # the tracks are worth having, under a receipt that promises no transcript
            order = replace(order, recipe=order.recipe | {"model": None, "language": None})
        staged = Path(private, order.folder.name)  # the name goes into the RTTM
        result.save(staged)
        publish(order, inputs, staged)
    if lacks_words:
        raise RecogniserError("the transcript is not whole. The rest of the result is saved")


def _check_code(order: Order, recipe: Recipe) -> None:
    """A method's file may be edited while the batch runs, or be another on this machine."""
    if isinstance(recipe.method, str) and isinstance(recipe.permutation, str | None):
        described = recipe.described()
        if changed := [key for key in ("method", "permutation") if described[key] != order.recipe[key]]:
            raise InputError(f"The code of the {changed[0]} is not what the batch began with. Run the batch again.")

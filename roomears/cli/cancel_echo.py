"""`roomears cancel-echo`."""

from pathlib import Path
from typing import Annotated

import typer

from roomears.cli.text import say
from roomears.common.errors import InputError


def cancel_echo(
    mic: Annotated[Path, typer.Argument(metavar="MIC.wav", help="What the microphones heard.")],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE.wav", help="What the loudspeakers were sent.")],
    out: Annotated[Path, typer.Option(metavar="CLEAN.wav", help="A .wav or .flac file to write.")],
    channels: Annotated[
        str | None, typer.Option(metavar="N,N", help="Only these channels of MIC, counted from 0.")
    ] = None,
    reference_channels: Annotated[
        str | None, typer.Option(metavar="N,N", help="Only these channels of REFERENCE, which may be the same file.")
    ] = None,
    tail: Annotated[
        float, typer.Option(metavar="S", help="How much reverberation to cancel; half the room's T60 is enough.")
    ] = 0.25,
    update: Annotated[
        str, typer.Option(metavar="kalman|batch|online|nlms", help="The others are the thesis's, for comparison.")
    ] = "kalman",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Take loudspeakers' sound out of a recording, and leave the talkers as they were.

    The result has the channels, length, rate, timing and gain of MIC. The delay and the drift are found by themselves.
    """
    from roomears.cli.report import progress_bar
    from roomears.runtime.cancel_echo import cancel_echo_in_files

    with progress_bar() as progress:
        outcome = cancel_echo_in_files(
            mic,
            reference,
            out,
            channels=_channels("--channels", channels),
            reference_channels=_channels("--reference-channels", reference_channels),
            update=update,
            tail_s=tail,
            overwrite=overwrite,
            progress=progress,
        )
    for warning in outcome.warnings:
        say(f"Warning: {warning}", to_stderr=True)
    say(f"Wrote {out}: {outcome.seconds:.1f} s, and {abs(outcome.fall_db):.1f} dB quieter than {mic.name}.")


def _channels(option: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(own) for own in text.split(",")]
    except ValueError:
        raise InputError(
            f"{option} should be numbers with commas between them, such as 1,2 (found {text!r})."
        ) from None

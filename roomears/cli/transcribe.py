"""`roomears transcribe`, and what the commands with `--transcribe` have in common."""

import errno
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.text import quoted, say
from roomears.common.errors import InputError
from roomears.runtime.transcription.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from roomears.runtime.transcription.live import Transcriber
    from roomears.runtime.transcription.recogniser import Recogniser

Transcribe = Annotated[
    bool, typer.Option("--transcribe", help="Also write who said what. --model and --language imply it.")
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME|DIR", help=f"The Whisper model: tiny, base, turbo... By default {DEFAULT_MODEL}."),
]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="Such as en. By default each talker's is detected.")]


def transcribe(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result, or a live run's folder of them.")],
    model: Model = None,
    language: Language = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Also replace transcripts that are whole.")] = False,
) -> None:
    """Write who said what in a result: as text, WebVTT, SRT and SegLST.

    It runs on this machine, and needs the extra: pip install 'roomears[transcribe]'
    """
    parts = _parts_to_do(folder, overwrite)
    with recognising(True, model, language) as recogniser:
        for part in parts:
            add_transcript(part, recogniser)


def _parts_to_do(folder: Path, overwrite: bool) -> list[Path]:
    """One that is refused is passed over, unless all are."""
    from roomears.common.manifest import MANIFEST
    from roomears.common.parts import parts_in
    from roomears.runtime.transcription.saved import check_folder

    parts, refusals = [], []
    for part in [own for own in parts_in(folder) if (own / MANIFEST).exists()] or [folder]:
        try:
            check_folder(part, overwrite)
            parts.append(part)
        except InputError as error:
            refusals.append(str(error))
    if not parts:
        raise InputError("\n".join(refusals))
    for refusal in refusals:
        say(f"Passed over {refusal}", to_stderr=True)
    return parts


@contextmanager
def recognising(
    is_asked: bool, model: str | None, language: str | None, background: bool = False
) -> Iterator["Recogniser | None"]:
    """Enter it before any long work, so that a missing extra or a bad model is refused while nothing is lost."""
    if not is_asked and model is None and language is None:
        yield None
        return
    from roomears.runtime.transcription.recogniser import Recogniser

    name = DEFAULT_MODEL if model is None else model
    with Recogniser(name, language, background=background, tell=lambda text: say(text, to_stderr=True)) as recogniser:
        yield recogniser


@contextmanager
def transcribing_live(is_asked: bool, model: str | None, language: str | None) -> Iterator["Transcriber | None"]:
    with recognising(is_asked, model, language, background=True) as recogniser:
        if recogniser is None:
            yield None
            return
        from roomears.runtime.transcription.live import Transcriber

        with closing(Transcriber(recogniser)) as transcriber:
            yield transcriber


def add_transcript(folder: Path, recogniser: "Recogniser | None") -> None:
    """To a result that is saved already, so that no trouble here can cost it."""
    if recogniser is None:
        return
    from roomears.cli.report import progress_bar, show_transcript
    from roomears.runtime.transcription.saved import transcribe

    with progress_bar() as progress:
        transcript = transcribe(folder, recogniser, overwrite=True, progress=progress)
    show_transcript(transcript, folder)
    if transcript.missing:
        raise OSError(errno.EIO, f"The transcript in {quoted(folder)} is not whole. The rest of the result is")

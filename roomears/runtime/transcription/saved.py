"""`roomears.transcribe`: the words of a result, in memory or in its folder."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from roomears.common.destination import check_not_recording
from roomears.common.errors import InputError
from roomears.common.manifest import Manifest, TalkerEntry, read_manifest
from roomears.common.result import Result, Talker
from roomears.common.result_edits import editing
from roomears.common.transcript import Span, Transcript, Utterance, union
from roomears.common.transcript_files import as_listed, read_transcript
from roomears.common.wavfile import track_reader
from roomears.dsp.units import RATE, Floats
from roomears.runtime.transcription.clips import MARGIN, Clip, Read, turn_clips
from roomears.runtime.transcription.models import DEFAULT_MODEL, Model
from roomears.runtime.transcription.reader import Ear, Reader
from roomears.runtime.transcription.recogniser import Recogniser, RecogniserError
from roomears.runtime.transcription.windows import packed

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Voice:
    """A track, and when it speaks."""

    id: int
    read: Read
    turns: Sequence[Span]


def transcribe(
    source: Result | str | os.PathLike[str],
    model: Model | Ear = DEFAULT_MODEL,
    language: str | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = lambda stage, fraction: None,
) -> Transcript:
    """Find who said what, on this machine. It needs the `transcribe` extra.

    If the recogniser fails on the way, a warning is logged, and the transcript's `missing` says what it lacks.

    Args:
        source: A result, which gets the transcript as its `transcript`; or a result's folder, where it is saved.
        model: A name such as "small", a repository on Hugging Face, a folder, or a `Recogniser` that is loaded already.
        language: A code such as "en". By default each talker's is detected. A `Recogniser` has its own.
        overwrite: Replace a folder's transcript even if it is whole.
        progress: Called with the stage's name and the fraction of the job that is done.

    Raises:
        InputError: The input is wrong, or the extra is missing. The message says how to fix it.
    """
    if not isinstance(source, Result):
        check_folder(Path(source), overwrite)
    with ExitStack() as stack:
        if isinstance(model, str | os.PathLike):
            model = stack.enter_context(Recogniser(model, language))
        elif not hasattr(model, "hear"):
            raise InputError(f"model should be a name, a folder or a roomears.Recogniser (found {model!r}).")
        elif language is not None:
            raise InputError("A Recogniser has its own language. Give it there.")
        if not isinstance(source, Result):
            return _transcribe_folder(Path(source), model, progress)
        voices = [Voice(own.id, partial(_padded, own), own.segments) for own in source.talkers]
        found = read_voices(voices, round(source.duration_s * RATE), model, progress)
        source.transcript = _traced(found, source.unmerged, source.edits.owners)
        return source.transcript


def check_folder(folder: Path, overwrite: bool) -> None:
    """Raises `InputError` if a transcript would not be saved there."""
    manifest = read_manifest(folder)
    check_not_recording(folder, "Wait until this part is finished")
    if not overwrite and has_whole_transcript(folder, manifest):
        raise InputError(f"{folder}: already has a transcript. Replace it with --overwrite.")
    with editing(folder) as editor:
        editor.check_transcript_names()


def has_whole_transcript(folder: Path, manifest: Manifest) -> bool:
    if manifest.unfinished or not manifest.transcript:
        return False
    return not read_transcript(folder / manifest.transcript, manifest).missing


def read_voices(
    voices: list[Voice], length: int, recogniser: Ear, progress: Progress = lambda stage, fraction: None
) -> Transcript:
    """The tracks are `length` samples long. One window at a time is held in memory."""
    reader, pieces = Reader(recogniser), []
    whole_s, done_s = sum(end - start for voice in voices for start, end in voice.turns), 0.0
    for voice in voices:
        for window in packed(_clips(voice, voices, length)):
            progress("transcribing", min(done_s / whole_s, 1.0))
            pieces.append(reader.read(window))
            done_s += sum(len(clip.audio) for clip in window) / RATE
    if reader.trouble:
        logging.getLogger(__name__).warning("Warning: %s.", reader.trouble)
    return reader.blank.extended(*pieces)


def text_in(audio: Floats, recogniser: Ear, turns: Sequence[Span] | None = None) -> str:
    """What one signal says in these turns, or in all of it. This is for measuring, so a failure is raised."""
    voice = Voice(1, lambda start, stop: audio[start:stop], [(0, len(audio) / RATE)] if turns is None else turns)
    if (found := read_voices([voice], len(audio), recogniser)).missing:
        raise RecogniserError("some of the speech was not transcribed")
    return found.text_of(voice.id)


def _clips(voice: Voice, voices: list[Voice], length: int) -> Iterator[Clip]:
    others = [own.read for own in voices if own is not voice]
    for start, stop in union((start * RATE - MARGIN, end * RATE + MARGIN) for start, end in voice.turns if start < end):
        yield from turn_clips(voice.id, max(round(start), 0), min(round(stop), length), voice.read, others)


def _padded(talker: Talker, start: int, stop: int) -> Floats:
    audio = talker.track.read(start, stop)
    return np.pad(audio, (0, stop - start - len(audio)))


def _transcribe_folder(folder: Path, recogniser: Ear, progress: Progress) -> Transcript:
    """The lock is not held meanwhile, so talkers can be named. Open tracks outlast a merge."""
    with ExitStack() as stack:
        with editing(folder) as editor:
            before = editor.manifest
            voices = [
                Voice(own.id, stack.enter_context(track_reader(folder / own.audio)), own.segments)
                for own in before.talkers
            ]
        last_s = max((end for voice in voices for _, end in voice.turns), default=0.0)
        found = read_voices(voices, round((before.duration_s or last_s) * RATE), recogniser, progress)
    found = _traced(found, before.unmerged, before.owners)
    with editing(folder) as editor:
        if _turns(editor.manifest) != _turns(before):
            raise InputError(f"{folder}: the result was replaced meanwhile. Transcribe it again.")
        editor.set_transcript(found)
        return as_listed(found, editor.manifest)


def _turns(manifest: Manifest) -> dict[int, list[Span]]:
    return {own.id: own.segments for own in manifest.originals()}


def _traced(found: Transcript, unmerged: Sequence[Talker | TalkerEntry], owners: dict[int, int]) -> Transcript:
    """A merged talker is read from the sum. For an undo, each utterance notes which of its members spoke then."""

    def traced(said: Utterance) -> Utterance:
        def overlap_s(member: Talker | TalkerEntry) -> float:
            return sum(max(min(end, said.end_s) - max(start, said.start_s), 0) for start, end in member.segments)

        members = [own for own in unmerged if owners.get(own.id, own.id) == said.talker]
        return said.model_copy(update={"talker": max(members, key=overlap_s).id}).owned(owners) if members else said

    return found.model_copy(update={"utterances": [traced(own) for own in found.utterances]})

"""A result's transcript on disk: the file that it is kept in, and the four that other programs read."""

import html
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from roomears.common.errors import InputError
from roomears.common.manifest import TRANSCRIPT, Manifest
from roomears.common.rttm import recording_name, speaker_names
from roomears.common.transcript import Transcript, Utterance

# SRT has no escapes, and players take <i>, {\an8} and \N for orders. Their wide forms only look like them.
_HARMLESS_IN_SRT = str.maketrans({mark: chr(ord(mark) + 0xFEE0) for mark in "<>{}\\"})


def read_transcript(path: Path, manifest: Manifest) -> Transcript:
    """With the manifest's merges."""
    try:
        return as_listed(Transcript.model_validate_json(path.read_bytes()), manifest)
    except (OSError, ValidationError):
        raise InputError(
            f"{path}: missing or damaged. Restore it, or make it again with: roomears transcribe DIR --overwrite"
        ) from None


def as_listed(transcript: Transcript, manifest: Manifest) -> Transcript:
    """Each utterance as that of a listed talker. A live run may take a talker back after their words are out."""
    owners, listed = manifest.owners, {talker.id for talker in manifest.talkers}
    owned = (own.owned(owners) for own in transcript.utterances)
    return transcript.model_copy(update={"utterances": [own for own in owned if own.talker in listed]})


def stored(transcript: Transcript) -> bytes:
    return transcript.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"


def exported(ending: str, transcript: Transcript, manifest: Manifest, folder: Path) -> bytes:
    """The file with one of `ENDINGS`."""
    return _WRITERS[ending](as_listed(transcript, manifest), manifest, folder).encode()


def transcript_files(transcript: Transcript, manifest: Manifest, folder: Path) -> dict[str, bytes]:
    """All five, by name."""
    exports = {export_name(ending): exported(ending, transcript, manifest, folder) for ending in ENDINGS}
    return {TRANSCRIPT: stored(as_listed(transcript, manifest)), **exports}


def export_name(ending: str) -> str:
    return f"result-transcript.{ending}"


def _text(transcript: Transcript, manifest: Manifest, folder: Path) -> str:
    labels = _labels(manifest)
    lines = [(own.start_s, f"{labels[own.talker]}: {own.text}") for own in transcript.utterances]
    lines += [(start, f"(not transcribed up to {_clock(end)[:-4]})") for start, end in transcript.missing]
    return "".join(f"[{_clock(at_s)[:-4]}] {line}\n" for at_s, line in sorted(lines, key=lambda line: line[0]))


def _vtt(transcript: Transcript, manifest: Manifest, folder: Path) -> str:
    voices = {talker: html.escape(label, quote=False) for talker, label in _labels(manifest).items()}
    return "WEBVTT\n" + "".join(
        f"\n{_timing(own)}\n<v {voices[own.talker]}>{html.escape(own.text, quote=False)}\n"
        for own in transcript.utterances
    )


def _srt(transcript: Transcript, manifest: Manifest, folder: Path) -> str:
    labels = _labels(manifest)
    return "".join(
        f"{number}\n{_timing(own).replace('.', ',')}\n"
        + f"{labels[own.talker]}: {own.text}\n\n".translate(_HARMLESS_IN_SRT)
        for number, own in enumerate(transcript.utterances, 1)
    )


def _seglst(transcript: Transcript, manifest: Manifest, folder: Path) -> str:
    """The session and the speakers are named as in the RTTM."""
    session, speakers = recording_name(folder), speaker_names(manifest.talkers)
    segments = [
        {
            "session_id": session,
            "speaker": speakers[own.talker],
            "start_time": own.start_s,
            "end_time": own.end_s,
            "words": own.text,
        }
        for own in transcript.utterances
    ]
    return json.dumps(segments, indent=1) + "\n"


def _labels(manifest: Manifest) -> dict[int, str]:
    """Namesakes get their ids."""
    labels = {talker.id: talker.name or f"Talker {talker.id}" for talker in manifest.talkers}
    counts = Counter(labels.values())
    return {talker: label if counts[label] == 1 else f"{label} ({talker})" for talker, label in labels.items()}


def _timing(utterance: Utterance) -> str:
    return f"{_clock(utterance.start_s)} --> {_clock(max(utterance.end_s, utterance.start_s + 0.001))}"


def _clock(seconds: float) -> str:
    minutes, ms = divmod(max(round(seconds * 1000), 0), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"


_WRITERS: dict[str, Callable[[Transcript, Manifest, Path], str]] = {
    "txt": _text,
    "vtt": _vtt,
    "srt": _srt,
    "seglst.json": _seglst,
}
ENDINGS = tuple(_WRITERS)
EXPORTS = [export_name(ending) for ending in ENDINGS]

"""Echo cancellation from two files to a third, a part at a time."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
import soxr

from roomears.bss.echo import MAX_REFERENCES, cancel_blocks
from roomears.common.atomic import replacing_file
from roomears.common.errors import InputError
from roomears.common.faults import listed
from roomears.common.wavfile import MAX_PLAIN_WAV_BYTES, native_path
from roomears.dsp.units import Floats
from roomears.runtime.audio_sources import FileSource

_BLOCK = 1 << 16
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "FLOAT": 4}
_MOST_FLAC_CHANNELS = 8
_UNNOTICED_S = 1.0  # by which the reference may be shorter
_LOUDEST = 1e6


@dataclass
class Outcome:
    seconds: float
    fall_db: float = 0.0  # of all the sound, talkers included
    warnings: list[str] = field(default_factory=list)


class _Input:
    """Some channels of a file. It keeps count of what has been read."""

    def __init__(self, path: Path, name: str, channels: list[int] | None) -> None:
        self.file = file = FileSource(path, name, role="argument")
        self.channels = list(range(file.channels)) if channels is None else channels
        if not file.length:
            raise InputError(f"{file.label}: holds no sound. Record it again.")
        if absent := [own for own in self.channels if not 0 <= own < file.channels]:
            raise InputError(f"{file.label}: has no {listed('channel', absent)}. It has 0 to {file.channels - 1}.")
        self.seconds, self.energy, self._damaged = file.length / file.rate, 0.0, 0

    def blocks(self, rate: int) -> Iterator[Floats]:
        if rate == self.file.rate:
            yield from self._mended()
            return
        stream = soxr.ResampleStream(self.file.rate, rate, len(self.channels))
        for block in self._mended():
            yield stream.resample_chunk(np.ascontiguousarray(block.T)).T
        yield stream.resample_chunk(np.zeros((0, len(self.channels)), np.float32), last=True).T

    def warnings(self) -> list[str]:
        damaged = f"{self.file.label}: {self._damaged} samples were not numbers or were absurd. They count as silence."
        return [fault.sentence for fault in self.file.faults] + [damaged] * bool(self._damaged)

    def _mended(self) -> Iterator[Floats]:
        for block in self.file.blocks(_BLOCK, self.channels):
            is_damaged = ~(np.abs(block) < _LOUDEST)
            block[is_damaged] = 0
            self._damaged += int(is_damaged.sum())
            self.energy += _energy(block)
            yield block


def cancel_echo_in_files(
    mic: Path,
    reference: Path,
    out: Path,
    *,
    channels: list[int] | None = None,
    reference_channels: list[int] | None = None,
    update: str,
    tail_s: float,
    overwrite: bool = False,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> Outcome:
    """`out` appears whole or not at all. It has the length and rate of `mic`, and its sample format if it can."""
    heard, played = _Input(mic, "MIC", channels), _Input(reference, "REFERENCE", reference_channels)
    if len(played.channels) > MAX_REFERENCES:
        raise InputError(
            f"{played.file.label}: has {len(played.channels)} channels, and the limit is {MAX_REFERENCES}. "
            "Name those that were played, with --reference-channels."
        )
    if mic.samefile(reference) and (both := sorted({*heard.channels} & {*played.channels})):
        raise InputError(
            f"{mic}: {listed('channel', both)} would be both microphone and reference, which leaves only silence. "
            "Give two files, or tell them apart with --channels and --reference-channels."
        )
    _check_place(out, [mic, reference], overwrite)
    rate, counts = heard.file.rate, (len(heard.channels), len(played.channels))
    parts = cancel_blocks(heard.blocks(rate), played.blocks(rate), *counts, rate, update=update, tail_s=tail_s)
    left = 0.0
    with _writing(out, heard) as file:
        for part in parts:
            file.write(part.T)
            left += _energy(part)
            progress("cancelling the echo", file.frames / heard.file.length)
    fall_db = float(10 * np.log10((heard.energy + 1e-30) / (left + 1e-30)))
    return Outcome(heard.seconds, fall_db, [*heard.warnings(), *played.warnings(), *_doubts(heard, played, fall_db)])


def _doubts(heard: _Input, played: _Input, fall_db: float) -> Iterator[str]:
    if not played.energy:
        yield "The reference is silent, so the sound is unchanged. It should hold what the loudspeakers were sent."
    elif fall_db < 1e-6:
        yield (
            "No echo of the reference was found, so the sound is unchanged. Check that the microphones' file comes "
            "first, and that the two start together: the echo may be from 0.3 s early to 0.8 s late."
        )
    elif heard.seconds - played.seconds > _UNNOTICED_S:
        yield f"The reference ends after {played.seconds:.1f} s. Any echo after that is still there."


def _check_place(out: Path, inputs: list[Path], overwrite: bool) -> None:
    if out.suffix.lower() not in (".wav", ".flac"):
        raise InputError(f"{out}: --out should name a .wav or .flac file.")
    if not os.path.lexists(out):
        return
    if not os.path.isfile(out):  # noqa: PTH113 (Path.is_file raises if a link leads somewhere closed)
        raise InputError(f"{out}: is there already, and is not a file. Choose another name.")
    if any(out.samefile(own) for own in inputs):
        raise InputError(f"{out}: is one of the inputs, which are never replaced. Choose another name.")
    if not overwrite:
        raise InputError(f"{out}: already exists. Choose another name, or replace it with --overwrite.")


@contextmanager
def _writing(out: Path, like: _Input) -> Iterator[soundfile.SoundFile]:
    form = like.file.rate, len(like.channels), *_format(out, like)
    is_begun = False
    try:
        with suppress(FileExistsError):  # a file in the folder's place is better explained by what follows
            out.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(out) as pending, soundfile.SoundFile(native_path(pending), "w", *form) as file:
            is_begun = True
            yield file
    except soundfile.LibsndfileError as error:  # libsndfile keeps the system's reason to itself
        raise OSError(errno.EIO, "Cannot be written; the disk may be full", str(out)) from error
    except OSError as error:
        if is_begun:
            raise
        raise InputError(f"{out}: cannot be written: {error.strerror}. Choose another with --out.") from None


def _format(out: Path, like: _Input) -> tuple[str, None, str]:
    """The subtype, byte order and container."""
    is_flac, channels = out.suffix.lower() == ".flac", len(like.channels)
    subtype = like.file.subtype if like.file.subtype in _SAMPLE_BYTES else "FLOAT"
    if not is_flac:
        is_small = like.file.length * channels * _SAMPLE_BYTES[subtype] <= MAX_PLAIN_WAV_BYTES
        return subtype, None, "WAV" if is_small else "RF64"
    if channels > _MOST_FLAC_CHANNELS:
        raise InputError(f"{out}: FLAC holds {_MOST_FLAC_CHANNELS} channels, and there are {channels}. Use .wav.")
    return "PCM_24" if subtype == "FLOAT" else subtype, None, "FLAC"


def _energy(audio: Floats) -> float:
    return float(np.square(audio, dtype=float).sum())

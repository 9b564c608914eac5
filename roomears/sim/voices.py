"""Dry speech: the shipped clips by name, or any audio file by its path."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from roomears.common.errors import InputError
from roomears.common.tomlfile import did_you_mean
from roomears.common.wavfile import native_path
from roomears.dsp.units import RATE, Floats

CLIPS = Path(__file__).parent / "clips"
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
MIN_VOICE_S = 0.5
MAX_VOICE_S = 600


def clip_names() -> list[str]:
    """The voices that ship with roomears."""
    return sorted(path.stem for path in CLIPS.glob("*.ogg"))


def voices_in(folder: Path) -> list[str]:
    """The audio files in a folder, each taken to be one voice."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder. Name a folder with one audio file for each voice.")
    files = (path for path in folder.absolute().iterdir() if not path.name.startswith("."))
    return sorted(str(path) for path in files if path.suffix.lower() in AUDIO_SUFFIXES)


def voice_seconds(voice: str) -> float:
    """How long the voice speaks before it repeats."""
    with _opened(voice) as file:
        return float(file.frames / file.samplerate)


def load_voice(voice: str) -> Floats:
    """Mono at 16 kHz, with a power of one."""
    samples: Floats = load_channels(voice, mixed=True)[0]
    return samples / float(samples.std())


def load_channels(voice: str, mixed: bool = False) -> Floats:
    """(channel, sample) at 16 kHz, with no DC."""
    with _opened(voice) as file:
        blocks = file.blocks(1 << 20, dtype="float32", always_2d=True)
        rows = np.concatenate([block.mean(axis=1, keepdims=True) if mixed else block for block in blocks]).T
        if not np.isfinite(rows).all() or not rows.std(axis=1).max() > 0:
            raise InputError(f"{voice}: is silent, or holds samples that are not numbers. Use a recording of speech.")
        return np.array([soxr.resample(row - row.mean(), file.samplerate, RATE) for row in rows])


@contextmanager
def _opened(voice: str) -> Iterator[soundfile.SoundFile]:
    path = CLIPS / f"{voice}.ogg" if voice in clip_names() else Path(voice)
    if not path.is_file():
        advice = did_you_mean(path.name, clip_names()) or f" The shipped voices are: {', '.join(clip_names())}."
        raise InputError(f"{voice}: neither a file nor a shipped voice.{advice}")
    try:
        with path.open("rb"), soundfile.SoundFile(native_path(path)) as file:
            if not MIN_VOICE_S <= file.frames / file.samplerate <= MAX_VOICE_S:
                raise InputError(
                    f"{voice}: a voice should last {MIN_VOICE_S} to {MAX_VOICE_S} s. It repeats as needed."
                )
            yield file
    except OSError as error:
        raise InputError(f"{voice}: cannot be read: {error.strerror}.") from None
    except (soundfile.LibsndfileError, TypeError):  # soundfile raises TypeError for a headerless .raw
        raise InputError(f"{voice}: cannot be read as audio. Use WAV, FLAC, Ogg or MP3.") from None

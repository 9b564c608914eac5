"""Which recordings a folder holds, and which of its mono files belong to one array."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.limits import MAX_FILES, MAX_MICS, MAX_NODES
from roomears.common.manifest import MANIFEST, RESULT_FILE
from roomears.common.rig_values import has_controls
from roomears.runtime.audio_sources import FileSource

AUDIO_SUFFIXES = {".wav", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".caf"}
# What recorders make that cannot be read: listed, so that the reader says how to convert it.
OTHER_SUFFIXES = {".raw", ".pcm", ".m4a", ".aac", ".amr", ".wma", ".3gp"}

# desk_ch1, desk-01, ZOOM0001_Tr2, desk.L, mic3 and 3, but not n1 or phone2, which are nodes of their own.
_PER_MICROPHONE = re.compile(
    r"(?P<node>.*?)(?:(?:^|[-_. ]+)(?P<side>l|r|left|right)|"
    r"(?:^|[-_. ]+|[-_. ]*(?:ch|chan|channel|mic|tr|track)[-_. ]*)(?P<number>[0-9]{1,2}))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Found:
    """One node's recording. `name` may clash with another's."""

    name: str
    paths: list[Path]
    channels: int
    rate: int
    length: int


@dataclass
class FolderSurvey:
    recordings: list[Found] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def survey_folder(folder: Path) -> FolderSurvey:
    """Subfolders count if the folder itself holds no audio, as when each recorder's card was copied whole."""
    survey = FolderSurvey()
    files = []
    for path in _audio_files(folder):
        try:
            files.append(_described(path))
        except InputError as error:
            survey.warnings.append(f"Left out {error}")
    survey.recordings = _grouped(files)
    if not survey.recordings:
        advice = "Name the folder of the recordings, or use --network for the nodes of a running network."
        raise InputError("\n".join([f"{folder}: holds no audio files that can be used. {advice}", *survey.warnings]))
    if len(survey.recordings) > MAX_NODES:
        raise _too_many(folder, len(survey.recordings))
    return survey


def _audio_files(folder: Path) -> list[Path]:
    try:
        inner = (own for own in _visible(folder) if own.is_dir() and not (own / MANIFEST).exists())
        paths = _audio_in(folder) or [path for own in inner for path in _audio_in(own)]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be listed: {error.strerror}. Name a folder.") from None
    if len(paths) > MAX_NODES * MAX_FILES:
        raise _too_many(folder, len(paths))
    return paths


def _audio_in(folder: Path) -> list[Path]:
    audio = (path for path in _visible(folder) if path.suffix.lower() in AUDIO_SUFFIXES | OTHER_SUFFIXES)
    return [path for path in audio if not RESULT_FILE.match(path.name)]


def _visible(folder: Path) -> list[Path]:
    """In the order of their numbers: n2 before n10."""
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(
        paths, key=lambda path: (re.sub(r"\d+", lambda found: found[0].zfill(20), path.name.casefold()), path)
    )


def _described(path: Path) -> Found:
    if has_controls(str(path)):
        raise InputError(f"{path}: a rig cannot spell its name. Rename it.")
    source = FileSource(path, path.stem)
    if not source.length:
        raise InputError(f"{path}: holds no samples.")
    if source.channels > MAX_MICS:
        raise InputError(f"{path}: has {source.channels} channels. Add it by hand, with up to {MAX_MICS} 'channels'.")
    return Found(path.stem, [path], source.channels, source.rate, source.length)


def _grouped(files: list[Found]) -> list[Found]:
    """Only files of one clock have the same length to the sample."""
    groups: dict[object, list[tuple[int, Found]]] = defaultdict(list)
    names = {}
    for file in files:
        path = file.paths[0]
        if file.channels == 1 and (found := _PER_MICROPHONE.fullmatch(path.stem)):
            key: object = (path.parent, found["node"], path.suffix, bool(found["side"]), file.rate, file.length)
            names[key] = found["node"] or path.absolute().parent.name
            groups[key].append((int(found["number"] or found["side"].lower().startswith("r")), file))
        else:
            groups[path].append((0, file))
    recordings = []
    for key, members in groups.items():
        own = [file for _, file in sorted(members, key=lambda member: member[0])]
        if 1 < len(own) <= MAX_MICS:
            own = [Found(names[key], [file.paths[0] for file in own], len(own), own[0].rate, own[0].length)]
        recordings += own
    return recordings


def _too_many(folder: Path, count: int) -> InputError:
    return InputError(
        f"{folder}: holds {count} recordings, and a rig takes {MAX_NODES} nodes. Keep one occasion's files in a folder."
    )

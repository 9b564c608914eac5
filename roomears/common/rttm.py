"""Who spoke when, in the form that diarization tools read."""

import unicodedata
from collections import Counter
from pathlib import Path

from roomears.common.manifest import Manifest, TalkerEntry


def rttm_text(manifest: Manifest, folder: Path) -> str:
    recording, speakers = recording_name(folder), speaker_names(manifest.talkers)
    turns = sorted((start, end, talker.id) for talker in manifest.talkers for start, end in talker.segments)
    return "".join(
        f"SPEAKER {recording} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speakers[talker_id]} <NA> <NA>\n"
        for start, end, talker_id in turns
    )


def recording_name(folder: Path) -> str:
    return _field(folder.resolve().name) or "result"


def speaker_names(talkers: list[TalkerEntry]) -> dict[int, str]:
    """Talkers who would share a name get their ids after it."""
    speakers = {talker.id: _field(talker.name).strip("_") or f"talker-{talker.id}" for talker in talkers}
    while len(counts := Counter(speakers.values())) < len(speakers):
        speakers = {talker: f"{name}-{talker}" if counts[name] > 1 else name for talker, name in speakers.items()}
    return speakers


def _field(text: str) -> str:
    """Fields are split at white space, and readers differ over anything but letters, their marks and digits."""
    return "".join(letter if unicodedata.category(letter)[0] in "LMN" or letter in "-_." else "_" for letter in text)

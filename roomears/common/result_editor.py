"""Changes a result's files to match its edits.

Each step ends by replacing result.json, which names only files that are whole. So a new track is first made under a
passing name, and becomes talker-N.wav once result.json no longer needs the old one. `reserved` lists a file before it
is made and until it is removed, so that the next edit or --overwrite clears up after an interruption.
"""

import os
import shutil
import stat
from contextlib import AbstractContextManager
from pathlib import Path

from roomears.common.atomic import replacing
from roomears.common.destination import DRAFT, PENDING_MANIFEST, check_space
from roomears.common.edited_manifest import edited
from roomears.common.edits import Edits
from roomears.common.errors import InputError
from roomears.common.manifest import (
    MANIFEST,
    RTTM,
    TRANSCRIPT,
    Manifest,
    merged_name,
    read_manifest,
    track_name,
    unmerged_name,
)
from roomears.common.rttm import rttm_text
from roomears.common.transcript import Transcript
from roomears.common.transcript_files import EXPORTS, read_transcript, transcript_files
from roomears.common.wavfile import sum_tracks


class Editor:
    """For whoever holds the folder's lock and has made its `DRAFT`. New files get the mode of result.json."""

    def __init__(self, folder: Path) -> None:
        self.manifest = read_manifest(folder)
        self._folder, self._pending = folder, folder / DRAFT / PENDING_MANIFEST
        self._mode = stat.S_IMODE((folder / MANIFEST).stat().st_mode)

    def apply(self, edits: Edits) -> Manifest:
        self._check_names()
        self._settle()
        old, new = self.manifest, edited(self.manifest, edits)
        transcript = self.transcript()
        names = {RTTM, *(EXPORTS if transcript else ()), *(track_name(talker.id) for talker in new.talkers)}
        self._reserve(new.files() | names)
        try:
            self._make_tracks(old, new)
        except BaseException:
            self._settle()
            raise
        new.transcript_exports = []
        self._commit(new.model_copy(update={"rttm": None}))
        self.write(RTTM, rttm_text(new, self._folder).encode())
        self._commit(new.model_copy(update={"rttm": RTTM}))
        if transcript:
            self._write_transcript(transcript)
        self._settle()
        return self.manifest

    def transcript(self) -> Transcript | None:
        name = self.manifest.transcript
        return read_transcript(self._folder / name, self.manifest) if name else None

    def set_transcript(self, transcript: Transcript) -> None:
        self._reserve({TRANSCRIPT, *EXPORTS})
        self._commit(self.manifest.model_copy(update={"transcript_exports": []}))
        self._write_transcript(transcript)

    def check_transcript_names(self) -> None:
        self._check_free({TRANSCRIPT, *EXPORTS} - self.manifest.files())

    def _write_transcript(self, transcript: Transcript) -> None:
        for name, content in transcript_files(transcript, self.manifest, self._folder).items():
            self.write(name, content)
        self._commit(self.manifest.model_copy(update={"transcript": TRANSCRIPT, "transcript_exports": EXPORTS}))

    def write(self, name: str, content: bytes) -> None:
        with self._replacing(name) as pending:
            pending.write_bytes(content)

    def _check_names(self) -> None:
        for own in self.manifest.talkers:
            if own.audio not in (track_name(own.id), merged_name(own.id), unmerged_name(own.id)):
                raise InputError(
                    f"{self._folder / own.audio}: is talker {own.id}'s track. "
                    f"Name it {track_name(own.id)}, in result.json too."
                )

    def _make_tracks(self, old: Manifest, new: Manifest) -> None:
        now_in = {entry.id: entry.audio for entry in old.originals()}
        for talker in new.talkers:
            if talker.audio == merged_name(talker.id):
                with self._replacing(talker.audio) as pending:
                    sources = [self._folder / now_in[entry.id] for entry in new.members(talker.id)]
                    check_space(self._folder, max(path.stat().st_size if path.exists() else 0 for path in sources))
                    sum_tracks(pending, sources)
        for entry in new.unmerged:
            if entry.audio != now_in[entry.id]:
                self._link(now_in[entry.id], entry.audio)

    def _settle(self) -> None:
        """Gives each track its plain name, and removes what is left over."""
        if passing := [talker for talker in self.manifest.talkers if talker.audio != track_name(talker.id)]:
            self._reserve({track_name(talker.id) for talker in passing})
            for talker in passing:
                self._link(talker.audio, track_name(talker.id))
            talkers = [own.model_copy(update={"audio": track_name(own.id)}) for own in self.manifest.talkers]
            self._commit(self.manifest.model_copy(update={"talkers": talkers}))
        if left_over := self.manifest.reserved:
            for name in left_over:
                (self._folder / name).unlink(missing_ok=True)
            self._save(self.manifest.model_copy(update={"reserved": []}))

    def _reserve(self, names: set[str]) -> None:
        if new := names - self.manifest.files():
            self._check_free(new)
            self._save(self.manifest.model_copy(update={"reserved": sorted(new.union(self.manifest.reserved))}))

    def _check_free(self, names: set[str]) -> None:
        if taken := [name for name in sorted(names) if os.path.lexists(self._folder / name)]:
            raise InputError(f"{self._folder / taken[0]}: is not part of the result, which needs its name. Move it.")

    def _commit(self, manifest: Manifest) -> None:
        """Files that it no longer names stay reserved."""
        named = manifest.model_copy(update={"reserved": []}).files()
        self._save(manifest.model_copy(update={"reserved": sorted(self.manifest.files() - named)}))

    def _save(self, manifest: Manifest) -> None:
        try:
            self.write(MANIFEST, manifest.to_json().encode())
        except BaseException:
            self.manifest = read_manifest(self._folder)  # an interruption may have come just after the rename
            raise
        self.manifest = manifest

    def _link(self, source: str, name: str) -> None:
        """Gives a track a second name that result.json has reserved."""
        (self._folder / name).unlink(missing_ok=True)
        try:
            os.link(self._folder / source, self._folder / name)
        except OSError:  # FAT has no links
            with self._replacing(name) as pending:
                shutil.copyfile(self._folder / source, pending)

    def _replacing(self, name: str) -> AbstractContextManager[Path]:
        return replacing(self._folder / name, self._pending, self._mode)

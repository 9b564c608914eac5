"""A result on disk. It is read again whenever its result.json or its rig changes."""

import secrets
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roomears.common.edits import Edit, Edits
from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, TRANSCRIPT, Manifest, TalkerEntry
from roomears.common.result_edits import apply_edit, undo_edit
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.rig_file import save_layout
from roomears.common.soundings import Sounding, read_soundings
from roomears.common.transcript_files import read_transcript
from roomears.console.api import Abilities, Layout, NoticeView, State, TalkerTurns, Turns, Wish, Words
from roomears.console.folder import Folder, shown, version_of
from roomears.console.layout import laid_out, placed_as
from roomears.console.sound_files import SoundFile, sound_files
from roomears.console.stored_states import StoredStates
from roomears.console.subject import Mark, Scene, Source, Subject, no_sound
from roomears.console.views import last_step, node_view, talker_view
from roomears.console.word_book import Bookmark, WordBook
from roomears.dsp.units import Floats

_LOOK_S = 1.0
_UNFINISHED = "This part is still being recorded, or its run was killed."
_MOVED = (
    "The nodes are drawn where {} has them, not where they were for this result. Separate again to move the talkers."
)


@dataclass(frozen=True)
class _Reading:
    number: int
    manifest: Manifest
    duration_s: float
    rig: Rig
    notices: list[NoticeView]
    sounds: dict[Source, SoundFile]
    states: StoredStates
    words: WordBook


class Saved(Subject):
    """The nodes stand where the file at `rig_path` has them, if there is one. Without a path no rig can be saved."""

    def __init__(self, folder: Folder, rig_path: Path | None = None) -> None:
        self._folder, self._rig_path = folder, rig_path
        self._run, self._lock, self._looked_s = secrets.token_hex(4), threading.Lock(), time.monotonic()
        self._versions = self._file_versions()
        self._now = self._read(None)

    def refresh(self) -> None:
        if time.monotonic() - self._looked_s > _LOOK_S and self._lock.acquire(blocking=False):
            try:
                self._read_again()
            finally:
                self._lock.release()

    def stamp(self) -> tuple[Hashable, float]:
        return self._now.number, 0.0

    def state(self) -> State:
        now, manifest = self._now, self._now.manifest
        owners, specs = manifest.owners, {node.name: node for node in now.rig.nodes}
        nodes = [
            node_view(
                specs.get(node.name) or NodeSpec.model_construct(name=node.name),
                node.model_dump(include={"offset_s", "drift_ppm"}),
                state="unused" if node.offset_s is None else "used",
                audible=node.name in now.sounds,
            )
            for node in manifest.nodes
        ]
        return State(
            run=self._run,
            mode="result",
            phase="unfinished" if manifest.unfinished else "finished",
            message=_UNFINISHED if manifest.unfinished else "",
            title=self._folder.title,
            time_s=now.duration_s,
            zero_utc_s=manifest.zero_utc.timestamp() if manifest.zero_utc else None,
            audio_stop_s=now.duration_s,
            method=manifest.method,
            output=manifest.output,
            room_size=now.rig.room.size if now.rig.room else None,
            nodes=nodes,
            talkers=[
                talker_view(_turned(talker, manifest, now.rig), talker.name, owners) for talker in manifest.talkers
            ],
            notices=now.notices,
            can=self._abilities(now),
            rig_path=shown(self._rig_path or ""),
        )

    def turns(self, told: Mark | None) -> tuple[Turns | None, Mark]:
        now = self._now
        if told == (mark := Mark(now.number)):
            return None, mark
        return Turns(
            from_s=None, talkers=[TalkerTurns(id=own.id, turns=own.segments) for own in now.manifest.talkers]
        ), mark

    def words(self, told: Bookmark | None) -> tuple[Words | None, Bookmark]:
        return self._now.words.words(told)

    def talkers(self) -> list[TalkerEntry]:
        return self._now.manifest.talkers

    def edits(self) -> Edits:
        """Without the merges that an unfinished part has yet to make, since its page does not show them."""
        manifest = self._now.manifest
        return (
            Edits().naming({own.id: own.name for own in manifest.talkers})
            if manifest.unfinished
            else manifest.all_edits()
        )

    def rig(self) -> Rig:
        return self._now.rig

    def soundings(self) -> tuple[Rig, list[Sounding]]:
        now = self._now
        if not now.manifest.soundings:
            raise InputError("This result holds no soundings. Separate it again, with each node's microphones.")
        return now.rig, read_soundings(self._folder.file(now.manifest.soundings))

    def scene(self, wish: Wish) -> Scene:
        now = self._now
        history, fixed = now.states.load()
        return Scene(now.rig, history, wish.span_s or (0.0, now.duration_s), now.manifest.owners, fixed)

    def audio(self, sources: list[Source], start: int, stop: int) -> tuple[list[Floats], float]:
        with self._lock:  # an edit replaces the tracks
            now = self._now
            if unknown := [source for source in sources if source not in now.sounds]:
                raise no_sound(unknown[0])
            return [now.sounds[source].read(self._folder, start, stop) for source in sources], now.duration_s

    def folder(self) -> Folder:
        return self._folder

    def edit(self, edit: Edit | None) -> None:
        with self._lock:
            for name in self._folder.manifest().files():
                self._folder.check(name)
            if edit:
                apply_edit(self._folder.path, edit)
            else:
                undo_edit(self._folder.path)
            self._read_again()

    def save_rig(self, layout: Layout) -> Path:
        if self._rig_path is None:
            raise InputError("No rig can be saved from here. Name a file: roomears view DIR --rig RIG.toml")
        with self._lock:
            save_layout(self._rig_path, laid_out(self._now.rig, layout), layout.drops_room)
            self._read_again()
        return self._rig_path

    def _abilities(self, now: _Reading) -> Abilities:
        return Abilities(
            fuse=not now.states.why_none,
            why_no_fusion=now.states.why_none,
            edit=not now.manifest.unfinished,
            why_no_edit=f"{_UNFINISHED} Only a finished result can be edited." if now.manifest.unfinished else "",
            undo="" if now.manifest.unfinished else last_step(now.manifest.all_edits()),
            download=True,
            words=bool(now.manifest.transcript),
            calibrate=bool(now.manifest.soundings),
            save_rig=bool(self._rig_path and now.rig.nodes),
        )

    def _file_versions(self) -> object:
        return (
            version_of(self._folder.path / MANIFEST),
            version_of(self._folder.path / TRANSCRIPT),
            version_of(self._rig_path),
        )

    def _read_again(self) -> None:
        self._looked_s = time.monotonic()
        if (versions := self._file_versions()) != self._versions:
            with suppress(InputError):  # another program is replacing the result, so the old one stays on show
                self._now, self._versions = self._read(self._now), versions

    def _read(self, before: _Reading | None) -> _Reading:
        manifest = self._folder.manifest()
        rig, rig_notices = self._placed(manifest.rig_or_names())
        states = StoredStates(self._folder, manifest)
        words, word_notices = self._words(manifest)
        last_turn_s = max((stop_s for talker in manifest.talkers for _, stop_s in talker.segments), default=0.0)
        return _Reading(
            before.number + 1 if before else 0,
            manifest,
            manifest.duration_s or last_turn_s,
            rig,
            [NoticeView(text=text, warning=True) for text in manifest.warnings] + rig_notices + word_notices,
            sound_files(self._folder, manifest),
            before.states if before and before.states.version == states.version else states,
            words,
        )

    def _words(self, manifest: Manifest) -> tuple[WordBook, list[NoticeView]]:
        book = WordBook()
        try:
            if manifest.transcript:
                book.add(read_transcript(self._folder.file(manifest.transcript), manifest))
        except InputError as error:
            return book, [NoticeView(text=shown(error), warning=True)]
        return book, []

    def _placed(self, rig: Rig) -> tuple[Rig, list[NoticeView]]:
        if not (self._rig_path and self._rig_path.is_file()):
            return rig, []
        try:
            placed = placed_as(rig, load_rig(self._rig_path))
        except InputError as error:
            return rig, [NoticeView(text=shown(error), warning=True)]
        is_moved = placed.model_dump() != rig.model_dump()
        return placed, [NoticeView(text=_MOVED.format(shown(self._rig_path)))] if is_moved else []


def _turned(talker: TalkerEntry, manifest: Manifest, rig: Rig) -> TalkerEntry:
    """A bearing turns with its node, if the rig now has another yaw than the result had."""
    was, now = ({node.name: node.yaw_deg or 0.0 for node in own.nodes} for own in (manifest.rig_or_names(), rig))
    bearings = {name: (own + now.get(name, 0) - was.get(name, 0)) % 360 for name, own in talker.bearings_deg.items()}
    return talker.model_copy(update={"bearings_deg": bearings})

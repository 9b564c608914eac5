"""One hour of a live result, in a folder that is a whole result at every moment."""

import subprocess
from contextlib import ExitStack, suppress

from roomears.common.drawing import drawn
from roomears.common.edited_manifest import edited
from roomears.common.edits import Edits
from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, PICTURE, RTTM, STATES, TRANSCRIPT, Manifest, track_name
from roomears.common.result_editor import Editor
from roomears.common.rig import Rig
from roomears.common.rttm import rttm_text
from roomears.common.track import SAMPLE_BYTES
from roomears.common.transcript import Transcript
from roomears.common.transcript_files import stored
from roomears.dsp.units import RATE
from roomears.runtime.live_folder.account import Account
from roomears.runtime.live_folder.allowance import Allowance, NoRoomError, cause_of
from roomears.runtime.live_folder.growing_wav import GrowingWav
from roomears.runtime.live_folder.places import Place
from roomears.runtime.live_folder.raw import RawFolder
from roomears.runtime.live_folder.speech import Speech, Turns
from roomears.runtime.live_folder.states import GrowingStates
from roomears.runtime.live_folder.tracks import REACH, Tracks

# Commits come twice a second. These spare a memory card most of the small writes.
_COMMITS_PER_MANIFEST = 2
_COMMITS_PER_SYNC = 20


class Part:
    """It holds the timeline's samples from `start` on, and `length` of them so far."""

    def __init__(
        self, place: Place, rig: Rig | None, edits: Edits, start: int, speech: Speech, allowance: Allowance
    ) -> None:
        self.path, self.start, self.length = place.path, start, 0
        self.account = Account(rig, edits, start / RATE)
        self.tracks = Tracks(place.path, allowance)
        self.raw = RawFolder(place, rig, allowance)
        self.states = GrowingStates(place.path, allowance)
        self._place, self._speech, self._allowance = place, speech, allowance
        self._claimed = {RTTM, PICTURE, STATES}
        self._commits = 0
        self._news: object = None
        self._transcript: Transcript | None = None

    def commit(self, at_once: bool = False) -> None:
        """Lets readers see what has been written."""
        self._commits += 1
        self.tracks.publish(self.length)
        self.raw.publish()
        self.states.flush_before(self.length / RATE)
        if is_sync := self._commits % _COMMITS_PER_SYNC == 0:
            for file in self._files():
                file.sync()
        if at_once or self._commits % _COMMITS_PER_MANIFEST == 0:
            turns = self._speech.turns_within(self.start, self.start + self.length)
            self._open_tracks(turns)
            news = (turns, self.account.news(), self.states.exists)
            if at_once or is_sync or news != self._news:
                self._write(self._manifest(turns))
                self._news = news

    def add_words(self, words: Transcript) -> None:
        """The first call gives the part a transcript, even an empty one."""
        if (so_far := self._transcript) and words.is_empty:
            return
        if so_far is None:
            self._claimed.add(TRANSCRIPT)
            self.commit(at_once=True)
        transcript = (so_far or words.blank).extended(words)
        self._allowance.spend(len(content := stored(transcript)))
        self._place.write(TRANSCRIPT, content)
        self._transcript = transcript
        if so_far is None:
            self.commit(at_once=True)

    def seal(self) -> Manifest:
        """Ends the writing. What is left to do is `finish`, which may run on another thread."""
        with suppress(OSError):  # `finish` meets the same trouble, and reports it
            self._place.drop_ballast()
            self.tracks.publish(self.length)
            self.raw.publish()
        with suppress(OSError, NoRoomError):
            self.states.flush()
        return self._manifest(self._speech.turns_within(self.start, self.start + self.length))

    def finish(self, manifest: Manifest, picture: bool) -> None:
        """The slow work. If it fails, the folder stays an unfinished result, which opens."""
        with ExitStack() as closing:
            closing.callback(self._place.release)
            with ExitStack() as files:
                for file in self._files():
                    files.callback(file.close)
                self._write(manifest)
            for name in manifest.reserved:
                if name not in (RTTM, PICTURE):  # a revision took back all of this talker's turns
                    (self.path / name).unlink(missing_ok=True)
            if manifest.edits.owners:
                manifest = self._with_merges(manifest)
            self._place.write(RTTM, rttm_text(manifest, self.path).encode())
            if picture and self.length:
                self._add_picture(manifest)
            manifest.rttm, manifest.reserved = RTTM, []
            manifest.unfinished = any(file.length != self.length for file in self.tracks.files.values())
            self._write(manifest)
            if self._transcript:
                Editor(self.path).set_transcript(self._transcript)

    def _with_merges(self, manifest: Manifest) -> Manifest:
        sums = {manifest.edits.owner_of(entry.id) for entry in edited(manifest, manifest.edits).unmerged}
        editor = Editor(self.path)
        try:
            self._allowance.check(len(sums) * self.length * SAMPLE_BYTES)
            editor.apply(manifest.edits)
        except (OSError, NoRoomError, InputError) as error:
            cause = str(error) if isinstance(error, InputError) else f"{cause_of(error)}."
            editor.manifest.warnings.append(f"The merges were left to the next edit: {cause}")
        merged = editor.manifest
        merged.reserved = sorted({RTTM, PICTURE}.difference(merged.files()).union(merged.reserved))
        self._write(merged)
        return merged

    def _open_tracks(self, turns: Turns) -> None:
        if new := [talker_id for talker_id in turns if self.tracks.is_waiting(talker_id)]:
            # After a kill, a track that result.json did not know of would be taken for the user's own file.
            self._claimed.update(track_name(talker_id) for talker_id in new)
            self._write(self._manifest(turns))
            self._news = None
        for talker_id in new:
            self.tracks.open(talker_id, self.length)
        self.tracks.forget_waiting_before(self.length - REACH)

    def _manifest(self, turns: Turns) -> Manifest:
        listed = {talker_id: own for talker_id, own in turns.items() if talker_id in self.tracks.files}
        manifest = self.account.manifest(listed, self.length / RATE)
        manifest.states = STATES if self.states.exists else None
        manifest.transcript = TRANSCRIPT if self._transcript else None
        manifest.unfinished, manifest.reserved = True, sorted(self._claimed - manifest.files())
        return manifest

    def _write(self, manifest: Manifest) -> None:
        self._place.write(MANIFEST, manifest.to_json().encode())

    def _files(self) -> list[GrowingWav | GrowingStates]:
        return [*self.tracks.files.values(), *self.raw.files, self.states]

    def _add_picture(self, manifest: Manifest) -> None:
        try:
            self._place.write(PICTURE, drawn(manifest, self.path))
            manifest.picture = PICTURE
        except (InputError, OSError, subprocess.SubprocessError):
            manifest.warnings.append("The picture could not be made.")

"""Writes each event into the parts whose time it falls in, opening and sealing them as time goes by."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from roomears.common.edits import Edits
from roomears.common.manifest import Manifest
from roomears.common.rig import Rig
from roomears.common.states import Glimpse
from roomears.common.transcript import Transcript
from roomears.common.updates import LiveTalker, Status, Update
from roomears.coordinator.live.events import Event, Notice, RawAudio, Revision
from roomears.dsp.units import RATE, Floats
from roomears.runtime.live_folder.allowance import Allowance
from roomears.runtime.live_folder.part import Part
from roomears.runtime.live_folder.places import Place, first_place, new_place
from roomears.runtime.live_folder.speech import Speech
from roomears.runtime.live_folder.tracks import REACH, cut

News = Event | Edits | Rig
"""An event, or the edits or the rig that hold from now on."""

_COMMIT = RATE // 2
_STATUSES_PER_COMMIT = 4  # these keep the folder current while no audio comes
_MOST_AWAITING_WORDS = 256


class Scribe:
    """A part stays open for `REACH` after its end, for first syllables and revisions that reach back into it.

    Then `finish` gets it. `path` is the part that is being written.
    """

    def __init__(
        self, folder: Path, part_s: float, allowance: Allowance, finish: Callable[[Part, Manifest], object]
    ) -> None:
        self.path = self._folder = folder
        self._part_length, self._allowance, self._finish = round(part_s * RATE), allowance, finish
        self._rig: Rig | None = None
        self._edits, self._speech = Edits(), Speech()
        self._parts: dict[int, Part] = {}  # the open ones, by their place on the timeline
        self._first_open = self._current = 0
        self._status: Status | None = None
        self._now = self._committed = self._statuses = 0
        self._has_audio = False
        self._blank: Transcript | None = None
        self._sealed: deque[tuple[Path, float, float]] = deque(maxlen=_MOST_AWAITING_WORDS)

    @property
    def is_open(self) -> bool:
        return bool(self._parts)

    def begin(self, rig: Rig | None, edits: Edits) -> None:
        self._rig, self._edits = rig, edits
        place = first_place(self._folder, time.time())
        self.path = place.path
        self._open_part(0, place)

    def take(self, event: News) -> None:
        match event:
            case Update():
                self._update(event)
            case Revision():
                self._write_talkers(event.update)
            case Status():
                self._note_status(event)
            case Notice(warning=True):
                time_s = max(self._now / RATE, self._status.time_s if self._status else 0.0)
                self._parts[self._current].account.warn(event.text, time_s)
            case RawAudio():
                self._write_raw(event)
            case Glimpse():
                self._write_glimpse(event)
            case Transcript():
                self._write_words(event)
            case Edits():
                self._set_edits(event)
            case Rig():
                self._rearrange(event)

    def late(self, words: Transcript) -> dict[Path, Transcript]:
        """Those that belong to sealed parts."""
        shares = {path: words.cut(start_s, stop_s, spills=True) for path, start_s, stop_s in self._sealed}
        return {path: own for path, own in shares.items() if not own.is_empty}

    def _write_words(self, words: Transcript) -> None:
        self._blank = words.blank
        for part in self._parts.values():
            part.add_words(words.cut(part.start / RATE, (part.start + self._part_length) / RATE, spills=True))

    def _set_edits(self, edits: Edits) -> None:
        self._edits = edits
        for part in self._parts.values():
            part.account.edits = edits
            part.commit(at_once=True)

    def _rearrange(self, rig: Rig) -> None:
        self._rig = rig
        for part in (part for index, part in self._parts.items() if index >= self._current):
            part.account.rig = rig
            part.raw.rearrange(rig)
            part.commit(at_once=True)

    def _update(self, update: Update) -> None:
        earliest = self._now if self._has_audio else 0  # until there is audio, zero may move
        self._write_talkers(update)
        self._now = max(round(update.time_s * RATE), earliest)
        index = max(self._now - 1, 0) // self._part_length
        if current := self._part(index):
            self._current, self.path = index, current.path
        for part in self._parts.values():
            part.length = min(max(self._now - part.start, 0), self._part_length)
        if abs(self._now - self._committed) >= _COMMIT:
            self.commit()

    def _write_talkers(self, update: Update) -> None:
        for talker in update.talkers:
            if talker.audio is not None:
                self._write_audio(talker, talker.audio)
            self._parts[self._current].account.note_talker(talker)

    def _write_audio(self, talker: LiveTalker, audio: Floats) -> None:
        self._has_audio, start = True, round(talker.start_s * RATE)
        for index, at, span in cut(start, len(audio), self._part_length):
            if part := self._part(index):
                part.account.note_talker(talker)
                part.tracks.write(talker.id, at, audio[span])
        self._speech.replace(talker.id, start, start + len(audio), talker.speech)

    def _write_raw(self, raw: RawAudio) -> None:
        for index, at, span in cut(round(raw.time_s * RATE), raw.audio.shape[1], self._part_length):
            if part := self._part(max(index, 0)):  # the first part also keeps what came before zero
                piece = replace(raw, start=raw.start + span.start, audio=raw.audio[:, span])
                part.raw.write(piece, at if index >= 0 else 0)

    def _write_glimpse(self, glimpse: Glimpse) -> None:
        if glimpse.start_s >= 0 and (part := self._part(round(glimpse.start_s * RATE) // self._part_length)):
            part.states.write(glimpse.shifted(-part.start / RATE))

    def _note_status(self, status: Status) -> None:
        self._status, account = status, self._parts[self._current].account
        account.note_status(status)
        for talker in status.talkers:
            account.note_talker(talker)
        self._statuses += 1
        if self._statuses >= _STATUSES_PER_COMMIT:
            self.commit()

    def commit(self, at_once: bool = False) -> None:
        self._committed, self._statuses = self._now, 0
        first_open = (self._now - REACH) // self._part_length
        for index, part in self._parts.items():
            part.commit(at_once or index < first_open)
        self.seal_before(first_open)
        if self._parts:
            self._allowance.check_disk()

    def _part(self, index: int) -> Part | None:
        """None if its time is past."""
        if index >= self._first_open and index not in self._parts:
            self._allowance.check_cap()  # another run may be filling the folder too
            zero_utc_s = self._status.zero_utc_s if self._status else None
            utc_s = time.time() if zero_utc_s is None else zero_utc_s + index * self._part_length / RATE
            self._open_part(index, new_place(self._folder, utc_s))
        return self._parts.get(index)

    def _open_part(self, index: int, place: Place) -> None:
        start = index * self._part_length
        part = self._parts[index] = Part(place, self._rig, self._edits, start, self._speech, self._allowance)
        if self._status:
            part.account.note_status(self._status)
        part.commit(at_once=True)
        if self._blank:
            part.add_words(self._blank)

    def seal_before(self, first_open: float, last_words: str = "") -> None:
        """`last_words` say why the present part ends early."""
        for index in sorted(index for index in self._parts if index < first_open):
            part = self._parts.pop(index)
            if last_words and index >= self._current:
                part.account.last_words.append(part.account.timed(last_words, self._now / RATE))
            self._finish(part, part.seal())
            self._sealed.append((part.path, part.start / RATE, (part.start + part.length) / RATE))
            self._first_open = index + 1
            self._speech.forget_before(self._first_open * self._part_length)

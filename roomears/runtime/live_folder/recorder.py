"""Turns a live coordinator's events into a result folder, hour by hour, on the caller's thread."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from roomears.common.destination import check_writable
from roomears.common.edits import Edits
from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.rig import Rig
from roomears.common.states import Glimpse
from roomears.common.updates import LiveTalker, Status, Update
from roomears.coordinator.live.events import Event, Notice, RawAudio, Revision
from roomears.dsp.units import RATE, Floats
from roomears.runtime.live_folder.allowance import NO_SPACE, Allowance, NoRoomError, cause_of
from roomears.runtime.live_folder.earlier import Earlier, read_earlier
from roomears.runtime.live_folder.part import Part
from roomears.runtime.live_folder.places import Place, first_place, new_place
from roomears.runtime.live_folder.speech import Speech
from roomears.runtime.live_folder.tracks import REACH, cut

News = Event | Edits | Rig
"""An event, or the edits or the rig that hold from now on."""

_log_warning = logging.getLogger(__name__).warning

_COMMIT = RATE // 2
_STATUSES_PER_COMMIT = 4  # these keep the folder current while no audio comes


class Recorder:
    """Only the constructor raises. Later trouble stops the recording, and `tell` hears of it once, on any thread.

    `path` is the part that is being written. Any thread may set `raw`.
    A part stays open for `REACH` after its end, for first syllables and revisions that reach back into it.
    """

    def __init__(
        self,
        folder: Path,
        rig: Rig | None,
        *,
        raw: bool = False,
        most_bytes: int | None = None,
        part_s: float = 3600,
        tell: Callable[[str], None] = _log_warning,
        picture: bool = True,
    ) -> None:
        _check_limits(most_bytes, part_s)
        self.path = self._folder = folder
        self.earlier, self._edits = Earlier(), Edits()
        self.stopped = ""  # the message that `tell` was given
        self._rig, self.raw, self._tell, self._picture = rig, raw, tell, picture
        self._part_length = round(part_s * RATE)
        self._allowance, self._speech = Allowance(folder, most_bytes), Speech()
        self._parts: dict[int, Part] = {}  # the open ones, by their place on the timeline
        self._first_open = self._current = 0
        self._status: Status | None = None
        self._now = self._committed = self._statuses = 0
        self._has_audio = self._has_failed = False
        self._last_words = ""
        self._finisher, self._announcing = ThreadPoolExecutor(1, "finisher"), threading.Lock()
        self._begin()

    def take(self, event: News) -> None:
        if self._parts:
            with self._stopping_on_trouble():
                self._dispatch(event)

    def check_room(self) -> None:
        """Raises `InputError` if a new recording in the same folder would stop at once. Any thread may call this."""
        try:
            with suppress(OSError):  # the next recorder makes the folder, or says why it cannot
                self._allowance.check(0)
        except NoRoomError as error:
            raise InputError(f"Cannot record: {error}.") from None

    def announce_stop(self, reason: str) -> None:
        """Tells the user and the result why the recording ends early, once. Any thread may call this."""
        with self._announcing:
            if self.stopped:
                return
            self._last_words = f"Recording stopped: {reason}."
            self.stopped = f"Recording to {self._folder} has stopped: {reason}."
        self._tell(f"Warning: {self.stopped} The live outputs go on.")

    def close(self) -> None:
        """Finishes the open parts, and waits for their pictures."""
        with self._stopping_on_trouble():
            if not self._has_failed:
                self._commit(at_once=True)
        self._finish_before(math.inf)
        self._finisher.shutdown()

    def _begin(self) -> None:
        try:
            check_writable(self._folder)
            self.earlier = read_earlier(self._folder)
            self._edits = self.earlier.edits
            place = first_place(self._folder, time.time())
            self.path = place.path
            self._open_part(0, place)
        except OSError as error:
            if error.errno not in NO_SPACE:
                raise InputError(
                    f"{self._folder}: cannot be written to: {error.strerror}. Choose another folder."
                ) from None
            self._fail(error)
        with self._stopping_on_trouble():
            self._allowance.spend(0)

    @contextmanager
    def _stopping_on_trouble(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever it is, the live outputs must go on
            self._fail(error)
        finally:
            if self._has_failed:
                self._finish_before(math.inf)

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        self.announce_stop(cause_of(error))

    def _dispatch(self, event: News) -> None:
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
            case RawAudio() if self.raw:
                self._write_raw(event)
            case Glimpse():
                self._write_glimpse(event)
            case Edits():
                self._set_edits(event)
            case Rig():
                self._rearrange(event)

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
            self._commit()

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
            self._commit()

    def _commit(self, at_once: bool = False) -> None:
        self._committed, self._statuses = self._now, 0
        first_open = (self._now - REACH) // self._part_length
        for index, part in self._parts.items():
            part.commit(at_once or index < first_open)
        self._finish_before(first_open)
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

    def _finish_before(self, first_open: float) -> None:
        for index in sorted(index for index in self._parts if index < first_open):
            part = self._parts.pop(index)
            if self.stopped and index >= self._current:
                part.account.last_words.append(part.account.timed(self._last_words, self._now / RATE))
            self._finisher.submit(self._finish, part, part.seal())
            self._first_open = index + 1
            self._speech.forget_before(self._first_open * self._part_length)

    def _finish(self, part: Part, manifest: Manifest) -> None:
        try:
            part.finish(manifest, self._picture)
        except Exception as error:
            self._fail(error)


def _check_limits(most_bytes: int | None, part_s: float) -> None:
    if most_bytes is not None and most_bytes <= 0:
        raise InputError(f"The cap on the recording is {most_bytes} bytes. Give a size above zero, or no cap.")
    if not 1 <= part_s < math.inf:
        raise InputError(f"Each part of the result would last {part_s:g} s. Give 1 s or more.")

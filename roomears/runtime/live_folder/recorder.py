"""Turns a live coordinator's events into a result folder on the caller's thread, and stops cleanly on any trouble."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from roomears.common.destination import check_writable
from roomears.common.errors import InputError
from roomears.common.manifest import Manifest
from roomears.common.result_edits import editing
from roomears.common.rig import Rig
from roomears.common.transcript import Transcript
from roomears.coordinator.live.events import RawAudio
from roomears.runtime.live_folder.allowance import NO_SPACE, Allowance, NoRoomError, cause_of
from roomears.runtime.live_folder.earlier import Earlier, read_earlier
from roomears.runtime.live_folder.part import Part
from roomears.runtime.live_folder.scribe import News, Scribe

_log_warning = logging.getLogger(__name__).warning


class Recorder:
    """Only the constructor raises. Later trouble stops the recording, and `tell` hears of it once, on any thread.

    `earlier` is what carries over from the folder's results. Any thread may set `raw`.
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
        self.earlier, self.raw = Earlier(), raw
        self.stopped = ""  # the message that `tell` was given
        self._folder, self._tell, self._picture = folder, tell, picture
        self._has_failed, self._last_words = False, ""
        self._finisher, self._announcing = ThreadPoolExecutor(1, "finisher"), threading.Lock()
        self._allowance = Allowance(folder, most_bytes)
        self._scribe = Scribe(folder, part_s, self._allowance, self._finish_later)
        self._begin(rig)

    @property
    def path(self) -> Path:
        """The part that is being written, or else the last one."""
        return self._scribe.path

    def take(self, event: News) -> None:
        if self._scribe.is_open and (self.raw or not isinstance(event, RawAudio)):
            with self._stopping_on_trouble():
                self._scribe.take(event)
        if isinstance(event, Transcript) and (late := self._scribe.late(event)):
            self._finisher.submit(self._add_late, late)

    def add_late_words(self, words: Transcript) -> None:
        """For after `close`."""
        self._add_late(self._scribe.late(words))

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
                self._scribe.commit(at_once=True)
        self._scribe.seal_before(math.inf, self._last_words)
        self._finisher.shutdown()

    def _begin(self, rig: Rig | None) -> None:
        try:
            check_writable(self._folder)
            self.earlier = read_earlier(self._folder)
            self._scribe.begin(rig, self.earlier.edits)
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
                self._scribe.seal_before(math.inf, self._last_words)

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        self.announce_stop(cause_of(error))

    def _add_late(self, late: dict[Path, Transcript]) -> None:
        for path, words in late.items():
            try:
                with editing(path) as editor:
                    if (so_far := editor.transcript()) and so_far.live:  # or else it has been made anew
                        editor.set_transcript(so_far.extended(words))
            except InputError as error:
                self._tell(f"Warning: the last words of a part were not saved: {error}")

    def _finish_later(self, part: Part, manifest: Manifest) -> None:
        self._finisher.submit(self._finish, part, manifest)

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

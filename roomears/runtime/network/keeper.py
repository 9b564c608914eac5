"""Starts and stops a coordinator's recordings, and gives the present one its events."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from roomears.common.edits import Edits
from roomears.common.errors import InputError
from roomears.common.result_edits import change_edits, wait_for_pictures
from roomears.common.rig import Rig
from roomears.common.transcript import Transcript
from roomears.common.updates import Status, Update
from roomears.coordinator.live.events import Event, Notice
from roomears.dsp.units import RATE
from roomears.runtime.live_folder import LiveFolder, Recorder
from roomears.runtime.live_folder.since import since
from roomears.runtime.network.log import Tell

_MOST_AWAITING_WORDS = 16


@dataclass(frozen=True)
class Keeping:
    """What goes to disk. See `Recorder`."""

    folder: Path
    raw: bool = False
    most_bytes: int | None = None
    part_s: float = 3600.0


@dataclass(frozen=True)
class KeepingNow:
    """`path` is the part that is being written, or else the last one. `reason` says why it stopped by itself."""

    is_on: bool
    raw: bool
    path: Path
    reason: str = ""

    def __str__(self) -> str:
        if self.is_on:
            return f"tracks{' and raw microphones' * self.raw} in {self.path}"
        return self.reason or "Recording is off."


class Keeper:
    """It records from the moment it is made. Only `open` and `close` wait for the disk.

    Any thread may read `now` and `edits`, or call `open`. The rest is for one thread at a time.
    """

    def __init__(self, keeping: Keeping, rig: Rig | None, tell: Tell) -> None:
        self._keeping, self._rig, self._tell = keeping, rig, tell
        self._folder = LiveFolder(self._recorder(keeping.raw))
        self.known, self.edits = self._folder.recorder.earlier.talkers, self._folder.recorder.earlier.edits
        self._is_wanted = True
        self._start: Callable[[], int | None] | None = None
        self._afterwards = ThreadPoolExecutor(1, "after recording")
        self._blank: Transcript | None = None
        self._reached_s = 0.0
        self._ended: deque[tuple[Recorder, float, float]] = deque(maxlen=_MOST_AWAITING_WORDS)  # with their spans

    @property
    def now(self) -> KeepingNow:
        is_wanted, recorder = self._is_wanted, self._folder.recorder
        reason = recorder.stopped
        is_on = is_wanted and not reason
        return KeepingNow(is_on, is_on and recorder.raw, recorder.path, reason)

    def open(self, raw: bool) -> LiveFolder:
        """A new part, for `start`."""
        self._folder.recorder.check_room()
        folder = LiveFolder(self._recorder(raw))
        if folder.recorder.stopped:
            folder.close()
            raise InputError(folder.recorder.stopped)
        return folder

    def start(self, folder: LiveFolder, start: Callable[[], int | None]) -> None:
        """`start` gives this moment's sample from a zero that may yet move; None while there is no timeline."""
        self.stop()
        self._folder, self._start, self._is_wanted = folder, start, True
        folder.take(self.edits)
        if self._rig:
            folder.take(self._rig)
        if self._blank:
            folder.take(self._blank)

    def stop(self) -> None:
        if self._is_wanted:
            self._is_wanted = False
            self._folder.end()
            self._afterwards.submit(self._folder.close)
            self._ended.append((self._folder.recorder, self._start_s(), self._reached_s))

    def keep_raw(self, raw: bool) -> None:
        self._folder.recorder.raw = raw

    def take(self, event: Event) -> None:
        if self._folder.recorder.stopped:
            self.stop()
        if isinstance(event, Update):
            self._reached_s = event.time_s
        if isinstance(event, Transcript):
            self._take_words(event)
        elif self._is_wanted and (kept := self._from_start(event)) is not None:
            self._folder.take(kept)

    def rearrange(self, rig: Rig) -> None:
        self._rig = rig
        self._folder.take(rig)

    def set_edits(self, edits: Edits) -> None:
        """With the recording off they go into its last part, where a restart finds them."""
        self.edits = edits
        if self.now.is_on:
            self._folder.take(edits)
        else:
            self.stop()
            self._afterwards.submit(self._edit_finished, self._folder.recorder, edits)

    def close(self) -> None:
        self.stop()
        self._afterwards.shutdown()
        wait_for_pictures()

    def _recorder(self, raw: bool) -> Recorder:
        keeping = self._keeping
        return Recorder(
            keeping.folder, self._rig, raw=raw, most_bytes=keeping.most_bytes, part_s=keeping.part_s, tell=self._tell
        )

    def _take_words(self, words: Transcript) -> None:
        """They come late, so they may be a recording's that has ended. What was said while none was on is not kept."""
        self._blank = words.blank
        if self._is_wanted:
            self._folder.take(words.cut(self._start_s(), math.inf))
        for recorder, start_s, stop_s in self._ended:
            if not (own := words.cut(start_s, stop_s)).is_empty:
                self._afterwards.submit(recorder.add_late_words, own)

    def _start_s(self) -> float:
        """Of the present recording. While there is no timeline, nothing has been said."""
        return max(self._start() or 0, 0) / RATE if self._start else 0.0

    def _from_start(self, event: Event) -> Event | None:
        if self._start is None:
            return event
        if (start := self._start()) is None:
            return event if isinstance(event, Notice | Status) else None
        return since(event, max(start, 0))

    def _edit_finished(self, recorder: Recorder, edits: Edits) -> None:
        try:
            change_edits(recorder.path, lambda _: edits)
        except InputError as error:
            self._tell(f"Warning: {error}")

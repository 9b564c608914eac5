"""The clips that wait for a live recogniser."""

import threading

from roomears.dsp.units import RATE
from roomears.runtime.transcription.clips import Clip
from roomears.runtime.transcription.windows import packed

MOST_WAITING_S = 120


class Backlog:
    """For any threads. The more that wait, the fuller the windows, which is how a recogniser catches up."""

    def __init__(self) -> None:
        self._clips: list[Clip] = []
        self._change, self._has_ended = threading.Condition(), False

    def add(self, clips: list[Clip]) -> list[Clip]:
        """Returns the oldest, if there is no room for them."""
        with self._change:
            self._clips += clips
            dropped = []
            while sum(len(clip.audio) for clip in self._clips) > MOST_WAITING_S * RATE:
                dropped.append(self._clips.pop(0))
            self._change.notify_all()
            return dropped

    def next_window(self) -> list[Clip]:
        """The oldest clip, and that talker's next ones. It waits for one, and is empty after the end."""
        with self._change:
            self._change.wait_for(lambda: self._clips or self._has_ended)
            window = next(packed(clip for clip in self._clips if clip.talker == self._clips[0].talker), [])
            self._clips = [clip for clip in self._clips if not any(clip is own for own in window)]
            return window

    def end(self) -> None:
        """No more will be added."""
        with self._change:
            self._has_ended = True
            self._change.notify_all()

    def clear(self) -> list[Clip]:
        with self._change:
            clips, self._clips = self._clips, []
            return clips

"""Takes the loudspeakers' echo out of a live node's microphones, as their references arrive."""

from collections import deque

import numpy as np

from roomears.bss.echo import EchoCanceller
from roomears.common.membership import Playback
from roomears.dsp.units import RATE, Floats
from roomears.node.tape import Tape

_PATIENCE = round(0.3 * RATE)  # TCP sends a lost packet again after 0.2 s, and the coordinator waits 0.6 s
_CATCHING_UP = RATE
_HISTORY = 8 * RATE
_MOST_WAITING = 64


class Canceller:
    """`heard` is one take of the microphones, which the caller records onto.

    Audio waits for its reference only briefly, and then goes on with its echo. The filter still catches up with a
    reference that comes late, so a stall costs it nothing.
    """

    def __init__(self, mics: int) -> None:
        self._mics = mics
        self._filter: tuple[int, EchoCanceller] | None = None  # with its number of references
        self.begin_take()

    def begin_take(self) -> None:
        """What has been learnt of the room is kept."""
        self.heard = Tape(RATE, self._mics)
        self._waiting: deque[tuple[int, Floats]] = deque(maxlen=_MOST_WAITING)
        self._echoes: deque[tuple[int, Floats]] = deque()
        self._began = self._fed = -1  # the unbroken run that the filter has been given
        self._is_playing = False

    def take(self, playback: Playback) -> None:
        self._is_playing = playback.audio is not None
        if playback.audio is not None:
            self._waiting.append((playback.start, playback.audio))

    def advance(self) -> int:
        """Returns the sample before which audio should wait no longer."""
        heard = self.heard
        while self._waiting and (start := self._waiting[0][0]) < heard.stop:
            reference = self._waiting.popleft()[1]
            first, last = max(start, self._fed, heard.start, heard.stop - _CATCHING_UP), start + reference.shape[1]
            if last > heard.stop:
                self._waiting.appendleft((last := heard.stop, reference[:, heard.stop - start :]))
            if first < last:
                self._cancel(first, reference[:, first - start : last - start])
        if self._waiting and self._waiting[0][0] > heard.stop + _CATCHING_UP:
            self._waiting.popleft()
        done = self._fed - self._filter[1].latency if self._filter and self._is_playing else -_PATIENCE
        return done if done > max(heard.stop - _PATIENCE, 0) else heard.stop

    def forget_before(self, sent: int) -> None:
        """But for what a late reference or a ring's block may still need."""
        self.heard.forget_before(sent - 2 * _CATCHING_UP)
        while self._echoes and self._echoes[0][0] < sent - _HISTORY:
            self._echoes.popleft()

    def echo(self, start: int, stop: int) -> Floats | None:
        """All microphones' over this span, with zeros where it is unknown. None if that is everywhere."""
        echo = None
        for first, piece in reversed(self._echoes):
            if first + piece.shape[1] <= start:
                break
            if first < stop:
                echo = np.zeros((self._mics, stop - start), np.float32) if echo is None else echo
                inside = piece[:, max(start - first, 0) : stop - first]
                echo[:, max(first - start, 0) :][:, : inside.shape[1]] = inside
        return echo

    def _cancel(self, start: int, reference: Floats) -> None:
        if self._filter is None or self._filter[0] != len(reference):
            self._filter, self._began = (len(reference), EchoCanceller(self._mics, len(reference))), start
        self._began, self._fed = self._began if start == self._fed else start, start + reference.shape[1]
        canceller, mics = self._filter[1], list(range(self._mics))
        clean = canceller.process(self.heard.read(mics, start, self._fed), reference)
        first, last = max(start - canceller.latency, self._began), self._fed - canceller.latency
        if first < last:
            self._echoes.append((first, self.heard.read(mics, first, last) - clean[:, first - last :]))

"""Cuts a running network's tracks into clips, as the turns end."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from roomears.common.tape import Tape
from roomears.common.updates import Update
from roomears.dsp.units import RATE
from roomears.runtime.live_folder.speech import Speech
from roomears.runtime.transcription.clips import MARGIN, Clip, pause_within, turn_clips

_SETTLING = 2 * RATE  # longer than a pause within a turn. By then better filters have revised most of it
_LONG_TURN = 7 * RATE, 12 * RATE  # it is cut between these, so that its words need not wait for its end
_KEPT = 32 * RATE
_STEP = RATE // 4


class Cutter:
    """It holds half a minute of each track."""

    def __init__(self) -> None:
        self._tapes: defaultdict[int, Tape] = defaultdict(partial(Tape, _KEPT))
        self._speech, self._cut_to = Speech(), dict[int, int]()
        self._now = self._looked = 0

    def advance(self, update: Update) -> list[Clip]:
        now = round(update.time_s * RATE)
        clips = self.flush() if now - self._now > _LONG_TURN[0] else []  # before the jump wipes the tapes
        self._now = now
        self.revise(update)
        if abs(now - self._looked) >= _STEP:
            self._looked = now
            clips += self._due(now - _SETTLING)
            self._forget_before(now - _KEPT)
        return clips

    def revise(self, update: Update) -> None:
        for talker in update.talkers:
            if talker.audio is not None:
                start = round(talker.start_s * RATE)
                self._tapes[talker.id].write(start, np.nan_to_num(talker.audio))
                self._speech.replace(talker.id, start, start + len(talker.audio), talker.speech)

    def flush(self) -> list[Clip]:
        """All that is left, for when no more audio comes."""
        return list(self._due(self._now))

    def _due(self, settled: int) -> Iterator[Clip]:
        first = max(self._now - _KEPT, 0)
        for talker, turns in self._speech.turns_within(first, self._now).items():
            own = self._tapes[talker].read
            others = [tape.read for other, tape in self._tapes.items() if other != talker]
            for began, ended in ((first + round(at_s * RATE) for at_s in turn) for turn in turns):
                start = max(began - MARGIN, self._cut_to.get(talker, 0))
                if ended - start < MARGIN:  # it has been cut, but for what a revision added
                    continue
                if ended <= settled:
                    stop = min(ended + MARGIN, self._now)
                elif start + _LONG_TURN[1] <= settled:
                    stop = pause_within(own, start + _LONG_TURN[0], settled)
                else:
                    break
                self._cut_to[talker] = stop
                yield from turn_clips(talker, start, stop, own, others)

    def _forget_before(self, sample: int) -> None:
        self._speech.forget_before(sample)
        for talker in [talker for talker, tape in self._tapes.items() if tape.stop < sample]:
            del self._tapes[talker]
            self._cut_to.pop(talker, None)

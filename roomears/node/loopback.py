"""What a live node knows of a loudspeaker's signal: its reference channels, or a whole loopback device."""

import math

import numpy as np

from roomears.common.membership import LONGEST_SOUND, SHORTEST_SOUND, STILL_PLAYING, Reference
from roomears.common.rig import LoudspeakerSpec, NodeSpec
from roomears.dsp.playback import is_playing
from roomears.dsp.units import RATE, Floats
from roomears.node.tape import Tape


class ReferenceTape:
    """It does nothing until something plays, and sends only while something does."""

    def __init__(self) -> None:
        self._take: int | None = None

    def hear(self, block: Floats, rate: float, take: int, now_s: float) -> list[Reference]:
        """Take the next (channel, sample) block of a take, whose last sample was taken at `now_s`."""
        if take != self._take:
            self._take, self._passed, self._sent, self._played_to = take, 0, 0, -math.inf
            self._tape: Tape | None = None
        plays = is_playing(block)
        if self._tape is None and not plays:
            self._passed += block.shape[1]
            return []
        tape = self._tape = self._tape or Tape(rate, len(block))
        tape.record(tape.numbers(block), last=False)
        self._played_to = tape.stop if plays else self._played_to
        references, rows, first = [], list(range(len(block))), round(self._passed * RATE / rate)
        began_s = now_s - tape.taken / rate  # not by `tape.stop`: the resampler holds back tens of milliseconds
        while tape.stop - self._sent >= SHORTEST_SOUND:
            start, self._sent = self._sent, min(tape.stop, self._sent + LONGEST_SOUND)
            if start < self._played_to + STILL_PLAYING + RATE:  # so that the coordinator sees the silence begin
                at_s, audio = began_s + self._sent / RATE, tape.read(rows, start, self._sent)
                references.append(
                    Reference(take=take, start=first + start, clock_s=at_s, mics=tuple(rows), audio=audio)
                )
        tape.forget_before(self._sent)
        return references


class Loopback:
    """The device of a rig's loudspeaker, which has no microphones."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._tape, self._take = ReferenceTape(), -1
        self._setting: object = None
        self._power, self._heard_s = 0.0, -math.inf

    def forget(self) -> None:
        self._setting, self._heard_s = None, -math.inf

    def level_db(self, now_s: float) -> float | None:
        return round(10 * math.log10(self._power + 1e-12), 1) if now_s - self._heard_s < 1 else None

    def hear(self, part: NodeSpec, audio: Floats, rate: float, now_s: float, follows: bool) -> list[Reference]:
        if (setting := (part, rate, len(audio))) != self._setting or not follows:
            self._setting, self._take, self.faults = setting, self._take + 1, []
            try:
                self._channels = LoudspeakerSpec.model_construct(channels=part.channels).played_channels(len(audio))
            except ValueError as error:
                self.faults = [f"its device {error}"]
        if self.faults:
            return []
        block = audio[self._channels]
        self._power, self._heard_s = float(np.nan_to_num(block).clip(-1, 1).var()), now_s
        return self._tape.hear(block, rate, self._take, now_s)

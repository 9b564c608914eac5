"""A live node's own audio: at 16 kHz, without its faulty microphones, and cut into messages and blocks."""

import math

import numpy as np

from roomears.common.aligning import aligned, own_span
from roomears.common.limits import MAX_REFERENCES
from roomears.common.membership import LONGEST_SOUND, RING_MICS, SHORTEST_SOUND, Piece, Playback, Sound, Wiring
from roomears.common.messages import BlockOrder
from roomears.common.rig import NodeSpec
from roomears.dsp import hum
from roomears.dsp.units import RATE, Floats
from roomears.node.canceller import Canceller
from roomears.node.loopback import ReferenceTape
from roomears.node.tape import Tape
from roomears.node.watch import Watch

_HISTORY = 8 * RATE
_HUM_MEMORY, _HUM_REFIT = 4 * RATE, RATE // 2
_LEVEL_S = 0.25
_DC_S = 0.5
_MOST_DRIFT = 0.1


class Microphones:
    def __init__(self) -> None:
        self.wiring = Wiring()
        self.faults: list[str] = []
        self._take, self._is_rescaled = -1, False
        self._setting: object = None
        self._tape: Tape | None = None
        self._power, self._heard_s = 0.0, -math.inf
        self._reference = ReferenceTape()

    def forget(self) -> None:
        self._tape, self._heard_s = None, -math.inf

    def level_db(self, now_s: float) -> float | None:
        return round(10 * math.log10(self._power + 1e-12), 1) if now_s - self._heard_s < 1 else None

    def hear(self, part: NodeSpec, audio: Floats, rate: float, now_s: float, follows: bool, most: int) -> list[Piece]:
        """The sounds that are due, of at most `most` microphones, and the references."""
        if (setting := (part, rate, len(audio))) != self._setting:
            self._setting = setting
            self._wire(part, len(audio))
        if not self.wiring.mics:
            return []
        if self._tape is None or not follows or self._is_rescaled:
            self._tape, self._take, self._sent = Tape(rate, self.wiring.mics), self._take + 1, 0
            self._is_rescaled = False
            self._canceller.begin_take()
            self._hum: tuple[int, hum.Hum] | None = None  # with the sample that it counts from
        tape = self._tape
        own = tape.numbers(audio[self._channels])
        self._survey(own, tape.record(own, last=False))
        if self._is_rescaled:
            return []
        heard, self._newest_s = self._canceller.heard, now_s
        while tape.stop - heard.stop >= SHORTEST_SOUND:
            stop, self._heard_s = min(tape.stop, heard.stop + LONGEST_SOUND), now_s
            heard.record(self._centred(self._without_hum(tape, heard.stop, stop)), last=False)
        tape.forget_before(tape.stop - _HISTORY)
        played = part.reference_channels[:MAX_REFERENCES]
        references = self._reference.hear(audio[played], rate, self._take, now_s) if played else []
        return [*self._sounds(tape, most), *references]

    def cancel(self, playback: Playback, most: int) -> list[Sound]:
        """The sounds that were waiting for this."""
        if self._tape is None or self._is_rescaled or playback.take != self._take:
            return []
        self._canceller.take(playback)
        return self._sounds(self._tape, most)

    def block(self, order: BlockOrder) -> Floats | None:
        """The ring's microphones on the shared clock; None if the tape does not hold them."""
        tape, mics = self._tape, self.wiring.chosen(RING_MICS)
        if tape is None or len(mics) < 2 or not _is_sane(order):
            return None
        start, stop = own_span(order.clock, order.start, order.stop)
        if not tape.start <= start < stop <= tape.stop:
            return None
        audio = tape.read(list(mics), start, stop)
        audio -= audio.mean(axis=1, keepdims=True)
        if self._watch.mains_hz and self._hum:
            audio -= self._hum[1].sound(start - self._hum[0], stop - self._hum[0])[list(mics)]
        level = np.float32(math.sqrt(self._power) + 1e-9)
        audio *= self._watch.scales[list(mics), None] / level
        if (echo := self._canceller.echo(start, stop)) is not None:
            audio -= echo[list(mics)] / level
        return aligned(audio, start, order.clock, order.start, order.stop)

    def _sounds(self, tape: Tape, most: int) -> list[Sound]:
        sounds, mics, ready = [], self.wiring.chosen(most), self._canceller.advance()
        while ready - self._sent >= SHORTEST_SOUND // 2:
            start, self._sent = self._sent, min(ready, self._sent + LONGEST_SOUND)
            sounds += [self._sound(tape, mics, start, self._sent)] if mics else []
        self._canceller.forget_before(self._sent)
        return sounds

    def _sound(self, tape: Tape, mics: tuple[int, ...], start: int, stop: int) -> Sound:
        audio, at_s = self._canceller.heard.read(list(mics), start, stop), self._newest_s - (tape.stop - stop) / RATE
        if (echo := self._canceller.echo(start, stop)) is not None:
            audio -= (echo := echo[list(mics)])
        return Sound(take=self._take, start=start, clock_s=at_s, mics=mics, audio=audio, echo=echo)

    def _wire(self, part: NodeSpec, channels: int) -> None:
        self._tape, self.wiring, self.faults = None, Wiring(), []
        try:
            self._channels = part.microphone_channels(channels)
        except ValueError as error:
            self.faults = [f"its device {error}"]
            return
        count = len(self._channels)
        self.wiring = Wiring(mics=count, live=tuple(range(count)))
        self._dc: Floats | None = None
        self._canceller = Canceller(count)
        self._watch = Watch(self._channels, None if part.mics is None else np.array(part.mics, np.float32))

    def _survey(self, own: Floats, audio: Floats) -> None:
        before = self._watch.scales
        if self._watch.hear(own, audio):
            # What the filters have learnt of a microphone is wrong at another scale, so a new take begins.
            self._is_rescaled = bool(((before != self._watch.scales) & (before * self._watch.scales != 0)).any())
            live, inverted = (
                tuple(np.flatnonzero(are).tolist()) for are in (self._watch.scales, self._watch.scales < 0)
            )
            self.wiring = Wiring(mics=self.wiring.mics, live=live, inverted=inverted)
            self.faults = [fault.sentence for fault in self._watch.faults]

    def _without_hum(self, tape: Tape, start: int, stop: int) -> Floats:
        """All microphones. The hum is foretold from the last few seconds, so that it costs no delay."""
        mics, first = list(range(self.wiring.mics)), max(tape.stop - _HUM_MEMORY, tape.start)
        audio = tape.read(mics, start, stop)
        if not (hz := self._watch.mains_hz) or tape.stop - first < hum.LEAST_SAMPLES:
            return audio
        if self._hum is None or stop - self._hum[0] - self._hum[1].knots[-1] > _HUM_REFIT:
            self._hum = first, hum.fit(tape.read(mics, first, tape.stop), hz)
        return audio - self._hum[1].sound(start - self._hum[0], stop - self._hum[0])

    def _centred(self, audio: Floats) -> Floats:
        """Mended, and without its DC offset, which would take up the range of the wire's integers."""
        mean, length_s = audio.mean(axis=1, keepdims=True), audio.shape[1] / RATE
        before = mean if self._dc is None else self._dc
        self._dc = before + min(length_s / _DC_S, 1) * (mean - before)
        audio -= before + (self._dc - before) * np.linspace(0, 1, audio.shape[1], dtype=np.float32)
        audio *= self._watch.scales[:, None]
        power = float(np.square(audio[list(self.wiring.live)]).mean())
        self._power += min(length_s / _LEVEL_S, 1) * (power - self._power)
        return audio


def _is_sane(order: BlockOrder) -> bool:
    """A block that a tape could hold, on a clock that ticks at nearly the timeline's rate."""
    ours, theirs = np.diff(order.clock.node_knots), np.diff(order.clock.timeline_knots)
    return 0 < order.stop - order.start <= _HISTORY and bool((np.abs(ours - theirs) < _MOST_DRIFT * theirs).all())

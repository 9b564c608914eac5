"""One array on a running network. It is handed its audio, its messages and the time; it does no I/O."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from roomears.common.membership import BEAT_S, Beat, Knock, Neighbour, Playback, PlaybackOffer, PlaybackRequest, Pulse
from roomears.common.messages import BlockOrder, Letter, Record, RoundOrder, Token
from roomears.common.rig import MAX_MICS, NodeSpec
from roomears.dsp.units import Floats
from roomears.node.loopback import Loopback
from roomears.node.microphones import Microphones
from roomears.node.ring import Member

_ALONE_S = 3.0  # with no beat for this long, nothing but pulses leaves the node
_KNOCK_HEARD_S = 3 * BEAT_S
_MOST_STEPS = 6

Step = Callable[[], list[Letter] | None]


@dataclass(frozen=True)
class Health:
    """What only the driver knows: the capture's fault and losses, and the process's load in cores."""

    fault: str | None = None
    lost_s: float = 0.0
    load: float = 0.0


class LiveNode:
    """The driver calls `tick` at least every 100 ms, and runs one `job` at a time, off the thread that does the rest.

    `part` and `neighbours` come from the coordinator. A letter to a name is for one of the `neighbours`.
    """

    def __init__(self, name: str, instance: int, ring_port: int, ring_host: str | None = None) -> None:
        self.name, self.health = name, Health()
        self._card = partial(Pulse, node=name, instance=instance, ring_port=ring_port, ring_host=ring_host)
        self._beat: Beat | None = None
        self._retired: int | None = None
        self._beat_s = self._pulse_s = -math.inf
        self._microphones, self._loopback = Microphones(), Loopback()
        self._member = Member(name)
        self._steps: deque[Step] = deque(maxlen=_MOST_STEPS)  # on overload the oldest go, and so does their round
        self._knocks_s: dict[str, float] = {}

    @property
    def part(self) -> NodeSpec | None:
        return self._beat.part if self._beat else None

    @property
    def coordinator(self) -> int | None:
        """The instance that it obeys."""
        return self._beat.instance if self._beat else None

    @property
    def muted(self) -> bool:
        return bool(self._beat and self._beat.muted)

    @property
    def neighbours(self) -> list[Neighbour]:
        return self._beat.neighbours if self._beat and not self._beat.muted else []

    def joined(self, now_s: float) -> bool:
        return now_s - self._beat_s < _ALONE_S

    def hear(self, audio: Floats, rate: float, now_s: float, follows: bool = True) -> list[Letter]:
        """Take (channel, sample) audio of all the device's channels, whose last sample was taken at `now_s`.

        `follows` is false if samples were lost since the last call.
        """
        if self._beat is None or self._beat.muted:
            self._forget_audio()
            return []
        part, most = self._beat.part, self._beat.most_mics
        sounds = (
            self._loopback.hear(part, audio, rate, now_s, follows)
            if self._beat.loudspeaker
            else self._microphones.hear(part, audio, rate, now_s, follows, most)
        )
        return [Letter(None, sound) for sound in sounds] if self.joined(now_s) else []

    def handle(self, message: Record, now_s: float) -> list[Letter]:
        """Take a message from the coordinator."""
        match message:
            case Beat() if message.part.name == self.name and not self._is_overtaken(message, now_s):
                return self._obey(message, now_s)
            case _ if not self._is_working(now_s):
                pass
            case PlaybackOffer():
                return [Letter(None, PlaybackRequest())]
            case Playback() if self._beat:
                return [Letter(None, sound) for sound in self._microphones.cancel(message, self._beat.most_mics)]
            case BlockOrder() if (audio := self._microphones.block(message)) is not None:
                self._steps.append(partial(self._member.load, message.block, audio))
            case RoundOrder() if message.warm:
                self._steps.append(partial(self._member.begin, message))
        return []

    def handle_ring(self, message: Record, now_s: float) -> None:
        """Take a message from another node."""
        match message:
            case Token() if self._is_working(now_s):
                self._steps.append(partial(self._member.take, message))
            case Knock():
                self._knocks_s = {name: self._knocks_s[name] for name in self._heard(now_s)[-8:]} | {
                    message.node: now_s
                }

    def tick(self, now_s: float) -> list[Letter]:
        return [self._pulse(now_s)] if now_s - self._pulse_s > 1.5 * BEAT_S else []

    def job(self) -> Callable[[], list[Letter]] | None:
        """The ring's work that is waiting, which returns letters to send."""
        steps = list(self._steps)
        self._steps.clear()
        return partial(_run, self._member, self.name, steps) if steps else None

    def leave(self, now_s: float) -> list[Letter]:
        return [self._pulse(now_s, leaving=True)]

    def _forget_audio(self) -> None:
        self._microphones.forget()
        self._loopback.forget()

    def _is_working(self, now_s: float) -> bool:
        return self.joined(now_s) and not self.muted

    def _is_overtaken(self, beat: Beat, now_s: float) -> bool:
        """An old beat must not undo a mute, or bring back a coordinator that is gone."""
        if self._beat is None or not self.joined(now_s):
            return False
        if beat.instance == self._beat.instance:
            return beat.clock_s < self._beat.clock_s
        return beat.instance == self._retired and now_s - self._beat_s < _KNOCK_HEARD_S

    def _obey(self, beat: Beat, now_s: float) -> list[Letter]:
        if beat.muted or (self._beat and self._beat.instance != beat.instance):  # a new coordinator counts afresh
            self._member = Member(self.name)
            self._steps.clear()
            self._forget_audio()
        if self.coordinator != beat.instance:
            self._retired = self.coordinator
        self._beat, self._beat_s = beat, now_s
        knocks = [Letter(neighbour.name, Knock(node=self.name)) for neighbour in self.neighbours]
        return [self._pulse(now_s, beat.clock_s), *knocks]

    def _pulse(self, now_s: float, echo_s: float | None = None, leaving: bool = False) -> Letter:
        self._pulse_s, health = now_s, self.health
        device = self._loopback if self._beat and self._beat.loudspeaker else self._microphones
        is_stale = self.muted or (health.fault and device.level_db(now_s) is None)
        faults = ([health.fault[:1000]] if health.fault else []) + ([] if is_stale else device.faults)
        pulse = self._card(
            clock_s=now_s,
            echo_s=echo_s,
            wiring=self._microphones.wiring,
            muted=self.muted,
            level_db=device.level_db(now_s),
            lost_s=health.lost_s,
            load=health.load,
            heard=self._heard(now_s),
            faults=faults[: 2 * MAX_MICS],
            leaving=leaving,
        )
        return Letter(None, pulse)

    def _heard(self, now_s: float) -> list[str]:
        return [name for name, at_s in self._knocks_s.items() if now_s - at_s < _KNOCK_HEARD_S]


def _run(member: Member, name: str, steps: list[Step]) -> list[Letter]:
    waiting, letters = deque(letter for step in steps for letter in step() or []), []
    while waiting:
        to, message = letter = waiting.popleft()
        if to == name and isinstance(message, Token):  # a ring of one
            waiting += member.take(message)
        else:
            letters.append(letter)
    return letters

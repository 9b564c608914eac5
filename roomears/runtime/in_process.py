"""Drives the nodes and the coordinator in one process, as fast as the recordings can be read."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np

from roomears.common.messages import Letter, Record, Report, Survey, SurveyOrder, wired_to
from roomears.common.result import Result
from roomears.coordinator.coordinator import Coordinator
from roomears.dsp.compiled import each
from roomears.dsp.playback import is_playing
from roomears.dsp.units import Floats
from roomears.node.node import Node
from roomears.node.reference import ReferenceNode
from roomears.node.ring import Kind
from roomears.runtime.recordings import Recording

_READ_S = 4


class _Player:
    """Plays one recording to its node, from the start again whenever the node asks."""

    def __init__(self, name: str, recording: Recording, stand_in: Kind | None) -> None:
        kind = ReferenceNode if recording.is_reference else Node
        self._make_node = partial(kind, name, channels=list(recording.channel_map), stand_in=stand_in)
        self.node = self._make_node(recording.rate)
        self._recording, self._rate = recording, recording.rate
        self._blocks: Iterator[Floats] = iter(())
        self._is_surveyed = self._plays = False

    def handle(self, message: Record) -> list[Letter]:
        """The coordinator may know the recording's rate better than its header does."""
        if isinstance(message, SurveyOrder) and message.rate_hz:
            self._rate = message.rate_hz
            self.node = self._make_node(self._rate)
        return self.node.handle(message)

    def play(self) -> list[Letter]:
        """Go on until the node has something to say."""
        letters: list[Letter] = []
        while not letters and (position := self.node.wants_audio_from) is not None:
            if position == 0:
                self._blocks = self._recording.blocks(round(_READ_S * self._rate), not self._is_surveyed)
            block = next(self._blocks, None)
            if block is None:
                block = np.zeros((self._recording.channels, 0), np.float32)
            block, reference = np.split(block, [self._recording.channels])
            self._plays = self._plays or is_playing(reference)  # seen on the way, so that a silent one costs nothing
            letters = self.node.hear(block, last=not block.size)
        self._is_surveyed, known = True, {"rate_hz": self._rate, "plays": self._plays}
        return [Letter(to, own.model_copy(update=known) if isinstance(own, Survey) else own) for to, own in letters]


def run(
    coordinator: Coordinator,
    recordings: dict[str, Recording],
    wire: Callable[[Record], Record] | None = None,
    stand_in: Kind | None = None,
) -> Result:
    """Deliver every letter, in order, through `wire` if there is one."""
    wired = {wired_to(name): own.reference() for name, own in recordings.items() if own.reference_map}
    players = {name: _Player(name, recording, stand_in) for name, recording in (recordings | wired).items()}
    letters = deque(coordinator.start([fault for own in recordings.values() for fault in own.faults]))
    while coordinator.result is None:
        if not letters:
            hungry = [player for player in players.values() if player.node.wants_audio_from is not None]
            if not hungry:
                raise RuntimeError("the coordinator waits for a report that no node will send")
            letters += [letter for own in each(_Player.play, hungry) for letter in own]
        to, message = letters.popleft()
        message = wire(message) if wire else message
        letters += coordinator.handle(cast(Report, message)) if to is None else players[to].handle(message)
    return coordinator.result

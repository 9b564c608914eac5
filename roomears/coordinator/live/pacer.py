"""Keeps one round of the ring going, always on the newest audio, and starts another when a token is lost."""

from dataclasses import dataclass, field
from itertools import count

import numpy as np

from roomears.common.messages import BlockOrder, Letter, Method, RoundOrder, States
from roomears.common.states import Array
from roomears.coordinator.live.reel import Reel
from roomears.coordinator.live.tracking.onsets import Onsets
from roomears.dsp import gsct
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF, SHORT
from roomears.dsp.units import Floats

BLOCK = 16 * SHORT.hop

_LAPS = 2
_LOST_S = 0.75
_MOST_PATIENCE_S = 6.0


@dataclass(frozen=True)
class Classes:
    """The talkers that the ring follows, and by array how each one's direct sound reaches it: (talker, microphone)."""

    talkers: list[int] = field(default_factory=list)
    delays_s: dict[Array, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Terms:
    """What the next round is to do, on the last `length` samples. `layouts` are the arrays' microphones."""

    method: Method
    length: int
    labels: list[int]
    arrays: dict[str, Array]
    layouts: dict[str, Floats]
    delays_s: dict[Array, Floats]
    laps: int = _LAPS


@dataclass
class Round:
    epoch: int
    ring: list[str]
    start: int
    stop: int
    began_s: float
    terms: Terms
    reports: dict[str, States] = field(default_factory=dict)

    @property
    def labels(self) -> list[int]:
        return self.terms.labels

    @property
    def weights(self) -> Floats | None:
        """The final Ψ. A report's shapes are checked before use, since the kernels do not check their bounds."""
        weights = self.reports[self.ring[-1]].weights
        shape = SHORT.frame // (2 * WIDTH), len(self.labels), SHORT.frames(self.stop - self.start), WIDTH
        return weights if weights is not None and weights.shape == shape else None

    def mask(self, label: int) -> Floats:
        return np.asarray(self.weights)[:, [self.labels.index(label)]]

    def onsets(self, label: int) -> Onsets:
        """A class's onsets, from each node's states."""
        found, row, tiles = Onsets(), self.labels.index(label), len(range(BRIEF.frame // (2 * WIDTH))[gsct.band(BRIEF)])
        for name, report in self.reports.items():
            array, states = self.terms.arrays[name], report.matrices
            shape = tiles, len(self.labels), len(array[1]), len(array[1]), 2 * WIDTH
            if states is not None and states.shape == shape and len(report.squares) == len(self.labels):
                found.states[array], found.squares[array] = states[:, row, None], report.squares[row]
        return found


class Pacer:
    """`ring` and `lap_s` are those of the last round that came full circle."""

    def __init__(self) -> None:
        self.ring: list[str] = []
        self.lap_s: float | None = None
        self._epochs = count()
        self._round: Round | None = None
        self._stop: int | None = None
        self._patience_s = _LOST_S

    def tick(self, ring: list[str], reels: dict[str, Reel], terms: Terms, now_s: float) -> list[Letter]:
        """The orders of a new round, if one is due."""
        if not ring:
            self.ring, self.lap_s, self._round = [], None, None
            return []
        if (running := self._round) and running.ring == ring:
            if now_s - running.began_s < self._patience_s:
                return []
            self._round, self._patience_s = None, min(1.5 * self._patience_s, _MOST_PATIENCE_S)  # it may only be slow
        firsts, lasts = zip(*(reels[name].span for name in ring), strict=True)
        stop = min(lasts) // BLOCK * BLOCK
        start = max(stop - terms.length, -(-max(firsts) // BLOCK) * BLOCK)
        if start >= stop or (stop == self._stop and ring == self.ring and not self._round):
            return []
        epoch, self._stop = next(self._epochs), stop
        self._round = Round(epoch, ring, start, stop, now_s, terms)
        block, letters = max(stop // BLOCK, 0), []
        for name in reversed(ring):  # the first node starts the token, so it is told last
            order = RoundOrder(
                block=block,
                epoch=epoch,
                ring=ring,
                method=terms.method,
                classes=len(terms.labels),
                laps=terms.laps,
                labels=terms.labels,
                mics=terms.layouts.get(name),
                delays_s=terms.delays_s.get(terms.arrays[name]),
            )
            letters += [
                Letter(name, BlockOrder(block=block, start=start, stop=stop, clock=reels[name].clock)),
                Letter(name, order),
            ]
        return letters

    def take(self, name: str, states: States, now_s: float) -> Round | None:
        """The round, if this report completes it."""
        running = self._round
        if running is None or states.epoch != running.epoch or name not in running.ring:
            return None
        running.reports[name] = states
        if len(running.reports) < len(running.ring):
            return None
        took_s = now_s - running.began_s
        self.ring, self.lap_s, self._round = running.ring, took_s / running.terms.laps, None
        self._patience_s = min(max(_LOST_S, 3 * took_s), _MOST_PATIENCE_S)
        return running

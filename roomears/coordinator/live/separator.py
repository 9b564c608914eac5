"""The acoustic half of the live coordinator: the timeline, the two paths, and what passes between them."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from roomears.common.membership import RING_MICS, Wiring
from roomears.common.rig import MAX_MICS, NodeSpec, Rig
from roomears.common.states import REST
from roomears.common.updates import LiveTalker
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.live.events import Event, Notice
from roomears.coordinator.live.fast_path import FastPath
from roomears.coordinator.live.herald import Herald
from roomears.coordinator.live.lookout import Lookout
from roomears.coordinator.live.pacer import BLOCK, Classes, Round, Terms
from roomears.coordinator.live.reel import Reel
from roomears.coordinator.live.relay import Relay
from roomears.coordinator.live.screen import Loudspeakers
from roomears.coordinator.live.siting import Sited, Siting
from roomears.coordinator.live.slow_path import Findings, Lesson, SlowPath
from roomears.coordinator.live.thesis.states import FRAMES
from roomears.coordinator.live.thesis.terms import ica_terms, is_thesis, shortfall
from roomears.coordinator.live.timeline import Timeline
from roomears.coordinator.options import Options
from roomears.dsp.stft import LONG, Stft
from roomears.dsp.units import RATE, Floats

_STFTS = ((0.4, LONG), (0.25, Stft(2048, 512)), (0.0, Stft(1024, 256)))  # each with the least latency that it fits
_USUAL_LATENCY_S = 0.5
_STALLED_S = 0.75  # a node whose audio is this far behind the rest holds up no round
_ABSENT_S = 1.5
_ROUNDS_KEPT = 8
_MOST_PASSED_OVER = 2  # lessons that go before a window of soundings. On a busy machine there is always another
_NODES_IN_FILTERS = 16
_MICS_IN_ALL, _MICS_FOR_MASKS = 24, 8
_MICS_FOR_MAPS = 4  # of a node. A pair hears both its sides alike


def _stft_for(options: Options) -> Stft:
    """The thesis's masks cannot have finer bins than its state vectors."""
    longest = FRAMES if is_thesis(options) else LONG
    return next(stft for least_s, stft in _STFTS if options.latency_s >= least_s and stft.frame <= longest.frame)


class Separator:
    def __init__(self, rig: Rig | None, options: Options, known: list[LiveTalker]) -> None:
        self.timeline = Timeline()
        self.relay = Relay(self.timeline)
        self.with_audio: set[str] = set()  # those whose devices are heard, loudspeakers' too
        self.delay_s: float | None = None
        self.unrelated: list[str] = []
        self._classes = Classes()
        self._layouts: dict[str, Floats] = {}
        self._options, self.room = options, rig.room if rig else None
        self._stft = stft = _stft_for(options)
        self._fast = FastPath(stft, max(round((options.latency_s - _USUAL_LATENCY_S) * RATE), 0))
        self._slow, self._herald = SlowPath(options, stft, known), Herald(stft.hop)
        self._lookout, self.siting = Lookout(), Siting()
        self._typed = Rig.model_construct(nodes=[])
        self._rough: list[LiveTalker] = []
        self._wirings: dict[str, Wiring] = {}
        self._rig: Rig | None = None
        self._rounds: list[Round] = []
        self._learnt_to = self._passed_over = 0
        self._position = 0.0
        self._shortfall: str | None = None

    @property
    def zero(self) -> int:
        """The sample of `timeline` from which users' times count."""
        return self._herald.zero

    def attend(self, nodes: dict[str, tuple[NodeSpec, Wiring]], parts: dict[str, NodeSpec]) -> None:
        """Take the nodes that are there and not muted, and the parts of all nodes."""
        wirings = {name: wiring for name, (_, wiring) in nodes.items()}
        self._typed = Rig.model_construct(room=self.room, nodes=list(parts.values()))
        rig = Rig.model_construct(room=self.room, nodes=[self.siting.mended(part) for part in parts.values()])
        if (wirings, rig) == (self._wirings, self._rig):
            return
        self._wirings, self._rig = wirings, rig
        for name in set(self.timeline.reels) - set(parts):
            self.timeline.forget(name)
        in_ring = {
            name: own.model_copy(update={"live": own.chosen(RING_MICS)}) for name, own in self._fitting().items()
        }
        self._layouts = {name: own.astype(np.float32) for name, own in Geometry(self._rig, in_ring).mics.items()}

    def terms(self) -> Terms:
        """What the ring's next round is to do."""
        arrays = {name: (name, own.chosen(RING_MICS)) for name, own in self._wirings.items()}
        if self._options.method == "cwica":
            return ica_terms(arrays, self._options.talkers)
        return Terms("cacg", BLOCK, [*self._classes.talkers, REST], arrays, self._layouts, self._classes.delays_s)

    def most_mics(self, raw: bool) -> int:
        """How many microphones each node is to send. Masks are chosen to save traffic, so they ask for no more."""
        return MAX_MICS if raw else max(self._mics_in_output(), _MICS_FOR_MAPS * (self._options.output != "mask"))

    def fit_for_ring(self) -> list[str]:
        """The nodes that have what a local model needs."""
        arrays = self.terms().arrays if self._options.chosen.runs == "ring" else {}
        return [name for name in self._sounding(_STALLED_S) if name in arrays and len(arrays[name][1]) > 1]

    def tick(self, now_s: float) -> list[Event]:
        self._position = self.timeline.position(now_s)
        if self.timeline.origin_s is None or self._rig is None:
            return []
        self._herald.set_zero(self.timeline.first_sample(self._rig.nodes[0].name), self._position)
        complete_to = self._fast.complete_to(self._sounding(_ABSENT_S), self._position)
        return self._warnings() + self._advance(complete_to, False)

    def flush(self) -> list[Event]:
        stops = [reel.span[1] for reel in self.timeline.reels.values()]
        return self._advance(-(-max(stops) // self._stft.hop), True) if stops else []

    def take_round(self, finished: Round) -> None:
        self._rounds = [*self._rounds[1 - _ROUNDS_KEPT :], finished]

    def job(self) -> Callable[[], Findings | Sited] | None:
        """Unlike the fast path, it waits for a late node until that is given up, so as to learn from whole frames."""
        reels, hop = self._attending(), self._stft.hop
        stop = (min((reel.span[1] for reel in reels.values()), default=0) - self._stft.frame) // hop + 1
        has_lesson = bool(reels) and (stop - self._learnt_to) * hop >= BLOCK
        if (window := self._lookout.window) and (not has_lesson or self._passed_over >= _MOST_PASSED_OVER):
            self._lookout.window, self._passed_over = None, 0
            return self.siting.job(self._typed, window, self._wirings, self._rough)
        if not has_lesson or self._rig is None:
            return None
        self._passed_over += bool(window)
        wirings = {name: self._wirings[name] for name in reels}
        most = self._mics_in_output()
        channels = {
            name: Wiring.model_construct(live=reels[name].mics).chosen(most) for name in list(reels)[:_NODES_IN_FILTERS]
        }
        lesson = Lesson(self._rig, reels, channels, wirings, self._rounds, stop, self._loudspeakers(stop * hop))
        self._learnt_to, self._rounds = stop, []
        return partial(self._slow.step, lesson)

    def finish(self, outcome: object) -> list[Event]:
        if isinstance(outcome, Sited):
            self.siting.sited = outcome
            return self._herald.revise([self.siting.refined(talker) for talker in self._rough], {})
        findings = cast(Findings, outcome)
        for name, clock in findings.clocks.items():
            self.timeline.adjust(name, findings.serials[name], clock)
        for name, (serial, clock) in findings.loopbacks.items():
            self.relay.loopbacks.adjust(name, serial, clock)
        self._classes, self.unrelated = findings.classes, findings.unrelated
        self._fast.use(findings.recipe, findings.serials)
        self._rough, talkers = findings.talkers, [self.siting.refined(talker) for talker in findings.talkers]
        return self._herald.take_back(findings.mistakes) + self._herald.revise(talkers, findings.again)

    def talkers(self) -> list[LiveTalker]:
        return self._herald.talkers()

    def excuse(self, name: str) -> None:
        self._fast.excuse(name)

    def loss(self, name: str) -> float:
        return round(self._fast.loss(name), 3)

    def clock_of(self, name: str) -> dict[str, Any]:
        if (first := self.timeline.first_sample(name)) is None:
            return {}
        return {"offset_s": (first - self.zero) / RATE, "drift_ppm": self.timeline.reels[name].clock.drift_ppm}

    def _loudspeakers(self, position: int) -> Loudspeakers:
        reels, playing = self.relay.reels, self.relay.playing(position)
        is_missing = bool(reels.keys() - self.with_audio) or any(reels[name].span[1] < position for name in playing)
        return Loudspeakers(
            reels, playing, [name for name in playing if name in self.relay.loopbacks.reels], is_missing
        )

    def _mics_in_output(self) -> int:
        in_all = _MICS_FOR_MASKS if self._options.output == "mask" else _MICS_IN_ALL
        return max(in_all // max(len(self._wirings), 1), 2)

    def _warnings(self) -> list[Event]:
        sizes = [len(own.chosen(RING_MICS)) for own in self._wirings.values()]
        lack = shortfall(sizes, self._options.talkers) if is_thesis(self._options) else None
        if misfit := self._options.chosen.misfit([len(own.live) for own in self._wirings.values() if own.live]):
            lack = f"{misfit} Tracks come only from the first pair, if there is one. The default method uses them all."
        before, self._shortfall = self._shortfall, lack
        return [Notice(self._shortfall, warning=True)] if self._shortfall and self._shortfall != before else []

    def _advance(self, stop: int, to_the_end: bool) -> list[Event]:
        events: list[Event] = []
        while (pieces := self._fast.advance(self.timeline.reels, stop, to_the_end)) is not None:
            reached = cast(int, self._fast.frame) * self._stft.hop
            self.delay_s = (self._position - reached + self._stft.hop) / RATE
            events += self._herald.announce(reached, pieces)
            events += self._lookout.look(cast(Rig, self._rig), self._attending(), reached, pieces, self.zero)
        return events

    def _fitting(self) -> dict[str, Wiring]:
        parts = {part.name: part for part in cast(Rig, self._rig).nodes}
        return {name: own for name, own in self._wirings.items() if len(parts[name].mics or ()) in (0, own.mics)}

    def _attending(self) -> dict[str, Reel]:
        """The reels of the nodes that are there, not muted, and not given up."""
        return {name: reel for name, reel in self._sounding(_ABSENT_S).items() if name in self._wirings}

    def _sounding(self, within_s: float) -> dict[str, Reel]:
        """The reels that reach nearly to the present, in the rig's order."""
        reels = self.timeline.reels
        latest = max([self._position - 2 * _ABSENT_S * RATE, *(reel.span[1] for reel in reels.values())])
        names = [part.name for part in self._rig.nodes if part.name in reels] if self._rig else []
        return {name: reels[name] for name in names if reels[name].span[1] > latest - within_s * RATE}

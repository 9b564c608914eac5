"""Runs a rig's files through a live network. The coordinator is in this process, and each node in its own."""

import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from roomears.common.rig import Rig
from roomears.common.updates import NodeStatus, Status
from roomears.coordinator.live.events import Event
from roomears.coordinator.live.warm_up import warm_up as warm_up_coordinator
from roomears.coordinator.options import Options
from roomears.node.warm_up import warm_up as warm_up_node
from roomears.runtime.network.address import THIS_MACHINE, Address
from roomears.runtime.network.coordinator_driver import CoordinatorDriver, Keeping
from roomears.runtime.network.key import make_key
from roomears.runtime.network.log import Tell
from roomears.runtime.transcription.live import Transcriber
from roomears.sim.live.fleet import Fleet
from roomears.sim.live.mishaps import Outage, check_times
from roomears.sim.live.node_program import Link
from roomears.sim.live.playlist import Playlist, find_playlist

_POLL_S = 0.02
_JOINING_S = 8.0  # a link may be too bad for all nodes to be there at once
_LEAD_S = 0.1  # for the order to play to reach every node
_OVERTIME_S = 3.0
_FAREWELL_S = 1.5


class Simulation:
    """Call `prepare`, `run` and `close`. In between, any thread may act on the nodes through `fleet`.

    Clients need `address` and `key`. The first node's first sample is taken at `time.monotonic() == zero_s`.
    """

    def __init__(
        self,
        rig: Rig,
        options: Options,
        keeping: Keeping,
        tell: Tell,
        watch: Callable[[Event], None] = lambda event: None,
        link: Link | None = None,
        outages: Sequence[Outage] = (),
        playlist: Playlist | None = None,
        transcriber: Transcriber | None = None,
    ) -> None:
        self.zero_s: float | None = None
        self._options, self._tell, self._watch = options, tell, watch
        self._link, self._outages = link or Link(), list(outages)
        self._nodes: list[NodeStatus] = []
        with ExitStack() as stack:
            private = stack.enter_context(tempfile.TemporaryDirectory(prefix="roomears-"))
            self.fleet = stack.enter_context(closing(Fleet(tell)))
            self.fleet.spawn([own.name for own in (*rig.nodes, *rig.loudspeakers)])  # their imports overlap the rest
            self.playlist = playlist or find_playlist(rig, options, tell)
            cues = [self.playlist[node.name] for node in rig.nodes]  # a loudspeaker's file may be far longer
            self.start_s, self.end_s = min(cue.start_s for cue in cues), max(cue.stop_s for cue in cues)
            self._recorders = [node.name for node in rig.nodes]
            check_times(self._outages, self.end_s)
            key = make_key(Path(private, "network.key"))
            self.coordinator = CoordinatorDriver(
                rig, options, key, Address(THIS_MACHINE, 0), keeping, tell, self._see, transcriber
            )
            stack.callback(self.coordinator.close)
            self._parts = stack.pop_all()
        self.address, self.key = self.coordinator.address, key.path

    def prepare(self) -> None:
        """Compiles the kernels, if need be. The nodes then find theirs on disk."""
        warm_up_node()
        self.fleet.join(self.playlist, self.key, self.address.port, self._link)
        warm_up_coordinator(self._options)

    def run(self, stop: threading.Event, may_play: Callable[[], bool] = lambda: True) -> None:
        """Until the files end, or `stop` is set. `may_play` can hold them back, until a client has connected."""
        with self._coordinating():
            self._wait(lambda: all(own.report or own.status for own in self.fleet.processes.values()), stop)
            self._wait(self._have_all_joined, stop, time.monotonic() + _JOINING_S)
            self._wait(may_play, stop)
            if not stop.is_set():
                self._play(stop)
            self._see_off()

    def close(self) -> None:
        """Finishes the result, and leaves no process and no key behind."""
        self._parts.close()

    @contextmanager
    def _coordinating(self) -> Iterator[None]:
        done = threading.Event()
        with ThreadPoolExecutor(1, "roomears-coordinator") as pool:
            self._running = pool.submit(self.coordinator.run, done)
            try:
                yield
            finally:
                done.set()
        self._running.result()

    def _play(self, stop: threading.Event) -> None:
        self.zero_s = zero_s = time.monotonic() + _LEAD_S - self.start_s
        self.fleet.play(self.playlist, zero_s)
        for at_s, text, act in sorted(self._agenda(), key=lambda entry: entry[0]):
            self._wait(lambda: False, stop, zero_s + min(at_s, self.end_s))
            if at_s < self.end_s and not stop.is_set():
                self._tell(f"At {at_s:g} s: {text}.")
                act()
        self._wait(lambda: False, stop, zero_s + self.end_s)
        self._wait(partial(self.fleet.has_ended, self._recorders), stop, time.monotonic() + _OVERTIME_S)

    def _agenda(self) -> Iterator[tuple[float, str, Callable[[], None]]]:
        for outage in self._outages:
            name = outage.node
            if outage.kind == "crash":
                yield outage.at_s, f"killing node {name}", partial(self.fleet.kill, name)
                yield outage.back_s, f"starting node {name} again", partial(self.fleet.revive, name)
            else:
                yield outage.at_s, f"cutting node {name} off", partial(self.fleet.cut, name)
                yield outage.back_s, f"mending node {name}'s link", partial(self.fleet.cut, name, False)

    def _see_off(self) -> None:
        """A node's goodbye follows its last audio, so the coordinator has all once it has them down."""
        self.fleet.dismiss()
        self._wait(
            lambda: all(node.state in ("down", "expected") for node in self._nodes),
            threading.Event(),
            time.monotonic() + _FAREWELL_S,
        )

    def _have_all_joined(self) -> bool:
        """A round trip shows that the node has its part, and the coordinator a first idea of its clock."""
        return bool(self._nodes) and all(node.round_trip_ms is not None for node in self._nodes)

    def _wait(self, is_done: Callable[[], bool], stop: threading.Event, until_s: float = math.inf) -> None:
        while not (is_done() or stop.is_set() or time.monotonic() >= until_s):
            self.fleet.check()
            if self._running.done():
                self._running.result()
            time.sleep(_POLL_S)
        self.fleet.check()

    def _see(self, event: Event) -> None:
        if isinstance(event, Status):
            self._nodes = event.nodes
        self._watch(event)

"""Runs the coordinator on real sockets and real time."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress

import zmq

from roomears.common.codec import VERSION, VersionMismatch, decode, encode
from roomears.common.edits import Edits
from roomears.common.errors import InputError
from roomears.common.membership import Refusal
from roomears.common.messages import Record
from roomears.common.rig import Rig, checked_name
from roomears.common.rig_file import moved, pose_of
from roomears.common.soundings import Layout
from roomears.common.updates import Mute, Status, Subscribe, Update
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.live.events import Event, Notice, Peer, Reply
from roomears.coordinator.options import Options
from roomears.dsp.compiled import stay_on_one_core
from roomears.runtime.live_folder import LiveFolder
from roomears.runtime.network.address import Address, is_loopback
from roomears.runtime.network.audience import MOST_CLIENTS, Audience
from roomears.runtime.network.errands import Errands
from roomears.runtime.network.keeper import Keeper, Keeping, KeepingNow
from roomears.runtime.network.key import Key
from roomears.runtime.network.load import LoadMeter
from roomears.runtime.network.log import Log, Tell
from roomears.runtime.network.mute_list import MuteList
from roomears.runtime.network.sockets import Parcel, PortTaken, Sockets, wait_for
from roomears.runtime.network.worker import Worker
from roomears.runtime.transcription.live import Transcriber

__all__ = ["CoordinatorDriver", "Keeping", "KeepingNow"]

_TICK_S = 0.02
_FAREWELL_MS = 300
_OURSELVES = Peer(b"", "")


class CoordinatorDriver:
    """It listens at `address` from the moment it is made. `close` finishes the result.

    Call `roomears.coordinator.live.warm_up.warm_up` before `run`. `watch` sees every event, and must not block.
    Any other thread may read the properties, and call `set_edits`, `mute`, `rearrange` and `record` until `close`.
    These return once the change holds, or raise `InputError`.
    """

    def __init__(
        self,
        rig: Rig | None,
        options: Options,
        key: Key,
        address: Address,
        keeping: Keeping,
        tell: Tell,
        watch: Callable[[Event], None] = lambda event: None,
        transcriber: Transcriber | None = None,
    ) -> None:
        self._transcriber = transcriber
        self._log, self._watch, self._audience = Log(tell), watch, Audience(transcriber is not None)
        self._errands, self._switching = Errands(), threading.Lock()
        with ExitStack() as stack:
            self._sockets = stack.enter_context(closing(Sockets(key)))
            try:
                self._socket, self.address = self._sockets.listen(zmq.ROUTER, address)
            except PortTaken as taken:
                raise InputError(f"{taken} Stop the coordinator that has it, or choose another with --port.") from None
            self._mutes = MuteList(key.path, keeping.folder)
            self._keeper = stack.enter_context(closing(Keeper(keeping, rig, tell)))
            self._worker = stack.enter_context(closing(Worker[object]()))
            self._core = LiveCoordinator(
                rig, options, secrets.randbits(48), self._mutes.names, self._keeper.known, keeping.raw
            )
            self._parts = stack.pop_all()
        self.traffic = self._sockets.traffic

    @property
    def rig(self) -> Rig:
        """The rig's nodes and then all others that have joined, so perhaps none."""
        return self._core.rig

    @property
    def layout(self) -> Layout:
        return self._core.layout()

    @property
    def edits(self) -> Edits:
        return self._keeper.edits

    @property
    def keeping(self) -> KeepingNow:
        return self._keeper.now

    def set_edits(self, edits: Edits) -> None:
        self._errands.do(lambda: self._keeper.set_edits(edits))

    def mute(self, name: str, muted: bool = True) -> None:
        request = Mute(node=checked_name(name), muted=muted)
        self._errands.do(lambda: self._mute(request))

    def rearrange(self, rig: Rig) -> None:
        """Takes this rig's room, and its poses of the nodes that are known."""
        self._errands.do(lambda: self._rearrange(rig))

    def record(self, on: bool, raw: bool = False) -> None:
        """Starting waits for the disk on the caller's thread. While it is on, this only sets `raw`."""
        with self._switching:
            self._errands.check_open()
            folder = self._keeper.open(raw) if on and not self.keeping.is_on else None
            self._errands.do(lambda: self._record(on, raw, folder))

    def run(self, stop: threading.Event) -> None:
        with self._errands.served_here():
            self._run(stop)

    def close(self) -> None:
        with self._switching:
            self._errands.close()
        self._parts.close()

    def _mute(self, request: Mute) -> None:
        events = self._core.handle(_OURSELVES, request, time.monotonic())
        for event in events:
            if isinstance(event, Reply) and isinstance(event.message, Refusal):
                raise InputError(event.message.reason)
        self._keep_mutes()
        self._give(events)

    def _rearrange(self, rig: Rig) -> None:
        known = {node.name for node in self.rig.nodes}
        poses = {node.name: pose_of(node) for node in rig.nodes if node.name in known}
        self._core.rearrange(moved(self.rig.model_copy(update={"room": rig.room}), poses))
        self._keeper.rearrange(self.rig)

    def _record(self, on: bool, raw: bool, folder: LiveFolder | None) -> None:
        before = self.keeping
        if folder:
            self._keeper.start(folder, self._core.bookmark(time.monotonic()))
        elif on:
            self._keeper.keep_raw(raw)
        else:
            self._keeper.stop()
        if (after := self.keeping) != before:
            self._give([Notice(f"Recording {after}" if after.is_on else str(after))])

    def _run(self, stop: threading.Event) -> None:
        stay_on_one_core()
        self._meter = LoadMeter()
        while list(self._sockets.receive(self._socket, routed=True)) and not stop.is_set():
            pass  # what came while the kernels were loading is stale
        if self._core.muted:
            self._log.say(f"Still muted: {', '.join(sorted(self._core.muted))}.")
        with ExitStack() as stack:
            if not is_loopback(self.address.host):
                from roomears.runtime.network.discovery import Advert

                stack.callback(Advert(self.address).close, wait_s=1.0)
            while not stop.is_set():
                wait_for([self._socket, self._worker.bell], _TICK_S)
                self._turn()
            self._finish_job(wait=True)
            self._give(self._core.close(time.monotonic(), time.time()))
            for event in self._transcriber.finish() if self._transcriber else ():
                self._renew_clients()
                self._hand_out([event])
            self._socket.linger = _FAREWELL_MS

    def _turn(self) -> None:
        self._errands.serve()
        self._core.raw = self.keeping.raw
        for parcel in self._sockets.receive(self._socket, routed=True):
            self._give(self._take(parcel))
        self._keep_mutes()
        self._finish_job()
        with self._log.surviving("a block of the output"):
            self._give(self._core.tick(time.monotonic(), time.time()))
        self._worker.offer(self._core.job)
        if self._transcriber:
            self._hand_out(self._transcriber.news())

    def _renew_clients(self) -> None:
        for parcel in self._sockets.receive(self._socket, routed=True):
            with suppress(ValueError):
                if isinstance(wish := decode(parcel.data), Subscribe):
                    self._audience.admit(parcel.route, wish, time.monotonic())

    def _keep_mutes(self) -> None:
        if self._core.muted != self._mutes.names and not self._mutes.keep(self._core.muted):
            self._log.say("Warning: the list of muted nodes cannot be written, so a restart would undo this.")

    def _finish_job(self, wait: bool = False) -> None:
        if job := self._worker.collect(wait):
            with self._log.surviving("an update of the filters"):
                self._give(self._core.finish(job.result()))

    def _take(self, parcel: Parcel) -> list[Event]:
        peer = Peer(parcel.route, parcel.host)
        try:
            message = decode(parcel.data)
        except VersionMismatch as mismatch:
            self._log.complain(f"version {peer.host}", f"Warning: turned away {peer.host}: {mismatch}.")
            return [Reply(peer, Refusal(reason=f"The coordinator speaks protocol version {VERSION}."))]
        except ValueError as error:
            self._log.complain(f"malformed {peer.host}", f"Warning: dropped from {peer.host} a {error}.")
            return []
        with self._log.surviving(f"a message from {peer.host}"):
            return self._handle(peer, message)
        return []

    def _handle(self, peer: Peer, message: Record) -> list[Event]:
        if not isinstance(message, Subscribe):
            return self._core.handle(peer, message, time.monotonic())
        if self._audience.admit(peer.id, message, time.monotonic()):
            return []
        return [Reply(peer, Refusal(reason=f"The coordinator has {MOST_CLIENTS} clients, its limit. Close one."))]

    def _give(self, events: Iterable[Event]) -> None:
        self._hand_out(map(self._transcriber.relay, events) if self._transcriber else events)

    def _hand_out(self, events: Iterable[Event]) -> None:
        for event in events:
            now_s = time.monotonic()
            if isinstance(event, Reply):
                self._sockets.send(self._socket, encode(event.message, compact=True), event.peer.id)
                continue
            if isinstance(event, Status):
                event = event.model_copy(update={"recording": str(self.keeping), "load": self._meter.cores(now_s)})
            if isinstance(event, Status | Update):
                for route, data in self._audience.copies(event, now_s):
                    self._sockets.send(self._socket, data, route)
            if isinstance(event, Notice):
                self._log.say(f"Warning: {event.text}" if event.warning else event.text)
            self._keeper.take(event)
            self._watch(event)

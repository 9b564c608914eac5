"""What runs in a simulated node's process: the real node, on a file and a spoiled link.

It reads `Orders` from stdin and writes `Report`s to stdout, one JSON object a line. When stdin ends it ends too, so it
cannot outlive its launcher. It is run by its path and imports nothing of `roomears.sim`, since the room simulator
would add to a node's memory and to the time that it takes to come back.
"""

import math
import os
import random
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from roomears.common.codec import encode
from roomears.common.errors import InputError
from roomears.common.membership import Knock
from roomears.common.messages import Record, Token
from roomears.common.rig import NodeSpec
from roomears.node.warm_up import warm_up
from roomears.runtime.capture.player import FilePlayer
from roomears.runtime.capture.source import Chunk, Source
from roomears.runtime.network.address import THIS_MACHINE, Address
from roomears.runtime.network.key import load_key
from roomears.runtime.network.node_driver import NodeDriver, Reach
from roomears.runtime.network.standing import AUDIO_WARNING

SEGMENT_BYTES = 1400
FIRST_STALL_S = 0.2  # Linux's shortest wait before TCP sends a segment again

_REPORT_S = 0.5
_LAST_WORDS_S = 2.0
_LONG_AGO_S = 0.5


class Link(BaseModel, frozen=True):
    """The state of a node's network. `loss` is the share of packets; `jitter_s` goes either way."""

    loss: float = 0.0
    delay_s: float = 0.0
    jitter_s: float = 0.0
    is_cut: bool = False

    def transit_s(self, size_bytes: int, dice: random.Random) -> float:
        """TCP loses no message: one waits for its unluckiest segment, and each new try waits twice as long."""
        tries = max(self._losses(dice) for _ in range(max(math.ceil(size_bytes / SEGMENT_BYTES), 1)))
        return max(self.delay_s + dice.uniform(-1, 1) * self.jitter_s, 0) + FIRST_STALL_S * (2.0**tries - 1)

    def _losses(self, dice: random.Random) -> int:
        return int(math.log(1 - dice.random(), self.loss)) if self.loss else 0


class Orders(BaseModel, frozen=True):
    """All that the node should know. The file's first sample is due at `time.monotonic() == start_s`."""

    name: str
    file: Path
    key: Path
    port: int
    link: Link = Link()
    start_s: float | None = None
    drift_ppm: float = 0.0
    loop: bool = False


class Report(BaseModel, frozen=True):
    """What the process has used until `at_s`, and any `warning` or `refusal` since the last report."""

    at_s: float
    cpu_s: float
    bytes: int
    warning: str | None = None
    refusal: str | None = None


class _Player(FilePlayer):
    """Keeps the pace of the clock that made the file, or else the files would slide apart by their drift."""

    def __init__(self, orders: Orders, start_s: float) -> None:
        super().__init__(orders.file, loop=orders.loop, node=orders.name)
        self._start_s, self._pace = start_s, 1 + orders.drift_ppm / 1e6

    def skip_the_past(self) -> None:
        self._skip_to(self._due())

    def read(self) -> list[Chunk]:
        return [replace(own, at_s=self._start_s + (own.at_s - self._start_s) / self._pace) for own in super().read()]

    def _due(self) -> int:
        return int(min(math.floor((time.monotonic() - self._start_s) * self._file.rate * self._pace) + 1, self._stop))


class _Node:
    """It is also its driver's `Feed`."""

    def __init__(self, orders: Orders) -> None:
        self._orders, self._stop, self._dice = orders, threading.Event(), random.Random()
        self._player = None if orders.start_s is None else _Player(orders, orders.start_s)
        self._is_late = self._player is not None
        reach = Reach(Address(THIS_MACHINE, orders.port), THIS_MACHINE, ring_port=0)
        self._driver = NodeDriver(orders.name, load_key(orders.key), self, reach, self._tell, self._spoil)

    def run(self) -> None:
        threading.Thread(target=self._obey, daemon=True).start()
        with closing(self._driver):
            warm_up()
            if self._player:
                self._player.skip_the_past()  # most of it now, since in a long file that would hold up the pulses
            threading.Thread(target=self._keep_reporting, daemon=True).start()
            try:
                self._driver.run(self._stop)
            except InputError as error:
                self._report(refusal=str(error))

    def source(self, part: NodeSpec, muted: bool) -> Source | None:
        if self._player and self._is_late:
            self._player.skip_the_past()
            self._is_late = False
        if self._player is None and self._orders.start_s is not None:
            self._player = _Player(self._orders, self._orders.start_s)
            if self._orders.start_s < time.monotonic() - _LONG_AGO_S:  # a loudspeaker's file may begin long before
                self._player.skip_the_past()
        return self._player

    def close(self) -> None:
        if self._player:
            self._player.close()

    def _spoil(self, message: Record, outgoing: bool) -> float | None:
        link = self._orders.link
        if link.is_cut:
            return None
        if not outgoing and isinstance(message, Token | Knock):  # its sender has spoiled it already
            return 0.0
        return link.transit_s(len(encode(message, compact=True)) if link.loss else 0, self._dice)

    def _obey(self) -> None:
        while orders := _next_orders():
            self._orders = orders
        self._stop.set()
        time.sleep(_LAST_WORDS_S)
        os._exit(0)  # the main thread is compiling, or stuck

    def _tell(self, text: str) -> None:
        if text.startswith("Warning") and not text.startswith(AUDIO_WARNING):  # the coordinator tells of the rest
            self._report(warning=text)

    def _keep_reporting(self) -> None:
        while not self._stop.is_set():
            self._report()
            self._stop.wait(_REPORT_S)

    def _report(self, warning: str | None = None, refusal: str | None = None) -> None:
        traffic = self._driver.traffic
        report = Report(
            at_s=time.monotonic(),
            cpu_s=time.process_time(),
            bytes=traffic.sent + traffic.received,
            warning=warning,
            refusal=refusal,
        )
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), f"{report.model_dump_json()}\n".encode())


def _next_orders() -> Orders | None:
    # Past stdin's buffer: Python aborts at exit if a waiting thread holds that buffer's lock.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        line = pipe.readline()
    return Orders.model_validate_json(line) if line.endswith(b"\n") else None


if __name__ == "__main__" and (first := _next_orders()):
    _Node(first).run()
    os._exit(0)  # the waiting threads still hold the resamplers, which would be reported as leaks

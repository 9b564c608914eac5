"""A sound card's input, as a source that outlives stalls, replugs and its sound server."""

from typing import Any

import numpy as np

from roomears.common.errors import InputError
from roomears.runtime.capture.keeper import Keeper
from roomears.runtime.capture.pace import Pace, RateMeter
from roomears.runtime.capture.source import BACKLOG_S, Chunk


class Device:
    """Gives the device's own channels at its own rate. While it is absent or broken there is a `fault`,
    and also if it runs at another rate than it states.

    `least_channels` is how many to ask of an ALSA plug-in that takes any number and does not tell what is behind it.
    """

    def __init__(self, name: str, least_channels: int | None = None) -> None:
        if not name.strip():
            raise InputError("the device's name is empty. Name one of those that `roomears devices` lists.")
        self.lost_s = 0.0
        self.ended = False
        self._keeper = Keeper(
            f"the input {name!r}", do="record", name=name, least_channels=least_channels, backlog_s=BACKLOG_S
        )
        self._format: dict[str, Any] = {}
        self._pace: Pace | None = None
        self._next_serial = 0
        self._heard_s: float | None = None

    @property
    def fault(self) -> str | None:
        if self._keeper.fault or not self._format or self._meter.rate == self._format["rate"]:
            return self._keeper.fault
        return (
            f"its device states a sample rate of {self._format['rate']} Hz but runs at {self._meter.rate} Hz, and is "
            "read at that rate. Set the true rate in its driver or its sound server"
        )

    def read(self) -> list[Chunk]:
        chunks = []
        for kind, *fields in self._keeper.poll():
            if kind == "opened":
                self._format, self._pace = fields[0], None
                self._meter = RateMeter(self._format["rate"])
            elif kind == "block":
                chunks += self._take(*fields)
        for chunk in chunks:
            self._count_loss(chunk)
        return chunks

    def close(self) -> None:
        self._keeper.close()
        self.ended = True

    def _take(self, serial: int, arrived_s: float, overflowed: bool, samples: bytes) -> list[Chunk]:
        order = self._format["order"]
        audio = np.frombuffer(samples, np.float32).reshape(-1, len(order)).T[order]
        if is_broken := overflowed or serial != self._next_serial:  # what was lost must not pass for a lower rate
            self._meter = RateMeter(self._meter.rate)
        if self._meter.take(audio.shape[1], arrived_s) or is_broken or self._pace is None:
            self._pace = Pace(float(self._meter.rate))
        self._next_serial = serial + 1
        return self._pace.take(audio, arrived_s)

    def _count_loss(self, chunk: Chunk) -> None:
        if not chunk.follows and self._heard_s is not None:
            self.lost_s += max(chunk.at_s - chunk.audio.shape[1] / chunk.rate - self._heard_s, 0)
        self._heard_s = chunk.at_s

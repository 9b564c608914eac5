"""Takes a glimpse of the room ten times a second, just behind the fast path."""

import numpy as np

from roomears.common.membership import Wiring, spaced
from roomears.common.rig import Rig
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.glimpser import LEAD, MOST_MICS, Glimpser
from roomears.coordinator.live.events import Event, Overheard
from roomears.coordinator.live.reel import Channels, Reel, read_all, rows_of
from roomears.coordinator.live.renderer import Piece
from roomears.dsp.units import RATE, Flags, Floats

_SPAN = 1536
_MOST_BEHIND = RATE


class Lookout:
    def __init__(self) -> None:
        self._start = 0
        self._pieces: list[tuple[int, Piece]] = []
        self._setting: tuple[Rig, Channels] | None = None

    def look(self, rig: Rig, reels: dict[str, Reel], reached: int, pieces: dict[int, Piece], zero: int) -> list[Event]:
        """`pieces` are the talkers' newest, up to the sample `reached`."""
        self._start = max(self._start, reached - _MOST_BEHIND)
        self._pieces = [
            (talker, own) for talker, own in (*self._pieces, *pieces.items()) if own.stop > self._start - LEAD
        ]
        events: list[Event] = []
        while reels and self._start + _SPAN <= reached:
            start, self._start = self._start, self._start + _SPAN
            self._set_up(rig, {name: spaced(reel.mics, MOST_MICS) for name, reel in reels.items()})
            audio = np.nan_to_num(read_all(reels, self._channels, start - LEAD, self._start), copy=False)
            firsts = {name: audio[row, LEAD:] for name, row in self._first_rows.items()}
            events.append(Overheard((start - zero) / RATE, firsts))
            if self._rows and (
                glimpse := self._glimpser.take(start - zero, audio[: self._rows], *self._tracks(start - LEAD))
            ):
                events.append(glimpse)
        return events

    def _set_up(self, rig: Rig, channels: Channels) -> None:
        if (rig, channels) == self._setting:
            return
        self._setting = rig, channels
        layouts = Geometry(rig, {name: Wiring.model_construct(live=mics) for name, mics in channels.items()}).mics
        self._glimpser = Glimpser({(name, channels[name]): mics for name, mics in layouts.items()})
        self._channels = dict(self._glimpser.arrays) | {
            name: own[:1] for name, own in channels.items() if name not in layouts
        }
        self._rows = sum(len(mics) for mics in layouts.values())
        self._first_rows = {name: rows_of(self._channels).index((name, own[0])) for name, own in channels.items()}

    def _tracks(self, start: int) -> tuple[list[int], Floats, Flags]:
        labels = sorted({talker for talker, _ in self._pieces})
        tracks, speaking = (np.zeros((len(labels), LEAD + _SPAN), kind) for kind in (np.float32, bool))
        for talker, piece in self._pieces:
            if (first := max(piece.start, start)) < (last := min(piece.stop, start + LEAD + _SPAN)):
                at, into = (
                    np.arange(first, last) - piece.start,
                    (labels.index(talker), slice(first - start, last - start)),
                )
                tracks[into], speaking[into] = (
                    piece.audio[at],
                    piece.speaking[at * len(piece.speaking) // len(piece.audio)],
                )
        return labels, tracks, speaking

"""Takes a glimpse of the room ten times a second, just behind the fast path, and gathers windows for soundings."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from roomears.common.membership import Wiring, spaced
from roomears.common.rig import Rig
from roomears.common.states import REST, Array, Glimpse, total
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.glimpser import LEAD, MOST_MICS, Glimpser
from roomears.coordinator.live.events import Event, Overheard
from roomears.coordinator.live.reel import Reel, read_all
from roomears.coordinator.live.renderer import Piece
from roomears.dsp.units import RATE, Flags, Floats

_SPAN = 1536
_MOST_BEHIND = RATE
_WINDOW, _ENOUGH_SPEECH = 64, 12  # spans


@dataclass
class Window:
    """Some seconds in which the same takes of the same microphones ran on, span by span."""

    arrays: list[Array]
    serials: dict[str, int]
    audio: list[Floats] = field(default_factory=list)
    tracks: list[dict[int, Floats]] = field(default_factory=list)
    glimpses: list[Glimpse] = field(default_factory=list)

    def talkers(self) -> list[int]:
        """Those who spoke enough to be placed."""
        spans = Counter(label for glimpse in self.glimpses for label in glimpse.labels if label != REST)
        return [label for label, count in spans.items() if count >= _ENOUGH_SPEECH]

    def joined(self) -> tuple[Glimpse, list[int], Floats, dict[Array, Floats]]:
        """As `Mapper.hear` takes it. The other tracks are there only to say which cells are not those talkers'."""
        labels, silence, talkers = sorted(set().union(*self.tracks)), np.zeros(_SPAN, np.float32), self.talkers()
        tracks = np.array([np.concatenate([own.get(label, silence) for own in self.tracks]) for label in labels])
        rows = np.split(np.hstack(self.audio), np.cumsum([len(mics) for _, mics in self.arrays])[:-1])
        labels = [label if label in talkers else REST for label in labels]
        return total(self.glimpses), labels, tracks, dict(zip(self.arrays, rows, strict=True))


class Lookout:
    """`window` is the last whole one in which somebody spoke, until the caller takes it."""

    def __init__(self) -> None:
        self.window: Window | None = None
        self._start = 0
        self._pieces: list[tuple[int, Piece]] = []
        self._setting: object = None

    def look(self, rig: Rig, reels: dict[str, Reel], reached: int, pieces: dict[int, Piece], zero: int) -> list[Event]:
        """`pieces` are the talkers' newest, up to the sample `reached`."""
        self._start = max(self._start, reached - _MOST_BEHIND)
        self._pieces = [own for own in (*self._pieces, *pieces.items()) if own[1].stop > self._start - LEAD]
        events: list[Event] = []
        while reels and self._start + _SPAN <= reached:
            start, self._start = self._start, self._start + _SPAN
            self._set_up(rig, reels)
            audio = np.nan_to_num(read_all(reels, self._channels, start - LEAD, self._start), copy=False)
            labels, tracks, speaking = self._tracks(start - LEAD)
            glimpse = (
                self._glimpser.take(start - zero, audio[: self._rows], labels, tracks, speaking) if self._rows else None
            )
            events.append(Overheard((start - zero) / RATE, {name: audio[row, LEAD:] for name, row in self._firsts}))
            events += [glimpse] if glimpse else []
            self._gather(audio[:, LEAD:], dict(zip(labels, tracks[:, LEAD:], strict=True)), glimpse)
        return events

    def _set_up(self, rig: Rig, reels: dict[str, Reel]) -> None:
        channels = {name: spaced(reel.mics, MOST_MICS) for name, reel in reels.items()}
        serials = {name: reel.serial for name, reel in reels.items()}
        if (rig, channels, serials) == self._setting:
            return
        self._setting = rig, channels, serials
        layouts = Geometry(rig, {name: Wiring.model_construct(live=mics) for name, mics in channels.items()}).mics
        self._glimpser = Glimpser({(name, channels[name]): mics for name, mics in layouts.items()})
        self._rows = sum(len(mics) for mics in layouts.values())
        self._channels = dict(self._glimpser.arrays) | {
            name: channels[name][:1] for name in reels if name not in layouts
        }
        sizes = [len(mics) for mics in self._channels.values()]
        self._firsts = list(zip(self._channels, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))
        self._gathered = Window(list(self._channels.items()), serials)

    def _gather(self, audio: Floats, tracks: dict[int, Floats], glimpse: Glimpse | None) -> None:
        window = self._gathered
        if not (window.audio or glimpse):
            return
        window.audio.append(audio)
        window.tracks.append(tracks)
        window.glimpses += [glimpse] if glimpse else []
        if len(window.audio) == _WINDOW:
            self.window, self._gathered = window if window.talkers() else None, Window(window.arrays, window.serials)

    def _tracks(self, start: int) -> tuple[list[int], Floats, Flags]:
        labels = sorted({talker for talker, _ in self._pieces})
        tracks, speaking = (np.zeros((len(labels), LEAD + _SPAN), kind) for kind in (np.float32, bool))
        for talker, piece in self._pieces:
            if (first := max(piece.start, start)) < (last := min(piece.stop, start + LEAD + _SPAN)):
                at = np.arange(first, last) - piece.start
                into = labels.index(talker), slice(first - start, last - start)
                tracks[into] = piece.audio[at]
                speaking[into] = piece.speaking[at * len(piece.speaking) // len(piece.audio)]
        return labels, tracks, speaking

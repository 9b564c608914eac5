"""Joins the blocks' voices into whole tracks, turns and positions."""

import math
import os

import numpy as np

from roomears.common.result import FloorMap, Microphone, Talker
from roomears.common.soundings import Sounding
from roomears.common.states import REST, States
from roomears.common.track import Track
from roomears.coordinator import arrivals
from roomears.coordinator.bearings import azimuth_fits, bearings_deg
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.glimpse_book import GlimpseBook
from roomears.coordinator.layout.mapper import ROUGH, Mapper
from roomears.coordinator.layout.solution import Fix, Stance
from roomears.coordinator.locator import Locator, likelihood
from roomears.coordinator.roster import Roster, Seat
from roomears.coordinator.schedule import Block
from roomears.coordinator.voices import Voices
from roomears.dsp import activity
from roomears.dsp.compiled import each
from roomears.dsp.stft import SHORT
from roomears.dsp.units import RATE, Flags, Floats

_ROUND_SPEECH = RATE // 4  # kept before the first word and after the last
_PEAK = 0.98


class Scribe:
    """Counts samples on the first node's clock. `zero` and `end` grow past its recording only to keep speech.

    After `finish`, `stances` has the nodes' poses as the sound refines them.
    """

    def __init__(
        self,
        geometry: Geometry,
        mapper: Mapper,
        levels: dict[str, list[float]],
        end: int,
        most: int,
        spool: os.PathLike[str] | str | None,
    ) -> None:
        self.zero, self.end = 0, end
        self._geometry, self._locator, self._spool = geometry, Locator(geometry), spool
        self._node_of_mic = np.array([name for name, own in levels.items() for _ in own])
        self._levels = np.concatenate(list(levels.values()))
        self._roster, self._glimpses = Roster(len(self._levels), most), GlimpseBook(geometry, mapper, spool)
        self._microphone, self._mapper = Track(spool), mapper
        self.stances: dict[str, Stance] = {}

    def add(self, block: Block, audio: dict[str, Floats], voices: Voices | None) -> None:
        if voices:
            self._add_voices(block, audio, voices)
        else:
            nobody = np.zeros((0, block.stop - block.start), np.float32)
            self._glimpses.add(block, audio, [], nobody, nobody > 0)
        if (name := self._node_of_mic[0]) in audio:
            self._microphone.add(block.start - self.zero, audio[name][0] * block.window() * self._levels[0])

    def _add_voices(self, block: Block, audio: dict[str, Floats], voices: Voices) -> None:
        heard = arrivals.of_tracks(voices.rough, audio, self._locator)
        groups = arrivals.gathered(heard) if voices.counted else [[voice] for voice in range(len(heard))]
        leaders, talker_of_voice = [group[0] for group in groups], np.zeros(len(heard), int)
        for talker, (leader, *others) in enumerate(groups):
            talker_of_voice[groups[talker]] = talker
            for voice in others:
                heard[leader].add(heard[voice])
        mics = np.flatnonzero(np.isin(self._node_of_mic, block.nodes))
        seats = self._roster.seat(voices, leaders, [heard[leader] for leader in leaders], mics)
        row_of_mic = {mic: row for row, mic in enumerate(mics.tolist())}
        rows = np.array([row_of_mic.get(seat.mic, voices.nearest[at]) for seat, at in zip(seats, leaders, strict=True)])
        tracks = voices.tracks(talker_of_voice, rows)
        speaking = activity.speaking(tracks)
        self._glimpses.add(block, audio, [seat.number for seat in seats], tracks, speaking)
        self._write(block, seats, tracks, speaking, self._levels[mics[rows]])

    def _write(self, block: Block, seats: list[Seat], tracks: Floats, speaking: Flags, levels: Floats) -> None:
        window = block.window()
        speaking &= window[np.minimum(np.arange(speaking.shape[1]) * SHORT.hop, len(window) - 1)] >= 0.5
        stretches = [activity.runs(own, block.start / RATE) for own in speaking]
        self._make_room(block, [turn for own in stretches for turn in activity.turns(own)])
        used = np.flatnonzero(window)
        for seat, track, level, own in zip(seats, tracks, levels, stretches, strict=True):
            seat.stretches += own
            if seat.track or activity.turns(own):
                seat.track = seat.track or Track(self._spool)
                seat.track.add(block.start + used[0] - self.zero, (track * window * level)[used[0] : used[-1] + 1])

    def finish(self) -> tuple[list[Talker], FloorMap | None, dict[str, Floats]]:
        """The talkers in the order in which they first spoke, the floor map, and the nodes' bearing maps."""
        seats = self._speakers()
        heard = [seat.arrivals.states for seat in seats]
        positions, floor_map = self._locator.positions(heard)
        rough = {seat.number: at for seat, at in zip(seats, positions, strict=True) if at is not None}
        fixes, self.stances = self._mapper.locate(self._mapper.ledger.main_places(), rough)
        fixes = {number: Fix(at, ROUGH) for number, at in rough.items()} | fixes
        positions = [fixes[seat.number].point if seat.number in fixes else None for seat in seats]
        bearing_fits = each(lambda at: azimuth_fits(self._geometry, heard[at], positions[at]), range(len(seats)))
        talkers = [
            Talker(
                id=number + 1,
                track=self._whole(seat.track or Track(self._spool)),
                position=None if position is None else tuple(position.round(3).tolist()),
                bearings_deg=bearings_deg(self._geometry, fits, position),
                segments=self._turns(seat),
                uncertainty=None if position is None else fixes[seat.number].region,
            )
            for number, (seat, position, fits) in enumerate(zip(seats, positions, bearing_fits, strict=True))
        ]
        by_node = {name: [own[name] for own in bearing_fits if name in own] for name in self._locator.apertures}
        return talkers, floor_map, {name: likelihood(own) for name, own in by_node.items() if own}

    def states(self) -> States | None:
        return self._glimpses.finish(self._ids(), self.zero / RATE)

    def soundings(self) -> list[Sounding]:
        ids = self._ids()
        return [own.model_copy(update={"talker": ids.get(own.talker, REST)}) for own in self._mapper.ledger.soundings()]

    def microphone(self) -> Microphone:
        return Microphone(str(self._node_of_mic[0]), self._whole(self._microphone))

    def _ids(self) -> dict[int, int]:
        return {seat.number: at for at, seat in enumerate(self._speakers(), 1)}

    def _speakers(self) -> list[Seat]:
        return sorted((seat for seat in self._roster.seats if self._turns(seat)), key=self._turns)

    def _make_room(self, block: Block, turns: list[tuple[float, float]]) -> None:
        if not turns:
            return
        first, last = math.floor(min(turns)[0] * RATE), math.ceil(max(end for _, end in turns) * RATE)
        if first < 0 and not any(seat.track for seat in self._roster.seats):
            self.zero = min(max(first - _ROUND_SPEECH, block.start), 0)
        if last > self.end:
            self.end = max(min(last + _ROUND_SPEECH, block.stop), self.end)

    def _turns(self, seat: Seat) -> list[tuple[float, float]]:
        zero_s, length_s = self.zero / RATE, (self.end - self.zero) / RATE
        turns = np.clip(np.array(activity.turns(seat.stretches)) - zero_s, 0, length_s).round(3).tolist()
        return [(start, end) for start, end in turns if end > start]

    def _whole(self, track: Track) -> Track:
        track.length = self.end - self.zero
        track.gain = _PEAK / max(track.peak, _PEAK)
        return track

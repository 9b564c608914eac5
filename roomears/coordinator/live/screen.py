"""Keeps loudspeakers out of the live talkers.

A canceller takes a moment to learn, and may leave enough to be seated like a talker. Such a seat keeps its beam, which
takes it out of the others' tracks, but nobody is told of it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from roomears.common.messages import RUN_UP
from roomears.coordinator.live.echoes import Echoes
from roomears.coordinator.live.filters import Recipe
from roomears.coordinator.live.learning.memory import Memory
from roomears.coordinator.live.reel import Channels, Part, Reel, read_all
from roomears.coordinator.live.renderer import Piece, Renderer
from roomears.coordinator.live.tracking.finder import Finder
from roomears.coordinator.live.tracking.onsets import Onsets
from roomears.coordinator.live.tracking.tracker import Tracker, Voice
from roomears.dsp import playback
from roomears.dsp.units import RATE, Flags, Floats

_SPAN_S, _LEAST_S = 3.0, 1.0
_SURE, _SETTLED = 1.0, 8.0  # votes
_HEARD = 0.01  # the echo's power over the rest's
_FADE = 0.97
_STEPS_TO_PLACE, _AT_ECHO_M = 12, 0.9
_LENIENCE_BESIDE, _LENIENCE_IN_DOUBT = 0.6, 0.4


@dataclass(frozen=True)
class Loudspeakers:
    """The references' reels; those that are `playing`, and the `loopbacks` among them; and whether any is cut off."""

    reels: dict[str, Reel]
    playing: list[str]
    loopbacks: list[str]
    is_missing: bool


@dataclass(frozen=True)
class Without:
    """A recipe that gives only some of its talkers."""

    whole: Recipe
    ids: list[int]

    @property
    def channels(self) -> Channels:
        return self.whole.channels

    @property
    def loud(self) -> Floats:
        return self.whole.loud[self._rows]

    def apply(self, spectra: Floats, heard: Flags, echoes: Echoes) -> Floats:
        echoes.ids = self.whole.ids
        tracks = self.whole.apply(spectra, heard, echoes)
        echoes.ids = self.ids
        return np.take(tracks, self._rows, axis=1)

    @property
    def _rows(self) -> list[int]:
        return [self.whole.ids.index(talker) for talker in self.ids]


@dataclass
class _Case:
    """`votes` are positive for a talker."""

    voice: Voice
    votes: float = 0.0
    is_shown: bool = False
    was_settled: bool = False  # then the track has real speech, and is not taken back
    judged_s: float = -math.inf


class Screen:
    """One who is new while something plays is held back for a step or two. Their first piece reaches back that far."""

    def __init__(self, finder: Finder, tracker: Tracker) -> None:
        self._echo_steps = 0  # in which an echo was heard
        self._finder, self._tracker = finder, tracker
        self._cases: dict[int, _Case] = {}
        self._onsets = Onsets()  # of the echo

    @property
    def has_heard_echo(self) -> bool:
        return self._echo_steps > 0

    @property
    def hidden(self) -> set[int]:
        return {talker for talker, case in self._cases.items() if not case.is_shown}

    def shown(self, recipe: Recipe | None) -> Recipe | None:
        if recipe is None or not self.hidden & set(recipe.ids):
            return recipe
        return Without(recipe, ids) if (ids := [own for own in recipe.ids if own not in self.hidden]) else None

    def review(self, memory: Memory, reels: dict[str, Reel], recipe: Recipe | None, heard: Loudspeakers) -> None:
        """Those who were shown by mistake go into the tracker's `mistakes`."""
        is_quiet = not (heard.playing or heard.is_missing)
        self._cases = {
            talker: case
            if (case := self._cases.get(talker)) and case.voice is voice
            else _Case(voice, _SETTLED * is_quiet, is_quiet)
            for talker, voice in self._tracker.voices.items()
        }
        if heard.playing:
            self._place_echo(memory, reels)
        echo = self._finder.sight([self._onsets])[0] if self._onsets.states and not is_quiet else None
        self._tracker.echo = echo if echo and echo.sureness >= 1 else None
        if recipe and (
            due := [own for own in self._cases.values() if own.voice.id in recipe.ids and self._is_due(own, heard)]
        ):
            frames = min(round(_SPAN_S * RATE / memory.stft.hop), memory.stop - memory.start)
            recent = memory.spectra[:, :, -frames:], memory.real[:, -frames:]
            pieces = Renderer(memory.stft).render(recipe, memory.stop - frames, *recent)
            for case in due:
                self._count(case, self._vote(case, pieces[case.voice.id], reels, memory, heard))
        self._tracker.loudspeakers = {talker for talker, case in self._cases.items() if case.votes <= -_SURE}

    def _is_due(self, case: _Case, heard: Loudspeakers) -> bool:
        """A settled talker is judged again only if their seat has gone over to the loudspeaker."""
        if case.voice.heard_s <= case.judged_s and abs(case.votes) >= _SURE:
            return False
        return case.votes < _SETTLED or (
            bool(heard.playing) and not heard.is_missing and self._is_beside_echo(case.voice)
        )

    def _count(self, case: _Case, vote: float) -> None:
        case.was_settled |= case.votes >= _SETTLED
        case.votes, case.judged_s = min(max(case.votes + vote, -_SETTLED / 2), _SETTLED), case.voice.heard_s
        if case.is_shown and case.votes <= -_SURE and not case.was_settled:
            self._tracker.mistakes.append(case.voice.id)
        case.is_shown = case.votes >= _SURE or (case.is_shown and case.votes > -_SURE)

    def _vote(self, case: _Case, piece: Piece, reels: dict[str, Reel], memory: Memory, heard: Loudspeakers) -> float:
        is_beside = self._is_beside_echo(case.voice)
        if is_beside and (heard.is_missing or (heard.playing and self._is_at_echo(case.voice))):
            return -2.0
        if not heard.playing:
            return 1.0
        spoken = np.flatnonzero(piece.speaking)
        piece = piece.part(piece.start + int(spoken[0]) * memory.stft.hop if len(spoken) else piece.stop, piece.stop)
        if len(piece.audio) < _LEAST_S * RATE:
            return 0.0
        audio, echoes = (_read(reels, memory.channels, piece.start, piece.stop, part) for part in ("audio", "echo"))
        channels = {name: heard.reels[name].mics for name in heard.playing}
        reference = _read(heard.reels, channels, piece.start - RUN_UP, piece.stop, "audio")
        nearest = np.argmax(np.square(audio @ piece.audio) / (np.square(audio).sum(axis=1) + 1e-30))
        is_played = partial(playback.are_played, piece.audio[None], echoes[nearest, None], reference)
        if is_played(_LENIENCE_BESIDE if is_beside else 1.0)[0]:
            return -3.0 if is_beside else -1.0
        if (is_beside or self._tracker.echo is None) and is_played(_LENIENCE_IN_DOUBT)[0]:
            # A young beam on a loudspeaker follows it no better than a talker's that it leaks into. Only place tells.
            return 0.25 * (not is_beside or case.voice.heard_s > case.judged_s)
        if self._tracker.echo is None and 0 < self._echo_steps <= _STEPS_TO_PLACE:
            return 0.25  # what is left of an echo may not follow it at all, and its place will soon be known
        return 0.5 if is_beside else 1.0

    def _place_echo(self, memory: Memory, reels: dict[str, Reel]) -> None:
        stop = memory.stop * memory.stft.hop
        audio, echo = (_read(reels, memory.channels, stop - RATE // 2, stop, part) for part in ("audio", "echo"))
        if echo.var() > _HEARD * audio.var():
            self._echo_steps += 1
            # The estimate also holds a little of the talkers, so it only says which cells to look at.
            by_array = dict(zip(memory.channels.items(), memory.by_node(audio + echo), strict=True))
            mic = (echo.var(axis=1) / (audio.var(axis=1) + 1e-30)).argmax()
            sighting = self._finder.sight_tracks(np.array([echo[mic], audio[mic]]), by_array)[0]
            self._onsets = self._onsets.faded(_FADE) + sighting.onsets

    def _is_at_echo(self, voice: Voice) -> bool:
        """A direction alone may well be a talker's too, and so may a place that is only in line with the echo's."""
        own, echo = voice.told.position, self._tracker.echo.place if self._tracker.echo else None
        return own is not None and echo is not None and math.dist(own[:2], echo[:2]) < _AT_ECHO_M

    def _is_beside_echo(self, voice: Voice) -> bool:
        return self._tracker.is_beside_echo(voice.seat, voice.onsets)


def _read(reels: dict[str, Reel], channels: Channels, start: int, stop: int, part: Part) -> Floats:
    return np.nan_to_num(
        read_all({name: replace(own, part=part) for name, own in reels.items()}, channels, start, stop)
    )

"""The slow path of the two-stage method: from the last few seconds of one pair to talkers and their filters."""

import math

import numpy as np

from roomears.bss import demixing, two_stage
from roomears.common.states import Array
from roomears.coordinator.live.learning.memory import Memory
from roomears.coordinator.live.pacer import Round
from roomears.coordinator.live.reel import Reel, rows_of
from roomears.coordinator.live.stereo.demixing import Demixing
from roomears.coordinator.live.stereo.seats import Seats
from roomears.coordinator.live.tracking.finder import Finder
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.coordinator.options import Options
from roomears.coordinator.voices import Filtered
from roomears.dsp import count
from roomears.dsp.activity import speech_power
from roomears.dsp.tiles import analyse, tile
from roomears.dsp.units import RATE, Complexes, Floats, Integers

_BLOCK, _SHORTEST = 3 * RATE, 3 * RATE // 4
_LATELY = RATE
_FIRST_FRAME = 2048
_LOUD_FADE = 0.95


class Stager:
    """It stands in for the `Learner`, and uses the first two microphones of the first node that has two."""

    def __init__(self, memory: Memory, finder: Finder, tracker: Tracker, options: Options) -> None:
        self.sounded_s = self.stock_s = self.moved_s = -math.inf
        self._memory, self._finder, self._options = memory, finder, options
        self._seats = Seats(tracker)
        self._loud: dict[int, float] = {}
        self._recipe: Demixing | None = None

    def rewire(self, old_rows: Integers) -> None:
        self._recipe = None

    def before_reading(self, stop: int) -> None:
        """Each block stands alone, so no frame needs summing up."""

    def recipe(self) -> Demixing | None:
        return self._recipe

    def step(self, reels: dict[str, Reel], rounds: list[Round], frames: int) -> bool:
        """Returns whether the filters have changed."""
        memory = self._memory
        if not (pair := next(((name, mics[:2]) for name, mics in memory.channels.items() if len(mics) > 1), None)):
            return False
        reel, stop = reels[pair[0]], (memory.stop - 1) * memory.stft.hop + memory.stft.frame
        if (length := min(stop - reel.span[0], _BLOCK)) < _SHORTEST:
            return False
        audio = np.nan_to_num(reel.read(pair[1], stop - length, stop))
        if count.is_steady(audio[:1, -_LATELY:]):
            return False
        self.sounded_s, self.moved_s = memory.stop_s, memory.stop_s - _BLOCK / RATE
        return self._learn(pair, audio)

    def _learn(self, pair: Array, audio: Floats) -> bool:
        frame, solver = self._memory.stft.frame, self._options.solver
        block = two_stage.learn(
            audio,
            self._finder.locator((pair,)).geometry.mics.get(pair[0]),
            frames=(min(_FIRST_FRAME, frame), frame),
            solver=solver.load() if solver else None,
        )
        matrices = block.demixing
        tracks = demixing.filtered(demixing.filters(matrices), audio)
        talkers, strangers = self._seats.identify(
            block.tdoas_s,
            self._finder.sight_tracks(tracks, {pair: audio}),
            lambda: len(Filtered(audio, tracks, None, 2, False).nearest) == 2,
            self._memory.stop_s,
        )
        if not talkers:
            return False
        ids = sorted(talkers)
        kept = [talkers[talker] for talker in ids] + strangers
        if len(kept) == 1:  # no filter gives a lone voice as faithfully as the microphone does
            matrices, tracks, kept = np.broadcast_to(np.eye(2, dtype=np.complex64), matrices.shape), audio, [0]
        self._recipe = self._demixing(pair, ids, matrices[:, kept], tracks[kept])
        return True

    def _demixing(self, pair: Array, ids: list[int], matrices: Complexes, tracks: Floats) -> Demixing:
        memory = self._memory
        louds = np.quantile(speech_power(analyse(memory.stft, tracks)), 0.95, axis=1)
        self._loud = {
            talker: max(float(louds[row]), _LOUD_FADE * self._loud.get(talker, 0)) for row, talker in enumerate(ids)
        }
        return Demixing(
            channels=memory.channels,
            ids=ids,
            loud=np.array(list(self._loud.values())),
            rows=[rows_of(memory.channels).index((pair[0], mic)) for mic in pair[1]],
            matrices=tile(matrices),
            binary=self._options.output == "mask",
        )

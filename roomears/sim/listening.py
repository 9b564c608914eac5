"""Which track is whose, and how clean it is. A long scene is judged in windows, but paired up once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from roomears.common.track import Track
from roomears.dsp.units import RATE, Floats, Integers
from roomears.sim.bsseval import correlate, sdr_and_sir_db
from roomears.sim.measures import colouring_db
from roomears.sim.scene import Scene, pieces

MAX_WINDOW_S = 120
MIN_SPEECH_S = 1.0
MAX_LAG = RATE // 20  # a clock's offset, found from sound, is uncertain by the sound's time of flight
TINY = 1e-30


@dataclass(frozen=True)
class Heard:
    """One talker's figures. `track` is an index; a talker with none keeps the figures of their best microphone."""

    track: int | None
    sdr_db: float
    sir_db: float
    sdr_gain_db: float
    sir_gain_db: float
    colouring_db: float | None
    id_changes: int


def listen(scene: Scene, tracks: Sequence[Track], delay_s: float = 0.0) -> list[Heard]:
    """The figures of each true talker. The scene starts `delay_s` into the tracks."""
    if not scene.scenario.talkers:
        return []
    edges = np.linspace(0, scene.scenario.length, math.ceil(scene.scenario.seconds / MAX_WINDOW_S) + 1).astype(int)
    windows = [_Window(scene, tracks, round(delay_s * RATE), *span) for span in pairwise(edges.tolist())]
    track_of = _pair_up(np.sum([window.likeness for window in windows], axis=0))
    return [_hear(talker, track_of.get(talker), windows) for talker in range(len(scene.scenario.talkers))]


def _pair_up(likeness: Floats) -> dict[int, int]:
    talkers, tracks = linear_sum_assignment(likeness, maximize=True)
    return dict(zip(talkers.tolist(), tracks.tolist(), strict=True))


def _hear(talker: int, track: int | None, windows: list["_Window"]) -> Heard:
    enough_s = min(MIN_SPEECH_S, max(window.spoken_s(talker) for window in windows))
    windows = [window for window in windows if window.spoken_s(talker) >= enough_s]
    weights = [window.spoken_s(talker) for window in windows]
    before = np.average([window.judge_best_mic(talker) for window in windows], 0, weights).tolist()
    if track is None:
        return Heard(None, before[0], before[1], 0.0, 0.0, None, 0)
    sdr, sir, colouring = np.average([window.judge_track(talker, track) for window in windows], 0, weights).tolist()
    changes = sum(a != b for a, b in pairwise(window.likeness[talker].argmax() for window in windows))
    return Heard(track, sdr, sir, sdr - before[0], sir - before[1], colouring, int(changes))


class _Window:
    """A stretch of the scene. `likeness` is (talker, track): the peak correlation over microphones and lags."""

    def __init__(self, scene: Scene, tracks: Sequence[Track], delay: int, start: int, stop: int) -> None:
        self._scene, self._tracks, self._delay, self._start, self._stop = scene, tracks, delay, start, stop
        self._talkers = range(len(scene.scenario.talkers))
        correlation, self._best_mics = self._compare()
        peaks = correlation.max(axis=3)
        self.likeness: Floats = peaks.max(axis=1)
        self._mics, self._lags = peaks.argmax(axis=1), correlation.argmax(axis=3) - MAX_LAG

    def spoken_s(self, talker: int) -> float:
        turns = self._scene.scenario.turns_of(self._scene.scenario.talkers[talker])
        return float(np.diff(np.clip(turns, self._start / RATE, self._stop / RATE)).sum())

    def judge_best_mic(self, talker: int) -> tuple[float, float]:
        mic = int(self._best_mics[talker])
        heard = np.concatenate([self._scene.mixture(*span)[mic].copy() for span in pieces(self._start, self._stop)])
        return sdr_and_sir_db(heard, self._references(mic), talker)

    def judge_track(self, talker: int, track: int) -> tuple[float, float, float]:
        mic = int(self._mics[talker, track])
        lag = int(self._lags[talker, mic, track])
        heard, references = self._read(track, self._start + lag, self._stop + lag), self._references(mic)
        return *sdr_and_sir_db(heard, references, talker), colouring_db(heard, references[talker])

    def _compare(self) -> tuple[Floats, Integers]:
        """Normalised |correlation|, (talker, mic, track, lag), and the microphone where each stands out most."""
        shape = len(self._talkers), len(self._scene.gains), len(self._tracks)
        correlation = np.zeros((*shape, 2 * MAX_LAG + 1), np.float32)
        own, rest, track_energy = np.zeros(shape[:2]), np.zeros(shape[:2]), np.zeros(shape[2])
        for start, stop in pieces(self._start, self._stop):
            mixture, tracks = self._scene.mixture(start, stop), self._read_all(start - MAX_LAG, stop + MAX_LAG)
            track_energy += _energy(tracks[:, MAX_LAG:-MAX_LAG])
            for talker in self._talkers:
                image = self._scene.image(talker, start, stop)
                own[talker] += _energy(image)
                rest[talker] += _energy(mixture - image)
                if image.any() and len(tracks):
                    correlation[talker] += correlate(image, tracks, MAX_LAG)
        norms = np.sqrt(own[..., None] * track_energy + TINY).astype(np.float32)
        return np.abs(correlation) / norms[..., None], (own / (rest + TINY)).argmax(axis=1)

    def _references(self, mic: int) -> Floats:
        """The loudspeakers' images come last: what is left of them is interference."""
        only, sources = slice(mic, mic + 1), range(len(self._scene.scenario.sources))
        return np.concatenate([self._scene.image(source, self._start, self._stop, only) for source in sources])

    def _read_all(self, start: int, stop: int) -> Floats:
        rows = [self._read(track, start, stop) for track in range(len(self._tracks))]
        return np.reshape(rows, (len(rows), stop - start))

    def _read(self, track: int, start: int, stop: int) -> Floats:
        """On the scene's timeline, with zeros where the track has no samples."""
        first, last = start + self._delay, stop + self._delay
        samples = self._tracks[track].read(max(first, 0), max(last, 0))
        before = min(max(-first, 0), stop - start)
        return np.pad(samples, (before, stop - start - before - len(samples)))


def _energy(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))

"""Impulse responses of a box, by pyroomacoustics' image method. Axes: (mic, tap)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import butter, sosfiltfilt

from roomears.common.measured_room import LEAD
from roomears.dsp.units import RATE, SOUND_SPEED, Floats
from roomears.sim.rooms import pra

SINC_STEPS = 20
MAX_ORDER = 150  # 4.5 million images
JITTER_M = 0.08  # without it, the images' perfect lattice makes echoes that sweep in pitch
DC_BLOCKER = butter(2, 10, "highpass", fs=RATE, output="sos")  # every image is positive, so their sum has an offset

Size = tuple[float, float, float]


def walls_for(size: Size, t60_s: float) -> tuple[float, int]:
    """The absorption that gives this T60, and the order of reflection that spans it."""
    if t60_s == 0:
        return 1.0, 0
    try:
        absorption, order = pra.inverse_sabine(t60_s, size, SOUND_SPEED)
    except ValueError:
        raise ValueError(f"no walls make so large a room as dry as t60_s = {t60_s:g}. Raise it, or use 0.") from None
    if order > MAX_ORDER:
        longest = t60_s * MAX_ORDER / (order + 1)
        raise ValueError(f"t60_s = {t60_s:g} needs too many reflections. The limit in this room is {longest:.2f} s.")
    return float(absorption), int(order)


@dataclass(frozen=True)
class Acoustics:
    """A room and its microphones, (mic, 3)."""

    size: Size
    t60_s: float
    mics: Floats

    def responses(self, source: Floats, seed: int, depth_db: float = 60, with_direct: bool = True) -> Floats:
        """From the source to each microphone. The faintest images, `depth_db` down all together, are left out."""
        images = _Images.of(source, self, seed)
        is_heard = images.are_loudest(np.divide(self.size, 2), depth_db) | images.is_direct
        chosen = is_heard & (with_direct | ~images.is_direct)
        return self._sum_arrivals(images.positions[:, chosen], images.strengths[chosen])

    def _sum_arrivals(self, positions: Floats, strengths: Floats) -> Floats:
        reach_m = np.linalg.norm(positions, axis=0).max(initial=0) + np.linalg.norm(self.size)
        taps = np.zeros((len(self.mics), int(reach_m / SOUND_SPEED * RATE) + 2 * LEAD + 3), np.float32)
        for row, mic in zip(taps, self.mics.astype(np.float32), strict=True):
            distances = np.linalg.norm(positions - mic[:, None], axis=0)
            times_s = distances / SOUND_SPEED + LEAD / RATE
            if len(times_s):  # on one thread, so that the sums come out the same on every run
                pra.libroom.rir_builder(row, times_s, strengths / distances, RATE, 2 * LEAD + 1, SINC_STEPS, 1)
        return np.asarray(sosfiltfilt(DC_BLOCKER, taps, padtype="constant"), np.float32)


@dataclass(frozen=True)
class _Images:
    positions: Floats  # (3, image)
    strengths: Floats
    is_direct: np.ndarray

    @classmethod
    def of(cls, source: Floats, acoustics: Acoustics, seed: int) -> Self:
        absorption, order = walls_for(acoustics.size, acoustics.t60_s)
        room = pra.ShoeBox(acoustics.size, fs=RATE, materials=pra.Material(absorption), max_order=order)
        # In a box all microphones see the same images, and pyroomacoustics' memory grows with each one.
        room.add_source(source).add_microphone(acoustics.mics[0]).image_source_model()
        found = room.sources[0]
        is_direct = found.orders == 0
        # pyroomacoustics' own jitter would move the source too, away from its true position.
        jitter = np.random.default_rng(seed).uniform(-JITTER_M, JITTER_M, found.images.shape) * ~is_direct
        return cls((found.images + jitter).astype(np.float32), found.damping[0].astype(np.float32), is_direct)

    def are_loudest(self, listener: Floats, depth_db: float) -> np.ndarray:
        energy = self.strengths**2 / np.maximum(((self.positions - listener[:, None]) ** 2).sum(axis=0), 1)
        rising = np.sort(energy)
        faint = np.searchsorted(rising.cumsum(), rising.sum() * 10 ** (-depth_db / 10))
        return np.asarray(energy >= rising[faint])

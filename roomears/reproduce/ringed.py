"""What the experiments of the thesis's chapters 5 and 6 share: a flat room, sources on a ring, and ICA's outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from roomears.bss import demixing, oracle, stft
from roomears.common.picture.style import FAINT
from roomears.dsp.units import Complexes, Floats, Integers
from roomears.reproduce.trials import responses

SIZE = (6.0, 6.0, 2.5)
CENTRE = np.array([3.1, 2.9, 1.2])
# The thesis's simulator sets the walls by the decay that results. Sabine's formula is far off in so dry a room, so
# these are the figures to give it for a measured T60 of so many milliseconds.
_SABINE_S = {50: 0.1105, 150: 0.176, 300: 0.278}


def ring(azimuths_deg: ArrayLike, distance_m: float = 1.0) -> Floats:
    turns = np.radians(np.asarray(azimuths_deg, float))
    return np.asarray(CENTRE + distance_m * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns]))


def three_azimuths_deg(seed: int) -> Floats:
    """One source at zero, and two at other multiples of ten degrees."""
    return np.append(10.0 * np.random.default_rng(seed).choice(np.arange(1, 36), 2, replace=False), 0)


def corner(spacing_m: float) -> Floats:
    """Three microphones in an L."""
    return np.asarray(CENTRE + spacing_m * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]]))


def room(t60_ms: int, mics: Floats, sources: Floats, seed: int) -> Floats:
    return responses(SIZE, _SABINE_S[t60_ms], mics, sources, seed)


def with_noise(audio: Floats, snr_db: float, seed: int) -> Floats:
    noise = np.random.default_rng(seed).standard_normal(audio.shape, np.float32)
    return np.asarray(audio + noise * audio.std() * np.float32(10 ** (-snr_db / 20)))


@dataclass(frozen=True)
class Unordered:
    """What a per-bin method found, and the order that it should be put in."""

    spectra: Complexes
    demixing: Complexes
    separated: Complexes
    mixing: Complexes
    hz: Floats
    true_order: Integers

    @classmethod
    def of(cls, audio: Floats, images: Floats, frame: int, method: Callable[[Complexes], Complexes]) -> Self:
        spectra = stft.forward(audio, frame)
        found = method(spectra)
        separated, mixing = demixing.apply(found, spectra), demixing.to_mixing(found)
        true = oracle.true_order(separated, mixing, [stft.forward(own, frame) for own in images])
        return cls(spectra, found, separated, mixing, stft.frequencies(frame), true)

    def errors(self, order: Integers) -> Floats:
        """(bin), in percent."""
        return 100 * oracle.permutation_errors(order, self.true_order)


def panels(columns: int, rows: int = 1, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(4.2 * columns, 7), height * rows), layout="constrained")
    each = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in each:
        axes.grid(color=FAINT)
        axes.set_axisbelow(True)
    return figure, each

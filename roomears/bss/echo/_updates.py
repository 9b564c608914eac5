"""The updates by name, and the settings that both cancellers share."""

from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from roomears.bss import checks
from roomears.bss.echo import semi_blind
from roomears.bss.echo._grid import Grid
from roomears.bss.echo._kalman import Kalman
from roomears.bss.echo._model import Frame, Learner, Start, delayed
from roomears.bss.echo._tape import Tape
from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS_IN_ALL
from roomears.dsp.stft import Stft
from roomears.dsp.units import Complexes, Floats

TAIL_S = 0.25
MAX_REFERENCES = 8
_MOST_WORK = 4.0 * 48_000  # references times tail times rate; the covariance then takes 270 MB
_LOUDEST = 2.0**32


class Printed:
    """One of the thesis's updates, on its frames of 256 ms. It knows nothing of drift or distortion."""

    patience_s, is_misfit = 15.0, False

    def __init__(self, start: Start, frames: int, iterations: int, is_nlms: bool = False) -> None:
        self.model, hop = start.model, round(0.064 * start.model.grid.rate)
        self._stft, self._frames, self._iterations, self._is_nlms = Stft(4 * hop, hop), frames, iterations, is_nlms
        self._state: Complexes | None = None
        self._last: int | None = None

    def learn(self, frame: Frame, mic: Tape, reference: Tape) -> None:
        stft, grid, references = self._stft, self.model.grid, len(reference)
        self._last = frame.end if self._last is None else self._last
        if abs(frame.end - self._last) < self._frames * stft.hop - grid.hop // 2:
            return
        length = (self._frames - 1) * stft.hop + stft.frame
        stop = frame.end if frame.end > self._last else frame.end - grid.frame + length
        both = np.vstack([mic.read(stop - length, stop), delayed(reference, self.model.delays, stop, length)[0]])
        spectra, self._last = stft.whole_frames(both), frame.end
        if self._is_nlms:
            paths = self._state = semi_blind.nlms(spectra, references, self._state)
        else:
            self._state = semi_blind.natural_gradient(spectra, references, self._state, iterations=self._iterations)
            paths = semi_blind.echo_paths(self._state, references)
        taps = np.roll(fft.irfft(paths.transpose(1, 2, 0)), grid.lead, axis=2)  # as (7.59), by what can be seen ahead
        self.model.set_taps(taps[..., : grid.taps])


UPDATES: dict[str, Callable[[Start], Learner]] = {
    "kalman": Kalman,
    "batch": partial(Printed, frames=16, iterations=5),
    "online": partial(Printed, frames=1, iterations=1),
    "nlms": partial(Printed, frames=4, iterations=1, is_nlms=True),
}


def settle(
    mics: int, references: int, rate: float, update: str, tail_s: float, hop_s: float
) -> tuple[Grid, Callable[[Start], Learner]]:
    checks.whole(mics, "The number of microphones", 1, MAX_MICS_IN_ALL)
    checks.whole(references, "The number of reference channels", 1, MAX_REFERENCES)
    if not isinstance(rate, Real) or not 8000 <= rate <= 384_000:
        raise InputError(f"The sample rate should be from 8000 to 384000 Hz (found {rate!r}).")
    if not isinstance(tail_s, Real) or not 0.05 <= tail_s <= 2:
        raise InputError(f"The echo's tail should be from 0.05 to 2 seconds long (found {tail_s!r}).")
    if references * tail_s * rate > _MOST_WORK:
        most = np.floor(100 * _MOST_WORK / references / rate) / 100
        raise InputError(
            f"With {references} references at {rate:g} Hz, the tail can be at most {most:g} s. Shorten it."
        )
    if not isinstance(update, str) or update not in UPDATES:
        raise InputError(f"There is no update called {update!r}. Choose from: {', '.join(UPDATES)}.")
    return Grid(rate, tail_s, hop_s), UPDATES[update]


def block(values: ArrayLike, name: str, **sizes: int) -> Floats:
    """Audio (channel, sample), which may have no samples, and for one channel may be flat."""
    found = np.asarray(values)
    found = found[None] if found.ndim == 1 else found
    if found.ndim == 2 and not found.shape[1] and len(found) == sizes.get("channel", len(found)):
        return found.astype(np.float32)
    audio = checks.audio(found, name, **sizes)
    if np.abs(audio).max() > _LOUDEST:
        raise InputError(f"{name} holds samples beyond {_LOUDEST:.0e}. Scale it to about -1 to 1.")
    return audio

"""The thesis's echo cancellers as section 7.5 runs and scores them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import fftconvolve

from roomears.bss.echo import semi_blind
from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Complexes, Floats
from roomears.reproduce.support.loudspeakers import Call, ratio_db


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of Table 7.3. NLMS stops learning at `frozen_s`, as a perfect detector would have it."""

    constrained: bool = True
    iterations: int = 5
    step: float = 0.1
    frame: int = 4096
    online: bool = False
    nlms: bool = False
    frozen_s: float = np.inf


def cancel(call: Call, recipe: Recipe, batch: int) -> tuple[Floats, Floats]:
    """The output (channel, sample), and the misalignment (batch,) in dB. A batch gets the filters of two before it."""
    mic, references, half = call.mic, len(call.reference), recipe.frame // 2
    stft = Stft(recipe.frame, recipe.frame // 4)
    both = np.pad(np.vstack([mic, call.reference]), ((0, 0), (recipe.frame, half)))
    output, state, misalignments = mic.copy(), None, []
    for start in range(0, mic.shape[1], batch):
        if start < recipe.frozen_s * RATE:
            state = _learn(stft.whole_frames(both[:, start + stft.hop : start + batch + recipe.frame]), state, recipe)
        assert state is not None
        paths = state if recipe.nlms else semi_blind.echo_paths(state, references)
        taps = np.roll(fft.irfft(paths.T), half, axis=2)  # (7.58) and (7.59)
        misalignments.append(_misalignment_db(call.paths, taps))
        if (later := start + 2 * batch) < mic.shape[1]:
            played = both[-references:, None, later + half + 1 : later + batch + 3 * half]
            output[:, later : later + batch] -= fftconvolve(played, taps, "valid", axes=2).sum(axis=0)
    return output, np.array(misalignments)


def _learn(spectra: Complexes, state: Complexes | None, recipe: Recipe) -> Complexes | None:
    if recipe.nlms:
        for at in range(0, spectra.shape[2], 4):
            state = semi_blind.nlms(spectra[..., at : at + 4], 2, state)
        return state
    for frames in np.split(spectra, spectra.shape[2], axis=2) if recipe.online else [spectra]:
        state = semi_blind.natural_gradient(
            frames, 2, state, iterations=recipe.iterations, step=recipe.step, constrained=recipe.constrained
        )
    return state


def _misalignment_db(true: Floats, taps: Floats) -> float:
    """(7.60), as a mean over the paths."""
    half = taps.shape[2] // 2
    error = np.pad(true, ((0, 0), (0, 0), (half, half)))
    error[..., : 2 * half] -= taps
    return float(np.mean([ratio_db(error[at], true[at]) for at in np.ndindex(true.shape[:2])]))

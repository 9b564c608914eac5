"""Natural-gradient ICA in one bin at a time, so that a bin can start from what the last one found.

Here the lanes (see `lanes`) are eight frames: *strips* are (bin, channel, eight frames, 16), or 8 wide if real.
Only W is kept. The step on H is H times a matrix near the identity, so W is divided by that matrix.
"""

from typing import Any, NamedTuple

import numpy as np

from roomears.dsp.algebra import TINY
from roomears.dsp.compiled import kernel, spread
from roomears.dsp.ica import relative_step
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, join, larger, mean, power, reals, sqrt
from roomears.dsp.tiles import COMPLEX, empty
from roomears.dsp.units import Complexes, Floats

MOST_GAIN = 1e6  # of a row of W, on inputs of unit power. An output that holds nothing would grow without end
_FLOOR = 3e-4  # -70 dB


class Rule(NamedTuple):
    iterations: int
    step: float
    is_scaled: bool

    def on_strips(self, frames: int) -> "Rule":
        """The zeros that fill the last strip thin out each mean over frames, so the step makes up for them."""
        return self._replace(step=self.step * (frames + -frames % WIDTH) / frames)


def strips(values: Complexes | Floats) -> Floats:
    """(bin, channel, frame) as strips, filled up with zeros."""
    parts = (values.real, values.imag) if np.iscomplexobj(values) else (values,)
    whole, rest = divmod(values.shape[2], WIDTH)
    result = empty(*values.shape[:2], whole + bool(rest), len(parts), WIDTH)
    result[:, :, whole:] = 0
    for at, part in enumerate(parts):
        result[:, :, :whole, at] = part[..., : whole * WIDTH].reshape(*values.shape[:2], whole, WIDTH)
        result[:, :, whole:, at, :rest] = part[:, :, None, whole * WIDTH :]
    return result.reshape(*result.shape[:3], -1)


def floored(spectra: Complexes) -> Complexes:
    """With one more frame for each channel, in which it alone holds a faint sound that stands for its own noise.

    Without them, a doubled channel or too few frames would let the rows of W fall into one line.
    """
    bins, channels, frames = spectra.shape
    faint = np.eye(channels, dtype=np.complex64) * np.float32(_FLOOR * frames)
    return np.concatenate([spectra, np.broadcast_to(faint, (bins, channels, channels))], axis=2)


def demixing(spectra: Complexes, start: Complexes | None, weights: Floats | None, rule: Rule) -> Complexes:
    """W (bin, source, source) in every bin by itself, from spectra of about unit power."""
    shares = np.ones((1, *spectra.shape[1:]), np.float32) if weights is None else weights
    spectra, weights = floored(spectra), np.pad(shares, ((0, 0), (0, 0), (0, spectra.shape[1])), constant_values=1)
    found = np.empty((len(spectra), spectra.shape[1], spectra.shape[1]), np.complex64)
    found[:] = np.eye(spectra.shape[1]) if start is None else start
    spread(_each_bin, len(spectra), strips(spectra), strips(weights), rule.on_strips(spectra.shape[2]), found)
    return found


@kernel
def _each_bin(start: int, stop: int, spectra: Floats, weights: Floats, rule: Rule, found: Complexes) -> None:
    outputs = np.empty(spectra.shape[1:], np.float32)
    for at in range(start, stop):
        descend(found[at], spectra[at], weights[at % len(weights)], rule, np.False_, outputs)


@kernel
def descend(demixing: Complexes, spectra_: Floats, weights_: Floats, rule: Rule, levels: Any, outputs_: Floats) -> None:
    """Improve one bin's W in place, and leave W x in `outputs_`. If it `levels`, outputs start at about unit power."""
    spectra, weights, outputs = complexes(spectra_), reals(weights_), complexes(outputs_)
    sources, frames = outputs.shape
    rows_ = np.empty((sources, sources, COMPLEX), np.float32)
    rows, change = complexes(rows_), complexes(np.empty(rows_.shape, np.float32))
    phases = complexes(np.empty((1, sources + frames, COMPLEX), np.float32))[0]
    for i in range(sources):
        for j in range(sources):
            rows[i, j] = join(demixing[i, j].real, demixing[i, j].imag)
    for iteration in range(-1 if levels else 0, rule.iterations + 1):
        for i in range(sources):
            for t in range(frames):
                outputs[i, t] = rows[i, 0] * spectra[0, t]
            for j in range(1, sources):
                for t in range(frames):
                    outputs[i, t] = add_product(outputs[i, t], rows[i, j], spectra[j, t])
        if iteration < 0:
            _level(rows, outputs)
        elif iteration < rule.iterations:
            relative_step(outputs, weights, rule.step, rule.is_scaled, np.True_, phases, change)
            _divide(change, rows)
    for i in range(sources):
        for j in range(sources):
            demixing[i, j] = complex(rows_[i, j, 0], rows_[i, j, WIDTH])


@kernel
def _level(rows: Any, outputs: Any) -> None:
    sources, frames = outputs.shape
    for i in range(sources):
        total = fill(0)
        for t in range(frames):
            total += power(outputs[i, t])
        scale = 1 / larger(sqrt(mean(total) / frames), 1 / MOST_GAIN)
        for k in range(sources):
            rows[i, k] *= scale


@kernel
def _divide(change: Any, rows: Any) -> None:
    """Replace W by change⁻¹ W, by Gauss and Jordan's method. The largest entry of each column is on the diagonal."""
    size = len(rows)
    for i in range(size):
        inverse = conj(change[i, i]) / (power(change[i, i]) + TINY)
        for k in range(size):
            change[i, k] *= inverse
            rows[i, k] *= inverse
        for j in range(size):
            if j != i:
                factor = change[j, i]
                for k in range(size):
                    change[j, k] -= factor * change[i, k]
                    rows[j, k] -= factor * rows[i, k]
    for i in range(size):
        gain = fill(0)
        for k in range(size):
            gain += power(rows[i, k])
        scale = MOST_GAIN / larger(sqrt(gain), MOST_GAIN)
        for k in range(size):
            rows[i, k] *= scale

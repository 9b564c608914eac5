"""The updates of Nesta (2010), chapter 7, as printed: one matrix in each bin of long frames.

Spectra here hold the microphones and then the references, as in (7.12).
"""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.common.errors import InputError
from roomears.dsp.units import Complexes, Floats

_TINY = np.float32(1e-12)
_LEAST_DETERMINANT = 0.1
_MOST_WEIGHT = 1e6
_MAGNITUDES = np.append(0, np.geomspace(1e-7, 1, 200))


def natural_gradient(
    spectra: ArrayLike,
    references: int,
    demixing: ArrayLike | None = None,
    *,
    iterations: int = 5,
    step: float = 0.1,
    constrained: bool = True,
) -> Complexes:
    """The demixing (bin, source, channel) after one batch of spectra (bin, channel, frame), by Table 7.1.

    The last `references` channels are the loudspeakers'. Pass each batch the result of the one before; batches of one
    frame and one iteration are the online rule (7.46). The gradient is scaled by (7.51), and the rows by (7.57).
    W21 stays zero, and if `constrained` W22 stays a multiple of the identity, (7.48).
    """
    inputs = np.ascontiguousarray(checks.spectra(spectra))
    bins, size, frames = inputs.shape
    mics = size - checks.whole(references, "references", 1, size - 1)
    if demixing is None:
        demixing = np.broadcast_to(np.eye(size), (bins, size, size))
    matrices = checks.demixing(demixing, bin=bins, source=size, channel=size).copy()
    is_free = np.ones((size, size), np.float32)
    is_free[mics:, : size if constrained else mics] = 0
    for _ in range(checks.whole(iterations, "iterations", 1, 10_000)):
        outputs = matrices @ inputs
        magnitudes = np.abs(outputs)
        moments = (outputs * (np.tanh(10 * magnitudes) / (frames * magnitudes + _TINY))) @ outputs.conj().mT
        level = np.abs(moments).sum(axis=(1, 2), keepdims=True) / size + _TINY  # d
        change = matrices - moments @ matrices / level  # (7.49)
        matrices = _in_bounds((matrices + np.float32(_step(step)) * is_free * change) / _magnitude(level), mics)
    return matrices


def echo_paths(demixing: ArrayLike, references: int) -> Complexes:
    """(bin, microphone, reference): what the demixing takes the echo's paths to be, (7.58).

    Subtracting their echo leaves the talkers as each microphone heard them, which is the normalisation of 9.4.3.
    """
    matrices = checks.demixing(demixing).astype(complex)
    mics = matrices.shape[2] - checks.whole(references, "references", 1, matrices.shape[2] - 1)
    rows = matrices[:, :mics] / (np.abs(matrices[:, :mics, :mics]).sum(axis=2, keepdims=True) + _TINY)
    near, far = rows[..., :mics], rows[..., mics:]
    # With fewer talkers than microphones, W11 may be singular (7.3.5).
    return np.asarray(-np.linalg.solve(near.conj().mT @ near + 1e-9 * np.eye(mics), near.conj().mT @ far), np.complex64)


def nlms(spectra: ArrayLike, references: int, paths: ArrayLike | None = None, *, step: float = 0.5) -> Complexes:
    """The paths (bin, microphone, reference) after one batch of frequency-block NLMS, the baseline of 7.5.2.

    It takes talkers for an error of its own, so it needs to be kept from batches in which someone speaks.
    """
    inputs = checks.spectra(spectra)
    mics = inputs.shape[1] - checks.whole(references, "references", 1, inputs.shape[1] - 1)
    heard, played = inputs[:, :mics], inputs[:, mics:]
    if paths is None:
        paths = np.zeros((len(inputs), mics, references))
    before = checks.mixing(paths, "paths", bin=len(inputs), channel=mics, source=references)
    energy = np.square(np.abs(played)).sum(axis=(1, 2), keepdims=True)
    gradient = (heard - before @ played) @ played.conj().mT
    return np.asarray(before + np.float32(_step(step)) * gradient / (energy + 1e-3 * energy.mean() + _TINY))


def _step(step: float) -> float:
    if not 0 < step <= 1:
        raise InputError(f"step should be above 0 and at most 1 (found {step!r}).")
    return step


def _magnitude(level: Floats) -> Floats:
    """h of (7.51): the |y| at which |y| tanh(10 |y|) is `level`."""
    small = np.interp(level, _MAGNITUDES * np.tanh(10 * _MAGNITUDES), _MAGNITUDES)
    return np.asarray(np.where(level < 1, small, level), np.float32)


def _in_bounds(matrices: Complexes, mics: int) -> Complexes:
    """(7.57). It also holds back the row of a silent channel, which nothing else would."""
    lengths = np.abs(matrices).sum(axis=2, keepdims=True)
    is_out = np.abs(np.linalg.det(matrices[:, mics:, mics:].astype(complex))) < _LEAST_DETERMINANT
    is_out |= lengths.max(axis=(1, 2)) > _MOST_WEIGHT
    matrices[is_out] /= lengths[is_out] + _TINY
    return matrices

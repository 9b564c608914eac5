"""RobustICA in every bin (Albataineh and Salem, section III): whitening, kurtosis with an exact line search, deflation.

It has no step size, and needs few iterations. Kurtosis hangs on the loudest frames, so it wants a few seconds of sound.
"""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.common.errors import InputError
from roomears.dsp import components, kurtosis
from roomears.dsp.algebra import TINY, correlate, identity, multiply
from roomears.dsp.cells import powers, scaled
from roomears.dsp.coherence import in_whole_tiles
from roomears.dsp.tiles import tile, untile
from roomears.dsp.units import Complexes, Floats

_QUIET = 0.01  # of a bin's mean power: levelling does not lift what is below this, which is mostly noise
_SECOND_LOAD = 0.01  # whitening again must not lift what the regularisation has left faint


def robustica(
    spectra: ArrayLike,
    sources: int | None = None,
    *,
    regularisation: float = 1e-6,
    levelling: float = 1.0,
    sign: int = 1,
    iterations: int = 20,
    tolerance: float = 0.02,
) -> Complexes:
    """The demixing (bin, source, channel) of spectra (bin, channel, frame), in no order and with outputs of unit power.

    `sources` defaults to the number of channels; with fewer, only the principal components are kept.
    `regularisation` is m in (38): that part of the covariance's trace is added to its diagonal before whitening, (24).
    Each source is then the output of greatest kurtosis K, (27), and is taken out by regression, (40) and (41). That
    suits speech; a `sign` of -1 seeks the least K, and 0 the greatest |K|. Each step is the best on its whole line,
    (31) to (35). The search ends after `iterations`, or at a step below `tolerance`, in radians.

    The paper's method is `levelling=0, sign=0`. With `levelling`, each frame is first divided by its whitened length
    to this power. That leaves the mixing as it was, and keeps a few loud frames from deciding everything; on two
    microphones it adds about 3 dB of SIR.
    """
    found, gains = components.levelled(checks.spectra(spectra))
    bins, channels, _ = found.shape
    count = channels if sources is None else checks.whole(sources, "sources", 1, channels)
    load = checks.number(regularisation, "regularisation", 1e-9, 1)
    exponent = checks.number(levelling, "levelling", 0, 1) / 2
    search = (
        checks.whole(sign, "sign", -1, 1),
        checks.whole(iterations, "iterations", 1, 10_000),
        checks.number(tolerance, "tolerance", 0, 1),
    )
    if exponent and sign != 1:
        raise InputError(f"levelling lowers every kurtosis, so it needs sign=1 (found {sign}). Give levelling=0.")
    heard = tile(in_whole_tiles(found))
    whitening = _whitening(heard, count, load)
    white = evened = multiply(tile(whitening), heard)
    if exponent:
        again = _whitening(scaled(white, _gains(white, exponent)), count, _SECOND_LOAD)
        white, whitening = multiply(tile(again), white), again @ whitening
        evened = scaled(white, _gains(white, exponent))
    rows = _deflated(evened, search)
    power = powers(multiply(tile(rows), white)).mean(axis=2).mT.reshape(-1, count, 1)
    return np.asarray(
        (rows @ whitening / np.sqrt(np.where(power > kurtosis.UNHEARD, power, 1)))[:bins] * gains, np.complex64
    )


def _covariance(tiled: Floats) -> Complexes:
    return untile(correlate(tiled, tiled)).astype(complex)


def _whitening(tiled: Floats, count: int, load: float) -> Complexes:
    """(bin, count, channel), strongest first: (21) and (24)."""
    values, vectors = np.linalg.eigh(_covariance(tiled))
    values = np.maximum(values, 0)
    values += load * values.sum(axis=1, keepdims=True) + TINY
    return np.asarray((vectors.conj().mT / np.sqrt(values)[..., None])[:, ::-1][:, :count])


def _gains(white: Floats, exponent: float) -> Floats:
    power = powers(white).mean(axis=1, keepdims=True)
    return np.asarray(
        (power / (power.mean(axis=2, keepdims=True) + np.float32(TINY)) + np.float32(_QUIET)) ** -exponent
    )


def _deflated(white: Floats, search: tuple[int, int, float]) -> Complexes:
    """One row for each source. What is left after each has one dimension fewer, which does the work of (36)."""
    covariance, count = _covariance(white), white.shape[1]
    left, rows = np.broadcast_to(np.eye(count, dtype=complex), covariance.shape), []
    for size in range(count, 1, -1):
        within = untile(kurtosis.climb(multiply(tile(left), white), identity(len(white), size)[:, :1], *search))
        rows.append(row := within @ left)
        others, towards = _complement(within) @ left, covariance @ row.conj().mT
        left = others - others @ towards / (row @ towards + TINY) * row
    return np.concatenate([*rows, left], axis=1)


def _complement(row: Complexes) -> Complexes:
    """Orthonormal rows (bin, size - 1, size) at right angles to a unit row, by Householder's reflection."""
    mirror = row.copy()
    mirror[..., 0] += np.exp(1j * np.angle(row[..., 0]))
    return np.asarray(np.eye(row.shape[2]) - 2 * mirror.conj().mT @ mirror / (mirror @ mirror.conj().mT))[:, 1:]

"""Each bin's spectra (bin, channel, frame) at unit power, their principal components, and the way back."""

import numpy as np

from roomears.dsp.units import Complexes, Floats

_LOAD = 1e-12


def levelled(spectra: Complexes) -> tuple[Complexes, Floats]:
    """The spectra at a power of one in each bin that is not silent, and the gains (bin, 1, 1) that did it."""
    result = np.array(spectra, np.complex64, order="C")
    parts = result.view(np.float32).reshape(len(result), -1)
    power = np.einsum("ij,ij->i", parts, parts, dtype=np.float64) / result[0].size
    gains = (np.where(power > 1e-60, power, 1) ** -0.5).astype(np.float32)
    parts *= gains[:, None]
    return result, gains[:, None, None]


def principal(spectra: Complexes, count: int) -> tuple[Complexes, Complexes]:
    """The strongest components, and their orthonormal axes (bin, count, channel). If all are kept, the channels."""
    bins, channels, _ = spectra.shape
    if count == channels:
        return spectra, np.tile(np.eye(count, dtype=np.complex64), (bins, 1, 1))
    _, vectors = np.linalg.eigh((spectra @ spectra.conj().mT).astype(np.complex128))
    axes = np.ascontiguousarray(vectors[..., : -count - 1 : -1].conj().mT, np.complex64)
    return axes @ spectra, axes


def pseudo_inverse(demixing: Complexes) -> Complexes:
    """(bin, channel, source), whatever the rows' scales. It is finite even if they are zero or parallel."""
    matrices = demixing.astype(np.complex128)
    lengths = np.linalg.norm(matrices, axis=2, keepdims=True)
    lengths[lengths == 0] = 1
    rows = matrices / lengths
    inverse = np.linalg.solve(rows @ rows.conj().mT + _LOAD * np.eye(rows.shape[1]), rows) / lengths
    return np.asarray(inverse.conj().mT, np.complex64)

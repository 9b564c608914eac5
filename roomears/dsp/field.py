"""How direct sound and reverberation reach an array's microphones (microphone, xyz)."""

import numpy as np

from roomears.dsp.units import SOUND_SPEED, Floats

_FLAT = 0.02  # an array's thickness over its length
_FAR_M = 100.0
_UPWARDS_DEG = np.arange(0, 90, 15)


def delays_s(mics: Floats, points: Floats) -> Floats:
    """(point, microphone), counted from the first microphone."""
    distances = np.linalg.norm(points[:, None] - mics, axis=-1)
    return np.asarray((distances - distances[:, :1]) / SOUND_SPEED)


def diffuse(mics: Floats, hz: Floats, load: float) -> Floats:
    """The coherence (bin, microphone, microphone) of reverberation, with `load` of independent noise."""
    spacing = np.linalg.norm(mics[:, None] - mics, axis=-1)
    return np.asarray(np.sinc(2 * hz[:, None, None] * spacing / SOUND_SPEED) + load * np.eye(len(mics)))


def whitening(mics: Floats, hz: Floats) -> Floats:
    """(bin, microphone, microphone). Without it, reverberation drags every direction towards broadside."""
    values, vectors = np.linalg.eigh(diffuse(mics, hz, 0.05))
    return np.asarray((vectors / np.sqrt(values)[:, None]) @ vectors.swapaxes(1, 2))


def hears_azimuth(mics: Floats) -> bool:
    """An upright row does not."""
    return bool(np.ptp(mics[:, :2], axis=0).max() > _FLAT * np.ptp(mics[:, 2]))


def row_normal(mics: Floats) -> Floats | None:
    """If they lie in a row seen from above, the (x, y) across it. A row hears both its sides alike."""
    _, extent, (_, across) = np.linalg.svd(mics[:, :2] - mics[:, :2].mean(axis=0))
    return None if extent[1] > _FLAT * extent[0] else across


def far_points(mics: Floats, step_deg: int) -> Floats:
    """(elevation, azimuth, xyz), in all the directions that the array can tell apart."""
    azimuth, up = np.meshgrid(np.radians(np.arange(0, 360, step_deg)), np.radians(_elevations_deg(mics)))
    return np.asarray(mics[0] + _FAR_M * towards(azimuth, up))


def towards(azimuth: Floats, up: Floats) -> Floats:
    """Unit vectors (..., xyz), for angles in radians."""
    return np.stack([np.cos(azimuth) * np.cos(up), np.sin(azimuth) * np.cos(up), np.sin(up)], axis=-1)


def _elevations_deg(mics: Floats) -> Floats:
    """A row cannot tell elevation from azimuth, and a level array cannot tell up from down."""
    extent = np.linalg.svdvals(mics - mics.mean(axis=0))
    if extent[1] < _FLAT * extent[0]:
        return np.zeros(1)
    is_level = np.ptp(mics[:, 2]) < _FLAT * extent[0]
    return np.asarray(_UPWARDS_DEG if is_level else np.union1d(-_UPWARDS_DEG, _UPWARDS_DEG), float)

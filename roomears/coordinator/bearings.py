"""Each node's azimuth to a talker."""

import numpy as np
from scipy import fft

from roomears.coordinator.geometry import Geometry
from roomears.coordinator.locator import Heard
from roomears.dsp.field import far_points, hears_azimuth, row_normal
from roomears.dsp.gsct import Aperture
from roomears.dsp.stft import BRIEF
from roomears.dsp.units import Floats


def azimuth_fits(geometry: Geometry, heard: Heard, position: Floats | None) -> dict[str, Floats]:
    """The fit at each degree of azimuth, for the nodes whose bearing does not follow from the position."""
    return {
        name: _azimuth_fit(mics, heard[name])
        for name, mics in geometry.mics.items()
        if name in heard and (position is None or name not in geometry.placed) and hears_azimuth(mics)
    }


def bearings_deg(geometry: Geometry, fits: dict[str, Floats], position: Floats | None) -> dict[str, float]:
    """Towards the position where there is one; otherwise each node's own best guess."""
    bearings = {name: float(np.where(_in_front(geometry, name), fit, -np.inf).argmax()) for name, fit in fits.items()}
    if position is not None:
        for name, centre in geometry.centres.items():
            x, y, _ = position - centre
            bearings[name] = float(np.degrees(np.arctan2(y, x)) % 360)
    return bearings


def _azimuth_fit(mics: Floats, states: Floats) -> Floats:
    """Each azimuth at its best elevation."""
    points, aperture = far_points(mics, 3), Aperture(mics, BRIEF)
    fit = aperture.fit(states, aperture.delays_s(points.reshape(-1, 3)))
    rows = fit.mean(axis=(0, 3)).reshape(points.shape[:2])
    return np.asarray(fft.irfft(fft.rfft(rows), 360).max(axis=0))  # smooth, so it interpolates well


def _in_front(geometry: Geometry, name: str) -> bool | np.ndarray:
    """By degree. A row hears both its sides alike: its front is the side of the room's centre, or else of +y."""
    flat = geometry.mics[name][:, :2]
    if (across := row_normal(flat)) is None:
        return True
    front = np.array([1e-3, 1])
    if geometry.room and name in geometry.placed:
        front = np.array(geometry.room.size[:2]) / 2 - flat.mean(axis=0)
    angles = np.radians(np.arange(360))
    return np.asarray(np.copysign(1, across @ front) * across @ [np.cos(angles), np.sin(angles)] > -1e-6)

"""How far a position may be out."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat

from roomears.dsp.units import Floats

_ON_THE_FLOOR, _UPWARDS = 2.146, 1.645  # the standard deviations that hold 90%, in two dimensions and in one
_FIXED_HEIGHT_M = 0.25


class Region(BaseModel):
    """Nine times in ten, the truth lies in an ellipse with these half axes, the longer at `angle_deg` from +x.

    As often, it lies within `height_m` above or below. That is None where the sound does not fix the height.
    """

    model_config = ConfigDict(frozen=True)

    major_m: FiniteFloat
    minor_m: FiniteFloat
    angle_deg: FiniteFloat
    height_m: FiniteFloat | None

    @classmethod
    def of(cls, covariance_m2: Floats) -> Self:
        """From the covariance of (x, y, z)."""
        variances, axes = np.linalg.eigh(covariance_m2[:2, :2])
        minor_m, major_m = (_ON_THE_FLOOR * np.sqrt(variances.clip(0))).round(3).tolist()
        height_m = round(_UPWARDS * float(np.sqrt(max(covariance_m2[2, 2], 0))), 3)
        angle_deg = round(float(np.degrees(np.arctan2(axes[1, 1], axes[0, 1])) % 180), 1)
        return cls(
            major_m=major_m,
            minor_m=minor_m,
            angle_deg=angle_deg,
            height_m=height_m if height_m < _FIXED_HEIGHT_M else None,
        )

    def holds(self, x_m: float, y_m: float) -> bool:
        """Whether a point so far from the position lies in the ellipse."""
        turned = complex(x_m, y_m) * np.exp(-1j * np.radians(self.angle_deg))
        return bool(np.hypot(turned.real * self.minor_m, turned.imag * self.major_m) <= self.major_m * self.minor_m)

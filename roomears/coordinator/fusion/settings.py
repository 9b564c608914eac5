"""What the user may choose about a map."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from roomears.common.rig import MAX_NODES, MAX_ROOM_M
from roomears.common.states import HZ
from roomears.dsp.units import Flags

Rule = Literal["joint", "sum", "product"]
BAND_HZ = (500.0, 7500.0)
MOST_WEIGHT = 10.0


class Fusion(BaseModel):
    """A node that `weights` does not name has weight 1, and 0 leaves it out. The height is by default a mouth's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rule: Rule = "joint"
    weights: dict[str, Annotated[float, Field(ge=0, le=MOST_WEIGHT)]] = Field(default={}, max_length=MAX_NODES)
    band_hz: tuple[float, float] = BAND_HZ
    height_m: Annotated[float, Field(ge=-MAX_ROOM_M, le=MAX_ROOM_M)] | None = None

    @property
    def bins(self) -> Flags:
        """Which of the states' bins lie in the band."""
        return (self.band_hz[0] <= HZ) & (self.band_hz[1] >= HZ)

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        low, high = self.band_hz
        if not self.bins.any():
            raise ValueError(
                f"the band from {low:g} to {high:g} Hz holds no states. They span {BAND_HZ[0]:g} to {BAND_HZ[1]:g} Hz, "
                f"{HZ[1] - HZ[0]:g} Hz apart."
            )
        return self

"""How a node's own samples map onto the timeline that all nodes share."""

import math
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from roomears.dsp.units import RATE

_STEEPEST = 0.5  # a piece whose slope is further than this from one is a slip
_CLOSEST_KNOTS = 1e-3


class ClockMap(BaseModel):
    """A piecewise-linear map: the node took sample `node_knots[k]` at the timeline's sample `timeline_knots[k]`.

    The first and last pieces go on for ever. A nearly flat piece is a buffer that the node dropped, and a nearly
    upright one a buffer that it repeated.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    timeline_knots: tuple[FiniteFloat, ...] = Field(min_length=2)
    node_knots: tuple[FiniteFloat, ...] = Field(min_length=2)

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.timeline_knots) != len(self.node_knots):
            raise ValueError("timeline_knots and node_knots must be equally long")
        if any(b <= a for knots in (self.timeline_knots, self.node_knots) for a, b in pairwise(knots)):
            raise ValueError("knots must rise")
        return self

    @classmethod
    def through(cls, timeline_samples: ArrayLike, node_samples: ArrayLike) -> Self:
        """The map through these pairs of samples."""
        return cls(timeline_knots=np.asarray(timeline_samples).tolist(), node_knots=np.asarray(node_samples).tolist())

    @classmethod
    def steady(cls, offset_s: float, drift_ppm: float) -> Self:
        """The map of a clock whose drift never changes."""
        return cls.line(offset_s * RATE, 0.0, drift_ppm)

    @classmethod
    def line(cls, timeline_sample: float, node_sample: float, drift_ppm: float) -> Self:
        """The map of a steady clock through one pair of samples."""
        return cls.through([timeline_sample, timeline_sample + 1e6], [node_sample, node_sample + 1e6 + drift_ppm])

    @classmethod
    def identity(cls) -> Self:
        """The map of the node that the timeline is anchored to."""
        return cls.steady(0.0, 0.0)

    def node_samples(self, timeline_samples: ArrayLike) -> NDArray[np.float64]:
        """Where these moments of the timeline lie in the node's recording."""
        return _follow(timeline_samples, self.timeline_knots, self.node_knots)

    def timeline_samples(self, node_samples: ArrayLike) -> NDArray[np.float64]:
        """Where these samples of the node lie on the timeline."""
        return _follow(node_samples, self.node_knots, self.timeline_knots)

    @property
    def offset_s(self) -> float:
        """When the node took its first sample."""
        return float(self.timeline_samples(0.0)) / RATE

    @property
    def drift_ppm(self) -> float:
        """The mean from the first knot to the last, without slips; positive when the node's clock runs fast."""
        elapsed, taken = np.diff(self.timeline_knots), np.diff(self.node_knots)
        ticking = abs(taken - elapsed) < _STEEPEST * elapsed
        ticking |= not ticking.any()
        return float(1e6 * (taken - elapsed)[ticking].sum() / elapsed[ticking].sum())

    @property
    def holes(self) -> list[tuple[int, int]]:
        """The spans of the timeline that the node dropped."""
        flat = np.flatnonzero(np.diff(self.node_knots) < _STEEPEST * np.diff(self.timeline_knots))
        return [(math.floor(self.timeline_knots[at]) + 1, math.ceil(self.timeline_knots[at + 1])) for at in flat]

    def inverse(self) -> Self:
        """The map in which the node and the timeline have changed places."""
        return self.through(self.node_knots, self.timeline_knots)

    def then(self, other: "ClockMap") -> Self:
        """This map followed by one whose timeline is this one's node."""
        knots = np.sort([*self.timeline_knots, *self.timeline_samples(other.timeline_knots)])
        knots = knots[np.diff(knots, prepend=-np.inf) > _CLOSEST_KNOTS]
        return self.through(knots, other.node_samples(self.node_samples(knots)))

    def shifted(self, samples: float) -> Self:
        """The same clock after the timeline's zero has moved `samples` earlier: `offset_s` grows."""
        return self.through(np.add(self.timeline_knots, samples), self.node_knots)


def _follow(points: ArrayLike, source: tuple[float, ...], target: tuple[float, ...]) -> NDArray[np.float64]:
    # Interpolating the small lead, not the target itself, keeps whole samples whole on a shared clock.
    at = np.asarray(points, np.float64)
    if len(source) == 2:  # the same, in a tenth of the time
        first, last = target[0] - source[0], target[1] - source[1]
        return np.asarray(at + (first + (at - source[0]) * ((last - first) / (source[1] - source[0]))))
    lead = np.subtract(target, source)
    result = at + np.interp(at, source, lead)
    result += np.minimum(at - source[0], 0) * ((lead[1] - lead[0]) / (source[1] - source[0]))
    result += np.maximum(at - source[-1], 0) * ((lead[-1] - lead[-2]) / (source[-1] - source[-2]))
    return np.asarray(result)

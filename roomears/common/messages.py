"""What nodes and the coordinator say to each other. Times are samples at 16 kHz; arrays are float32."""

from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PlainValidator, PositiveInt

from roomears.common.faults import Fault
from roomears.common.timeline import ClockMap
from roomears.dsp.units import RATE

Method = Literal["cacg", "cwica"]

RUN_UP = RATE  # of a reference before its block: what still rings, after a device's delay
LEAD = RATE // 32  # a reference is given this early, since clocks are off by the sound's time of flight


def wired_to(node: str) -> str:
    """The name for letters to a node's reference channels. No node can have it."""
    return f"{node}\treference"


def _array(axes: int) -> PlainValidator:
    def check(value: object) -> object:
        if not isinstance(value, np.ndarray) or value.dtype != np.float32 or value.ndim != axes:
            raise ValueError(f"should be a float32 array with {axes} axes")
        return value

    return PlainValidator(check)


Samples = Annotated[NDArray[np.floating], _array(1)]
Table = Annotated[NDArray[np.floating], _array(2)]
Cells = Annotated[NDArray[np.floating], _array(4)]  # (tile, class, frame, 8), in the layout of `dsp.lanes`
Vectors = Annotated[NDArray[np.floating], _array(4)]  # (tile, microphone, class, 16)
Matrices = Annotated[NDArray[np.floating], _array(5)]  # (tile, class, microphone, microphone, 16)


class Record(BaseModel):
    """A peer refuses a key that it does not know, so those in `OPT_IN` are sent only where they are used."""

    OPT_IN: ClassVar[tuple[str, ...]] = ()

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SurveyOrder(Record):
    """To a node: listen to all that you have, and describe it."""

    kind: Literal["survey order"] = "survey order"
    mics: Table | None = None  # the receiver's layout, if the rig has it
    rate_hz: PositiveInt | None = None  # the recording's true rate, if it states a wrong one


class Survey(Record):
    """From a node. From now on its audio has only the microphones `live`, mended and divided by `level`."""

    kind: Literal["survey"] = "survey"
    node: str
    length: NonNegativeInt
    rate_hz: PositiveInt = RATE  # at which the recording was read
    live: list[NonNegativeInt]
    inverted: list[NonNegativeInt]
    level: float
    sound: tuple[int, int] | None  # from the first to the last time that anything rose above the noise
    outline: Table
    faults: list[Fault]
    plays: bool = False  # whether its reference channels hold any sound


class ExcerptOrder(Record):
    """To a node: send these spans of your own samples, for finding your clock."""

    kind: Literal["excerpt order"] = "excerpt order"
    spans: list[tuple[NonNegativeInt, NonNegativeInt]]


class Excerpt(Record):
    kind: Literal["excerpt"] = "excerpt"
    node: str
    start: NonNegativeInt
    audio: Table


class BlockOrder(Record):
    """To a node: put this span of the timeline on the shared clock, send it, and keep it for the rounds to come.

    The echo of `reference`, which starts `RUN_UP` earlier, is cancelled first.
    """

    OPT_IN = ("reference",)

    kind: Literal["block order"] = "block order"
    block: NonNegativeInt
    start: int
    stop: int
    clock: ClockMap
    reference: Table | None = None


class Audio(Record):
    kind: Literal["audio"] = "audio"
    node: str
    block: NonNegativeInt
    audio: Table
    clipped: Table | None = None  # 1 where a sample is only the node's own guess
    echo: Table | None = None  # what was taken out of `audio`


class RoundOrder(Record):
    """To each node of a ring: fit a new local model to the block, in `laps` laps of a token that `ring[0]` starts.

    The models start from direct paths with `delays_s`, or else from `weights`, or else from noise drawn with `seed`.
    A live round has a label for each class, and is warm: a class goes on from the last model with its label.
    """

    OPT_IN = ("for_states",)

    kind: Literal["round order"] = "round order"
    block: NonNegativeInt
    epoch: NonNegativeInt  # rises with every round
    ring: list[str] = Field(min_length=1)
    method: Method
    classes: PositiveInt = Field(le=16)
    laps: PositiveInt = Field(le=200)
    labels: list[int] = Field(default=[], max_length=16)
    seed: NonNegativeInt = 0
    mics: Table | None = None  # the receiver's, in the room
    delays_s: Table | None = None  # (class, microphone), for all classes but the last
    weights: Cells | None = None
    for_states: bool = False  # a blind round whose states are fused takes only the bins that the GSCT uses

    @property
    def blind(self) -> bool:
        return self.delays_s is None and self.weights is None and not self.warm

    @property
    def warm(self) -> bool:
        return bool(self.labels)


class Token(Record):
    """From node to node. `psi` is Ψ itself under cwica. Under cacg it is the summed evidence, whose softmax is Ψ."""

    kind: Literal["token"] = "token"
    block: NonNegativeInt
    epoch: NonNegativeInt
    lap: NonNegativeInt
    psi: Cells
    log_prior: Table | None = None


class States(Record):
    """From each node, after its last turn: how each class reaches it. The ring's last node adds the final Ψ."""

    kind: Literal["states"] = "states"
    node: str
    epoch: NonNegativeInt
    vectors: Vectors | None = None
    matrices: Matrices | None = None
    squares: list[Annotated[float, Field(ge=0, le=1e9)]] = Field(
        default=[], max_length=16
    )  # of each class's cells' weights
    weights: Cells | None = None


Order = SurveyOrder | ExcerptOrder | BlockOrder | RoundOrder
Report = Survey | Excerpt | Audio | States
Message = Order | Token | Report


class Letter(NamedTuple):
    """A message, and the name of the node to take it to; None is the coordinator."""

    to: str | None
    message: Record

"""All that passes between the page and the server. `python -m roomears.console.api` prints it as a JSON Schema.

Every request needs the token, as `?token=` or `Authorization: Bearer`. Any may add `part=N`, a `Part.id`.
A refusal is a `Failure`. Seconds are on the timeline, and places are in metres. A source is `talker:ID` or `node:NAME`.

GET  /, /console.js, /console.css    the page
GET  /api/socket                     WebSocket. In: `Wish`. Out: `State`, `Turns`, `Words`, `MapsReply`, `Failure`
GET  /api/state                      `State`
GET  /api/audio?source=&source=&start_s=&stop_s=
       One source after another, each round(stop_s * 16000) - round(start_s * 16000) little-endian float32. What is
       missing is silence. The header X-Audio-Stop-S is `State.audio_stop_s` as it was when these were read.
GET  /api/spectrogram?source=&start_s=&stop_s=&columns=      `Spectrogram`
GET  /api/download/track?talker=ID   WAV
GET  /api/download/rttm, /api/download/result, /api/download/rig
GET  /api/download/transcript.txt, /api/download/transcript.vtt, /api/download/transcript.srt
GET  /api/download/transcript.seglst.json
GET  /api/download/map.png?wish=JSON, /api/download/map.npz?wish=JSON      the map that this `Wish` asks for

Each POST takes JSON, and answers `Done`. All tabs then get a new `State`.

POST /api/rename `Renaming`    /api/merge `Merging`    /api/undo {}
POST /api/record `Recording`   /api/mute `Muting`      /api/rig `Layout`      /api/sabotage `Sabotage`

POST /api/calibrate changes nothing, and answers `Calibrated`.
"""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from roomears.common.regions import Region
from roomears.common.rig import MAX_NODES
from roomears.common.transcript import Utterance
from roomears.coordinator.fusion.settings import Fusion, Rule

MOST_TABS = 16
MOST_MESSAGE_BYTES = 1 << 16
MOST_SOURCES = 32
MOST_AUDIO_S = 30.0
MOST_SPECTROGRAM_COLUMNS = 2048
MOST_LIVE_SPAN_S = 120.0
MOST_UTTERANCES = 50_000  # two days of talk. The oldest go
LIVE_AUDIO_S = 16.0

Point = tuple[float, float, float]
Span = tuple[float, float]
Phase = Literal["starting", "waiting", "running", "ended", "finished", "unfinished"]
Seconds = Annotated[float, Field(ge=-1e9, le=1e9)]


class _In(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Out(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Placing(_In):
    position: Point | None = None
    yaw_deg: float | None = None


class Layout(_In):
    """Nodes that `poses` does not name stay where they are. So does the room's size, if it is not given."""

    poses: dict[str, Placing] = Field(default={}, max_length=MAX_NODES)
    room_size: Point | None = None
    drops_room: bool = False


class Wish(_In):
    """The maps that a tab wants, until its next wish. A result answers once, and again after each change; live, ten
    times a second. A wish that a newer one overtakes gets no answer.

    A result takes `span_s`, by default all of it. Live takes `last_s`. `compare` asks for all three rules' maps.
    With `paused`, as for a hidden tab, there are no maps.
    """

    id: int = 0
    fusion: Fusion = Fusion()
    span_s: tuple[Seconds, Seconds] | None = None
    last_s: float = Field(default=3.0, gt=0, le=MOST_LIVE_SPAN_S)
    node_maps: bool = False
    bearing_maps: bool = False
    compare: bool = False
    trails: bool = True
    draft: Layout | None = None
    paused: bool = False


class Renaming(_In):
    """An empty name takes the name away."""

    talker: int
    name: str


class Merging(_In):
    talker: int
    into: int


class Recording(_In):
    """`raw` also keeps the microphones. Without it, that stays as it was."""

    on: bool
    raw: bool | None = None


class Muting(_In):
    node: str
    muted: bool


class LinkView(_In):
    loss_percent: float = Field(ge=0, le=50)
    delay_ms: float = Field(ge=0, le=5000)
    jitter_ms: float = Field(ge=0, le=5000)


class Sabotage(_In):
    """`spoil` sets the node's `link`; without one, it makes the link perfect. `mend` undoes `cut`."""

    node: str
    act: Literal["kill", "revive", "spoil", "cut", "mend"]
    link: LinkView | None = None


class Done(_Out):
    message: str = ""


class Calibrated(_Out):
    """The poses as the sound has them, and sentences for the user."""

    layout: Layout
    lines: list[str]


class Failure(_Out):
    """On the WebSocket, `id` is that of the wish that failed, if it could be read."""

    type: Literal["failure"] = "failure"
    id: int | None = None
    error: str


class Simulated(_Out):
    is_running: bool
    is_cut: bool
    link: LinkView


class NodeView(_Out):
    """`mics` are in the node's own frame, before its yaw. A result's nodes are `used` or `unused`.

    `audible` says that `node:NAME` is a source. `loss` runs from 0 to 1, and `load` is in cores.
    """

    name: str
    state: Literal["live", "muted", "no audio", "down", "expected", "used", "unused"]
    position: Point | None = None
    yaw_deg: float | None = None
    mics: list[Point] | None = None
    audible: bool = False
    host: str | None = None
    level_db: float | None = None
    offset_s: float | None = None
    drift_ppm: float | None = None
    loss: float | None = None
    lost_s: float | None = None
    load: float | None = None
    round_trip_ms: float | None = None
    faults: list[str] = []
    simulated: Simulated | None = None


class TalkerView(_Out):
    """`name` is empty until the user gives one. `merged` are the ids that were merged into this one.

    Bearings are in the room's frame, or the node's own if it has no yaw. `speaking` is live only.
    """

    id: int
    name: str = ""
    merged: list[int] = []
    position: Point | None = None
    uncertainty: Region | None = None
    bearings_deg: dict[str, float] = {}
    speaking: bool = False


class NoticeView(_Out):
    """`time_s` is null for a result's warnings."""

    text: str
    warning: bool = False
    time_s: float | None = None


class RecordingView(_Out):
    """`reason` says why it stopped, if it stopped by itself."""

    on: bool
    raw: bool
    path: str
    reason: str = ""


class Abilities(_Out):
    """What the page may do. `undo` describes the edit that would be undone, and is empty if there is none.

    `why_no_fusion` and `why_no_edit` are sentences for the user. `download` covers tracks, RTTM and result.json.
    `words` says that there is a transcript.
    """

    fuse: bool = False
    why_no_fusion: str = ""
    edit: bool = False
    why_no_edit: str = ""
    undo: str = ""
    download: bool = False
    words: bool = False
    record: bool = False
    mute: bool = False
    save_rig: bool = False
    calibrate: bool = False
    sabotage: bool = False


class Part(_Out):
    """One of the results in a live folder. `started` is an ISO 8601 time."""

    id: int
    title: str
    started: str | None = None
    duration_s: float | None = None
    unfinished: bool = False


class State(_Out):
    """Sent on connecting, and whenever it changes: live, up to ten times a second.

    `run` differs once the server has been started again, or the timeline has. `message` explains the phase.
    `time_s` is now, or a result's duration. Audio can be had from `audio_start_s` to `audio_stop_s`.
    `part` is null for the live network. `rig_path` is where the rig would be saved.
    """

    type: Literal["state"] = "state"
    run: str
    mode: Literal["result", "live"]
    phase: Phase
    message: str = ""
    title: str
    time_s: float = 0.0
    zero_utc_s: float | None = None
    audio_start_s: float = 0.0
    audio_stop_s: float = 0.0
    method: str = ""
    output: str = ""
    room_size: Point | None = None
    nodes: list[NodeView] = []
    ring: list[str] = []
    lap_ms: float | None = None
    delay_ms: float | None = None
    load: float | None = None
    talkers: list[TalkerView] = []
    notices: list[NoticeView] = []
    recording: RecordingView | None = None
    can: Abilities = Abilities()
    rig_path: str = ""
    part: int | None = None
    parts: list[Part] = []


class TalkerTurns(_Out):
    id: int
    turns: list[Span]


class Turns(_Out):
    """Forget every talker's turns that stop at or after `from_s`, or all if that is null. Then add these."""

    type: Literal["turns"] = "turns"
    from_s: float | None
    talkers: list[TalkerTurns]


class Words(_Out):
    """Add these utterances, in any order; with `is_all`, forget the others. A talker's id may be a merged one.

    `missing` are all the spans that were not transcribed.
    """

    type: Literal["words"] = "words"
    is_all: bool
    utterances: list[Utterance]
    missing: list[Span]


class Raster(_Out):
    """`data` is base64 of `height` rows of `width` bytes, 0 to 255. The first row has the lowest y, or frequency."""

    width: int
    height: int
    data: str


class SpotView(_Out):
    """Where the span's sound puts a talker, the spread of that, and how sure it is, to 1. A trail is (time, x, y)."""

    id: int
    place: tuple[float, float]
    covariance_m2: tuple[tuple[float, float], tuple[float, float]]
    strength: float
    trail: list[Point] = []


class MapsReply(_Out):
    """`id` is the wish's. The floor's rasters cover `x_m` and `y_m`, from edge to edge.

    `floor` is null unless two arrays have their places. Then `bearing_maps` come unasked: one row of 360, a value a
    degree anticlockwise from +x, in the frame of `TalkerView.bearings_deg`. `is_silent`: nothing was heard in the span.
    `is_fixed`: an old result's stored map, which no wish changes.
    """

    type: Literal["maps"] = "maps"
    id: int
    span_s: Span
    x_m: Span = (0.0, 0.0)
    y_m: Span = (0.0, 0.0)
    height_m: float = 0.0
    floor: Raster | None = None
    rules: dict[Rule, Raster] = {}
    node_maps: dict[str, Raster] = {}
    bearing_maps: dict[str, Raster] = {}
    spots: list[SpotView] = []
    is_silent: bool = False
    is_fixed: bool = False


class Spectrogram(_Out):
    """Rows run evenly from 0 Hz to `top_hz`. Bytes run evenly from `range_db[0]` to `range_db[1]`."""

    span_s: Span
    top_hz: float
    range_db: Span
    raster: Raster


def schema() -> dict[str, object]:
    taken = Wish, Renaming, Merging, Recording, Muting, Layout, Sabotage
    given = State, Turns, Words, MapsReply, Failure, Done, Spectrogram, Calibrated
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(model, "validation") for model in taken]
    models += [(model, "serialization") for model in given]
    references, definitions = models_json_schema(models, title="ConsoleMessage")
    return {**definitions, "anyOf": list(references.values())}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))

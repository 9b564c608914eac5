"""Arrays by name: the boards that people own, and circles and lines by their size."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from roomears.common.limits import MAX_MICS
from roomears.common.tomlfile import did_you_mean

Place = tuple[float, float, float]

SHAPE_EXAMPLES = ("circle-6-radius-46mm", "line-4-spacing-40mm")
_SIZE = r"([0-9]{1,6}(?:\.[0-9]{1,9})?)(mm|cm|m)"
CIRCLE = rf"^circle-([0-9]{{1,6}})-(radius|diameter)-{_SIZE}(-centre)?(-clockwise)?$"
LINE = rf"^line-([0-9]{{1,6}})-(spacing|length)-{_SIZE}$"
_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0}


@dataclass(frozen=True)
class Preset:
    """`stream` is how many channels the array delivers. The microphones' follow one another from `first`."""

    name: str
    mics: tuple[Place, ...]
    stream: int
    first: int = 0
    processed: tuple[int, ...] = ()  # the board's own beams, which are not microphones
    playback: tuple[int, ...] = ()
    firmware: int | None = None  # the channels of the maker's other firmware, which has no raw microphones

    @property
    def channels(self) -> list[int]:
        return list(range(self.first, self.first + len(self.mics)))

    def rig_keys(self, channels: object) -> dict[str, Any]:
        """What it stands for. Other `channels` than its own are another stream, whose playback is unknown."""
        keys: dict[str, Any] = {"mics": list(self.mics)}
        if self.stream > len(self.mics):
            keys["channels"] = self.channels
        if channels is None or (isinstance(channels, list | tuple) and all(own in channels for own in self.channels)):
            keys["reference_channels"] = list(self.playback)
        return keys

    def fits(self, available: int) -> bool:
        """Whether a file or a device of so many channels can be this array. Spare last channels may be missing."""
        return max([*self.channels, *self.playback]) < available <= self.stream

    def misfit(self, available: int) -> str:
        """The end of a sentence that starts "has so many channels", and the fix."""
        problem = f"but the array {self.name!r} gives {self.stream}."
        if available == self.firmware:
            return (
                f"{problem} It probably runs the maker's {available}-channel firmware, which has no raw microphones. "
                f"Install the {self.stream}-channel firmware, and record all {self.stream} channels."
            )
        if available < len(self.mics):
            return f"{problem} Record all {self.stream} channels, or correct 'array'."
        if available > self.stream:
            return f"{problem} Say which are its microphones with channels = [...], or correct 'array'."
        keys = f"channels = {list(range(len(self.mics)))}"
        keys += " and reference_channels = []" if self.playback and not self.first else ""
        return f"{problem} Record all {self.stream} channels; or, if only the microphones were kept, add {keys}."


def _millimetres(*places: tuple[float, float]) -> tuple[Place, ...]:
    return tuple((round(x / 1000, 6), round(y / 1000, 6), 0.0) for x, y in places)


# From the makers' pages, and the configurations of ODAS and Acoular. docs/rig.md says which have been checked.
_BOARDS = (
    Preset(
        "respeaker-usb-v2",
        _millimetres((-32, 0), (0, -32), (32, 0), (0, 32)),
        stream=6,
        first=1,
        processed=(0,),
        playback=(5,),
        firmware=1,
    ),
    Preset(
        "respeaker-xvf3800",
        _millimetres((33, -33), (33, 33), (-33, 33), (-33, -33)),
        stream=6,
        first=2,
        processed=(0, 1),
        firmware=2,
    ),
    Preset("respeaker-2-mic-hat", _millimetres((-29, 0), (29, 0)), stream=2),
    Preset("respeaker-4-mic-hat", _millimetres((-40.5, 0), (0, 40.5), (40.5, 0), (0, -40.5)), stream=4),
    Preset(
        "respeaker-6-mic-hat",
        _millimetres((-23.2, 40.1), (-46.3, 0), (-23.2, -40.1), (23.2, -40.1), (46.3, 0), (23.2, 40.1)),
        stream=8,
        playback=(6, 7),
    ),
    Preset(
        "minidsp-uma-8",
        _millimetres((0, 0), (0, 43), (37, 21), (37, -21), (0, -43), (-37, -21), (-37, 21)),
        stream=8,
        firmware=2,
    ),
    Preset(
        "matrix-voice",
        _millimetres(
            (0, 0), (-38.1, 3.6), (-21, 32), (12, 36.4), (35.9, 13.3), (32.8, -19.8), (5, -38), (-26.6, -27.6)
        ),
        stream=8,
    ),
    Preset("ps3-eye", _millimetres((0, -30), (0, 10), (0, -10), (0, 30)), stream=4),
)
BOARDS = {board.name: board for board in _BOARDS}


def preset_named(name: str) -> Preset:
    """Capitals, spaces and underscores are forgiven. ValueError offers the nearest names."""
    plain = re.sub(r"[\s_]+", "-", name.strip().lower()).replace("-center", "-centre")
    if plain in BOARDS:
        return BOARDS[plain]
    for pattern, layout in ((CIRCLE, _circle), (LINE, _line)):
        if found := re.match(pattern, plain):
            count, measure, size, unit, *options = found.groups()
            if not 2 <= int(count) <= MAX_MICS:
                raise ValueError(f"{name!r} should have 2 to {MAX_MICS} microphones.")
            places = layout(int(count), measure, float(size) * _METRES[unit], *map(bool, options))
            return Preset(plain, tuple((round(x, 6) + 0.0, round(y, 6) + 0.0, 0.0) for x, y in places), len(places))
    raise ValueError(f"there is no array {name!r}.{_advice(plain)}")


def board_with(mics: Sequence[Place] | None) -> Preset | None:
    """The board that these microphones came from. Results and messages hold only them, and not its name."""
    return next((board for board in _BOARDS if board.mics == tuple(mics or ())), None)


def _circle(count: int, measure: str, size_m: float, has_centre: bool, is_clockwise: bool) -> list[tuple[float, float]]:
    radius_m, step = size_m / (2 if measure == "diameter" else 1), (-1 if is_clockwise else 1) * math.tau / count
    rim = [(radius_m * math.cos(step * at), radius_m * math.sin(step * at)) for at in range(count)]
    return [(0.0, 0.0), *rim] if has_centre else rim


def _line(count: int, measure: str, size_m: float) -> list[tuple[float, float]]:
    spacing_m = size_m / (count - 1 if measure == "length" else 1)
    return [(spacing_m * (at - (count - 1) / 2), 0.0) for at in range(count)]


def _advice(name: str) -> str:
    shapes = " or ".join(map(repr, SHAPE_EXAMPLES))
    if name.startswith(("circ", "ring", "line")):
        return f" Give a shape its number of microphones and its size, with the unit: {shapes}."
    alike = [board for board in BOARDS if name and name.replace("-", "") in board.replace("-", "")]
    if alike:
        return f" Did you mean {' or '.join(map(repr, alike))}?"
    return did_you_mean(name, list(BOARDS)) or f" The arrays are {', '.join(BOARDS)}, and shapes such as {shapes}."

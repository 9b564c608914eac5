"""What `roomears measure` prints and draws."""

from collections.abc import Sequence
from pathlib import Path

from roomears.cli.places import unused, write_whole
from roomears.cli.text import quoted, say
from roomears.common.measured_room import MeasuredRoom, Place
from roomears.common.picture.responses import place_picture
from roomears.dsp.decay import LEAST_RANGE_DB, OCTAVES_HZ
from roomears.runtime.measuring.room import Measurement


def show_measurement(new: Measurement, room: MeasuredRoom, path: Path, replaced: Sequence[str]) -> None:
    """`room` is all that the file at `path` now holds. A place among `replaced` gives up its old picture too."""
    for place, heard in zip(new.room.about.places, new.hearings, strict=True):
        stem = path.with_name(f"{path.stem}-{room.names.index(place.name) + 1}")
        picture = Path(f"{stem if place.name in replaced else unused(stem, ['.png'])}.png")
        write_whole(picture, place_picture(place, {name: (own.responses, own.decay) for name, own in heard.items()}))
        say(f"Place {place.name}: T60 in seconds, over all and by octave. Picture: {picture}")
        say(_table(place))
        for warning in place.warnings:
            say(f"Warning: {warning}", to_stderr=True)
        say()
    say(f"{path} holds {len(room.names)} place{'s' * (len(room.names) > 1)}: {', '.join(room.names)}.")
    say(f"To simulate a talker at each:\n  roomears sim render {quoted(path)} --out DIR")


def _table(place: Place) -> str:
    rows = [["Node", "T60", *(f"{hz} Hz" for hz in OCTAVES_HZ), "Range, dB", "Drift, ppm"]]
    for name, own in place.nodes.items():
        times = [_shown(time) for time in (own.t60_s, *map(own.octaves_t60_s.get, OCTAVES_HZ))]
        rows.append([name, *times, f"{own.range_db:.0f}", _shown(own.drift_ppm, "+z.1f")])
    if len(place.nodes) > 1:
        rows.append(["Median", *(_shown(place.t60_s(hz)) for hz in (None, *OCTAVES_HZ)), "", ""])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([f"  {name:<{first}}", *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]
    if any("-" in row[1:-2] for row in rows):
        lines.append(f"  A dash: the decay is under {LEAST_RANGE_DB} dB above the noise, or too quick for that band.")
    return "\n".join(lines)


def _shown(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)

"""`roomears measure`."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.places import write_whole
from roomears.cli.text import say
from roomears.common.errors import InputError

if TYPE_CHECKING:
    from roomears.common.measured_room import MeasuredRoom, Place
    from roomears.common.rig import Rig

SAFE_LEVEL_DB = -26.0


def measure(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RIG.toml | A.wav ...]", help="The nodes, with their devices or their recordings."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="ROOM.npz", help="The room's file. If it exists, the places are added to it.")
    ] = None,
    place: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The loudspeaker's place; once for each playing.")
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z", help="Where that place is, in metres, if you know.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Play the chirps now, and record from this input.")
    ] = None,
    speaker: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Play the chirps now on this output, or `default`, and record the rig."),
    ] = None,
    write_chirp: Annotated[
        Path | None, typer.Option(metavar="FILE.wav", help="Only write the chirps, to be played on any device.")
    ] = None,
    level: Annotated[
        float, typer.Option(metavar="DB", min=-80, max=-3, help="The chirps' peak, from full scale.")
    ] = SAFE_LEVEL_DB,
    repeats: Annotated[int, typer.Option(metavar="N", min=2, max=16, help="More chirps give less noise.")] = 3,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a place of the same name.")] = False,
) -> None:
    """Measure a room's impulse responses and T60 with chirps, for the simulator or for their own sake.

    Chirps are piercing. Start with the volume low, and keep ears away from the loudspeaker.
    """
    if not -80 <= level <= -3:  # NaN
        raise InputError("--level should be -80 to -3 dB.")
    if write_chirp:
        if inputs or out or device or speaker:
            raise InputError("--write-chirp only writes the chirps. Measure with a second command.")
        return _write_chirp(write_chirp, repeats, level)
    if out is None or not (inputs or device):
        raise InputError(
            "Give --out ROOM.npz, with a rig or recordings of the chirps, or with --device NAME. "
            "To get the chirps as a file, use --write-chirp FILE.wav."
        )
    from roomears.runtime.recordings import open_inputs

    old, is_live = _room_so_far(out), bool(device or speaker)
    rig = _live_rig(inputs or [], device) if is_live else open_inputs(inputs or [])[0]
    places = partial(_places, place or [], at or [], rig=rig, old=old, overwrite=overwrite)
    # Whatever can be refused is refused before anything is played.
    named = places(1 if is_live else max(len(place or []), len(at or [])))
    if old:
        old.check_addition(rig, None, [own.name for own in named])
    with _played(rig, speaker, repeats, level) if is_live else nullcontext(rig) as recorded:
        _measure_into(out, old, recorded, places)


def _measure_into(out: Path, old: "MeasuredRoom | None", rig: "Rig", places: "Callable[[int], list[Place]]") -> None:
    from roomears.cli.measure_report import show_measurement
    from roomears.dsp.chirp import Chirp
    from roomears.runtime.measuring.room import hear_places, measurement_of
    from roomears.runtime.recordings import open_inputs

    hearings = hear_places(*open_inputs(rig), Chirp())
    new = measurement_of(rig, places(len(hearings)), hearings)
    room = old.with_places(new.room) if old else new.room
    write_whole(out, room.to_bytes())
    show_measurement(new, room, out, replaced=old.names if old else [])


def _write_chirp(path: Path, repeats: int, level_db: float) -> None:
    from roomears.dsp.chirp import Chirp
    from roomears.runtime.measuring.sound_card import chirp_file

    if os.path.lexists(path) or path.suffix.lower() != ".wav":
        raise InputError(f"{path}: name a .wav file that does not exist yet.")
    write_whole(path, chirp_file(Chirp(), repeats, level_db))
    say(f"Wrote {repeats} chirps at {level_db:g} dBFS to {path}. They are piercing, so start with the volume low.")
    say("Start the recorders, play the whole file once from each place, and keep still. Then:")
    say("  roomears measure RIG.toml --out room.npz")


def _room_so_far(path: Path) -> "MeasuredRoom | None":
    from roomears.common.destination import check_writable
    from roomears.common.measured_room import load_measured_room

    if path.suffix != ".npz":
        raise InputError(f"{path}: a room's name ends in .npz, such as room.npz.")
    try:
        check_writable(path.parent)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Choose another with --out.") from None
    return load_measured_room(path) if os.path.lexists(path) else None


def _live_rig(inputs: list[Path], device: str | None) -> "Rig":
    from roomears.common.rig import Rig, load_rig
    from roomears.common.tomlfile import validated

    if not inputs:
        return validated({"node": [{"name": "n1", "device": device}]}, Rig, "--device")
    if len(inputs) > 1 or inputs[0].suffix.lower() != ".toml":
        raise InputError("--device and --speaker record anew, so they take one RIG.toml or none, and no recordings.")
    rig = load_rig(inputs[0])
    if device and len(rig.nodes) > 1:
        raise InputError("--device is for one node. Give each its 'device' in the rig, and use --speaker NAME.")
    return rig.model_copy(update={"nodes": [rig.nodes[0].model_copy(update={"device": device})]}) if device else rig


@contextmanager
def _played(rig: "Rig", speaker: str | None, repeats: int, level_db: float) -> "Iterator[Rig]":
    """The rig with what its devices heard, as files that last as long as the block."""
    from roomears.dsp.chirp import Chirp
    from roomears.runtime.measuring.sound_card import chirp_file, record_chirps

    say(f"Playing {repeats} chirps at {level_db:g} dBFS. Keep still and quiet. Ctrl-C stops them.", to_stderr=True)
    with tempfile.TemporaryDirectory(prefix="roomears-") as folder:
        output = None if speaker == "default" else speaker
        yield record_chirps(rig, chirp_file(Chirp(), repeats, level_db), output, Path(folder))


def _places(
    names: list[str], points: list[str], heard: int, rig: "Rig", old: "MeasuredRoom | None", overwrite: bool
) -> "list[Place]":
    """One for each of the `heard` playings. Those with no name are numbered."""
    from roomears.common.measured_room import MAX_PLACES, Place
    from roomears.common.rig import checked_name

    for option, given in (("--place", names), ("--at", points)):
        if given and len(given) != heard:
            times = "once" if heard == 1 else f"{heard} times"
            raise InputError(f"The chirps are played {times}, but {option} is given for {len(given)}. Give one each.")
    if heard > MAX_PLACES:
        raise InputError(f"That is {heard} places, and a room takes {MAX_PLACES}.")
    taken = old.names if old else []
    numbered = (name for name in map(str, count(1)) if name not in taken)
    names = [checked_name(name, "place") for name in names] or [next(numbered) for _ in range(heard)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two places are named {name!r}. Give each its own name.")
        if name in taken and not overwrite:
            raise InputError(f"The room has a place {name!r} already. Choose another name, or use --overwrite.")
    positions = [_point(point, name, rig) for name, point in zip(names, points, strict=False)]
    return [Place(name=name, position=position) for name, position in zip_longest(names, positions)]


def _point(text: str, name: str, rig: "Rig") -> tuple[float, float, float]:
    from roomears.common import rig_checks

    try:
        x, y, z = map(float, text.strip("[]() ").split(","))
        if not abs(x) + abs(y) + abs(z) < 1e9:
            raise ValueError
    except ValueError:
        raise InputError(f"--at {text}: should be three numbers in metres, such as 2.5,1,1.2") from None
    try:
        rig_checks.check_position(f"place {name!r}", (x, y, z), rig.room.size if rig.room else None)
    except ValueError as error:
        raise InputError(f"--at: {error}") from None
    return x, y, z

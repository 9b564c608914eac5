"""`roomears init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.options import CoordinatorAt, KeyFile
from roomears.cli.text import quoted, say
from roomears.common.errors import InputError

if TYPE_CHECKING:
    from roomears.common.rig_draft import NodeDraft


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="Where the recordings are. By default, here.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RIG.toml", help="The new rig. By default rig.toml, in FOLDER.")
    ] = None,
    array: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NODE=]NAME",
            help="A node's array, or that of all nodes that it fits: a board such as respeaker-usb-v2, or a shape "
            "such as circle-6-radius-46mm. It may be repeated.",
        ),
    ] = None,
    loudspeaker: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A recording or a node that is what a loudspeaker plays. It may be repeated."
        ),
    ] = None,
    network: Annotated[bool, typer.Option("--network", help="Take the nodes of a running network.")] = False,
    key: KeyFile = None,
    coordinator: CoordinatorAt = None,
    schema: Annotated[bool, typer.Option("--schema", help="Only print the rig's JSON Schema.")] = False,
) -> None:
    """Write a commented rig for a folder of recordings, or for the nodes on the network."""
    from roomears.common.rig_draft import draft_text
    from roomears.common.schema import SHIPPED
    from roomears.runtime import first_rig

    if schema:
        say(SHIPPED.read_text("utf-8").rstrip())
        return
    is_live = network or bool(key or coordinator)
    if is_live and folder:
        raise InputError("Give either a FOLDER of recordings, or --network.")
    path = out or (folder or Path()) / "rig.toml"
    first_rig.check_free(path)
    nodes = first_rig.from_network(coordinator, key) if is_live else _recorded(folder or Path(), path)
    first_rig.mark_loudspeakers(nodes, loudspeaker or [])
    first_rig.assign_arrays([node for node in nodes if not node.is_loudspeaker], array or [])
    first_rig.check_drafts(nodes)
    first_rig.write_rig(path, draft_text(nodes, _calibrate(Path(path.name))))
    _say_what_is_next(nodes, path, is_live)


def _recorded(folder: Path, rig: Path) -> "list[NodeDraft]":
    from roomears.runtime.first_rig import from_recordings
    from roomears.runtime.folder_survey import survey_folder

    survey = survey_folder(folder)
    for warning in survey.warnings:
        say(f"Warning: {warning}", to_stderr=True)
    return from_recordings(survey.recordings, rig.parent)


def _calibrate(rig: Path) -> str:
    return f"roomears calibrate {quoted(rig)} --out {quoted(rig.with_stem(f'{rig.stem}-calibrated'))}"


def _say_what_is_next(nodes: "list[NodeDraft]", path: Path, is_live: bool) -> None:
    from roomears.common.limits import MAX_MICS_IN_ALL

    say(f"Wrote {path}:")
    for node in nodes:
        files = f" in {len(node.files)} files" * (len(node.files) > 1)
        say(f"  {node.name}: {node.remark}{files}; {_array_of(node)}")
    nodes = [node for node in nodes if not node.is_loudspeaker]
    mics = sum(len(node.preset.mics) if node.preset else node.channels or 0 for node in nodes)
    if mics > MAX_MICS_IN_ALL and not is_live:
        say(f"Warning: that is {mics} microphones, and the limit is {MAX_MICS_IN_ALL}. Remove some nodes.", True)
    run = "Start the coordinator again with it" if is_live else "For tracks and turns"
    say(f"{run}:\n  roomears {'coordinator' if is_live else 'separate'} {quoted(path)} --out DIR")
    is_open = any(not node.preset and node.channels != 1 for node in nodes)
    first = "first name each node's array in the rig, then " * is_open
    say(f"For positions, {first}find the nodes' poses from speech:\n  {_calibrate(path)}")


def _array_of(node: "NodeDraft") -> str:
    if node.is_loudspeaker:
        return "a loudspeaker's reference"
    if node.preset:
        return node.preset.name + ", taking its channels to be the microphones alone" * node.has_only_microphones
    if node.channels == 1:
        return "one microphone"
    boards = node.suggestions() if node.channels else []
    return "array not given" + f" (boards with {node.channels} channels: {', '.join(boards)})" * bool(boards)

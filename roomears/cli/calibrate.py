"""`roomears calibrate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.options import CoordinatorAt, KeyFile
from roomears.cli.text import say
from roomears.common.errors import InputError

if TYPE_CHECKING:
    from roomears.common.rig import Rig
    from roomears.coordinator.layout.calibration import Calibration

_ORIGIN = "sets the frame"


def calibrate(
    out: Annotated[Path, typer.Option(metavar="NEW.toml", help="The rig to write.")],
    rig: Annotated[
        Path | None, typer.Argument(metavar="RIG.toml", help="Without it, the running coordinator's.")
    ] = None,
    anew: Annotated[bool, typer.Option("--all", help="Find all poses, even those that the rig has.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Listen to a running network, though the rig has files.")
    ] = False,
    seconds: Annotated[float, typer.Option(metavar="S", min=0, help="Live: the longest to listen.")] = 180,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace NEW.toml if it exists.")] = False,
    key: KeyFile = None,
    coordinator: CoordinatorAt = None,
) -> None:
    """Find the nodes' positions and yaws from speech, with no tape measure.

    Talk for ten seconds at each of five or more places, or let a meeting run. Poses that the rig has stay, and set the
    frame.
    """
    from roomears.cli.places import write_whole
    from roomears.common.destination import check_writable
    from roomears.common.rig import load_rig
    from roomears.common.rig_file import rewritten

    if out.is_dir() or out.suffix.lower() != ".toml":
        raise InputError(f"{out}: --out should name the new rig's file, such as calibrated.toml.")
    if os.path.lexists(out) and not overwrite:
        raise InputError(f"{out}: already exists. Choose another name, or replace it with --overwrite.")
    check_writable(out.parent)
    typed = load_rig(rig) if rig else None
    if typed and not (live or coordinator) and any(node.paths for node in typed.nodes):
        found = _from_files(typed, anew)
    else:
        from roomears.runtime.calibrate import calibrate_live

        say("Listening. Talk for ten seconds at each of five or more places, between the nodes and round them.")
        found = calibrate_live(typed, anew, coordinator, key, seconds, lambda places: say(f"Places heard: {places}"))
    remarks = {name: _remark(found, name) for name in found.found}
    write_whole(out, rewritten(rig, out, found.rig, remarks).encode())
    _show(found, out)


def _from_files(rig: "Rig", anew: bool) -> "Calibration":
    from roomears.cli.report import progress_bar

    with progress_bar() as progress:
        from roomears.runtime.calibrate import calibrate

        return calibrate(rig, anew=anew, progress=progress)


def _remark(found: "Calibration", name: str) -> str:
    within = _within(found, name)
    return within if within == _ORIGIN else f"from sound, to {within}"


def _within(found: "Calibration", name: str) -> str:
    node = next(own for own in found.rig.nodes if own.name == name)
    if not (stance := found.found.get(name)):
        return "as given" if node.position else ""
    if not found.keeps_frame and not stance.region.major_m:
        return _ORIGIN
    degrees = "" if node.yaw_deg is None else f" and {stance.yaw_error_deg:.1f} degrees"
    return f"{100 * stance.region.major_m:.0f} cm{degrees}"


def _show(found: "Calibration", out: Path) -> None:
    from roomears.cli.report import show_table

    for warning in [*found.warnings, *(f"Node {name} was not placed: {why}." for name, why in found.left.items())]:
        say(f"Warning: {warning}", to_stderr=True)
    say(f"Heard speech from {found.places} places.\n")
    rows = [
        {
            "Node": node.name,
            "Position (m)": ", ".join(f"{at:z.2f}" for at in node.position or ()),
            "Yaw (deg)": "" if node.yaw_deg is None else f"{node.yaw_deg:z.1f}",
            "Within (90%)": _within(found, node.name),
        }
        for node in found.rig.nodes
    ]
    show_table(rows, left=("Node", "Position (m)", "Within (90%)"))
    if not found.keeps_frame:
        say("The rig had too few poses to place the walls, so the new one has no [room].")
    say(f"Wrote {out}")

"""`roomears fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from roomears.cli.text import say
from roomears.common.errors import InputError

_KINDS = (".png", ".npz")


def fuse(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="NAME", help="Writes NAME.png and NAME.npz, or only the one named. By default DIR/fused."),
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="joint|sum|product", help="The joint GSCT, or the nodes' own maps combined.")
    ] = "joint",
    exclude: Annotated[list[str] | None, typer.Option(metavar="NODE", help="Leave it out. May be repeated.")] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="NODE=W", help="Weight it; the others have 1. May be repeated.")
    ] = None,
    band: Annotated[str, typer.Option(metavar="LOW:HIGH", help="In Hz.")] = "500:7500",
    span: Annotated[str | None, typer.Option(metavar="START:STOP", help="In seconds. By default, all.")] = None,
    height: Annotated[float | None, typer.Option(metavar="M", help="Of the map. By default, a mouth's.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files if they exist.")] = False,
) -> None:
    """Draw a result's likelihood map again, with the nodes, rule, band and time of your choice."""
    from roomears.cli.places import unused, write_whole
    from roomears.common.manifest import RESULT_FILE, read_manifest
    from roomears.coordinator.fusion.export import as_npz, as_png
    from roomears.runtime.fuse import fuse

    weights = dict(map(_weight, weight or [])) | dict.fromkeys(exclude or [], 0.0)
    span_s, band_hz = _range("--span", span) if span else None, _range("--band", band)
    maps = fuse(folder, span_s, rule=rule, weights=weights, band_hz=band_hz, height_m=height)
    manifest, name = read_manifest(folder), out or (folder / "fused" if overwrite else unused(folder / "fused", _KINDS))
    paths = [name] if name.suffix.lower() in _KINDS else [Path(f"{name}{kind}") for kind in _KINDS]
    for path in paths:
        if path.exists() and (RESULT_FILE.match(path.name) or not overwrite):
            fix = "" if RESULT_FILE.match(path.name) else ", or replace it with --overwrite"
            raise InputError(f"{path}: already exists. Choose another name{fix}.")
    assert manifest.rig
    for path in paths:
        write_whole(path, (as_png if path.suffix.lower() == ".png" else as_npz)(maps, manifest.rig, manifest.talkers))
        say(f"Wrote {path}")


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name or text, float(number if name else "")
    except ValueError:
        raise InputError(f"--weight should be NODE=W, such as n1=0.5 (found {text!r}).") from None


def _range(option: str, text: str) -> tuple[float, float]:
    """Either end may be left out."""
    try:
        low, high = text.split(":")
        return float(low or 0), float(high or 1e9)
    except ValueError:
        raise InputError(f"{option} should be two numbers with a colon between them (found {text!r}).") from None

"""`roomears view`."""

from pathlib import Path
from typing import Annotated

import typer

from roomears.cli.console import listening, serve_result
from roomears.cli.options import ConsoleCert, ConsoleHost, ConsoleKey, ConsolePort
from roomears.cli.service import service
from roomears.common.errors import InputError
from roomears.runtime.network.address import THIS_MACHINE


def view(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result, or a live run's folder of them.")],
    rig: Annotated[
        Path | None,
        typer.Option(metavar="RIG.toml", help="Where the nodes' places are read and saved. By default DIR/rig.toml."),
    ] = None,
    console_port: ConsolePort = None,
    console_host: ConsoleHost = THIS_MACHINE,
    console_cert: ConsoleCert = None,
    console_key: ConsoleKey = None,
) -> None:
    """Show a result in the web console, until Ctrl-C."""
    with service(), listening(console_host, console_port, console_cert, console_key, False) as access:
        from roomears.common.rig import load_rig

        if rig and rig.exists():
            load_rig(rig)
        elif rig and not rig.parent.is_dir():
            raise InputError(f"--rig {rig}: there is no such folder. Name a rig, or a place to save one.")
        if access:
            serve_result(folder, rig, access)

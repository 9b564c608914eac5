"""The commands, under one name."""

from typing import Annotated

import typer

from roomears.cli import sim
from roomears.cli.batch import batch
from roomears.cli.calibrate import calibrate
from roomears.cli.cancel_echo import cancel_echo
from roomears.cli.coordinator import coordinator
from roomears.cli.demo import demo
from roomears.cli.devices import devices
from roomears.cli.doctor import doctor
from roomears.cli.fuse import fuse
from roomears.cli.init import init
from roomears.cli.key import key
from roomears.cli.listen import listen
from roomears.cli.measure import measure
from roomears.cli.methods import methods
from roomears.cli.mute import mute
from roomears.cli.node import node
from roomears.cli.reproduce import reproduce
from roomears.cli.separate import separate
from roomears.cli.simulate import simulate
from roomears.cli.status import status
from roomears.cli.transcribe import transcribe
from roomears.cli.view import view

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is quicker, and leaves users' [brackets] and long paths as they are
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command()(init)
app.command()(separate)
app.command()(batch)
app.command()(transcribe)
app.command()(doctor)
app.command()(view)
app.command()(calibrate)
app.command()(fuse)
app.command()(cancel_echo)
app.command()(coordinator)
app.command()(node)
app.command()(simulate)
app.command()(status)
app.command()(listen)
app.command()(mute)
app.command()(key)
app.command()(devices)
app.command()(measure)
app.command()(methods)
app.command()(reproduce)
app.add_typer(sim.app, name="sim")
app.command()(sim.score)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"roomears {version('roomears')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Who speaks where and when, with one clean track per talker, from unsynchronised microphone arrays.

    Start with: roomears demo
    """

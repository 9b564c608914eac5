"""`roomears demo`."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.console import listening, serve_result
from roomears.cli.options import ConsoleCert, ConsoleHost, ConsoleKey, ConsolePort, NoConsole
from roomears.cli.places import unused
from roomears.cli.separate import Overwrite, separate_into
from roomears.cli.text import say
from roomears.cli.transcribe import Language, Model, Transcribe, add_transcript, recognising
from roomears.runtime.network.address import THIS_MACHINE

if TYPE_CHECKING:
    from roomears.common.result import Result

DEFAULT_FOLDER = Path("roomears-demo")


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"The folder for the result. By default a new one, {DEFAULT_FOLDER}."),
    ] = None,
    television: Annotated[
        bool, typer.Option("--television", help="Add a television that talks as loudly as the people, and cancel it.")
    ] = False,
    transcribe: Transcribe = False,
    model: Model = None,
    language: Language = None,
    overwrite: Overwrite = False,
    no_console: NoConsole = False,
    console_port: ConsolePort = None,
    console_host: ConsoleHost = THIS_MACHINE,
    console_cert: ConsoleCert = None,
    console_key: ConsoleKey = None,
) -> None:
    """Simulate a room and separate its talkers. Needs no input or hardware.

    It then shows the result in the web console until Ctrl-C. With --no-console it exits.
    """
    from roomears.cli.report import show_result
    from roomears.common.destination import check_destination

    folder = out or unused(DEFAULT_FOLDER)
    check_destination(folder, overwrite)
    with (
        listening(console_host, console_port, console_cert, console_key, no_console) as access,
        recognising(transcribe, model, language) as recogniser,
    ):
        say("Simulating a room with several talkers and unsynchronised arrays. The voices are synthesised.")
        if television:
            say("A television talks too. Its signal is known, so it is cancelled, and is not counted as a talker.")
        say("The first run also compiles the kernels; later runs are much quicker.\n")
        rig_path, result = _render_and_separate(folder, overwrite, television)
        show_result(result, folder)
        add_transcript(folder, recogniser)
        if recogniser:
            recogniser.close()
        _say_what_to_try(result, folder, rig_path)
        if access:
            say()
            serve_result(folder, rig_path, access)


def _render_and_separate(folder: Path, overwrite: bool, television: bool) -> tuple[Path, "Result"]:
    from roomears.sim.demo import render_demo

    is_new = not folder.exists()
    recordings = unused(folder / "recordings")
    try:
        rig_path = Path(render_demo(recordings, television))
        return rig_path, separate_into(folder, overwrite, [rig_path])
    except BaseException:
        shutil.rmtree(recordings, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def _say_what_to_try(result: "Result", folder: Path, rig_path: Path) -> None:
    from roomears.common.manifest import PICTURE, track_name

    say("\nListen first to what one array heard, with everyone at once:")
    say(f"  {rig_path.with_name((result.rig.nodes[0].file or rig_path).name)}")
    for loudspeaker in result.rig.loudspeakers:
        say(f"and to what the {loudspeaker.name} played:\n  {rig_path.with_name(loudspeaker.paths[0].name)}")
    say("then to each talker alone:")
    for talker in result.talkers:
        say(f"  {folder / track_name(talker.id)}")
    say(f"See where they stood and when they spoke:\n  {folder / PICTURE}")
    say(f"For your own recordings, copy and edit {rig_path}, then run:")
    say("  roomears separate rig.toml --out DIR")

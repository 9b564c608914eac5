"""`roomears simulate`."""

import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.console import COMPILING, listening, serving_live
from roomears.cli.options import (
    ConsoleCert,
    ConsoleHost,
    ConsoleKey,
    ConsolePort,
    JsonLines,
    KeepRaw,
    Latency,
    Method,
    NoConsole,
    Out,
    Output,
    Talkers,
)
from roomears.cli.outlet import Outlet
from roomears.cli.service import json_line, load_kernels, service, stop_on_signals, words_line
from roomears.cli.sim import choose_scenario
from roomears.cli.text import say
from roomears.cli.transcribe import Language, Model, Transcribe, transcribing_live
from roomears.common.errors import InputError
from roomears.runtime.network.address import THIS_MACHINE

if TYPE_CHECKING:
    from collections.abc import Sequence

    from roomears.common.rig import Rig
    from roomears.common.rig_tables import Input
    from roomears.console.live import Live
    from roomears.coordinator.live.events import Event
    from roomears.sim import Scenario
    from roomears.sim.live.launcher import Simulation
    from roomears.sim.values import Recorded

_OUTAGE = "NAME@S[:BACK_AT]"


def simulate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="RIG.toml|SCENARIO.toml|KIND",
            help="A rig with a file for each node. A scenario, or a kind such as office, is rendered into DIR first.",
        ),
    ],
    out: Out,
    talkers: Talkers = None,
    method: Method = "cacg",
    output: Output = "filter",
    latency: Latency = 0.5,
    record: KeepRaw = False,
    transcribe: Transcribe = False,
    model: Model = None,
    language: Language = None,
    json: JsonLines = False,
    loss: Annotated[float, typer.Option(metavar="PERCENT", help="Lose so many packets. TCP stalls for each.")] = 0,
    delay: Annotated[str, typer.Option(metavar="MS[+JITTER]", help="Delay every link, each way.")] = "0",
    crash: Annotated[
        list[str] | None, typer.Option(metavar=_OUTAGE, help="Kill a node, and start it again. May be repeated.")
    ] = None,
    cut: Annotated[
        list[str] | None, typer.Option(metavar=_OUTAGE, help="Cut a node off, and mend its link. May be repeated.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="As for: roomears sim render")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="As for: roomears sim render")] = None,
    voices: Annotated[Path | None, typer.Option(metavar="DIR", help="As for: roomears sim render")] = None,
    no_console: NoConsole = False,
    console_port: ConsolePort = None,
    console_host: ConsoleHost = THIS_MACHINE,
    console_cert: ConsoleCert = None,
    console_key: ConsoleKey = None,
) -> None:
    """Run the live network on this machine, from files.

    Each node is a process of its own, which plays its file at real-time pace over real sockets. Times count from the
    first node's first sample. It exits when the files end; `roomears view DIR` then shows the result.
    """
    _take_hangup_as_sigterm()
    finished: Path | None = None
    with service() as log, closing(Outlet(sys.stdout)) as stdout, ExitStack() as stack:
        # Before the slow imports, so that a bad rig is refused quickly.
        rig, user = _rig_or_scenario(source, seed, seconds, voices), log if json else stdout
        from roomears.coordinator.options import Options
        from roomears.runtime.network.coordinator_driver import Keeping
        from roomears.sim.live.launcher import Simulation
        from roomears.sim.live.mishaps import parse_link, parse_outages

        options, link = Options(talkers, method, output, latency_s=latency).for_live(rig), parse_link(loss, delay)
        outages = parse_outages(crash or [], cut or [], [own.name for own in _players(rig)])
        access = stack.enter_context(listening(console_host, console_port, console_cert, console_key, no_console))
        words = stack.enter_context(transcribing_live(transcribe, model, language))
        live = stack.enter_context(serving_live(access, out, user.say, log.say))
        report = _json_lines(stdout) if json else _newcomers(stdout)

        def watch(event: "Event") -> None:
            report(event)
            if live:
                live.watch(event)

        _note(live, "Preparing the room's recordings.")
        rig, rig_path = _with_files(rig, Path(source), out, user)
        with closing(
            Simulation(rig, options, Keeping(out, record), log.say, watch, link, outages, transcriber=words)
        ) as simulation:
            user.say(_welcome(simulation))
            _note(live, COMPILING)
            load_kernels(simulation.prepare, log)
            if live:
                from roomears.cli.saboteur import FleetSaboteur

                live.attach(simulation.coordinator, rig_path, FleetSaboteur(simulation.fleet))
            stop = stop_on_signals()
            if words:
                words.hurry = stop
            simulation.run(stop)
        if stop.is_set():
            log.say(f"The result so far is in {simulation.coordinator.keeping.path}")
        else:
            finished = simulation.coordinator.keeping.path
    if finished is None:
        raise KeyboardInterrupt
    with redirect_stdout(sys.stderr if json else sys.stdout):
        _show(finished)


def _note(live: "Live | None", progress: str) -> None:
    if live:
        live.progress = progress


def _take_hangup_as_sigterm() -> None:
    """So that a closed terminal also finishes the result. Under nohup it stays ignored."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _rig_or_scenario(source: str, seed: int | None, seconds: float | None, voices: Path | None) -> "Rig | Scenario":
    from roomears.runtime.recordings import open_inputs

    if _is_scenario(source):
        return choose_scenario(source, seed, seconds, voices)
    rig = open_inputs(source)[0]
    if (seed, seconds, voices) != (None, None, None):
        raise InputError(f"--seed, --seconds and --voices shape a simulated room, but {source} is a rig. Drop them.")
    return rig


def _players(rig: "Rig | Scenario") -> "Sequence[Input | Recorded]":
    """Those that get a process each."""
    from roomears.sim import Scenario

    return rig.recorded if isinstance(rig, Scenario) else [*rig.nodes, *rig.loudspeakers]


def _is_scenario(source: str) -> bool:
    from roomears.common.tomlfile import parse_toml

    if not Path(source).is_file():
        return source.isalnum()
    try:
        return source.endswith(".npz") or bool({"seconds", "talker"} & parse_toml(Path(source)).keys())
    except InputError:  # the rig's reader says what is wrong
        return False


def _with_files(rig: "Rig | Scenario", source: Path, out: Path, user: Outlet) -> tuple["Rig", Path]:
    """The rig, and its file."""
    from roomears.common.rig import load_rig
    from roomears.sim import Scenario, render

    if not isinstance(rig, Scenario):
        return rig, source
    folder = out / "scene"
    if os.path.lexists(folder):
        folder = Path(tempfile.mkdtemp(prefix="scene-", dir=out))
    user.say(f"Rendering {rig.seconds:g} s of a room, with its truth, into {folder}")
    path = render(rig, folder).rig
    return load_rig(path), path


def _welcome(simulation: "Simulation") -> str:
    length_s = simulation.end_s - simulation.start_s
    reach = f"--coordinator {simulation.address} --key {shlex.quote(str(simulation.key))}"
    return (
        f"Playing {length_s:.1f} s through {', '.join(simulation.playlist)}. Ctrl-C stops it. Meanwhile:\n"
        f"  roomears status --watch {reach}\n"
        f"  roomears listen {reach}\n"
        f"  in Python: roomears.connect({str(simulation.address)!r}, {str(simulation.key)!r})"
    )


def _json_lines(stdout: Outlet) -> Callable[[object], None]:
    from roomears.common.updates import Update

    return lambda event: stdout.say(json_line(event)) if isinstance(event, Update) else None


def _newcomers(stdout: Outlet) -> Callable[[object], None]:
    from roomears.common.updates import Update

    seen: set[int] = set()

    def watch(event: object) -> None:
        if isinstance(event, Update):
            for talker in (talker for talker in event.talkers if talker.id not in seen):
                seen.add(talker.id)
                place = f" at {', '.join(f'{metres:.2f}' for metres in talker.position)} m" if talker.position else ""
                stdout.say(f"At {event.time_s:.1f} s: talker {talker.id}{place}.")
            for said in event.words:
                stdout.say(words_line(said))

    return watch


def _show(folder: Path) -> None:
    from roomears.cli.report import show_result
    from roomears.common.result import load_result

    say()
    show_result(load_result(folder, spool_folder=folder), folder)

"""`roomears coordinator`."""

import math
import shlex
import socket
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.console import COMPILING, listening, own_rig, serving_live
from roomears.cli.options import (
    Bind,
    ConsoleCert,
    ConsoleHost,
    ConsoleKey,
    ConsolePort,
    JsonLines,
    KeepRaw,
    KeyFile,
    Latency,
    Method,
    NoConsole,
    Out,
    Output,
    Talkers,
)
from roomears.cli.outlet import Outlet
from roomears.cli.service import json_line, load_kernels, service, stop_on_signals
from roomears.cli.transcribe import Language, Model, Transcribe, transcribing_live
from roomears.common.errors import InputError
from roomears.runtime.network.address import (
    COORDINATOR_PORT,
    EVERYWHERE,
    THIS_MACHINE,
    Address,
    is_everywhere,
    is_loopback,
)

if TYPE_CHECKING:
    from roomears.common.rig import Rig
    from roomears.coordinator.live.events import Event


def coordinator(
    out: Out,
    rig: Annotated[
        Path | None, typer.Argument(metavar="RIG.toml", help="Without it there are tracks, but no positions.")
    ] = None,
    talkers: Talkers = None,
    method: Method = "cacg",
    output: Output = "filter",
    latency: Latency = 0.5,
    record: KeepRaw = False,
    max_gb: Annotated[
        float | None, typer.Option(metavar="N", help="Stop recording at this many gigabytes. The network goes on.")
    ] = None,
    transcribe: Transcribe = False,
    model: Model = None,
    language: Language = None,
    json: JsonLines = False,
    key: KeyFile = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The TCP port for nodes and clients. 0 picks one.")
    ] = COORDINATOR_PORT,
    bind: Bind = EVERYWHERE,
    no_console: NoConsole = False,
    console_port: ConsolePort = None,
    console_host: ConsoleHost = THIS_MACHINE,
    console_cert: ConsoleCert = None,
    console_key: ConsoleKey = None,
) -> None:
    """Run the centre of a live network, until Ctrl-C.

    It makes the network's key if there is none, gives each node its part of the rig, and writes the result as it goes.
    """
    with (
        service() as log,
        closing(Outlet(sys.stdout)) as stdout,
        listening(console_host, console_port, console_cert, console_key, no_console) as access,
    ):
        from roomears.common.rig import load_rig
        from roomears.coordinator.options import Options

        # Before the imports that load numba, so that bad input is refused at once.
        layout = load_rig(rig) if rig else None
        options = Options(talkers, method, output, latency_s=latency).for_live(layout)

        from roomears.common.updates import Update
        from roomears.coordinator.live.warm_up import warm_up
        from roomears.runtime.network.coordinator_driver import CoordinatorDriver, Keeping
        from roomears.runtime.network.key import load_or_make_key

        def watch(event: "Event") -> None:
            if live:
                live.watch(event)
            if json and isinstance(event, Update):
                stdout.say(json_line(event))

        keeping, user = Keeping(out, record, _bytes(max_gb)), log if json else stdout
        secret, is_new = load_or_make_key(key)
        user.say(f"{'Made the' if is_new else 'The'} network key: {secret.path}")
        with (
            transcribing_live(transcribe, model, language) as words,
            serving_live(access, out, user.say, log.say) as live,
            closing(
                CoordinatorDriver(layout, options, secret, Address(bind, port), keeping, log.say, watch, words)
            ) as driver,
        ):
            if live:
                live.progress = COMPILING
                live.attach(driver, rig or own_rig(out))
            load_kernels(lambda: warm_up(options), log)
            stop = stop_on_signals()
            user.say(_welcome(driver.address, secret.path, layout))
            driver.run(stop)
        user.say(f"Stopped. The result is in {driver.keeping.path}")


def _bytes(gigabytes: float | None) -> int | None:
    if gigabytes is not None and not (math.isfinite(gigabytes) and gigabytes >= 0):
        raise InputError(f"--max-gb should be a number of gigabytes, 0 or more (found {gigabytes:g}).")
    return None if gigabytes is None else round(gigabytes * 1e9)


def _welcome(address: Address, key: Path, rig: "Rig | None") -> str:
    name = shlex.quote(rig.nodes[0].name) if rig else "NAME"
    device = "" if rig and rig.nodes[0].device else " --device DEVICE"
    if is_loopback(address.host):
        return (
            f"Listening on {address}\n"
            "Only nodes on this machine can join. For each, run:\n"
            f"  roomears node --name {name}{device} --key {shlex.quote(str(key))} --coordinator {address}"
        )
    public = address._replace(host=socket.gethostname()) if is_everywhere(address.host) else address
    return (
        f"Listening on {address}\n"
        "Copy the key to each node's machine, and run there:\n"
        f"  roomears node --name {name}{device} --key {shlex.quote(key.name)}\n"
        f"If mDNS does not reach it, add: --coordinator {public}"
    )

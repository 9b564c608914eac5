"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")]
Talkers = Annotated[int | None, typer.Option(metavar="N", help="How many talk. By default they are counted.")]
Method = Annotated[str, typer.Option(metavar="NAME", help="How to separate. `roomears methods` lists the choices.")]
Permutation = Annotated[
    str | None, typer.Option(metavar="NAME", help="How a per-bin method orders its bins. See `roomears methods`.")
]
Ring = Annotated[bool, typer.Option(help="Whether nodes pass what they learn round the ring.")]
Output = Annotated[
    str, typer.Option(metavar="filter|mask", help="Linear filters over all microphones, or binary masks.")
]

Latency = Annotated[
    float, typer.Option(metavar="S", help="The longest delay from sound to separated audio. Longer separates better.")
]
KeepRaw = Annotated[bool, typer.Option("--record", help="Also keep the raw microphones, with a rig to replay them.")]
JsonLines = Annotated[bool, typer.Option("--json", help="Print the talkers as one JSON object a line, without audio.")]
KeyFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The network's key. By default $ROOMEARS_KEY, or ~/.config/roomears/network.key."
    ),
]
CoordinatorAt = Annotated[
    str | None,
    typer.Option(metavar="HOST[:PORT]", help="Where the coordinator is. By default: this machine, and mDNS."),
]
Bind = Annotated[str, typer.Option(metavar="HOST", help="The address of this machine to listen on.")]

NoConsole = Annotated[bool, typer.Option("--no-console", help="Serve no web console.")]
ConsolePort = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=0, max=65535, help="The console's port. By default 7472, or a free one. 0 picks one."
    ),
]
ConsoleHost = Annotated[
    str, typer.Option(metavar="HOST", help="Where the console listens. Any but loopback needs a certificate.")
]
ConsoleCert = Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM certificate, to serve it over HTTPS.")]
ConsoleKey = Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's private key.")]

"""`roomears sim render` and `roomears score`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.text import quoted, say
from roomears.common.errors import InputError

if TYPE_CHECKING:
    from roomears.sim import Scenario, Score

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def _group() -> None:
    """Simulate rooms with known truth."""


@app.command()
def render(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO",
            help="A scenario's TOML file, a measured ROOM.npz, or a kind: office, pairs, hall, mixed, meeting, crowd, "
            "thesis, stereo or television.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the scene.")],
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Picks the scene of a kind (default 1), or reseeds a file.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="How long a kind's scene lasts.")] = None,
    voices: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Speech for a kind's scene: one audio file for each voice.")
    ] = None,
) -> None:
    """Render a room into recordings and a rig, with the truth beside them."""
    from rich.console import Console
    from rich.progress import Progress

    from roomears import sim

    chosen = choose_scenario(scenario, seed, seconds, voices)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Rendering", total=1)
        scene = sim.render(chosen, out, lambda share: bar.update(task, completed=share))
    say(f"Rendered {chosen.seconds:g} s into {out}. Nodes: {len(chosen.nodes)}. Talkers: {len(chosen.talkers)}. Next:")
    say(f"  roomears separate {quoted(scene.rig)} --out {quoted(out / 'result')}")
    say(f"  roomears score {quoted(out)} {quoted(out / 'result')}")


def score(
    scene: Annotated[Path, typer.Argument(metavar="SCENE", help="A folder made by: roomears sim render")],
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A folder made by: roomears separate")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON instead of a table.")] = False,
) -> None:
    """Score a result against a simulated scene's truth."""
    from roomears import sim

    figures = sim.score(scene, result)
    say(json.dumps(asdict(figures), allow_nan=False) if as_json else f"{_summary(figures)}\n\n{_by_talker(figures)}")


def choose_scenario(name: str, seed: int | None, seconds: float | None, voices: Path | None) -> "Scenario":
    from roomears.sim import KINDS, load_scenario, scenario_of_kind
    from roomears.sim.measured import everyone_in

    is_bare_word = name.isalnum() and not Path(name).is_file()
    if name in KINDS or is_bare_word:
        return scenario_of_kind(name, 1 if seed is None else seed, seconds, voices)
    scenario: Scenario
    if name.endswith(".npz"):
        scenario = everyone_in(Path(name), seconds, voices)
    elif seconds is not None or voices is not None:
        raise InputError(f"--seconds and --voices are for a kind. In {name}, set 'seconds' and each talker's 'voice'.")
    else:
        scenario = load_scenario(name)
    return scenario if seed is None else scenario.model_copy(update={"seed": seed})


def _summary(figures: "Score") -> str:
    rows = {
        "Talkers": f"{figures.talkers_found} found, {figures.talkers_true} true",
        "SDR gain": _shown(figures.sdr_gain_db, "{:.1f} dB"),
        "SIR gain": _shown(figures.sir_gain_db, "{:.1f} dB"),
        "Colouring": _shown(figures.colouring_db, "{:.1f} dB"),
        "Diarization error": _shown(figures.diarization_error, "{:.1%}"),
        "Id changes": str(figures.id_changes),
        "Position error": _shown(figures.position_error_m, "{:.3f} m"),
        "Talkers located": _shown(figures.located, "{:.0%}"),
        "Nodes used": f"{figures.nodes_used:.0%}",
        "Drift error": _shown(figures.drift_error_ppm, "{:.2f} ppm"),
        "Offset error": _shown(figures.offset_error_s, "{:.4f} s"),
    }
    return "\n".join(f"{name:<19}{value}" for name, value in rows.items())


def _by_talker(figures: "Score") -> str:
    heads = ["Talker", "Track", "SDR, dB", "SDR gain", "SIR, dB", "SIR gain", "Colouring", "Off by, m"]
    rows = [heads]
    for number, one in enumerate(figures.talkers, 1):
        decibels = one.sdr_db, one.sdr_gain_db, one.sir_db, one.sir_gain_db, one.colouring_db
        cells = [_shown(one.track_id, "{}"), *(_shown(value, "{:.1f}") for value in decibels)]
        rows.append([str(number), *cells, _shown(one.position_error_m, "{:.3f}")])
    return "\n".join("  ".join(cell.rjust(len(head)) for cell, head in zip(row, heads, strict=True)) for row in rows)


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)

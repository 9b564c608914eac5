"""What the terminal shows of a job: its progress, and then its result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from roomears.cli.service import words_line
from roomears.cli.text import quoted, say
from roomears.common.manifest import MANIFEST, PICTURE, RTTM, track_name
from roomears.common.result import NodeClock, Result, Talker
from roomears.common.transcript import Transcript
from roomears.common.transcript_files import EXPORTS

MAX_BEARINGS_SHOWN = 4
MAX_UTTERANCES_SHOWN = 6
TABLE_WIDTH = 400  # wide enough that no cell is cut: a narrow terminal wraps the line instead


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields `progress(stage, fraction)`. A terminal gets a bar; a log or a pipe gets nothing."""
    console = Console(stderr=True)
    stage_column = TextColumn("{task.description:<24}", markup=False)
    columns = (SpinnerColumn("line"), stage_column, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task("starting", total=1.0)
        # A bar that reaches its total stops its clock, and saving is still to come.
        yield lambda stage, fraction: bar.update(task, description=stage, completed=min(fraction, 0.99))


def show_result(result: Result, folder: Path) -> None:
    """The warnings on stderr; the talkers, the clocks and the files on stdout."""
    for warning in result.warnings:
        say(f"Warning: {warning}", to_stderr=True)
    count = len(result.talkers)
    say(f"{count or 'No'} talker{'s' * (count != 1)} in {result.duration_s:.1f} s.\n")
    if result.talkers:
        show_table(
            [_talker_row(talker) for talker in result.talkers], left=("Name", "Position (m)", "Bearings (deg)", "Track")
        )
    if len(result.nodes) > 1:
        show_table([_node_row(node) for node in result.nodes], left=("Node",))
    say(f"Saved in {folder}: {MANIFEST}, {RTTM}, {PICTURE}{' and the tracks' if result.talkers else ''}.")
    if result.transcript:
        show_transcript(result.transcript, folder)


def show_transcript(transcript: Transcript, folder: Path) -> None:
    """How it begins, and where it is."""
    say()
    for said in transcript.utterances[:MAX_UTTERANCES_SHOWN]:
        say(words_line(said))
    if (more := len(transcript.utterances) - MAX_UTTERANCES_SHOWN) > 0:
        say(f"... and {more} more.")
    elif transcript.is_empty:
        say("No words were recognised.")
    say(f"The transcript is in {folder}: {', '.join(EXPORTS)}.")
    if missing_s := sum(end - start for start, end in transcript.missing):
        say(f"Warning: {missing_s:.1f} s were not transcribed. Run: roomears transcribe {quoted(folder)}", True)


def _talker_row(talker: Talker) -> dict[str, str]:
    bearings = [f"{name} {bearing:z.0f}" for name, bearing in talker.bearings_deg.items()]
    if len(bearings) > MAX_BEARINGS_SHOWN:
        bearings[MAX_BEARINGS_SHOWN:] = ["..."]
    return {
        "Talker": str(talker.id),
        "Name": talker.name,
        "Speech (s)": f"{talker.speech_s:.1f}",
        "Position (m)": "" if talker.position is None else ", ".join(f"{at:.2f}" for at in talker.position),
        "Within (m)": f"{talker.uncertainty.major_m:.2f}" if talker.uncertainty else "",
        "Bearings (deg)": ", ".join(bearings) if talker.position is None else "",
        "Track": track_name(talker.id),
    }


def _node_row(node: NodeClock) -> dict[str, str]:
    return {
        "Node": node.name,
        "Offset (s)": "not used" if node.offset_s is None else f"{node.offset_s:+z.4f}",
        "Drift (ppm)": "" if node.drift_ppm is None else f"{node.drift_ppm:+z.2f}",
    }


def show_table(rows: list[dict[str, str]], left: tuple[str, ...]) -> None:
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="left" if heading in left else "right")
    for row in rows:
        table.add_row(*(row[heading] or "-" for heading in headings))
    console = Console(width=TABLE_WIDTH, color_system=None, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(table)
    say("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))

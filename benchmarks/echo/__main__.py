"""Prints how well echo is cancelled: in the thesis's worst case, beside Speex and WebRTC, under devices' faults, on
real recordings, and how fast.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.echo import figures, peers
from roomears.common.errors import InputError
from roomears.reproduce.trials import Trials
from roomears.sim.voices import clip_names, voices_in

PARTS = "worst-case", "peers", "faults", "recordings", "speed"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.echo", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help="%(choices)s (default: all)")
    add("--seeds", nargs="+", type=int, default=range(501, 506), metavar="N", help="default: 501 to 505")
    add("--voices", type=Path, metavar="DIR", help="an audio file for each voice (default: the synthesised clips)")
    add("--music", type=Path, metavar="DIR", help="audio files for the loudspeaker, beside speech")
    add("--recordings", type=Path, metavar="DIR", help="pairs of NAME-mic.wav and NAME-reference.wav, at 16 kHz")
    options = parser.parse_args(arguments)
    for name, how in peers.missing().items():
        print(f"{name} is left out. To get it: {how}", file=sys.stderr)
    try:
        trials = Trials(voices=voices_in(options.voices) if options.voices else clip_names())
        music = voices_in(options.music) if options.music else []
        tables: dict[str, Callable[[], Iterator[list[str]]]] = {
            "worst-case": lambda: figures.worst_case(trials, options.seeds),
            "peers": lambda: figures.beside_peers(trials, options.seeds, music),
            "faults": lambda: figures.faults(trials, options.seeds),
            "recordings": lambda: figures.recordings(options.recordings),
            "speed": lambda: figures.speed(trials),
        }
        for part in options.parts:
            if part != "recordings" or options.recordings:
                _show(tables[part]())
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


def _show(rows: Iterator[list[str]]) -> None:
    heading = next(rows)
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()

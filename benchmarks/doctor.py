"""Puts mistakes into seeded scenes, and counts those that `doctor` names: `python -m benchmarks.doctor`."""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import roomears
from roomears.common.faults import Fault
from roomears.dsp.compiled import stay_on_one_core
from roomears.sim import Scene, render, scenario_of_kind, score
from roomears.sim.mistakes import MISTAKES, Mistake, SetUp

SECONDS_BY_KIND = {"office": 12, "mixed": 12, "hall": 12, "pairs": 12, "meeting": 24}
ONLY_SPOILING = ["hum", "offset", "not-numbers", "quiet-channel", "quiet-node", "silent"]
SPOILING = ["dead", "dying", "copy", "clipped-channel", "clipped-node", *ONLY_SPOILING]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mistakes", nargs="*", help=f"by default all, of: {', '.join(MISTAKES)}")
    parser.add_argument("--scenes", type=int, default=20, help="how many, each of which is also checked clean")
    parser.add_argument("--each", type=int, default=4, help="how many times each mistake is made")
    parser.add_argument("--first", type=int, default=401, help="the first seed")
    parser.add_argument("--voices", type=Path, help="a folder with one audio file for each voice")
    parser.add_argument("--sdr", action="store_true", help="measure what the mistakes cost on office instead")
    arguments = parser.parse_args()
    if unknown := set(arguments.mistakes) - set(MISTAKES):
        parser.error(f"there is no mistake called {min(unknown)}")
    if min(arguments.scenes, arguments.each) < 1:
        parser.error("--scenes and --each should be at least 1")
    stay_on_one_core()
    kinds = ["office"] * arguments.each if arguments.sdr else islice(cycle(SECONDS_BY_KIND), arguments.scenes)
    with TemporaryDirectory() as folder:
        scenes = [
            render(
                scenario_of_kind(kind, seed, SECONDS_BY_KIND[kind], arguments.voices), Path(folder, f"{kind}-{seed}")
            )
            for seed, kind in enumerate(kinds, arguments.first)
        ]
        if arguments.sdr:
            _measure_cost(scenes, arguments.mistakes or SPOILING)
        else:
            _count(
                scenes, arguments.mistakes or [name for name in MISTAKES if name not in ONLY_SPOILING], arguments.each
            )
    print(f"{time.process_time():.0f} s of CPU")
    return 0


def _count(scenes: list[Scene], names: list[str], each: int) -> None:
    alarms = [fault for scene in scenes for fault in _shown(scene, "clean", roomears.doctor(scene.rig).faults)]
    rows, turns, totals = [], cycle(scenes), np.zeros(3, int)
    for name in names:
        tally = np.zeros(3, int)
        for scene, set_up in islice(_spoiled(MISTAKES[name], turns, len(scenes)), each):
            faults = roomears.doctor(set_up.write(scene.folder.parent)).faults
            others = [fault for fault in faults if not MISTAKES[name].is_named(set_up, fault)]
            tally += 1, len(others) < len(faults), len(others)
            if others or not faults:
                _shown(scene, f"{name} at {set_up.node} {sorted(set_up.channels)}", faults, always=True)
        rows.append(f"| {name} | {tally[1]} of {tally[0]} | {tally[2]} |")
        totals += tally
    print("\n| Mistake | Named | Other faults reported |\n|---|---|---|", *rows, sep="\n")
    print(f"| All | {totals[1]} of {totals[0]} | {totals[2]} |")
    print(f"\nFalse alarms in {len(scenes)} clean scenes: {len(alarms)}")


def _spoiled(mistake: Mistake, scenes: Iterator[Scene], count: int) -> Iterator[tuple[Scene, SetUp]]:
    """The next scenes that have a node for this mistake, until `count` in a row have none."""
    passed = 0
    while passed < count:
        scene, passed = next(scenes), passed + 1
        nodes = scene.scenario.nodes
        if len(nodes) >= mistake.nodes and (fit := [node.name for node in nodes if len(node.mics) >= mistake.mics]):
            set_up = SetUp.of(scene, fit[scene.scenario.seed % len(fit)], scene.scenario.seed)
            mistake.make(set_up)
            passed = 0
            yield scene, set_up


def _shown(scene: Scene, case: str, faults: list[Fault], always: bool = False) -> list[Fault]:
    if faults or always:
        print(f"{scene.folder.name}, {case}: {' '.join(fault.warning for fault in faults) or 'nothing'}", flush=True)
    return faults


def _measure_cost(scenes: list[Scene], names: list[str]) -> None:
    clean = np.array([score(scene, roomears.separate(scene.rig)).sdr_gain_db for scene in scenes])
    print("| Mistake | SDR gain, dB | Mean loss | Worst loss |\n|---|---|---|---|")
    print(f"| none | {clean.mean():.1f} | | |")
    for name in names:
        losses = clean - [_gain_db(scene, name) for scene in scenes]
        print(f"| {name} | {np.mean(clean - losses):.1f} | {losses.mean():z.1f} | {losses.max():z.1f} |", flush=True)


def _gain_db(scene: Scene, name: str) -> float:
    """Without the first node, tracks tick with another clock than the truth's, and cannot be scored."""
    nodes, seed = scene.scenario.nodes[name == "silent" :], scene.scenario.seed
    MISTAKES[name].make(set_up := SetUp.of(scene, nodes[seed % len(nodes)].name, seed))
    return score(scene, roomears.separate(set_up.write(scene.folder.parent))).sdr_gain_db or 0.0


if __name__ == "__main__":
    sys.exit(main())

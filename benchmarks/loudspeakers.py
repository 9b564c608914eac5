"""What a loudspeaker costs, on files and on the live network's virtual time: python -m benchmarks.loudspeakers"""

import argparse
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import roomears
from benchmarks.live.quality import tail_of
from roomears.common.rig import Rig, load_rig
from roomears.common.track import Track
from roomears.common.updates import Status, Update
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.options import Options
from roomears.dsp.units import RATE
from roomears.sim import Scenario, Scene, render, scenario_of_kind, score
from roomears.sim.listening import listen
from roomears.sim.virtual import Feed, VirtualNetwork

Table = dict[str, Any]
Row = tuple[bool, bool, float | None, float]  # the count is right, a loudspeaker is reported, SDR, CPU time

_APART = {"node": None, "offset_s": -7.3, "drift_ppm": 63, "rate_hz": 44100}
_SETTLING_S = 8
_BESIDE_M = 0.6
CASES = ["office", "no-reference", "wired", "file", "music", "two", "loud", "alone"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(501, 506)))
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--voices", type=Path, help="a folder with an audio file for each voice")
    parser.add_argument("--music", default="music", help="an audio file; by default it is synthesised")
    parser.add_argument("--method", default="cacg")
    parser.add_argument("--live", action="store_true", help=f"score the stream, after its first {_SETTLING_S} s")
    given = parser.parse_args()
    print("| Case | Right count | Loudspeaker reported | SDR, dB | Each seed's | CPU, s |\n|---|---|---|---|---|---|")
    for case in given.cases:
        rows = []
        for seed in given.seeds:
            with tempfile.TemporaryDirectory() as folder:
                scene = render(_scenario(case, seed, given), folder)
                rig = _deaf(load_rig(scene.rig)) if case == "no-reference" else load_rig(scene.rig)
                rows.append((_live if given.live else _on_files)(scene, rig, given.method))
        right, reported, sdrs_db, cpu_s = np.array(rows, float).T
        each = " ".join(f"{own:.1f}" for own in sdrs_db)
        counts = " | ".join(f"{own.sum():.0f} of {len(rows)}" for own in (right, reported))
        print(f"| {case} | {counts} | {sdrs_db.mean():.1f} | {each} | {np.median(cpu_s):.1f} |", flush=True)


def _scenario(case: str, seed: int, given: argparse.Namespace) -> Scenario:
    usual = scenario_of_kind("television", seed, given.seconds, given.voices)
    tables = usual.model_dump(by_alias=True, exclude_unset=True)
    television, middle = tables["loudspeaker"][0], np.divide(usual.room.size, 2)
    place = np.array(television["positions"][0])
    beside = place + np.sign(middle - place) * [0.3, 0.3, 0]
    music = {"name": "radio", "sound": given.music, "positions": [place.tolist(), beside.tolist()]}
    opposite = [(2 * middle - place).tolist()]
    loudspeakers: dict[str, list[Table]] = {
        "office": [],
        "file": [television | _APART],
        "music": [music | _APART],
        "two": [television, music | {"positions": opposite, "node": "n2", "delay_s": 0.25}],
        "loud": [television | {"level_db": 15, "distortion": 0.15}],
        "alone": [television | {"distortion": 0.3}],
    }
    talkers = [] if case == "alone" else tables["talker"]
    return Scenario.model_validate(tables | {"loudspeaker": loudspeakers.get(case, [television]), "talker": talkers})


def _deaf(rig: Rig) -> Rig:
    only_mics = [{"reference_channels": [], "channels": list(range(len(node.mics or ())))} for node in rig.nodes]
    return rig.model_copy(
        update={"nodes": [node.model_copy(update=own) for node, own in zip(rig.nodes, only_mics, strict=True)]}
    )


def is_at_a_loudspeaker(scenario: Scenario, positions: Iterable[Sequence[float] | None]) -> bool:
    """Whether any of them is beside one, and nearer to it than to every talker."""
    loudspeakers = [place for own in scenario.loudspeakers for place in own.positions]
    seats = [own.position for own in scenario.talkers if own.position]
    return any(
        math.dist(at[:2], place[:2]) < min([_BESIDE_M, *(math.dist(at[:2], seat[:2]) for seat in seats)])
        for at in positions
        if at
        for place in loudspeakers
    )


def _on_files(scene: Scene, rig: Rig, method: str) -> Row:
    began_s = time.process_time()
    result = roomears.separate(rig, method=method)
    cpu_s, found = time.process_time() - began_s, score(scene, result)
    is_reported = is_at_a_loudspeaker(scene.scenario, [own.position for own in result.talkers])
    return found.talkers_found == found.talkers_true, is_reported, found.sdr_db, cpu_s


def _live(scene: Scene, rig: Rig, method: str) -> Row:
    """The count is of all the ids that a client was sent audio for. The time is that of all processes."""
    feeds = {
        own.name: Feed(
            soundfile.read(scene.folder / own.file_name, dtype="float32", always_2d=True)[0].T,
            own.rate_hz,
            own.offset_s,
        )
        for own in scene.scenario.recorded
    }
    network = VirtualNetwork(lambda instance: LiveCoordinator(rig, Options(method=method), instance), feeds)
    tracks, lead_s, began_s = defaultdict[int, Track](Track), 0.0, time.process_time()
    positions = set()
    for event in network.run(scene.scenario.seconds - 0.1):
        lead_s = (event.nodes[0].offset_s or 0.0) if isinstance(event, Status) else lead_s
        for talker in event.talkers if isinstance(event, Update) else ():
            positions.add(talker.position)
            if talker.audio is not None:
                start = round(talker.start_s * RATE)
                tracks[talker.id].add(max(start, 0), talker.audio[max(-start, 0) :])
    cpu_s, true = time.process_time() - began_s, len(scene.scenario.talkers)
    if not true:
        return not tracks, bool(positions), None, cpu_s
    tail = tail_of(scene, _SETTLING_S)
    return (
        len(tracks) == true,
        is_at_a_loudspeaker(scene.scenario, positions),
        float(np.mean([own.sdr_db for own in listen(tail, list(tracks.values()), lead_s + _SETTLING_S)])),
        cpu_s,
    )


if __name__ == "__main__":
    main()

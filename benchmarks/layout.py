"""Positions, their regions, and calibration: python -m benchmarks.layout"""

import argparse
import math
import tempfile
import time

import numpy as np

import roomears
from benchmarks.fit import pose_errors
from roomears.sim import Scenario, render, scenario_of_kind
from roomears.sim.scenario import Waypoint

_SWAY_S = 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["positions", "calibrate"])
    parser.add_argument("--kinds", nargs="+", default=["office", "pairs", "mixed", "hall", "meeting"])
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(101, 106)))
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--sway", type=float, default=0, help="the standard deviation of each head's place, in metres")
    given = parser.parse_args()
    for kind in given.kinds:
        scenarios = [scenario_of_kind(kind, seed, given.seconds) for seed in given.seeds]
        print(
            f"{kind}: {(_positions if given.job == 'positions' else _calibration)(scenarios, given.sway)}", flush=True
        )


def _positions(scenarios: list[Scenario], sway_m: float) -> str:
    medians_m, inside, heights_m, talkers = [], [], [], 0
    for scenario in scenarios:
        with tempfile.TemporaryDirectory() as folder:
            result = roomears.separate(render(_swaying(scenario, sway_m), folder).rig)
        found, errors_m = [(np.array(own.position), own.uncertainty) for own in result.talkers if own.uncertainty], []
        for true in (talker.waypoints()[1][0] for talker in scenario.talkers if found):
            position, region = min(found, key=lambda own: math.dist(own[0][:2], true[:2]))
            x_m, y_m, z_m = true - position
            errors_m.append(math.hypot(x_m, y_m))
            inside.append(region.holds(x_m, y_m))
            heights_m += [(abs(z_m), abs(z_m) <= region.height_m)] if region.height_m else []
        medians_m.append(np.median(errors_m or math.inf))
        talkers += len(scenario.talkers)
    errors, held = np.reshape(heights_m, (-1, 2)).T
    return (
        f"{100 * np.mean(medians_m):.1f} cm; {sum(inside)} of {talkers} in their regions; "
        f"{len(held)} with a height, {100 * np.median(errors):.1f} cm off, and {held.sum():.0f} within its error"
    )


def _calibration(scenarios: list[Scenario], sway_m: float) -> str:
    rows, left = [], 0
    for scenario in scenarios:
        with tempfile.TemporaryDirectory() as folder:
            rig, began_s = render(_swaying(scenario, sway_m), folder).rig, time.perf_counter()
            try:
                found = roomears.calibrate(rig, anew=True)
            except roomears.InputError:
                continue
        rows.append((*pose_errors(found.rig, scenario), time.perf_counter() - began_s))
        left += len(found.left)
    metres, degrees, seconds = np.mean(rows, axis=0) if rows else (math.nan,) * 3
    return (
        f"{100 * metres:.1f} cm and {degrees:.1f}° in {seconds:.0f} s; "
        f"{len(scenarios) - len(rows)} of {len(scenarios)} refused, and {left} nodes left without a pose"
    )


def _swaying(scenario: Scenario, sway_m: float) -> Scenario:
    random, talkers = np.random.default_rng(scenario.seed), []
    times_s = np.arange(0, scenario.seconds + _SWAY_S, _SWAY_S).tolist()
    for talker in scenario.talkers:
        places = talker.waypoints()[1] + random.normal(0, sway_m, (len(times_s), 3)) * [1, 1, 0.3]
        path = [Waypoint(time_s=at_s, position=place) for at_s, place in zip(times_s, places.tolist(), strict=True)]
        talkers.append(talker.model_copy(update={"position": None, "path": path}) if sway_m else talker)
    return scenario.model_copy(update={"talkers": talkers})


if __name__ == "__main__":
    main()

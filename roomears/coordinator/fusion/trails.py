"""Where each talker was, step by step."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from roomears.common.rig import Rig
from roomears.coordinator.fusion.history import History
from roomears.coordinator.fusion.maps import Spot, fuse
from roomears.coordinator.fusion.settings import Fusion

MOST_STEPS, SHORTEST_STEP_S = 8, 1.0
_SURE, _WIDEST_M = 0.8, 0.5

Step = dict[int, tuple[float, float, float]]


def trails(
    rig: Rig, history: History, span_s: tuple[float, float], fusion: Fusion, labels: Mapping[int, int]
) -> dict[int, list[tuple[float, float, float]]]:
    """By talker, (time, x, y) for each step of the span in which they were clearly heard. `labels` merges talkers."""
    steps = int(np.clip((span_s[1] - span_s[0]) // SHORTEST_STEP_S, 1, MOST_STEPS))
    spans_s = pairwise(np.linspace(*span_s, steps + 1).tolist())
    return joined(step(rig, history, own_s, fusion, labels) for own_s in spans_s)


def step(
    rig: Rig,
    history: History,
    span_s: tuple[float, float],
    fusion: Fusion,
    labels: Mapping[int, int],
    is_brisk: bool = False,
) -> Step:
    glimpse = history.between(*span_s).relabelled(labels)
    maps = fuse(rig, glimpse, fusion.model_copy(update={"rule": "joint"}), is_brisk=is_brisk)
    sure = {label: spot.place for label, spot in maps.spots.items() if _is_sure(spot)}
    return {label: (sum(span_s) / 2, float(place[0]), float(place[1])) for label, place in sure.items()}


def _is_sure(spot: Spot) -> bool:
    """Along one node's ray a peak may be anywhere, and would draw a walk that never was."""
    return spot.strength > _SURE and np.trace(spot.covariance_m2) < _WIDEST_M**2


def joined(steps: Iterable[Step]) -> dict[int, list[tuple[float, float, float]]]:
    found: dict[int, list[tuple[float, float, float]]] = {}
    for own in steps:
        for label, place in own.items():
            found.setdefault(label, []).append(place)
    return found

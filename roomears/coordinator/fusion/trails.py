"""Where each talker was, step by step."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from roomears.common.rig import Rig
from roomears.coordinator.fusion.history import History
from roomears.coordinator.fusion.maps import fuse
from roomears.coordinator.fusion.settings import Fusion

_MOST_STEPS, _SHORTEST_STEP_S = 8, 1.0
_SURE = 0.8


def trails(
    rig: Rig, history: History, span_s: tuple[float, float], fusion: Fusion, labels: Mapping[int, int]
) -> dict[int, list[tuple[float, float, float]]]:
    """By talker, (time, x, y) for each step of the span in which they were clearly heard. `labels` merges talkers."""
    steps = int(np.clip((span_s[1] - span_s[0]) // _SHORTEST_STEP_S, 1, _MOST_STEPS))
    found: dict[int, list[tuple[float, float, float]]] = {}
    for start_s, stop_s in pairwise(np.linspace(*span_s, steps + 1).tolist()):
        glimpse = history.between(start_s, stop_s).relabelled(labels)
        for label, spot in fuse(rig, glimpse, fusion.model_copy(update={"rule": "joint"})).spots.items():
            if spot.strength > _SURE:
                found.setdefault(label, []).append(((start_s + stop_s) / 2, float(spot.place[0]), float(spot.place[1])))
    return found

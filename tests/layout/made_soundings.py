"""Soundings worked out from a scenario's geometry, with errors of the size that they claim."""

import numpy as np

from roomears.common.rig import NodeSpec, Rig, Room
from roomears.common.soundings import Sounding

PATH_ERROR_M, RANGE_ERROR_M = 0.0006, 0.004


def rig_of(scenario, poses=True):
    keys = {"name", "mics"} | ({"position", "yaw_deg"} if poses else set())
    nodes = [NodeSpec(**node.model_dump(include=keys)) for node in scenario.nodes]
    return Rig(room=Room(size=scenario.room.size), nodes=nodes)


def with_node(rig, at, **changes):
    nodes = [node.model_copy(update=changes) if number == at else node for number, node in enumerate(rig.nodes)]
    return rig.model_copy(update={"nodes": nodes})


def soundings_of(scenario, seed=0, clocks_m=None, places=None):
    random, soundings = np.random.default_rng(seed), []
    clocks_m = random.uniform(-2, 2, len(scenario.nodes)) if clocks_m is None else clocks_m
    for number, place in (places or dict(enumerate((own.position for own in scenario.talkers), 1))).items():
        spoken_m = random.uniform(-2, 2)
        for node, clock_m in zip(scenario.nodes, clocks_m, strict=True):
            lengths_m = np.linalg.norm(node.mic_positions() - place, axis=1)
            paths_m = lengths_m + random.normal(0, PATH_ERROR_M, len(lengths_m))
            soundings.append(
                Sounding(
                    place=number,
                    talker=number,
                    node=node.name,
                    mics=range(len(paths_m)),
                    paths_m=(paths_m - paths_m.mean()).tolist(),
                    path_error_m=PATH_ERROR_M,
                    is_direct=True,
                    range_m=lengths_m.mean() + spoken_m + clock_m + random.normal(0, RANGE_ERROR_M),
                    range_error_m=RANGE_ERROR_M,
                )
            )
    return soundings

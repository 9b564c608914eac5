"""A small result with every part filled in."""

import numpy as np

from roomears.common.result import FloorMap, Microphone, NodeClock, Result, Talker
from roomears.common.rig import NodeSpec, Rig, Room
from roomears.common.states import HZ, Glimpse, States
from roomears.common.track import Track

LENGTH = 400


def voice(talker_id):
    return (np.sin(np.arange(LENGTH) * 0.1 * talker_id) / 4).astype(np.float32)


def glimpse(talkers):
    sums = np.random.default_rng(0).normal(size=(talkers + 1, 4, len(HZ))).astype(np.float32)
    return Glimpse(0, 0.025, (("n2", (0, 1)),), tuple(range(talkers + 1)), sums, np.ones((talkers + 1, 1), np.float32))


def example_result(talkers=2, first_node="n1"):
    nodes = [
        NodeSpec(name=first_node, file="/private/a.wav", position=(1, 1, 1), yaw_deg=90, mics=[(0.03, 0, 0)]),
        NodeSpec(name="n2", position=(3, 1, 1)),
    ]
    found = [
        Talker(k, Track(), (k, 2.5, 1.5), {first_node: 30.0 * k}, [(0.012 - 0.004 * k, 0.02)])
        for k in range(1, talkers + 1)
    ]
    for talker in found:
        talker.track.add(0, voice(talker.id))
    heard = Track()
    heard.add(0, voice(9))
    return Result(
        talkers=found,
        nodes=[NodeClock(first_node, 0.25, -12.5), NodeClock("n2", None, None)],
        warnings=["node 'n2' is silent"],
        duration_s=LENGTH / 16000,
        rig=Rig(room=Room(size=(4, 3, 2.5)), nodes=nodes),
        map=FloorMap(np.arange(4) + 0.5, np.arange(3) + 0.5, 1.5, np.arange(12).reshape(3, 4) / 11),
        method="cacg",
        output="filter",
        bearing_maps={first_node: np.arange(360) / 359},
        states=States(None, [glimpse(talkers).packed()]),
        microphone=Microphone(first_node, heard),
    )

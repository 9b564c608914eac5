import numpy as np
import pytest
import soundfile
from wire_parts import until

import roomears
from roomears.common.rig import NodeSpec, Rig
from roomears.runtime.network.feeds import FileFeed


def test_doctor_names_a_dead_channel_a_missing_node_and_a_stranger(network, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, [0.01, 0, 0.01], (160_000, 3)), 16000)
    coordinator = network.coordinator(rig=Rig(nodes=[NodeSpec(name="a"), NodeSpec(name="b")]))
    network.node("a", feed=FileFeed(tmp_path / "a.wav", loop=True))
    network.node("c")
    client = network.client()
    until(lambda: coordinator.told("is dead") and sum(node.state == "live" for node in client.status.nodes) == 2)
    checkup = roomears.doctor_live(coordinator=str(network.address), key=network.key.path, seconds=0.5)
    late = ("network", "dropped buffer")  # on a busy machine
    assert [(fault.node, fault.kind, fault.channels) for fault in checkup.faults if fault.kind not in late] == [
        ("a", "dead", (1,)),
        ("b", "missing node", ()),
        ("c", "unknown node", ()),
    ]
    with pytest.raises(roomears.InputError, match="up to 600 seconds"):
        roomears.doctor_live(key=network.key.path, seconds=0)

"""A live node's standing faults, and what `doctor` makes of a network's status."""

import numpy as np
import pytest

from roomears.common.errors import InputError
from roomears.common.faults import Fault
from roomears.common.rig import NodeSpec, Rig
from roomears.common.updates import LiveTalker, NodeStatus, Status
from roomears.node.microphones import Microphones
from roomears.runtime.network.doctor import checkup_of
from roomears.sim.mistakes import MISTAKES, SetUp

STEP = 1600


def hear(microphones, part, audio):
    """The last two seconds that were sent."""
    sounds = []
    for start in range(0, audio.shape[1], STEP):
        sounds += microphones.hear(part, audio[:, start : start + STEP].astype(np.float32), 16000, 0.0, True, 8)
    return sounds[-20:]


def kinds(microphones):
    return [Fault.of_sentence("n1", sentence).kind for sentence in microphones.faults]


@pytest.fixture
def set_up(room):
    own = SetUp.of(room, "n1", 1)
    own.own = np.tile(own.own[:, 8000:-8000], 2)[:, : 10 * 16000]
    return own


@pytest.mark.parametrize(
    "name", ["hiss", "noisy-copy", "processed", "playback", "inverted", "quiet-channel", "clipped-node", "hum"]
)
def test_a_fault_is_named_and_stands_through_silence_until_speech_shows_it_gone(set_up, name):
    clean, microphones = set_up.own.copy(), Microphones()
    MISTAKES[name].make(set_up)
    sent = hear(microphones, set_up.part, set_up.own)
    said = microphones.faults
    assert kinds(microphones) == list(MISTAKES[name].kinds)
    assert len(sent[-1].mics) == (3 if "left out" in said[0] else 4)
    hear(microphones, set_up.part, set_up.rng.normal(0, clean.std() / 20, (4, 7 * 16000)))
    assert microphones.faults == said
    hear(microphones, set_up.part, np.tile(clean, 2 if name == "clipped-node" else 1))
    assert microphones.faults == [] and microphones.wiring.live == (0, 1, 2, 3)


@pytest.mark.parametrize("name", ["hum", "inverted", "quiet-channel"])
def test_what_is_sent_is_mended(set_up, name):
    clean = np.hstack([sound.audio for sound in hear(Microphones(), set_up.part, set_up.own)])
    MISTAKES[name].make(set_up)
    sent = np.hstack([sound.audio for sound in hear(Microphones(), set_up.part, set_up.own)])
    assert (sent - clean).var() < 0.01 * clean.var()


def test_a_channel_that_is_turned_back_begins_a_new_take(set_up):
    microphones = Microphones()
    assert hear(microphones, set_up.part, set_up.own)[-1].take == 0
    set_up.own[1] *= -1
    assert (hear(microphones, set_up.part, set_up.own)[-1].take, microphones.wiring.inverted) == (1, (1,))


def test_one_loud_moment_is_no_fault(set_up):
    microphones, rail = Microphones(), abs(set_up.own).max()
    set_up.own[:, 20_000:22_000] = (50 * set_up.own[:, 20_000:22_000]).clip(-rail, rail)
    for part in np.split(set_up.own, 10, axis=1):
        hear(microphones, set_up.part, part)
        assert microphones.faults == []


def status(*nodes, speaking=()):
    talkers = [LiveTalker(id=talker, speaking=True) for talker in speaking]
    rest = dict.fromkeys(["zero_utc_s", "lap_ms", "delay_ms"])
    return Status(time_s=0, method="cacg", output="filter", ring=[], nodes=list(nodes), talkers=talkers, **rest)


def test_every_trouble_of_a_network_is_a_fault_with_a_fix():
    said = "channels 1 and 2 are swapped, and were put in order. In the rig, write channels = [0, 2, 1, 3]."
    last = status(
        NodeStatus(name="a", state="live", faults=[said], lost_s=3.5),
        NodeStatus(name="b", state="down"),
        NodeStatus(name="c", state="no audio"),
        NodeStatus(name="d", state="muted"),
        NodeStatus(name="kitchen2", state="live", loss=0.2),
    )
    rig = Rig(nodes=[NodeSpec(name=name) for name in ("a", "b", "c", "d", "kitchen")])
    checkup = checkup_of([status(NodeStatus(name="a", state="live", lost_s=3), speaking=[1]), last], [], rig, 5)
    assert [(fault.node, fault.kind, fault.channels) for fault in checkup.faults] == [
        ("a", "swapped", (1, 2)),
        ("a", "dropped buffer", ()),
        ("b", "missing node", ()),
        ("c", "device", ()),
        ("kitchen2", "unknown node", ()),
        ("kitchen2", "network", ()),
        ("kitchen", "missing node", ()),
    ]
    assert all(fault.fix for fault in checkup.faults) and "'kitchen'" in checkup.faults[4].fix
    assert checkup.talkers == 1 and checkup.checks[0].unchecked["d"] == "it is muted"


def test_an_old_loss_is_no_fault_and_an_empty_network_is_refused():
    assert checkup_of([status(NodeStatus(name="a", state="live", lost_s=3))] * 2, [], None, 5).healthy
    with pytest.raises(InputError, match="No node has joined"):
        checkup_of([status()], [], None, 5)

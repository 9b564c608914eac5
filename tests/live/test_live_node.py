import numpy as np
import pytest

from roomears.common.membership import Beat, Knock, Neighbour, Pulse, Sound
from roomears.common.messages import BlockOrder, RoundOrder, States
from roomears.common.rig import NodeSpec
from roomears.common.timeline import ClockMap
from roomears.node.live import LiveNode

STEP_S = 0.25
SQUARE = [(0.03, 0, 0), (0, 0.03, 0), (-0.03, 0, 0), (0, -0.03, 0)]


class Bench:
    """One node, with this in place of its device and its coordinator."""

    def __init__(self, rate=16000, **part):
        self.node, self.now_s, self._rate = LiveNode("a", 1, 7471), 0.0, rate
        self._part, self._random, self._epoch = NodeSpec(name="a", **part), np.random.default_rng(0), 0

    def beat(self, **fields):
        usual = {"instance": 1, "clock_s": self.now_s, "part": self._part, "muted": False, "most_mics": 8}
        successor = Neighbour(name="b", host=None, port=7472)
        return self.tell(Beat(**usual | fields, neighbours=[successor]))

    def tell(self, *messages):
        letters = [letter for message in messages for letter in self.node.handle(message, self.now_s)]
        job = self.node.job()
        return [letter.message for letter in letters + (job() if job else [])]

    def play(self, seconds, gains=(1, 1), beats=True, follows=True, **beat):
        sent = []
        for _ in range(round(seconds / STEP_S)):
            sent += self.beat(**beat) if beats else []
            self.now_s += STEP_S
            noise = self._random.standard_normal((len(gains), round(STEP_S * self._rate)), np.float32) / 100
            letters = self.node.hear(noise * np.float32(gains)[:, None], self._rate, self.now_s, follows)
            sent += [letter.message for letter in letters + self.node.tick(self.now_s)]
        return sent

    def order_round(self, epoch=None):
        self._epoch += 1
        epoch = self._epoch if epoch is None else epoch
        return self.tell(
            BlockOrder(block=1, start=1000, stop=9192, clock=ClockMap.identity()),
            RoundOrder(block=1, epoch=epoch, ring=["a"], method="cacg", classes=1, laps=2, labels=[0]),
        )


def kinds(messages):
    return {type(message) for message in messages}


def only(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def test_a_node_that_has_joined_sends_audio_knocks_and_states():
    bench = Bench()
    assert kinds(bench.play(1) + bench.order_round()) == {Pulse, Knock, Sound, States}


def test_only_pulses_leave_a_node_that_has_never_joined():
    bench = Bench()
    assert kinds(bench.play(1, beats=False) + bench.order_round()) == {Pulse}


def test_only_pulses_leave_a_node_that_has_lost_its_coordinator():
    bench = Bench()
    bench.play(1)
    bench.play(3, beats=False)
    assert kinds(bench.play(1, beats=False) + bench.order_round()) == {Pulse}


def test_only_pulses_leave_a_muted_node_and_it_keeps_nothing_from_before():
    bench = Bench()
    bench.play(1)
    sent = bench.play(1, muted=True) + bench.order_round()
    assert kinds(sent) == {Pulse}
    assert (sent[-1].muted, sent[-1].level_db) == (True, None)
    assert States not in kinds(bench.beat() + bench.order_round())
    assert [(own.take, own.start) for own in only(Sound, bench.play(STEP_S))] == [(1, 0)]


def test_an_overtaken_beat_does_not_undo_a_mute():
    bench = Bench()
    bench.play(1, instance=1)
    bench.play(1, instance=2, muted=True)
    bench.beat(instance=2, clock_s=1.5)
    assert bench.node.muted
    bench.beat(instance=1)
    assert bench.node.muted


def test_a_new_coordinator_gets_a_new_take_and_may_use_the_same_epochs():
    bench = Bench()
    bench.play(1)
    assert kinds(bench.order_round(epoch=7)) == {States}
    assert bench.order_round(epoch=7) == bench.order_round(epoch=6) == []
    assert only(Sound, bench.play(1, instance=2))[0].start == 0
    assert kinds(bench.order_round(epoch=7)) == {States}


def test_one_absurd_epoch_does_not_stop_later_rounds():
    bench = Bench()
    bench.play(1)
    bench.order_round(epoch=10**14)
    assert kinds(bench.order_round()) == {States}


def test_lost_samples_start_a_new_take():
    bench = Bench()
    sounds = only(Sound, bench.play(0.5) + bench.play(STEP_S, follows=False) + bench.play(STEP_S))
    assert [(own.take, own.start) for own in sounds] == [(0, 0), (0, 4000), (1, 0), (1, 4000)]


def test_a_dead_microphone_is_named_and_left_out_until_it_comes_back():
    bench = Bench(mics=SQUARE)
    sent = bench.play(2, gains=(1, 1, 0, 1))
    assert only(Sound, sent)[-1].mics == (0, 1, 3)
    assert [fault.split(". ")[0] for fault in only(Pulse, sent)[-1].faults] == ["channel 2 is dead, and was left out"]
    assert only(States, bench.order_round())[0].matrices.shape[2:4] == (3, 3)
    sent = bench.play(4, gains=(1, 1, 1, 1))
    assert (only(Sound, sent)[-1].mics, only(Pulse, sent)[-1].faults) == ((0, 1, 2, 3), [])
    assert {own.take for own in only(Sound, sent)} == {0}


def test_a_device_that_gives_only_zeros_is_named():
    assert "it is silent" in only(Pulse, Bench().play(4, gains=(0, 0)))[-1].faults[0]
    assert not only(Pulse, Bench().play(1, gains=(0, 0)))[-1].faults


def test_a_48_khz_device_is_resampled_and_its_channels_are_mapped():
    sounds = only(Sound, Bench(48000, channels=[4, 1]).play(2, gains=(9, 1, 9, 9, 3, 9)))
    assert [own.start for own in sounds[1:]] == [own.stop for own in sounds[:-1]]
    assert sounds[-1].stop == pytest.approx(2 * 16000, abs=800)
    levels = np.concatenate([own.audio for own in sounds], axis=1).std(axis=1)
    np.testing.assert_allclose(levels, np.array([0.03, 0.01]) / np.sqrt(3), rtol=0.1)


@pytest.mark.parametrize(
    ("part", "words"),
    [({"mics": SQUARE}, "has 2 channels, but 'mics' lists 4"), ({"channels": [0, 5]}, "asks for channel 5")],
)
def test_the_wrong_number_of_channels_is_a_fault_until_the_right_device_comes(part, words):
    bench = Bench(**part)
    sent = bench.play(1)
    assert Sound not in kinds(sent)
    assert words in only(Pulse, sent)[-1].faults[0]
    sent = bench.play(1, gains=[1] * (4 if "mics" in part else 6))
    assert Sound in kinds(sent)
    assert only(Pulse, sent)[-1].faults == []

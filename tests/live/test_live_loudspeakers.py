import math
from collections import defaultdict

import msgpack
import numpy as np
import pytest
from absurdities import derange
from live_runs import play

import roomears
from roomears.common import codec
from roomears.common.membership import Playback, PlaybackOffer, Reference, Sound
from roomears.common.rig import Rig, load_rig
from roomears.common.updates import Mute, Status
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.live.events import Peer, RawAudio
from roomears.coordinator.live.tracking.finder import Finder, Sighting
from roomears.coordinator.live.tracking.onsets import Onsets
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.coordinator.options import Options
from roomears.dsp.units import RATE
from roomears.node.loopback import ReferenceTape
from roomears.runtime.live_folder import Recorder
from roomears.runtime.network.doctor import checkup_of
from roomears.sim.virtual import TICK_S, Feed, VirtualNetwork, sound_link

CLIENT = Peer(b"client", "127.0.0.1")


class Room:
    """Noise from a loudspeaker at the one microphone of `a` and of `b`. It is wired to `a`, or else is `tv`."""

    def __init__(self, wired=True, link=sound_link, gain=1.0, seconds=6):
        random = np.random.default_rng(0)
        played, *noises = random.standard_normal((3, seconds * RATE), np.float32) * np.float32([[0.1], [1e-4], [1e-4]])
        a, b = (np.roll(played, delay) / 3 + noise for delay, noise in zip((300, 420), noises, strict=True))
        feeds = {"a": Feed(np.array([a, gain * played][: 1 + wired]), RATE, 0), "b": Feed(b[None, 4000:], RATE, 0.25)}
        feeds |= {} if wired else {"tv": Feed(played[None], RATE, 0)}
        nodes = [{"name": "a", "reference_channels": [1] * wired}, {"name": "b"}]
        self.rig = Rig.model_validate({"node": nodes, "loudspeaker": [{"name": "tv"}] * (not wired)})
        self.sent, self.events = defaultdict(list), []
        self.network = VirtualNetwork(self._coordinator, feeds, link, watch=self._watch)

    def run(self, until_s):
        self.events += self.network.run(until_s)
        return self

    def between(self, kind, end, first_s=-9, last_s=99):
        return [message for at_s, message in self.sent[kind, end] if first_s <= at_s < last_s]

    def cancelled_db(self, name, first_s, last_s):
        sounds = self.between(Sound, name, first_s, last_s)
        return 20 * np.log10(
            np.divide(*(np.hstack([own.part(part) for own in sounds]).std() for part in ("raw", "audio")))
        )

    def longest_wait_s(self, name):
        """Of any sample. None may be missing."""
        sounds = self.sent[Sound, name]
        assert [own.start for _, own in sounds[1:]] == [own.stop for _, own in sounds[:-1]]
        return max(at_s - own.clock_s + own.audio.shape[1] / RATE for at_s, own in sounds)

    def _coordinator(self, instance):
        coordinator = LiveCoordinator(self.rig, Options(), instance, raw=True)
        coordinator.job = lambda: None
        return coordinator

    def _watch(self, sender, receiver, message):
        self.sent[type(message), sender or receiver].append((self.network.now_s, message))


@pytest.mark.parametrize("wired", [True, False])
def test_every_node_cancels_it_and_waits_little(wired):
    room = Room(wired).run(4)
    assert min(room.cancelled_db(name, 3, 4) for name in "ab") > 20
    assert room.longest_wait_s("b") < 0.2
    status = [event for event in room.events if isinstance(event, Status)][-1]
    assert {node.state for node in status.nodes} == {"live"} and len(status.nodes) == 3 - wired
    checkup = checkup_of([status], room.network.coordinator.layout().nodes, None, 4)
    assert (checkup.nodes, checkup.faults) == (["a", "b"], [])


def test_while_nothing_plays_nothing_new_is_on_the_wire():
    room = Room(gain=0).run(1.5)
    messages = [msgpack.unpackb(codec.encode(own)[3:]) for sent in room.sent.values() for _, own in sent]
    assert {own["kind"] for own in messages} == {"pulse", "beat", "sound"}
    assert not {"echo", "loudspeaker"} & set().union(*messages)
    assert room.longest_wait_s("a") < 2 * TICK_S


def test_a_node_that_ignores_the_offer_gets_no_playback():
    room = Room()
    handle = room.network.nodes["b"].handle
    room.network.nodes["b"].handle = lambda own, now_s: [] if isinstance(own, PlaybackOffer) else handle(own, now_s)
    room.run(1.5)
    assert room.between(Playback, "a") and not room.between(Playback, "b") and room.longest_wait_s("b") < 2 * TICK_S


@pytest.mark.parametrize(("late", "is_lost"), [(("tv", None), False), ((None, "b"), True)])
def test_a_late_or_lost_reference_holds_up_no_audio_and_is_got_over(late, is_lost):
    def link(sender, receiver, now_s):
        return [3.8] * (not is_lost) if (sender, receiver) == late and 3 < now_s < 3.8 else [now_s + 0.001]

    room = Room(wired=False, link=link).run(5.5)
    assert room.longest_wait_s("b") < 0.4 and room.cancelled_db("b", 4.7, 5.5) > 15


def test_muting_a_node_stops_its_reference():
    room = Room().run(2)
    room.network.tell(CLIENT, Mute(node="a"))
    room.run(3)
    assert room.between(Reference, "a", 1, 2) and not room.between(Reference, "a", 2.1)
    assert not [own for own in room.between(Playback, "b", 2.01) if own.audio is not None]
    assert room.longest_wait_s("b") < 0.2


@pytest.mark.parametrize(("kind", "wired"), [(Reference, True), (Reference, False), (Playback, True)])
def test_absurd_references_cost_no_audio(kind, wired):
    room = Room(wired).run(1)
    derange(room.network, 1, lambda sender, receiver, message: isinstance(message, kind), 2)
    room.run(3.5)
    assert room.longest_wait_s("b") < 0.4 and room.between(Sound, "b", 3.3)[0].echo is not None


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_a_loopbacks_samples_are_dated_when_they_were_taken(rate):
    tape, blocks = ReferenceTape(), np.random.default_rng(0).standard_normal((50, 1, rate // 100), np.float32)
    sent = [own for at, block in enumerate(blocks) for own in tape.hear(block, rate, 0, 5 + (at + 1) / 100)]
    assert sent and [own.clock_s for own in sent] == pytest.approx([5 + own.stop / RATE for own in sent], abs=1e-3)


def test_a_loudspeaker_does_not_draw_a_talkers_id_to_itself():
    points = np.array([[x, 1, 1.4] for x in np.arange(0, 3, 0.1)])

    def sighting(x):
        return Sighting(Onsets(), points, 20 * np.exp(-np.square((points[:, 0] - x) / 0.3)))

    tracker = Tracker(Finder(), [], None)
    voice = tracker.voices[tracker.welcome(set())]
    voice.seat, voice.sightings, voice.heard_s = np.array([0.9, 1, 1.4]), 3, 4.5
    assert tracker.whose(sighting(0.35), 5) == voice.id  # a stride away
    tracker.echo = sighting(0.3)
    assert tracker.whose(sighting(0.35), 5) is None and tracker.pair_up([sighting(0.35)], 5) == {}
    assert tracker.whose(sighting(0.9), 5) == voice.id


@pytest.mark.thorough
def test_a_television_under_three_talkers_has_no_id_even_at_first(stage):
    def change(scenario):
        loopback = {"node": None, "drift_ppm": 63, "rate_hz": 44100}
        return scenario.model_copy(update={"loudspeakers": [scenario.loudspeakers[0].model_copy(update=loopback)]})

    scene = stage("television", 2, 7, change)
    run, (television,) = play(scene), scene.scenario.loudspeakers[0].positions
    places = [own.position for _, update in run.updates for own in update.talkers if own.position]
    assert len(run.tracks()) == 3 and min(math.dist(own[:2], television[:2]) for own in places) > 0.6


def test_a_television_is_never_a_talker_even_once_muted_and_a_replay_cancels_it_too(stage, tmp_path):
    def change(scenario):
        television = scenario.loudspeakers[0].model_copy(update={"node": None, "drift_ppm": 40})
        talker = scenario.talkers[0].model_copy(update={"turns": [(2.5, 7.5)]})
        return scenario.model_copy(
            update={"talkers": [talker], "loudspeakers": [television], "nodes": scenario.nodes[:2]}
        )

    scene = stage("television", 21, 8, change)
    run = play(scene, prepare=lambda own: own.at(6, lambda: own.tell(CLIENT, Mute(node="television"))), raw=True)
    told = {talker.id for _, update in run.updates for talker in update.talkers}
    assert len(told) == len(run.tracks()) == 1 and run.quality(3).sdr_gain_db > 3
    recorder = Recorder(tmp_path, load_rig(scene.rig), raw=True, picture=False)
    for event in run.events:
        if (isinstance(event, RawAudio) and event.time_s < 5.5) or isinstance(event, Status):
            recorder.take(event)
    recorder.close()
    assert [node.name for node in roomears.load_result(tmp_path).nodes] == ["n1", "n2"]
    replay = roomears.separate(tmp_path / "raw" / "rig.toml")
    assert (len(replay.talkers), replay.warnings) == (1, [])

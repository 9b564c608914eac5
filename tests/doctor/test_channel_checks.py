"""One node, surveyed alone."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.faults import Fault
from roomears.common.messages import BlockOrder, SurveyOrder
from roomears.common.timeline import ClockMap
from roomears.node.node import Node
from roomears.sim.mistakes import MISTAKES, SetUp

OF_ONE_NODE = [name for name, own in MISTAKES.items() if own.nodes == 1 and own.kinds and name != "silent"]
LEFT_OUT = ("dead", "doubled", "processed", "playback")


def play(node, order, audio, rate):
    letters = node.handle(order)
    while not letters:
        block = audio[:, node.wants_audio_from :][:, : 4 * rate].astype(np.float32)
        letters = node.hear(block, last=not block.size)
    return letters[0].message


def survey(audio, mics=None, channels=None, rate=16000):
    node = Node("a", rate, channels or list(range(len(audio))))
    return node, play(node, SurveyOrder(mics=None if mics is None else np.array(mics, np.float32)), audio, rate)


def named(audio, mics=None, **options):
    return [(fault.kind, fault.channels) for fault in survey(audio, mics, **options)[1].faults]


def error_db(audio, clean, rate=16000):
    """Of what the node sends, against the clean audio, with one gain for all channels."""
    order = BlockOrder(block=0, start=0, stop=clean.shape[1], clock=ClockMap.identity())
    sent, clean = (own[:, 1000:-1000] for own in (play(survey(audio, rate=rate)[0], order, audio, rate).audio, clean))
    return 10 * np.log10((sent * (clean * sent).sum() / np.square(sent).sum() - clean).var() / clean.var())


@pytest.fixture
def set_up(room):
    return SetUp.of(room, "n1", 1)


@pytest.mark.parametrize("has_mics", [True, False])
@pytest.mark.parametrize("name", OF_ONE_NODE)
def test_a_mistake_is_named_by_the_users_channels_and_nothing_else_is(set_up, name, has_mics):
    MISTAKES[name].make(set_up)
    found = survey(set_up.own, set_up.part.mics if has_mics else None, [1, 2, 3, 4])[1]
    (fault,) = found.faults
    assert fault.kind in MISTAKES[name].kinds and fault.fix
    assert set(fault.channels) == ({mic + 1 for mic in set_up.channels} or {1, 2, 3, 4})
    assert found.live == [mic for mic in range(4) if fault.kind not in LEFT_OUT or mic + 1 != fault.channels[0]]
    heard = Fault.of_sentence("a", fault.sentence)
    assert (heard.kind, heard.channels, heard.fix) == (fault.kind, fault.channels, fault.fix)


@pytest.mark.parametrize(
    "name", ["dead", "hiss", "dying", "noisy-copy", "inverted", "delayed", "processed", "playback"]
)
def test_a_pair_needs_no_third_microphone_for_these(set_up, name):
    set_up.own = set_up.own[:2]
    MISTAKES[name].make(set_up)
    ((kind, channels),) = named(set_up.own, set_up.part.mics[:2])
    assert kind in MISTAKES[name].kinds and set_up.channels <= set(channels)


@pytest.mark.parametrize("playback", ["zeros", "speech"])
def test_a_boards_whole_stream_is_cut_down_to_its_microphones(room, set_up, playback):
    raw, other = set_up.own.copy(), SetUp.of(room, "n1", 2)
    MISTAKES["processed"].make(set_up)
    MISTAKES["playback"].make(other)
    last = other.own[other.channels.pop()] * 100 * (playback == "speech")
    stream = np.vstack([set_up.own[set_up.channels.pop()], raw, last])
    assert named(stream) == [("processed", (0,)), ("dead" if playback == "zeros" else "playback", (5,))]


def test_playback_in_a_quiet_room_does_not_make_the_microphones_seem_dead(set_up):
    set_up.own = set_up.rng.normal(0, 1e-4, set_up.own.shape)
    MISTAKES["playback"].make(set_up := SetUp(set_up.rig, set_up.audio, "n1", np.random.default_rng(4)))
    set_up.own[:, :] *= np.where(np.isin(range(4), list(set_up.channels)), 1000, 1)[:, None]
    assert named(set_up.own) == [("playback", tuple(set_up.channels))]


@pytest.mark.parametrize("mics", [[0, 1, 2, 3], [0], [0, 2], [0, 4], [0, 4, 8], [0, 1, 2, 3, 4], list(range(12))])
def test_sound_microphones_are_no_fault_however_far_apart(room, mics):
    audio = room.mixture()[mics]
    assert named(audio) == named(audio, room.scenario.mic_positions()[mics]) == []


@pytest.mark.parametrize("name", ["offset", "quiet-node"])
def test_what_does_no_harm_is_no_fault(set_up, name):
    MISTAKES[name].make(set_up)
    assert named(set_up.own) == []


def test_tracks_that_were_panned_together_are_no_fault(room):
    voices = np.array([room.image(talker)[0] for talker in range(3)])
    assert named(np.array([[1, 0.5, -0.3], [0.8, 1, 0.1], [-1, -0.6, 1]]) @ voices) == []


def test_a_fault_is_found_where_the_speech_is_in_a_long_quiet_recording(set_up):
    MISTAKES["inverted"].make(set_up)
    quiet = set_up.rng.normal(0, set_up.own.std() / 30, (4, 40 * 16000))
    assert named(np.hstack([quiet, set_up.own, quiet])) == [("inverted", tuple(set_up.channels))]


def test_a_channel_that_is_clipped_past_restoring_is_left_out(set_up):
    set_up.own[2] = (10 * set_up.own[2]).clip(-set_up.own.std(), set_up.own.std())
    found = survey(set_up.own)[1]
    assert found.live == [0, 1, 3] and [fault.channels for fault in found.faults] == [(2,)]


def test_clipping_is_found_after_it_has_been_resampled(set_up):
    fast = soxr.resample(set_up.own.T, 16000, 48000).T
    fast[1] = fast[1].clip(*np.quantile(fast[1], [0.005, 0.995]))
    assert named(soxr.resample(fast.T, 48000, 16000).T) == [("clipped", (1,))]


@pytest.mark.parametrize("steps", [2, 5, 20, 80])
def test_a_recording_with_few_levels_is_not_clipped(set_up, steps):
    assert "clipped" not in dict(named(np.round(set_up.own * steps / set_up.own.max()) / 32768))


def test_a_beam_is_found_whatever_its_gain(set_up):
    set_up.own[0] = 3 * set_up.own.mean(axis=0)
    assert named(set_up.own) == [("processed", (0,))]


def test_clipping_is_found_at_the_recordings_own_rate(set_up):
    fast = soxr.resample(set_up.own.T, 16000, 44100).T
    clean = soxr.resample(fast.T, 44100, 16000).T
    fast[1] = fast[1].clip(None, np.quantile(fast[1], 0.99))
    assert named(fast, rate=44100) == [("clipped", (1,))]
    left_db = 10 * np.log10((soxr.resample(fast.T, 44100, 16000).T - clean).var() / clean.var())
    assert error_db(fast, clean, 44100) < left_db - 10


@pytest.mark.parametrize(
    ("name", "most_db"),
    [("hum", -30), ("clipped-channel", -35), ("not-numbers", -40), ("inverted", -60), ("quiet-channel", -22)],
)
def test_what_is_mended_comes_out_nearly_clean(set_up, name, most_db):
    clean = set_up.own - set_up.own.mean(axis=1, keepdims=True)
    MISTAKES[name].make(set_up)
    assert error_db(set_up.own, clean) < most_db


@settings(max_examples=25, deadline=None)
@given(
    st.lists(st.sampled_from(OF_ONE_NODE), max_size=2),
    st.sampled_from([1, 700, 15_999, 16_400, 40_000]),
    st.sampled_from([1e-6, 1, 1e9]),
)
def test_any_mistakes_leave_a_microphone_and_finite_audio(room, names, length, gain):
    set_up = SetUp.of(room, "n2", length)
    for name in names:
        MISTAKES[name].make(set_up)
    audio = gain * set_up.own[:, 40_000:][:, :length]
    node, found = survey(audio, set_up.part.mics)
    assert found.live or length == 1
    if found.live:
        order = BlockOrder(block=0, start=0, stop=length, clock=ClockMap.identity())
        assert np.isfinite(play(node, order, audio, 16000).audio).all()

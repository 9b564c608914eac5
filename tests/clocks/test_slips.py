"""Dropped and repeated buffers, quick wander and wrong rates: what is named, and how true the maps are."""

import re

import numpy as np
import pytest
import soxr
from clock_scenes import line_up, recorded, room, speech
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.messages import Survey
from roomears.common.timeline import ClockMap
from roomears.coordinator.mends import Mends
from roomears.dsp.units import RATE
from roomears.sim.mishaps import drifting, dropped, repeated

TIMES = np.arange(RATE, 11 * RATE, 1000.0)


@pytest.fixture(scope="module")
def office():
    a, b, c = room(1, (2, 2, 1))
    return {"a": a, "b": recorded(b, 0.3, 290), "c": recorded(c, 0.1, -40)}


@pytest.fixture(scope="module")
def clean(office):
    clocks, faults = line_up(office)
    assert not faults and all(len(clock.node_knots) == 2 for clock in clocks.values())
    return clocks


@pytest.fixture(scope="module")
def meeting():
    a, b = room(3, (1, 1), seconds=60, talkers=(0, 1, 2, 3), t60_s=0.2, turn_s=4)
    return {"a": a, "b": recorded(b, 0.3, 70)}


def slipped(audio, *slips):
    for at, size in sorted(slips, reverse=True):
        audio = (repeated if size > 0 else dropped)(audio, at, abs(size))
    return audio


def named(faults):
    """Each slip's node, size and second."""
    return [
        (fault.node, int(size) * (1 if fault.kind == "repeated buffer" else -1), float(at_s))
        for fault in faults
        for size, at_s in re.findall(r"(\d+) samples at ([\d.]+) s", fault.what)
    ]


def assert_as_true(found, clean, slips=(), times=TIMES):
    """The map keeps one acoustic delay from start to end."""
    true = clean.node_samples(times)
    clear = np.all([(true < at - 800) | (true > at + 800 + max(-size, 0)) for at, size in slips], axis=0)
    error = found.node_samples(times) - true - sum(size * (true > at) for at, size in slips)
    assert np.ptp(error[clear]) < 0.3 and abs(error[clear]).max() < 0.008 * RATE
    assert found.drift_ppm == pytest.approx(clean.drift_ppm, abs=0.5)


@pytest.mark.parametrize(
    ("node", "size"),
    [("a", -512), ("a", 512), ("b", -512), ("b", 512), ("c", -4), ("c", 64), ("a", -4096), ("b", 24_000)],
)
def test_a_slip_is_named_and_mended(office, clean, node, size):
    clocks, faults = line_up(office | {node: slipped(office[node], (90_000, size))})
    assert named(faults) == [(node, size, pytest.approx(5.625, abs=0.003))]
    for name in office:
        assert_as_true(clocks[name], clean[name], [(90_000, size)] * (name == node))
    assert [stop - start for start, stop in clocks[node].holes] == pytest.approx([-size] * (size < 0), abs=1.5)


def test_several_slips_at_several_nodes(office, clean):
    slips = {"a": [(110_000, -256)], "b": [(50_000, -1024), (140_000, 480)], "c": [(88_000, -512)]}
    clocks, faults = line_up({name: slipped(office[name], *slips[name]) for name in office})
    assert [slip[:2] for slip in named(faults)] == [(name, size) for name in slips for _, size in slips[name]]
    for name in office:
        assert_as_true(clocks[name], clean[name], slips[name])


@pytest.mark.parametrize("level", [0, 0.02], ids=["silence", "noise"])
def test_other_samples_that_were_put_in(office, level):
    extra = np.random.default_rng(0).normal(0, level, (2, 512)).astype("f")
    faults = line_up(office | {"b": np.hstack([office["b"][:, :80_000], extra, office["b"][:, 80_000:]])})[1]
    assert named(faults) == [("b", 512, pytest.approx(5, abs=0.03 if level else 0.001))]


def test_a_slip_is_counted_in_the_recordings_own_samples(office):
    audio = slipped(soxr.resample(office["b"].T, RATE, 44_100).T, (220_500, -512))
    assert named(line_up(office | {"b": audio}, {"b": 44_100})[1]) == [("b", -512, pytest.approx(5, abs=0.003))]


def test_a_slip_between_two_turns_of_a_meeting(meeting):
    clean, faults = line_up(meeting)
    assert not faults and len(clean["b"].node_knots) == 2
    clocks, faults = line_up(meeting | {"a": slipped(meeting["a"], (32 * RATE, -160))})
    assert named(faults) == [("a", -160, pytest.approx(32, abs=0.1))]
    assert_as_true(clocks["b"], clean["b"], times=5 * TIMES)


def test_a_slip_at_a_node_that_never_overlaps_the_first(meeting):
    late = recorded(meeting["a"], 35, -200)
    nodes = {"a": recorded(meeting["a"], stop_s=25), "b": meeting["b"], "c": slipped(late, (14 * RATE, -1024))}
    clocks, faults = line_up(nodes)
    assert named(faults) == [("c", -1024, pytest.approx(14, abs=0.1))]
    true = ClockMap.steady(35, -200)
    assert_as_true(clocks["c"], true, [(14 * RATE, -1024)], 34 * RATE + 2 * TIMES)


def test_a_new_talker_is_no_slip_even_with_no_echo_at_all():
    rng, length = np.random.default_rng(0), 24 * RATE
    turns = [speech(rng, talker, length) * (np.arange(length) // (6 * RATE) == talker) for talker in range(4)]
    nodes = {"a": sum(turns), "b": sum(np.roll(turn, 90 * talker) for talker, turn in enumerate(turns))}
    clocks, faults = line_up({name: own + rng.normal(0, 0.01, length) for name, own in nodes.items()})
    assert not faults and len(clocks["b"].node_knots) == 2


@pytest.mark.parametrize(("swing_ppm", "period_s"), [(15, 8), (100, 24)])
def test_quick_wander_is_followed(swing_ppm, period_s):
    a, b = room(1, (2, 2))
    drift_ppm = 200 + swing_ppm * np.sin(2 * np.pi * np.arange(b.shape[1]) / (period_s * RATE))
    clocks, faults = line_up({"a": a, "b": drifting(b, drift_ppm)})
    true = np.cumsum(1 / (1 + 1e-6 * drift_ppm))[TIMES.astype(int)]
    assert not faults and np.std(clocks["b"].timeline_samples(TIMES) - true) < 0.06


@pytest.mark.parametrize(
    ("nodes", "node", "stated", "true"),
    [
        ("abc", "b", 44_100, 48_000),
        ("abc", "a", 16_000, 48_000),
        ("abc", "c", 8000, 16_000),
        ("ab", "a", 44_100, 48_000),
        ("ab", "a", 8000, 16_000),
        ("ab", "b", 48_000, 16_000),
    ],
)
def test_a_wrong_rate_is_named_and_mended(office, clean, nodes, node, stated, true):
    audio = {name: office[name] for name in nodes} | {node: soxr.resample(office[node].T, RATE, true).T}
    clocks, (fault,) = line_up(audio, {node: stated})
    assert (fault.kind, fault.node, re.findall(r"\d+", fault.what)) == ("sample rate", node, [str(stated), str(true)])
    for name in nodes:
        assert_as_true(clocks[name], clean[name])


def test_another_room_is_not_taken_for_another_rate(office):
    clocks, (fault,) = line_up(office | {"a": room(2, (2,), talkers=(3, 4, 5))[0]})
    assert (fault.kind, fault.node, fault.left_out, list(clocks)) == ("other room", "a", True, ["b", "c"])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(-20_000, 20_000)), max_size=6))
def test_any_slips_give_a_map_with_no_drift(slips):
    mends = Mends({"a": Survey.model_construct(length=10**9, rate_hz=RATE)})
    for at, size in slips:
        mends.add("a", at, size)
    found = mends.map("a")
    assert found.node_samples(2e9) - 2e9 == pytest.approx(sum(size for _, size in slips), abs=0.01)
    assert abs(found.drift_ppm) < 1e-3

"""The count of samples against the clock, on virtual time."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomears.runtime.capture import device
from roomears.runtime.capture.pace import Pace

RATE, BLOCK = 16_000, 256
drifts = st.sampled_from([-1000, 1000]) | st.floats(-1000, 1000)
seeds = st.integers(0, 1000)


def run(drift_ppm, seed, stalls=(), lost=(), blocks=600):
    """Each sample holds its own number. Nothing arrives in a stall, and then a burst does."""
    pace, chunks, arrived_s = Pace(RATE), [], 0.0
    jitter_s = np.random.default_rng(seed).exponential(0.003, blocks)
    for index in (index for index in range(blocks) if index not in lost):
        arrived_s = max(arrived_s + 0.0002, taken_s((index + 1) * BLOCK, drift_ppm) + jitter_s[index])
        for start_s, length_s in stalls:
            if start_s <= arrived_s < start_s + length_s:
                arrived_s = start_s + length_s
        chunks += pace.take(np.arange(index * BLOCK, (index + 1) * BLOCK, dtype=np.float32)[None], arrived_s)
    return chunks


def taken_s(sample, drift_ppm):
    return sample / RATE / (1 + drift_ppm * 1e-6)


def breaks(chunks):
    return [index for index, chunk in enumerate(chunks) if not chunk.follows]


@given(drifts, seeds, st.lists(st.tuples(st.floats(0.5, 6), st.floats(0.01, 0.9)), max_size=3))
def test_drift_and_stalls_are_no_loss_and_do_not_move_the_times(drift_ppm, seed, stalls):
    chunks = run(drift_ppm, seed, sorted(stalls))
    audio = np.concatenate([chunk.audio[0] for chunk in chunks])
    assert breaks(chunks) == [0]
    assert len(audio) > 590 * BLOCK and (audio == np.arange(len(audio))).all()
    assert max(abs(chunk.at_s - taken_s(chunk.audio[0, -1], drift_ppm)) for chunk in chunks[20:]) < 0.01


def test_drift_does_not_add_up_to_a_loss():
    assert breaks(run(-1000, 0, blocks=10_000)) == [0]


@given(drifts, seeds, st.integers(2, 200), st.integers(0, 40), st.booleans())
def test_a_loss_is_marked_once_and_no_jump_passes_unmarked(drift_ppm, seed, count, buffered, oldest_go):
    """In a stall the card's buffer keeps some blocks: the first of them, or the last."""
    first = 100 if oldest_go else 100 + buffered
    stall = (taken_s(100.5 * BLOCK, drift_ppm), (count + buffered) * BLOCK / RATE)
    chunks = run(drift_ppm, seed, [stall], range(first, first + count))
    [_, cut] = breaks(chunks)
    for take in (chunks[:cut], chunks[cut:]):
        assert (np.diff(np.concatenate([chunk.audio[0] for chunk in take])) == 1).all()
    assert chunks[cut].audio[0, 0] < (100 + buffered + count + 40) * BLOCK
    assert abs(chunks[cut].at_s - taken_s(chunks[cut].audio[0, -1], drift_ppm)) < 0.01


def test_a_card_that_keeps_losing_is_not_held_for_ever():
    assert len(breaks(run(0, 0, lost=range(0, 600, 3)))) > 1


@pytest.mark.parametrize(
    ("stated", "true", "found"),
    [(44_100, 48_000, 48_000), (48_000, 16_000, 16_000), (16_000, 16_016, 16_000), (48_000, 46_000, 48_000)],
)
def test_a_device_that_runs_at_another_usual_rate_is_read_at_that_rate(monkeypatch, stated, true, found):
    jitter_s = np.random.default_rng(0).exponential(0.003, 14 * true // BLOCK)
    blocks = [
        ["block", at, (at + 1) * BLOCK / true + late_s, False, bytes(4 * BLOCK)] for at, late_s in enumerate(jitter_s)
    ]
    reports = [["opened", {"rate": stated, "order": [0]}], *blocks]
    monkeypatch.setattr(device, "Keeper", lambda *_, **job: SimpleNamespace(fault=None, poll=lambda: reports))
    card = device.Device("card")
    assert card.read()[-1].rate == found
    assert card.fault is None if found == stated else f"{stated} Hz but runs at {true} Hz" in card.fault

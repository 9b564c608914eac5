"""What another thread may ask of a running coordinator."""

import os
import shutil
import threading
import time
from contextlib import closing

import pytest
import soundfile
from wire_parts import ANY_PORT, until

from roomears import load_result
from roomears.common.edits import Edits, Rename
from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig, Room
from roomears.common.rig_file import Pose, moved
from roomears.coordinator.options import Options
from roomears.runtime.network.coordinator_driver import CoordinatorDriver, Keeping

RIG = Rig(nodes=[NodeSpec(name="a", position=(3, 3, 1)), NodeSpec(name="b")])
EDITS = Edits((Rename(talker=1, name="Ada"),))


def sizes(folder):
    return {path: path.stat().st_size for path in folder.rglob("*")}


def recorded_s(driver):
    driver.set_edits(driver.edits)  # or else, with nobody speaking, result.json would wait 10 s
    return load_result(driver.keeping.path).duration_s


def test_recording_stops_and_starts_again_from_its_own_zero(network, tmp_path, monkeypatch):
    driver, _, client = network.coordinator().driver, network.node("a"), network.client()
    until(lambda: client.status.time_s > 0.7)
    unstuck = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: unstuck.wait())
        driver.record(False)
        until(lambda: client.status.recording == "Recording is off.")
        unstuck.set()
    until(lambda: not (tmp_path / "out" / ".roomears-unfinished").exists())
    before, stopped_s = sizes(tmp_path), client.status.time_s
    until(lambda: client.status.time_s > stopped_s + 0.7)
    assert sizes(tmp_path) == before and not driver.keeping.is_on

    asked_utc_s = time.time()
    driver.record(True, raw=True)
    begun_utc_s, part = time.time(), driver.keeping.path
    assert part.parent == tmp_path / "out" and driver.keeping.raw
    until(lambda: client.status.recording == f"tracks and raw microphones in {part}")
    until(lambda: (part / "raw" / "rig.toml").exists() and recorded_s(driver) > 0.4)
    driver.record(True, raw=False)
    raw_s = time.time() - asked_utc_s
    until(lambda: recorded_s(driver) > raw_s + 0.2)
    assert client.status.recording == f"tracks in {part}"
    assert asked_utc_s - 0.1 < load_result(part).zero_utc.timestamp() < begun_utc_s + 0.1
    assert 0.3 < soundfile.info(part / "raw" / "node-1-a.wav").duration < raw_s + 0.1


def test_a_running_coordinator_mutes_and_moves_its_nodes(network, tmp_path):
    driver, _, client = network.coordinator(rig=RIG).driver, network.node("a"), network.client()
    driver.mute("a", True)
    until(lambda: client.status.nodes[0].state == "muted")
    with pytest.raises(InputError, match="no node named 'c'"):
        driver.mute("c", True)
    with pytest.raises(InputError, match="outside the room"):
        driver.rearrange(Rig(room=Room(size=(2, 2, 2)), nodes=[NodeSpec(name="b")]))
    driver.rearrange(rig := moved(driver.rig, {"b": Pose(position=(1, 1, 1), yaw_deg=5)}, (4, 4, 3)))
    assert driver.rig == rig
    until(lambda: load_result(tmp_path / "out").rig == rig)


def test_it_can_be_asked_before_it_runs_and_refuses_once_closed(key, tmp_path):
    with closing(CoordinatorDriver(RIG, Options(), key, ANY_PORT, Keeping(tmp_path / "out"), print)) as driver:
        driver.mute("b", True)
        driver.record(False)
        driver.set_edits(EDITS)
        driver.record(True)
    assert (tmp_path / "out" / ".muted").read_text() == '["b"]\n'
    assert load_result(tmp_path / "out").edits == load_result(driver.keeping.path).edits == driver.edits == EDITS
    assert not driver.keeping.is_on and driver.rig == RIG
    for ask in (lambda: driver.record(True), lambda: driver.mute("a", True), lambda: driver.set_edits(Edits())):
        with pytest.raises(InputError, match="has stopped"):
            ask()


def test_a_recording_that_stopped_by_itself_says_why_and_can_start_again(network, tmp_path, monkeypatch):
    driver = network.coordinator().driver
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(100, 100, 0))
        assert "the disk is full" in until(lambda: driver.keeping.reason) and not driver.keeping.is_on
        with pytest.raises(InputError, match="Cannot record: the disk is full"):
            driver.record(True)
    driver.record(True)
    assert driver.keeping.is_on and not driver.keeping.reason
    assert list(tmp_path.glob("out/*/result.json")) == [driver.keeping.path / "result.json"]

"""`doctor` and `separate`, on whole scenes with mistakes in them."""

import json
import sys

import numpy as np
import pytest
import soundfile

import roomears
from roomears.cli import main
from roomears.coordinator import schedule
from roomears.sim import score
from roomears.sim.mistakes import MISTAKES, SetUp


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["roomears", "doctor", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_sound_set_up_passes_every_check(room, command):
    status, out, err = command(room.rig, "--json")
    report = json.loads(out)
    assert (status, err, report["healthy"], report["faults"], report["talkers"]) == (0, "", True, [], 3)
    assert all(check["checked"] == ["n1", "n2", "n3"] for check in report["checks"])


def test_a_plain_file_gets_its_faults_their_fixes_and_what_could_not_be_checked(room, command, tmp_path):
    audio = SetUp.of(room, "n1", 0).own[:, :64_000] * [[1], [-1], [1], [0]]
    soundfile.write(tmp_path / "desk.wav", audio.T, 16000)
    status, out, err = command(tmp_path / "desk.wav")
    assert status == 2 and "2 faults: desk, channel 1 (inverted); desk, channel 3 (dead)." in err
    assert "Node desk: channel 3 is dead, and was left out.\n  Fix: Check its wiring" in out
    unchecked = out.partition("Not checked:")[2]
    assert "sample rate and room: there is no other node" in unchecked and "pose: the rig gives it no" in unchecked


def test_silence_is_no_fault_but_little_can_be_checked(room):
    audio = {
        name: np.random.default_rng(seed).normal(0, 0.01, (4, 32_000)) for seed, name in enumerate(["n1", "n2", "n3"])
    }
    checkup = roomears.doctor(room.rig, audio=audio, rate=16000)
    assert checkup.healthy and checkup.talkers == 0
    assert checkup.checks[0].checked == ["n1", "n2", "n3"]
    assert {check.unchecked["n2"] for check in checkup.checks[1:]} == {"nobody spoke"}


def test_live_options_do_not_go_with_audio_files(room, command):
    status, _, err = command(room.recordings[0], "--live")
    assert status == 2 and "running network" in err


def test_hum_and_clipping_cost_little(room):
    set_up = SetUp.of(room, "n1", 1)
    for set_up.node, name in (("n1", "clipped-node"), ("n2", "hum")):
        MISTAKES[name].make(set_up)
    result = roomears.separate(set_up.rig, audio=set_up.audio, rate=16000)
    assert [(fault.node, fault.kind) for fault in result.faults] == [("n1", "clipped"), ("n2", "hum")]
    assert result.warnings == [fault.warning for fault in result.faults]
    assert score(room, result).sdr_gain_db > 23  # 26.6 dB when clean


def test_a_wrong_rate_in_a_files_header_is_named(room, tmp_path):
    MISTAKES["wrong-rate"].make(set_up := SetUp.of(room, "n2", 1))
    set_up.rig = set_up.rig.model_copy(update={"nodes": set_up.rig.nodes[:2]})
    (fault,) = roomears.doctor(set_up.write(tmp_path)).faults
    assert MISTAKES["wrong-rate"].is_named(set_up, fault) and f"{set_up.stated_hz} Hz" in fault.what


@pytest.mark.thorough
def test_a_copy_that_comes_before_its_original_is_not_also_called_a_swap(room):
    set_up = SetUp.of(room, "n2", 1)
    set_up.own[0] = set_up.own[1]
    faults = roomears.doctor(set_up.rig, audio=set_up.audio, rate=16000).faults
    assert [(fault.node, fault.kind, fault.channels) for fault in faults] == [("n2", "doubled", (1, 0))]


def test_a_long_recording_is_sampled_at_its_liveliest_from_end_to_end():
    blocks = schedule.plan((0, 3600 * 16000), {"a": (0, 3600 * 16000)})
    lively = [blocks[at] for at in (3, 70, 110, 199)]
    assert schedule.sample(blocks, 4, lively.__contains__) == lively
    assert schedule.sample(blocks[:3], 4, lambda block: 0) == blocks[:3]

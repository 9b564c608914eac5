"""Real PortAudio, on virtual cards."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from virtual_sound import CARDS, wait_until

from roomears.common.errors import InputError
from roomears.runtime.capture import device, keeper
from roomears.runtime.capture.device import Device
from roomears.runtime.capture.speaker import Speaker
from roomears.runtime.capture.survey import Survey


class Listener(Device):
    """Keeps what it reads."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.chunks = []

    def until(self, is_done):
        wait_until(lambda: self.chunks.extend(self.read()) or is_done())

    def until_now(self):
        now_s = time.monotonic()
        self.until(lambda: self.chunks and self.chunks[-1].at_s > now_s)

    def until_sound(self):
        self.until(lambda: self.chunks and self.chunks[-1].audio.all())

    def takes(self):
        """The unbroken stretches."""
        starts = [index for index, chunk in enumerate(self.chunks) if not chunk.follows]
        return [
            np.concatenate([chunk.audio for chunk in self.chunks[start:stop]], axis=1)
            for start, stop in zip(starts, [*starts[1:], None], strict=True)
        ]


@pytest.fixture
def listen(server):
    listeners = []

    def start(*arguments):
        listeners.append(Listener(*arguments))
        return listeners[-1]

    yield start
    for listener in listeners:
        listener.close()


def play_ramp(server):
    """Each sample says where it belongs, and none is zero."""
    server.play("array16", np.tile(np.arange(30 * 16_000) % 32_000 + 1, (4, 1)).astype(np.int16))


def has_jump(take):
    ramp = np.round(take[0][take[0] != 0] * 32_768)
    return bool((np.diff(ramp) % 32_000 != 1).any())


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def the_helper():
    [pid] = [pid for pid in children(os.getpid()) if b"capture.helper" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    return pid


@pytest.mark.parametrize("name", ["array16", "array48", "six"])
def test_capture_is_bit_exact_in_the_cards_own_rate_and_channel_order(server, listen, name):
    rate, positions = CARDS[name]
    noise = np.random.default_rng(0).integers(1, 32_768, (len(positions.split(",")), rate // 4), np.int16)
    noise[:, ::2] *= -1
    listener = listen(name.upper(), 2)
    listener.until_now()
    player = server.play(name, noise)
    listener.until(lambda: player.poll() is not None)
    listener.until_now()
    heard = np.concatenate(listener.takes(), axis=1)
    assert {chunk.rate for chunk in listener.chunks} == {rate}
    np.testing.assert_array_equal(heard[:, heard[0] != 0] * 32_768, noise)


def test_a_reader_that_stays_away_longer_than_the_watchdog_loses_nothing(server, listen):
    play_ramp(server)
    listener = listen("array16")
    listener.until_sound()
    time.sleep(keeper.SILENCE_S + 0.5)
    listener.until_now()
    assert not has_jump(np.concatenate(listener.takes(), axis=1))
    assert listener.fault is None


def test_a_reader_that_stays_away_beyond_the_backlog_is_told_of_the_gap(server, listen, monkeypatch):
    monkeypatch.setattr(device, "BACKLOG_S", 0.1)
    monkeypatch.setattr(keeper, "_PIPE", 4096)
    play_ramp(server)
    listener = listen("array16")
    listener.until_sound()
    time.sleep(0.6)
    listener.until_now()
    assert has_jump(np.concatenate(listener.takes(), axis=1))
    assert not any(map(has_jump, listener.takes()))
    assert listener.lost_s > 0.3


def test_a_stalled_capture_hides_no_jump(server, listen):
    play_ramp(server)
    listener = listen("array16")
    listener.until_sound()
    os.kill(helper := the_helper(), signal.SIGSTOP)
    time.sleep(1)
    os.kill(helper, signal.SIGCONT)
    listener.until_now()
    assert not any(map(has_jump, listener.takes()))


def test_time_that_the_card_skips_is_noticed_though_portaudio_flags_nothing(server, listen):
    listener = listen("array16")
    listener.until_now()
    server.pactl("suspend-sink", "array16", "1")
    time.sleep(0.3)
    server.pactl("suspend-sink", "array16", "0")
    listener.until_now()
    assert len(listener.takes()) > 1
    assert listener.lost_s > 0.25


def test_capture_waits_for_a_card_and_outlives_its_server(server, listen):
    server.kill()
    listener = listen("array16")
    listener.until(lambda: listener.fault)
    assert "no input is named 'array16'" in listener.fault
    server.start()
    listener.until_now()
    assert (listener.fault, listener.lost_s) == (None, 0)
    server.kill()
    listener.until(lambda: listener.fault)
    assert "'array16'" in listener.fault
    server.start()
    listener.until_now()
    assert listener.fault is None and listener.lost_s > 0 and len(listener.takes()) > 1


def test_a_frozen_server_is_a_fault_until_it_thaws(server, listen):
    listener = listen("array16")
    listener.until_now()
    helper = the_helper()
    server.process.send_signal(signal.SIGSTOP)
    listener.until(lambda: listener.fault)
    assert "does not answer" in listener.fault
    wait_until(lambda: not is_running(helper))
    server.process.send_signal(signal.SIGCONT)
    listener.until_now()
    assert listener.fault is None and len(listener.takes()) > 1


@pytest.mark.parametrize("name", ["array16", pytest.param("default", marks=pytest.mark.thorough)])
def test_no_other_source_stands_in_for_an_unplugged_one(server, listen, name):
    server.pactl("set-default-source", "array16.monitor")
    listener = listen(name)
    listener.until_now()
    server.unplug("array16")
    listener.until(lambda: listener.fault)
    assert "another source in the place of 'array16.monitor'" in listener.fault
    heard = len(listener.chunks)
    listener.until(lambda: "another source" not in str(listener.fault))  # the first try to reopen it
    assert listener.fault and len(listener.chunks) == heard
    server.pactl("set-default-source", "array48.monitor")
    server.plug("array16")
    play_ramp(server)
    listener.until_now()
    listener.until_sound()
    assert (listener.fault, listener.chunks[-1].rate) == (None, 16_000)


def test_a_plug_in_that_tells_nothing_is_asked_for_the_channels_that_are_needed(listen, monkeypatch, tmp_path):
    (tmp_path / "pactl").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    listener = listen("array48", 3)
    listener.until_now()
    assert (len(listener.chunks[0].audio), listener.chunks[0].rate) == (3, 48_000)


def test_the_helper_dies_with_a_killed_parent_even_while_it_hangs(server):
    script = (
        "import sys, time; from roomears.runtime.capture.device import Device; d = Device('array16')\n"
        "while not d.read(): time.sleep(0.02)\n"
        "print('sounddevice' in sys.modules, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        has_imported = parent.stdout.readline()
        server.process.send_signal(signal.SIGSTOP)
        [helper] = children(parent.pid)
        family = [helper, *children(helper)]
        parent.kill()
    assert has_imported == b"False\n"
    wait_until(lambda: not any(map(is_running, family)))


def test_missing_portaudio_names_the_package(monkeypatch):
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    keeper.require_portaudio.cache_clear()
    with pytest.raises(InputError, match="apt install libportaudio2"):
        Device("array16")


def hear_tone(speaker, listener):
    """Plays 500 Hz in real time until a quarter of a second of it has come back pure, at its level."""
    start_s, sent = time.monotonic(), 0

    def is_heard():
        nonlocal sent
        due = round((time.monotonic() - start_s) * 16_000)
        speaker.play(0.5 * np.sin(2 * np.pi * 500 / 16_000 * np.arange(sent, due)))
        sent, recent = due, [chunk.audio[0] for chunk in listener.chunks[-16:] if chunk.at_s > start_s]
        if len(recent) < 16:
            return False
        heard = np.concatenate(recent)[-12_000:]
        power = np.abs(np.fft.rfft(heard * np.hanning(12_000))) ** 2
        return abs(heard.std() - 0.354) < 0.01 and power[120:131].sum() > 0.9999 * power.sum()

    listener.until(is_heard)


def test_a_speaker_plays_and_outlives_its_server(server, listen):
    listener = listen("loudspeaker")
    with closing(Speaker("headph")) as speaker:
        hear_tone(speaker, listener)
        server.kill()
        wait_until(lambda: speaker.play(np.zeros(160_000)) or speaker.fault)
        server.start()
        hear_tone(speaker, listener)
        assert speaker.fault is None


def test_an_unknown_speaker_names_those_that_exist(server):
    with pytest.raises(InputError, match=r"no output is named 'horn'.*'headphones'"):
        Speaker("horn")


def test_the_command_gives_each_channels_level(server):
    square = np.resize([1, -1], 30 * 16_000)
    server.play("array16", np.outer([0.1, 0.01, 0, 0.5], square))
    server.unplug("six")
    command = [sys.executable, "-m", "roomears", "devices"]
    listing = json.loads(subprocess.check_output([*command, "--json"]))
    inputs = {entry.pop("name"): entry for entry in listing["inputs"]}
    levels_db = pytest.approx([-20, -40, -120, -6], abs=0.1)
    assert inputs["array16"] == {"channels": 4, "rate": 16_000, "levels_db": levels_db, "fault": None}
    assert "cannot be opened" in inputs["six"]["fault"]
    assert {"name": "headphones"} in listing["outputs"]
    assert "array48: 4 channels at 48000 Hz" in subprocess.check_output(command, text=True)


def test_a_frozen_server_does_not_hang_the_listing(server, monkeypatch):
    monkeypatch.setattr(keeper, "OPENING_S", 0.5)
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="restart the sound server"):
        Survey()

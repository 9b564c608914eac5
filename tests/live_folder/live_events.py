"""Synthetic events, as a live coordinator would give them. Run as a script, it records them in another process."""

import json
import sys
from itertools import count
from pathlib import Path

import numpy as np

from roomears.common.rig import Rig
from roomears.common.updates import LiveTalker, NodeStatus, Status, Update
from roomears.coordinator.live.events import RawAudio
from roomears.runtime.live_folder import LiveFolder, Recorder

RATE, BLOCK = 16000, 1000
ZERO_UTC_S = 1_800_000_000.0  # 2027-01-15 08:00:00
PAIR = [[0.03, 0, 0], [-0.03, 0, 0]]
RIG = Rig.model_validate(
    {
        "room": {"size": [6, 5, 3]},
        "node": [
            {"name": "n1", "device": "USB", "position": [1, 1, 1], "yaw_deg": 90, "mics": PAIR, "channels": [1, 2]},
            {"name": "n2", "device": "USB", "position": [4, 1, 1], "mics": PAIR},
        ],
    }
)


def voice(talker, start, stop):
    """Never zero, and different for each talker and each sample."""
    return ((np.arange(start, stop) % 99_991 + 1) * 1e-6 + talker / 10).astype(np.float32)


def block(talker, start_s, stop_s, speaks=True, gain=1, position=(2, 2, 1.5)):
    audio = gain * voice(talker, round(start_s * RATE), round(stop_s * RATE))
    speech = [(start_s, stop_s)] if speaks else []
    return LiveTalker(
        id=talker, position=position, bearings_deg={"n1": 45}, start_s=start_s, audio=audio, speech=speech
    )


def update(talker, start_s, stop_s, **options):
    return Update(time_s=stop_s, talkers=[block(talker, start_s, stop_s, **options)])


def status(time_s, offsets_s=(("n1", 0.0), ("n2", 0.25)), talkers=()):
    nodes = [
        NodeStatus(name=name, state="live", offset_s=offset_s, drift_ppm=None if offset_s is None else 12.0)
        for name, offset_s in offsets_s
    ]
    fixed = {"method": "cacg", "output": "filter", "ring": [], "lap_ms": None, "delay_ms": None}
    return Status(time_s=time_s, zero_utc_s=ZERO_UTC_S, nodes=nodes, talkers=list(talkers), **fixed)


def microphones(node, start, stop, mics=(0, 1), of=2, offset_s=0.0):
    return RawAudio(node, start, start / RATE + offset_s, mics, of, np.array([voice(mic, start, stop) for mic in mics]))


def tick(number, talkers=(1, 2), **options):
    """The events of one sixteenth of a second."""
    start_s, stop_s = number / 16, (number + 1) / 16
    return [
        *([status(stop_s)] if number % 4 == 0 else []),
        microphones("n1", number * BLOCK, (number + 1) * BLOCK),
        Update(time_s=stop_s, talkers=[block(talker, start_s, stop_s, **options) for talker in talkers]),
    ]


def meeting(start_s, stop_s, **options):
    for number in range(round(16 * start_s), round(16 * stop_s)):
        yield from tick(number, **options)


def feed(recorder, events):
    for event in events:
        recorder.take(event)
    return recorder


def record(folder, events, rig=RIG, **options):
    recorder = feed(Recorder(folder, rig, picture=False, **options), events)
    recorder.close()
    return recorder


def parts(folder):
    return [folder, *sorted(path.parent for path in folder.glob("*/result.json"))]


def manifest_of(folder):
    return json.loads((folder / "result.json").read_text())


def _record_until_killed(folder):
    """Each line on stdin brings one more second."""
    live = LiveFolder(Recorder(folder, RIG, raw=True))
    for second in count():
        feed(live, meeting(second, second + 1))
        print(second + 1, flush=True)
        input()


def _fill_small_disk(disk):
    """First the recording meets the reserve. Then another program takes every byte between two of its checks."""
    from roomears import load_result

    for name in ("reserve", "sudden"):
        folder, told = disk / name, []
        recorder = feed(Recorder(folder, RIG, raw=True, tell=told.append, picture=False), meeting(0, 3))
        if name == "sudden":
            with (disk / "hog").open("wb", 0) as hog:
                hog.write(bytes(1 << 24))
        feed(recorder, meeting(3, 60)).close()
        result = load_result(folder)
        whole = all(np.array_equal(own.audio, voice(own.id, 0, own.track.length)) for own in result.talkers)
        print(json.dumps({"told": told, "whole": whole, "manifest": manifest_of(folder)}))
        for path in folder.rglob("*.wav") if name == "reserve" else ():
            path.unlink()
    told = []
    with (disk / "hog").open("ab", 0) as hog:
        hog.write(bytes(1 << 24))
    record(disk / "late", meeting(0, 1), tell=told.append)
    print(json.dumps({"told": told}))


if __name__ == "__main__":
    {"kill": _record_until_killed, "fill": _fill_small_disk}[sys.argv[1]](Path(sys.argv[2]))

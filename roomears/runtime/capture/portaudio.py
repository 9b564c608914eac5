"""The helper's three jobs: list, record and play. Only the helper process imports this."""

import ctypes
import ctypes.util
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import sounddevice

from roomears.common.errors import InputError
from roomears.runtime.capture import naming, sound_server

Job = dict[str, Any]
Report = Callable[..., None]

_BLOCK_S = 0.016
_BUFFER_BLOCKS = 32
_PLAY_LATENCY_S = 0.08
_FILE_LATENCY_S = 0.3
_LOOK_S = 0.1
_ANY_CHANNELS = 32  # a plug-in that converts claims this many or more


def work(job: Job, sound: "SimpleQueue[bytes]", report: Report) -> None:
    if job["do"] == "list":
        report("devices", _names("input"), _names("output"))
        return
    kind = "input" if job["do"] == "record" else "output"
    device = _chosen(job, kind)
    try:
        if kind == "input":
            _record(device, job, report)
        elif "path" in job:
            _play_file(device, job["path"], report)
        else:
            _play(device, sound, report)
    except sounddevice.PortAudioError as error:
        raise InputError(
            f"the {kind} {device['name']!r} cannot be opened ({_cause(error)}); "
            "plug it in, or stop the program that holds it"
        ) from None
    raise InputError(f"the {kind} {device['name']!r} has stopped; check its cable and the sound server")


def _cause(error: Exception) -> str:
    """ALSA's own words, where PortAudio has only "unanticipated host error"."""
    text = error.args[2][2] if len(error.args) > 2 else error.args[0].split(": ")[-1]
    return str(text).lower()


def _devices(kind: str) -> list[Job]:
    return [device for device in sounddevice.query_devices() if device[f"max_{kind}_channels"]]


def _names(kind: str) -> list[str]:
    return [device["name"] for device in _devices(kind)]


def _chosen(job: Job, kind: str) -> Job:
    names = _names(kind)
    if known := job.get("known"):
        name = naming.find_again(known["name"], known["others"], names, kind)
    elif job["name"] is not None:
        name = naming.find(job["name"], names, kind)
    elif names:
        name = sounddevice.query_devices(kind=kind)["name"]
    else:
        raise InputError(f"there is no {kind} device; plug one in, and check that this user is in the group 'audio'")
    return _devices(kind)[names.index(name)]


def _identity(device: Job, kind: str) -> Job:
    return {"name": device["name"], "others": [name for name in _names(kind) if name != device["name"]]}


def _converts(device: Job) -> bool:
    return device["max_input_channels"] >= _ANY_CHANNELS and not naming.is_card(device["name"])


def _rate(device: Job, check: Callable[..., None]) -> int:
    """ALSA's default is only the rate nearest to 44.1 kHz. What also takes 48 kHz mostly runs at that."""
    if device["default_samplerate"] == 44_100:
        with suppress(sounddevice.PortAudioError):
            check(device["index"], samplerate=48_000, channels=1)
            return 48_000
    return round(float(device["default_samplerate"]))


def _record(device: Job, job: Job, report: Report) -> None:
    source = _server_source(device, job.get("known", {}).get("source")) if _converts(device) else None
    if source:
        rate, order = source.rate, source.order
    else:
        channels = (job["least_channels"] or 2) if _converts(device) else device["max_input_channels"]
        rate, order = _rate(device, sounddevice.check_input_settings), list(range(channels))
    # If the parent stays away, the oldest blocks go, and their serial numbers tell it so.
    backlog: deque[tuple[int, float, bool, bytes]] = deque(maxlen=round(job["backlog_s"] / _BLOCK_S))
    serials, has_news = itertools.count(), threading.Event()

    def take(samples: Any, _count: int, _times: Any, flags: Any) -> None:
        backlog.append((next(serials), time.monotonic(), flags.input_overflow, bytes(samples)))
        has_news.set()

    stream = _input_stream(device, rate, len(order), take)
    stream.start()
    report("opened", _identity(device, "input") | {"source": source and source.name, "rate": rate, "order": order})
    watch = sound_server.Watch(source.name) if source else None
    while stream.active:
        has_news.wait(_LOOK_S)
        has_news.clear()
        while backlog:
            if watch and watch.is_substituted:
                raise _replaced(watch.name)
            report("block", *backlog.popleft())


def _input_stream(device: Job, rate: int, channels: int, take: Callable[..., None]) -> Any:
    block = round(_BLOCK_S * rate)
    # PortAudio cuts ALSA's buffer into 4 periods, so one deep enough for a busy machine would deliver late.
    with suppress(AttributeError):  # where there is no ALSA
        ctypes.CDLL(ctypes.util.find_library("portaudio")).PaAlsa_SetNumPeriods(_BUFFER_BLOCKS)
    latency_s = (_BUFFER_BLOCKS - 1) * _BLOCK_S
    return sounddevice.RawInputStream(rate, block, device["index"], channels, "float32", latency_s, callback=take)


def _server_source(device: Job, known: str | None) -> sound_server.ServerSource | None:
    """Only an open stream shows which source is behind a name. `default` must lead to the same one as before."""
    if known:
        os.environ["PULSE_SOURCE"] = known
    # A stream at any other rate makes an idle source change its own, for good.
    with sounddevice.RawInputStream(sound_server.likely_rate(device["name"]), device=device["index"], channels=1):
        source = sound_server.recorded_source()
    if known and (source is None or source.name != known):
        raise _replaced(known)
    return source


def _replaced(source: str) -> InputError:
    return InputError(f"the sound server has put another source in the place of {source!r}; plug that one in again")


def _play(device: Job, sound: "SimpleQueue[bytes]", report: Report) -> None:
    import numpy as np

    from roomears.runtime.capture.jitter import JitterBuffer

    rate = _rate(device, sounddevice.check_output_settings)
    buffer, lock, has_played = JitterBuffer(rate), threading.Lock(), threading.Event()

    def give(samples: Any, count: int, _times: Any, _flags: Any) -> None:
        with lock:
            samples[:, 0] = buffer.take(count)
        has_played.set()

    stream = sounddevice.OutputStream(rate, 0, device["index"], 1, "float32", _PLAY_LATENCY_S, callback=give)
    stream.start()
    report("opened", _identity(device, "output"))
    while stream.active:
        with suppress(Empty):
            audio = np.frombuffer(sound.get(timeout=_LOOK_S), np.float32)
            with lock:
                buffer.put(audio)
        if has_played.is_set():
            has_played.clear()
            report("played")


def _play_file(device: Job, path: str, report: Report) -> None:
    """Sample for sample, which `_play` does not: its buffer changes pace."""
    import soundfile
    import soxr

    rate = _rate(device, sounddevice.check_output_settings)
    audio = soxr.resample(*soundfile.read(os.fsencode(path), dtype="float32"), rate, "VHQ")
    step = round(_LOOK_S * rate)
    with sounddevice.OutputStream(rate, 0, device["index"], 1, "float32", _FILE_LATENCY_S) as stream:
        report("opened", _identity(device, "output"))
        for start in range(0, len(audio), step):
            stream.write(audio[start : start + step])
            report("played")
    report("ended")

"""Speex and WebRTC's AEC3, neither of them a dependency. Each takes (channel, sample) and (reference, sample)."""

import ctypes
from ctypes.util import find_library
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from scipy.signal import correlate

from roomears.dsp.units import RATE, Floats

_SPEEX_FRAME, _SPEEX_TAIL, _SPEEX_SET_RATE = 256, 4096, 24
_WEBRTC_FRAME, _WEBRTC_MOST_LATE = RATE // 100, 640


def missing() -> dict[str, str]:
    """How to get each peer that is not here."""
    wanted = {"speex": "apt install libspeexdsp1", "webrtc": "uv run --with livekit ..."}
    found = {"speex": find_library("speexdsp"), "webrtc": find_spec("livekit")}
    return {name: how for name, how in wanted.items() if not found[name]}


def speex(mic: Floats, reference: Floats) -> Floats:
    """Its canceller alone, without its suppressor, and with a tail as long as ours."""
    library = ctypes.CDLL(find_library("speexdsp"))
    library.speex_echo_state_init_mc.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.speex_echo_state_init_mc(_SPEEX_FRAME, _SPEEX_TAIL, len(mic), len(reference)))
    library.speex_echo_ctl(state, _SPEEX_SET_RATE, ctypes.byref(ctypes.c_int(RATE)))
    heard, played = (_frames(own, mic.shape[1], _SPEEX_FRAME) for own in (mic, reference))
    out = np.zeros_like(heard)
    for frames in zip(heard, played, out, strict=True):
        library.speex_echo_cancellation(state, *(own.ctypes.data_as(ctypes.c_void_p) for own in frames))
    library.speex_echo_state_destroy(state)
    return _samples(out)[:, : mic.shape[1]]


def webrtc(mic: Floats, reference: Floats) -> Floats:
    """With all else switched off, and its own delay taken out. Its suppressor cannot be switched off."""
    from livekit import rtc

    module, length = rtc.AudioProcessingModule(echo_cancellation=True), mic.shape[1]
    heard, played = (_frames(own, length + _WEBRTC_MOST_LATE, _WEBRTC_FRAME) for own in (mic, reference))
    for near, far in zip(heard, played, strict=True):
        module.process_reverse_stream(rtc.AudioFrame(far.tobytes(), RATE, len(reference), _WEBRTC_FRAME))
        module.process_stream(frame := rtc.AudioFrame(near.tobytes(), RATE, len(mic), _WEBRTC_FRAME))
        near[:] = np.reshape(frame.data, near.shape)
    out = _samples(heard)
    late = int(correlate(out[0, : length + _WEBRTC_MOST_LATE], mic[0], "valid", "fft").argmax())
    return out[:, late : late + length]


def _frames(audio: Floats, length: int, frame: int) -> NDArray[np.int16]:
    """(frame, sample, channel)."""
    padded = np.zeros((-(-length // frame) * frame, len(audio)), np.int16)
    padded[: min(length, audio.shape[1])] = np.clip(np.rint(audio[:, :length].T * 2**15), -(2**15), 2**15 - 1)
    return padded.reshape(-1, frame, len(audio))


def _samples(frames: NDArray[np.int16]) -> Floats:
    return np.asarray(frames.reshape(-1, frames.shape[2]).T / 2**15, np.float32)

"""Who speaks where and when, with one clean track per talker, from unsynchronised microphone arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roomears.bss.echo import EchoCanceller, cancel_echo
    from roomears.common.errors import InputError
    from roomears.common.result import Result, load_result
    from roomears.common.rig import Rig, load_rig
    from roomears.runtime.batch.run import batch
    from roomears.runtime.calibrate import calibrate
    from roomears.runtime.doctor import doctor
    from roomears.runtime.fuse import fuse
    from roomears.runtime.network.connection import connect
    from roomears.runtime.network.doctor import doctor_live
    from roomears.runtime.separate import separate
    from roomears.runtime.transcription.recogniser import Recogniser
    from roomears.runtime.transcription.saved import transcribe

__all__ = [
    "EchoCanceller",
    "InputError",
    "Recogniser",
    "Result",
    "Rig",
    "batch",
    "calibrate",
    "cancel_echo",
    "connect",
    "doctor",
    "doctor_live",
    "fuse",
    "load_result",
    "load_rig",
    "separate",
    "transcribe",
]

# Imported on first use, so that `--help` is quick and a node loads only what it runs.
_HOMES = {
    "EchoCanceller": "bss.echo",
    "InputError": "common.errors",
    "Recogniser": "runtime.transcription.recogniser",
    "Result": "common.result",
    "Rig": "common.rig",
    "batch": "runtime.batch.run",
    "calibrate": "runtime.calibrate",
    "cancel_echo": "bss.echo",
    "connect": "runtime.network.connection",
    "doctor": "runtime.doctor",
    "doctor_live": "runtime.network.doctor",
    "fuse": "runtime.fuse",
    "load_result": "common.result",
    "load_rig": "common.rig",
    "separate": "runtime.separate",
    "transcribe": "runtime.transcription.saved",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roomears' has no attribute {name!r}")
    return getattr(import_module(f"roomears.{_HOMES[name]}"), name)

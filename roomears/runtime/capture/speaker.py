"""A sound card's output, which never holds up the one who plays."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from roomears.common.errors import InputError
from roomears.dsp.units import Floats
from roomears.runtime.capture.keeper import Keeper


class Speaker:
    """The named output, or the default one. If it fails after it was opened, there is a `fault` until it is back."""

    def __init__(self, device: str | None = None) -> None:
        self._keeper = Keeper(_label(device), do="play", name=device)
        self._keeper.first_report()

    @property
    def fault(self) -> str | None:
        return self._keeper.fault

    def play(self, audio: Floats) -> None:
        """Mono at 16 kHz, in blocks of under a second, at about the pace of real time."""
        self._keeper.poll()
        self._keeper.send(np.clip(np.nan_to_num(audio), -1, 1).astype(np.float32).tobytes())

    def close(self) -> None:
        self._keeper.close()


def play_file(path: Path, device: str | None, meanwhile: Callable[[], object]) -> None:
    """Plays a mono file once, at a steady pace. `meanwhile` is called until it ends, and should wait a moment."""
    with closing(Keeper(_label(device), do="play", name=device, path=str(path))) as keeper:
        while ["ended"] not in keeper.poll():
            if keeper.fault:
                raise InputError(f"{keeper.fault}.")
            meanwhile()


def _label(device: str | None) -> str:
    return "the output" if device is None else f"the output {device!r}"

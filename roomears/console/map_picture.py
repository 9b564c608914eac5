"""Draws a map in another process, since matplotlib would hold the GIL, and with it the live audio, for a second."""

import io
import os
import pickle
import subprocess
import sys
import threading

from roomears.common.manifest import TalkerEntry
from roomears.common.rig import Rig
from roomears.coordinator.fusion.export import write_png
from roomears.coordinator.fusion.maps import Maps

_LONGEST_S = 60
_one_at_a_time = threading.Lock()


def map_picture(maps: Maps, rig: Rig, talkers: list[TalkerEntry]) -> bytes:
    command = [sys.executable, "-P", "-m", __name__]  # -P: the user's own files shadow no module
    with _one_at_a_time:
        order = pickle.dumps((maps, rig, talkers))
        return subprocess.run(command, input=order, capture_output=True, check=True, timeout=_LONGEST_S).stdout


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)
    (maps, rig, talkers), picture = pickle.load(sys.stdin.buffer), io.BytesIO()
    write_png(maps, rig, talkers, picture)
    sys.stdout.buffer.write(picture.getvalue())

"""A simulated room, and the `roomears` commands that serve it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from scipy.signal import correlate

from roomears.sim import render
from roomears.sim.scenario import load_scenario

ROOM_M = (6.0, 5.0)
SEATS = {"weather": (2.0, 3.2), "recipe": (4.2, 1.9)}
COMMENT = "# measured from the door"
PATIENCE_S = 60

_NODES = {"desk": ([1.0, 1.2, 1.1], 30), "shelf": ([5.0, 3.9, 1.2], -140), "door": ([3.2, 4.4, 1.0], -80)}
_MICS = [[0.04, 0, 0], [0, 0.04, 0], [-0.04, 0, 0], [0, -0.04, 0]]


def render_room(folder, seconds, turns):
    """Three arrays and two talkers, with a comment in the rig."""
    text = f"seconds = {seconds}\n[room]\nsize = {[*ROOM_M, 2.7]}\nt60_s = 0.25\n"
    for name, (position, yaw) in _NODES.items():
        text += f'[[node]]\nname = "{name}"\nposition = {position}\nyaw_deg = {yaw}\nmics = {_MICS}\n'
    for (voice, seat), own in zip(SEATS.items(), turns, strict=True):
        text += f'[[talker]]\nvoice = "{voice}"\nposition = {[*seat, 1.4]}\nturns = {own}\n'
    (folder / "scenario.toml").write_text(text)
    scene = render(load_scenario(folder / "scenario.toml"), folder / "scene")
    scene.rig.write_text(scene.rig.read_text().replace('name = "desk"', f'name = "desk"  {COMMENT}'))
    return scene


@contextmanager
def serving(log, *arguments, port=0, token=None):
    """Gives the address that the command prints."""
    command = [sys.executable, "-m", "roomears", *map(str, arguments), "--console-port", str(port)]
    environment = os.environ | ({"ROOMEARS_CONSOLE_TOKEN": token} if token else {})
    with log.open("w") as said, subprocess.Popen(command, stdout=said, stderr=said, env=environment) as process:

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"(http://\S+)\s", log.read_text())

        try:
            yield eventually(address)[1]
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


def eventually(check):
    """The first true value of `check`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)
    return found


def best_match(heard, channels):
    """The highest normalised correlation of `heard` with a stretch of any channel, and the sample where that ends."""
    found = []
    for channel in channels.astype(float):
        sums = np.concatenate([[0], np.cumsum(channel**2)])
        energies = sums[len(heard) :] - sums[: -len(heard)]
        fits = correlate(channel, heard, "valid") / np.sqrt(
            (energies + 1e-4 * energies.max()) * (heard @ heard + 1e-12)
        )
        found.append((fits.max(), fits.argmax() + len(heard)))
    return max(found)

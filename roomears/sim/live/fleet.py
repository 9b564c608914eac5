"""The nodes of a simulation, and what can be done to them while it runs."""

import threading
from pathlib import Path

from roomears.common.errors import InputError
from roomears.runtime.network.log import Tell
from roomears.sim.live.node_process import NodeProcess
from roomears.sim.live.node_program import Link, Orders
from roomears.sim.live.playlist import Playlist


class Fleet:
    """Any thread may `kill`, `revive`, `spoil` and `cut`. `processes` has each node's latest, which may have ended."""

    def __init__(self, tell: Tell) -> None:
        self.processes: dict[str, NodeProcess] = {}
        self._orders: dict[str, Orders] = {}
        self._tell, self._lock, self._is_dismissed = tell, threading.RLock(), False

    def spawn(self, names: list[str]) -> None:
        for name in names:
            self.processes[name] = NodeProcess(self._tell)

    def join(self, playlist: Playlist, key: Path, port: int, link: Link) -> None:
        """The nodes load their kernels and call the coordinator, but play nothing yet."""
        for name, cue in playlist.items():
            self._orders[name] = Orders(
                name=name, file=cue.file, key=key, port=port, drift_ppm=cue.drift_ppm, loop=cue.loop
            )
            self._amend(name, link=link)

    def play(self, playlist: Playlist, zero_s: float) -> None:
        for name, cue in playlist.items():
            self._amend(name, start_s=zero_s + cue.start_s)

    def kill(self, name: str) -> None:
        """With SIGKILL, so that it says no goodbye."""
        with self._lock:
            self.processes[name].kill()

    def revive(self, name: str) -> None:
        """A new process, which plays on from where the file has got to. A node that runs is left alone."""
        with self._lock:
            if self.processes[name].status is not None and not self._is_dismissed:
                self.kill(name)
                self.spawn([name])
                self._amend(name)

    def spoil(self, name: str, link: Link) -> None:
        self._amend(name, link=link)

    def cut(self, name: str, is_cut: bool = True) -> None:
        """Its loss and delay stay as they are, for when it is mended."""
        with self._lock:
            self.spoil(name, self._orders[name].link.model_copy(update={"is_cut": is_cut}))

    def link_of(self, name: str) -> Link:
        return self._orders[name].link

    def has_ended(self, names: list[str]) -> bool:
        return all(self.processes[name].status is not None for name in names)

    def check(self) -> None:
        """Raises if a node has failed by itself. To be killed is no failure."""
        for name, process in self.processes.items():
            if process.refusal:
                raise InputError(process.refusal)
            if (process.status or 0) > 0:
                raise RuntimeError(f"the process of node {name} failed with status {process.status}")

    def dismiss(self) -> None:
        with self._lock:
            self._is_dismissed = True
            for process in self.processes.values():
                process.dismiss()

    def close(self) -> None:
        self.dismiss()
        for name in self.processes:
            self.kill(name)

    def _amend(self, name: str, **changes: object) -> None:
        with self._lock:
            self._orders[name] = self._orders[name].model_copy(update=changes)
            self.processes[name].order(self._orders[name])

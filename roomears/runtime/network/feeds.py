"""When a node's source is open. Neither kind opens before the node has joined."""

from functools import partial
from pathlib import Path
from typing import Protocol

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec
from roomears.runtime.capture.source import Source


class Feed(Protocol):
    def source(self, part: NodeSpec, muted: bool) -> Source | None:
        """The source to read now, if any."""

    def close(self) -> None: ...


class DeviceFeed:
    """The sound card `name`, or else the one in the rig. It is closed while the node is muted."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self._setting: tuple[str, int | None] | None = None
        self._device: Source | None = None

    def source(self, part: NodeSpec, muted: bool) -> Source | None:
        from roomears.runtime.capture.device import Device

        if not (name := self._name or part.device):
            raise InputError(
                f"Node {part.name} has no device. Give it --device NAME, or a 'device' in the coordinator's rig. "
                "`roomears devices` lists them."
            )
        if (setting := None if muted else (name, part.least_channels)) != self._setting:
            self.close()
            self._setting, self._device = setting, Device(*setting) if setting else None
        return self._device

    def close(self) -> None:
        if self._device:
            self._device.close()
        self._setting = self._device = None


class FileFeed:
    """A file that starts at `start_utc_s`, or else when the node joins. Like a room, it goes on while muted."""

    def __init__(self, path: Path, start_utc_s: float | None = None, loop: bool = False) -> None:
        from roomears.runtime.capture.player import FilePlayer

        FilePlayer(path).close()  # a bad file is refused now, not when a coordinator turns up
        self._open = partial(FilePlayer, path, start_utc_s, loop)
        self._player: Source | None = None

    def source(self, part: NodeSpec, muted: bool) -> Source:
        self._player = self._player or self._open(part.name)
        return self._player

    def close(self) -> None:
        if self._player:
            self._player.close()

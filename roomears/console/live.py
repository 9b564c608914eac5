"""A running network."""

import shlex
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from roomears.common.edits import Edit, Edits
from roomears.common.errors import InputError
from roomears.common.manifest import TalkerEntry
from roomears.common.result_files import talker_entry
from roomears.common.rig import Rig
from roomears.common.rig_file import save_layout
from roomears.common.soundings import Layout, Sounding
from roomears.common.updates import LiveTalker
from roomears.console import api
from roomears.console.feed import Feed
from roomears.console.folder import Folder, shown
from roomears.console.layout import laid_out
from roomears.console.subject import Mark, Scene, Source, Subject, no_sound
from roomears.console.views import last_step, node_view, talker_view
from roomears.console.word_book import Bookmark
from roomears.dsp.units import Floats
from roomears.runtime.network.coordinator_driver import KeepingNow

_FIGURES = {"zero_utc_s", "method", "output", "ring", "lap_ms", "delay_ms", "load"}
_NO_RIG = Rig.model_construct(nodes=[])
_NO_ARRAYS = "Maps need to know where each node's microphones are. Start the coordinator with a rig that lists them."


class Driver(Protocol):
    """What the console uses of a `CoordinatorDriver`."""

    @property
    def rig(self) -> Rig: ...
    @property
    def edits(self) -> Edits: ...
    @property
    def keeping(self) -> KeepingNow: ...
    @property
    def layout(self) -> Layout: ...
    def set_edits(self, edits: Edits) -> None: ...
    def mute(self, name: str, muted: bool) -> None: ...
    def rearrange(self, rig: Rig) -> None: ...
    def record(self, on: bool, raw: bool) -> None: ...


class Saboteur(Protocol):
    """A simulation's nodes."""

    def view(self, node: str) -> api.Simulated | None: ...
    def obey(self, order: api.Sabotage) -> None: ...


@dataclass(frozen=True)
class _Network:
    driver: Driver
    rig_path: Path | None
    saboteur: Saboteur | None


class Live(Subject):
    """Give `watch` to the driver, and `attach` that once it is about to run. Until then the page shows `progress`."""

    is_live = True

    def __init__(self, out: Path) -> None:
        self.progress = "Starting."
        self._out, self._title, self._feed = out, Folder(out).title, Feed()
        self.watch = self._feed.watch
        self._network: _Network | None = None
        self._has_ended, self._wants_raw, self._changes = False, False, 0
        self._lock = threading.Lock()  # the feed's. It is never held for long
        self._ordering = threading.Lock()

    def attach(self, driver: Driver, rig_path: Path | None, saboteur: Saboteur | None = None) -> None:
        self._network, self._wants_raw = _Network(driver, rig_path, saboteur), driver.keeping.raw
        self._changes += 1

    def end(self) -> None:
        self._has_ended = True

    def refresh(self) -> None:
        with self._lock:
            self._feed.catch_up()

    def stamp(self) -> tuple[Hashable, float]:
        return (self._feed.run, self._changes), self._feed.mapped_s

    def state(self) -> api.State:
        feed, rig, edits = self._feed, self.rig(), self.edits()
        with self._lock:
            status, notices = feed.status, list(feed.notices)
            talkers, audio_stop_s = self._owners(edits), self._audio_stop_s()
        figures = status.model_dump(include=_FIGURES) if status else {}
        phase, message = self._phase()
        return api.State(
            run=feed.run,
            mode="live",
            phase=phase,
            message=message,
            title=self._title,
            time_s=feed.time_s,
            audio_start_s=max(audio_stop_s - api.LIVE_AUDIO_S, 0.0),
            audio_stop_s=audio_stop_s,
            room_size=rig.room.size if rig.room else None,
            nodes=self._nodes(rig),
            talkers=[talker_view(own, edits.name_of(own.id), edits.owners, own.speaking) for own in talkers],
            notices=notices,
            recording=self._recording(),
            can=self._abilities(rig, edits),
            rig_path=shown(self._network.rig_path or "") if self._network else "",
            **figures,
        )

    def turns(self, told: Mark | None) -> tuple[api.Turns | None, Mark]:
        with self._lock:
            return self._feed.turn_book.turns(told, self.edits().owners)

    def words(self, told: Bookmark | None) -> tuple[api.Words | None, Bookmark]:
        with self._lock:
            return self._feed.word_book.words(told)

    def talkers(self) -> list[TalkerEntry]:
        edits, (turns, _) = self.edits(), self.turns(None)
        spoke = {own.id: own.turns for own in (turns.talkers if turns else ())}
        return [talker_entry(own, spoke.get(own.id, []), edits.name_of(own.id)) for own in self._owners(edits)]

    def edits(self) -> Edits:
        return self._network.driver.edits if self._network else Edits()

    def rig(self) -> Rig:
        return self._network.driver.rig if self._network else _NO_RIG

    def soundings(self) -> tuple[Rig, list[Sounding]]:
        layout = self._running().driver.layout
        return layout.rig, layout.soundings

    def scene(self, wish: api.Wish) -> Scene:
        stop_s = self._feed.mapped_s
        return Scene(self.rig(), self._feed.history, (stop_s - wish.last_s, stop_s), self.edits().owners)

    def audio(self, sources: list[Source], start: int, stop: int) -> tuple[list[Floats], float]:
        """A talker who has gone is silent, and so is a muted node, even before it was muted."""
        edits, names = self.edits(), {node.name for node in self.rig().nodes}
        if unknown := [source for source in sources if isinstance(source, str) and source not in names]:
            raise no_sound(unknown[0])
        rows: list[Floats] = [np.zeros(stop - start, np.float32) for _ in sources]
        with self._lock:
            muted = self._muted()
            for own, tape in self._feed.tapes.items():
                for source, row in zip(sources, rows, strict=True):
                    if source == (edits.owner_of(own) if isinstance(own, int) else own) and own not in muted:
                        tape.add_to(row, start)
            return [np.nan_to_num(row, copy=False) for row in rows], self._audio_stop_s()

    def folder(self) -> Folder:
        return Folder(self._running().driver.keeping.path, self._out)

    def edit(self, edit: Edit | None) -> None:
        driver = self._running().driver
        with self._ordering:
            known = {talker.id for talker in self._feed.talkers}.union(*(step.ids for step in driver.edits.steps))
            if edit and (unknown := edit.ids - known):
                raise no_sound(min(unknown))
            driver.set_edits(driver.edits.after(edit) if edit else driver.edits.undone())
            self._changes += 1

    def save_rig(self, layout: api.Layout) -> Path:
        network = self._running()
        if network.rig_path is None:
            raise InputError("No rig can be saved from here. Give the coordinator one: roomears coordinator RIG.toml")
        with self._ordering:
            rig = laid_out(network.driver.rig, layout)
            save_layout(network.rig_path, rig, layout.drops_room)
            network.driver.rearrange(rig)
            self._changes += 1
        return network.rig_path

    def record(self, order: api.Recording) -> None:
        raw = self._wants_raw if order.raw is None else order.raw
        self._running().driver.record(order.on, raw)
        self._wants_raw = raw

    def mute(self, order: api.Muting) -> None:
        self._running().driver.mute(order.node, order.muted)

    def sabotage(self, order: api.Sabotage) -> None:
        if saboteur := self._running().saboteur:
            return saboteur.obey(order)
        return super().sabotage(order)

    def _running(self) -> _Network:
        if self._network is None or self._has_ended:
            raise InputError(self._phase()[1] if self._has_ended else "The network is still starting. Try again soon.")
        return self._network

    def _muted(self) -> set[str]:
        return {node.name for node in (self._feed.status.nodes if self._feed.status else ()) if node.state == "muted"}

    def _audio_stop_s(self) -> float:
        """The microphones come a little after the tracks, or not at all if every node has gone."""
        return max(min(self._feed.reached_s, self._feed.mapped_s), 0.0)

    def _owners(self, edits: Edits) -> list[LiveTalker]:
        """Merged talkers as one, at the place of whichever speaks."""
        found: dict[int, LiveTalker] = {}
        for talker in sorted(self._feed.talkers, key=lambda own: (own.speaking, edits.owner_of(own.id) == own.id)):
            found[edits.owner_of(talker.id)] = talker
        return [talker.model_copy(update={"id": owner}) for owner, talker in sorted(found.items())]

    def _phase(self) -> tuple[api.Phase, str]:
        if self._has_ended:
            return "ended", shown(
                f"The run has ended. To see its result, run: roomears view {shlex.quote(str(self._out))}"
            )
        if self._network is None or self._feed.status is None:
            return "starting", self.progress
        if self._feed.status.zero_utc_s is not None:
            return "running", ""
        if self._network.saboteur:
            return "waiting", "The simulated nodes are joining."
        return "waiting", "No node has sent any sound yet. Start one with: roomears node"

    def _nodes(self, rig: Rig) -> list[api.NodeView]:
        statuses = {node.name: node for node in (self._feed.status.nodes if self._feed.status else ())}
        saboteur, views = self._network.saboteur if self._network else None, []
        for spec in rig.nodes:
            figures = statuses[spec.name].model_dump() if spec.name in statuses else {"state": "expected"}
            simulated = saboteur.view(spec.name) if saboteur else None
            views.append(node_view(spec, figures, audible=figures["state"] == "live", simulated=simulated))
        return views

    def _recording(self) -> api.RecordingView | None:
        if self._network is None:
            return None
        now = self._network.driver.keeping
        is_on = now.is_on and not self._has_ended
        return api.RecordingView(
            on=is_on, raw=now.raw if is_on else self._wants_raw, path=shown(now.path), reason=shown(now.reason)
        )

    def _abilities(self, rig: Rig, edits: Edits) -> api.Abilities:
        has_arrays = any(len(node.mics or ()) > 1 for node in rig.nodes)
        is_up = self._network is not None and not self._has_ended
        return api.Abilities(
            fuse=has_arrays,
            why_no_fusion="" if has_arrays or self._network is None else _NO_ARRAYS,
            edit=is_up,
            why_no_edit="" if is_up else self._phase()[1],
            undo=last_step(edits) if is_up else "",
            download=is_up,
            words=self._feed.has_words,
            record=is_up,
            mute=is_up,
            calibrate=is_up and has_arrays and len(rig.nodes) > 1,
            save_rig=is_up and bool(rig.nodes and self._network and self._network.rig_path),
            sabotage=is_up and bool(self._network and self._network.saboteur),
        )

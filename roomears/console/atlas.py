"""Answers wishes with maps. Tabs that wish alike share one, and a live network gives only so much time to them."""

import threading
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Generic, TypeVar, get_args

from roomears.common.errors import InputError
from roomears.common.rig import Rig
from roomears.common.states import Glimpse
from roomears.console.api import MOST_TABS, MapsReply, Point, Span, SpotView, Wish
from roomears.console.layout import laid_out
from roomears.console.rasters import raster
from roomears.console.subject import Scene, Subject
from roomears.coordinator.fusion.maps import Maps, fuse
from roomears.coordinator.fusion.settings import Rule
from roomears.coordinator.fusion.trails import MOST_STEPS, SHORTEST_STEP_S, Step, joined, step, trails
from roomears.dsp.units import Floats

_LIVE_CORES = 0.35  # for all tabs together
_LIVE_BURST_S = 0.5

Kept = TypeVar("Kept")
Trails = dict[int, list[Point]]


class Atlas:
    """Any thread may ask. One map is made at a time."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._lock = subject, threading.Lock()
        self._replies, self._trails = _Recent[MapsReply](MOST_TABS), _Recent[Trails](MOST_TABS)
        self._steps = _Recent[Step](MOST_TABS * (MOST_STEPS + 1))
        self._rested_s = 0.0

    def answer(self, wish: Wish) -> MapsReply:
        with self._lock:
            key = self._subject.stamp(), wish.model_dump_json(exclude={"id"})
            reply = self._replies.get(key, lambda: self._in_good_time(wish))
        return reply.model_copy(update={"id": wish.id})

    def warm_up(self) -> None:
        """Makes the map that a page first asks for, while the user is still on the way to it."""
        self.answer(Wish())

    def maps(self, wish: Wish) -> tuple[Maps, Rig]:
        """In full precision, for export."""
        scene, rig, glimpse = self._setting(wish)
        return scene.fixed or fuse(rig, glimpse, wish.fusion, node_maps=wish.node_maps, bearings=wish.bearing_maps), rig

    def _in_good_time(self, wish: Wish) -> MapsReply:
        if not self._subject.is_live:
            return self._reply(wish)
        time.sleep(max(self._rested_s - time.monotonic(), 0))
        earliest_s, before_s = time.monotonic() - _LIVE_BURST_S / _LIVE_CORES, time.thread_time()
        try:
            return self._reply(wish)
        finally:
            self._rested_s = max(self._rested_s, earliest_s) + (time.thread_time() - before_s) / _LIVE_CORES

    def _setting(self, wish: Wish) -> tuple[Scene, Rig, Glimpse]:
        scene = self._subject.scene(wish)
        if scene.span_s[1] < scene.span_s[0]:
            raise InputError("The span stops before it starts.")
        rig = laid_out(scene.rig, wish.draft) if wish.draft else scene.rig
        return scene, rig, scene.history.between(*scene.span_s).relabelled(scene.owners)

    def _reply(self, wish: Wish) -> MapsReply:
        scene, rig, glimpse = self._setting(wish)
        if scene.fixed:
            return _packed(scene.fixed, {}).model_copy(update={"is_fixed": True})
        fused = partial(fuse, rig, glimpse, is_brisk=self._subject.is_live)
        maps = fused(wish.fusion, node_maps=wish.node_maps, bearings=wish.bearing_maps)
        has_trails = wish.trails and maps.spots and not wish.draft  # a drag wants every frame that it can get
        reply = _packed(maps, self._trails_for(wish, scene) if has_trails else {})
        reply.is_silent = not glimpse.labels
        for rule in get_args(Rule) if wish.compare else ():
            own = maps if rule == wish.fusion.rule else fused(wish.fusion.model_copy(update={"rule": rule}))
            if own.likelihood is not None:
                reply.rules[rule] = raster(own.likelihood)
        return reply

    def _trails_for(self, wish: Wish, scene: Scene) -> Trails:
        """Each step costs a map. Live steps lie on a fixed grid, so that only the newest has to be made."""
        setting = self._subject.stamp()[0], wish.fusion.model_dump_json(exclude={"rule"})
        if not self._subject.is_live:
            whole = partial(trails, scene.rig, scene.history, scene.span_s, wish.fusion, scene.owners)
            return self._trails.get((setting, scene.span_s), whole)
        step_s = max(wish.last_s / MOST_STEPS, SHORTEST_STEP_S)
        first, last = (int(time_s // step_s) for time_s in scene.span_s)
        return joined(
            self._steps.get(
                (setting, span_s),
                partial(step, scene.rig, scene.history, span_s, wish.fusion, scene.owners, is_brisk=True),
            )
            for span_s in ((at * step_s, (at + 1) * step_s) for at in range(first, last))
        )


class _Recent(Generic[Kept]):
    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[Hashable, Kept] = {}

    def get(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        self._kept[key] = self._kept.pop(key) if key in self._kept else make()
        if len(self._kept) > self._most:
            del self._kept[next(iter(self._kept))]
        return self._kept[key]


def _packed(maps: Maps, paths: Trails) -> MapsReply:
    return MapsReply(
        id=0,
        span_s=(maps.start_s, maps.stop_s),
        x_m=_edges(maps.x_m),
        y_m=_edges(maps.y_m),
        height_m=maps.height_m,
        floor=None if maps.likelihood is None else raster(maps.likelihood),
        node_maps={name: raster(own) for name, own in maps.node_maps.items()},
        bearing_maps={name: raster(own) for name, own in maps.bearing_maps.items()},
        spots=[
            SpotView(
                id=talker,
                place=spot.place.tolist(),
                covariance_m2=spot.covariance_m2.tolist(),
                strength=spot.strength,
                trail=paths.get(talker, []),
            )
            for talker, spot in maps.spots.items()
        ],
    )


def _edges(centres: Floats) -> Span:
    if len(centres) < 2:
        return 0.0, 0.0
    half = (centres[1] - centres[0]) / 2
    return float(centres[0] - half), float(centres[-1] + half)

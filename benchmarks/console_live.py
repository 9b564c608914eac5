"""What a tab gets from a live network, and what it costs the coordinator."""

import asyncio
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import soundfile

from benchmarks.console_tab import Row, next_maps, tab
from roomears.common.rig import Rig, load_rig
from roomears.console.access import Access, Listening
from roomears.console.library import Library
from roomears.console.live import Live
from roomears.console.server import Console
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.live.events import Event
from roomears.coordinator.options import Options
from roomears.runtime.network.coordinator_driver import Keeping
from roomears.sim.live.launcher import Simulation
from roomears.sim.live.playlist import Playlist, find_playlist
from roomears.sim.virtual import Feed, VirtualNetwork

_WISHES: dict[str, dict[str, Any] | None] = {
    "no tab": None,
    "one tab": {},
    "one tab, with every node's map and all three rules": {"node_maps": True, "compare": True},
}
_SETTLING_S = 8.0


def scene_seconds(each_s: float) -> float:
    return _SETTLING_S + len(_WISHES) * each_s + 3


def live_rows(rig_path: Path, out: Path, each_s: float, is_replayed: bool) -> list[Row]:
    """The CPU is that of the console's own threads, in the coordinator's process. The tab is in another.

    A replay runs the network beforehand, and gives the console its events at their times. That suits a machine with
    too few cores for all the nodes, but leaves out the console's waits for the coordinator's threads.
    """
    rig, live, stop = load_rig(rig_path), Live(out), threading.Event()
    playlist = find_playlist(rig, Options(), print)
    with (
        closing(Console(Library(out, live=live), Access(Listening(port=0)), print)) as console,
        closing(Simulation(rig, Options(), Keeping(out), lambda text: None, live.watch, playlist=playlist)) as network,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as browser,
        ThreadPoolExecutor(1) as runner,
    ):
        browser.submit(_watch, console.url, None, 0).result()
        live.attach(network.coordinator, rig_path)
        if is_replayed:
            network.fleet.close()
            running = runner.submit(_replay, _events(rig, playlist), live.watch, stop)
        else:
            network.prepare()
            running = runner.submit(network.run, stop)
        try:
            while live.state().time_s < _SETTLING_S and not running.done():
                time.sleep(0.1)
            title = f"{'replayed' if is_replayed else 'live'}, {len(rig.nodes)} nodes"
            rows = list(_measured(title, lambda wish: browser.submit(_watch, console.url, wish, each_s).result()))
        finally:
            stop.set()
    running.result()
    return rows


def _measured(title: str, watch: Callable[[dict[str, Any] | None], list[float]]) -> Iterator[Row]:
    for name, wish in _WISHES.items():
        before_s, cpu_s, has_targets = time.monotonic(), _console_cpu_s(), wish == {}
        times_s = watch(wish)
        cores = (_console_cpu_s() - cpu_s) / (time.monotonic() - before_s)
        yield f"{title}, {name}: the console's share of a core", f"{cores:.1%}", "10%" if has_targets else "-"
        if len(times_s) > 1:
            rate = (len(times_s) - 1) / (times_s[-1] - times_s[0])
            yield f"{title}, {name}: maps a second", f"{rate:.1f}", "10" if has_targets else "-"
            yield f"{title}, {name}: from its address to the first map", f"{times_s[0]:.2f} s", "1 s"


def _events(rig: Rig, playlist: Playlist) -> list[tuple[float, Event]]:
    feeds = {}
    for name, cue in playlist.items():
        audio, rate = soundfile.read(cue.file, dtype="float32", always_2d=True)
        feeds[name] = Feed(audio.T, rate, cue.start_s, cue.drift_ppm)
    network = VirtualNetwork(lambda instance: LiveCoordinator(rig, Options(), instance), feeds)
    return [(network.now_s, event) for event in network.run(min(cue.stop_s for cue in playlist.values()))]


def _replay(events: list[tuple[float, Event]], watch: Callable[[Event], None], stop: threading.Event) -> None:
    zero_s = time.monotonic() - events[0][0]
    for at_s, event in events:
        if stop.wait(zero_s + at_s - time.monotonic()):
            return
        watch(event)


def _watch(url: str, wish: dict[str, Any] | None, seconds: float) -> list[float]:
    """When each map came."""

    async def watch() -> list[float]:
        started_s, times_s = time.monotonic(), []
        async with tab(url) as socket:
            await socket.send_json(wish)
            while time.monotonic() < started_s + seconds:
                await next_maps(socket)
                times_s.append(time.monotonic() - started_s)
        return times_s

    if wish is None:
        time.sleep(seconds)
        return []
    return asyncio.run(watch())


def _console_cpu_s() -> float:
    threads = [thread.ident for thread in threading.enumerate() if thread.name.startswith("roomears-console")]
    return sum(time.clock_gettime(time.pthread_getcpuclockid(ident)) for ident in threads if ident)

"""Measures the console's server against its four targets, with a client that speaks as the page does."""

import argparse
import asyncio
import multiprocessing
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import soundfile

from benchmarks.console_live import live_rows, scene_seconds
from benchmarks.console_tab import Row, next_maps, tab
from roomears.common.manifest import MANIFEST, read_manifest
from roomears.common.states import read_states
from roomears.runtime.separate import separate
from roomears.sim import render, scenario_of_kind

HOUR_S = 3600


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.console", description=__doc__)
    parser.add_argument("--kind", default="crowd", help="the scene (default: %(default)s, which has 12 nodes)")
    parser.add_argument("--long-kind", default="meeting", help="what is tiled to an hour (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=401)
    parser.add_argument("--seconds", type=float, default=12.0, help="of each live measurement (default: %(default)s)")
    parser.add_argument("--only", choices=["result", "hour", "replay", "live"])
    asked = parser.parse_args(arguments)
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # as the commands set them; the live process inherits it
        os.environ.setdefault(pool, "1")
    print("| | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in _rows(asked, Path(scratch)):
            print(f"| {' | '.join(row)} |", flush=True)
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the end.")


def _rows(asked: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    def rig_of(kind: str, seconds: float | None = None) -> Path:
        return render(scenario_of_kind(kind, asked.seed, seconds), tempfile.mkdtemp(dir=scratch)).rig

    if asked.only in (None, "result"):
        separate(rig_of(asked.kind)).save(scratch / "short")
        yield from result_rows(scratch / "short", asked.kind)
    if asked.only in (None, "hour"):
        separate(rig_of(asked.long_kind)).save(scratch / "tile")
        yield from result_rows(tiled(scratch / "tile", scratch / "hour"), f"an hour of {asked.long_kind}")
    if ways := [way for way in ("replay", "live") if asked.only in (None, way)]:
        rig = rig_of(asked.kind, scene_seconds(asked.seconds))
        for way in ways:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield from pool.submit(live_rows, rig, scratch / way, asked.seconds, way == "replay").result()


def tiled(folder: Path, out: Path) -> Path:
    """The result over and over, for an hour."""
    manifest = read_manifest(folder)
    assert manifest.duration_s and manifest.states
    shutil.copytree(folder, out)
    shifts_s = [manifest.duration_s * count for count in range(round(HOUR_S / manifest.duration_s))]
    for name in (name for name in manifest.files() if name.endswith((".wav", ".flac"))):
        audio, rate = soundfile.read(folder / name, dtype="float32")
        with soundfile.SoundFile(out / name, "w", rate, 1, soundfile.info(folder / name).subtype) as file:
            for _ in shifts_s:
                file.write(audio)
    states = list(read_states(folder / manifest.states))
    with (out / manifest.states).open("wb") as stream:
        for by_s in shifts_s:
            stream.writelines(
                replace(own, start_s=own.start_s + by_s, stop_s=own.stop_s + by_s).to_bytes() for own in states
            )
    for talker in manifest.talkers:
        talker.segments = [(start + by_s, stop + by_s) for by_s in shifts_s for start, stop in talker.segments]
    manifest.duration_s *= len(shifts_s)
    (out / MANIFEST).write_text(manifest.to_json())
    return out


def result_rows(folder: Path, title: str) -> Iterator[Row]:
    started_s = time.perf_counter()
    with _viewing(folder) as url:
        listening_s = time.perf_counter() - started_s
        first_s, changes_s = asyncio.run(_browse(url, folder))
    target = "2 s" if (read_manifest(folder).duration_s or 0) > HOUR_S / 2 else "-"
    yield f"{title}: from `roomears view` to the first map", f"{listening_s + first_s:.2f} s", target
    yield f"{title}: from its address, at once, to the first map", f"{first_s:.2f} s", "1 s"
    for change, times_s in changes_s.items():
        yield (
            f"{title}: a change of {change}, median and worst",
            f"{1000 * median(times_s):.0f} and {1000 * max(times_s):.0f} ms",
            "200 ms",
        )


@contextmanager
def _viewing(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "roomears", "view", str(folder), "--console-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield re.findall(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


async def _browse(url: str, folder: Path) -> tuple[float, dict[str, list[float]]]:
    manifest = read_manifest(folder)
    names, end_s = [node.name for node in manifest.nodes], manifest.duration_s or 0
    changes: dict[str, list[dict[str, Any]]] = {
        "rule": [{"fusion": {"rule": rule}} for rule in ("sum", "product")],
        "weights": [{"fusion": {"weights": {name: 0}}} for name in names],
        "band": [{"fusion": {"band_hz": [500, top]}} for top in (2000, 3000, 4000, 5000)],
        "height": [{"fusion": {"height_m": height}} for height in (1.0, 1.2, 1.6, 1.8)],
        "span": [{"span_s": [end_s * part / 10, end_s * (part + 5) / 10]} for part in range(5)],
    }
    started_s = time.perf_counter()
    async with tab(url) as socket:

        async def answered_s(wish: dict[str, Any], since_s: float) -> float:
            await socket.send_json(wish)
            assert (await next_maps(socket))["floor"]
            return time.perf_counter() - since_s

        first_s, times_s = await answered_s({}, started_s), {}
        for change, wishes in changes.items():
            times_s[change] = [await answered_s(wish, time.perf_counter()) for wish in wishes]
    return first_s, times_s


if __name__ == "__main__":
    main()

"""Small corpora, and a Dask cluster on loopback."""

import csv
import logging
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster


def copy_scene(scene, folder):
    folder.mkdir(parents=True)
    for path in (scene.rig, *scene.recordings):
        shutil.copy(path, folder)
    return folder / "rig.toml"


def read_summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["result"].removeprefix("./"): row for row in csv.DictReader(file)}


def until(find, longest_s=60):
    deadline = time.monotonic() + longest_s
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Cluster:
    """The scheduler is in this process, and each worker is a process that nothing restarts."""

    def __init__(self, stack, scratch):
        self._stack, self._scratch = stack, scratch
        web = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        self.own = LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=web, silence_logs=logging.CRITICAL)
        stack.callback(self.own.close)
        self.address = self.own.scheduler_address
        self.client = stack.enter_context(Client(self.own, set_as_default=False))

    def add_workers(self, count, threads=1, memory="0", env=None):
        before = len(self.client.nthreads())
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--no-nanny", "--no-dashboard"]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--nthreads", str(threads)]
        command += ["--memory-limit", memory, "--local-directory", self._scratch]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env) for _ in range(count)]
        for worker in workers:
            self._stack.enter_context(worker)
            self._stack.callback(worker.kill)
        self.client.wait_for_workers(before + count, timeout=60)
        return workers


@contextmanager
def loopback_cluster(scratch):
    with ExitStack() as stack:
        yield Cluster(stack, scratch)

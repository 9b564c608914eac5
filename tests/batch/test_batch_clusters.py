"""Real schedulers, workers and jobs, all on this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from itertools import product

import cloudpickle
import dask.config
import numpy as np
import psutil
import pytest
from batch_parts import copy_scene, loopback_cluster, read_summary, until
from tiny_whisper import whisper_folder

import roomears
from roomears.common.errors import InputError
from roomears.runtime.batch import cluster as clusters
from roomears.runtime.batch.dispatch import Dispatcher
from roomears.runtime.batch.job import Job


@pytest.fixture
def corpus(small_scene, tmp_path):
    for name in ("a", "b", "day 2/=é'"):
        copy_scene(small_scene, tmp_path / "corpus" / name)
    return tmp_path / "corpus"


def outcomes(client, folder, tasks, timeout_s=None, patience_s=30, release=None):
    """Of tasks that are quicker than a rig."""
    (run_folder := folder / "state/run").mkdir(parents=True)
    settings = (release or version("roomears"), run_folder, 1, 10**9, timeout_s)
    jobs = {name: Job(cloudpickle.dumps(task), *settings) for name, task in tasks.items()}
    try:
        return dict(Dispatcher(client, jobs, None, patience_s).outcomes())
    finally:
        run_folder.rename(folder / "over")


def command(*arguments):
    return [sys.executable, "-m", "roomears", "batch", *arguments]


def test_a_local_batch_opens_no_port_outlives_bad_rigs_and_skips_what_is_done(corpus, tmp_path):
    out, me = tmp_path / "out", psutil.Process()
    (corpus / "b/n1.wav").write_text("no sound")
    (corpus / "typo.toml").write_text("[[node]]\nnmae = 1")
    sockets, children, opened = set(me.net_connections()), set(me.children()), set()

    def look(*_):
        opened.update(set(me.net_connections()) - sockets)

    rows = roomears.batch(corpus, out, 2, output="mask", jobs=1, progress=look)
    assert not opened and set(me.children()) <= children
    statuses = {"a": "done", "b": "failed", "day 2-=é'": "done", "typo": "failed"}
    assert {row.result.name: row.status for row in rows} == statuses
    table = read_summary(out)
    assert {name: row["status"] for name, row in table.items()} == statuses
    assert (table["a"]["talkers"], table["a"]["output"]) == ("2", "mask") and "n1.wav" in table["b"]["message"]
    alone = roomears.separate(corpus / "a/rig.toml", 2, output="mask")
    for ours, theirs in zip(roomears.load_result(out / "a").talkers, alone.talkers, strict=True):
        np.testing.assert_allclose(ours.audio, theirs.audio, atol=1e-3)
    assert (out / "a/result.rttm").read_text().startswith("SPEAKER a ")
    (corpus / "b/rig.toml").unlink()
    assert [row.status for row in roomears.batch(corpus, out, 2, output="mask")] == ["skipped", "skipped", "failed"]


def test_a_batch_outlives_a_worker_that_is_killed_in_a_job(cluster, corpus, tmp_path):
    victim, _ = cluster.add_workers(2)
    (corpus / "b/rig.toml").unlink()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(roomears.batch, corpus, tmp_path / "out", 2, scheduler=cluster.address)
        (child,) = until(psutil.Process(victim.pid).children)
        victim.kill()
        rows = running.result()
    assert [row.status for row in rows] == ["done"] * 2
    assert all(len(roomears.load_result(row.result).talkers) == 2 for row in rows)
    assert len(cluster.client.nthreads()) == 1
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_job_that_crashes_hangs_or_raises_fails_alone(tmp_path):
    def check_cores():
        from roomears.dsp.cores import CORES

        print("this must not be taken for an answer")
        if (CORES, os.environ["OMP_NUM_THREADS"]) != (1, "1"):
            raise RuntimeError

    tasks = {"crash": partial(signal.raise_signal, signal.SIGKILL), "raise": partial(int, "x"), "good": check_cores}
    with clusters.local_client(2) as client:
        found = outcomes(client, tmp_path / "first", tasks)
        found |= outcomes(client, tmp_path / "second", {"hang": partial(time.sleep, 100)}, timeout_s=0.2)
        with pytest.raises(InputError, match="same version"):
            outcomes(client, tmp_path / "third", tasks, release="0.0.1")
    assert found.pop("good").kind == "done"
    for name, words in {"crash": "tried twice", "raise": "ValueError", "hang": "--timeout"}.items():
        assert found[name].kind == "failed" and words in found[name].message


@pytest.mark.parametrize("listens", [False, True])
def test_a_port_with_no_scheduler_is_refused(corpus, tmp_path, monkeypatch, listens):
    monkeypatch.setattr(clusters, "_REACH_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        with pytest.raises(InputError, match="no Dask scheduler answered"):
            roomears.batch(corpus, tmp_path / "out", scheduler=f"127.0.0.1:{silent.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


def test_a_cluster_with_no_workers_leaves_the_rigs_pending(cluster, corpus, tmp_path):
    with pytest.raises(OSError, match="no worker"):
        roomears.batch(corpus, tmp_path / "out", scheduler=cluster.client, wait_s=0)
    assert {row["status"] for row in read_summary(tmp_path / "out").values()} == {"pending"}
    assert cluster.client.status == "running"


@pytest.mark.thorough
def test_a_job_that_kills_every_worker_it_gets_fails_none_of_its_neighbours(cluster, tmp_path):
    def kill_the_worker():
        time.sleep(0.3)
        os.kill(os.getppid(), signal.SIGKILL)

    cluster.add_workers(3, threads=3)
    found = outcomes(
        cluster.client, tmp_path, {"killer": kill_the_worker} | {f"{n}": partial(time.sleep, 1) for n in range(8)}
    )
    assert "its worker died" in found.pop("killer").message
    assert [own.kind for own in found.values()] == ["done"] * 8
    assert len(cluster.client.nthreads()) == 1


@pytest.mark.thorough
def test_a_worker_takes_no_more_jobs_than_its_memory_holds(cluster, tmp_path):
    def sit():
        (tmp_path / "seat").mkdir()
        time.sleep(0.3)
        (tmp_path / "seat").rmdir()

    cluster.add_workers(1, threads=3, memory="1.5GB")
    assert {own.kind for own in outcomes(cluster.client, tmp_path, dict.fromkeys("abc", sit)).values()} == {"done"}


@pytest.mark.thorough
def test_a_worker_with_another_version_or_other_paths_is_named(cluster, corpus, tmp_path):
    (old := tmp_path / "old/roomears-0.0.1.dist-info").mkdir(parents=True)
    (old / "METADATA").write_text("Name: roomears\nVersion: 0.0.1\n")
    cluster.add_workers(1)
    with pytest.raises(InputError, match=r"worker tcp://.* cannot write to .*same paths"):
        clusters.check_cluster(cluster.client, [], tmp_path / "unshared/state/run")
    with pytest.raises(InputError, match="is a Dask worker"):
        roomears.batch(corpus, tmp_path / "out", scheduler=next(iter(cluster.client.nthreads())))
    cluster.add_workers(1, env=os.environ | {"PYTHONPATH": str(old.parent)})
    with pytest.raises(InputError, match=r"worker tcp://.* has roomears 0\.0\.1"):
        roomears.batch(corpus, tmp_path / "out", scheduler=cluster.address)


@pytest.mark.thorough
def test_a_scheduler_that_goes_ends_the_batch(cluster, corpus, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(roomears.batch, corpus, tmp_path / "out", scheduler=cluster.address)
        until(lambda: cluster.own.scheduler.tasks)
        cluster.own.close()
        with pytest.raises(OSError, match="scheduler has gone"):
            running.result(30)


@pytest.mark.thorough
def test_tls_comes_from_dasks_configuration(corpus, tmp_path):
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-keyout", key]
    subprocess.run([*making, "-out", cert], check=True, capture_output=True)
    files = {"key": key, "cert": cert}
    settings = {"distributed.comm.require-encryption": True, "distributed.comm.tls.ca-file": cert}
    for role, kind in product(("client", "scheduler", "worker"), files):
        settings[f"distributed.comm.tls.{role}.{kind}"] = files[kind]
    with dask.config.set(settings), loopback_cluster(tmp_path) as secure:
        secure.add_workers(
            1, env=os.environ | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(dask.config.config)}
        )
        assert secure.address.startswith("tls://")
        assert roomears.batch(corpus / "a", tmp_path / "out", scheduler=secure.address)[0].status == "done"
        with clusters.local_client(1) as local:
            assert local.submit(abs, -1).result() == 1
        refused = subprocess.run(
            command(corpus, "--out", tmp_path / "out", "--scheduler", secure.address), capture_output=True, text=True
        )
    assert refused.returncode == 2 and "distributed.comm.tls" in refused.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_leaves_no_process_and_carries_on(corpus, tmp_path, stop):
    out = tmp_path / "out"
    batch = command(corpus, "--out", out, "--jobs", "1")
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(batch, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=restore) as first:
        assert first.stderr.readline().startswith("[1/3]")
        first.send_signal(stop)
        rest = first.stderr.read()  # which ends only when the child has gone too
    if stop == signal.SIGINT:
        assert (first.returncode, rest.strip()) == (1, "Stopped.")
        assert sorted(row["status"] for row in read_summary(out).values()) == ["done", "pending", "pending"]
    second = subprocess.run(batch, capture_output=True, text=True)
    assert second.returncode == 0 and "2 done, 1 skipped, 0 failed" in second.stdout
    assert [path.name for path in (out / ".roomears-batch").iterdir()] == ["summary.sha256"]


@pytest.mark.thorough
def test_the_users_own_method_and_a_transcript(corpus, tmp_path):
    def as_they_come(separated, mixing, hz, mics):
        return np.tile(np.arange(separated.shape[1]), (len(hz), 1))

    options = {"method": "rr-ica", "permutation": as_they_come, "model": whisper_folder(), "language": "en"}
    for status in ("done", "skipped"):
        (row,) = roomears.batch(corpus / "a", tmp_path / "out", 2, **options)
        assert (row.status, row.message) == (status, "")
    assert roomears.load_result(row.result).transcript is not None

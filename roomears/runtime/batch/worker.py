"""What runs in a Dask worker's thread: it checks the worker, hands the job to a child process, and waits."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib.metadata import version
from typing import IO, cast

from distributed import get_worker

from roomears.dsp.cores import CORES_SWITCH
from roomears.runtime.batch.job import Job, Outcome

_THREAD_POOLS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


def run_job(job: Job, attempt: str) -> Outcome:
    worker = get_worker()
    if (own := version("roomears")) != job.version:
        return Outcome("misfit", other_version(f"The worker {worker.address}", own, job.version))
    try:
        (job.run_folder / attempt).touch(exist_ok=False)
    except FileExistsError:  # Dask would let it kill one worker after another, and blame their other jobs
        return Outcome("lost", "its worker died")
    except OSError:
        return Outcome("misfit", not_shared(worker.address, "write to", job.run_folder.parents[1]))
    with _seats(worker.memory_manager.memory_limit, job.memory_bytes):
        return _child_for(job).run(job)


def other_version(who: str, theirs: str | None, ours: str) -> str:
    has = f"has roomears {theirs}" if theirs else "has no roomears"
    return f"{who} {has}, and this machine has {ours}. Install the same version there, and restart it."


def not_shared(address: str, verb: str, path: os.PathLike[str]) -> str:
    return f"The worker {address} cannot {verb} {path}. Inputs and results need the same paths on every machine."


def dismiss_children() -> None:
    """Collects the idle children that have ended, or whose batch has."""
    with _lock:
        for child in [own for own in _idle if not (own.is_alive and own.run_folder.exists())]:
            _idle.remove(child)
            child.kill()


@cache
def _seats(limit_bytes: int | None, job_bytes: int) -> AbstractContextManager[object]:
    """Dask does not count a child's memory, so a worker takes only as many jobs at once as its limit holds."""
    return threading.Semaphore(max(limit_bytes // job_bytes, 1)) if limit_bytes else nullcontext()


class _Child:
    def __init__(self, job: Job) -> None:
        self.run_folder = job.run_folder
        settings = dict.fromkeys(_THREAD_POOLS, "1") | {CORES_SWITCH: str(job.cores)}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "roomears.runtime.batch.child", job.run_folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # so that Ctrl-C is not taken for a crash
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job) -> Outcome:
        questions, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        began_s, watchdog = time.monotonic(), threading.Timer(job.timeout_s or 0, self._process.kill)
        watchdog.daemon = True
        if job.timeout_s:
            watchdog.start()
        try:
            pickle.dump(job.task, questions)
            questions.flush()
            outcome: Outcome = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            return self._post_mortem(job, time.monotonic() - began_s)
        finally:
            watchdog.cancel()
        with _lock:
            _idle.append(self)
        return outcome

    def kill(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # which closes its pipes, and waits
            pass

    def _post_mortem(self, job: Job, took_s: float) -> Outcome:
        self.kill()
        if job.timeout_s and took_s >= job.timeout_s:
            return Outcome("failed", f"It was stopped after {job.timeout_s:g} s. Raise --timeout.", took_s)
        if (status := self._process.returncode) >= 0:
            return Outcome("lost", f"its process ended with status {status}", took_s)
        hint = ", perhaps for want of memory" if signal.strsignal(-status) == "Killed" else ""
        return Outcome("lost", f"its process died ({signal.strsignal(-status)}{hint})", took_s)


_idle: list[_Child] = []
_lock = threading.Lock()


def _child_for(job: Job) -> _Child:
    dismiss_children()
    with _lock:
        for child in _idle:
            if child.run_folder == job.run_folder:
                _idle.remove(child)
                return child
    return _Child(job)

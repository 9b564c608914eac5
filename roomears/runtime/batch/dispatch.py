"""Sends jobs to a cluster, and finds out whose fault a death was."""

import errno
import queue
import time
import uuid
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError

from distributed import Client, Future, KilledWorker

from roomears.common.errors import InputError, explain
from roomears.runtime.batch.job import Job, Outcome
from roomears.runtime.batch.worker import run_job

_LOOK_S = 0.5
_FETCH_S = 30.0


class Dispatcher:
    """`at_once` limits the jobs that are handed over. A cluster may be without workers for `patience_s`."""

    def __init__(self, client: Client, jobs: Mapping[str, Job], at_once: int | None, patience_s: float) -> None:
        self._client, self._jobs, self._patience_s = client, jobs, patience_s
        self._at_once = at_once or len(jobs)
        self._running: dict[
            Future[Outcome], tuple[str, str | None]
        ] = {}  # the job's name, and the worker that it has to itself
        self._ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        self._manned_s = time.monotonic()

    def outcomes(self) -> Generator[tuple[str, Outcome]]:
        """Each job's, once. Those that are lost go again at the end, each alone on a worker, to tell who is guilty."""
        lost = []
        for name, outcome in self._round(self._jobs, is_alone=False):
            if outcome.kind == "lost":
                lost.append(name)
            else:
                yield name, outcome
        for name, outcome in self._round(lost, is_alone=True):
            if outcome.kind == "lost":
                outcome = Outcome("failed", f"It was tried twice, the second time alone, and {outcome.message}.")
            yield name, outcome

    def _round(self, names: Iterable[str], is_alone: bool) -> Iterator[tuple[str, Outcome]]:
        waiting = deque(names)
        while waiting or self._running:
            free = min(self._at_once - len(self._running), len(waiting))
            for worker in self._free_workers()[:free] if is_alone else [None] * free:
                self._submit(waiting.popleft(), worker)
            try:
                future = self._ended.get(timeout=_LOOK_S)
            except queue.Empty:
                self._workers()
                continue
            self._manned_s = time.monotonic()
            yield self._running.pop(future)[0], _outcome(future)
            future.release()

    def _submit(self, name: str, worker: str | None) -> None:
        key = f"roomears-{uuid.uuid4().hex}"
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        future = self._client.submit(run_job, self._jobs[name], key, key=key, **place)
        self._running[future] = name, worker
        future.add_done_callback(self._ended.put)

    def _free_workers(self) -> list[str | None]:
        taken = {worker for _, worker in self._running.values()}
        free: list[str | None] = [worker for worker in self._workers() if worker not in taken]
        return free or [None] * (not self._running)  # a cluster that scales starts a worker only for a waiting job

    def _workers(self) -> list[str]:
        try:
            workers = list(self._client.nthreads())
        except (OSError, RuntimeError, CancelledError):
            raise _scheduler_lost() from None
        if workers:
            self._manned_s = time.monotonic()
        elif time.monotonic() - self._manned_s > self._patience_s:
            reason = f"The cluster has had no worker for {self._patience_s:g} s. Start some, or raise --wait"
            raise OSError(errno.ETIMEDOUT, reason)
        return workers


def _outcome(future: "Future[Outcome]") -> Outcome:
    try:
        outcome: Outcome = future.result(_FETCH_S)
    except (KilledWorker, TimeoutError):  # the second if it died with the answer
        return Outcome("lost", "its worker died")
    except CancelledError:
        raise _scheduler_lost() from None
    except Exception as error:  # a job's own errors come as outcomes, so this is the worker's
        raise InputError(f"A worker cannot run the batch: {explain(error)}") from None
    if outcome.kind == "misfit":
        raise InputError(outcome.message)
    return outcome


def _scheduler_lost() -> OSError:
    return OSError(errno.ECONNRESET, "The scheduler has gone. Run the same command again to carry on")

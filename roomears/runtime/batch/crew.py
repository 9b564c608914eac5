"""Makes orders into jobs that suit the cluster: this machine's, or the user's."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cloudpickle
from distributed import Client

from roomears.common.errors import InputError
from roomears.runtime.batch.cluster import check_cluster, local_client, local_shares, remote_client
from roomears.runtime.batch.dispatch import Dispatcher
from roomears.runtime.batch.job import JOB_BYTES, WORDS_BYTES, Job, Outcome
from roomears.runtime.batch.receipt import Order
from roomears.runtime.batch.recipe import Recipe
from roomears.runtime.batch.task import make_result
from roomears.runtime.transcription.recogniser import Recogniser

Start = Callable[[Path], Iterator[tuple[str, Outcome]]]


@dataclass(frozen=True)
class Crew:
    """Who does the work, as `batch` was told."""

    scheduler: str | Client | None
    jobs: int | None
    timeout_s: float | None
    wait_s: float

    @contextmanager
    def engaged(self, orders: Mapping[str, Order], recipe: Recipe, tell: Callable[[str], None]) -> Iterator[Start]:
        """Yields a function of the run's folder, which checks the cluster and returns the outcomes as they come."""
        memory_bytes, cores = JOB_BYTES + WORDS_BYTES * (recipe.model is not None), 1
        if self.scheduler is None:
            if recipe.model is not None:  # so that it is downloaded once, and a bad one is refused once
                Recogniser(recipe.model, recipe.language, tell=tell).close()
            at_once, cores = local_shares(self.jobs, len(orders), memory_bytes)
            connection = local_client(at_once)
        elif isinstance(self.scheduler, str):
            connection = remote_client(self.scheduler, tell)
        elif not isinstance(self.scheduler, Client):
            raise InputError(f"scheduler should be an address or a Dask client (found {self.scheduler!r}).")

        def start(run_folder: Path) -> Iterator[tuple[str, Outcome]]:
            check_cluster(client, [next(iter(orders.values())).rig, *recipe.files()], run_folder)
            if not client.nthreads():
                tell(f"The cluster has no workers yet. Waiting up to {self.wait_s:g} s for one.")
            job = Job(b"", version("roomears"), run_folder, cores, memory_bytes, self.timeout_s)
            tasks = {name: partial(make_result, order, recipe, run_folder) for name, order in orders.items()}
            jobs = {name: replace(job, task=cloudpickle.dumps(task)) for name, task in tasks.items()}
            return Dispatcher(client, jobs, self.jobs, self.wait_s).outcomes()

        with nullcontext(self.scheduler) if isinstance(self.scheduler, Client) else connection as client:
            yield start

"""How kernels are compiled, and how they are spread over the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba

from roomears.dsp.cores import CORES as CORES

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Enough to vectorise sums and divisions. Full fastmath would also make isnan(nan) false.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_thread = threading.local()


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk for later runs."""
    try:
        return cast(Function, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # neither the package nor the home folder can be written
        return cast(Function, numba.njit(function, **_OPTIONS))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Threads, since numba's parallel=True aborts with two callers. One pool a process, since a fork keeps no threads.
    return ThreadPoolExecutor(CORES, f"roomears-{process}", setattr, (_thread, "in_pool", True))


def stay_on_one_core() -> None:
    """From now on, the calling thread runs its jobs itself. Live jobs are small, and must not queue behind others."""
    _thread.in_pool = True


def each(job: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Run a job that releases the GIL on every item, on all cores. Inside such a job, it runs on that one."""
    if getattr(_thread, "in_pool", False):
        return [job(item) for item in items]
    return list(_pool(os.getpid()).map(job, items))


def spread(function: Callable[..., object], count: int, *arguments: object) -> None:
    """Call `function(start, stop, *arguments)` on one share of `range(count)` for each core."""
    shares = 1 if getattr(_thread, "in_pool", False) else CORES
    edges = sorted({count * share // shares for share in range(shares + 1)})
    each(lambda span: function(*span, *arguments), pairwise(edges))

"""Where jobs run: in a cluster of this process's own, or in the user's."""

import asyncio
import ipaddress
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask.config
import psutil
from dask.system import CPU_COUNT
from distributed import Client, Scheduler, Security, SpecCluster, Worker
from distributed.comm import inproc
from distributed.comm.addressing import get_address_host_port, parse_address
from distributed.core import rpc
from distributed.system import MEMORY_LIMIT

from roomears.common.errors import InputError
from roomears.dsp.cores import CORES
from roomears.runtime.batch.worker import dismiss_children, not_shared, other_version

_REACH_S = 4.0
_TLS = "Set distributed.comm.tls in Dask's configuration, as docs/batch.md shows."
_QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1 day"}


class _WithoutHttp:
    """Even with no dashboard, Dask's servers would each open a port for web pages."""

    def start_http_server(self, *_: object, **__: object) -> None:
        pass


class _Scheduler(_WithoutHttp, Scheduler):
    pass


class _Worker(_WithoutHttp, Worker):
    pass


def local_shares(jobs: int | None, rigs: int, job_bytes: int) -> tuple[int, int]:
    """How many jobs run at once on this machine, and how many cores each has."""
    cores = min(CORES, CPU_COUNT)  # Dask's figures know a container's limits
    at_once = max(min(jobs or min(cores, _free_bytes() // job_bytes), rigs), 1)
    return at_once, max(cores // at_once, 1)


def _free_bytes() -> int:
    return int(min(psutil.virtual_memory().available, MEMORY_LIMIT))


@contextmanager
def local_client(jobs: int) -> Iterator[Client]:
    """It opens no socket. Dask runs any code that it is sent, and on loopback this machine's other users could."""
    # Only a label, which Dask would otherwise look for on the network.
    inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"
    both = {"protocol": "inproc://", "dashboard": False, "security": Security(require_encryption=False)}
    scheduler = {"cls": _Scheduler, "options": both}
    worker = {"cls": _Worker, "options": both | {"nthreads": jobs, "memory_limit": 0}}
    try:
        with (
            dask.config.set(_QUIET),
            SpecCluster({"local": worker}, scheduler, security=both["security"], silence_logs=logging.CRITICAL) as own,
            Client(own, set_as_default=False) as client,
        ):
            yield client
    finally:
        dismiss_children()


@contextmanager
def remote_client(address: str, tell: Callable[[str], None]) -> Iterator[Client]:
    try:
        security = Security()
        scheme, host = _parsed(address)
        with ThreadPoolExecutor(1) as pool:  # the caller's thread may have a loop running, as a notebook's has
            pool.submit(asyncio.run, asyncio.wait_for(_greet(address, security), _REACH_S)).result()
        client = Client(address, timeout=_REACH_S, security=security, set_as_default=False)
    except InputError:
        raise
    except Exception as error:
        raise InputError(_unreachable(address, error)) from None
    if is_exposed(scheme, host):
        tell(f"Warning: {address} has no TLS, so anyone who can reach it can run code and read the recordings. {_TLS}")
    with client:
        yield client


def is_exposed(scheme: str, host: str) -> bool:
    if scheme in ("tls", "wss") or host == "localhost":
        return False
    try:
        return not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


def check_cluster(client: Client, to_read: Sequence[Path], run_folder: Path) -> None:
    """Asks only with Python's own functions, which a machine without roomears can run too."""
    ours = version("roomears")
    try:
        versions = {"The scheduler": client.run_on_scheduler(version, "roomears")}
    except ImportError:
        versions = {"The scheduler": None}
    versions |= {f"The worker {at}": own for at, own in _ask(client, version, "roomears").items()}
    for who, theirs in versions.items():
        if theirs != ours:
            raise InputError(other_version(who, theirs, ours))
    needs = [(run_folder, os.W_OK, "write to", run_folder.parents[1])]
    needs += [(path, os.R_OK, "read", path) for path in to_read if os.access(path, os.R_OK)]
    for path, mode, verb, shown in needs:
        for address, is_able in _ask(client, os.access, path, mode).items():
            if not is_able:
                raise InputError(not_shared(address, verb, shown))


def _ask(client: Client, question: Callable[..., Any], *arguments: object) -> dict[str, Any]:
    """By worker; None where the question fails. A worker that has just died is left out."""
    answers: dict[str, Any] = client.run(question, *arguments, on_error="return")
    return {
        address: None if isinstance(answer, Exception) else answer
        for address, answer in answers.items()
        if not isinstance(answer, OSError)
    }


def _parsed(address: str) -> tuple[str, str]:
    try:
        scheme, (host, port) = parse_address(address)[0], get_address_host_port(address)
        if host and 0 < port < 2**16:
            return scheme, host
    except (ValueError, NotImplementedError):
        pass
    raise InputError(f"{address!r} is not a scheduler's address. Write it as tls://HOST:PORT or tcp://HOST:PORT.")


async def _greet(address: str, security: Security) -> None:
    """A client would wait for ever on a server that is silent."""
    async with rpc(address, connection_args=security.get_connection_args("client")) as server:
        if (kind := (await server.identity())["type"]) != "Scheduler":
            raise InputError(f"{address}: is a Dask {kind.lower()}. Give the scheduler's address.")


def _unreachable(address: str, error: Exception) -> str:
    if any(word in str(error).lower() for word in ("tls", "ssl", "encryption", "certificate")):
        return f"{address}: no secure connection could be made: {error}\n{_TLS}"
    return (
        f"{address}: no Dask scheduler answered within {_REACH_S:g} s. "
        "Check that it runs, its port, and whether it is tls:// or tcp://."
    )

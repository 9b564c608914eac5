"""Runs a slow job in another process, since here it would hold the GIL, and with it the live audio."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from roomears.common.errors import InputError

Outcome = TypeVar("Outcome")

_LONGEST_S = 600
_one_at_a_time = threading.Lock()


def aside(job: Callable[..., Outcome], *arguments: object) -> Outcome:
    """What the job returns, or the `InputError` that it raises."""
    command = [sys.executable, "-P", "-m", __name__]  # -P: the user's own files shadow no module
    with _one_at_a_time:
        done = subprocess.run(
            command, input=pickle.dumps((job, arguments)), capture_output=True, check=True, timeout=_LONGEST_S
        )
    if isinstance(outcome := pickle.loads(done.stdout), InputError):
        raise outcome
    return cast(Outcome, outcome)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)
    job, arguments = pickle.load(sys.stdin.buffer)
    try:
        pickle.dump(job(*arguments), sys.stdout.buffer)
    except InputError as error:
        pickle.dump(error, sys.stdout.buffer)

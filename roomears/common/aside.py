"""Runs a slow job in another process, since here it would hold the GIL, and with it the live audio."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TypeVar, cast

from roomears.common.errors import InputError

Outcome = TypeVar("Outcome")


def aside(job: Callable[[], Outcome], longest_s: float, outlives_ctrl_c: bool = False) -> Outcome:
    """What the job returns, or the `InputError` that it raises. Else `OSError` or `subprocess.SubprocessError`."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],  # -P: the user's own files shadow no module
        input=pickle.dumps(job),
        capture_output=True,
        check=True,
        timeout=longest_s,
        start_new_session=outlives_ctrl_c,
    )
    if isinstance(outcome := pickle.loads(done.stdout), InputError):
        raise outcome
    return cast(Outcome, outcome)


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        with redirect_stdout(sys.stderr):
            outcome = pickle.load(sys.stdin.buffer)()
    except InputError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()

"""The page's slow jobs run in another process, one at a time."""

import subprocess
import threading
from collections.abc import Callable
from functools import partial

from roomears.common.aside import Outcome, aside
from roomears.common.errors import InputError

_LONGEST_S = 600
_one_at_a_time = threading.Lock()


def in_turn(job: Callable[..., Outcome], *arguments: object) -> Outcome:
    try:
        with _one_at_a_time:
            return aside(partial(job, *arguments), _LONGEST_S)
    except subprocess.TimeoutExpired:
        raise InputError(f"That took over {_LONGEST_S // 60} minutes. Use the command line for it.") from None

"""How many cores this process may use. A batch shares them out among its jobs."""

import os

CORES_SWITCH = "ROOMEARS_CORES"


def _cores() -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get(CORES_SWITCH, "")
    return min(own, max(int(limit), 1)) if limit.isdecimal() else own


CORES = _cores()

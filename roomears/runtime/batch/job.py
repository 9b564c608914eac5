"""What a worker is sent, and what it answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

JOB_BYTES = 10**9  # a job takes 0.6 to 0.9 GB
WORDS_BYTES = 10**9  # and the default recogniser about as much again


@dataclass(frozen=True)
class Job:
    """`task` is a pickle that only the child opens, since it may hold the user's code.

    `run_folder` is on the results' disk and lasts as long as the batch: a job stops when it goes.
    """

    task: bytes
    version: str
    run_folder: Path
    cores: int
    memory_bytes: int
    timeout_s: float | None


@dataclass(frozen=True)
class Outcome:
    """A job is "lost" if its process or its worker died, and "misfit" if its worker can run none of the batch."""

    kind: Literal["done", "failed", "lost", "misfit"]
    message: str = ""
    took_s: float | None = None

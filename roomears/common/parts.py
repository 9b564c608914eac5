"""The parts of a live result's folder, and their raw microphones."""

import re
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

RAW = "raw"
RAW_RIG, FIRST_SAMPLES = f"{RAW}/rig.toml", f"{RAW}/first-samples.json"
PART_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(-\d+)?")


def parts_in(folder: Path) -> list[Path]:
    """Where the folder's results may be, oldest first."""
    return [folder, *sorted(path for path in folder.glob("*") if PART_NAME.fullmatch(path.name))]


def first_samples(part: Path) -> dict[str, int]:
    """By node, the sample of its own clock with which its file starts. Older parts do not say."""
    try:
        return TypeAdapter(dict[str, int]).validate_json((part / FIRST_SAMPLES).read_bytes())
    except (OSError, ValidationError):
        return {}

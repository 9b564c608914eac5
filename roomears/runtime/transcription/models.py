"""Which model the user means. This much is checked before anything is loaded."""

import os
from importlib.util import find_spec
from pathlib import Path

from roomears.common.errors import InputError

DEFAULT_MODEL = "small"
WEIGHTS = "model.bin"
NO_EXTRA = (
    "Transcripts need the transcribe extra. Install it with: pip install 'roomears[transcribe]', "
    "or in a checkout with: uv sync --extra transcribe"
)
CONVERTING = "ct2-transformers-converter --model openai/whisper-small --output_dir DIR --copy_files tokenizer.json"

Model = str | os.PathLike[str]


def check_extra() -> None:
    if find_spec("faster_whisper") is None:
        raise InputError(NO_EXTRA)


def located(model: Model) -> Path | str:
    """A folder, or else a name for the hub. What can only be a path is never sent there."""
    name = os.fspath(model)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (this one leaves an unknown user as it is)
    if os.path.isfile(path / WEIGHTS):  # noqa: PTH113 (this one takes any text)
        return path.absolute()
    is_name = isinstance(model, str) and not name.startswith((".", "~")) and not path.is_absolute()
    if is_name and (len(path.parts) < 2 or (len(path.parts) == 2 and not os.path.lexists(path.parent))):
        return name
    if os.path.lexists(path):
        raise InputError(f"{name}: is not a folder with a {WEIGHTS}. Convert a Whisper model with: {CONVERTING}")
    raise InputError(f"{name}: there is no such folder. Give a model's folder, or a name such as {DEFAULT_MODEL}.")

"""Draws a result's picture in another process, since matplotlib holds the GIL for a second and keeps its memory."""

import subprocess
import sys
from pathlib import Path

from roomears.common.manifest import Manifest

_LONGEST_S = 60


def drawn(manifest: Manifest, folder: Path) -> bytes:
    """The PNG, with the maps that are in `folder`. It raises `OSError` or `subprocess.SubprocessError`."""
    return subprocess.run(
        # -P: the user's own files shadow no module
        [sys.executable, "-P", "-m", "roomears.common.picture", folder.absolute()],
        input=manifest.to_json().encode(),
        capture_output=True,
        check=True,
        timeout=_LONGEST_S,
        start_new_session=True,  # the Ctrl-C that ends a run is not meant for it
    ).stdout

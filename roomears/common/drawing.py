"""Draws a result's picture in another process, since matplotlib holds the GIL for a second and keeps its memory."""

from functools import partial
from io import BytesIO
from pathlib import Path

from roomears.common.aside import aside
from roomears.common.manifest import Manifest

_LONGEST_S = 60


def drawn(manifest: Manifest, folder: Path) -> bytes:
    """The PNG, with the maps that are in `folder`. It raises as `aside` does."""
    return aside(partial(_draw, manifest, folder.absolute()), _LONGEST_S, outlives_ctrl_c=True)


def _draw(manifest: Manifest, folder: Path) -> bytes:
    from roomears.common.picture import save_picture
    from roomears.common.result_files import described_result, read_maps
    from roomears.common.track import Track

    result = described_result(manifest, [Track() for _ in manifest.talkers])
    if manifest.maps:
        result.map, result.bearing_maps = read_maps(folder / manifest.maps)
    save_picture(result, file := BytesIO())
    return file.getvalue()

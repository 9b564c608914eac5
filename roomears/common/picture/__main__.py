"""Draws the result.json on stdin, with the maps in the folder that is named, as a PNG on stdout."""

import os
import sys
from pathlib import Path

from roomears.common.manifest import Manifest
from roomears.common.picture import save_picture
from roomears.common.result_files import described_result, read_maps
from roomears.common.track import Track

if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    manifest = Manifest.model_validate_json(sys.stdin.buffer.read())
    result = described_result(manifest, [Track() for _ in manifest.talkers])
    if manifest.maps:
        result.map, result.bearing_maps = read_maps(Path(sys.argv[1], manifest.maps))
    save_picture(result, sys.stdout.buffer)

"""Maps as files."""

from io import BytesIO
from typing import Any

import numpy as np

from roomears.common.manifest import FORMAT, Manifest, TalkerEntry
from roomears.common.result import FloorMap
from roomears.common.result_files import described_result
from roomears.common.rig import Rig
from roomears.common.track import Track
from roomears.coordinator.fusion.maps import Maps

_RULES = {"joint": "Joint GSCT", "sum": "Sum of the nodes' maps", "product": "Product of the nodes' maps"}
_MOST_NAMED = 4


def as_npz(maps: Maps, rig: Rig, talkers: list[TalkerEntry]) -> bytes:
    """The maps with their axes, and the settings that gave them. No array needs pickle."""
    fusion, nowhere = maps.fusion, (np.nan,) * 3
    arrays: dict[str, Any] = {
        "rule": fusion.rule,
        "band_hz": fusion.band_hz,
        "span_s": (maps.start_s, maps.stop_s),
        "nodes": np.array([node.name for node in rig.nodes], str),
        "weights": [fusion.weights.get(node.name, 1.0) for node in rig.nodes],
        "node_positions_m": np.reshape([node.position or nowhere for node in rig.nodes], (-1, 3)),
        "talkers": np.array([talker.id for talker in talkers], int),
        "talker_names": np.array([talker.name or "" for talker in talkers], str),
        "talker_positions_m": np.reshape([talker.position or nowhere for talker in talkers], (-1, 3)),
    }
    if maps.likelihood is not None:
        arrays |= {"likelihood": maps.likelihood, "x_m": maps.x_m, "y_m": maps.y_m, "height_m": maps.height_m}
    if maps.node_maps:
        arrays |= {"map_nodes": list(maps.node_maps), "node_likelihood": list(maps.node_maps.values())}
    if maps.bearing_maps:
        arrays |= {"bearing_nodes": list(maps.bearing_maps), "bearing_likelihood": list(maps.bearing_maps.values())}
        arrays["azimuth_deg"] = np.arange(360.0)
    np.savez_compressed(file := BytesIO(), **arrays)
    return file.getvalue()


def as_png(maps: Maps, rig: Rig, talkers: list[TalkerEntry]) -> bytes:
    """The floor plan, or the bearings if there is none, with the talkers who spoke in the span."""
    from roomears.common.picture import save_map

    spoke = [
        talker
        for talker in talkers
        if talker.id in maps.spots or any(start < maps.stop_s and end > maps.start_s for start, end in talker.segments)
    ]
    nodes = [
        {"name": node.name, "offset_s": 0 if maps.fusion.weights.get(node.name, 1) else None, "drift_ppm": None}
        for node in rig.nodes
    ]
    manifest = Manifest.model_validate({"format": FORMAT, "talkers": spoke, "nodes": nodes, "warnings": []})
    result = described_result(manifest, [Track() for _ in spoke])
    result.rig, result.bearing_maps = rig, maps.bearing_maps
    if maps.likelihood is not None:
        result.map = FloorMap(maps.x_m, maps.y_m, maps.height_m, maps.likelihood)
    save_map(result, _caption(maps), file := BytesIO())
    return file.getvalue()


def _caption(maps: Maps) -> str:
    fusion = maps.fusion
    what = "Each node's own map" if maps.likelihood is None else _RULES[fusion.rule]
    caption = f"{what}, {maps.start_s:.1f} to {maps.stop_s:.1f} s, {fusion.band_hz[0]:g} to {fusion.band_hz[1]:g} Hz"
    weighted = [f"{name} {weight:g}" for name, weight in fusion.weights.items() if weight not in (0, 1)]
    more = ", …" * (len(weighted) > _MOST_NAMED)
    return f"{caption}\nWeights: {', '.join(weighted[:_MOST_NAMED])}{more}" if weighted else caption

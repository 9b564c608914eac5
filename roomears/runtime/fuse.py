"""Maps of a saved result, with no browser."""

import math
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from roomears.common.errors import InputError
from roomears.common.manifest import Manifest, read_manifest
from roomears.common.result_states import saved_states
from roomears.common.rig import Rig
from roomears.common.states import total
from roomears.common.tomlfile import did_you_mean, explain
from roomears.coordinator.fusion import maps
from roomears.coordinator.fusion.settings import Fusion


def fuse(folder: str | os.PathLike[str], span_s: tuple[float, float] | None = None, **settings: Any) -> maps.Maps:
    """Fuse a result's states into a floor map, each node's own map, and its bearings.

    Args:
        folder: A result.
        span_s: When to start and stop. By default, all of it.
        **settings: `rule` ("joint", "sum" or "product"); `weights` by node name, where 0 leaves a node out; `band_hz`
            as (low, high); and `height_m`.

    Raises:
        InputError: The input is wrong. The message says how to fix it.
    """
    manifest = read_manifest(folder := Path(folder))
    if not (manifest.states and manifest.rig):
        raise InputError(f"{folder}: holds no states. Separate it again, with a rig that lists the microphones.")
    fusion, (start_s, stop_s) = _fusion(settings, manifest.rig), _span_s(span_s, manifest)
    glimpses = (own for own in saved_states(folder / manifest.states, manifest) if start_s <= own.middle_s < stop_s)
    glimpse = total(glimpses).spanning(start_s, stop_s).relabelled(manifest.owners)
    return maps.fuse(manifest.rig, glimpse, fusion, node_maps=True, bearings=True)


def _fusion(settings: dict[str, Any], rig: Rig) -> Fusion:
    try:
        fusion = Fusion.model_validate(settings)
    except ValidationError as error:
        raise InputError(explain(error, Fusion, settings, "The fusion")) from None
    names = [node.name for node in rig.nodes]
    for name in fusion.weights.keys() - names:
        advice = did_you_mean(name, names) or f" Its nodes are: {', '.join(names)}."
        raise InputError(f"The result has no node named {name!r}.{advice}")
    if not any(fusion.weights.get(name, 1) for name in names):
        raise InputError("Every node is left out. Keep at least one.")
    return fusion


def _span_s(span_s: tuple[float, float] | None, manifest: Manifest) -> tuple[float, float]:
    length_s = manifest.duration_s or 0.0
    start_s, stop_s = span_s or (0.0, math.inf)
    if span_s and not 0 <= start_s < min(stop_s, length_s):
        raise InputError(
            f"The span from {start_s:g} to {stop_s:g} s holds none of the result, which lasts {length_s:.1f} s."
        )
    return start_s, min(stop_s, length_s)

"""Finding the nodes' poses from speech, on files or from a running network."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from roomears.common.errors import InputError
from roomears.common.rig import Rig, load_rig
from roomears.common.soundings import AskLayout, Layout
from roomears.coordinator.layout import calibration, mends
from roomears.coordinator.layout.calibration import Calibration
from roomears.coordinator.layout.frames import laid_over

_ENOUGH_PLACES = 5
_PATIENCE_S = 15.0  # between tries with no new place, since the old ones are heard ever better


def calibrate(rig: Rig | str | os.PathLike[str], *, anew: bool = False, **options: Any) -> Calibration:
    """Find the positions and yaws that a rig lacks, from its recordings of speech at several places.

    Args:
        rig: A rig or its path. Each node needs its `mics` or `array`.
        anew: Find all poses. Those that the rig has only set the frame.
        **options: As for `separate`, such as `audio` and `rate`.

    Raises:
        InputError: The input is wrong, or the sound cannot fix the poses. The message says what to do.
    """
    from roomears.runtime.separate import separate

    rig = rig if isinstance(rig, Rig) else load_rig(rig)
    result = separate(_prepared(rig, anew), **options)
    try:
        found = calibration.calibrate(result.rig, result.soundings)
    except InputError as error:
        raise InputError("\n".join([str(error), *result.warnings])) from None
    return _as_typed(rig, laid_over(found, rig) if anew else found, result.warnings)


def calibrate_live(
    rig: Rig | None,
    anew: bool,
    coordinator: str | None,
    key: os.PathLike[str] | None,
    wait_s: float,
    tell: Callable[[int], None],
) -> Calibration:
    """Listens until enough places are heard, or for `wait_s`. `tell` is given their number as it grows."""
    from roomears.runtime.network.client import Client

    end_s, due_s, heard, layout = time.monotonic() + wait_s, 0.0, 0, None
    with closing(Client(coordinator, key).ask([AskLayout()])) as answers:
        try:
            for layout in (answer for answer in answers if isinstance(answer, Layout)):
                _with_live_order(_prepared(rig or layout.rig, anew), layout)  # refuses at once what no sound mends
                if (places := len({own.place for own in layout.soundings})) > heard:
                    tell(heard := places)
                    due_s = 0.0
                if time.monotonic() >= end_s:
                    break
                if places >= _ENOUGH_PLACES and time.monotonic() >= due_s:
                    with suppress(InputError):
                        found = _from_layout(rig, anew, layout)
                        if not found.left.keys() & {own.node for own in layout.soundings}:
                            return found
                    due_s = time.monotonic() + _PATIENCE_S
        except ConnectionError:
            if not heard:  # or else the coordinator has stopped, and what it heard may be enough
                raise
    assert layout
    return _from_layout(rig, anew, layout)


def _from_layout(rig: Rig | None, anew: bool, layout: Layout) -> Calibration:
    typed = _prepared(old := rig or layout.rig, anew)
    found = calibration.calibrate(_with_live_order(typed, layout), layout.soundings)
    return _as_typed(typed, laid_over(found, old) if anew else found, [])


def _prepared(rig: Rig, anew: bool) -> Rig:
    """Refuses what no sound could help, before any is heard."""
    rig = calibration.without_poses(rig) if anew else rig
    calibration.check_rig(rig)
    return rig


def _with_live_order(rig: Rig, layout: Layout) -> Rig:
    mics = {node.name: node.mics for node in layout.nodes}
    for node in rig.nodes:
        if node.mics and node.name in mics and not mends.has_shape(node, mics[node.name]):
            raise InputError(
                f"The coordinator's rig gives node {node.name!r} other microphones. Start it with this rig."
            )
    nodes = [own.model_copy(update={"mics": mics.get(own.name, own.mics)}) if own.mics else own for own in rig.nodes]
    return rig.model_copy(update={"nodes": nodes})


def _as_typed(typed: Rig, found: Calibration, warnings: list[str]) -> Calibration:
    """With each mended order of microphones put as `channels`."""
    pairs = list(zip(typed.nodes, found.rig.nodes, strict=True))
    said = tuple(f"Node {fault.node}: {fault.what}" for pair in pairs for fault in mends.of_order(*pair))
    others = [own for own in [*warnings, *found.warnings] if not own.startswith(said)]
    rig = found.rig.model_copy(update={"nodes": [mends.rewired(*pair) for pair in pairs]})
    return replace(found, rig=rig, warnings=others + [f"{own}. The new rig has that right." for own in said])

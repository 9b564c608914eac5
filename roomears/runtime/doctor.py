"""Checking a set-up, from its recordings or from the running network."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from roomears.common.checkup import Checkup, Hearing
from roomears.coordinator.options import Options
from roomears.runtime.recordings import Source, open_inputs, open_loudspeakers
from roomears.runtime.separate import separate_recordings

if TYPE_CHECKING:
    from roomears.coordinator.coordinator import Progress

_MOST_BLOCKS = 4


def doctor(
    source: Source,
    *,
    rate: float | None = None,
    audio: Mapping[str, NDArray[Any]] | None = None,
    progress: "Progress | None" = None,
    spool_folder: str | os.PathLike[str] | None = None,
) -> Checkup:
    """Find what is wrong with some recordings and their rig. The arguments are those of `separate`.

    Each recording is surveyed whole, but only its liveliest minute or so is separated.

    Raises:
        InputError: The rig or a recording cannot be used at all. The message says how to fix it.
    """
    rig, recordings = open_inputs(source, rate, audio)
    loudspeakers, options = open_loudspeakers(rig, rate, audio), Options(most_blocks=_MOST_BLOCKS)
    result = separate_recordings(rig, recordings, loudspeakers, options, progress, spool_folder)
    mics = {node.name: own.channels for node, own in zip(rig.nodes, recordings, strict=True)}
    # If nobody spoke, a node that heard only noise did nothing wrong.
    faults = [fault for fault in result.faults if result.talkers or fault.kind != "steady noise"]
    absent = {fault.node: "it was left out" for fault in faults if fault.left_out}
    return Hearing(rig.nodes, absent, mics, len(result.talkers), result.duration_s).checkup(faults)

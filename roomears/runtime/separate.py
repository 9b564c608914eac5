"""The main job, on files or arrays."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS_IN_ALL
from roomears.common.result import Result
from roomears.common.rig import Rig
from roomears.coordinator.methods import Method, Plugin
from roomears.coordinator.options import Options
from roomears.runtime.recordings import Recording, Source, open_inputs, open_loudspeakers

if TYPE_CHECKING:
    from roomears.coordinator.coordinator import Progress
    from roomears.node.ring import Kind


def separate(
    source: Source,
    talkers: int | None = None,
    *,
    method: str | Plugin = "cacg",
    permutation: str | Plugin | None = None,
    output: str = "filter",
    ring: bool = True,
    rate: float | None = None,
    audio: Mapping[str, NDArray[Any]] | None = None,
    progress: "Progress | None" = None,
    spool_folder: str | os.PathLike[str] | None = None,
) -> Result:
    """Find who speaks where and when, with one track for each talker.

    Args:
        source: A rig or its path; or, with no rig, a path or a (channel, sample) array for each node.
        talkers: How many talk. By default they are counted.
        method: A name that `roomears methods` lists; or your own node model (a class) or per-bin method (a function).
        permutation: For a per-bin method, a solver's name or your own function. By default, the method's choice.
        output: "filter" for linear filters over all microphones, or "mask" for binary masks.
        ring: False cuts the ring, to show what cooperation is worth.
        rate: The sample rate of all arrays.
        audio: Arrays, by the name of a node or a loudspeaker, that replace a rig's files.
        progress: Called with the stage's name and the fraction of the job that is done.
        spool_folder: Where tracks wait on disk. By default, the system's temporary folder.

    Raises:
        InputError: The input is wrong. The message says how to fix it.
    """
    options = Options(talkers, method, output, ring, permutation=permutation)
    rig, recordings = open_inputs(source, rate, audio)
    return separate_recordings(rig, recordings, open_loudspeakers(rig, rate, audio), options, progress, spool_folder)


def separate_recordings(
    rig: Rig,
    recordings: list[Recording],
    loudspeakers: dict[str, Recording],
    options: Options,
    progress: "Progress | None",
    spool_folder: str | os.PathLike[str] | None,
) -> Result:
    if (mics := sum(recording.channels for recording in recordings)) > MAX_MICS_IN_ALL:
        raise InputError(
            f"The nodes have {mics} microphones in all, and the limit is {MAX_MICS_IN_ALL}. "
            "Leave out some nodes, or choose fewer of each one's microphones with 'channels'."
        )
    # Only now, so that bad input is refused without waiting for numba.
    from roomears.coordinator.coordinator import Coordinator
    from roomears.runtime import in_process

    coordinator = Coordinator(rig, options, progress or (lambda stage, fraction: None), spool_folder)
    by_name = {node.name: own for node, own in zip(rig.nodes, recordings, strict=True)}
    return in_process.run(coordinator, by_name | loudspeakers, stand_in=_stand_in(options.chosen))


def _stand_in(method: Method) -> "Kind | None":
    from roomears.node.stand_ins import IndependentIcaModel, OwnModel

    if method.runs == "ring" and method.code:
        return partial(OwnModel, method.load())
    return IndependentIcaModel if method.name == "ica" else None

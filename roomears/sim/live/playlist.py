"""When each node's file should start, so that the files sound as they did in the room."""

from dataclasses import dataclass
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.faults import Fault
from roomears.common.messages import Letter, SurveyOrder
from roomears.common.result import Result
from roomears.common.rig import Rig
from roomears.coordinator import search
from roomears.coordinator.coordinator import Coordinator
from roomears.coordinator.options import Options
from roomears.coordinator.rounds import Exchange
from roomears.runtime import in_process
from roomears.runtime.audio_sources import FileSource
from roomears.runtime.network.log import Tell
from roomears.runtime.recordings import Recording, open_inputs

_MOST_SAMPLES = 100_000_000  # of all microphones together: a few seconds' work
_SHORTEST_HEAD_S, _LONGEST_HEAD_S = 30, 300


@dataclass(frozen=True)
class Cue:
    """Seconds count from the first node's first sample. With `loop`, the file starts again whenever it ends."""

    file: Path
    start_s: float
    stop_s: float
    drift_ppm: float = 0.0
    loop: bool = False


Playlist = dict[str, Cue]


def find_playlist(rig: Rig, options: Options, tell: Tell) -> Playlist:
    """From the start of each file. One that cannot be lined up starts with the first node's, and `tell` hears why."""
    if split := next((node for node in rig.nodes if len(node.paths) > 1), None):
        raise InputError(
            f"Node {split.name!r} has several files, and a simulated node plays one. Join them with: sox -M"
        )
    recordings = dict(zip((node.name for node in rig.nodes), open_inputs(rig)[1], strict=True))
    search.check(options, {name: own.channels for name, own in recordings.items()})
    head_s = _MOST_SAMPLES / sum(own.rate * own.channels for own in recordings.values())
    found = _synchronise(rig, min(max(head_s, _SHORTEST_HEAD_S), _LONGEST_HEAD_S), recordings, tell)
    playlist = {}
    for node, clock in zip(rig.nodes, found.nodes, strict=True):
        recording, start_s, drift_ppm = recordings[node.name], clock.offset_s or 0.0, clock.drift_ppm or 0.0
        length_s = recording.length / recording.rate / (1 + drift_ppm / 1e6)
        playlist[node.name] = Cue(node.paths[0], start_s, start_s + length_s, drift_ppm)
    return playlist


def _synchronise(rig: Rig, head_s: float, recordings: dict[str, Recording], tell: Tell) -> Result:
    heads = {}
    for node in rig.nodes:
        source = FileSource(node.paths[0], node.name)
        source.length = min(source.length, round(head_s * source.rate))
        heads[node.name] = Recording(source, node)
    is_cut = any(heads[name].length < whole.length for name, whole in recordings.items())
    scope = f", going by the first {head_s:.0f} s of each file" if is_cut else ""
    return in_process.run(_Synchroniser(rig, tell, scope), heads)


class _Synchroniser(Coordinator):
    """`separate`'s coordinator, as far as the clocks."""

    def __init__(self, rig: Rig, tell: Tell, scope: str) -> None:
        super().__init__(rig, Options(), lambda stage, fraction: None, None)
        self._tell, self._scope = tell, scope

    def _run(self) -> Exchange[Result]:
        names = [node.name for node in self._rig.nodes]
        reports = yield [Letter(name, SurveyOrder()) for name in names]
        clocks = yield from self._clocks(self._usable({name: reports[name] for name in names}))
        return self._result(None, clocks, 0)

    def _note(self, *faults: Fault) -> None:
        """The live nodes will tell the other faults themselves."""
        for fault in faults:
            if fault.left_out or fault.kind == "sample rate":
                done = "Its file is played all the same" + (", from time zero." if fault.left_out else f". {fault.fix}")
                self._tell(f"Warning: node {fault.node}: {fault.what}{self._scope}. {done}")

"""When each node's file should start, so that the files sound as they did in the room."""

from dataclasses import dataclass
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.faults import Fault
from roomears.common.messages import Letter, SurveyOrder
from roomears.common.result import Result
from roomears.common.rig import NodeSpec, Rig
from roomears.common.timeline import ClockMap
from roomears.coordinator import suitability
from roomears.coordinator.coordinator import Coordinator
from roomears.coordinator.options import Options
from roomears.coordinator.rounds import Exchange
from roomears.runtime import in_process
from roomears.runtime.audio_sources import FileSource
from roomears.runtime.network.log import Tell
from roomears.runtime.recordings import Recording, open_inputs, open_loudspeakers

_MOST_SAMPLES = 100_000_000  # of all microphones together: a few seconds' work
_SHORTEST_HEAD_S, _LONGEST_HEAD_S = 30, 300
_PLAYING_S = 0.02  # from a loopback to the sound, which is all that a file's place is known by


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
    if split := next((node for node in (*rig.nodes, *rig.loudspeakers) if len(node.paths) > 1), None):
        raise InputError(
            f"Node {split.name!r} has several files, and a simulated node plays one. Join them with: sox -M"
        )
    recordings = dict(zip((node.name for node in rig.nodes), open_inputs(rig)[1], strict=True))
    suitability.check(options, {name: own.channels for name, own in recordings.items()})
    head_s = _MOST_SAMPLES / sum(own.rate * own.channels for own in recordings.values())
    recordings |= open_loudspeakers(rig)
    clocks = _synchronise(rig, min(max(head_s, _SHORTEST_HEAD_S), _LONGEST_HEAD_S), recordings, tell)
    playlist = {}
    for own in (*rig.nodes, *rig.loudspeakers):
        recording, clock = recordings[own.name], clocks.get(own.name, ClockMap.identity())
        start_s = clock.offset_s - (0 if isinstance(own, NodeSpec) else _PLAYING_S)
        length_s = recording.length / recording.rate / (1 + clock.drift_ppm / 1e6)
        playlist[own.name] = Cue(own.paths[0], start_s, start_s + length_s, clock.drift_ppm)
    return playlist


def _synchronise(rig: Rig, head_s: float, recordings: dict[str, Recording], tell: Tell) -> dict[str, ClockMap]:
    heads = {}
    for node in rig.nodes:
        source = FileSource(node.paths[0], node.name)
        source.length = min(source.length, round(head_s * source.rate))
        heads[node.name] = Recording(source, node)
    is_cut = any(head.length < recordings[name].length for name, head in heads.items())
    synchroniser = _Synchroniser(rig, tell, f", going by the first {head_s:.0f} s of each file" if is_cut else "")
    in_process.run(synchroniser, recordings | heads)
    return synchroniser.clocks


class _Synchroniser(Coordinator):
    """`separate`'s coordinator, as far as the clocks."""

    def __init__(self, rig: Rig, tell: Tell, scope: str) -> None:
        super().__init__(rig, Options(), lambda stage, fraction: None, None)
        self._tell, self._scope = tell, scope

    def _run(self) -> Exchange[Result]:
        names = [node.name for node in self._rig.nodes]
        reports = yield [Letter(name, SurveyOrder()) for name in names]
        clocks = yield from self._clocks(self._usable({name: reports[name] for name in names}))
        if clocks:
            yield from self._references.find({}, clocks, self._mends)
            self._note(*self._references.faults)
        self.clocks = clocks | self._references.clocks
        return self._result(None, clocks, 0)

    def _note(self, *faults: Fault) -> None:
        """The live nodes will tell the other faults themselves."""
        for fault in faults:
            if (is_unplaced := fault.left_out or fault in self._references.faults) or fault.kind == "sample rate":
                done = "Its file is played all the same" + (", from time zero." if is_unplaced else f". {fault.fix}")
                self._tell(f"Warning: node {fault.node}: {fault.what}{self._scope}. {done}")

"""What one part's result.json says: the talkers' places, the nodes' clocks and the warnings."""

from collections import Counter
from datetime import UTC, datetime

from roomears.common.edits import Edits
from roomears.common.manifest import FORMAT, Manifest
from roomears.common.result_files import node_entry, talker_entry
from roomears.common.rig import MAX_NODES, NodeSpec, Rig
from roomears.common.updates import LiveTalker, NodeStatus, Status
from roomears.runtime.live_folder.speech import Turns

MOST_WARNINGS = 100
_LONGEST_WARNING = 500


class Account:
    """It takes times on the run's timeline, and gives them from the part's `start_s`."""

    def __init__(self, rig: Rig | None, edits: Edits, start_s: float) -> None:
        self.talkers: dict[int, LiveTalker] = {}
        self.last_words: list[str] = []  # why the part ended early, which no number of other warnings crowds out
        self.rig, self.edits, self._start_s = rig, edits, start_s
        self._nodes = {node.name: NodeStatus(name=node.name, state="expected") for node in (rig.nodes if rig else ())}
        self._method = self._output = ""
        self._zero_utc: datetime | None = None
        self._first_said_s: dict[str, float] = {}
        self._said, self._left_out = Counter[str](), 0

    def note_talker(self, talker: LiveTalker) -> None:
        self.talkers[talker.id] = talker.model_copy(update={"audio": None})

    def note_status(self, status: Status) -> None:
        self._method, self._output = status.method, status.output
        if status.zero_utc_s is not None:
            self._zero_utc = datetime.fromtimestamp(round(status.zero_utc_s + self._start_s, 3), UTC)
        loudspeakers = {own.name for own in self.rig.loudspeakers} if self.rig else set()
        for node in (node for node in status.nodes if node.name not in loudspeakers):
            if node.offset_s is not None:
                self._nodes[node.name] = node.model_copy(update={"offset_s": node.offset_s - self._start_s})
            else:
                self._nodes.setdefault(node.name, node)  # one that has left was still used

    def warn(self, text: str, time_s: float) -> None:
        text = text[:_LONGEST_WARNING]
        if text in self._said or len(self._said) < MOST_WARNINGS:
            self._first_said_s.setdefault(text, time_s)
            self._said[text] += 1
        else:
            self._left_out += 1

    def timed(self, text: str, time_s: float) -> str:
        return f"At {max(time_s - self._start_s, 0):.1f} s: {text}"

    def warnings(self) -> list[str]:
        unheard = [name for name, node in self._nodes.items() if node.offset_s is None]
        return [
            *(f"Node {name} has not been heard, so it is not used." for name in unheard),
            *(
                self.timed(text, self._first_said_s[text]) + f" ({times} times in all)" * (times > 1)
                for text, times in self._said.items()
            ),
            *([f"{self._left_out} more warnings are left out."] if self._left_out else []),
            *self.last_words,
        ]

    def news(self) -> object:
        """It changes when result.json should be written at once. Clocks and places that creep can wait."""
        return self.warnings(), list(self._nodes), self._zero_utc is None

    def manifest(self, turns: Turns, duration_s: float) -> Manifest:
        return Manifest(
            format=FORMAT,
            talkers=[
                talker_entry(self.talkers[talker], own, self.edits.name_of(talker)) for talker, own in turns.items()
            ],
            nodes=[node_entry(node) for node in self._nodes.values()],
            warnings=self.warnings(),
            duration_s=duration_s,
            method=self._method,
            output=self._output,
            rig=self._rig_with_newcomers(),
            edits=self.edits,
            zero_utc=self._zero_utc,
        )

    def _rig_with_newcomers(self) -> Rig | None:
        if self.rig is None:
            return None
        named = {node.name for node in self.rig.nodes}
        nodes = self.rig.nodes + [NodeSpec(name=name) for name in self._nodes if name not in named]
        return self.rig.model_copy(update={"nodes": nodes[:MAX_NODES]}) if nodes else None

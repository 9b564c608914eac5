"""result.json: what a result folder says, and which files belong to it."""

import json
import re
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from roomears.common.edits import Edits, TalkerName
from roomears.common.errors import InputError
from roomears.common.regions import Region
from roomears.common.rig import NodeSpec, Rig
from roomears.common.tomlfile import explain

FORMAT = 1
MANIFEST = "result.json"
RTTM = "result.rttm"
PICTURE = "result.png"
MAPS = "result-maps.npz"
STATES = "result-states.msgpack"
SOUNDINGS = "result-soundings.json"
MICROPHONE = "result-microphone.flac"
TRANSCRIPT = "result-transcript.json"

# Only such names are ever read or removed, whatever a result.json claims.
RESULT_FILE = re.compile(
    r"^((talker|result-merged|result-unmerged)-\d+\.wav|result\.(json|rttm|png)"
    r"|result-(maps\.npz|states\.msgpack|soundings\.json|microphone\.flac|transcript\.(json|txt|vtt|srt|seglst\.json)))$"
)
FileName = Annotated[str, Field(pattern=RESULT_FILE.pattern)]
_KEYS_IF_SET = ("transcript", "transcript_exports", "edits", "unmerged", "zero_utc", "unfinished", "reserved")


class TalkerEntry(BaseModel):
    id: int
    name: TalkerName = ""
    audio: FileName
    position: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None
    uncertainty: Region | None = None
    bearings_deg: dict[str, FiniteFloat]
    segments: list[tuple[FiniteFloat, FiniteFloat]]


class NodeEntry(BaseModel):
    name: str
    offset_s: FiniteFloat | None
    drift_ppm: FiniteFloat | None
    position: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    yaw_deg: FiniteFloat | None = None


class MicrophoneEntry(BaseModel):
    node: str
    audio: FileName


class Manifest(BaseModel):
    """Unknown keys are passed over, so that keys can be added without a new format."""

    format: int
    talkers: list[TalkerEntry]
    nodes: list[NodeEntry]
    warnings: list[str]
    duration_s: FiniteFloat | None = None
    method: str = ""
    output: str = ""
    rig: Rig | None = None
    rttm: FileName | None = None
    picture: FileName | None = None
    maps: FileName | None = None
    states: FileName | None = None
    microphone: MicrophoneEntry | None = None
    soundings: FileName | None = None
    transcript: FileName | None = None
    transcript_exports: list[FileName] = []
    edits: Edits = Edits()
    unmerged: list[TalkerEntry] = []  # the talkers that merges took in, as they were found
    zero_utc: AwareDatetime | None = None
    unfinished: bool = False  # a live run is writing it, or was killed: its tracks may have grown past `duration_s`
    reserved: list[FileName] = []  # files that a live run or an edit may have made, and that no other key names yet

    def rig_or_names(self) -> Rig:
        """Unchecked, because a live result has no nodes until one joins."""
        return self.rig or Rig.model_construct(nodes=[NodeSpec(name=entry.name) for entry in self.nodes])

    def files(self) -> set[str]:
        """The names of all the result's files."""
        names = {MANIFEST, self.rttm, self.picture, self.maps, self.states, self.soundings}
        names |= {self.microphone.audio if self.microphone else None, self.transcript, *self.transcript_exports}
        names |= {talker.audio for talker in self.talkers + self.unmerged}
        return {name for name in names if name} | set(self.reserved)

    @property
    def owners(self) -> dict[int, int]:
        """The owner of each id that is merged here. A live part makes its merges only when it is finished."""
        listed = {talker.id for talker in self.talkers}
        return {merged: owner for merged, owner in self.edits.owners.items() if merged not in listed}

    def members(self, talker_id: int) -> list[TalkerEntry]:
        """Those whose tracks are summed in this talker's; none if it is no sum."""
        return [entry for entry in self.unmerged if self.edits.owner_of(entry.id) == talker_id]

    def originals(self) -> list[TalkerEntry]:
        """The talkers as they were before any merge."""
        plain = [talker for talker in self.talkers if not self.members(talker.id)]
        return sorted(plain + self.unmerged, key=lambda entry: entry.id)

    def all_edits(self) -> Edits:
        """With any names that were written into result.json by hand."""
        return self.edits.naming({talker.id: talker.name for talker in self.talkers})

    def to_json(self) -> str:
        """Indented, with each list of numbers on one line."""
        data = self.model_dump(mode="json", by_alias=True)
        data = {key: value for key, value in data.items() if value or key not in _KEYS_IF_SET}
        for talker in data["talkers"] + data.get("unmerged", []):
            if not talker["name"]:
                del talker["name"]
        text = json.dumps(data, indent=2, allow_nan=False)
        return re.sub(r"\[\n([-+.,e\d\s]+)\]", lambda found: f"[{' '.join(found[1].split())}]", text) + "\n"


def track_name(talker_id: int) -> str:
    """The name of a talker's WAV file."""
    return f"talker-{talker_id}.wav"


def unmerged_name(talker_id: int) -> str:
    """Where a merged talker's own track waits for an undo."""
    return f"result-unmerged-{talker_id}.wav"


def merged_name(talker_id: int) -> str:
    """The passing name of a new sum of tracks."""
    return f"result-merged-{talker_id}.wav"


def read_manifest(folder: Path) -> Manifest:
    """The folder's result.json, or an `InputError` that says why it is not one that this version reads."""
    path = folder / MANIFEST
    data = _read_json(path)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path}: not a roomears result: it has no format number.")
    if version > FORMAT:
        raise InputError(f"{path}: is in format {version}, and this roomears reads up to {FORMAT}. Upgrade roomears.")
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error, Manifest, data, str(path))) from None


def _read_json(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Name the folder of a finished result.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a roomears result: {error}.") from None

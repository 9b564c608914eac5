"""What carries over from the results that a folder holds already."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from roomears.common.edits import Edits, Merge
from roomears.common.errors import InputError
from roomears.common.manifest import read_manifest
from roomears.common.parts import parts_in
from roomears.common.updates import LiveTalker


@dataclass(frozen=True)
class Earlier:
    """Each talker where they were last, merged ones too, and the edits of the newest result."""

    talkers: list[LiveTalker] = field(default_factory=list)
    edits: Edits = field(default_factory=Edits)


def read_earlier(folder: Path) -> Earlier:
    talkers, edits = {}, Edits()
    for part in parts_in(folder):
        with suppress(InputError):  # a damaged part must not keep the network from starting
            manifest = read_manifest(part)
            edits = manifest.all_edits()
            for entry in [own for own in manifest.talkers if own.id not in talkers] + manifest.originals():
                talkers[entry.id] = LiveTalker(id=entry.id, position=entry.position, bearings_deg=entry.bearings_deg)
    return Earlier([talkers[talker_id] for talker_id in sorted(talkers)], _only_of(set(talkers), edits))


def _only_of(known: set[int], edits: Edits) -> Edits:
    """An id that no result lists may go to somebody else. What was said of the others through it still holds."""
    kept = Edits(tuple(step for step in edits.steps if step.ids <= known))
    firsts = {owner: owner for owner in known}
    for merged, owner in edits.owners.items():
        if merged in known and kept.owner_of(into := firsts.setdefault(owner, merged)) != kept.owner_of(merged):
            kept = kept.after(Merge(talker=merged, into=into))
    return kept.naming({talker: edits.name_of(talker) for talker in sorted(known - kept.owners.keys())})

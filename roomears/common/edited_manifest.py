"""What result.json says once edits are made. No file is touched here."""

from collections import defaultdict

from roomears.common.edits import Edits
from roomears.common.manifest import Manifest, TalkerEntry, merged_name, unmerged_name
from roomears.common.transcript import union


def edited(manifest: Manifest, edits: Edits) -> Manifest:
    """With these edits in place of its own. A track that has to be summed is named by `merged_name`."""
    groups: defaultdict[int, list[TalkerEntry]] = defaultdict(list)
    for entry in manifest.originals():
        groups[edits.owner_of(entry.id)].append(entry)
    talkers, unmerged = [], []
    for owner, group in sorted(groups.items()):
        talker = group[0]
        if [entry.id for entry in group] != [owner]:
            talker = _merged(owner, group, _summed_track(manifest, owner, group))
            unmerged += [entry.model_copy(update={"audio": unmerged_name(entry.id), "name": ""}) for entry in group]
        talkers.append(talker.model_copy(update={"name": edits.name_of(owner)}))
    return manifest.model_copy(update={"talkers": talkers, "unmerged": unmerged, "edits": edits})


def _summed_track(manifest: Manifest, owner: int, group: list[TalkerEntry]) -> str:
    if manifest.members(owner) == group:
        return next(talker.audio for talker in manifest.talkers if talker.id == owner)
    return merged_name(owner)


def _merged(owner: int, group: list[TalkerEntry], audio: str) -> TalkerEntry:
    """They are where they spoke most. A mean of two seats would be a place where nobody sat."""
    main = max(group, key=lambda own: (own.position is not None, sum(end - start for start, end in own.segments)))
    turns = union(turn for entry in group for turn in entry.segments)
    return main.model_copy(update={"id": owner, "audio": audio, "segments": turns})

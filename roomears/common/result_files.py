"""A result to and from the files of its folder."""

import math
import os
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from roomears.common.destination import PENDING_MANIFEST, check_space, draft_folder
from roomears.common.errors import InputError
from roomears.common.manifest import (
    FORMAT,
    MAPS,
    MICROPHONE,
    PICTURE,
    RTTM,
    SOUNDINGS,
    STATES,
    TRANSCRIPT,
    Manifest,
    MicrophoneEntry,
    NodeEntry,
    TalkerEntry,
    read_manifest,
    track_name,
    unmerged_name,
)
from roomears.common.result import FloorMap, Microphone, NodeClock, Result, Talker
from roomears.common.result_states import SavedStates
from roomears.common.rttm import rttm_text
from roomears.common.soundings import read_soundings, write_soundings
from roomears.common.track import SAMPLE_BYTES, Track
from roomears.common.transcript_files import EXPORTS, read_transcript, transcript_files
from roomears.common.updates import LiveTalker, NodeStatus
from roomears.common.wavfile import read_track, write_track
from roomears.dsp.units import RATE

BearingMaps = dict[str, NDArray[np.floating]]


def write_result(result: Result, folder: Path, overwrite: bool) -> None:
    """Writes all the files of a result folder."""
    from roomears.common.picture import save_picture

    manifest = _manifest(result)
    length = round(result.duration_s * RATE)
    with draft_folder(folder, overwrite) as draft:
        if result.states:
            result.states.save(draft / STATES)  # first, so that the check of space counts them
        entries, talkers = manifest.talkers + manifest.unmerged, result.talkers + result.unmerged
        tracks = {entry.audio: talker.track for entry, talker in zip(entries, talkers, strict=True)}
        if result.microphone and manifest.microphone:
            tracks[MICROPHONE] = result.microphone.track
        check_space(folder, len(tracks) * length * SAMPLE_BYTES)
        for name, track in tracks.items():
            write_track(draft / name, track, length)
        if manifest.soundings:
            write_soundings(draft / SOUNDINGS, result.soundings)
        if manifest.maps:
            _write_maps(draft / MAPS, result)
        (draft / RTTM).write_text(rttm_text(manifest, folder), "utf-8")
        if result.transcript:
            for name, content in transcript_files(result.transcript, manifest, folder).items():
                (draft / name).write_bytes(content)
        save_picture(result, draft / PICTURE)
        (draft / PENDING_MANIFEST).write_text(manifest.to_json(), "utf-8")


def read_result(folder: Path, spool_folder: str | os.PathLike[str] | None) -> Result:
    """Reads all the files of a result folder."""
    manifest = read_manifest(folder)
    result = described_result(manifest, [read_track(folder / entry.audio, spool_folder) for entry in manifest.talkers])
    result.unmerged = [_talker(entry, read_track(folder / entry.audio, spool_folder)) for entry in manifest.unmerged]
    if manifest.unfinished:
        _even_out(result)
    elif manifest.duration_s is not None:
        for entry, talker in zip(manifest.talkers + manifest.unmerged, result.talkers + result.unmerged, strict=True):
            _check_length(folder / entry.audio, talker.track, round(manifest.duration_s * RATE))
    if manifest.maps:
        result.map, result.bearing_maps = read_maps(folder / manifest.maps)
    if manifest.states:
        result.states = SavedStates(folder / manifest.states, manifest, spool_folder)
    if manifest.soundings:
        result.soundings = read_soundings(folder / manifest.soundings)
    if manifest.transcript:
        result.transcript = read_transcript(folder / manifest.transcript, manifest)
    if microphone := manifest.microphone:
        result.microphone = Microphone(microphone.node, read_track(folder / microphone.audio, spool_folder))
    return result


def described_result(manifest: Manifest, tracks: list[Track]) -> Result:
    """The result that the manifest describes, with these tracks and no maps."""
    return Result(
        talkers=[_talker(entry, track) for entry, track in zip(manifest.talkers, tracks, strict=True)],
        nodes=[NodeClock(**entry.model_dump()) for entry in manifest.nodes],
        warnings=manifest.warnings,
        duration_s=manifest.duration_s or max((track.length for track in tracks), default=0) / RATE,
        rig=manifest.rig_or_names(),
        map=None,
        method=manifest.method,
        output=manifest.output,
        zero_utc=manifest.zero_utc,
        edits=manifest.edits,
    )


def _talker(entry: TalkerEntry, track: Track) -> Talker:
    return Talker(
        entry.id, track, uncertainty=entry.uncertainty, **entry.model_dump(exclude={"id", "audio", "uncertainty"})
    )


def _even_out(result: Result) -> None:
    """Tracks grow while they are read, and a power cut may leave one short."""
    shortest = min((talker.track.length for talker in result.talkers), default=0)
    result.duration_s = max(result.duration_s, shortest / RATE)
    for talker in result.talkers:
        talker.track.length = round(result.duration_s * RATE)


def _manifest(result: Result) -> Manifest:
    if len({talker.id for talker in result.talkers}) < len(result.talkers):
        raise ValueError("two talkers have the same id")
    edits = result.edits.naming({talker.id: talker.name for talker in result.talkers})
    microphone = result.microphone if round(result.duration_s * RATE) else None  # an empty FLAC file does not open
    return Manifest(
        format=FORMAT,
        talkers=[talker_entry(talker, talker.segments, edits.name_of(talker.id)) for talker in result.talkers],
        nodes=[node_entry(node) for node in result.nodes],
        warnings=result.warnings,
        duration_s=result.duration_s,
        method=result.method,
        output=result.output,
        rig=result.rig,
        rttm=RTTM,
        picture=PICTURE,
        maps=MAPS if result.map is not None or result.bearing_maps else None,
        states=STATES if result.states else None,
        microphone=MicrophoneEntry(node=microphone.node, audio=MICROPHONE) if microphone else None,
        soundings=SOUNDINGS if result.soundings else None,
        transcript=TRANSCRIPT if result.transcript else None,
        transcript_exports=EXPORTS if result.transcript else [],
        edits=edits,
        unmerged=[
            talker_entry(talker, talker.segments).model_copy(update={"audio": unmerged_name(talker.id)})
            for talker in result.unmerged
        ],
        zero_utc=result.zero_utc,
    )


def talker_entry(talker: Talker | LiveTalker, segments: list[tuple[float, float]], name: str = "") -> TalkerEntry:
    """The talker as result.json lists them."""
    position = None if talker.position is None else [_rounded(at, 3) for at in talker.position]
    bearings = {name: _rounded(bearing, 2) for name, bearing in talker.bearings_deg.items()}
    return TalkerEntry.model_validate(
        {
            "id": talker.id,
            "name": name,
            "audio": track_name(talker.id),
            "position": None if position is None or None in position else position,
            "uncertainty": talker.uncertainty if position and None not in position else None,
            "bearings_deg": {name: bearing for name, bearing in bearings.items() if bearing is not None},
            "segments": [(_rounded(start, 3), _rounded(end, 3)) for start, end in segments],
        }
    )


def node_entry(node: NodeClock | NodeStatus) -> NodeEntry:
    """The node as result.json lists it."""
    pose: dict[str, Any] = {"position": node.position, "yaw_deg": node.yaw_deg} if isinstance(node, NodeClock) else {}
    return NodeEntry(name=node.name, offset_s=_rounded(node.offset_s, 7), drift_ppm=_rounded(node.drift_ppm, 4), **pose)


def _rounded(value: float | None, decimals: int) -> float | None:
    """JSON has no NaN: what is not known is null. Adding zero turns -0.0 into 0.0."""
    return round(float(value), decimals) + 0.0 if value is not None and math.isfinite(value) else None


def _check_length(path: Path, track: Track, length: int) -> None:
    """A WAV that was only partly copied reads without error."""
    if track.length != length:
        raise InputError(
            f"{path}: has {track.length} samples, and the result spans {length}. Restore it, or separate again."
        )


def _write_maps(path: Path, result: Result) -> None:
    arrays = {} if result.map is None else {key: np.nan_to_num(value) for key, value in vars(result.map).items()}
    if result.bearing_maps:
        arrays["bearing_nodes"] = np.array(list(result.bearing_maps))
        arrays["bearing_likelihood"] = np.nan_to_num(np.array(list(result.bearing_maps.values())))
    np.savez_compressed(path, **arrays)


def read_maps(path: Path) -> tuple[FloorMap | None, BearingMaps]:
    """The floor map and the bearing maps in result-maps.npz."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as maps:
            floor_map, bearing_maps = None, {}
            if "likelihood" in maps:
                floor_map = FloorMap(maps["x_m"], maps["y_m"], float(maps["height_m"]), maps["likelihood"])
            if "bearing_nodes" in maps:
                bearing_maps = dict(zip(maps["bearing_nodes"].tolist(), maps["bearing_likelihood"], strict=True))
            return floor_map, bearing_maps
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        raise InputError(f"{path}: missing or damaged. Restore it, or separate again.") from None

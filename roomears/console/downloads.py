"""The files that the page offers. None is named by a request."""

import asyncio
import os
import re
import tempfile
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from aiohttp import web

from roomears.common.edited_manifest import edited
from roomears.common.errors import InputError
from roomears.common.manifest import MANIFEST, RTTM
from roomears.common.rig import Rig
from roomears.common.rttm import rttm_text
from roomears.common.tomltext import to_toml
from roomears.common.transcript_files import export_name, exported, read_transcript
from roomears.common.wavfile import sum_tracks
from roomears.console.api import Wish
from roomears.console.folder import Missing
from roomears.console.library import Exhibit
from roomears.console.slow_jobs import in_turn
from roomears.console.subject import Subject
from roomears.coordinator.fusion.export import as_npz, as_png

_CHUNK_BYTES = 1 << 18
_LONGEST_NAME = 48
_KINDS = {"vtt": "text/vtt; charset=utf-8", "seglst.json": "application/json"}


async def track(request: web.Request, subject: Subject, talker_id: int) -> web.StreamResponse:
    headers = _attachment(track_file_name(talker_id, subject.edits().name_of(talker_id)), "audio/wav")
    response = web.StreamResponse(headers=headers)
    with await asyncio.to_thread(_open_track, subject, talker_id) as file:
        # The header first: a live track grows, and its length is then never less than the header says.
        chunk = await asyncio.to_thread(file.read, _CHUNK_BYTES)
        response.content_length = left = os.fstat(file.fileno()).st_size
        await response.prepare(request)
        while chunk:
            await response.write(chunk)
            left -= len(chunk)
            chunk = await asyncio.to_thread(file.read, max(min(left, _CHUNK_BYTES), 0))
    return response


def _open_track(subject: Subject, talker_id: int) -> BinaryIO:
    """A live part makes its merges only when it is finished, so until then they are made here."""
    folder, edits = subject.folder(), subject.edits()
    paths = [folder.file(own.audio) for own in folder.manifest().talkers if edits.owner_of(own.id) == talker_id]
    if not paths:
        raise Missing(f"Talker {talker_id} has no track in {folder.path}.")
    if len(paths) == 1:
        return paths[0].open("rb")
    with tempfile.TemporaryDirectory(prefix="roomears-", ignore_cleanup_errors=True) as scratch:
        sum_tracks(Path(scratch, "sum.wav"), paths)
        return Path(scratch, "sum.wav").open("rb")


def track_file_name(talker_id: int, name: str) -> str:
    """Safe on any system. The id keeps namesakes apart, and Windows' devices out."""
    words = "-".join(re.findall(r"[^\W_]+", name))[:_LONGEST_NAME]
    return f"{words or 'talker'}-{talker_id}.wav"


def rttm(subject: Subject) -> web.Response:
    folder = subject.folder()
    return _file(
        rttm_text(edited(folder.manifest(), subject.edits()), folder.path).encode(), RTTM, "text/plain; charset=utf-8"
    )


def transcript(ending: str, subject: Subject) -> web.Response:
    folder = subject.folder()
    manifest = edited(folder.manifest(), subject.edits())
    if not manifest.transcript:
        raise Missing(f"{folder.path}: has no transcript. Make one with: roomears transcribe DIR")
    content = exported(ending, read_transcript(folder.file(manifest.transcript), manifest), manifest, folder.path)
    return _file(content, export_name(ending), _KINDS.get(ending, "text/plain; charset=utf-8"))


def result(subject: Subject) -> web.Response:
    return _file(subject.folder().file(MANIFEST).read_bytes(), MANIFEST, "application/json")


def rig(subject: Subject) -> web.Response:
    """Written afresh, without the recordings' paths: the user's own file may lie outside the folder."""
    whole = subject.rig()
    if not whole.nodes:
        raise InputError("There is no rig yet, since no node has joined.")
    bare = Rig.model_validate(whole.model_dump(exclude_defaults=True))
    return _file(to_toml(bare).encode(), "rig.toml", "application/toml")


def map_file(exhibit: Exhibit, wish: Wish, is_picture: bool) -> web.Response:
    maps, layout = exhibit.atlas.maps(wish)
    if maps.likelihood is None and not maps.bearing_maps:
        raise InputError("There is no map to save: no array with known microphones heard anything in this span.")
    talkers = exhibit.subject.talkers()
    if is_picture:
        return _file(in_turn(as_png, maps, layout, talkers), "map.png", "image/png")
    return _file(as_npz(maps, layout, talkers), "map.npz", "application/zip")


def _file(content: bytes, name: str, kind: str) -> web.Response:
    return web.Response(body=content, headers=_attachment(name, kind))


def _attachment(name: str, kind: str) -> dict[str, str]:
    plain = re.sub(r"[^A-Za-z0-9.-]", "_", name)
    return {
        "Content-Type": kind,
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}",
    }

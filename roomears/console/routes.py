"""The routes that `api` lists."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from aiohttp import web
from pydantic import BaseModel, Field, model_validator

from roomears.common.edits import Merge, Rename
from roomears.common.errors import InputError
from roomears.common.transcript_files import ENDINGS
from roomears.console import api, downloads
from roomears.console.calibrating import calibrated
from roomears.console.folder import Missing, shown
from roomears.console.guard import refusal
from roomears.console.library import Exhibit, Library
from roomears.console.rasters import spectrogram
from roomears.console.slow_jobs import in_turn
from roomears.console.subject import Source, Subject
from roomears.console.tab import Tab
from roomears.dsp.units import RATE

STATIC = Path(__file__).with_name("static")
_ASSETS = {
    "/": ("index.html", "text/html"),
    "/console.js": ("console.js", "text/javascript"),
    "/console.css": ("console.css", "text/css"),
}

Body = TypeVar("Body", bound=BaseModel)


class _Part(BaseModel):
    part: int | None = None


class _Talker(BaseModel):
    talker: int


class _Nothing(BaseModel):
    pass


class _Stretch(BaseModel):
    start_s: api.Seconds
    stop_s: api.Seconds
    columns: int = Field(default=512, ge=1, le=api.MOST_SPECTROGRAM_COLUMNS)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if round(self.stop_s * RATE) <= round(self.start_s * RATE):
            raise ValueError("stop_s should be later than start_s")
        return self


class Routes:
    def __init__(self, library: Library, token: str, tell: Callable[[str], None]) -> None:
        self.tabs: set[Tab] = set()
        self._library, self._token, self._tell = library, token, tell

    def table(self) -> list[web.RouteDef]:
        return [
            *(web.get(path, partial(self._asset, *own)) for path, own in _ASSETS.items()),
            web.get("/api/socket", self._socket),
            web.get("/api/state", self._state),
            web.get("/api/audio", self._audio),
            web.get("/api/spectrogram", self._spectrogram),
            web.get("/api/download/track", self._track, allow_head=False),
            web.get("/api/download/rttm", partial(self._download, downloads.rttm)),
            web.get("/api/download/result", partial(self._download, downloads.result)),
            web.get("/api/download/rig", partial(self._download, downloads.rig)),
            *(
                web.get(f"/api/download/transcript.{own}", partial(self._download, partial(downloads.transcript, own)))
                for own in ENDINGS
            ),
            web.get("/api/download/map.png", partial(self._map, True)),
            web.get("/api/download/map.npz", partial(self._map, False)),
            self._order("rename", api.Renaming, lambda own, it: own.edit(Rename(talker=it.talker, name=it.name))),
            self._order("merge", api.Merging, lambda own, it: own.edit(Merge(talker=it.talker, into=it.into))),
            self._order("undo", _Nothing, lambda own, _: own.edit(None)),
            self._order("record", api.Recording, lambda own, it: own.record(it)),
            self._order("mute", api.Muting, lambda own, it: own.mute(it)),
            self._order("rig", api.Layout, lambda own, it: f"Saved the rig in {own.save_rig(it)}"),
            self._order("sabotage", api.Sabotage, lambda own, it: own.sabotage(it)),
            web.post("/api/calibrate", self._calibrate),
        ]

    def _order(self, name: str, model: type[Body], obey: Callable[[Subject, Body], str | None]) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            subject = (await self._exhibit(request)).subject
            body = model.model_validate_json(await request.read() or "{}")
            return _json(api.Done(message=shown(await asyncio.to_thread(obey, subject, body) or "")))

        return web.post(f"/api/{name}", handle)

    async def _exhibit(self, request: web.Request) -> Exhibit:
        part = _query(request, _Part).part
        exhibit = self._library.home if part is None else await asyncio.to_thread(self._library.find, part)
        exhibit.subject.refresh()
        return exhibit

    async def _asset(self, name: str, kind: str, request: web.Request) -> web.Response:
        if not (STATIC / name).is_file():
            raise Missing(f"This install lacks the console's {name}. Install roomears again.")
        content = (STATIC / name).read_bytes()
        if kind == "text/html":
            content = content.replace(b"__TOKEN__", self._token.encode())
        return web.Response(body=content, content_type=kind, charset="utf-8")

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        tab = Tab(self._library, await self._exhibit(request), self._tell)
        if len(self.tabs) >= api.MOST_TABS:
            return refusal(503, f"The console has {api.MOST_TABS} tabs open, its limit. Close one.")
        self.tabs.add(tab)
        try:
            return await tab.serve(request)
        finally:
            self.tabs.discard(tab)

    async def _state(self, request: web.Request) -> web.Response:
        return _json(self._library.state(await self._exhibit(request)))

    async def _audio(self, request: web.Request) -> web.Response:
        span, sources = _query(request, _Stretch), _sources(request, api.MOST_SOURCES)
        start, stop = round(span.start_s * RATE), round(span.stop_s * RATE)
        if stop - start > api.MOST_AUDIO_S * RATE + 1:
            raise InputError(f"Ask for at most {api.MOST_AUDIO_S:g} s of audio at a time.")
        rows, stop_s = await asyncio.to_thread((await self._exhibit(request)).subject.audio, sources, start, stop)
        body = b"".join(row.astype("<f4", copy=False).tobytes() for row in rows)
        return web.Response(body=body, content_type="application/octet-stream", headers={"X-Audio-Stop-S": str(stop_s)})

    async def _spectrogram(self, request: web.Request) -> web.Response:
        span, sources, subject = _query(request, _Stretch), _sources(request, 1), (await self._exhibit(request)).subject
        return _json(
            await asyncio.to_thread(
                spectrogram, lambda *at: subject.audio(sources, *at)[0][0], (span.start_s, span.stop_s), span.columns
            )
        )

    async def _calibrate(self, request: web.Request) -> web.Response:
        subject = (await self._exhibit(request)).subject
        return _json(await asyncio.to_thread(lambda: in_turn(calibrated, *subject.soundings())))

    async def _track(self, request: web.Request) -> web.StreamResponse:
        return await downloads.track(request, (await self._exhibit(request)).subject, _query(request, _Talker).talker)

    async def _download(self, make: Callable[[Subject], web.Response], request: web.Request) -> web.Response:
        return await asyncio.to_thread(make, (await self._exhibit(request)).subject)

    async def _map(self, is_picture: bool, request: web.Request) -> web.Response:
        wish = api.Wish.model_validate_json(request.query.get("wish", "{}"))
        return await asyncio.to_thread(downloads.map_file, await self._exhibit(request), wish, is_picture)


def _query(request: web.Request, model: type[Body]) -> Body:
    return model.model_validate(dict(request.query))


def _sources(request: web.Request, most: int) -> list[Source]:
    texts = request.query.getall("source", [])
    if not 0 < len(texts) <= most:
        raise InputError(f"Name at least one source, and at most {most}.")
    found = [re.fullmatch(r"talker:([0-9]{1,9})|node:(.+)", text) for text in texts]
    if not all(found):
        raise InputError("A source is talker:ID or node:NAME.")
    return [own[2] or int(own[1]) for own in found if own]


def _json(message: BaseModel) -> web.Response:
    return web.json_response(text=message.model_dump_json())

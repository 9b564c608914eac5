"""One page's WebSocket. Nothing is queued for it: each message is made when the last has left, from what is so then."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from aiohttp import WSCloseCode, WSMsgType, web
from pydantic import BaseModel, ValidationError

from roomears.console.api import MOST_MESSAGE_BYTES, Failure, Wish
from roomears.console.guard import sentence
from roomears.console.library import Exhibit, Library
from roomears.console.subject import Mark
from roomears.console.word_book import Bookmark

_STATE_S, _LOOK_S = 0.1, 0.04  # a live network's blocks are 64 ms apart
_HEARTBEAT_S, _FAREWELL_S = 20.0, 0.5
_SEND_BUFFER_BYTES = 1 << 17  # the system's own would hold minutes of stale maps for a slow tab


class _Numbered(BaseModel):
    id: int


class Tab:
    def __init__(self, library: Library, exhibit: Exhibit, tell: Callable[[str], None]) -> None:
        self._library, self._exhibit, self._tell = library, exhibit, tell
        self._socket = web.WebSocketResponse(
            timeout=_FAREWELL_S, heartbeat=_HEARTBEAT_S, max_msg_size=MOST_MESSAGE_BYTES, compress=False
        )
        self._wish, self._has_wished = Wish(paused=True), asyncio.Event()
        self._state: str | None = None
        self._mark: Mark | None = None
        self._bookmark: Bookmark | None = None

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        await self._socket.prepare(request)
        if link := request.get_extra_info("socket"):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        tasks = [asyncio.create_task(job) for job in (self._send_news(), self._send_maps(), self._take_wishes())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        for error in (task.exception() for task in done if not task.cancelled()):
            if isinstance(error, Exception) and not isinstance(error, ConnectionError):
                sentence(error, self._tell)
        return self._socket

    async def see_off(self) -> None:
        """With the last state, which says why."""
        with suppress(ConnectionError, TimeoutError, RuntimeError):  # the last: it was never opened
            async with asyncio.timeout(_FAREWELL_S):
                await self._send_changes()
                await self._socket.close(code=WSCloseCode.GOING_AWAY)

    async def _take_wishes(self) -> None:
        async for message in self._socket:
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                return
            try:
                self._wish = Wish.model_validate_json(message.data)
                self._has_wished.set()
            except ValidationError as error:
                await self._send(Failure(id=_id_in(message.data), error=sentence(error, self._tell)))

    async def _send_news(self) -> None:
        while True:
            await self._send_changes()
            await asyncio.sleep(_STATE_S)

    async def _send_changes(self) -> None:
        self._exhibit.subject.refresh()
        if (state := self._library.state(self._exhibit).model_dump_json()) != self._state:
            self._state = state
            await self._socket.send_str(state)
        turns, self._mark = self._exhibit.subject.turns(self._mark)
        if turns:
            await self._send(turns)
        words, self._bookmark = self._exhibit.subject.words(self._bookmark)
        if words:
            await self._send(words)

    async def _send_maps(self) -> None:
        subject, answered = self._exhibit.subject, None
        while True:
            subject.refresh()
            wish, stamp, is_new = self._wish, subject.stamp(), self._has_wished.is_set()
            self._has_wished.clear()
            if wish.paused or (stamp == answered and not is_new):
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if wish.paused else _LOOK_S if subject.is_live else _STATE_S):
                        await self._has_wished.wait()
                continue
            answered = stamp
            await self._send(await self._answer(wish))

    async def _answer(self, wish: Wish) -> BaseModel:
        try:
            return await asyncio.to_thread(self._exhibit.atlas.answer, wish)
        except Exception as error:
            if self._wish is wish:  # or a live tab would hear of it ten times a second
                self._wish = Wish(paused=True)
            return Failure(id=wish.id, error=sentence(error, self._tell))

    async def _send(self, message: BaseModel) -> None:
        await self._socket.send_str(message.model_dump_json())


def _id_in(text: str | bytes) -> int | None:
    try:
        return _Numbered.model_validate_json(text).id
    except ValidationError:
        return None

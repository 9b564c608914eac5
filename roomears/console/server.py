"""The web server, on a thread of its own."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from aiohttp import web

from roomears.console.access import Access
from roomears.console.api import MOST_MESSAGE_BYTES, MOST_TABS
from roomears.console.guard import add_headers, guard, sentence
from roomears.console.library import Library
from roomears.console.routes import Routes

_IDLE_S = 0.5
_LAST_REQUESTS_S = 0.3
_SPARE_THREADS = 8  # each tab may have one waiting for its map


class Console:
    """It serves from the moment it is made, until `close`. `tell` hears of faults, on any thread."""

    def __init__(self, library: Library, access: Access, tell: Callable[[str], None]) -> None:
        self.url = access.url()
        self._library, self._access, self._tell = library, access, tell
        self._routes = Routes(library, access.token, tell)
        self._ready, self._closing = Future[asyncio.AbstractEventLoop](), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="roomears-console", daemon=True)
        self._thread.start()
        self._loop = self._ready.result()

    def close(self) -> None:
        """Each tab gets the last state. An edit that has begun is finished."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if self._ready.done():
                sentence(error, self._tell)
            else:
                self._ready.set_exception(error)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(MOST_TABS + _SPARE_THREADS, "roomears-console"))
        app = web.Application(middlewares=[guard(self._access, self._tell)], client_max_size=MOST_MESSAGE_BYTES)
        app.add_routes(self._routes.table())
        app.on_response_prepare.append(add_headers)
        runner = web.AppRunner(app, access_log=None, logger=_unheard(), shutdown_timeout=_LAST_REQUESTS_S)
        await runner.setup()
        try:
            await web.SockSite(runner, self._access.socket, ssl_context=self._access.tls).start()
            self._ready.set_result(loop)
            chores = asyncio.create_task(self._keep_up())
            await self._closing.wait()
            chores.cancel()
            await asyncio.gather(*(tab.see_off() for tab in list(self._routes.tabs)))
        finally:
            await runner.cleanup()

    async def _keep_up(self) -> None:
        """A tab that opens later wants the turns so far, and the last few seconds of sound."""
        while True:
            await asyncio.sleep(_IDLE_S)
            try:
                self._library.home.subject.refresh()
                if self._routes.tabs and self._library.is_stale():
                    await asyncio.to_thread(self._library.look)
            except Exception as error:
                sentence(error, self._tell)


def _unheard() -> logging.Logger:
    """aiohttp logs a malformed request's first line, and that may hold the token."""
    logger = logging.Logger(__name__)
    logger.disabled = True
    return logger

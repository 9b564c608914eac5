"""A client that speaks to the console as its page does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

Row = tuple[str, str, str]
"""What was measured, the figure and the target."""


@asynccontextmanager
async def tab(url: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    base, token = url.split("/?token=")
    async with aiohttp.ClientSession(
        base, headers={"Authorization": f"Bearer {token}"}, raise_for_status=True
    ) as session:
        for path in ("/", "/console.css", "/console.js"):
            await (await session.get(path)).read()
        async with session.ws_connect("/api/socket") as socket:
            yield socket


async def next_maps(socket: aiohttp.ClientWebSocketResponse) -> dict[str, Any]:
    while (message := await socket.receive_json(timeout=60))["type"] != "maps":
        assert message["type"] != "failure", message
    return dict(message)

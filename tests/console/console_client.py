"""A console on a free loopback port, and a client that speaks to it as the page does."""

import asyncio
import base64
import http.client
import json
import re
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import aiohttp
import numpy as np

from roomears.console.access import Access, Listening
from roomears.console.server import Console


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, url, tls=None):
        parts = urlsplit(url)
        self.address, self.token, self._tls = parts.netloc, parts.query.removeprefix("token="), tls

    def send(self, target, headers=(), body=None):
        """Exactly this, with no token added."""
        link = http.client.HTTPConnection(self.address, timeout=30)
        if self._tls:
            link = http.client.HTTPSConnection(self.address, timeout=30, context=self._tls)
        with closing(link):
            link.request("GET" if body is None else "POST", target, body, dict(headers))
            response = link.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, **query):
        return self.send(f"{path}?{urlencode({'token': self.token, **query}, doseq=True)}")

    def post(self, order, **body):
        return self.send(f"/api/{order}", {"Authorization": f"Bearer {self.token}"}, json.dumps(body))

    def state(self, **query):
        return self.get("/api/state", **query).json()

    def audio(self, sources, start_s, stop_s, **query):
        answer = self.get("/api/audio", source=sources, start_s=start_s, stop_s=stop_s, **query)
        assert answer.status == 200, answer.body
        return np.frombuffer(answer.body, "<f4").reshape(len(sources), -1)

    @contextmanager
    def tab(self, **query):
        async def connect():
            session = aiohttp.ClientSession()
            stack.callback(lambda: runner.run(session.close()))
            return await session.ws_connect(f"ws://{self.address}/api/socket", params={"token": self.token, **query})

        with asyncio.Runner() as runner, ExitStack() as stack:
            yield Tab(runner, runner.run(connect()))


class Tab:
    """`turns` are kept up to date by the rule that the page follows."""

    def __init__(self, runner, socket):
        self._run, self._socket, self._wishes = runner.run, socket, 0
        self.state, self.turns = None, {}

    def send(self, text):
        self._run(self._socket.send_str(text))

    def receive(self):
        """None once the server has closed it."""
        message = self._run(self._socket.receive(timeout=60))
        if message.type != aiohttp.WSMsgType.TEXT:
            return None
        news = message.json()
        if news["type"] == "state":
            self.state = news
        if news["type"] == "turns":
            self.turns = with_turns(self.turns, news)
        return news

    def until(self, is_it):
        while not is_it(news := self.receive()):
            assert news is not None, "the socket closed first"
        return news

    def next(self, kind):
        return self.until(lambda news: news and news["type"] == kind)

    def state_when(self, is_so):
        if not (self.state and is_so(self.state)):
            self.until(lambda _: self.state and is_so(self.state))
        return self.state

    def wish(self, **wish):
        self._wishes += 1
        self.send(json.dumps({"id": self._wishes, **wish}))
        return self.until(lambda news: news and news.get("id") == self._wishes)


def with_turns(turns, news):
    from_s = -1 if news["from_s"] is None else news["from_s"]
    kept = {talker: [turn for turn in own if turn[1] < from_s] for talker, own in turns.items()}
    for talker in news["talkers"]:
        kept.setdefault(talker["id"], []).extend(map(list, talker["turns"]))
    return {talker: own for talker, own in kept.items() if own}


def values(raster):
    return np.frombuffer(base64.b64decode(raster["data"]), np.uint8).reshape(raster["height"], raster["width"])


def brightness_at(maps, place):
    """The floor map's highest value within two cells of (x, y), from 0 to 1."""
    floor = values(maps["floor"])
    column, row = (
        int(np.interp(at, maps[axis], [0, cells]))
        for at, axis, cells in zip(place[:2], ("x_m", "y_m"), floor.shape[::-1], strict=True)
    )
    return floor[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].max() / 255


@contextmanager
def served(library):
    faults = []
    with closing(Console(library, Access(Listening(port=0)), faults.append)) as console:
        yield Client(console.url)
    assert not faults


@contextmanager
def command(*arguments, announces_on="stdout"):
    """The real command, and a client of the address that it prints."""
    line = [sys.executable, "-m", "roomears", *map(str, arguments), "--console-port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            pattern = r"(http://127\.0\.0\.1:\d+/\?token=[\w-]+)$"
            url = next(
                (found[1] for said in getattr(process, announces_on) if (found := re.search(pattern, said))), None
            )
            assert url, process.communicate()
            yield process, Client(url)
        finally:
            process.kill()

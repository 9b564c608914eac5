"""Who is let in, and what they can reach."""

import json
import logging
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing

import aiohttp
import pytest
from console_client import Client, served

from roomears.common.errors import InputError
from roomears.console import access, api, routes
from roomears.console.access import Access, Listening
from roomears.console.library import Library
from roomears.console.server import Console

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def test_every_route_refuses_no_token_a_foreign_host_and_a_foreign_origin(client, folder):
    table = routes.Routes(Library(folder), "", print).table()
    assert len(table) > 15
    for route in table:
        body, path, good = "{}" if route.method == "POST" else None, route.path, f"{route.path}?token={client.token}"
        assert path in api.__doc__
        extra = UPGRADE if "socket" in path else {}
        for target, headers, status in [
            (path, {}, 401),
            (good[:-1], {}, 401),
            (f"{path}?token=%C3%A9", {}, 401),
            (path, {"Cookie": f"token={client.token}"}, 401),
            (good, {"Host": "example.com"}, 403),
            (good, {"Host": "127.0.0.1.example.com"}, 403),
            (good, {"Host": "192.0.2.1"}, 403),
            (good, {"Origin": "http://example.com"}, 403),
            (good, {"Origin": "null"}, 403),
            (good, {"Origin": "http://127.0.0.1:1"}, 403),
        ]:
            answer = client.send(target, headers | extra, body)
            assert (answer.status, path, headers) == (status, path, headers)
            assert client.token not in answer.json()["error"]


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:9", "[::1]:8000"])
def test_a_tunnels_own_port_is_let_in(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.send(f"/api/state?token={client.token}", headers).status == 200
    assert client.send(f"/api/socket?token={client.token}", headers | UPGRADE).status == 101


def test_the_page_gets_the_token_and_strict_headers(client, tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text('<script src="console.js?token=__TOKEN__"></script>')
    monkeypatch.setattr(routes, "STATIC", tmp_path)
    page = client.get("/")
    assert page.body.decode() == f'<script src="console.js?token={client.token}"></script>'
    for answer in (page, client.send("/"), client.get("/nothing"), client.get("/api/download/track", talker=1)):
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert (answer.headers["Referrer-Policy"], answer.headers["Cache-Control"]) == ("no-referrer", "no-store")
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert "Set-Cookie" not in answer.headers


def test_no_path_leads_out_of_the_folder(client, folder):
    (folder.parent / "outside.txt").write_text("private")
    for path in ("/../outside.txt", "/%2e%2e/outside.txt", "/api/download/../../outside.txt", "/result.json"):
        assert client.get(path).status == 404
    assert client.get("/api/download/track", talker="../outside.txt").status == 400
    assert client.get("/api/state", part="..").status == 400
    assert client.get("/api/audio", source="node:../outside.txt", start_s=0, stop_s=1).status == 404


def test_links_out_of_the_folder_are_not_followed(folder, short_result):
    (folder / "2027-01-15T09-00-00Z").symlink_to(short_result)
    for name in ("talker-1.wav", "result-states.msgpack", "result-maps.npz"):
        (folder / name).unlink()
        (folder / name).symlink_to(short_result / name)
    with served(Library(folder)) as client, client.tab() as tab:
        for answer in (
            client.get("/api/download/track", talker=1),
            client.get("/api/audio", source="talker:1", start_s=0, stop_s=1),
            client.post("merge", talker=1, into=2),
        ):
            assert answer.status == 404 and "link out of" in answer.json()["error"]
        assert tab.wish()["floor"] is None
        assert client.state()["parts"] == [] and client.get("/api/state", part=1).status == 404
        (folder / "result.json").unlink()
        (folder / "result.json").symlink_to(short_result / "result.json")
        assert client.get("/api/download/result").status == client.get("/api/download/rttm").status == 404


def test_a_malformed_request_puts_no_token_in_the_log(client, caplog):
    caplog.set_level(logging.DEBUG)
    host, port = client.address.split(":")
    with socket.create_connection((host, int(port))) as link:
        link.sendall(f"GET /?token={client.token} and more HTTP/1.1\r\n\r\n".encode())
        assert b" 400 " in link.recv(1000)
    assert client.state()["mode"] == "result"
    assert client.token not in caplog.text


def test_limits_are_refused_in_a_sentence(client):
    stretch = {"start_s": 0, "stop_s": 1}
    for answer, words in [
        (client.get("/api/audio", source="talker:1", start_s=0, stop_s=31), "at most 30 s"),
        (client.get("/api/audio", source=["talker:1"] * 33, **stretch), "at most 32"),
        (client.get("/api/audio", source="talker:1", start_s="nan", stop_s=1), "start_s"),
        (client.get("/api/audio", source="talker:1", start_s=2, stop_s=1), "later than"),
        (client.get("/api/audio", source="talker:99", **stretch), "no talker 99"),
        (client.get("/api/spectrogram", source="talker:1", columns=10**6, **stretch), "columns"),
        (client.post("rename", talker=1, name="x" * 200), "up to 100 characters"),
        (client.post("rename", talker=1, name="x" * 10**5), "too large"),
        (client.post("rig", poses={"n1": {"position": [99, 0, 0]}}), "outside the room"),
        (client.post("record", on=True), "running network"),
        (client.post("sabotage", node="n1", act="kill"), "simulate"),
    ]:
        assert 400 <= answer.status < 500 and words in answer.json()["error"]


def test_tabs_and_their_messages_are_limited(client):
    with ExitStack() as tabs:
        first, *_ = [tabs.enter_context(client.tab()) for _ in range(api.MOST_TABS)]
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"), client.tab():
            pass
        first.send("not JSON")
        assert "JSON" in first.next("failure")["error"]
        assert "holds no states" in first.wish(fusion={"band_hz": [10, 20]})["error"]
        assert "stops before" in first.wish(span_s=[3, 1])["error"]
        assert first.wish()["floor"]
        first.send(json.dumps({"id": 1, "padding": "x" * api.MOST_MESSAGE_BYTES}))
        first.until(lambda news: news is None)
        with client.tab() as another:
            assert another.next("state")


def test_another_host_needs_a_certificate():
    with pytest.raises(InputError, match=r"ssh -L 7472:127\.0\.0\.1:7472"):
        Access(Listening("0.0.0.0"))


def test_a_taken_port_is_refused_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(access, "CONSOLE_PORT", port := taken.getsockname()[1])
        with Access(Listening()).socket as other:
            assert other.getsockname()[1] != port
        with pytest.raises(InputError, match="--console-port"):
            Access(Listening(port=port))


def test_the_token_is_new_each_run_unless_it_is_set(monkeypatch):
    def token():
        with (own := Access(Listening(port=0))).socket:
            return own.token

    assert token() != token()
    monkeypatch.setenv(access.TOKEN_VARIABLE, "a-long-enough-token")
    assert token() == "a-long-enough-token"
    for bad in ("short", '"><script>alert(1)</script>'):
        monkeypatch.setenv(access.TOKEN_VARIABLE, bad)
        with pytest.raises(InputError, match=access.TOKEN_VARIABLE):
            token()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_with_a_certificate_it_speaks_https(folder, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=console"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*making.split(), *names], check=True, capture_output=True)
    with pytest.raises(InputError, match="not a PEM certificate"):
        Access(Listening(port=0, cert=key, key=cert))
    with closing(Console(Library(folder), Access(Listening(port=0, cert=cert, key=key)), print)) as console:
        client = Client(console.url, ssl.create_default_context(cafile=cert))
        assert console.url.startswith("https://")
        target = f"/api/state?token={client.token}"
        assert client.send(target, {"Origin": f"https://{client.address}"}).status == 200
        assert client.send(target, {"Origin": f"http://{client.address}"}).status == 403

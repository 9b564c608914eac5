"""Where the console listens, and who may use it."""

import errno
import os
import re
import secrets
import socket
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from roomears.common.errors import InputError
from roomears.runtime.network.address import THIS_MACHINE, Address, is_everywhere, is_host, is_loopback

CONSOLE_PORT = 7472
TOKEN_VARIABLE = "ROOMEARS_CONSOLE_TOKEN"

_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,256}")  # it goes into addresses and into the page as it is
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


@dataclass(frozen=True)
class Listening:
    """With no `port`: the usual one, or any if that is taken."""

    host: str = THIS_MACHINE
    port: int | None = None
    cert: Path | None = None
    key: Path | None = None


class Access:
    """It holds the listening socket from the moment it is made. An `InputError` says what is wrong with the choice."""

    def __init__(self, listening: Listening) -> None:
        host = THIS_MACHINE if listening.host.lower() == "localhost" else listening.host.strip("[]")
        if not is_host(host):
            raise InputError(f"--console-host {listening.host!r} should be an address of this machine, with no port.")
        self.token, self.tls = _token(), _tls(listening, host)
        self.socket = _listen(host, listening.port)
        self.scheme, self._is_public = "https" if self.tls else "http", not is_loopback(host)
        self._address = Address(socket.gethostname() if is_everywhere(host) else host, self.socket.getsockname()[1])
        own = socket.gethostname().lower()
        self._names = {"localhost", *((host.lower(), own, f"{own}.local") if self._is_public else ())}

    def url(self, token: str | None = None) -> str:
        return f"{self.scheme}://{self._address}/?token={token or self.token}"

    def is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())

    def is_own_host(self, header: str) -> bool:
        """Any port will do, for tunnels. A stranger's name that leads here is how another site's page would get in."""
        if not (parts := _HOST_HEADER.fullmatch(header.lower())):
            return False
        host = parts[1] or parts[2]
        return host in self._names or is_loopback(host) or (self._is_public and _is_number(host))


def _is_number(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)
    if not _TOKEN.fullmatch(token):
        raise InputError(f"${TOKEN_VARIABLE} should be 16 to 256 letters, digits, - or _. Try: openssl rand -hex 16")
    return token


def _tls(listening: Listening, host: str) -> ssl.SSLContext | None:
    if bool(listening.cert) != bool(listening.key):
        raise InputError("--console-cert and --console-key go together. Give both.")
    if listening.cert is None:
        if is_loopback(host):
            return None
        port = listening.port or CONSOLE_PORT
        raise InputError(
            f"--console-host {host} would send the room's sound over the network in the clear. Add --console-cert and "
            "--console-key. Or drop it, and run this on the other machine:\n"
            f"  ssh -L {port}:{THIS_MACHINE}:{port} {socket.gethostname()}"
        )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(listening.cert, listening.key, password="")  # or OpenSSL would wait for one
    except OSError as error:
        reason = (
            "not a PEM certificate and its key, with no password" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise InputError(f"--console-cert {listening.cert} and --console-key {listening.key}: {reason}.") from None
    return context


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, CONSOLE_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port is None:
            return _listen(host, 0)
        is_port = error.errno in (errno.EADDRINUSE, errno.EACCES)
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise InputError(
            f"The console cannot listen at {Address(host, port or CONSOLE_PORT)}: {reason}. "
            f"Choose another with {'--console-port' if is_port else '--console-host'}."
        ) from None

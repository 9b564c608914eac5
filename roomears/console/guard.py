"""What every request passes through: who is let in, the headers of each answer, and errors as sentences."""

from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError

from roomears.common.errors import InputError
from roomears.console.access import Access
from roomears.console.api import Failure
from roomears.console.folder import Missing, shown

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Server": "roomears",
}
_NO_TOKEN = "This needs the token. Open the whole address that roomears printed when it started."
_FOREIGN_HOST = "The console does not go by that host name. Open the address that roomears printed."
_FOREIGN_ORIGIN = "The console does not answer other sites' pages."
_STATUS_WORDS = {404: "There is nothing at this address.", 413: "The request is too large."}


def guard(access: Access, tell: Callable[[str], None]) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not access.is_own_host(host):
            return refusal(403, _FOREIGN_HOST)
        if any(
            origin.lower() != f"{access.scheme}://{host.lower()}" for origin in request.headers.getall("Origin", ())
        ):
            return refusal(403, _FOREIGN_ORIGIN)
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if not access.is_token(bearer if scheme.lower() == "bearer" else request.query.get("token", "")):
            return refusal(401, _NO_TOKEN)
        try:
            return await handler(request)
        except web.HTTPError as error:
            return refusal(error.status, _STATUS_WORDS.get(error.status, f"{error.reason}."))
        except ConnectionError:
            raise  # the tab has gone
        except Exception as error:
            status = (
                404 if isinstance(error, Missing) else 400 if isinstance(error, InputError | ValidationError) else 500
            )
            return refusal(status, sentence(error, tell))

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def refusal(status: int, error: str) -> web.Response:
    return web.json_response(text=Failure(error=error).model_dump_json(), status=status)


def sentence(error: Exception, tell: Callable[[str], None]) -> str:
    """For the page. A fault of our own is also told in the terminal."""
    if isinstance(error, InputError):
        return shown(error)
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        place, words = ".".join(map(str, problem["loc"])) or "The request", problem["msg"].removeprefix("Value error, ")
        return shown(f"{place[:200]}: {words.removesuffix('.')}.")
    if isinstance(error, OSError) and error.strerror:
        return shown(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    text = shown(f"{type(error).__name__}: {error}. This is a fault in roomears.")
    tell(f"Warning: in the console, {text}")
    return text

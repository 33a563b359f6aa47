"""Stands before every request: who sent it, from which page, and how large it may be."""

import re
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drover.console.sessions import Session, Sessions
from drover.console.settings import MIB, Settings

_OPEN = re.compile(
    r"/livez|/readyz|/favicon\.ico|/sign-in(/[a-z]+)?|/static/[\w.-]+"
    r"|/_nicegui/[\d.]+/static/fonts(\.css|/[\w-]+\.woff2)"
)
_UPLOAD = re.compile(r"/_nicegui/client/([^/]+)/upload/.*")
_FORM_BYTES = 64 << 10
# Vue compiles its templates in the browser, which takes `unsafe-eval`. Nothing is fetched from elsewhere.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Lets through only the sign-in pages and the signed-in, whose session it puts in `scope["drover.session"]`."""

    def __init__(self, app: ASGIApp, settings: Settings, sessions: Sessions) -> None:
        self._app, self._settings, self._sessions = app, settings, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        # NiceGUI would build the addresses of its scripts from this.
        scope["headers"] = [each for each in scope["headers"] if each[0] != b"x-forwarded-prefix"]
        request = HTTPConnection(scope)
        session = scope["drover.session"] = self._sessions.get(cookie(request, cookie_name(request, self._settings)))
        refusal = self._foreign(request) or self._stranger(request, session) or self._oversized(request)
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (refusal or self._app)(scope, _during(session, receive), _with_headers(send))

    def _foreign(self, request: HTTPConnection) -> Response | None:
        """Another origin may link to a page, and do nothing else. Another port of this host is another origin."""
        if request.scope.get("method") in ("GET", "HEAD"):
            site, mode = request.headers.get("sec-fetch-site", "none"), request.headers.get("sec-fetch-mode")
            # Not in a frame: one job's TensorBoard could read another's there, once the console had led to it.
            is_link = mode == "navigate" and request.headers.get("sec-fetch-dest", "document") == "document"
            is_own = site in ("none", "same-origin") or is_link
        else:
            is_own = request.headers.get("origin") == origin(request, self._settings)
        words = f"This request did not come from the console's own pages, at {origin(request, self._settings)}.\n"
        return None if is_own else PlainTextResponse(words, 403)

    def _stranger(self, request: HTTPConnection, session: Session | None) -> Response | None:
        path = request.scope["path"]
        if _OPEN.fullmatch(path):
            return None
        if session is None:
            if request.scope.get("method") != "GET" or path.startswith("/_nicegui"):
                return PlainTextResponse("Sign in first.\n", 401)
            wanted = f"{quote(path)}?{request.url.query}".rstrip("?")
            return RedirectResponse("/sign-in" if wanted == "/" else f"/sign-in?next={quote(wanted, safe='')}", 303)
        if upload := _UPLOAD.fullmatch(path):
            tabs = [upload[1]]
        elif path.startswith("/_nicegui_ws"):
            tabs = request.query_params.getlist("client_id") or [""]
        else:
            return None
        return None if session.tabs.issuperset(tabs) else PlainTextResponse("Load the page again.\n", 403)

    def _oversized(self, request: HTTPConnection) -> Response | None:
        if "transfer-encoding" in request.headers:
            return PlainTextResponse("A request must state its length.\n", 411)
        is_upload = _UPLOAD.fullmatch(request.scope["path"])
        if int(request.headers.get("content-length", 0)) <= _FORM_BYTES + (
            self._settings.upload_bytes if is_upload else 0
        ):
            return None
        limit = f"{self._settings.upload_bytes / MIB:g} MiB" if is_upload else f"{_FORM_BYTES >> 10} KiB"
        return PlainTextResponse(f"That is larger than the limit of {limit}.\n", 413)


def origin(request: HTTPConnection, settings: Settings) -> str:
    return settings.url or f"http://{request.headers.get('host', '')}"


def cookie_name(request: HTTPConnection, settings: Settings) -> str:
    """Over HTTPS, a name that no other host can set. Else one for each port, as ports share their cookies."""
    if settings.url.startswith("https:"):
        return "__Host-drover"
    return f"drover-{request.url.port or 80}"


def cookie(request: HTTPConnection, name: str) -> str:
    """Nothing if there are two, since a neighbouring origin then planted one."""
    pairs = (pair.strip().partition("=") for line in request.headers.getlist("cookie") for pair in line.split(";"))
    values = [value for key, _, value in pairs if key == name]
    return values[0] if len(values) == 1 else ""


def _during(session: Session | None, receive: Receive) -> Receive:
    """A socket that outlives its session is heard no more."""

    async def receiving() -> Message:
        message = await receive()
        if message["type"] == "websocket.receive" and session and session.ending.is_set():
            return {"type": "websocket.disconnect", "code": 1008}
        return message

    return receiving


def _with_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_HEADERS)
            headers.setdefault("Cache-Control", "no-store")
        await send(message)

    return sending

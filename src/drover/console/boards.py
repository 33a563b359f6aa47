"""Serves jobs' TensorBoards from an origin of their own.

A job's owner can make its pod send any page. So that page never has the console's origin, and no cookie reaches the
pod or comes from it. A browser gets in by a ticket that works once, and stays only as long as its session.
"""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from nicegui import background_tasks
from yarl import URL

from drover.console.sessions import Session
from drover.console.settings import Settings
from drover.errors import DroverError, Misconfigured, NotFound
from drover.kinds.addons import tensorboard
from drover.kube import tunnel
from drover.sdk.entering import not_allowed
from drover.sdk.forwarding import viewers
from drover.sdk.jobs import Found
from drover.sdk.namespaces import may

_COOKIE = "drover-board"
_SENT = ("Accept", "Accept-Encoding", "Content-Type", "X-XSRF-Protected", "X-TensorBoard-Feature-Flags")
_RETURNED = ("Content-Type", "Content-Encoding", "Content-Disposition", "Content-Security-Policy", "Location")
_ADDED = {"Cross-Origin-Opener-Policy": "same-origin", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
_AGAIN = "Open TensorBoard from the job's page in the console.\n"


@dataclass
class _View:
    session: Session
    found: Found
    name: str = field(default_factory=lambda: secrets.token_urlsafe(16))  # One job's pages cannot guess another's.
    key: str = field(default_factory=lambda: secrets.token_urlsafe(32))
    ticket: str = ""


class Boards:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._settings, self._listener = settings, listener
        self._views: dict[str, _View] = {}

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        application = web.Application()
        application.router.add_route("*", "/{view}/{rest:.*}", self._serve)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        try:
            yield
        finally:
            await runner.cleanup()

    async def invite(self, session: Session, found: Found, host: str) -> str:
        """The address for the browser, which reached the console at `host`."""
        meta, origin = found.stored.metadata, self._origin(host)
        if not await may(session.access.kube, meta.namespace, "port-forward"):
            raise not_allowed("portforward", meta.namespace)
        self._views = {name: view for name, view in self._views.items() if not view.session.ending.is_set()}
        same = (
            each
            for each in self._views.values()
            if (each.session, each.found.stored.metadata.uid) == (session, meta.uid)
        )
        view = next(same, _View(session, found))
        self._views[view.name], view.ticket = view, secrets.token_urlsafe(32)
        return f"{origin}/{view.name}/?ticket={view.ticket}"

    def _origin(self, host: str) -> str:
        if self._settings.tensorboard_url:
            return self._settings.tensorboard_url
        if self._settings.url:
            hint = "An administrator can set console.tensorboardUrl. Meanwhile: drover tensorboard JOB"
            raise Misconfigured("This console has no address to serve TensorBoards at.", hint)
        host = {"127.0.0.1": "localhost", "localhost": "127.0.0.1"}.get(host, host)  # Two names share no cookies.
        return str(URL.build(scheme="http", host=host, port=self._listener.getsockname()[1]))

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        view = self._views.get(request.match_info["view"])
        if view is None or view.session.ending.is_set():
            return web.Response(status=401, text=_AGAIN)
        if view.ticket and secrets.compare_digest(request.query.get("ticket", "").encode(), view.ticket.encode()):
            view.ticket, path = "", f"/{view.name}/"
            entry = web.Response(status=303, headers={"Location": path, **_ADDED})
            is_secure = self._settings.tensorboard_url.startswith("https:")
            entry.set_cookie(_COOKIE, view.key, path=path, httponly=True, secure=is_secure, samesite="Lax")
            return entry
        if not secrets.compare_digest(request.cookies.get(_COOKIE, "").encode(errors="replace"), view.key.encode()):
            return web.Response(status=401, text=_AGAIN)
        try:
            return await _relay(view, request)
        except (DroverError, aiohttp.ClientError, ConnectionError) as error:
            words = error.message if isinstance(error, DroverError) else "TensorBoard did not answer."
            return web.Response(status=503, text=f"{words}\n", headers={"Refresh": "3"})


async def _relay(view: _View, request: web.Request) -> web.StreamResponse:
    target = URL(f"http://tensorboard/{request.raw_path.split('/', 2)[2]}", encoded=True)
    headers = {"Accept-Encoding": "identity"} | {
        name: request.headers[name] for name in _SENT if name in request.headers
    }
    async with (
        aiohttp.ClientSession(connector=_Tunnel(view), auto_decompress=False) as http,
        http.request(
            request.method, target, headers=headers, data=await request.read() or None, allow_redirects=False
        ) as answer,
    ):
        kept = {name: answer.headers[name] for name in _RETURNED if name in answer.headers}
        response = web.StreamResponse(status=answer.status, headers=kept | _ADDED)
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
        return response


class _Tunnel(aiohttp.BaseConnector):
    """Reaches the pod as the user, and opens no port that others on this machine could use."""

    def __init__(self, view: _View) -> None:
        super().__init__()
        self._view = view

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        kube, found = self._view.session.access.kube, self._view.found
        pod = next((each.metadata for each in await viewers(kube, found) if each.is_ready), None)
        if pod is None:
            raise NotFound(f"The TensorBoard of {found.stored.metadata.name} is not running yet.")
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=far)

        async def carry() -> None:
            with contextlib.closing(writer), contextlib.suppress(DroverError):
                await tunnel.carry(kube, pod.name, tensorboard.PORT, reader, writer, namespace=pod.namespace)

        background_tasks.create(carry(), name="tensorboard")
        return (await self._loop.create_connection(self._factory, sock=near))[1]

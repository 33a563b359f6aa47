"""Puts the console together, and serves it."""

import asyncio
import contextlib
import functools
import importlib
import pkgutil
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import htpy as h
import uvicorn
from fastapi import FastAPI
from nicegui import app, ui
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from drover.console import pages
from drover.console.boards import Boards
from drover.console.guard import Guard
from drover.console.markup import lone_page
from drover.console.messages import keep_to_own_tabs
from drover.console.sessions import Sessions
from drover.console.settings import Settings
from drover.console.signin import SignIn
from drover.errors import Misconfigured

_STATIC = Path(__file__).parent / "static"
_RECONNECT_SECONDS = 20.0


def listen(address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise Misconfigured(
            f"Cannot listen on {address}, port {port}: {error.strerror}.", "Pass another port."
        ) from None


def serve(
    settings: Settings,
    listener: socket.socket,
    boards: Boards,
    on_ready: Callable[[SignIn], object],
    serving_metrics: Callable[[Sessions], contextlib.AbstractAsyncContextManager[None]] | None = None,
) -> None:
    """Until SIGINT or SIGTERM. NiceGUI is one to a process, so this is too."""
    sessions = Sessions(settings.session_seconds)
    sign_in = SignIn(settings, sessions)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        scraped = serving_metrics(sessions) if serving_metrics else contextlib.nullcontext()
        async with boards.serving(), scraped, asyncio.TaskGroup() as group:
            on_ready(sign_in)
            waiting = group.create_task(end_when_idle())
            yield
            waiting.cancel()
            await sessions.close()

    async def end_when_idle() -> None:
        if settings.idle_seconds:
            await sessions.idle_for(settings.idle_seconds)
            server.should_exit = True

    routes = [
        *(Route(probe, lambda _: PlainTextResponse("ok\n")) for probe in ("/livez", "/readyz")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        *sign_in.routes(),
    ]
    site = FastAPI(routes=routes, lifespan=lifespan, openapi_url=None)
    app.state.settings, app.state.boards = settings, boards
    _add_pages(site)
    keep_to_own_tabs()
    # No access log: the addresses of sign-ins carry keys and codes.
    config = uvicorn.Config(
        Guard(site, settings, sessions),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    server.run([listener])


def _no_such_page() -> HTMLResponse:
    ways = h.p[
        "Check the address, or go to ", h.a(href="/")["the home page"], " or ", h.a(href="/jobs")["the jobs"], "."
    ]
    return HTMLResponse(lone_page("No such page", ways), 404)


def _add_pages(site: FastAPI) -> None:
    app.config.socket_io_js_transports = ["websocket"]
    for field in (ui.input, ui.number, ui.select, ui.textarea):
        field.default_props("outlined dense")
    ui.select.default_props("options-dense")
    ui.button.default_props("no-caps unelevated")
    for module in pkgutil.iter_modules(pages.__path__):
        importlib.import_module(f"{pages.__name__}.{module.name}")
    app.add_exception_handler(404, lambda *_: _no_such_page())
    ui.run_with(
        site,
        title="Drover",
        favicon=_STATIC / "logo.svg",
        language="en-US",
        tailwind=False,
        gzip_middleware_factory=functools.partial(GZipMiddleware, compresslevel=1),
        binding_refresh_interval=None,
        reconnect_timeout=_RECONNECT_SECONDS,
        message_history_length=50,
        show_welcome_message=False,
    )

"""The port on which the kubelet probes a component, and Prometheus scrapes it."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from drover.errors import Misconfigured
from drover.kube.scraping import Access, scrape_handler
from drover.kube.vitals import LIVENESS, READINESS


@asynccontextmanager
async def serve_readiness(port: int, is_ready: Callable[[], bool], access: Access) -> AsyncIterator[None]:
    async def readyz(_: web.Request) -> web.Response:
        status, text = READINESS.answer() if is_ready() else (503, "not serving: see the log\n")
        return web.Response(status=status, text=text)

    probes = {"/readyz": readyz, "/livez": livez}
    async with scrape_handler(access) as scrape, _listening(port, {"/metrics": scrape, **probes}, "--port"):
        yield


async def livez(_: web.Request) -> web.Response:
    status, text = LIVENESS.answer()
    return web.Response(status=status, text=text)


@asynccontextmanager
async def serve_metrics(port: int, access: Access) -> AsyncIterator[None]:
    """For a component whose own port is no place for them."""
    async with scrape_handler(access) as scrape, _listening(port, {"/metrics": scrape}, "--metrics-port"):
        yield


@asynccontextmanager
async def _listening(port: int, paths: Mapping[str, Handler], flag: str) -> AsyncIterator[None]:
    application = web.Application()
    application.add_routes(web.get(path, handler) for path, handler in paths.items())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port).start()
        except OSError as error:
            raise Misconfigured(f"Cannot listen on port {port}: {error.strerror}.", f"Pass another {flag}.") from None
        yield
    finally:
        await runner.cleanup()

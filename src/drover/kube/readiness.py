"""The port on which the kubelet probes a component, and Prometheus scrapes it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from drover.errors import Misconfigured

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@asynccontextmanager
async def serve_readiness(
    port: int, is_ready: Callable[[], bool], metrics: Callable[[], bytes] | None = None
) -> AsyncIterator[None]:
    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if is_ready() else web.Response(status=503, text="not serving: see the log\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics() if metrics else b"", headers={"Content-Type": _PROMETHEUS_TEXT})

    application = web.Application()
    application.router.add_get("/metrics", scrape)
    application.router.add_get("/readyz", readyz)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port).start()
        except OSError as error:
            raise Misconfigured(f"Cannot listen on port {port}: {error.strerror}.", "Pass another --port.") from None
        yield
    finally:
        await runner.cleanup()

import contextlib

from aiohttp import web


@contextlib.asynccontextmanager
async def serving(handler):
    """Gives its address. A handler that never answers ends with its connection."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()

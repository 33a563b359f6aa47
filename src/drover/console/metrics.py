"""The console's metrics. They have a port of their own, since an Ingress may lead to the pages'."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from prometheus_client import Metric

from drover.console.sessions import Sessions
from drover.kube.readiness import serve_metrics
from drover.kube.scraping import Access
from drover.metrics import collecting, gauge


@asynccontextmanager
async def serving_metrics(port: int, access: Access, sessions: Sessions) -> AsyncIterator[None]:
    async def collect() -> Iterable[Metric]:
        return (
            gauge("console_sessions", "Sign-ins that have not ended.", len(list(sessions))),
            gauge("console_tabs", "Pages that are open in browsers.", sum(len(each.tabs) for each in sessions)),
        )

    with collecting(collect):
        async with serve_metrics(port, access):
            yield

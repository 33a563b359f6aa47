"""Answers GET /metrics."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Metric

from drover import metrics
from drover.kube.client import Client
from drover.kube.config import Config
from drover.kube.scrapers import Scrapers, Verdict
from drover.kube.transport import ANSWERS
from drover.logs import Logger

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"

log = Logger(__name__)


class Access(NamedTuple):
    """Who may read the metrics: those whom this cluster allows, or anyone."""

    config: Config
    is_open: bool


@asynccontextmanager
async def scrape_handler(access: Access) -> AsyncIterator[Handler]:
    async def scrape(request: web.Request) -> web.Response:
        verdict = Verdict.ALLOWED if access.is_open else await scrapers.judge(request.headers.get("Authorization", ""))
        if verdict is Verdict.ALLOWED:
            return web.Response(body=await metrics.render(), headers={"Content-Type": _PROMETHEUS_TEXT})
        status, words = verdict.value
        challenge = {"WWW-Authenticate": "Bearer"} if verdict is Verdict.UNKNOWN else None
        return web.Response(status=status, text=f"{words}\n", headers=challenge)

    if access.is_open:
        log.warning("anyone who can reach this port can read its metrics", remedy="see docs/monitoring.md")
    async with Client(access.config) as client:  # Its own: a review is a write, and a standby's client makes none.
        scrapers = Scrapers(client)
        with metrics.collecting(partial(_of_every_process, access)):
            yield scrape


async def _of_every_process(access: Access) -> Iterable[Metric]:
    return (
        metrics.total("api_requests_total", "Requests to the API server, or a kubelet.", ANSWERS, "method", "code"),
        metrics.gauge("metrics_open", "1 if these metrics are served without a token.", access.is_open),
    )

"""Card-hours and waits over a period, and the cards that are held but idle now."""

import asyncio
from collections.abc import Mapping

import htpy as h
from nicegui import app, ui
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from drover.console.feeds import polled
from drover.console.frame import namespace_picker, page
from drover.console.markup import empty, link, problem
from drover.console.region import Region
from drover.console.usage_views import idle_list, overview, rows_list
from drover.console.visit import ALL, Visit
from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.objects.usage import UsageObject
from drover.sdk.card_hours import GROUPS, Question, ask, read_card_hours, read_stored, summarise
from drover.sdk.card_hours_csv import to_csv

_USUAL_GROUPS = "user,queue"
_PERIODS = {
    "Last 7 days": ("6 days ago", ""),
    "Last 30 days": ("", ""),
    "This month": ("this month", ""),
    "Last month": ("last month", "last month"),
    "This year": ("this year", ""),
}
_READ_SECONDS = 30
_IDLE_SECONDS = 15
_STATUSES = {InvalidInput: 400, Forbidden: 403, NotFound: 404}


@page("/usage", "Usage")
async def usage(visit: Visit) -> None:
    await namespace_picker(visit)
    shown = _Usage(visit)
    idle = polled(lambda: visit.client.idle(all_namespaces=visit.everywhere), _IDLE_SECONDS)
    await visit.follow(("idle", visit.scope), idle, lambda found: shown.idle.show(idle_list(found) if found else None))


@app.get("/usage/csv")
async def download(request: Request) -> Response:
    session = request.scope["drover.session"]
    scope = request.query_params.get("namespace") or session.namespace
    try:
        report = await read_card_hours(session.access.kube, None if scope == ALL else scope, _ask(request.query_params))
    except DroverError as error:
        return PlainTextResponse(str(error), _STATUSES.get(type(error), 502))
    headers = {"Content-Disposition": f'attachment; filename="usage-{report.since}-{report.until}.csv"'}
    return Response(to_csv(report).encode("utf-8-sig"), 200, headers, "text/csv")  # Excel needs the mark.


class _Usage:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._namespace = None if visit.everywhere else visit.namespace
        self._reading: asyncio.Task[None] | None = None
        with ui.element("div").classes("toolbar usage"):
            self._period = ui.select([*_PERIODS], label="Period", on_change=lambda event: self._fill(event.value))
            self._dates = self._date("since"), self._date("until")
            chosen = [name for name in visit.query.get("by", _USUAL_GROUPS).split(",") if name in GROUPS]
            groups = ui.select([*GROUPS], label="Group by", value=chosen, multiple=True).classes("groups")
            groups.on_value_change(lambda event: self._choose(by=",".join(event.value) or "namespace"))
            self._download = Region()
        self._overview = Region(h.div(".panel")[empty("Reading the card-hours…", sign="hourglass_empty")])
        self.idle, self._rows = Region(), Region()
        self._read_again()

    def _date(self, name: str) -> ui.input:
        box = ui.input(name.capitalize(), placeholder="2026-03-31", value=self._visit.query.get(name, ""))
        return box.props("debounce=600").on_value_change(lambda event: self._choose(**{name: event.value.strip()}))

    def _fill(self, period: str | None) -> None:
        for box, value in zip(self._dates, _PERIODS.get(period or "", ()), strict=False):
            box.set_value(value)

    def _choose(self, **changes: str) -> None:
        self._visit.set_query(**changes)
        self._read_again()

    def _read_again(self) -> None:
        dates = tuple(box.value for box in self._dates)
        self._period.set_value(next((name for name, each in _PERIODS.items() if each == dates), None))
        if self._reading:
            self._reading.cancel()
        self._reading = self._visit.spawn(self._read())

    async def _read(self) -> None:
        while True:
            try:
                question = _ask(self._visit.query)
                self._draw(await read_stored(self._visit.client.kube, self._namespace, question.period), question)
            except DroverError as error:
                self._overview.show(problem(error))
                self._rows.show(None)
                self._download.show(None)
            await asyncio.sleep(_READ_SECONDS)

    def _draw(self, stored: list[UsageObject], question: Question) -> None:
        report = summarise(stored, self._namespace, question)
        self._overview.show(overview(summarise(stored, self._namespace, question._replace(by=["day"]))))
        self._rows.show(bool(report.rows) and rows_list(report))
        asked = {"since": report.since, "until": report.until, "by": ",".join(report.by)}
        address = link("/usage/csv", namespace=self._visit.scope, **asked)
        self._download.show(bool(report.rows) and h.a(".button", href=address, download=True)["Download CSV"])


def _ask(query: Mapping[str, str]) -> Question:
    return ask(query.get("since") or None, query.get("until") or None, query.get("by") or _USUAL_GROUPS, None, None)

"""One job: first a sentence on what it is doing, then what can be done about it, then its tabs."""

import htpy as h
from nicegui import app, ui
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response, StreamingResponse

from drover.console.frame import confirm, page
from drover.console.job import charts, logs, overview, records, terminal
from drover.console.job.subject import Subject
from drover.console.markup import action, job_path, link, state
from drover.console.region import Region
from drover.console.visit import Visit
from drover.errors import DroverError
from drover.model.progress import State
from drover.sdk import JobInfo
from drover.sdk.jobs import find

_PATH = "/jobs/{namespace}/{name}"
_TABS = {
    "overview": ("Overview", overview.show),
    "logs": ("Logs", logs.show),
    "use": ("Card use", charts.show),
    "events": ("Events", records.show_events),
    "yaml": ("YAML", records.show_yaml),
    "terminal": ("Terminal", terminal.show),
}


@page(_PATH, "Job", heading=False)
async def job_page(visit: Visit) -> None:
    subject = Subject(visit, await find(visit.client.kube, _named(visit.request), visit.namespace))
    job, client = subject.job, visit.client
    tab = visit.query["tab"] if visit.query.get("tab") in _TABS else "overview"
    ui.page_title(f"{job.name} · Drover")

    async def act(what: str) -> None:
        if what == "suspend" and await confirm(f"Suspend {job.name}?", "Its pods stop, and the job stays.", "Suspend"):
            with visit.attempt(f"Suspended {job.name}."):
                await client.suspend(job)
        elif what == "resume":
            with visit.attempt(f"Resumed {job.name}."):
                await client.resume(job)
        elif what == "resubmit":
            with visit.attempt():
                copy, *_ = await client.resubmit(job)
                ui.navigate.to(job_path(copy.namespace, copy.name, copy.kind))
        elif what == "delete" and await confirm(f"Delete {job.name}?", "Its pods and logs go with it.", "Delete"):
            with visit.attempt():
                await client.delete(job)
                ui.navigate.to("/jobs")

    head = Region().on_action("do", act)
    await subject.follow(lambda now: head.show(_head(now, tab, visit.identity.may) if now else h.h1[job.name]))
    await _TABS[tab][1](subject)


@app.get(f"{_PATH}/log")
async def download_log(request: Request) -> Response:
    access = request.scope["drover.session"].access.within(request.path_params["namespace"])
    try:
        job = await access.get(_named(request))
    except DroverError as error:
        return PlainTextResponse(str(error), 404)
    headers = {"Content-Disposition": f'attachment; filename="{job.name}.log"'}
    return StreamingResponse(logs.whole(access, job, dict(request.query_params)), 200, headers, "text/plain")


@app.get(f"{_PATH}/tensorboard")
async def open_tensorboard(request: Request) -> Response:
    session = request.scope["drover.session"]
    try:
        found = await find(session.access.kube, _named(request), request.path_params["namespace"])
        return RedirectResponse(await app.state.boards.invite(session, found, request.url.hostname), 303)
    except DroverError as error:
        return PlainTextResponse(str(error), 404)


def _named(request: Request) -> str:
    kind, name = request.query_params.get("kind"), request.path_params["name"]
    return f"{kind}/{name}" if kind else name


def _head(job: JobInfo, tab: str, may: list[str]) -> h.Node:
    board = link(f"/jobs/{job.namespace}/{job.name}/tensorboard", kind=job.kind)
    edit = link("/new", namespace=job.namespace, **{"from": f"{job.kind}/{job.name}"})
    steer = "resume" if job.state is State.SUSPENDED else "suspend"
    buttons = [
        job.tensorboard and h.a(".button", href=board, target="_blank", rel="noopener")["TensorBoard ↗"],
        "submit" in may
        and [
            not job.state.ended and action(steer.capitalize(), "do", steer),
            action("Resubmit", "do", "resubmit"),
            h.a(".button", href=edit)["Copy and edit"],
        ],
        "delete" in may and action("Delete", "do", "delete", style="danger"),
    ]
    tabs = [
        h.a(href=job_path(job.namespace, job.name, job.kind, tab=name), aria_current=name == tab and "page")[words]
        for name, (words, _) in _TABS.items()
    ]
    reason = job.reason not in (None, job.state) and h.strong[f"{job.reason}: "]
    return [
        h.div(".topbar")[
            h.div[h.h1[job.name], h.p(".muted")[f"{job.kind} in namespace {job.namespace}"]],
            h.div(".topbar-tools")[buttons],
        ],
        h.div(".panel.sentence", role="status")[state(job.state), h.p[reason, job.message]],
        h.nav(".tabs", aria_label="About this job")[tabs],
    ]

"""The pieces that pages are made of. htpy escapes all text, so a name or a log line is never taken for HTML."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote, urlencode

import htpy as h
import nicegui

from drover.errors import DroverError
from drover.sdk import JobInfo
from drover.version import VERSION

STYLESHEET = h.link(rel="stylesheet", href=f"/static/console.css?{VERSION}")
LOGO = h.span(".logo")[h.img(src="/static/logo.svg", alt="", width=24, height=24), "Drover"]

# Each state has a sign of its own beside its word, so that colour is never the only signal.
_TONES = {
    "good": ("✓", {"Succeeded", "Healthy", "Ready", "Open", "Bound", "Now"}),
    "busy": ("▶", {"Running", "Started"}),
    "wait": ("◔", {"Pending", "Starting", "Restarting", "Stopping", "Closing", "Later"}),
    "warn": ("▲", {"Degraded", "Cordoned", "DrainPlanned", "Draining", "Drained", "Warning", "Stalled", "Quarantined"}),
    "bad": ("✕", {"Failed", "Faulty", "NotReady", "Never", "Lost"}),
}


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def job_path(namespace: str, name: str, kind: str = "", **query: object) -> str:
    return link(f"/jobs/{quote(namespace, safe='')}/{quote(name, safe='')}", kind=kind, **query)


def job_link(job: JobInfo) -> h.Element:
    return h.a(href=job_path(job.namespace, job.name, job.kind))[job.name]


def person(name: str | None) -> h.Node:
    """A service account goes by the last part of its name."""
    return name and h.span(title=name)[name.rpartition(":")[2]]


def icon(name: str) -> h.Element:
    """One of Material Icons, which NiceGUI ships."""
    return h.i(".material-icons-outlined", aria_hidden="true")[name]


def state(word: str) -> h.Element:
    tone, sign = next(((tone, sign) for tone, (sign, words) in _TONES.items() if word in words), ("idle", "■"))
    return h.span(class_=["state", tone])[h.span(aria_hidden="true")[sign], str(word)]


def panel(title: h.Node, *content: h.Node, aside: h.Node = None) -> h.Element:
    return h.section(".panel")[h.header[h.h2[title], aside], content]


def table(headings: Sequence[h.Node], rows: Iterable[Sequence[h.Node]]) -> h.Element:
    return h.div(".scroll", tabindex=0)[
        h.table(".table")[
            h.thead[h.tr[[h.th(scope="col")[each] for each in headings]]],
            h.tbody[[h.tr[[h.td[cell] for cell in row]] for row in rows]],
        ]
    ]


def facts(pairs: Iterable[tuple[str, h.Node]]) -> h.Element:
    return h.dl(".facts")[[h.div[h.dt[name], h.dd[value]] for name, value in pairs if value]]


def meter(used: float, whole: float, words: str) -> h.Element:
    part = min(used / whole, 1) if whole else 0
    return h.span(".meter")[h.span(".bar", aria_hidden="true")[h.span(style=f"width:{part:.1%}")], words]


def empty(title: str, *advice: h.Node, sign: str = "inbox") -> h.Element:
    return h.div(".empty")[icon(sign), h.p(".title")[title], h.p(".muted")[advice]]


def problem(error: DroverError) -> h.Element:
    return h.div(".notice.bad", role="alert")[h.strong[error.message], error.hint and h.div[error.hint]]


def lone_page(title: str, *body: h.Node) -> str:
    """A whole document, for one who may not be signed in."""
    head = h.head[
        h.meta(charset="utf-8"),
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.title[f"{title} · Drover"],
        h.link(rel="stylesheet", href=f"/_nicegui/{nicegui.__version__}/static/fonts.css"),
        STYLESHEET,
    ]
    return str(h.html(lang="en")[head, h.body(".gate")[h.main(".panel")[LOGO, h.h1[title], body]]])


def action(words: h.Node, name: str, value: str = "", *, style: str = "") -> h.Element:
    """A button, which calls the handler that its `Region` has for `name`."""
    return h.button(class_=["button", style], type="button", data_action=name, data_value=value)[words]

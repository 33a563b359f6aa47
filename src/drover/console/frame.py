"""What stands around every page: the navigation, the namespace, the user, and the notice of stale data."""

import contextlib
import time
from collections.abc import Awaitable, Callable

import htpy as h
from nicegui import ui
from starlette.requests import Request

from drover.console.markup import LOGO, STYLESHEET, action, icon, link, problem
from drover.console.region import Region
from drover.console.visit import ALL, Visit
from drover.errors import DroverError, Unreachable

Build = Callable[[Visit], Awaitable[None]]

# Path, words, icon, and the key that goes there after `g`.
_NAVIGATION = (
    ("/", "Home", "home", "h"),
    ("/jobs", "Jobs", "view_list", "j"),
    ("/cards", "Card map", "grid_view", "c"),
    ("/queues", "Queues", "account_tree", "q"),
    ("/usage", "Usage", "bar_chart", "u"),
    ("/nodes", "Nodes", "dns", "o"),
    ("/datasets", "Datasets", "storage", "d"),
)
_BUILD_SECONDS = 45


def page(path: str, title: str, *, heading: bool = True) -> Callable[[Build], Build]:
    """Serve `build` at `path`, inside the frame. A DroverError that it raises is shown in its place."""

    def register(build: Build) -> Build:
        @ui.page(path, title=f"{title} · Drover", response_timeout=_BUILD_SECONDS)
        async def serve(request: Request) -> None:
            visit = Visit(request)
            ui.add_head_html(str(h.fragment[STYLESHEET, h.script(src="/static/keys.js")]))
            ui.dark_mode({"dark": True, "light": False}.get(request.cookies.get("drover-theme", "")))
            Region(_sidebar(visit)).classes("sidebar")
            with ui.element("div").classes("page").props("id=content tabindex=-1"):
                with ui.element("div").classes("topbar"):
                    if heading:
                        Region(h.h1[title])
                    visit.topbar = ui.element("div").classes("topbar-tools")
                _notices(visit)
                try:
                    visit.identity = await visit.session.identity(visit.namespace)
                    _remember_namespace(visit)
                    await build(visit)
                except DroverError as error:
                    Region([problem(error), h.p[h.a(href=_way_out(visit))["Back to the jobs"]]])

        return build

    return register


async def namespace_picker(visit: Visit) -> None:
    """For a page whose content depends on the namespace. One who may not list namespaces types the name."""

    async def offer() -> None:
        with contextlib.suppress(DroverError):
            picker.set_options(options | {name: name for name in await visit.client.names("namespaces")})

    def go(chosen: str | None) -> None:
        if chosen and chosen != visit.scope:
            ui.navigate.to(link(visit.request.url.path, **(visit.query | {"namespace": chosen.strip(), "page": ""})))

    options = {ALL: "All namespaces"} if visit.identity.all_namespaces or visit.everywhere else {}
    options[visit.namespace] = visit.namespace
    with visit.topbar:
        picker = ui.select(
            options, label="Namespace", value=visit.scope, new_value_mode="add-unique", key_generator=str
        )
    picker.on_value_change(lambda event: go(event.value)).classes("namespace")
    visit.spawn(offer())


def search_box(words: str, value: str, on_change: Callable[[str], object]) -> None:
    box = ui.input(placeholder=words, value=value, on_change=lambda event: on_change(event.value or ""))
    box.classes("wide").props("type=search debounce=150").props["aria-label"] = words
    with box.add_slot("prepend"):
        ui.icon("search", size="18px")


async def confirm(question: str, consequence: str, verb: str) -> bool:
    with ui.context.client.content, ui.dialog().props(f'aria-label="{verb}"') as dialog:
        buttons = h.div(".toolbar.end")[action("Cancel", "answer"), action(verb, "answer", "yes", style="danger")]
        Region(h.div(".panel.dialog")[h.h2[question], h.p[consequence], buttons]).on_action("answer", dialog.submit)
    answer = await dialog
    if not dialog.is_deleted:  # As it is if the user left the page without answering.
        dialog.delete()
    return bool(answer)


def _way_out(visit: Visit) -> str:
    """The namespace that the session remembers may itself be gone."""
    return link("/jobs", namespace=None if hasattr(visit, "identity") else "default")


def _remember_namespace(visit: Visit) -> None:
    if "namespace" in visit.query:
        visit.session.namespace, visit.session.everywhere = visit.namespace, visit.everywhere


def _sidebar(visit: Visit) -> h.Node:
    section = "/" + visit.request.url.path.split("/")[1]
    links = [
        h.a(href=path, data_key=key, title=f"g, then {key}", aria_current=path == section and "page")[icon(sign), words]
        for path, words, sign, key in _NAVIGATION
    ]
    return [
        h.a(".skip", href="#content")["Skip to the content"],
        h.a(href="/")[LOGO],
        h.a(".button.primary", href="/new", data_key="n", title="g, then n")[icon("add"), "New job"],
        h.nav(aria_label="Pages")[links],
        h.div(".account")[
            h.div(".user", title=visit.session.user)[icon("person"), h.span[visit.session.user.rpartition(":")[2]]],
            h.button(type="button", onclick="switchTheme()")[icon("contrast"), "Light or dark"],
            h.form(method="post", action="/sign-out")[h.button[icon("logout"), "Sign out"]],
        ],
    ]


def _notices(visit: Visit) -> None:
    region = Region().props("role=status")

    def draw() -> None:
        errors = {str(error): error for error in visit.problems.values()}.values()
        since, stale = visit.session.silent_since, None
        if since is not None or any(isinstance(error, Unreachable) for error in errors):
            ago = "" if since is None else f" for {time.time() - since:.0f} s"
            stale = h.div(".notice.warn")[
                h.strong["This page may be stale. "], f"The cluster has not answered{ago}. The console keeps trying."
            ]
        region.show([stale, [problem(error) for error in errors if not isinstance(error, Unreachable)]])

    visit.on_problems = draw
    visit.every(2, draw)

"""The controls of forms. What the browser sends is checked against what the control offered."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import htpy as h
from nicegui import ui

from drover.console import frame
from drover.console.region import Region
from drover.console.visit import Visit
from drover.version import VERSION

Kind = Literal["text", "password", "lines", "select", "radio", "check", "note"]
Options = Mapping[str, str] | Sequence[str]

MOST_CHARACTERS = 500_000
_STYLESHEET = h.link(rel="stylesheet", href=f"/static/forms.css?{VERSION}")


class Field(ui.element, component="static/field.js"):
    """A `text` offers its options and takes anything; a `note` is only a place for an error. `span` is of 6 columns."""

    def __init__(
        self, label: str, value: Any = "", *, kind: Kind = "text", options: Options = (), span: int = 6, **look: object
    ) -> None:
        super().__init__()
        self.value, self._kind = value, kind
        self._options = dict(options) if isinstance(options, Mapping) else {each: each for each in options}
        if kind in ("select", "radio"):
            self._options.setdefault(value, value)
        self._edited: Callable[[Any], object] = lambda value: None
        self.props.update(look, kind=kind, label=label, start=value, options=list(self._options.items()))
        self.style(f"--span: {span}").on("edit", lambda event: self._edit(event.args))

    def on_edit(self, handler: Callable[[Any], object]) -> Self:
        self._edited = handler
        return self

    def say(self, error: str) -> None:
        if error != self.props.get("error", ""):
            self.props["error"] = error

    def _edit(self, sent: object) -> None:
        value = sent is True if self._kind == "check" else str(sent).encode(errors="replace").decode()[:MOST_CHARACTERS]
        if self._kind not in ("select", "radio") or value in self._options:
            self.value = value
            self._edited(value)


def use_forms() -> None:
    ui.add_head_html(str(_STYLESHEET))


def box(classes: str, tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def button(words: str, on_click: Callable[[], object], *, style: str = "", name: str = "") -> ui.element:
    """`name` is for screen readers, where the words are only a sign."""
    made = box(f"button {style}", "button").on("click", lambda: on_click(), args=[])
    made.props.update({"type": "button"} | ({"aria-label": name, "title": name} if name else {}))
    with made:
        ui.label(words)
    return made


def search_in_address(visit: Visit, label: str, then: Callable[[], object]) -> None:
    """A search box whose text is `q` in the address."""

    def search(text: str) -> None:
        visit.set_query(q=text.strip(), page="")
        then()

    frame.search_box(label, visit.query.get("q", ""), search)


@contextlib.contextmanager
def dialog(title: str, verb: str, act: Callable[[], Any], *, wide: bool = False) -> Iterator[None]:
    """The block makes its fields. It closes once `act`, a coroutine function, returns True."""

    async def try_it() -> None:
        go.props["disabled"] = True
        try:
            if await act():
                shown.close()
        finally:
            go.props["disabled"] = False

    with ui.context.client.content, ui.dialog(value=True) as shown, box("panel dialog" + " wide" * wide):
        shown.props["aria-label"] = title
        shown.on("hide", shown.delete)
        Region(h.h2[title])
        with box("fields"):
            yield
        with box("toolbar end"):
            button("Cancel", shown.close)
            go = button(verb, try_it, style="primary")

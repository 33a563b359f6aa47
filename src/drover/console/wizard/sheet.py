"""Ties the controls on the page to the fields of the form."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import htpy as h
from nicegui import ui

from drover.console.access import Access
from drover.console.fields import Field, box, button
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.wizard.checks import Problems
from drover.console.wizard.choices import Choices, read_choices
from drover.console.wizard.form import Form, Pair
from drover.console.wizard.uploads import Shelf

T = TypeVar("T")
Redraw = Callable[[], None]


class Sheet:
    def __init__(self, visit: Visit, form: Form) -> None:
        self.visit, self.form, self.choices, self.shelf = visit, form, Choices(), Shelf()
        self.on_change: Callable[[], object] = lambda: None
        self._fields: list[tuple[str, Field]] = []
        ui.context.client.on_delete(self.shelf.clear)

    @property
    def client(self) -> Access:
        return self.visit.session.access.within(self.form.namespace)

    async def read_choices(self) -> None:
        self.choices = choices = await read_choices(self.client, self.visit.settings.images)
        linked = [each.name for each in choices.queues]
        if not self.form.queue and linked and choices.usual_queue not in linked:
            self.form.queue = linked[0]

    def field(
        self,
        label: str,
        owner: object,
        name: str,
        *,
        at: str | None = None,
        read: Callable[[Any], object] = lambda value: value,
        then: Callable[[], object] = lambda: None,
        **look: Any,
    ) -> Field:
        """A control for `owner.name`. It shows the problems whose path is `at`, which by default is the name."""

        def edit(value: object) -> object:
            setattr(owner, name, read(value))
            work = then()
            self.on_change()
            return work

        made = Field(label, look.pop("value", getattr(owner, name)), **look).on_edit(edit)
        self._fields.append((name if at is None else at, made))
        return made

    def note(self, at: str) -> None:
        self._fields.append((at, Field("", kind="note")))

    def show(self, problems: Problems) -> None:
        self._fields = [(at, field) for at, field in self._fields if not field.is_deleted]
        for at, field in self._fields:
            field.say(problems.get(at, ""))

    def part(self, draw: Callable[[Redraw], object], classes: str = "fields") -> Redraw:
        """Controls that come and go together. Those around them stay, and so does the focus."""
        container = box(classes)

        def redraw() -> None:
            with container.clear():
                draw(redraw)

        redraw()
        return redraw

    def rows(self, items: list[T], at: str, word: str, new: Callable[[], T], draw: Callable[[T, str], object]) -> None:
        """A row of controls for each item, which `draw` makes from the item and the row's name."""

        def draw_rows(_: Redraw) -> None:
            for index, item in enumerate(items):
                with box("entry"):
                    draw(item, name := f"{word.capitalize()} {index + 1}")
                    button("✕", partial(change, partial(items.pop, index)), name=f"Remove {name.lower()}")
                    self.note(f"{at}.{index}")

        def change(edit: Callable[[], object]) -> None:
            edit()
            redraw()
            self.on_change()

        with box("rows"):
            redraw = self.part(draw_rows, "rows entry")
            self.note(at)
            button(f"+ Add {word}", lambda: change(lambda: items.append(new())), style="small")

    def pairs(self, items: list[Pair], at: str, word: str) -> None:
        def draw(pair: Pair, row: str) -> None:
            self.field(f"{row} name", pair, "name", at="-", quiet=True, example="Name")
            self.field(f"{row} value", pair, "value", at="-", quiet=True, example="Value", kind="lines", rows=1)

        self.rows(items, at, word, Pair, draw)


@contextlib.contextmanager
def section(title: str, about: str = "") -> Iterator[None]:
    with box("panel", "section") as panel:
        panel.props["aria-label"] = title
        Region(h.div[h.h2[title], about and h.p(".muted")[about]])
        with box("fields"):
            yield

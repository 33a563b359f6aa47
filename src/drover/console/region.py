"""A part of a page that is one element, however much it shows."""

from collections.abc import Callable
from typing import Self

import htpy as h
from nicegui import ui


class Region(ui.element, component="static/region.js"):
    """The browser changes only what differs, so focus, selection and scrolling outlast an update."""

    def __init__(self, content: h.Node = None) -> None:
        super().__init__()
        self.classes("region")
        self.show(content)

    def show(self, content: h.Node) -> None:
        if (html := str(h.fragment[content])) != self.props.get("html"):
            self.props["html"] = html
            self.update()

    def on_action(self, name: str, handler: Callable[[str], object]) -> Self:
        """For the buttons of `markup.action`. The value comes from the browser, so it may be any text."""
        return self.on(f"act{name}", lambda event: handler(str(event.args)))

"""The map of cards. It is one element, which is sent only the nodes that change."""

from collections.abc import Sequence
from typing import Any

import htpy as h
from nicegui import ui

from drover.console.frame import page, search_box
from drover.console.markup import empty, facts, job_path, link, meter, panel, state, table
from drover.console.node_views import busy
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.watches import Node, Nodes, follow_nodes
from drover.sdk.nodes import CardInfo, Holder
from drover.sdk.words import drain_state, memory, portion, span

_COLOURINGS = {"holder": "Holder", "use": "Use", "health": "Health"}
_KEY = (
    ("free", "0", "Free"),
    ("held", "0", "Held whole"),
    ("held part", "0", "Shared: a band for each share"),
    ("held resting", "0", "Held, but idle"),
    ("free Degraded", "▲", "Degraded"),
    ("free Faulty", "✕", "Faulty or cordoned"),
)


class _Map(ui.element, component="../static/map.js"):
    def __init__(self) -> None:
        super().__init__()
        self._sent: dict[str, Node] = {}

    def take(self, nodes: dict[str, Node]) -> None:
        changed = {name: _packed(node) for name, node in nodes.items() if self._sent.get(name) is not node}
        gone = dict.fromkeys(self._sent.keys() - nodes.keys())
        self._sent = nodes
        if changed or gone:
            self.run_method("take", changed | gone)


@page("/cards", "Card map")
async def cards_page(visit: Visit) -> None:
    nodes: Nodes | None = None
    query = visit.query
    options = {"q": query.get("q", ""), "by": query["by"] if query.get("by") in _COLOURINGS else "holder"}

    def choose(**changes: object) -> None:
        visit.set_query(**changes)
        chart.props["view"] = {"by": "holder"} | visit.query
        chart.update()
        describe()

    def describe() -> None:
        if nodes:
            side.show([_totals(nodes), _chosen(nodes, visit.query), _legend(visit.query.get("by", "holder"))])

    def take(value: Nodes | None) -> None:
        nonlocal nodes
        nodes = value
        chart.take(value.by_name if value else {})
        none = empty("No node has cards", "They appear once a node's agent has found them.", sign="memory")
        blank.show(h.div(".panel")[none] if value and not value.by_name else None)
        describe()

    with ui.element("div").classes("toolbar"):
        search_box("Node, model or job", options["q"], lambda q: choose(q=q))
        ui.select(_COLOURINGS, label="Colour by", value=options["by"], on_change=lambda event: choose(by=event.value))
    with ui.element("div").classes("map-page"):
        with ui.element("div"):
            chart, blank = _Map(), Region()
        side = Region().props("aria-live=polite")
    chart.props["view"] = query | options
    chart.on("choose", lambda event: choose(**{name: event.args.get(name) for name in ("node", "card", "job")}))
    await follow_nodes(visit, take)


def _packed(node: Node) -> list[Any]:
    """As map.js reads it."""
    info = node.info
    cards = [
        [
            card.index,
            None if card.unmeasured else card.use.compute_percent,
            "" if card.health == "Healthy" else card.health,
            [[_name(each), round(each.memory_mib / max(card.memory_mib, 1), 3) or 1] for each in card.holders],
            node.links.get(card.index, ()),
            card.idle_since is not None,
        ]
        for card in info.cards
    ]
    models = ", ".join(dict.fromkeys(card.model for card in info.cards))
    unusual = (drain_state(info) or "") if info.state == "Ready" else info.state
    return [node.rack, unusual, models, info.free, cards]


def _name(holder: Holder) -> str:
    return f"{holder.namespace}/{holder.job or holder.pod}" if holder.namespace else ""


def _totals(nodes: Nodes) -> h.Node:
    cards = [card for node in nodes.by_name.values() for card in node.info.cards]
    counts = (
        ("Nodes", len(nodes.by_name)),
        ("Cards", len(cards)),
        ("Free", sum(node.info.free for node in nodes.by_name.values())),
        ("Held", sum(bool(card.holders) for card in cards)),
        ("Held, but idle", sum(card.idle_since is not None for card in cards)),
        ("Faulty", sum(card.health == "Faulty" for card in cards)),
    )
    return h.div(".panel.totals", aria_live="off")[facts((words, f"{count:,}") for words, count in counts)]


def _chosen(nodes: Nodes, query: dict[str, str]) -> h.Node:
    node = nodes.by_name.get(query.get("node", ""))
    card = next((each for at, each in enumerate(node.info.cards if node else ()) if str(at) == query.get("card")), None)
    if node and card:
        return _card(node, card)
    if job := query.get("job"):
        namespace, _, name = job.partition("/")
        lit = ("The cards of ", h.a(href=job_path(namespace, name))[name], " are lit. Escape shows all again.")
        return h.div(".panel")[h.p[lit]]
    return h.div(".panel")[
        h.p(".muted")["Choose a card to see who holds it, and to light the other cards of that job."]
    ]


def _card(node: Node, card: CardInfo) -> h.Node:
    used = f"{memory(card.use.memory_mib)} of {memory(card.memory_mib)}"
    about = (
        ("Model", card.model),
        ("Linked to", ", ".join(map(str, node.links.get(card.index, ())))),
        ("Use", busy(card)),
        ("Idle for", span(card.idle_since)),
        ("Memory", meter(card.use.memory_mib, card.memory_mib, used)),
        ("Fault", card.fault or card.warning),
    )
    title: h.Node = [h.a(href=link("/nodes", node=node.info.name))[node.info.name], f", card {card.index}"]
    holders = (
        table(("Holder", "Has"), map(_holder, card.holders)) if card.holders else h.p(".muted")["No one holds it."]
    )
    return panel(title, facts(about), holders, aside=state(card.health))


def _holder(holder: Holder) -> Sequence[h.Node]:
    name: h.Node = holder.pod or h.span(".muted")["(another namespace)"]
    if holder.namespace and holder.job:
        name = [h.a(href=job_path(holder.namespace, holder.job))[holder.job], h.div(".aside")[holder.replica]]
    return name, portion(holder.memory_mib, holder.compute) if holder.memory_mib else "All of it"


def _legend(by: str) -> h.Node:
    number = "its use in percent" if by == "use" else "its index"
    return h.div(".panel.key")[
        [h.div[h.span(class_=f"cell {style}", aria_hidden="true")[sign], words] for style, sign, words in _KEY],
        h.p(".aside")[f"A card shows {number}. A line joins cards on NVLink or in a ring. Arrow keys move."],
    ]

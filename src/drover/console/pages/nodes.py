"""Nodes, the faults of their cards, and the jobs that those touch."""

from collections import Counter
from collections.abc import Sequence

import htpy as h
from nicegui import ui

from drover.console.feeds import polled
from drover.console.fields import Field, dialog, search_in_address, use_forms
from drover.console.frame import confirm, page
from drover.console.markup import action, empty, job_path, link, meter, panel, state, table
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.watches import Nodes, follow_nodes
from drover.errors import DroverError
from drover.objects.resources import NODES
from drover.sdk import CardInfo, FaultInfo, NodeInfo
from drover.sdk.health import LONGEST_REASON
from drover.sdk.namespaces import may_change
from drover.sdk.words import memory, portion, span

_MOST_SHOWN = 50
_SHOW = {"": "All nodes", "troubled": "With a fault", "free": "With free cards"}
_FAULTS = {"": "Standing", "all": "Also ended"}
_POLL_SECONDS = 3.0


@page("/nodes", "Nodes")
async def nodes(visit: Visit) -> None:
    use_forms()
    shown, client = _Nodes(visit, is_admin=await may_change(visit.client.kube, NODES)), visit.client
    await follow_nodes(visit, shown.take_nodes)
    await visit.follow("faults", polled(lambda: client.faults(ended=True), _POLL_SECONDS), shown.take_faults)


class _Nodes:
    def __init__(self, visit: Visit, *, is_admin: bool) -> None:
        self._visit, self._is_admin = visit, is_admin
        self._nodes: Sequence[NodeInfo] = ()
        self._faults: Sequence[FaultInfo] = ()
        with ui.element("div").classes("toolbar"):
            search_in_address(visit, "Search by node or model", self._draw)
            self._filter("Show", "show", _SHOW)
            self._filter("Faults", "faults", _FAULTS)
        self._region = Region().on_action("cordon", self._cordon).on_action("uncordon", self._uncordon)

    def take_nodes(self, nodes: Nodes | None) -> None:
        self._nodes = [node.info for _, node in sorted(nodes.by_name.items())] if nodes else ()
        self._draw()

    def take_faults(self, faults: Sequence[FaultInfo] | None) -> None:
        self._faults = faults or ()
        self._draw()

    def _filter(self, label: str, name: str, options: dict[str, str]) -> None:
        def choose(value: str) -> None:
            self._visit.set_query(**{name: value})
            self._draw()

        chosen = self._visit.query.get(name, "")
        ui.select(options, label=label, value=chosen if chosen in options else "", on_change=lambda e: choose(e.value))

    def _draw(self) -> None:
        query = self._visit.query
        found = {node.name: node for node in self._nodes if _passes(node, query.get("q", ""), query.get("show", ""))}
        faults = [each for each in self._faults if each.node in found and (not each.ended or query.get("faults"))]
        chosen = next((node for node in self._nodes if node.name == query.get("node")), None)
        self._region.show(
            [
                chosen is not None and _cards(chosen, is_admin=self._is_admin),
                bool(found) and _faults(faults, found),
                _list(list(found.values()), query, are_any=bool(self._nodes)),
            ]
        )

    def _cordon(self, card: str) -> None:
        async def cordon() -> bool:
            try:
                await self._visit.client.cordon_card(node, card, reason=reason.value)
            except DroverError as error:
                reason.say(str(error))
                return False
            return True

        node = self._visit.query.get("node", "")
        with dialog(f"Cordon card {card} of {node}", "Cordon", cordon):
            hint = f"Every user sees it. Up to {LONGEST_REASON} characters. Pods that have the card stay."
            reason = Field("Reason", hint=hint)

    async def _uncordon(self, card: str) -> None:
        node, consequence = self._visit.query.get("node", ""), "Faults that the driver still shows come back."
        if await confirm(f"Put card {card} of {node} back in service?", consequence, "Uncordon"):
            with self._visit.attempt(f"Card {card} of {node} is uncordoned."):
                await self._visit.client.uncordon_card(node, card)


def _passes(node: NodeInfo, search: str, show: str) -> bool:
    is_troubled = node.state not in ("Ready", None) or any(card.health != "Healthy" for card in node.cards)
    is_named = any(search.lower() in name for name in (node.name, *(card.model for card in node.cards)))
    return is_named and {"troubled": is_troubled, "free": node.free > 0}.get(show, True)


def _list(nodes: Sequence[NodeInfo], query: dict[str, str], *, are_any: bool) -> h.Node:
    if not nodes:
        advice = ("No node matches", "Clear the filters.") if are_any else ("No nodes", "None has reported its cards.")
        return panel("Nodes", empty(*advice, sign="dns"))
    rows = [
        (
            h.a(href=link("/nodes", **query | {"node": node.name}))[node.name],
            state(node.state) if node.state else h.span(".muted", title="You may not read nodes.")["Not shown"],
            ", ".join(f"{count} {model}" for model, count in Counter(card.model for card in node.cards).items()),
            bool(node.cards)
            and meter(held := sum(bool(each.holders) for each in node.cards), len(node.cards), str(held)),
            node.free,
            h.div(".chips")[
                [h.span[state(word), f" {n}"] for word, n in Counter(c.health for c in node.cards).items()]
            ],
            _jobs(node.cards),
        )
        for node in nodes[:_MOST_SHOWN]
    ]
    headings = ("Node", "State", "Cards", "Held", "Free", "Health", "Holders")
    return panel("Nodes", table(headings, rows), aside=_count(len(nodes)))


def _faults(faults: Sequence[FaultInfo], nodes: dict[str, NodeInfo]) -> h.Node:
    if not faults:
        return panel("Faults", h.p(".muted")["No card has a fault."])
    # The slices of one chip have its faults, each.
    apart = {(each.node, each.card, each.code, each.since): each for each in faults}.values()
    rows = [
        (
            h.a(href=link("/nodes", node=fault.node))[fault.node],
            fault.card,
            h.code[fault.code],
            h.strong[str(fault.level)],
            h.span(".nowrap")[span(fault.since), fault.ended is not None and f", ended {span(fault.ended)} ago"],
            h.span(".wraps")[fault.message],
            not fault.ended and _jobs([card for card in nodes[fault.node].cards if card.index == fault.card]),
        )
        for fault in sorted(apart, key=lambda each: (each.ended is not None, -each.level.gravity))[:_MOST_SHOWN]
    ]
    headings = ("Node", "Card", "Code", "Level", "Age", "Message", "Holders")
    return panel("Faults", table(headings, rows), aside=_count(len(apart)))


def _cards(node: NodeInfo, *, is_admin: bool) -> h.Node:
    rows = [
        (
            card.index,
            card.model,
            state(card.health),
            meter(card.use.compute_percent, 100, f"{card.use.compute_percent}%"),
            meter(card.use.memory_mib, card.memory_mib, f"{memory(card.use.memory_mib)} of {memory(card.memory_mib)}"),
            _jobs([card], with_shares=True),
            h.span(".wraps")[card.fault or card.warning],
            is_admin and _order(card),
        )
        for card in node.cards
    ]
    headings = ("Card", "Model", "Health", "Compute", "Memory", "Holders", "Fault", h.span(".unseen")["Orders"])
    body = table(headings, rows) if rows else h.p(".muted")["It has no cards."]
    return panel(f"Cards of {node.name}", body, aside=h.a(href="/nodes")["Close"])


def _order(card: CardInfo) -> h.Element:
    verb = "uncordon" if card.fault is not None else "cordon"
    return action([verb.title(), h.span(".unseen")[f" card {card.index}"]], verb, str(card.index), style="small")


def _jobs(cards: Sequence[CardInfo], *, with_shares: bool = False) -> h.Node:
    shown: dict[tuple[str | None, str | None, str], h.Node] = {}
    for holder in (holder for card in cards for holder in card.holders):
        share = f" ({portion(holder.memory_mib, holder.compute)})" if with_shares and holder.memory_mib else ""
        name: h.Node = holder.pod or h.span(".muted")["another namespace"]
        if holder.job and holder.namespace:
            name = h.a(href=job_path(holder.namespace, holder.job))[holder.job]
        shown[holder.namespace, holder.job or holder.pod, share] = h.span[name, share]
    return [[", " * bool(index), each] for index, each in enumerate(shown.values())]


def _count(found: int) -> h.Node:
    return h.span(".muted")[f"{_MOST_SHOWN} of {found:,}: search for others" if found > _MOST_SHOWN else found]

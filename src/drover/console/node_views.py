"""Nodes, cards and faults as the page of nodes shows them, in the words of `drover node` and `drover top`."""

from collections import Counter
from collections.abc import Sequence

import htpy as h

from drover.console.markup import action, empty, job_path, link, meter, panel, state, table
from drover.console.watches import Node
from drover.sdk import CardInfo, NodeInfo
from drover.sdk.words import drain_state, drain_words, memory, portion, span

_MOST_SHOWN = 50


def node_list(nodes: Sequence[NodeInfo], query: dict[str, str], *, are_any: bool) -> h.Node:
    if not nodes:
        advice = ("No node matches", "Clear the filters.") if are_any else ("No nodes", "None has reported its cards.")
        return panel("Nodes", empty(*advice, sign="dns"))
    rows = [
        (
            h.a(href=link("/nodes", **query | {"node": node.name}))[node.name],
            [
                state(node.state) if node.state else h.span(".muted", title="You may not read nodes.")["Not shown"],
                (word := drain_state(node)) and [" ", state(word)],
                node.quarantined and [" ", state("Quarantined")],
            ],
            ", ".join(
                f"{count} \N{MULTIPLICATION SIGN} {model}"
                for model, count in Counter(card.model for card in node.cards).items()
            ),
            bool(node.cards)
            and meter(held := sum(bool(each.holders) for each in node.cards), len(node.cards), str(held)),
            node.free,
            _health(node.cards),
            _jobs(node.cards),
        )
        for node in nodes[:_MOST_SHOWN]
    ]
    headings = ("Node", "State", "Cards", "Held", "Free", "Health", "Holders")
    return panel("Nodes", table(headings, rows), aside=_count(len(nodes)))


def drain_list(nodes: Sequence[NodeInfo]) -> h.Node:
    rows = [
        (node.name, state(drain_state(node) or ""), h.span(".wraps")[drain_words(node.drain)], _jobs(node.cards))
        for node in nodes
        if node.drain
    ]
    headings = ("Node", "State", "Drain", "Still there")
    return bool(rows) and panel("Maintenance", table(headings, rows[:_MOST_SHOWN]), aside=_count(len(rows)))


def quarantine_list(nodes: Sequence[NodeInfo], *, is_admin: bool) -> h.Node:
    rows = [
        (
            node.name,
            span(node.quarantine.since) if node.quarantine else "",
            [h.div(".wraps")[f"{span(each.at)} ago, {each}"] for each in node.quarantine.evidence]
            if node.quarantine
            else "None: it was tainted by hand.",
            is_admin and action(["Release", h.span(".unseen")[f" {node.name}"]], "release", node.name, style="small"),
        )
        for node in nodes
        if node.quarantined
    ]
    headings = ("Node", "For", "Evidence", h.span(".unseen")["Orders"])
    return bool(rows) and panel("Quarantined", table(headings, rows[:_MOST_SHOWN]), aside=_count(len(rows)))


def fault_list(nodes: Sequence[Node], *, ended: bool) -> h.Node:
    # The slices of one chip have its faults, each.
    found = {
        (node.info.name, card.index, fault.code, fault.since): (node.info, card.index, fault)
        for node in nodes
        for fault in node.faults
        for card in node.info.cards
        if card.id == fault.card and (ended or fault.ended is None)
    }.values()
    if not found:
        return panel("Faults", h.p(".muted")["No card has a fault."])
    gravest_first = sorted(found, key=lambda each: (each[2].ended is not None, -each[2].level.gravity))
    rows = [
        (
            h.a(href=link("/nodes", node=node.name))[node.name],
            index,
            h.code[fault.code],
            h.strong[str(fault.level)],
            h.span(".nowrap")[span(fault.since), fault.ended is not None and f", ended {span(fault.ended)} ago"],
            h.span(".wraps")[fault.message],
            fault.ended is None and _jobs([card for card in node.cards if card.index == index]),
        )
        for node, index, fault in gravest_first[:_MOST_SHOWN]
    ]
    headings = ("Node", "Card", "Code", "Level", "Age", "Message", "Holders")
    return panel("Faults", table(headings, rows), aside=_count(len(found)))


def busy(card: CardInfo) -> h.Node:
    percent = card.use.compute_percent
    return h.span(".muted")["Not measured"] if card.unmeasured else meter(percent, 100, f"{percent}%")


def card_list(node: NodeInfo, *, is_admin: bool) -> h.Node:
    rows = [
        (
            card.index,
            card.model,
            state(card.health),
            busy(card),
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


def _health(cards: Sequence[CardInfo]) -> h.Node:
    ill = Counter(card.health for card in cards if card.health != "Healthy")
    return h.div(".chips")[
        [h.span[state(word), f" {count} of {len(cards)}"] for word, count in ill.items()] or state("Healthy")
    ]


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

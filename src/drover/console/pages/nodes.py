"""Nodes, the faults of their cards, and the jobs that those touch."""

from collections.abc import Sequence

from nicegui import ui

from drover.console.fields import Field, dialog, search_in_address, use_forms
from drover.console.frame import confirm, page
from drover.console.node_views import card_list, drain_list, fault_list, node_list, quarantine_list
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.watches import Node, Nodes, follow_nodes
from drover.errors import DroverError
from drover.objects.remarks import LONGEST_REASON
from drover.objects.resources import NODES
from drover.sdk import NodeInfo
from drover.sdk.namespaces import may_change

_SHOW = {"": "All nodes", "troubled": "With a fault", "free": "With free cards"}
_FAULTS = {"": "Standing", "all": "Also ended"}
_TICK_SECONDS = 5.0  # For the ages.


@page("/nodes", "Nodes")
async def nodes(visit: Visit) -> None:
    use_forms()
    shown = _Nodes(visit, is_admin=await may_change(visit.client.kube, NODES))
    await follow_nodes(visit, shown.take)
    visit.every(_TICK_SECONDS, shown.draw)


class _Nodes:
    def __init__(self, visit: Visit, *, is_admin: bool) -> None:
        self._visit, self._is_admin = visit, is_admin
        self._nodes: Sequence[Node] = ()
        with ui.element("div").classes("toolbar"):
            search_in_address(visit, "Search by node or model", self.draw)
            self._filter("Show", "show", _SHOW)
            self._filter("Faults", "faults", _FAULTS)
        self._region = Region().on_action("cordon", self._cordon).on_action("uncordon", self._uncordon)
        self._region.on_action("release", self._release)

    def take(self, nodes: Nodes | None) -> None:
        self._nodes = [nodes.by_name[name] for name in sorted(nodes.by_name)] if nodes else []
        self.draw()

    def _filter(self, label: str, name: str, options: dict[str, str]) -> None:
        def choose(value: str) -> None:
            self._visit.set_query(**{name: value})
            self.draw()

        chosen = self._visit.query.get(name, "")
        ui.select(options, label=label, value=chosen if chosen in options else "", on_change=lambda e: choose(e.value))

    def draw(self) -> None:
        query = self._visit.query
        found = [node for node in self._nodes if _passes(node.info, query.get("q", ""), query.get("show", ""))]
        chosen = next((node.info for node in self._nodes if node.info.name == query.get("node")), None)
        self._region.show(
            [
                chosen is not None and card_list(chosen, is_admin=self._is_admin),
                quarantine_list([node.info for node in found], is_admin=self._is_admin),
                drain_list([node.info for node in found]),
                bool(found) and fault_list(found, ended=query.get("faults") == "all"),
                node_list([node.info for node in found], query, are_any=bool(self._nodes)),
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

    async def _release(self, node: str) -> None:
        if await confirm(f"Put {node} back in service?", "The failures so far no longer count against it.", "Release"):
            with self._visit.attempt(f"{node} is released."):
                await self._visit.client.release(node)


def _passes(node: NodeInfo, search: str, show: str) -> bool:
    is_out = node.state not in ("Ready", None) or node.quarantined
    is_troubled = is_out or any(card.health != "Healthy" for card in node.cards)
    is_named = any(search.lower() in name for name in (node.name, *(card.model for card in node.cards)))
    return is_named and {"troubled": is_troubled, "free": node.free > 0}.get(show, True)

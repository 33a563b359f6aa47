"""Every node's accounts as columns, so that one question is put to all nodes at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drover.engine.census import Census
from drover.engine.confines import Confines
from drover.engine.eligibility import Column, Domains, Eligibility, Mask, NodeIndex
from drover.engine.host import Holders, Host, Shares
from drover.engine.network import Network
from drover.engine.stock import Stock
from drover.engine.verdicts import Verdicts
from drover.model.cards import Card
from drover.model.nodes import CPU, Node, Rules
from drover.model.pods import Pod
from drover.model.topology import Topology

Rows = int | slice | NDArray[np.intp]
"""One row, all, or some. Formulas over columns are written once and serve all three."""

_FIRST_SIZE = 16
_MOST_RULES_CACHED = 512
_LONGEST_LOG = 1 << 16


class NodeTable:
    """A row for each Host. The hosts keep the truth in exact integers, and the columns mirror it."""

    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.rows: list[Host] = []
        self.census = Census(self.rows)
        self.stock = Stock(self.rows, _FIRST_SIZE)
        self.verdicts = Verdicts(self.stock)
        self.confines: Confines | None = None
        self.present: Mask = np.zeros(_FIRST_SIZE, np.bool_)
        self.capacity: dict[str, Column] = {CPU: np.zeros(_FIRST_SIZE)}  # Only resources that some node had.
        self.free: dict[str, Column] = {CPU: np.zeros(_FIRST_SIZE)}
        self.cards: Column = np.zeros(_FIRST_SIZE)  # Of every vendor together.
        self.idle_cards: Column = np.zeros(_FIRST_SIZE)
        self.log: list[int] = []
        """The rows that changed, in order. It becomes a new list when what was derived must be derived anew."""
        self._vacant: list[int] = []
        self._index = NodeIndex()
        self.network = Network(self._index, self.rows)
        self._eligibility: dict[Rules, Eligibility] = {}
        self._domains: dict[str, Domains] = {}

    def eligibility(self, rules: Rules) -> Eligibility:
        known = self._eligibility.get(rules)
        if known is None:
            if len(self._eligibility) >= _MOST_RULES_CACHED:
                del self._eligibility[next(iter(self._eligibility))]
            known = self._eligibility[rules] = self._index.judge(rules, self.present)
        return known

    def domains(self, key: str) -> Domains:
        if key not in self._domains:
            if len(self._domains) >= _MOST_RULES_CACHED:
                del self._domains[next(iter(self._domains))]
            self._domains[key] = self._index.domains(key, len(self.present))
        return self._domains[key]

    @contextmanager
    def confined(self, confines: Confines | None) -> Iterator[None]:
        """Meanwhile every answer is for one gang, and only its pods may come and go."""
        before, self.confines = self.confines, confines
        try:
            yield
        finally:
            self.confines = before

    def set_node(self, name: str, node: Node | None) -> None:
        host = self._host(name)
        if host.node is not None:
            self._index.remove(host.node, host.row)
        host.node = node
        self.present[host.row] = node is not None
        if node is not None:
            self._index.add(node, host.row)
            for resource in node.allocatable.keys() - self.capacity.keys():
                self.capacity[resource] = np.zeros(len(self.present))
                self.free[resource] = np.zeros(len(self.present))
        self._forget()
        self._mirror_all(host)

    def set_cards(
        self, name: str, cards: Sequence[Card], holders: Holders, shares: Shares, topologies: Sequence[Topology]
    ) -> None:
        host = self._host(name)
        host.set_cards(cards, holders, shares, topologies)
        self.stock.set_cards(host)
        self._mirror_all(host)

    def add_pod(self, pod: Pod) -> None:
        host = self._host(pod.node)
        host.add(pod)
        if self.census.selectors:
            self.census.count(pod, host.row, 1)
        if self.confines and pod.shape.demands:
            self.confines.members[host.row] += 1
        self._mirror(host, pod.shape.requests)

    def remove_pod(self, pod: Pod) -> None:
        host = self.hosts[pod.node]
        host.remove(pod.uid)
        if self.census.selectors:
            self.census.count(pod, host.row, -1)
        if self.confines and pod.shape.demands:
            self.confines.members[host.row] -= 1
        self._mirror(host, pod.shape.requests)

    def _host(self, name: str) -> Host:
        if name in self.hosts:
            return self.hosts[name]
        if self._vacant:
            host = Host(name, self._vacant.pop())
            self.rows[host.row] = host
        else:
            host = Host(name, len(self.rows))
            self.rows.append(host)
        if host.row == len(self.present):
            self._grow()
        self.hosts[name] = host
        return host

    def _grow(self) -> None:
        def longer(column: NDArray[Any]) -> NDArray[Any]:
            return np.pad(column, (0, max(_FIRST_SIZE, len(column) // 8)))

        self.present, self.cards, self.idle_cards = map(longer, (self.present, self.cards, self.idle_cards))
        self.capacity = {resource: longer(column) for resource, column in self.capacity.items()}
        self.free = {resource: longer(column) for resource, column in self.free.items()}
        self.stock.resize(len(self.present))
        self._forget()

    def _forget(self) -> None:
        self._eligibility.clear()
        self._domains.clear()
        self.network.forget()
        self.log = []

    def _mirror_all(self, host: Host) -> None:
        for resource, column in self.capacity.items():
            column[host.row] = host.capacity(resource)
        self.cards[host.row] = sum(map(host.capacity, host.node.card_resources)) if host.node else 0
        self._mirror(host, self.free.items())

    def _mirror(self, host: Host, touched: Iterable[tuple[str, object]]) -> None:
        """Cards in any case: the agent may say that a pod holds some which it never asked for."""
        card_resources = host.node.card_resources if host.node else ()
        for resource, _ in touched:
            if resource in self.free and resource not in card_resources:
                self.free[resource][host.row] = host.free(resource)
        idle_cards = 0
        for resource in card_resources:
            self.free[resource][host.row] = free = host.free(resource)
            idle_cards += free
        self.idle_cards[host.row] = idle_cards
        self.stock.stale.add(host.row)

        if len(self.log) >= _LONGEST_LOG:
            self.log = []
        self.log.append(host.row)
        if host.node is None and not host.pods and not host.cards:
            del self.hosts[host.name]
            self._vacant.append(host.row)

"""The tiers of the network, and which domain of each tier every node is in."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from drover.engine.eligibility import Domains, Mask, NodeIndex
from drover.engine.host import Host
from drover.model.network import HyperNode, Nearness
from drover.model.nodes import NODE_NAME, Requirement, Rules, Toleration

_MOST_LADDERS_CACHED = 64


@dataclass(frozen=True, slots=True)
class Tier:
    number: int | None  # None for a label that only some gang names.
    names: frozenset[str]
    domains: Domains
    title: str  # One of its domains, in a sentence.

    def holds(self, other: "Tier") -> bool:
        """Whether each of the other's domains lies within one of its own."""
        inside = other.domains > 0
        around = np.zeros(other.domains.max() + 1, np.intp)
        around[other.domains[inside]] = self.domains[inside]
        return bool(self.domains[inside].all() and (around[other.domains] == self.domains)[inside].all())


class Network:
    """HyperNodes number the tiers. Where there are none, a list of node labels does."""

    def __init__(self, index: NodeIndex, hosts: Sequence[Host]) -> None:
        self._index = index
        self._hosts = hosts
        self._labels: tuple[str, ...] = ()
        self._hypernodes: dict[str, HyperNode] = {}
        self._tiers: list[Tier] | None = None
        self._ladders: dict[Nearness, list[Tier]] = {}

    def set_labels(self, labels: Sequence[str]) -> None:
        """Nearest first."""
        self._labels = tuple(labels)
        self.forget()

    def set_hypernode(self, name: str, hypernode: HyperNode | None) -> bool:
        """Returns whether that changes anything."""
        if self._hypernodes.get(name) == hypernode:
            return False
        if hypernode is None:
            del self._hypernodes[name]
        else:
            self._hypernodes[name] = hypernode
        self.forget()
        return True

    def forget(self) -> None:
        self._tiers = None
        self._ladders.clear()

    def tiers(self, present: Mask) -> list[Tier]:
        """Nearest first, and only those that have a node."""
        if self._tiers is None:
            tiers = self._hypernode_tiers(present) if self._hypernodes else self._label_tiers(present)
            self._tiers = [tier for tier in tiers if tier.domains.any()]
        return self._tiers

    def ladder(self, nearness: Nearness, present: Mask) -> list[Tier]:
        """The tiers that a gang tries in turn. Under a hard limit, the last is that limit."""
        if nearness not in self._ladders:
            if len(self._ladders) >= _MOST_LADDERS_CACHED:
                self._ladders.clear()
            self._ladders[nearness] = self._ladder(nearness, present)
        return self._ladders[nearness]

    def _ladder(self, nearness: Nearness, present: Mask) -> list[Tier]:
        tiers = self.tiers(present)
        if nearness.tier_name:
            position = next((at for at, tier in enumerate(tiers) if nearness.tier_name in tier.names), None)
            if position is not None:
                return tiers[: position + 1] if nearness.hard else tiers
            named = self._label_tier(nearness.tier_name, None, present)
            if not named.domains.any():
                return [] if nearness.hard else tiers
            nearer = [tier for tier in tiers if named.holds(tier)]
            return [*nearer, named, *(() if nearness.hard else tiers[len(nearer) :])]
        if nearness.hard and nearness.tier is not None:
            return [tier for tier in tiers if (tier.number or 0) <= nearness.tier]
        return tiers

    def _label_tiers(self, present: Mask) -> list[Tier]:
        """Rack 1 of one hall is not rack 1 of another."""
        tiers: list[Tier] = []
        for number, key in reversed(list(enumerate(self._labels, 1))):
            tier = self._label_tier(key, number, present)
            if tiers:
                _, paths = np.unique(tier.domains * (len(present) + 1) + tiers[0].domains, return_inverse=True)
                tier = replace(tier, domains=(paths + 1) * (tier.domains > 0))
            if tier.domains.any():
                tiers.insert(0, tier)
        return tiers

    def _label_tier(self, key: str, number: int | None, present: Mask) -> Tier:
        return Tier(number, frozenset([key]), self._index.domains(key, len(present)), f"domain of {key[:316]}")

    def _hypernode_tiers(self, present: Mask) -> Iterator[Tier]:
        """A member must be of a lower tier, so no loop of HyperNodes can arise."""
        rows: dict[str, list[int]] = {}
        named = {host.name: host.row for host in self._hosts if host.node}
        for number in sorted({each.tier for each in self._hypernodes.values()}):
            peers = [each for _, each in sorted(self._hypernodes.items()) if each.tier == number]
            found = {each.name: self._members(each, named, rows, present) for each in peers}
            rows |= found
            domains = np.zeros(len(present), np.intp)
            for domain, members in enumerate(found.values(), 1):
                domains[members] = domain  # A node in two belongs to the last by name.
            names = frozenset(each.tier_name for each in peers if each.tier_name)
            yield Tier(number, names, domains, f"tier-{number} HyperNode")

    def _members(self, of: HyperNode, named: dict[str, int], lower: dict[str, list[int]], present: Mask) -> list[int]:
        rows = {named[name] for name in _selected(named, of.nodes, of.node_patterns)}
        for child in _selected(lower, of.children, of.child_patterns):
            rows.update(lower[child])
        if of.node_labels:
            terms = tuple(term or (Requirement(NODE_NAME, "Exists"),) for term in of.node_labels)
            rules = Rules(affinity=terms, tolerations=(Toleration(operator="Exists"),))
            rows.update(np.flatnonzero(self._index.judge(rules, present).allowed).tolist())
        return sorted(rows)


def _selected(known: Collection[str], names: Iterable[str], patterns: Iterable[str]) -> Iterator[str]:
    yield from (name for name in names if name in known)
    for pattern in patterns:
        try:
            yield from filter(re.compile(pattern).search, known)
        except re.error:
            continue  # The scheduler's log names it.

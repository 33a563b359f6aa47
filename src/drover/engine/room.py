"""Whether pods fit, and how many. Placing a gang and explaining its wait both ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from drover.engine.confines import Confines
from drover.engine.eligibility import Column, Mask
from drover.engine.nodes import NodeTable, Rows
from drover.model.cards import cards_needed
from drover.model.pods import Shape

Need = Mapping[Shape, int]
"""How many pods of each shape."""

_BOUNDLESS = float(1 << 40)


def fits(nodes: NodeTable, shape: Shape, rows: Rows) -> Any:
    """For each of `rows`, whether it can take one such pod now, ties and confines aside."""
    fit = fits_counts(nodes, shape, rows)
    return fit & (nodes.verdicts.of(shape.demands, rows).room > 0) if nodes.stock.matters(shape.demands) else fit


def fits_counts(nodes: NodeTable, shape: Shape, rows: Rows) -> Any:
    """As the kubelet sees it, which knows nothing of single cards."""
    fit = nodes.eligibility(shape.rules).allowed[rows]
    for resource, amount in shape.requests:
        column = nodes.free.get(resource)
        fit = fit & (column is not None and column[rows] >= float(amount))
    return fit & _has_ports(nodes, shape, rows) if shape.ports else fit


def within(nodes: NodeTable, confines: Confines, shape: Shape) -> Mask:
    """The nodes that the confines leave to a pod."""
    if not shape.demands:
        return confines.for_all
    mask = confines.for_cards
    if (confines.fragments_only or shape.demands[0].distributed) and nodes.stock.matters(shape.demands):
        verdict = nodes.verdicts.of(shape.demands, slice(None))
        mask = mask & (verdict.solitary * confines.members + verdict.splits * confines.fragments_only == 0)
    if confines.fragments_only:
        for pool, count in cards_needed(demand for demand in shape.demands if not demand.shared).items():
            if pool in nodes.free:
                mask = mask & ((nodes.free[pool] < nodes.capacity[pool]) | (nodes.capacity[pool] <= count))
    return mask


@dataclass(frozen=True, slots=True)
class Shortage:
    """Some pods ask for more of a resource than all the nodes that they may use have between them."""

    resource: str
    askers: Need
    allowed: Mask


@dataclass(frozen=True, slots=True)
class Supply:
    """What the nodes offer: now, or if they were `emptied` of pods."""

    nodes: NodeTable
    emptied: bool = False

    def of(self, resource: str) -> Column:
        column = (self.nodes.capacity if self.emptied else self.nodes.free).get(resource)
        return np.zeros(len(self.nodes.present)) if column is None else column

    def room(self, shape: Shape, among: Mask | None = None) -> int:
        """How many pods of the shape fit, ties aside. `among` stands in for the nodes that its rules allow."""
        return int(self.room_by_node(shape, among).sum())

    def room_by_node(self, shape: Shape, among: Mask | None = None) -> Column:
        nodes = self.nodes
        allowed = nodes.eligibility(shape.rules).allowed if among is None else among
        each = np.full(len(allowed), 1.0 if shape.ports else np.inf)
        for resource, amount in shape.requests:
            np.minimum(each, self.of(resource) / float(amount), out=each)
        if nodes.stock.matters(shape.demands):
            np.minimum(
                each, nodes.verdicts.of(shape.demands, slice(None), emptied=self.emptied, counting=True).room, out=each
            )
        if shape.ports and not self.emptied:
            allowed = allowed & _has_ports(nodes, shape, slice(None))
        if nodes.confines and not self.emptied:
            allowed = allowed & within(nodes, nodes.confines, shape)
        return np.where(allowed, np.floor(np.minimum(each, _BOUNDLESS)), 0.0)

    def shortage(self, need: Need, among: Mask | None = None) -> Shortage | None:
        """The first resource that falls short in sum, cards before others."""
        asked = {(not shape.is_card(name), name) for shape in need for name, _ in shape.requests}
        parts = [need] if len(need) == 1 else [need, *({shape: count} for shape, count in need.items())]
        for _, resource in sorted(asked):
            for part in parts:
                askers = {shape: count for shape, count in part.items() if shape.request(resource)}
                if not askers:
                    continue
                allowed = self._allowed(askers) if among is None else among
                if total(askers, resource) > (self.of(resource) * allowed).sum().item():
                    return Shortage(resource, askers, allowed)
        return None

    def crowded(self, need: Need, among: Mask | None = None) -> Shape | None:
        """A shape whose pods do not all fit even by themselves."""
        return next((shape for shape, count in need.items() if self.room(shape, among) < count), None)

    def _allowed(self, need: Need) -> Mask:
        allowed = np.zeros_like(self.nodes.present)
        for shape in need:
            allowed |= self.nodes.eligibility(shape.rules).allowed
        return allowed


def total(need: Need, resource: str) -> int:
    return sum(shape.request(resource) * count for shape, count in need.items())


def _has_ports(nodes: NodeTable, shape: Shape, rows: Rows) -> Any:
    if isinstance(rows, int):
        return nodes.rows[rows].has_ports(shape.ports)
    if not isinstance(rows, slice):
        return np.array([nodes.rows[row].has_ports(shape.ports) for row in rows], np.bool_)
    mask = np.ones_like(nodes.present)
    mask[[host.row for host in nodes.rows if host.ports and not host.has_ports(shape.ports)]] = False
    return mask

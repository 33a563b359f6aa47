"""One node's accounts: what it offers, and what its pods take."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add

from drover.engine.cards import assign_cards
from drover.model.cards import WHOLE, Assignment, Card, Load, Use, cards_needed
from drover.model.nodes import Node
from drover.model.pods import HostPort, Pod, Shape
from drover.model.topology import Topology

Holders = Mapping[str, Sequence[str]]
"""By card ID, the UIDs of pods."""

Shares = Mapping[str, Mapping[str, Load]]
"""By card ID and then by UID, what those holders have that do not have the whole card."""


class Host:
    """Events come in any order, so a host may have pods or cards before it has a Node, and after."""

    def __init__(self, name: str, row: int) -> None:
        self.name = name
        self.row = row
        self.node: Node | None = None
        self.pods: dict[str, Pod] = {}
        self.ports: list[HostPort] = []
        self.cards: tuple[Card, ...] = ()
        self.topologies: tuple[Topology, ...] = ()
        self.models: dict[str, Card] = {}  # One card of each model, to ask `is_model` of.
        self.reported: dict[str, dict[str, Load]] = {}  # By pod, as the node's agent has it.
        self._pools: dict[str, str] = {}  # By card ID.
        self._healthy: dict[str, set[str]] = {}  # Card IDs, by pool.
        self._requested: dict[str, int] = {}
        self._loads: dict[str, dict[str, Load]] = {}  # By card ID, then by pod.
        self._unnamed: dict[str, int] = {}  # Cards that pods will get, though nobody has yet said which.

    def lists(self, resource: str) -> bool:
        """Whether an agent says which cards the pool has."""
        return resource in self._healthy

    def capacity(self, resource: str) -> int:
        allocatable = self.node.allocatable.get(resource, 0) if self.node else 0
        return min(allocatable, len(self._healthy[resource])) if resource in self._healthy else allocatable

    def free(self, resource: str) -> int:
        """Both the kubelet's count and the cards themselves must allow it: either may lag the other."""
        if self.node is None:
            return 0
        free = self.node.allocatable.get(resource, 0) - self._requested.get(resource, 0)
        if resource in self._healthy:
            free = min(free, len(self._healthy[resource].difference(self._loads)) - self._unnamed.get(resource, 0))
        return free if free > 0 else 0

    def use(self) -> dict[str, Load]:
        """Unnamed cards are presumed to be the last idle ones, which the agent too takes first."""
        use = {card: reduce(add, loads.values()) for card, loads in self._loads.items()}
        for pool, count in self._unnamed.items():
            if count:
                idle = [card.id for card in self.cards if card.id in self._healthy[pool] and card.id not in use]
                use |= dict.fromkeys(idle[-count:], WHOLE)
        return use

    def has_ports(self, ports: Sequence[HostPort]) -> bool:
        return not any(port.clashes(taken) for taken in self.ports for port in ports)

    def pick_cards(self, shape: Shape) -> Assignment | None:
        """None if the pod needs none, or no agent lists them: the node's device plugin then picks."""
        demands = [demand for demand in shape.demands if demand.resource in self._healthy]
        return assign_cards(demands, self.cards, self.use(), self.topologies) if demands else None

    def add(self, pod: Pod) -> None:
        self.pods[pod.uid] = pod
        self._charge(pod, 1)
        if pod.shape.ports and not pod.finished:
            self.ports += pod.shape.ports

    def remove(self, uid: str) -> None:
        pod = self.pods.pop(uid)
        self._charge(pod, -1)
        if pod.shape.ports and not pod.finished:
            for port in pod.shape.ports:
                self.ports.remove(port)

    def set_cards(
        self, cards: Sequence[Card], holders: Holders, shares: Shares, topologies: Sequence[Topology]
    ) -> None:
        """Holders that do not exist hold nothing."""
        self.cards, self.topologies = tuple(cards), tuple(topologies)
        self.models = {card.model: card for card in cards}
        self._pools = {card.id: card.resource for card in cards}
        self._healthy, self.reported = {card.resource: set() for card in cards}, {}
        for card in cards:
            if card.healthy:
                self._healthy[card.resource].add(card.id)
            for uid in holders.get(card.id, ()):
                self.reported.setdefault(uid, {})[card.id] = shares.get(card.id, {}).get(uid, WHOLE)
        self._requested, self._loads, self._unnamed = {}, {}, {}
        for pod in self.pods.values():
            self._charge(pod, 1)

    def held_by(self, pod: Pod) -> Use:
        """What its annotation says, and what the agent does. They differ until the agent corrects the first."""
        annotated = {} if pod.finished else pod.cards
        if (reported := self.reported.get(pod.uid)) is None:
            return annotated
        return {**annotated, **{card: load | annotated.get(card, load) for card, load in reported.items()}}

    def _charge(self, pod: Pod, sign: int) -> None:
        held = self.held_by(pod)
        if not pod.finished:
            for resource, amount in pod.shape.requests:
                self._requested[resource] = self._requested.get(resource, 0) + sign * amount
            if pod.shape.demands:
                self._charge_unnamed(pod, held, sign)
        for card, load in held.items():
            if sign > 0:
                self._loads.setdefault(card, {})[pod.uid] = load
            elif len(self._loads[card]) == 1:
                del self._loads[card]
            else:
                del self._loads[card][pod.uid]

    def _charge_unnamed(self, pod: Pod, held: Use, sign: int) -> None:
        """A share whose card is not known yet is taken for a whole one."""
        first, *others = pod.shape.demands
        if not others and len(held) == first.count and self._healthy.get(first.resource, set()).issuperset(held):
            return
        pools = [self._pools.get(card) for card in held]
        for pool, needed in cards_needed(pod.shape.demands).items():
            named = pools.count(pool)
            if named < needed and pool in self._healthy and not (named and any(d.shared for d in pod.shape.demands)):
                self._unnamed[pool] = self._unnamed.get(pool, 0) + sign * (needed - named)

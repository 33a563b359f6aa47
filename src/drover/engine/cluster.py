"""All that the engine knows. Events update it, in any order; it is never rebuilt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from msgspec.structs import replace

from drover.engine.gangs import Gang
from drover.engine.host import Holders, Shares
from drover.engine.line import STORAGE, Line
from drover.engine.nodes import NodeTable
from drover.engine.ranking import Ranking
from drover.engine.storage import Storage
from drover.model.cards import Card
from drover.model.gangs import GangKey, Group
from drover.model.neighbours import Labels
from drover.model.network import HyperNode
from drover.model.nodes import Node
from drover.model.pods import Pod
from drover.model.reasons import Reason
from drover.model.topology import Topology
from drover.model.volumes import Claim, LateClass, Volume


class Cluster:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.ranking = Ranking(self.nodes)
        self.line = Line(self.nodes)
        self.storage = Storage()
        self.pods: dict[str, Pod] = {}
        self.gangs: dict[GangKey, Gang] = {}
        self.pauses: dict[GangKey, list[Reason]] = {}
        self._arrivals = count()

    def put_node(self, node: Node) -> None:
        host = self.nodes.hosts.get(node.name)
        if host is None or host.node != node:
            self.nodes.set_node(node.name, node)
            self.line.wake_all()

    def remove_node(self, name: str) -> None:
        self.nodes.set_node(name, None)
        self.line.wake_all()

    def put_namespace(self, name: str, labels: Labels) -> None:
        """One that is gone has no labels."""
        if self.nodes.census.set_namespace(name, labels):
            self.line.wake_all()

    def put_hypernode(self, name: str, hypernode: HyperNode | None) -> None:
        if self.nodes.network.set_hypernode(name, hypernode):
            self.line.wake_all()

    def put_cards(
        self,
        node: str,
        cards: Sequence[Card],
        holders: Holders,
        shares: Shares | None = None,
        topologies: Sequence[Topology] = (),
    ) -> None:
        """What the node's agent reports. With no cards, the node is scheduled by its allocatable alone."""
        host = self.nodes.hosts.get(node)
        if host is None or (host.cards, host.topologies) != (tuple(cards), tuple(topologies)):
            self.nodes.set_cards(node, cards, holders, shares or {}, topologies)
            self.line.wake_all()
            return
        before = host.use()
        self.nodes.set_cards(node, cards, holders, shares or {}, topologies)
        after = host.use()
        if any(after.get(card) != load for card, load in before.items()):
            self.line.room_freed(host.row)
        elif after != before:
            self.line.room_taken()

    def put_pod(self, pod: Pod) -> None:
        old = self.pods.get(pod.uid)
        if old is not None and old.reserved and pod.waits:  # The event is older than our Binding.
            pod = replace(pod, node=old.node, cards=old.cards, reserved=True)
        if pod != old:
            self._update_nodes(old, pod)
            self._update_gangs(old, pod)
            if pod.claims:
                self._update_claims(old, pod)
            self.pods[pod.uid] = pod

    def remove_pod(self, uid: str) -> None:
        if old := self.pods.pop(uid, None):
            self._update_nodes(old, None)
            self._update_gangs(old, None)
            if old.claims:
                self._update_claims(old, None)

    def reserve(self, pod: Pod) -> None:
        """For a transaction that commits: it has charged the pod to its node already."""
        if pod.claims:
            self._update_claims(self.pods[pod.uid], pod)
        self.pods[pod.uid] = pod
        if pod.group:
            self.gangs[pod.gang].pods[pod.uid] = pod
        else:
            del self.gangs[pod.gang]
        self.line.room_taken()
        if self.nodes.census.selectors:
            self._wake_neighbours(pod)

    def unreserve(self, uid: str) -> None:
        """The Binding certainly failed, so the pod waits again."""
        pod = self.pods.get(uid)
        if pod is not None and pod.reserved:
            self.remove_pod(uid)
            self.put_pod(replace(pod, shape=pod.shape.untied, node="", cards={}, reserved=False))

    def put_group(self, group: Group) -> None:
        gang = self._gang(group.key)
        if gang.group != group:
            gang.group = group
            self.line.wake(group.key)

    def remove_group(self, key: GangKey) -> None:
        gang = self._gang(key)
        gang.group = None
        self.line.wake(key)
        self._drop_if_empty(gang)

    @contextmanager
    def paused(self, key: GangKey, reason: Reason) -> Iterator[None]:
        """Meanwhile none of the gang's pods is placed, and they wait for this reason."""
        self.pauses.setdefault(key, []).append(reason)
        self._wake(key)
        try:
            yield
        finally:
            self.pauses[key].remove(reason)
            if not self.pauses[key]:
                del self.pauses[key]
            self._wake(key)

    def put_claim(self, namespace: str, name: str, claim: Claim) -> None:
        self.storage.claims[namespace, name] = claim
        self.line.wake_awaiting(STORAGE)

    def remove_claim(self, namespace: str, name: str) -> None:
        self.storage.claims.pop((namespace, name), None)
        self.line.wake_awaiting(STORAGE)

    def put_volume(self, name: str, volume: Volume) -> None:
        self.storage.volumes[name] = volume
        self.line.wake_awaiting(STORAGE)

    def remove_volume(self, name: str) -> None:
        self.storage.volumes.pop(name, None)
        self.line.wake_awaiting(STORAGE)

    def put_storage_class(self, name: str, late: LateClass | None) -> None:
        if late:
            self.storage.late_classes[name] = late
        else:
            self.storage.late_classes.pop(name, None)
        self.line.wake_awaiting(STORAGE)

    def _update_nodes(self, old: Pod | None, new: Pod | None) -> None:
        census = self.nodes.census
        if new is not None and new.company:
            census.enrol(new.company)
        if census.selectors and _presence(old) != _presence(new):
            for pod in filter(None, (old, new)):
                self._wake_neighbours(pod)

        moved = _footprint(old) != _footprint(new)
        if old is not None and old.node:
            if moved:
                self.line.room_freed(self.nodes.hosts[old.node].row)
            self.nodes.remove_pod(old)
        if new is not None and new.node:
            if moved:
                self.line.room_taken()
            self.nodes.add_pod(new)
        if old is not None and old.company:
            census.withdraw(old.company)

    def _wake_neighbours(self, pod: Pod) -> None:
        """The gangs that select the pod, and those that it repels."""
        if pod.node:
            repelled = (term.pods for term in pod.company.apart) if pod.company else ()
            for selector in (*self.nodes.census.selecting(pod), *repelled):
                self.line.wake_awaiting(selector)

    def _update_claims(self, old: Pod | None, new: Pod | None) -> None:
        if self.storage.replace_user(old, new):
            self.line.wake_awaiting(STORAGE)

    def _update_gangs(self, old: Pod | None, new: Pod | None) -> None:
        left = old if old is not None and (old.group or old.waits) else None
        joined = new if new is not None and (new.group or new.waits) else None
        if left is not None and (joined is None or joined.gang != left.gang):
            gang = self.gangs[left.gang]
            del gang.pods[left.uid]
            self.line.wake(gang.key)
            self._drop_if_empty(gang)
            left = None
        if joined is not None:
            gang = self._gang(joined.gang)
            gang.pods[joined.uid] = joined
            if left is None or left.waits or (left.counts, left.role) != (joined.counts, joined.role):
                self.line.wake(gang.key)

    def _gang(self, key: GangKey) -> Gang:
        if key not in self.gangs:
            self.gangs[key] = Gang(key, next(self._arrivals))
        return self.gangs[key]

    def _wake(self, key: GangKey) -> None:
        if key in self.gangs:
            self.line.wake(key)

    def _drop_if_empty(self, gang: Gang) -> None:
        if gang.group is None and not gang.pods:
            del self.gangs[gang.key]
            self.line.drop(gang.key)


def _footprint(pod: Pod | None) -> object:
    return pod and (pod.node, pod.finished, pod.shape.requests, pod.cards)


def _presence(pod: Pod | None) -> object:
    return pod and (pod.node, pod.finished, pod.terminating, pod.labels)

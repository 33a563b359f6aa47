"""All that the engine knows. Events update it, in any order; it is never rebuilt. Those of storage go to `storage`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from drover.engine.berths import Berths
from drover.engine.books import Books
from drover.engine.cohorts import Cohorts
from drover.engine.drains import Drains, let_on
from drover.engine.gangs import Gang
from drover.engine.host import Holders, Shares
from drover.engine.line import REFRESH_SECONDS, UNEXPLAINED_REFRESH_SECONDS, Change, Departure, Line, Victims
from drover.engine.nodes import NodeTable
from drover.engine.promises import Hold, Reservation, stand_in
from drover.engine.ranking import Ranking
from drover.engine.storage import Storage
from drover.model.cards import Card
from drover.model.disruption import Budget
from drover.model.gangs import GangKey, Group
from drover.model.neighbours import Labels
from drover.model.network import HyperNode
from drover.model.nodes import Node
from drover.model.pods import Pod
from drover.model.queues import Queue
from drover.model.reasons import Reason
from drover.model.terms import Priority
from drover.model.topology import Topology

_Name = TypeVar("_Name")
_Value = TypeVar("_Value")


class Cluster:
    def __init__(self, *, defragment: bool = False, explains: bool = True) -> None:
        """Unless it `explains`, every gang that waits is given the same empty reason, which is much quicker."""
        self.defragment = defragment
        self.explains = explains
        self.nodes = NodeTable()
        self.ranking = Ranking(self.nodes)
        self.line = Line(self.nodes, REFRESH_SECONDS if explains else UNEXPLAINED_REFRESH_SECONDS)
        self.cohorts = Cohorts(self.nodes.census)
        self.storage = Storage(self.line)
        self.books = Books(self.nodes)
        self.drains = Drains()
        self.berths = Berths(self.nodes, self.books, self.line)
        self.pods: dict[str, Pod] = {}
        self.gangs: dict[GangKey, Gang] = {}
        self.pauses: dict[GangKey, list[Reason]] = {}
        self.priorities: dict[str, Priority] = {}
        self.budgets: dict[str, dict[str, Budget]] = {}  # By namespace, then by name.
        self.holds: dict[GangKey, Hold] = {}
        self.reservations: dict[GangKey, Reservation] = {}
        self.epoch = 0  # Rises whenever nodes, cards or queues change.
        self.ever_fitting: dict[object, bool] = {}  # By the likeness of an ask, for this epoch.
        self._arrivals = count()

    def put_node(self, node: Node) -> None:
        host = self.nodes.hosts.get(node.name)
        if host is None or host.node != node:
            self.nodes.set_node(node.name, node)
            self.drains.set(node.name, node.drain)
            self._start_epoch()

    def remove_node(self, name: str) -> None:
        self.nodes.set_node(name, None)
        self.drains.set(name, None)
        self._start_epoch()

    def put_namespace(self, name: str, labels: Labels, queue: str = "") -> None:
        """One that is gone has no labels. `queue` takes its work that names none."""
        if self.nodes.census.set_namespace(name, labels):
            self.line.wake_all()
        if self.books.set_usual_queue(name, queue):
            self._recharge(self.pods[uid] for uid in self.books.without_tickets(name))
            self.line.wake_all()

    def put_queue(self, name: str, queue: Queue | None) -> None:
        if self.books.tree.set(name, queue):
            self.books.accounts.regroup()
            self.drains.review_all()  # Its checkpoint grace says when its work is moved.
            self._start_epoch()

    def put_priority(self, name: str, priority: Priority | None) -> None:
        if _set(self.priorities, name, priority):
            self.line.wake_all()

    def put_budget(self, namespace: str, name: str, budget: Budget | None) -> None:
        budgets = self.budgets.pop(namespace, {})
        if _set(budgets, name, budget):
            self.drains.note_change()
            for queue in self.books.preemptable.queues():
                self._wake_preemptors(queue)
        if budgets:
            self.budgets[namespace] = budgets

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
            self._recharge(self.pods[uid] for uid in (host.pods if host else ()) if uid in self.pods)
            self._start_epoch()
            return
        before, held = host.use(), set(host.reported)
        self.nodes.set_cards(node, cards, holders, shares or {}, topologies)
        ended = [pod for uid in held ^ host.reported.keys() if (pod := self.pods.get(uid)) and pod.finished]
        self._recharge(ended)
        after = host.use()
        # Under a stand-in, a card that an ended pod gives up looks no freer.
        if any(pod.uid in held for pod in ended) or any(after.get(card) != load for card, load in before.items()):
            self.line.room_freed(host.row)
        elif after != before:
            self.line.room_taken()

    def put_pod(self, pod: Pod) -> None:
        old = self.pods.get(pod.uid)
        if old is not None and old.reserved and pod.waits:  # The event is older than our Binding.
            pod = replace(pod, node=old.node, cards=old.cards, reserved=True, ticket=old.ticket)
        if old is not None and old.terminating and not pod.terminating:  # Or than our eviction.
            pod = replace(pod, terminating=True, gone_by=old.gone_by)
        if old is None and pod.shape.demands:
            self.ranking.note(pod.shape)
        if pod != old:
            self._update_nodes(old, pod)
            self._update_gangs(old, pod)
            if pod.claims:
                self.storage.replace_user(old, pod)
            self.pods[pod.uid] = pod
            self._enter(pod.uid, pod)
            if self.drains.by_node:
                self.drains.note_change(pod.node)

    def remove_pod(self, uid: str) -> None:
        if old := self.pods.pop(uid, None):
            self._update_nodes(old, None)
            self._update_gangs(old, None)
            if old.claims:
                self.storage.replace_user(old, None)
            self._enter(uid, None)
            if self.drains.by_node:
                self.drains.note_change(old.node)

    def reserve(self, pod: Pod) -> None:
        """For a transaction that commits: it has charged the pod to its node already."""
        if pod.claims:
            self.storage.replace_user(self.pods[pod.uid], pod)
        self.pods[pod.uid] = pod
        if pod.group:
            self.gangs[pod.gang].pods[pod.uid] = pod
        else:
            del self.gangs[pod.gang]
        self.books.enter(pod.uid, pod, None)
        self.line.room_taken()
        if self.nodes.census.selectors:
            self._wake_neighbours(pod)

    def unreserve(self, uid: str) -> None:
        """The Binding certainly failed, so the pod waits again."""
        pod = self.pods.get(uid)
        if pod is not None and pod.reserved:
            self.remove_pod(uid)
            self.put_pod(replace(pod, shape=let_on(pod).shape.untied, node="", cards={}, reserved=False, ticket=None))

    def put_group(self, group: Group) -> None:
        gang = self._gang(group.key)
        if gang.group != group:
            gang.group = group
            self._recharge(pod for pod in gang.pods.values() if pod.node and not pod.ticket)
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

    def _start_epoch(self) -> None:
        self.epoch += 1
        self.ranking.forget()
        self.ever_fitting.clear()
        self.books.tariff.forget()
        self.line.wake_all()

    def _recharge(self, pods: Iterable[Pod]) -> None:
        for pod in list(pods):
            self._enter(pod.uid, pod)

    def _enter(self, uid: str, pod: Pod | None) -> None:
        books = self.books
        gang = self.gangs.get(pod.gang) if pod and pod.group else None
        was_preemptable, lowest = books.is_preemptable(uid), books.preemptable.lowest_priority
        if ended := books.enter(uid, pod, gang.group if gang else None):
            for account in books.accounts.bounds(ended.payer):
                self.line.wake_awaiting(account)
        if pod and pod.ticket and books.is_preemptable(uid) and not was_preemptable:
            self._wake_preemptors(pod.ticket.queue)
            if pod.ticket.yields_to or pod.ticket.priority < lowest:
                self.line.wake_awaiting(Change.EXPOSED)
        if pod is None or (pod.finished and uid not in books.leaving):
            self.line.wake_awaiting(Departure(uid))

    def _wake_preemptors(self, queue: str) -> None:
        for each in self.books.tree.chain(queue):
            self.line.wake_awaiting(Victims(each.name))

    def _update_nodes(self, old: Pod | None, new: Pod | None) -> None:
        census = self.nodes.census
        if new is not None and new.company:
            census.enrol(new.company)
        if census.selectors and _presence(old) != _presence(new):
            for pod in filter(None, (old, new)):
                self._wake_neighbours(pod)

        before, after = _on_a_node(old), _on_a_node(new)
        moved = _footprint(before) != _footprint(after)
        if before is not None:
            if moved:
                self.line.room_freed(self.nodes.hosts[before.node].row)
            self.nodes.remove_pod(before)
        if after is not None:
            if moved:
                self.line.room_taken()
            self.nodes.add_pod(after)
        if old is not None and old.company:
            census.withdraw(old.company)

    def _wake_neighbours(self, pod: Pod) -> None:
        """The gangs that select the pod, and those that it repels."""
        if pod.node:
            repelled = (term.pods for term in pod.company.apart) if pod.company else ()
            for selector in (*self.nodes.census.selecting(pod), *repelled):
                self.line.wake_awaiting(selector)

    def _update_gangs(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and old.node and old.group:
            self.berths.note(self.gangs[old.gang], old, new, released=old.gang in self.pauses)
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
            if heir := self.cohorts.leave(gang):
                self.line.wake(heir.key)


def _set(table: dict[_Name, _Value], name: _Name, value: _Value | None) -> bool:
    """Returns whether that changed anything."""
    changed = table.pop(name, None) != value
    if value is not None:
        table[name] = value
    return changed


def _on_a_node(pod: Pod | None) -> Pod | None:
    """Room that another scheduler is clearing for one of its pods is as good as taken."""
    if pod is None or pod.node:
        return pod
    held = pod.nominated and not (pod.ours or pod.terminating or pod.finished)
    return stand_in(replace(pod, node=pod.nominated)) if held else None


def _footprint(pod: Pod | None) -> object:
    return pod and (pod.node, pod.finished, pod.shape.requests, pod.cards)


def _presence(pod: Pod | None) -> object:
    return pod and (pod.node, pod.finished, pod.terminating, pod.labels)

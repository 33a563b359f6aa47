"""Who holds what: every running pod that is ours or has cards, charged to its queue."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from drover.engine.accounts import Accounts, Charge, Payer
from drover.engine.alarms import Alarms
from drover.engine.exposure import Preemptables
from drover.engine.history import History
from drover.engine.nodes import NodeTable
from drover.engine.queues import QueueTree
from drover.engine.tariff import Tariff
from drover.model.gangs import Group
from drover.model.pods import Pod
from drover.model.queues import DEFAULT
from drover.model.terms import Terms


class Books:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._undated: set[str] = set()
        self.tree = QueueTree()
        self.tariff = Tariff(nodes)
        self.accounts = Accounts(self.tree)
        self.history = History()
        self.preemptable = Preemptables()
        self._usual_queues: dict[str, str] = {}  # By namespace.
        self._ticketless: dict[str, set[str]] = {}  # Likewise.
        self.lone: Counter[str] = Counter()  # By queue, the charged pods that are in no gang.
        # All by UID.
        self.charges: dict[str, Charge] = {}
        self.leaving: dict[str, Pod] = {}  # Charged or not.
        self.ends: Alarms[str] = Alarms()  # Of time limits.

    def queue_of(self, namespace: str, terms: Terms) -> str:
        return terms.queue or self._usual_queues.get(namespace, DEFAULT)

    def payer_of(self, pod: Pod, group: Group | None) -> Payer:
        if ticket := pod.ticket:
            return Payer(ticket.queue, pod.namespace, ticket.submitter, not ticket.preemptable)
        terms = group.terms.over(pod.terms) if group else pod.terms
        return Payer(self.queue_of(pod.namespace, terms), pod.namespace, terms.submitter, protected=True)

    def set_usual_queue(self, namespace: str, queue: str) -> bool:
        """Returns whether that changed anything."""
        changed = self._usual_queues.pop(namespace, "") != queue
        if queue:
            self._usual_queues[namespace] = queue
        return changed

    def without_tickets(self, namespace: str) -> Collection[str]:
        """The pods that others placed. They are charged to whichever queue is named for them at the time."""
        return self._ticketless.get(namespace, ())

    def is_preemptable(self, uid: str) -> bool:
        return uid in self.preemptable

    def enter(self, uid: str, pod: Pod | None, group: Group | None) -> Charge | None:
        """The pod, on its node already, as it now is. Returns the charge that this ends, if any."""
        if not ((pod and pod.node) or uid in self.charges or uid in self.leaving):
            self.ends.set(uid, None)
            return None
        self._note_leaving(uid, pod)
        if pod is not None and not pod.holds:
            pod = None
        old, new = self.charges.get(uid), self._charge(pod, group) if pod else None
        self.preemptable.discard(uid)
        if pod and new and pod.ticket and pod.ticket.preemptable and not (pod.reserved or pod.terminating):
            self.preemptable.add(pod, pod.ticket, (old if old and old == new else new).amounts)
        self.ends.set(uid, pod.ticket.end if pod and pod.ticket and not pod.terminating else None)

        if new == old:
            return None
        if old is not None:
            del self.charges[uid]
            self._drop_ticketless(old.payer.namespace, uid)
            self.accounts.add(old, -1)
            self._count_lone(old, -1)
            self.history.end(old.payer, self.tariff.weight(old.amounts))
        if new is not None:
            self.charges[uid] = new
            if pod is not None and pod.ticket is None:
                self._ticketless.setdefault(pod.namespace, set()).add(uid)
            self.accounts.add(new)
            self._count_lone(new, 1)
            counted = old is not None and old.payer == new.payer
            self.history.begin(new.payer, self.tariff.weight(new.amounts), float("inf") if counted else new.start)
        return old

    def settle(self, now: float) -> None:
        """Events carry no time, so the cycle that follows dates them."""
        self.history.settle(now)
        for uid in self._undated & self.leaving.keys() if self._undated else ():
            self.leaving[uid] = replace(self.leaving[uid], gone_by=now)
        self._undated.clear()

    def _note_leaving(self, uid: str, pod: Pod | None) -> None:
        """A pod that has ended keeps its cards until its node's agent has seen its processes go."""
        before = self.leaving.pop(uid, None)
        if pod is None or not pod.node:
            return
        if not pod.finished:
            if pod.terminating:
                self.leaving[uid] = pod
        elif uid in self._nodes.hosts[pod.node].reported:
            self.leaving[uid] = replace(pod, gone_by=before.gone_by) if before else pod
            if not (before and before.finished):
                self._undated.add(uid)

    def _charge(self, pod: Pod, group: Group | None) -> Charge | None:
        if not (pod.ticket or pod.ours or pod.shape.demands):
            return None
        payer = self.payer_of(pod, group)
        return Charge(payer, self.tariff.of(pod), max(pod.start, pod.created), lone=not pod.group)

    def _count_lone(self, charge: Charge, sign: int) -> None:
        queue = charge.payer.queue
        self.lone[queue] += sign * charge.lone
        if not self.lone[queue]:
            del self.lone[queue]

    def _drop_ticketless(self, namespace: str, uid: str) -> None:
        if uid in (uids := self._ticketless.get(namespace, set())):
            uids.remove(uid)
            if not uids:
                del self._ticketless[namespace]

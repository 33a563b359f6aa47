"""The leading scheduler's metrics. All but its counters and timings are read from the engine at each scrape."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Metric

from drover.engine.accounts import Account
from drover.engine.cluster import Cluster
from drover.engine.host import Host
from drover.engine.queues import QueueTree
from drover.metrics import counter, gauge, histogram, unhurried
from drover.model.disruption import Eviction, Ground
from drover.model.nodes import CORDON, Node
from drover.model.quarantine import QUARANTINED
from drover.model.queues import ROOT, Amounts, Queue
from drover.objects.nodehealth import UNREACHABLE_TAINT

CYCLE_SECONDS = histogram("scheduler_cycle_seconds", "How long a cycle took. Nothing else happens meanwhile.")
BIND_SECONDS = histogram("scheduler_bind_seconds", "From a pod's placement until the API server took its Binding.")
BIND_FAILURES = counter("scheduler_bind_failures_total", "Placements given up because the Binding failed.")
_PREEMPTIONS = counter("scheduler_preemptions_total", "Gangs that gave way, whole or in part.", ground=Ground)
RELEASES = counter("scheduler_releases_total", "Partly bound gangs that gave their room back.")

_NO_SUCH_QUEUE = "(missing)"  # Anyone can make a name up, so only those of real queues become labels.
_CARD_STATES = ("free", "shared", "held", "faulty", "unschedulable")
_NODE_STATES = ("open", "lost", "quarantined", "maintenance", "cordoned")
_LOST = (UNREACHABLE_TAINT, "node.kubernetes.io/not-ready")


def count_evictions(evictions: Iterable[Eviction]) -> None:
    for eviction in evictions:
        _PREEMPTIONS.labels(eviction.ground).inc()


async def collect(cluster: Cluster, clock: Callable[[], float] = time.time) -> Iterable[Metric]:
    now = clock()
    return [*await _waiting(cluster, now), *await _nodes(cluster, now), _drains(cluster, now), *_quotas(cluster)]


async def _waiting(cluster: Cluster, now: float) -> list[Metric]:
    books = cluster.books
    queues = {queue.name for queue in _queues(books.tree)}
    counts: Counter[tuple[str, str]] = Counter()
    longest: dict[tuple[str, str], float] = {}
    async for gang in unhurried(cluster.gangs.values()):
        if (reason := gang.reason) and (waiting := gang.waiting) and gang.missing.pods:
            terms = gang.group.terms.over(waiting[0].terms) if gang.group else waiting[0].terms
            queue = books.queue_of(gang.key.namespace, terms)
            key = queue if queue in queues else _NO_SUCH_QUEUE, reason.code
            counts[key] += 1
            # By its pods, since a PodGroup outlives a restart.
            longest[key] = max(longest.get(key, 0), now - min(pod.created for pod in waiting))
    return [
        gauge("gangs_waiting", "Gangs that lack pods for their minimum.", counts, "queue", "reason"),
        gauge("gang_longest_wait_seconds", "How long the oldest of them has waited.", longest, "queue", "reason"),
    ]


async def _nodes(cluster: Cluster, now: float) -> list[Metric]:
    nodes = dict.fromkeys(_NODE_STATES, 0)
    found: Counter[tuple[str, str]] = Counter()
    async for host in unhurried(cluster.nodes.hosts.values()):
        if host.node:
            nodes[state := _node_state(host.node, now)] += 1
            found.update(_card_states(host, idle="free" if state == "open" else "unschedulable"))
    cards = {(model, state): found[model, state] for model in {model for model, _ in found} for state in _CARD_STATES}
    return [
        gauge("nodes", "Each is in one state.", nodes, "state"),
        gauge("cards", "The cards that agents list. Each is in one state.", cards, "model", "state"),
    ]


def _node_state(node: Node, now: float) -> str:
    """A drain comes first, since it explains a node that is switched off. Others' taints commonly close no node."""
    if node.drain and node.drain.by <= now:
        return "maintenance"
    taints = {taint.key for taint in node.taints}
    if taints.intersection(_LOST):
        return "lost"
    if QUARANTINED.key in taints:
        return "quarantined"
    return "cordoned" if CORDON.key in taints else "open"


def _card_states(host: Host, *, idle: str) -> Iterator[tuple[str, str]]:
    use = host.use()
    for card in host.cards:
        if not card.healthy:
            yield card.model, "faulty"
        elif load := use.get(card.id):
            yield card.model, "held" if load.whole else "shared"
        else:
            yield card.model, idle


def _drains(cluster: Cluster, now: float) -> Metric:
    counts = dict.fromkeys(("planned", "draining", "drained"), 0)
    for node, drain in cluster.drains.by_node.items():
        is_in_use = any(uid in cluster.books.charges for uid in cluster.nodes.hosts[node].pods)
        counts["planned" if now < drain.by else "draining" if is_in_use else "drained"] += 1
    return gauge("node_drains", "Nodes that are to be empty for maintenance.", counts, "state")


def _quotas(cluster: Cluster) -> list[Metric]:
    books, queues = cluster.books, list(_queues(cluster.books.tree))

    def by_resource(name: str, text: str, amounts: Iterable[Amounts]) -> Metric:
        pairs = zip(queues, amounts, strict=True)
        values = {(queue.name, key): amount / 1000 for queue, each in pairs for key, amount in each.items()}
        return gauge(name, text, values, "queue", "resource")

    def held(queue: Queue) -> Amounts:
        return dict.fromkeys((*queue.deserved, *queue.capability), 0) | {**books.accounts.held(Account(queue.name))}

    return [
        by_resource("queue_held", "What the queue and those below it hold.", map(held, queues)),
        by_resource("queue_quota", "What it deserves.", (queue.deserved for queue in queues)),
        by_resource("queue_ceiling", "The most that it may hold.", (queue.capability for queue in queues)),
    ]


def _queues(tree: QueueTree, name: str = ROOT) -> Iterator[Queue]:
    yield tree.chain(name)[0]
    for child in tree.children(name):
        yield from _queues(tree, child.name)

"""A gang's ask, with the terms that it, its namespace and its queue set between them."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from drover.engine.accounts import Payer
from drover.engine.asks import Ask, choose, read_ask, smallest_first
from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang
from drover.engine.nodegroups import fenced
from drover.engine.queue_rules import broken_rule
from drover.engine.queues import Chain
from drover.engine.tariff import Tariff, summed
from drover.model.gangs import GangKey
from drover.model.pods import Pod
from drover.model.queues import Amounts, Queue
from drover.model.terms import NO_TERMS, Terms, Ticket

LONGEST_COOLDOWN = 600.0  # In a queue that sets no least run time.


@dataclass(frozen=True)
class Bid:
    ask: Ask
    chain: Chain
    payer: Payer
    ticket: Ticket  # What its pods get if they are placed now.
    created: float
    now: float
    preempts: bool
    patient_until: float  # Until then it takes only fragments.
    tariff: Tariff

    @property
    def key(self) -> GangKey:
        return self.ask.gang.key

    @property
    def queue(self) -> Queue:
        return self.chain[0]

    @property
    def priority(self) -> int:
        return self.ticket.priority

    @property
    def preemptable(self) -> bool:
        return self.ticket.preemptable

    @property
    def partly_bound(self) -> bool:
        return 0 < self.ask.missing.pods < self.ask.gang.minimum.pods

    @cached_property
    def mark(self) -> str:
        """Stands for the gang in others' tickets, which must not name it."""
        return hashlib.blake2s(f"{self.key}/{self.created}".encode(), digest_size=6).hexdigest()

    @cached_property
    def end(self) -> float:
        """By when it would be gone if it started now."""
        deadline = max([pod.life.deadline or math.inf for pod in self.ask.ready] or [math.inf])
        return min(self.ticket.end or math.inf, self.now + deadline)

    @cached_property
    def needed(self) -> list[Pod]:
        """The smallest pods that make up its minimum; or, if it has that, its next pod."""
        ready, missing = self.ask.ready, self.ask.missing
        if len(ready) == missing.pods or not missing.pods:
            return ready[: max(1, missing.pods)]
        return choose(smallest_first(ready), missing, lambda _: math.inf) or []

    @cached_property
    def need(self) -> Amounts:
        """The least that those would count for."""
        if len(self.needed) == 1:
            return self.tariff.least(self.needed[0].shape)
        shapes = Counter(pod.shape for pod in self.needed)
        least = ((self.tariff.least(shape), count) for shape, count in shapes.items())
        return summed({key: amount * count for key, amount in each.items()} for each, count in least)

    @cached_property
    def likeness(self) -> object:
        """Equal for gangs that must get the same answer, unless room is kept for one of them."""
        capped = any(queue.user_limit for queue in self.chain)
        payer = self.payer if capped else (self.payer.queue, self.payer.protected)
        return self.ask.likeness, payer, self.priority, self.preempts, self.end, self.ticket.safe_until

    def asking(self, ask: Ask) -> "Bid":
        return replace(self, ask=ask)


def read_bid(cluster: Cluster, gang: Gang, now: float) -> Bid:
    ask, created = read_ask(cluster, gang), gang.created
    stated = {pod.terms for pod in gang.pods.values()}
    if gang.group or not stated:
        stated.add(gang.group.terms if gang.group else NO_TERMS)
    terms = _merged(gang, stated)
    # Pods that join a running gang do so on the terms that it started on.
    tickets = [pod.ticket for pod in gang.pods.values() if pod.ticket and pod.counts and pod.holds]
    ticket = tickets[0] if tickets else None
    name = ticket.queue if ticket else cluster.books.queue_of(gang.key.namespace, terms)
    chain = cluster.books.tree.chain(name)
    priority, preempts = _priority(cluster, gang, ask)

    if ticket is None:
        # Other operators make no pods until the PodGroup is let in, so an empty one is judged too.
        if (ask.ready or ask.obstacle or not gang.pods) and (broken := broken_rule(cluster, chain, terms, stated)):
            ask = replace(ask, ready=[], obstacle=broken)
        ticket = _issue(chain, terms, priority, now)
    elif ticket.end is not None and ticket.end <= now:
        ask = replace(ask, ready=[], obstacle=None)  # Its other pods are being stopped.
    if any(queue.node_groups for queue in chain):
        ask = replace(ask, ready=[fenced(pod, chain) for pod in ask.ready])
    patient_until = created + terms.delay_tolerance if terms.delay_tolerance else 0.0
    if now < patient_until and ask.missing == gang.minimum:
        ask = replace(ask, fragments_only=True)
    payer = Payer(name, gang.key.namespace, ticket.submitter, not ticket.preemptable)
    bid = Bid(ask, chain, payer, ticket, created, now, preempts, patient_until, cluster.books.tariff)
    if cluster.drains.by_node:
        return bid.asking(replace(ask, ready=cluster.drains.kept_off(ask.ready, bid.end)))
    return bid


def inherit_bid(cluster: Cluster, gang: Gang, first: Bid) -> Bid:
    """What `read_bid` would give for the next in the first's cohort. For lone pods that is nearly the same bid."""
    pod, *others = gang.pods.values()
    fenced_off = pod.shape != first.ask.ready[0].shape  # By its queue, or by a drain.
    if others or fenced_off or not gang.key.lone or cluster.pauses or cluster.nodes.census.selectors:
        return read_bid(cluster, gang, first.now)
    ask = Ask(gang, first.ask.missing, [pod], None)
    return Bid(ask, first.chain, first.payer, first.ticket, pod.created, first.now, first.preempts, 0.0, first.tariff)


def _merged(gang: Gang, stated: set[Terms]) -> Terms:
    """The PodGroup's, then the pods'. One protected pod protects all, since a gang is taken whole."""
    if len(stated) == 1:
        return next(iter(stated))
    terms = gang.group.terms if gang.group else NO_TERMS
    for each in dict.fromkeys(pod.terms for pod in gang.pods.values()):
        terms = terms.over(each)
    return Terms(preemptable=False).over(terms) if any(each.preemptable is False for each in stated) else terms


def _priority(cluster: Cluster, gang: Gang, ask: Ask) -> tuple[int, bool]:
    if gang.group and (named := cluster.priorities.get(gang.group.terms.priority_class)):
        return named.value, named.preempts
    if not ask.ready:
        return 0, False
    first = ask.ready[0]
    named = cluster.priorities.get(first.terms.priority_class)
    return first.priority, first.preempts or (named is not None and named.preempts)


def _issue(chain: Chain, terms: Terms, priority: int, now: float) -> Ticket:
    queue, asked, longest = chain[0], terms.time_limit, math.inf
    for each in chain:
        asked, longest = asked or each.default_time_limit, min(longest, each.longest_time_limit or math.inf)
    limit = min(asked or math.inf, longest)
    preemptable = queue.preemptable if terms.preemptable is None else terms.preemptable
    # A job's own wish is bounded, or borrowed cards need never come back.
    safe_for = queue.least_run_time or min(terms.least_run_time, LONGEST_COOLDOWN)
    return Ticket(
        queue=queue.name,
        submitter=terms.submitter,
        priority=priority,
        preemptable=preemptable,
        start=now,
        safe_until=now + safe_for if preemptable and safe_for else 0,
        end=now + limit if limit < math.inf else None,
    )

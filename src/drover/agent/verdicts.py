"""Which pods must leave their cards, and why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import timedelta
from typing import NamedTuple

from drover.agent.monitor import Usage
from drover.agent.pods import Pod
from drover.agent.processes import Owner
from drover.model.cards import Card, Load, Use
from drover.model.faults import Fault, Level, Scope
from drover.objects import disruptions
from drover.objects.jobpods import JOB_UID_LABEL
from drover.objects.spellings import CARD, spelling

# The driver's own allocations for a process, such as its code, pass no limiter.
MEMORY_SLACK_MIB = 512
MEMORY_SLACK_PART = 0.05
# Compute is sampled roughly, and to take more of it harms only a neighbour who wants it.
COMPUTE_SLACK_POINTS = 20
BUSY_PERCENT = 90
_WHOLE_SECONDS = timedelta(seconds=1)  # A pod may have started this much later than its status says.


class Verdict(NamedTuple):
    pod: Pod
    reason: str
    message: str
    evict: bool = True  # Or else it is only warned.


Holders = Sequence[tuple[Pod, Use]]


def on_faulty_cards(holders: Holders, cards: Mapping[str, Card], faults: Sequence[Fault]) -> Iterator[Verdict]:
    """The operator sees to its own pods. One with no controller would not come back, and may hold unsaved work."""
    for pod, use in holders:
        fault = next((fault for fault in faults if fault.card in use.keys() & cards.keys() and _hits(fault, pod)), None)
        if fault and JOB_UID_LABEL not in pod.metadata.labels:
            message = f"Card {cards[fault.card].index} has a fault. {fault.message}"
            yield Verdict(pod, disruptions.CARD_FAULT, message, evict=pod.metadata.controller is not None)


def on_taken_cards(holders: Holders, cards: Mapping[str, Card], yielded: Set[str]) -> Iterator[Verdict]:
    """A vendor's plugin knows nothing of the ledger, and cannot be refused."""
    theirs = {pod.uid: use for pod, use in holders if any(yielded & asked.keys() for asked in pod.requests.values())}
    taken = {card for use in theirs.values() for card, load in use.items() if load.whole} & cards.keys()
    for pod, use in holders:
        if pod.uid not in theirs and (lost := taken & use.keys()):
            message = f"The vendor's device plugin gave card {cards[min(lost)].index} whole to another pod."
            yield Verdict(pod, disruptions.CARD_TAKEN, message)


def without_their_cards(pods: Iterable[Pod], served: Set[str], pools: Set[str]) -> Iterator[Verdict]:
    """The kubelet admits a container that asks only for names which no plugin serves, and gives it nothing."""
    for pod in pods:
        for container, asked in pod.requests.items():
            ours = {name for name in asked if (found := spelling(name)) and found.pool in pools}
            if ours and not ours & served:
                message = (
                    f"Container {container} asks for {', '.join(sorted(ours))}, for which this node's kubelet hands"
                    f" over no card. Add {CARD}: 1, or send the pod to a node that has such cards."
                )
                yield Verdict(pod, disruptions.CARDS_NOT_SERVED, message)
                break


def over_their_shares(
    holders: Holders, cards: Mapping[str, Card], usage: Mapping[str, Mapping[Owner, Usage]]
) -> Iterator[Verdict]:
    """At this moment."""
    for pod, use in holders:
        for card in use.keys() & usage.keys() & cards.keys():
            own = others = Usage()
            for owner, used in usage[card].items():
                own, others = (own.plus(used), others) if owner.pod_uid == pod.uid else (own, others.plus(used))
            if excess := _excess(own, others, use[card]):
                yield Verdict(pod, disruptions.OVER_CARD_SHARE, f"On card {cards[card].index} it uses {excess}.")
                break


def _hits(fault: Fault, pod: Pod) -> bool:
    was_there = pod.status.start_time is not None and pod.status.start_time + _WHOLE_SECONDS <= fault.since
    return fault.scope is not Scope.NETWORK and (
        fault.level is Level.FATAL or (fault.level is Level.RESTART and was_there)
    )


def _excess(own: Usage, others: Usage, share: Load) -> str | None:
    if share.whole:
        return None
    if own.memory_mib > share.memory_mib + max(MEMORY_SLACK_MIB, share.memory_mib * MEMORY_SLACK_PART):
        return f"{own.memory_mib} MiB, but its share is {share.memory_mib} MiB"
    contended = others.compute_percent and own.compute_percent + others.compute_percent >= BUSY_PERCENT
    if share.compute and contended and own.compute_percent > share.compute + COMPUTE_SLACK_POINTS:
        return f"{own.compute_percent:.0f}% of compute, but its share is {share.compute}%"
    return None

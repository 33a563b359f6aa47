"""What jobs' failures say about nodes, and which node that is enough to quarantine. Pure.

Most failures are the job's own. So one counts only beside a control: the same job ran well elsewhere, or its
namespace's other jobs do. Any success on a node clears it, and a fault that strikes many at once counts on none.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from drover.model.progress import Cause, Progress, State
from drover.model.quarantine import Quarantine, Strike
from drover.operator.recovery import STEADY
from drover.operator.snapshot import Snapshot

REMEMBERED = timedelta(hours=24)
_MOST_EVIDENCE = 10
_MAY_COINCIDE = 2  # So many nodes may be bad at once, however small the cluster.


@dataclass(frozen=True)
class QuarantinePolicy:
    jobs: int = 3
    most_percent: int = 10

    def most(self, nodes: int) -> int:
        """A small cluster may lose one node, but never its only one."""
        return min(max(1, nodes * self.most_percent // 100), nodes - 1) if self.most_percent else 0


class Testimony(NamedTuple):
    """What one job has shown."""

    namespace: str
    at: datetime
    failed_on: frozenset[str]
    succeeded_on: frozenset[str]
    strike: Strike | None  # Against the only node that it failed on, once it is known how the job went on.


class Standing(NamedTuple):
    quarantined: bool = False
    latest: Quarantine | None = None


def testimony(snapshot: Snapshot, progress: Progress) -> Testimony | None:
    """None if the job shows nothing, or its pods are no longer there to say where it ran."""
    job, attempt = snapshot.job, progress.attempt
    failures = [each for each in progress.failures if each.cause is Cause.ERROR and each.node]
    succeeded = progress.state is State.SUCCEEDED
    if not (failures or succeeded):
        return None
    nodes = frozenset(filter(None, (pod.spec.node_name for pod in snapshot.current(attempt).values())))
    if succeeded and not nodes:
        return None
    failed_on, strike = frozenset(each.node for each in failures), None
    steady = progress.state is State.RUNNING and (proven := proven_at(progress)) is not None and snapshot.now >= proven
    recovered = (succeeded or steady) and nodes.isdisjoint(failed_on)
    if len(failed_on) == 1 and (recovered or progress.state is State.FAILED):
        last = failures[-1]
        strike = Strike(
            namespace=job.namespace,
            job=job.name,
            replica=last.replica,
            at=last.at,
            exit_code=last.exit_code,
            recovered=recovered,
        )
    at = progress.ended_at or failures[-1].at
    return Testimony(job.namespace, at, failed_on, nodes if succeeded else frozenset(), strike)


def proven_at(progress: Progress) -> datetime | None:
    """When a job that has failed before will have run for long enough to count as well."""
    since, failure = progress.attempt.running_since, progress.first_failure
    return max(since, failure.at) + STEADY if since and failure else None


def indict(
    testimonies: Collection[Testimony], nodes: Mapping[str, Standing], policy: QuarantinePolicy, now: datetime
) -> Iterator[tuple[str, Quarantine, str]]:
    """Each node against which there is enough, worst first, and the reason why it is spared if it is."""
    standing = [each.latest for each in nodes.values() if each.quarantined]
    recent = [each for each in testimonies if now - each.at < REMEMBERED]
    cases = _cases(_without_common_faults(recent, max(_MAY_COINCIDE, policy.most(len(nodes)))), nodes)
    for node, strikes in sorted(cases.items(), key=lambda case: (-len(case[1]), case[0])):
        if len(strikes) < policy.jobs or not policy.most_percent:
            return
        quarantine = Quarantine(since=now, evidence=tuple(strikes[-_MOST_EVIDENCE:]))
        if len(standing) >= (most := policy.most(len(nodes))):
            yield node, quarantine, f"at most {most} of the cluster's {len(nodes)} nodes may be"
        elif len(quarantine.namespaces) == 1 and any(q and q.namespaces == quarantine.namespaces for q in standing):
            yield node, quarantine, "the jobs of one namespace may quarantine only one node"
        else:
            standing.append(quarantine)
            yield node, quarantine, ""


def _without_common_faults(testimonies: Collection[Testimony], most_nodes: int) -> list[Testimony]:
    """When shared storage or the network falters, jobs fail wherever they are, and then run well elsewhere."""

    def minute_of(each: Testimony) -> int:
        return int((each.strike or each).at.timestamp() // 60)

    struck: dict[int, set[str]] = defaultdict(set)  # By minute, and those beside it.
    for each in testimonies:
        if len(each.failed_on) == 1:
            for step in (-1, 0, 1):
                struck[minute_of(each) + step] |= each.failed_on
    return [each._replace(strike=None) if len(struck[minute_of(each)]) > most_nodes else each for each in testimonies]


def _cases(testimonies: Iterable[Testimony], nodes: Mapping[str, Standing]) -> dict[str, list[Strike]]:
    """By node, oldest first."""
    strikes: dict[str, list[Strike]] = defaultdict(list)
    fails_on: dict[str, set[str]] = defaultdict(set)  # By namespace.
    succeeds_on: dict[str, set[str]] = defaultdict(set)
    for each in sorted(testimonies, key=lambda each: each.at if each.strike is None else each.strike.at):
        fails_on[each.namespace] |= each.failed_on
        succeeds_on[each.namespace] |= each.succeeded_on
        for node in each.succeeded_on:
            strikes.pop(node, None)
        if each.strike is not None:
            strikes[min(each.failed_on)].append(each.strike)

    cases = {}
    for node in strikes.keys() & nodes.keys():
        quarantined, latest = nodes[node]
        fresh = [each for each in strikes[node] if latest is None or each.at > (latest.released or latest.since)]
        # A job that was not run again may simply be wrong, and its owner will try several. They count as one.
        unproven = {
            each.namespace: each
            for each in fresh
            if not each.recovered and fails_on[each.namespace] == {node} and succeeds_on[each.namespace] - {node}
        }
        if not quarantined:
            cases[node] = [each for each in fresh if each.recovered or unproven.get(each.namespace) is each]
    return cases

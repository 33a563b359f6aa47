"""Waits on published traces: `python -m benchmarks.waiting [--whole] [theta] [philly] [alibaba]`.

Without `--whole` it replays a part of each. The traces are not in the repository: name their folder in $DROVER_TRACES.
"""

import gc
import math
import multiprocessing
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, quantiles

from msgspec.structs import replace

from benchmarks._traces import TRACES
from drover.engine.accounts import Account
from drover.engine.cluster import Cluster
from drover.engine.entitlement import beyond_deserved
from drover.engine.outlook import foresee
from drover.engine.weights import CARD
from drover.model.gangs import GangKey
from drover.scheduler.loop import OBJECTS_BETWEEN_COLLECTIONS
from drover.simulate.changes import Changes
from drover.simulate.machines import AMPLE_CPU, AMPLE_MEMORY, read_site
from drover.simulate.policies import POLICIES
from drover.simulate.record import Record
from drover.simulate.replay import Watcher, replay
from drover.simulate.report import report
from drover.simulate.runs import GRACE, Run
from drover.simulate.site import GPU, Site, make_machine
from drover.simulate.traces import read_jobs
from drover.simulate.workload import Job

HOUR = 3600
ESTIMATE_EVERY = 10  # Of the jobs that wait.
ALIBABA_NODES = 5
TOLERANCE = 600


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    cases = {
        "theta": (_theta, "thetagpu/thetagpu_jobs.csv", slice(3000)),
        "philly": (_philly, "philly/philly_jobs.csv", slice(44_000, 50_000)),
        "alibaba": (_alibaba, "alibaba-2023/openb_pod_list_default.csv", slice(2000)),
    }
    for name in [name for name in cases if name in sys.argv] or cases:
        case, trace, part = cases[name]
        if not (TRACES / trace).exists():
            print(f"Skipped {name}: there is no {TRACES / trace}. docs/performance.md says where it is published.")
            continue
        jobs = sorted(read_jobs(TRACES / trace), key=lambda job: job.arrival)
        case(jobs if "--whole" in sys.argv else jobs[part])


def _theta(jobs: list[Job]) -> None:
    print(f"ThetaGPU: {len(jobs):,} jobs on 24 nodes. Hours of waiting; large is 8 nodes or more")
    print(f"{'':10}{'mean':>8}{'large: mean':>13}{'longest':>9}{'CPU s':>8}")
    estimates = _Estimates()
    for policy in ("fifo", "easy", "drover"):
        record, spent = _timed(_servers(24), jobs, policy, estimates if policy == "drover" else None)
        waits = [fate.waited / HOUR for fate in record.fates]
        large = [fate.waited / HOUR for fate in record.fates if len(fate.job.pods) >= 8]
        print(f"{policy:10}{fmean(waits):8.3f}{fmean(large):13.2f}{max(large):9.1f}{spent:8.0f}", flush=True)
    errors = [(run.fate.start - start) / HOUR for run, start in estimates.made.items() if start is not None]
    deciles = quantiles(map(abs, errors), n=10)
    early, late = (fmean(sign * error > 1 / 60 for error in errors) for sign in (-1, 1))
    print(f"Estimates for {len(errors)} of {len(estimates.made)} sampled jobs, made as each began to wait:")
    print(f"  off by {deciles[4]:.2f} h at the median and {deciles[8]:.2f} h at the 90th percentile")
    print(f"  {1 - early - late:.0%} started within a minute of theirs, {early:.0%} earlier and {late:.0%} later\n")


def _philly(jobs: list[Job]) -> None:
    print(f"Philly: {len(jobs):,} jobs on 80 nodes, with quotas by card-hours. Hours of waiting")
    print(f"{'':10}{'mean':>8}{'median':>8}{'95th':>8}{'never':>7}{'preempted':>11}{'work lost':>11}{'CPU s':>8}")
    audit = _Audit()
    for title, lend in (("fixed", False), ("lending", True)):
        site = Changes(quotas_by_use=True, lend=lend).apply(_servers(80), jobs)
        record, spent = _timed(site, jobs, "drover", audit if lend else None)
        found = report(title, record, filled=False)
        waits = found.overall
        hours = "".join(f"{each / HOUR:8.2f}" for each in (waits.mean, waits.median, waits.p95))
        lost = found.lost_card_hours / waits.card_hours
        print(f"{title:10}{hours}{waits.not_started:7}{waits.preemptions:11,}{lost:11.2%}{spent:8.0f}", flush=True)
    longest = max(audit.waits.values(), default=0)
    beyond = sum(wait > GRACE + 1e-3 for wait in audit.waits.values())
    print(f"{len(audit.waits):,} jobs within quota waited for borrowers: at most {longest:.0f} s,", end=" ")
    print(f"and {beyond} of them beyond the grace of {GRACE} s\n")


def _alibaba(jobs: list[Job]) -> None:
    machines = read_site(TRACES / "alibaba-2023/openb_node_list_gpu_node.csv").machines
    largest = sorted(machines, key=lambda machine: (-machine.size, -machine.node.allocatable["cpu"]))
    site = Site(machines=tuple(largest[:ALIBABA_NODES]))
    patient = [
        replace(job, terms=replace(job.terms, delay_tolerance=TOLERANCE)) if job.terms.preemptable else job
        for job in jobs
    ]
    print(f"Alibaba: {len(jobs):,} pods on {ALIBABA_NODES} nodes. Best-effort pods may be moved, or wait {TOLERANCE} s")
    print(
        f"{'':17}{'mean h':>8}{'several cards':>15}{'best effort':>13}{'allocation':>12}{'scattered':>11}{'moves':>7}"
    )
    for title, defragment, offered in (
        ("neither", False, jobs),
        ("defragmentation", True, jobs),
        ("delay tolerance", False, patient),
        ("both", True, patient),
    ):
        record, _ = _timed(replace(site, defragment=defragment), offered, "drover")
        found, started = report(title, record, filled=False), [fate for fate in record.fates if fate.start is not None]
        several = fmean([fate.waited / HOUR for fate in started if fate.job.cards > CARD] or [math.nan])
        effort = fmean(fate.waited / HOUR for fate in started if fate.job.terms.preemptable)
        print(f"{title:17}{found.overall.mean / HOUR:8.2f}{several:15.2f}{effort:13.2f}", end="")
        print(
            f"{found.allocation:12.2%}{found.fragmentation:11.2%}{found.preemptions.get('Defragment', 0):7}", flush=True
        )


def _servers(count: int) -> Site:
    return Site(
        machines=tuple(make_machine(f"n{n}", 8, "gpu", cpu=AMPLE_CPU, memory=AMPLE_MEMORY) for n in range(count))
    )


def _timed(site: Site, jobs: Sequence[Job], policy: str, watcher: Watcher | None = None) -> tuple[Record, float]:
    """The time leaves out the watcher's."""
    watching = 0.0

    def watch(cluster: Cluster, now: float, waiting: Iterable[Run]) -> None:
        nonlocal watching
        watching -= time.process_time()
        watcher(cluster, now, waiting)
        watching += time.process_time()

    started = time.process_time()
    record = replay(site, jobs, POLICIES[policy], watcher=watch if watcher else None)
    return record, time.process_time() - started - watching


class _Estimates:
    """Asks what `drover why` would, in a copy of the process as the scheduler does."""

    def __init__(self) -> None:
        self.made: dict[Run, float | None] = {}
        self._seen: set[Run] = set()

    def __call__(self, cluster: Cluster, now: float, waiting: Iterable[Run]) -> None:
        for run in (run for run in waiting if run not in self._seen):
            self._seen.add(run)
            if len(self._seen) % ESTIMATE_EVERY == 0:
                self.made[run] = self._ask(cluster, run.key, now)

    def _ask(self, cluster: Cluster, key: GangKey, now: float) -> float | None:
        forks = multiprocessing.get_context("fork")
        answers, sink = forks.Pipe(duplex=False)
        child = forks.Process(
            target=lambda: sink.send(foresee(cluster, key, now, lambda: time.process_time() > 2).start)
        )
        child.start()
        sink.close()
        start = answers.recv()
        child.join()
        return start and start.timestamp()


class _Audit:
    """For each job within its queue's quota, the longest that it waited at a stretch for borrowers.

    That is while they exit for it, or while a count made here shows that it could start without them. Room and quota
    that are kept for another job within quota, or for one of its own queue, are not a borrower's doing.
    """

    def __init__(self) -> None:
        self.waits: dict[Run, float] = {}
        self._since: dict[Run, float] = {}

    def __call__(self, cluster: Cluster, now: float, waiting: Iterable[Run]) -> None:
        for run, since in self._since.items():
            self.waits[run] = max(self.waits.get(run, 0), now - since)
        known: dict[object, bool] = {}

        def owed(run: Run) -> bool:
            if run.key in cluster.holds:
                return self._over(cluster, run.fate.queue) <= 0  # What is held for it is counted.
            kind = run.fate.queue, run.fate.job.pods
            if kind not in known:
                known[kind] = self._could_start(cluster, run)
            return known[kind]

        self._since = {run: self._since.get(run, now) for run in waiting if owed(run)}

    def _over(self, cluster: Cluster, queue: str) -> int:
        held = cluster.books.accounts.held(Account(queue)).get(GPU, 0)
        return held - cluster.books.tree.chain(queue)[0].deserved[GPU]

    def _could_start(self, cluster: Cluster, run: Run) -> bool:
        books, own = cluster.books, run.fate.queue
        if self._over(cluster, own) + run.cards > 0:
            return False
        kept = set()
        for key, reservation in cluster.reservations.items():
            queue = next(iter(cluster.gangs[key].pods.values())).terms.queue
            if key != run.key and (
                queue == own or not beyond_deserved(books, books.tree.chain(queue), reservation.need)
            ):
                kept.update(seat.node for seat in reservation.seats)
        over = Counter({queue: self._over(cluster, queue) for queue in books.preemptable.queues()})
        for pod in books.leaving.values():
            over[pod.ticket.queue] -= pod.shape.request(GPU) * CARD
        needs = sorted(size // CARD for size in run.sizes.values())
        for host in (host for host in cluster.nodes.hosts.values() if host.name not in kept):
            free, left = host.free(GPU), over.copy()
            for pod in sorted(host.pods.values(), key=lambda pod: pod.shape.request(GPU)):
                if free < needs[-1] and books.is_preemptable(pod.uid) and left[pod.ticket.queue] > 0:
                    gang = cluster.gangs[pod.gang].pods.values() if pod.group else [pod]
                    left[pod.ticket.queue] -= sum(each.shape.request(GPU) for each in gang) * CARD
                    free += pod.shape.request(GPU)
            if free >= needs[-1]:
                over = left
                needs.pop()
                if not needs:
                    return True
        return False


if __name__ == "__main__":
    main()

"""Plays the part of users, the API server and the kubelets round the engine, on a virtual clock."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.engine.room import Supply
from drover.engine.transaction import Placement
from drover.model.disruption import Eviction
from drover.model.pods import Phase, Pod, Shape
from drover.simulate.policies import Policy
from drover.simulate.record import Fate, Progress, Record, Sample, Stint, Tally, stint_of
from drover.simulate.runs import Run, make_run
from drover.simulate.site import Site
from drover.simulate.workload import Job

CHECKPOINTS = 900.0

Watcher = Callable[[Cluster, float, Iterable[Run]], None]
"""Is shown the engine, the time and the jobs that wait, whenever all has come to rest."""


def replay(
    site: Site,
    jobs: Sequence[Job],
    policy: Policy,
    progress: Progress = lambda _: None,
    *,
    checkpoints: float = CHECKPOINTS,
    watcher: Watcher | None = None,
) -> Record:
    """Until nothing more can happen. A preempted job loses the work since the last of its regular checkpoints."""
    return _Replay(site, jobs, policy, checkpoints).run(progress, watcher)


class _Replay:
    def __init__(self, site: Site, jobs: Sequence[Job], policy: Policy, checkpoints: float) -> None:
        self._cluster = policy.engine(jobs)
        site.build(self._cluster)
        self._door = policy.door(site.cards) if policy.door else None
        self._shape = site.shaper()
        self._checkpoints = checkpoints
        self._record = Record(site.cards, [Fate(job) for job in jobs])
        self._tally = Tally(site)
        self._now = 0.0
        self._wake_at = math.inf
        self._due: list[tuple[float, int, Run, int, Callable[[Run], None]]] = []
        self._order = count()
        self._owners: dict[str, Run] = {}  # By the UID of a pod.
        self._running: dict[Run, None] = {}
        self._waiting: dict[Run, None] = {}
        self._wanted = 0
        self._possible: dict[frozenset[tuple[Shape, int]], bool] = {}

    def run(self, progress: Progress, watcher: Watcher | None) -> Record:
        coming = deque(sorted(enumerate(self._record.fates), key=lambda each: each[1].job.arrival))
        while (now := min(self._next_due(), coming[0][1].job.arrival if coming else math.inf)) < math.inf:
            self._now = now
            while self._due and self._due[0][0] <= now:
                _, _, run, attempt, happen = heapq.heappop(self._due)
                if run.attempt == attempt:
                    happen(run)
            while coming and coming[0][1].job.arrival <= now:
                self._arrive(make_run(*coming.popleft(), self._shape, with_terms=self._door is None))
                progress(1)
            self._settle()
            sample = Sample(now, self._tally.held, self._tally.scattered, self._wanted)
            if not self._record.samples or sample[1:] != self._record.samples[-1][1:]:
                self._record.samples.append(sample)
            if watcher and self._next_due() > now:
                watcher(self._cluster, now, self._waiting)
        return self._close()

    def _next_due(self) -> float:
        while self._due and self._due[0][2].attempt != self._due[0][3]:
            heapq.heappop(self._due)
        return max(self._now, min(self._wake_at, self._due[0][0] if self._due else math.inf))

    def _expect(self, time: float, run: Run, happen: Callable[[Run], None]) -> None:
        if time < math.inf:
            heapq.heappush(self._due, (time, next(self._order), run, run.attempt, happen))

    def _arrive(self, run: Run) -> None:
        run.fate.queue = self._cluster.books.queue_of(run.key.namespace, run.fate.job.terms)
        self._wait(run)
        if placed := [pod for pod in run.pods.values() if pod.holds]:
            self._submit(run)
            for pod in placed:
                cards = self._cluster.nodes.hosts[pod.node].cards
                indices = tuple(card.index for card in cards if card.id in pod.cards)
                self._begin(pod.uid, Stint(run.fate.job.name, pod.node, indices, self._now))
        elif self._door is None:
            self._submit(run)
        elif self._could_fit(run):
            self._door.line.append(run)
        else:
            run.fate.reason = "It would not fit if every node were empty."

    def _submit(self, run: Run) -> None:
        if run.group:
            self._cluster.put_group(run.group)
        for pod in run.pods.values():
            self._owners[pod.uid] = run
            self._cluster.put_pod(pod)

    def _withdraw(self, run: Run) -> None:
        for uid in run.pods:
            del self._owners[uid]
            self._remove(run, uid)
        if run.group:
            self._cluster.remove_group(run.group.key)

    def _settle(self) -> None:
        self._cycle()
        if self._door:
            self._door.open(self._now, self._running, self._offer)

    def _offer(self, run: Run) -> bool:
        if self._has_room(run, emptied=False):
            self._submit(run)
            self._cycle()
            if not run.running:
                self._withdraw(run)
        return run.running

    def _could_fit(self, run: Run) -> bool:
        need = frozenset(Counter(pod.shape for pod in run.pods.values()).items())
        if need not in self._possible:  # The nodes never change.
            self._possible[need] = self._has_room(run, emptied=True)
        return self._possible[need]

    def _has_room(self, run: Run, *, emptied: bool) -> bool:
        supply, need = Supply(self._cluster.nodes, emptied), Counter(pod.shape for pod in run.pods.values())
        return not (supply.crowded(need) or (len(need) > 1 and supply.shortage(need)))

    def _cycle(self) -> None:
        plan = schedule(self._cluster, self._now)
        for placement in plan.placements:
            self._bind(placement)
        for preemption in plan.preemptions:
            for eviction in preemption.evictions:
                self._evict(eviction)
        for move in plan.moves:
            self._evict(move)
        for pod in plan.expired:
            self._expire(pod)
        self._wake_at = self._now if self._cluster.line.stirring else plan.wake_at or math.inf

    def _bind(self, placement: Placement) -> None:
        pod = placement.pod
        if pod.ticket and pod.ticket.preemptable:  # Only to a victim does it matter that its Binding is confirmed.
            self._cluster.put_pod(replace(pod, shape=pod.shape.untied, reserved=False))
        self._begin(pod.uid, stint_of(self._owners[pod.uid].fate.job.name, placement, self._now))

    def _begin(self, uid: str, stint: Stint) -> None:
        run = self._owners[uid]
        run.stints[uid] = stint
        self._record.stints.append(stint)
        self._tally.add(stint.node, run.sizes[uid])
        if not run.running:
            run.fate.start = self._now if run.fate.start is None else run.fate.start
            run.fate.waited += self._now - run.since
            run.running, run.since = True, self._now
            self._running[run] = self._waiting.pop(run)
            self._wanted -= run.wanted
            self._expect(self._now + run.left, run, self._finish)

    def _evict(self, eviction: Eviction) -> None:
        """Victims take all of their grace."""
        run = self._owners[eviction.pods[0].uid]
        run.fate.preemptions.append(eviction.ground)
        gone_by = max(self._cluster.pods[pod.uid].gone_by for pod in eviction.pods)
        self._expect(gone_by, run, partial(self._requeue, eviction.pods))

    def _requeue(self, victims: Sequence[Pod], run: Run) -> None:
        """An elastic gang goes on without its optional pods."""
        whole = all(self._cluster.pods[uid].terminating for uid in run.stints)
        uids = list(run.stints) if whole else [pod.uid for pod in victims]
        for uid in uids:
            self._remove(run, uid)
        for uid in uids:
            self._cluster.put_pod(replace(run.pods[uid], node="", cards={}, ticket=None, phase=Phase.PENDING))
        if whole:
            ran = self._stop(run)
            lost = ran % self._checkpoints if self._checkpoints else 0
            run.fate.lost += lost
            run.left -= ran - lost
            self._wait(run)

    def _expire(self, pod: Pod) -> None:
        run = self._owners[pod.uid]
        run.fate.timed_out = True
        self._cluster.put_pod(replace(pod, terminating=True, gone_by=self._now + pod.life.grace))
        self._expect(self._now + run.fate.job.overrun, run, self._finish)

    def _finish(self, run: Run) -> None:
        self._stop(run)
        self._withdraw(run)

    def _stop(self, run: Run) -> float:
        """Returns how long the attempt ran."""
        ran = self._now - run.since
        run.fate.ran += ran
        run.running, run.since, run.attempt = False, self._now, run.attempt + 1
        del self._running[run]
        return ran

    def _wait(self, run: Run) -> None:
        self._waiting[run] = None
        run.wanted = run.cards if self._could_fit(run) else 0  # No policy is to blame for the others.
        self._wanted += run.wanted

    def _remove(self, run: Run, uid: str) -> None:
        self._cluster.remove_pod(uid)
        if stint := run.stints.pop(uid, None):
            stint.end = self._now
            self._tally.add(stint.node, -run.sizes[uid])

    def _close(self) -> Record:
        end = self._record.samples[-1].at if self._record.samples else 0
        for run in self._running:
            run.fate.ran += end - run.since
        self._cluster.explains = True  # Only now is a reason worth its cost.
        self._cluster.line.wake_all()
        schedule(self._cluster, self._now)
        for run in self._waiting:
            gang = self._cluster.gangs.get(run.key)
            said = gang.reason.message if gang and gang.reason else "It waits behind work that never ends."
            run.fate.reason = run.fate.reason or said
        return self._record

"""A cluster on a virtual clock, with the part of the API server, the kubelets and an operator played around it."""

import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.model.gangs import GangKey, Group, Quorum
from drover.model.pods import Life, Pod, Shape
from drover.model.queues import MODEL_PREFIX, Queue
from drover.model.terms import Terms
from tests.engine.builders import GPU, node, put, shape

HOUR = 3600
GRACE = 30


def quota(gpus=None, **models):
    """`quota(8)`, `quota(a100=2)`"""
    amounts = {MODEL_PREFIX + model: round(count * 1000) for model, count in models.items()}
    return amounts if gpus is None else {GPU: round(gpus * 1000), **amounts}


def queue(name, **settings):
    """Amounts may be given as numbers of cards."""
    amounts = ("guarantee", "deserved", "capability", "user_limit")
    plain = {key: quota(value) for key, value in settings.items() if key in amounts and not isinstance(value, dict)}
    return Queue(name=name, **settings | plain)


@dataclass
class Job:
    key: GangKey
    shapes: list[Shape]
    minimum: int
    terms: Terms
    runs: float
    fields: dict
    created: float
    starts: list[float] = field(default_factory=list)
    evictions: list = field(default_factory=list)
    ended: float | None = None
    made: int = 0


class Office:
    """Jobs run for as long as they say, and a preempted one starts afresh. Every plan is kept."""

    def __init__(self, *things, nodes=0, defragment=False):
        self.cluster = Cluster(defragment=defragment)
        self.now = 0.0
        self.jobs = {}
        self.plans = []
        self.watchers = []
        self._wake_at = None
        self.add(*(node(f"n{index + 1}") for index in range(nodes)), *things)

    def add(self, *things):
        for thing in things:
            if isinstance(thing, Queue):
                self.cluster.put_queue(thing.name, thing)
            else:
                put(self.cluster, thing)

    def file(self, name, cards, pods=1, *, minimum=None, runs=math.inf, namespace="team", on=None, **said):
        """Without a cycle. `said` holds terms, and fields of the pods. `on` is the node that it must have."""
        terms = Terms(**{key: said.pop(key) for key in list(said) if key in Terms.__struct_fields__})
        each = (
            cards if isinstance(cards, Shape) else shape(cards, selector=(("field:metadata.name", on),) if on else ())
        )
        said.setdefault("life", Life(replaced=True))
        job = Job(GangKey(namespace, name), [each] * pods, minimum or pods, terms, runs, said, self.now)
        self.jobs[name] = job
        self.cluster.put_group(Group(key=job.key, minimum=Quorum(job.minimum), created=self.now, terms=terms))
        self._make_pods(job)
        return job

    def submit(self, *args, **kwargs):
        job = self.file(*args, **kwargs)
        self.settle()
        return job

    def finish(self, *names):
        for name in names:
            self._end(self.jobs[name])
        self.settle()

    def settle(self):
        for _ in range(100):
            for watcher in self.watchers:
                watcher.before()
            plan = schedule(self.cluster, self.now)
            self.plans.append(plan)
            self._wake_at = plan.wake_at
            for watcher in self.watchers:
                watcher.after(plan)
            self._carry_out(plan)
            if not self.cluster.line.stirring:
                return
        raise AssertionError("the scheduler does not come to rest")

    def wait(self, seconds):
        until = self.now + seconds
        most = len(self.plans) + 1000
        while (due := self.next_event()) <= until and due < math.inf:
            assert len(self.plans) < most, "the scheduler goes on for ever"
            self.now = max(self.now, due)
            for pod in list(self.cluster.books.leaving.values()):
                if pod.gone_by <= self.now:
                    self.cluster.remove_pod(pod.uid)
            for job in list(self.jobs.values()):
                if job.ended is None and self._end_of(job) <= self.now:
                    self._end(job)
                elif job.ended is None and job.evictions:
                    self._make_pods(job)
            self.settle()
        if until < math.inf:
            self.now = until

    def next_event(self):
        exits = (pod.gone_by for pod in self.cluster.books.leaving.values())
        return min((self._wake_at or math.inf, *exits, *map(self._end_of, self.jobs.values())))

    def pods(self, name):
        gang = self.cluster.gangs.get(self.jobs[name].key)
        return list(gang.pods.values()) if gang else []

    def nodes(self, name):
        return sorted(pod.node for pod in self.pods(name) if pod.counts)

    def running(self):
        return {name for name in self.jobs if self.nodes(name)}

    def evicted(self):
        return {name for name, job in self.jobs.items() if job.evictions}

    def reason(self, name):
        return self.cluster.gangs[self.jobs[name].key].reason

    def why(self, name):
        reason = self.reason(name)
        return reason and f"{reason.code}: {reason}"

    def _carry_out(self, plan):
        for placement in plan.placements:
            job = self.jobs.get(placement.pod.group)
            if job and placement.pod.ticket.start not in job.starts:
                job.starts.append(placement.pod.ticket.start)
            self.cluster.put_pod(replace(placement.pod, shape=placement.pod.shape.untied, reserved=False))
        for eviction in (*plan.moves, *(each for preemption in plan.preemptions for each in preemption.evictions)):
            self.jobs[eviction.gang.name].evictions.append(eviction)
        for name in {pod.group for pod in plan.expired}:
            self._end(self.jobs[name])

    def _make_pods(self, job):
        """A gang that was taken whole comes back only once all its pods have gone."""
        present = self.pods(job.key.name)
        if any(pod.terminating for pod in present):
            return
        for index, each in enumerate(job.shapes):
            name = f"{job.key.name}-{index}"
            if name not in {pod.name for pod in present}:
                job.made += 1
                fields = {"shape": each, "group": job.key.name, "created": self.now, **job.fields}
                self.cluster.put_pod(Pod(uid=f"{name}#{job.made}", namespace=job.key.namespace, name=name, **fields))

    def _end_of(self, job):
        return job.starts[-1] + job.runs if job.ended is None and self.nodes(job.key.name) else math.inf

    def _end(self, job):
        job.ended = self.now
        for pod in self.pods(job.key.name):
            self.cluster.remove_pod(pod.uid)
        self.cluster.remove_group(job.key)

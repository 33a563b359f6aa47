"""Generated organisations and histories, watched by a checker that does its own sums."""

import copy
import math
import random
import re
from collections import Counter

import pytest

from drover.engine.outlook import foresee
from drover.model.outlook import Verdict
from tests.engine.builders import GPU, node
from tests.engine.office import HOUR, Office, queue


def organisation(rng, *, plain=False):
    def some(*values):
        return rng.choice([{}, {}, *values])

    def settings():
        deserved = rng.choice([4, 8, 12])
        return (
            some({"deserved": deserved}, {"deserved": deserved, "guarantee": 2})
            | some({"capability": 16}, {"user_limit": 8})
            | some({"weight": 3}, {"priority": 1}, {"strict": True})
            | ({} if plain else some({"least_run_time": 600}, {"checkpoint_grace": 100}, {"reclaimable": False}))
        )

    queues = [
        queue("a", **settings()),
        queue("b", **settings()),
        queue("lab", **some({"deserved": 12}, {"capability": 16})),
    ]
    queues += [queue(name, parent="lab", **settings()) for name in ("x", "y")]
    nodes = [node(f"n{index}", rng.choice([4, 8, 8])) for index in range(rng.randint(2, 4))]
    return Office(*queues, *nodes, defragment=not plain and rng.random() < 0.3), {each.name: each for each in queues}


def wish(rng):
    pods, runs = rng.choice([1, 1, 1, 2, 3]), rng.choice([0.2, 1, 3]) * HOUR + rng.randrange(100)
    return {
        "cards": rng.choice([1, 2, 4, 4, 8]),
        "pods": pods,
        "minimum": rng.choice([pods, pods, 1]),
        "runs": runs,
        "queue": rng.choice("abxy"),
        "submitter": rng.choice(["ann", "bo"]),
        "priority": rng.choice([0, 0, 10]),
        "preemptable": rng.random() < 0.6,
        "time_limit": rng.choice([None, runs, 2 * runs]),
        "delay_tolerance": rng.choice([0, 0, 0, 300]),
    }


class Checker:
    def __init__(self, office, queues):
        self.office, self.queues, self.seen = office, queues, Counter()
        self.size = {name: host.node.allocatable[GPU] for name, host in office.cluster.nodes.hosts.items()}

    def placed(self):
        return [pod for pod in self.office.cluster.pods.values() if pod.node]

    def lineage(self, name):
        return [self.queues[name], *([self.queues["lab"]] if self.queues[name].parent == "lab" else [])]

    def passes_a_bound(self, holdings):
        """Each is (terms, cards)."""
        for each in self.queues.values():
            under = [(terms, cards) for terms, cards in holdings if each in self.lineage(terms.queue)]
            sums = [(each.capability, under), (each.deserved, [held for held in under if not held[0].preemptable])]
            sums += [(each.user_limit, [held for held in under if held[0].submitter == user]) for user in ("ann", "bo")]
            if any(bound and 1000 * sum(cards for _, cards in part) > bound[GPU] for bound, part in sums):
                return True
        return False

    def holdings(self, pods):
        return [(self.office.jobs[pod.group].terms, pod.shape.request(GPU)) for pod in pods]

    def fits(self, job, beside):
        cards, used = job.shapes[0].request(GPU), Counter()
        for pod in beside:
            used[pod.node] += pod.shape.request(GPU)
        room = sum(max(0, size - used[name]) // cards for name, size in self.size.items())
        holdings = [*self.holdings(beside), (job.terms, cards * job.minimum)]
        if room < job.minimum or self.passes_a_bound(holdings):
            return False
        held = Counter()
        for terms, count in holdings:
            held[terms.queue] += count
        kept = sum(max(0, each.guarantee.get(GPU, 0) // 1000 - held[name]) for name, each in self.queues.items())
        return held.total() + kept <= sum(self.size.values())

    def seats(self, but=None):
        return [seat for key, hold in self.office.cluster.holds.items() if key != but for seat in hold.seats]

    def before(self):
        pass

    def after(self, plan):
        placed = self.placed()
        assert max(Counter(card for pod in placed for card in pod.cards).values(), default=1) == 1, "overbooked"
        assert all(len(pod.cards) == pod.shape.request(GPU) for pod in placed)
        assert not self.passes_a_bound(self.holdings(placed))
        for name, job in self.office.jobs.items():
            assert not 0 < len(self.office.nodes(name)) < job.minimum, "a partial gang"
        for preemption in plan.preemptions:
            self.check_preemption(preemption, placed)
        if not self.office.cluster.line.stirring:
            self.check_nothing_idles(placed)

    def check_preemption(self, preemption, placed):
        job = self.office.jobs[preemption.gang.name]
        staying = [pod for pod in placed if not pod.terminating]
        assert len(preemption.seats) == job.minimum
        assert self.fits(job, staying) or self.within_guarantee(job), "an eviction in vain"
        for eviction in preemption.evictions:
            self.seen[eviction.ground] += 1
            assert self.office.jobs[eviction.gang.name].terms.preemptable
            assert all(pod.ticket.safe_until <= self.office.now for pod in eviction.pods)
            spared = [*staying, *self.seats(but=job.key), *eviction.pods]
            assert self.office.cluster.reservations or not self.fits(job, spared), "a victim that could have stayed"

    def within_guarantee(self, job):
        return 1000 * job.minimum * job.shapes[0].request(GPU) <= self.queues[job.terms.queue].guarantee.get(GPU, 0)

    def check_nothing_idles(self, placed):
        for name, job in self.office.jobs.items():
            if job.ended is not None or any(pod.node for pod in self.office.pods(name)) or not self.office.pods(name):
                continue
            code = self.office.reason(name).code
            self.seen[code] += 1
            if code not in ("Preempting", "Delayed") and self.fits(job, [*placed, *self.seats()]):
                assert self.office.cluster.reservations or self.queues[job.terms.queue].strict, f"{name} idles"
                assert code == "Turn" or self.office.cluster.line.next_due(self.office.now), name


def history(seed, jobs=24, **override):
    rng = random.Random(seed)
    office, queues = organisation(rng)
    office.watchers.append(checker := Checker(office, queues))
    for index in range(jobs):
        office.submit(f"j{index}", **wish(rng) | override)
        office.wait(rng.choice([0, 20, 600, 1800]))
    return office, checker


def check_histories(seeds):
    seen = Counter()
    for seed in seeds:
        office, checker = history(seed)
        office.wait(30 * 24 * HOUR)
        assert office.next_event() == math.inf, f"seed {seed} does not come to rest"
        left = [name for name, job in office.jobs.items() if job.ended is None and checker.fits(job, [])]
        assert not left, f"seed {seed}: {[office.why(name) for name in left]}"
        assert office.cluster.holds == office.cluster.reservations == office.cluster.books.charges == {}
        seen += checker.seen
    return seen


def test_nothing_is_overbooked_or_evicted_in_vain_and_all_that_fits_runs_in_the_end():
    assert check_histories((0, 2)).keys() >= {"Quota", "Capacity"}


@pytest.mark.slow
def test_the_same_over_many_more_histories():
    assert check_histories(range(3, 20)).keys() >= {
        "Priority",
        "Reclaim",
        "Backfill",
        "Defragment",
        "Turn",
        "Delayed",
        "Fragmented",
        "NeverFits",
    }


@pytest.mark.slow
def test_evictions_stop_when_nothing_arrives_or_ends():
    evictions = 0
    for seed in range(20):
        office, _ = history(seed, runs=math.inf, time_limit=None)
        office.wait(48 * HOUR)
        assert office.next_event() == math.inf, f"seed {seed}"
        assert max(len(job.evictions) for job in office.jobs.values()) <= 6, f"seed {seed}"
        evictions += sum(len(job.evictions) for job in office.jobs.values())
    assert evictions > 20


@pytest.mark.slow
def test_every_remedy_works():
    tried = Counter()
    for seed in range(120):
        office, _ = history(seed, jobs=4 + seed % 6, **({"time_limit": 4 * HOUR} if seed % 2 else {}))
        office.watchers.clear()
        office.cluster.line.wake_all()
        office.settle()
        for name, job in office.jobs.items():
            remedy = reason.remedy if job.ended is None and (reason := office.reason(name)) else ""
            changes = [{"preemptable": True}] * ("overcommit" in remedy) + [{"time_limit": 60}] * (
                "time limit" in remedy
            )
            changes += [{"delay_tolerance": 0}] * ("delay tolerance" in remedy)
            changes += [
                {"cards": int(found[1])} for found in re.finditer(r"With (\d+) cards? a pod it would start", remedy)
            ]
            for change in changes:
                again = copy.deepcopy(office)
                again.finish(name)
                terms = {key: getattr(job.terms, key) for key in job.terms.__struct_fields__}
                same = {"cards": job.shapes[0].request(GPU), "pods": len(job.shapes), "minimum": job.minimum}
                again.submit("again", **same | terms | job.fields | change)
                assert "again" in again.running(), f"seed {seed}, {name}: {office.why(name)} Then: {again.why('again')}"
                tried.update(change.keys())
    assert tried.keys() == {"preemptable", "time_limit", "delay_tolerance", "cards"}


@pytest.mark.slow
def test_an_estimate_is_exact_when_every_job_runs_to_its_limit():
    estimated = 0
    for seed in range(15):
        rng = random.Random(seed)
        office, _ = organisation(rng, plain=True)
        for index in range(14):
            wanted = wish(rng)
            office.submit(f"j{index}", **wanted | {"time_limit": wanted["runs"], "preemptable": False})
        waiting = {name: job for name, job in office.jobs.items() if not job.starts}
        said = {
            name: foresee(copy.deepcopy(office.cluster), job.key, 0, lambda: False) for name, job in waiting.items()
        }
        office.wait(30 * 24 * HOUR)
        for name, outlook in said.items():
            starts = [math.ceil(start) for start in waiting[name].starts]
            assert starts == ([] if outlook.verdict is Verdict.NEVER else [outlook.start.timestamp()]), (
                f"seed {seed}, {name}"
            )
            estimated += len(starts)
    assert estimated > 50

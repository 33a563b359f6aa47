"""Sweeps and chains, on an operator whose view of its own writes lags as a watch does."""

import random
from collections import deque
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from drover import JobSpec, State
from drover.kinds.table import read_job
from drover.model.progress import Progress
from drover.objects.jobs import JobObject, read_progress, write_progress
from drover.operator import lifecycle
from drover.operator.kin import Kin
from drover.operator.snapshot import Snapshot
from drover.operator.view import JobKey
from drover.sdk.intake import take_in

NOW = datetime(2026, 1, 1, tzinfo=UTC)


class Cluster:
    """A job is looked at only when its own change arrives, or when `Kin` wakes it."""

    def __init__(self, seed=0):
        self.random, self.store, self.most_running = random.Random(seed), {}, 0
        self.restart()

    def restart(self):
        self.seen, self.woken, self.news = {}, [], deque()
        self.kin = Kin(self.woken.append)
        for key, stored in self.store.items():
            self.arrive(key, stored)

    def submit(self, name, namespace="team", **fields):
        for item in take_in([JobSpec(name=name, image="i", **fields)], namespace=namespace, default_namespace=""):
            item.body["metadata"] |= {"uid": f"{namespace}/{item.name}", "namespace": namespace}
            self.write(JobKey(item.kind, namespace, item.name), msgspec.convert(item.body, JobObject))

    def write(self, key, stored):
        self.store[key] = stored
        if stored is None:
            del self.store[key]
        self.news.append((key, stored))
        self.most_running = max(self.most_running, len(self.running()))

    def arrive(self, key, stored):
        self.seen[key] = stored
        self.kin.note(key, stored)
        self.woken.append(key)

    def step(self):
        if self.news and (not self.woken or self.random.random() < 0.3):
            self.arrive(*self.news.popleft())
        elif self.woken:
            self.look(self.woken.pop(self.random.randrange(len(self.woken))))

    def settle(self):
        while self.news or self.woken:
            self.step()

    def look(self, key):
        if (stored := self.seen.get(key)) is None:
            return
        job = read_job(key.kind, stored)
        progress, held = self.kin.hold(key, job, read_progress(stored) or Progress.new(), NOW)
        if not held:
            progress = lifecycle.advance(Snapshot(job=job, progress=progress, now=NOW))
        if self.store.get(key) is stored and write_progress(progress) != stored.status:  # Otherwise, a conflict.
            self.write(key, replace(stored, status=write_progress(progress)))

    def key(self, name):
        return next(key for key in self.store if key.name == name)

    def progress(self, name):
        return read_progress(self.store[self.key(name)]) or Progress.new()

    def running(self):
        records = {key.name: stored.status.get("drover", {}) for key, stored in self.store.items()}
        return sorted(name for name, record in records.items() if "startedAt" in record and "endedAt" not in record)

    def end(self, name, state=State.SUCCEEDED):
        ended = write_progress(replace(self.progress(name), state=state, ended_at=NOW))
        self.write(self.key(name), replace(self.store[self.key(name)], status=ended))

    def suspend(self, name, suspended):
        stored = self.store[self.key(name)]
        self.write(self.key(name), replace(stored, spec=stored.spec | {"runPolicy": {"suspend": suspended}}))


def test_a_sweep_takes_turns_in_order():
    cluster = Cluster()
    cluster.submit("lr", array=5, at_once=2)
    cluster.settle()
    assert cluster.running() == ["lr-0", "lr-1"]
    assert cluster.progress("lr-4").reason == "SweepLimit"
    cluster.end("lr-1", State.FAILED)
    cluster.suspend("lr-2", True)
    cluster.settle()
    assert cluster.running() == ["lr-0", "lr-3"]
    cluster.write(cluster.key("lr-0"), None)
    cluster.settle()
    assert cluster.running() == ["lr-3", "lr-4"]


@pytest.mark.parametrize("seed", range(12))
def test_the_cap_is_never_passed_and_every_job_gets_its_turn(seed):
    cluster = Cluster(seed)
    cluster.submit("first")
    cluster.submit("lr", array=8, at_once=3, after=["first"])
    cluster.settle()
    cluster.end("first")
    names, dice = [f"lr-{index}" for index in range(8)], cluster.random
    for _ in range(150):
        cluster.step()
        if (roll := dice.random()) < 0.2:
            cluster.suspend(dice.choice(names), roll < 0.08)
        elif roll < 0.23 and cluster.running():
            cluster.end(dice.choice(cluster.running()))
        elif roll < 0.24:
            cluster.restart()
    for name in names:
        cluster.suspend(name, False)
    while cluster.settle() or cluster.running():
        assert len(cluster.running()) == min(3, sum(not cluster.progress(name).state.ended for name in names))
        cluster.end(dice.choice(cluster.running()))
    assert cluster.most_running == 3
    assert {cluster.progress(name).state for name in names} == {State.SUCCEEDED}


@pytest.mark.parametrize(
    ("after", "outcome", "runs"),
    [
        ("first", State.SUCCEEDED, True),
        ("first", State.FAILED, False),
        ("tfjob/first:failed", State.FAILED, True),
        ("first:failed", State.SUCCEEDED, False),
        ("first:ended", State.FAILED, True),
    ],
)
def test_a_chain(after, outcome, runs):
    cluster = Cluster()
    cluster.submit("third", after=["second"])
    cluster.submit("second", after=[after])
    cluster.settle()
    assert "There is no job" in cluster.progress("second").message
    cluster.submit("first", kind="tensorflow")
    cluster.settle()
    assert (cluster.running(), "There is no job" in cluster.progress("second").message) == (["first"], False)
    cluster.end("first", outcome)
    cluster.settle()
    assert cluster.running() == (["second"] if runs else [])
    assert cluster.progress("third").reason == ("AwaitingJobs" if runs else "DependencyFailed")


def test_an_outcome_outlives_its_job_and_a_sweep_is_kept_until_it_has_one():
    cluster = Cluster()
    cluster.submit("prepare")
    cluster.submit("lr", array=2)
    cluster.submit("report", after=["prepare", "lr"])
    cluster.settle()
    cluster.end("prepare")
    cluster.end("lr-0")
    cluster.settle()
    assert [cluster.kin.is_awaited(cluster.key(name)) for name in ("prepare", "lr-0")] == [False, True]
    cluster.write(cluster.key("prepare"), None)
    cluster.end("lr-1")
    cluster.restart()
    cluster.settle()
    assert (cluster.running(), cluster.kin.is_awaited(cluster.key("lr-0"))) == (["report"], False)


def test_another_namespace_has_no_say():
    cluster = Cluster()
    cluster.submit("first", namespace="other")
    cluster.submit("second", after=["first"])
    cluster.settle()
    cluster.end("first")
    cluster.settle()
    assert cluster.progress("second").reason == "AwaitingJobs"

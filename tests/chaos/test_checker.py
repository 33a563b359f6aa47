"""Each rule catches a planted fault, and passes the sound cluster that differs from it by just that."""

import ast
import itertools
import json
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.chaos import checker
from tests.chaos.checker import reports
from tests.chaos.checker.judge import CALM_SECONDS, MENDING_SECONDS, Judge
from tests.chaos.checker.reports import Run
from tests.chaos.checker.world import Order, World

A, B = "GPU-a", "GPU-b"
HALF = (8000, 50)
END = 1000


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Scene:
    """A sound node of two cards."""

    def __init__(self):
        self.world, self.judge = World(now=END), Judge()
        self.node()
        self.cards()

    def put(self, kind, name, *, event="MODIFIED", metadata=None, **fields):
        thing = {"metadata": {"name": name, "uid": name, **(metadata or {})}, **fields}
        self.world.take(kind, event, [thing] if event == "LISTED" else thing)
        self.judge.after_change(self.world)

    def node(self, allocatable=2, **spec):
        status = {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": str(allocatable)}}
        self.put("Node", "node1", spec=spec, status=status)

    def cards(self, holders=(), **of_first):
        cards = [{"id": A, "memoryMib": 16300, "reservedMib": 300, **of_first}, {"id": B, "memoryMib": 16300}]
        self.put("NodeCards", "node1", status={"cards": cards, "holders": {A: list(holders)}})

    def job(self, name="train", state="Running", *, code=None, event="MODIFIED", **order):
        self.world.orders.setdefault(name, Order(name=name, **order))
        progress = {"state": state, "endedAt": stamp(END), "incidents": 1}
        failure = {"firstFailure": {"cause": "Error", "exitCode": code}} if code else {}
        self.put("PyTorchJob", name, event=event, status={"drover": progress | failure})

    def succeeded(self, **order):
        self.run("done", finished=True, began=1, last_beat=2)
        self.job(state="Succeeded", **order)

    def child(self, kind, name, *, metadata=None, **fields):
        self.put(kind, name, metadata={"ownerReferences": [{"name": "train"}], **(metadata or {})}, **fields)

    def pod(self, name, card=A, share=None, *, phase="Running", node="node1", created=0, attempt=1, **more):
        grant = {"id": card} | (dict(zip(("memoryMib", "compute"), share, strict=True)) if share else {})
        metadata = {
            "creationTimestamp": stamp(created),
            "labels": {"drover.dev/attempt": str(attempt)},
            "annotations": {"drover.dev/cards": json.dumps({"containers": {"main": [grant]}})} if node else {},
        }
        started = {"startTime": stamp(0), "containerStatuses": [{"state": {"running": {}}}]}
        status = {"phase": phase} | ({} if phase == "Pending" else started)
        self.child("Pod", name, metadata=metadata, spec={"nodeName": node}, status=status, **more)

    def run(self, pod, **fields):
        usual = Run(job="train", pod=pod, pod_uid=pod, began=10, last_beat=20, cards=(A,), devices=1)
        self.world.runs.append(replace(usual, **fields))

    def broken(self, seconds=0, *, calm=False, leaders=("operator", "scheduler")):
        for name in ("operator", "scheduler"):
            self.put("Lease", name, spec={"renewTime": stamp(self.world.now - (0 if name in leaders else 60))})
        self.judge.after_time(self.world, 0, calm=calm)
        self.judge.after_time(self.world, seconds, calm=calm)
        return {each.rule for each in self.judge.violations.values()}


@pytest.fixture
def scene():
    return Scene()


@pytest.mark.parametrize(
    ("first", "second", "is_over"),
    [(None, None, True), (None, HALF, True), (HALF, HALF, False), (HALF, (8001, 0), True), (HALF, (1, 51), True)],
)
class TestOverbooking:
    @pytest.mark.parametrize("phase", ["Pending", "Running"])
    def test_as_the_api_says_if_only_for_a_moment(self, scene, first, second, is_over, phase):
        scene.pod("one", A, first)
        scene.pod("two", A, second, phase=phase)
        scene.pod("two", B, second)
        assert scene.broken() == ({"overbooked"} if is_over else set())

    def test_as_the_containers_saw(self, scene, first, second, is_over):
        scene.job("one", share=first), scene.job("two", share=second)
        scene.run("one", job="one", share=first)
        scene.run("later", job="two", share=second, began=20.1, last_beat=30)
        assert not scene.broken()
        scene.run("two", job="two", share=second, began=19.9)
        assert scene.broken() == ({"overbooked"} if is_over else set())


def test_a_card_is_free_once_its_pod_has_ended(scene):
    scene.pod("one", phase="Succeeded")
    scene.pod("two")
    assert not scene.broken()


def test_a_pod_that_the_agent_moved_counts_against_those_that_it_admits(scene):
    scene.pod("moved", B, phase="Pending")
    scene.pod("moved", A)
    scene.pod("next", A, phase="Pending")
    assert not scene.broken()
    scene.pod("next", A)
    assert scene.broken() == {"overbooked"}


@pytest.mark.parametrize("got", [{"cards": (B,)}, {"devices": 2}, {"devices": 0, "cards": ()}, {"share": HALF}])
def test_a_container_with_other_cards_than_its_pod(scene, got):
    scene.job(), scene.pod("one"), scene.pod("two", B)
    scene.run("two", cards=(B,), began=0, last_beat=1)
    assert not scene.broken()
    scene.run("one", **got)
    assert scene.broken() == {"wrong cards"}


@pytest.mark.parametrize("other", [{"node": None, "phase": "Pending"}, {"phase": "Failed"}, {"attempt": 2}])
def test_a_gang_left_partial(scene, other):
    scene.job(size=2), scene.pod("one"), scene.pod("two", B)
    assert not scene.broken(1000)
    scene.pod("two", B, **other)
    assert not scene.broken(1000, leaders=["operator"])
    assert not scene.broken(MENDING_SECONDS)
    assert scene.broken(1) == {"partial"}


def test_what_was_mended_starts_its_time_anew(scene):
    scene.job(size=2), scene.pod("one")
    for _ in range(2):
        assert not scene.broken(MENDING_SECONDS)
        scene.pod("two", B), scene.broken()
        scene.pod("two", B, event="DELETED")


@pytest.mark.parametrize(
    ("order", "finished", "is_lost"),
    [
        ({}, True, True),
        ({"expires": True}, False, True),
        ({"expires": True}, True, False),
        ({"withdrawn": True}, False, False),
    ],
)
def test_a_job_that_vanishes(scene, order, finished, is_lost):
    scene.job(**order), scene.run("one", finished=finished)
    scene.world.take("PyTorchJob", "LISTED", [])
    assert scene.broken() == ({"lost"} if is_lost else set())


@pytest.mark.parametrize(
    ("outcome", "state", "code", "finishers", "is_lost"),
    [
        ("Succeeded", "Succeeded", None, 1, False),
        ("Succeeded", "Succeeded", None, 2, True),
        ("Succeeded", "Failed", 3, 1, True),
        ("Failed", "Failed", 3, 1, False),
        ("Failed", "Failed", 137, 1, True),
        ("Failed", "Succeeded", None, 1, True),
    ],
)
def test_a_job_that_ends_otherwise_than_its_script(scene, outcome, state, code, finishers, is_lost):
    scene.run("one", finished=True), scene.run("one", finished=True, began=30, last_beat=40)
    scene.job(state=state, code=code, outcome=outcome, finishers=finishers)
    assert scene.broken() == ({"lost"} if is_lost else set())


@pytest.mark.parametrize(
    "plant",
    [
        lambda scene: (scene.job(state="Pending"), scene.job(state="Succeeded")),
        lambda scene: scene.pod("new", created=END + 2),
        lambda scene: scene.run("done", began=END + 11, last_beat=END + 12),
    ],
    ids=["status", "pod", "container"],
)
def test_a_job_that_runs_again(scene, plant):
    scene.succeeded(), scene.pod("old", phase="Succeeded", created=END)
    assert not scene.broken()
    plant(scene)
    assert scene.broken() == {"run again"}


@pytest.mark.parametrize(
    "plant",
    [
        lambda scene: scene.pod("done"),
        lambda scene: scene.child("PodGroup", "train"),
        lambda scene: setattr(scene.world.orders["train"], "cleans_up", True),
        lambda scene: setattr(scene.world.orders["train"], "expires", True),
        lambda scene: (
            setattr(scene.world.orders["train"], "withdrawn", True),
            scene.job(state="Succeeded", event="DELETED"),
        ),
        lambda scene: scene.world.ledgers.update(node1={"done"}),
        lambda scene: scene.cards(holders=["done"]),
        lambda scene: scene.run("done", began=5, last_beat=END),
    ],
    ids=["pod", "group", "service", "job", "orphans", "ledger", "holder", "process"],
)
def test_a_leak(scene, plant):
    scene.succeeded(), scene.pod("done", phase="Succeeded"), scene.child("Service", "done")
    assert not scene.broken(1000, calm=True)
    plant(scene)
    assert not scene.broken(MENDING_SECONDS)
    assert scene.broken(1) == {"leaked"}


@pytest.mark.parametrize(
    ("rule", "plant"),
    [
        ("stuck", lambda scene: scene.job(state="Restarting")),
        ("stuck", lambda scene: scene.world.orders.update(unseen=Order(name="unseen"))),
        ("stuck", lambda scene: scene.node(taints=[{"key": "node.kubernetes.io/unreachable"}])),
        ("stuck", lambda scene: scene.put("Component", "agent", status={"containerStatuses": [{"ready": False}]})),
        ("leaked", lambda scene: scene.node(allocatable=1)),
        ("leaked", lambda scene: scene.cards(fault="Xid 48")),
    ],
    ids=["job", "unseen", "node", "component", "allocatable", "card"],
)
def test_what_does_not_pass_once_the_faults_have_stopped(scene, rule, plant):
    plant(scene)
    assert not scene.broken(1000)
    assert not scene.broken(CALM_SECONDS, calm=True)
    assert scene.judge.pending
    assert scene.broken(1, calm=True, leaders=()) == {rule}
    assert not scene.judge.pending


def test_a_report_is_read_at_any_length():
    report = (
        "began train train-0 uid 5.5\ndevices /dev/nvidia3 /dev/nvidia10\nshare 8000:50\n"
        "GPU 0: Tesla (UUID: GPU-a)\nbeat 6.25\nbeat 7.25\nfinished\n"
    )
    runs = [run for run, _ in itertools.groupby(reports.parse(report[:end]) for end in range(len(report) + 1))]
    first = Run(job="train", pod="train-0", pod_uid="uid", began=5.5, last_beat=6.25, cards=(A,), devices=2, share=HALF)
    assert runs == [None, first, replace(first, last_beat=7.25), replace(first, last_beat=7.25, finished=True)]


@pytest.mark.parametrize("path", sorted(Path(checker.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_the_checker_shares_no_code_with_drover(path):
    allowed = {*sys.stdlib_module_names, "kubernetes", "urllib3"}
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
                assert name.partition(".")[0] in allowed or name.startswith(checker.__name__), name

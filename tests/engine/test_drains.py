"""Nodes that are to be empty by a time: what they still take, and how their gangs are moved."""

import random

import pytest
from msgspec.structs import replace

from drover.engine.outlook import foresee
from drover.model.disruption import Budget
from drover.model.nodes import Drain, Toleration
from drover.model.outlook import Verdict
from drover.model.pods import Life
from tests.engine.builders import node, running, shape
from tests.engine.office import GRACE, HOUR, Office, queue

MARGIN = 10


def drain(office, name, by, reason="New firmware"):
    office.cluster.put_node(replace(node(name), drain=None if by is None else Drain(by, reason)))
    office.settle()


def warnings(office):
    """What stands, by pod."""
    said = {uid: warning for plan in office.plans for uid, warning in plan.warnings.items()}
    return {office.cluster.pods[uid].name: text for uid, text in said.items() if text and uid in office.cluster.pods}


@pytest.mark.parametrize(
    ("said", "starts"),
    [
        ({}, False),
        ({"time_limit": HOUR}, True),
        ({"time_limit": 2 * HOUR - GRACE - MARGIN}, True),
        ({"time_limit": 2 * HOUR - GRACE}, False),
        ({"time_limit": HOUR, "life": Life(grace=HOUR)}, False),
        ({"life": Life(deadline=HOUR)}, True),
        ({"queue": "short"}, True),
        ({"preemptable": True}, False),
    ],
)
def test_a_drained_node_takes_only_what_will_be_gone_in_time(said, starts):
    office = Office(queue("short", default_time_limit=HOUR), nodes=1)
    drain(office, "n1", 2 * HOUR)
    office.submit("job", 8, **said)
    assert bool(office.running()) is starts


def test_no_toleration_lets_a_pod_outstay_a_drain():
    office = Office(nodes=1)
    drain(office, "n1", HOUR)
    office.submit("job", shape(8, tolerations=(Toleration(operator="Exists"),)))
    assert not office.running()


def test_a_job_that_is_kept_off_says_so_and_starts_when_the_drain_is_called_off():
    office = Office(nodes=2)
    drain(office, "n1", 2 * HOUR)
    office.submit("wide", 8, 2)
    assert office.why("wide") == (
        "Maintenance: It would fit now, but n1 is to be empty by 1970-01-01 02:00 UTC for maintenance (New firmware). "
        "It has no time limit. If given a time limit that ends it by 1970-01-01 01:59 UTC, it would start now."
    )
    office.submit("small", 1)
    assert office.nodes("small") == ["n2"], "no room is kept for a job that cannot start before the maintenance"
    office.cluster.line.wake_all()
    office.settle()
    assert office.why("wide").startswith("Maintenance: It does not fit on the other nodes, and n1 is to be empty")
    office.finish("small")
    office.wait(3 * HOUR)
    assert "n1 is closed for maintenance (New firmware)." in office.why("wide")
    drain(office, "n1", None)
    assert office.running() == {"wide"}


def test_a_job_that_would_wait_anyway_names_the_drained_nodes_among_its_reasons():
    office = Office(running("n1", 8), running("n2", 8), nodes=2)
    drain(office, "n1", HOUR)
    office.submit("job", 8)
    assert office.why("job").startswith("Capacity: ")
    assert "1 node is due for maintenance before it would end" in office.why("job")


def test_a_gang_is_warned_and_moved_whole_at_the_last_moment_that_leaves_it_its_grace():
    office = Office(queue("q", checkpoint_grace=600), nodes=2)
    job = office.submit("job", 8, 2, queue="q")
    office.add(node("n3"))
    drain(office, "n1", 2 * HOUR)
    assert list(warnings(office).values()) == [
        "It will be moved at 1970-01-01 01:49 UTC, with 10m to save its work: "
        "n1 is to be empty by 1970-01-01 02:00 UTC for maintenance (New firmware)."
    ]
    office.wait(2 * HOUR - 600 - MARGIN - 1)
    assert not job.evictions
    office.wait(1)
    assert [(len(each.pods), each.least_grace) for each in job.evictions] == [(2, 600)]
    office.wait(600)
    assert office.nodes("job") == ["n2", "n3"]


def test_a_longer_checkpoint_grace_brings_the_move_forward():
    office = Office(queue("q"), nodes=1)
    job = office.submit("job", 8, queue="q")
    drain(office, "n1", HOUR)
    office.add(queue("q", checkpoint_grace=HOUR))
    office.settle()
    assert job.evictions


def test_a_drain_that_is_called_off_takes_its_warnings_back_and_moves_nobody():
    office = Office(nodes=1)
    job = office.submit("job", 8)
    drain(office, "n1", HOUR)
    assert warnings(office)
    drain(office, "n1", None)
    office.wait(2 * HOUR)
    assert (warnings(office), job.evictions) == ({}, [])


def test_what_ends_in_time_and_other_schedulers_pods_are_left_alone():
    office = Office(running("n1", 4), nodes=1)
    job = office.submit("job", 4, time_limit=HOUR)
    drain(office, "n1", 2 * HOUR)
    office.wait(3 * HOUR)
    assert (warnings(office), job.evictions, job.ended) == ({}, [], HOUR)
    assert not office.cluster.pods["on-n1"].terminating


def test_an_elastic_gang_gives_up_only_its_pods_on_the_node():
    office = Office(nodes=3)
    job = office.submit("job", 8, 3, minimum=2)
    drain(office, "n2", 0)
    assert [pod.node for each in job.evictions for pod in each.pods] == ["n2"]


def test_a_disruption_budget_holds_a_move_up_until_it_allows_it():
    office = Office(nodes=1)
    job = office.submit("job", 8)
    office.cluster.put_budget("team", "all", Budget((), 0))
    drain(office, "n1", 0)
    office.wait(HOUR)
    assert not job.evictions
    assert "once its disruption budget allows" in warnings(office)["job-0"]
    office.cluster.put_budget("team", "all", Budget((), 1))
    office.settle()
    assert job.evictions


def test_room_is_not_kept_on_a_node_that_the_holder_can_no_longer_use():
    office = Office(nodes=1)
    office.submit("first", 4, runs=3 * HOUR)
    drain(office, "n1", 4 * HOUR)
    office.submit("wide", 8, time_limit=3 * HOUR)
    office.submit("small", 1, time_limit=2 * HOUR, submitter="other")
    assert office.why("small").startswith("Turn")
    office.wait(HOUR)
    assert office.running() == {"first", "small"}


def test_an_estimate_counts_the_drain_and_the_room_that_a_move_frees():
    office = Office(nodes=2)
    office.submit("wide", 8, 2)
    drain(office, "n1", HOUR)
    waits = office.submit("waits", 8)
    assert foresee(office.cluster, waits.key, 0, lambda: False).start.timestamp() == HOUR - MARGIN

    office = Office(nodes=1)
    drain(office, "n1", HOUR)
    outlook = foresee(office.cluster, office.submit("waits", 8).key, 0, lambda: False)
    assert (outlook.verdict, outlook.reason, outlook.start) == (Verdict.LATER, "Maintenance", None)
    assert "maintenance to be over" in outlook.basis


@pytest.mark.parametrize("seed", range(10))
def test_every_node_is_empty_by_its_time_and_nothing_that_it_took_since_is_moved(seed):
    chance, office, times = random.Random(seed), Office(queue("q", checkpoint_grace=300), nodes=4), {}
    for step in range(25):
        limit = chance.choice([None, 600, HOUR, 3 * HOUR])
        terms = {"queue": "q", "time_limit": limit, "preemptable": chance.random() < 0.3}
        office.submit(f"j{step}", chance.choice([1, 4, 8]), chance.randint(1, 2), runs=chance.uniform(1, 9000), **terms)
        if step in (5, 10, 15):
            times[f"n{step // 5}"] = office.now, office.now + chance.uniform(400, 2 * HOUR)
            drain(office, f"n{step // 5}", times[f"n{step // 5}"][1])
        office.wait(chance.uniform(0, 1200))
        assert not [
            pod for pod in office.cluster.pods.values() if pod.node in times and times[pod.node][1] <= office.now
        ]
    for move in (move for plan in office.plans for move in plan.moves):
        assert any(pod.node in times and pod.start <= times[pod.node][0] for pod in move.pods)

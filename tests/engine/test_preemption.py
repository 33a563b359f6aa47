"""Who is evicted, for whom, and what happens to the room."""

import pytest
from msgspec.structs import replace

from drover.engine.clearing import OVERDUE
from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.model.disruption import Budget
from drover.model.nodes import Requirement
from drover.model.pods import HostPort, Life, Phase
from drover.model.terms import Priority
from tests.engine.builders import cards, node, pod, put, shape, where
from tests.engine.office import GRACE, HOUR, Office, queue, quota
from tests.engine.servers import asking, gpus, share


def messages(office, name):
    return [eviction.message for eviction in office.jobs[name].evictions]


def test_a_gang_gets_a_free_node_and_a_victims():
    office = Office(nodes=2)
    office.submit("low", 8, preemptable=True)
    office.submit("high", 8, 2, priority=10, submitter="ann")
    assert office.why("high") == "Preempting: Has room held on n1 and n2, and starts when 1 pod exits."
    assert messages(office, "low") == ["Preempted by high of ann in queue default, which has a higher priority (10)."]
    office.wait(GRACE)
    assert office.running() == {"high"}


def test_a_victim_in_another_namespace_is_not_told_the_jobs_name():
    office = Office(queue("a", deserved=8), queue("b", deserved=0), nodes=1)
    office.submit("borrower", 8, queue="b", preemptable=True, namespace="other")
    office.submit("secret", 8, queue="a", submitter="ann")
    assert messages(office, "borrower") == [
        "Preempted by a job of ann in queue a: queue b held more than its share, and this job may overcommit."
    ]


@pytest.mark.parametrize(
    "high",
    [
        {"cards": 8, "pods": 2},
        {"cards": shape(8, selector=(("field:metadata.name", "n2"),))},
        {"cards": shape(4, cpu=200)},
        {"cards": 8, "preempts": False},
        {"cards": 8, "queue": "capped"},
    ],
)
def test_nobody_is_evicted_in_vain(high):
    office = Office(queue("capped", capability=4), nodes=2)
    office.submit("low", 8, on="n1", preemptable=True)
    office.submit("protected", 1, on="n2")
    office.submit("high", priority=10, **high)
    assert office.evicted() == set()


def test_a_class_of_the_chart_preempts_though_kube_scheduler_may_not():
    office = Office(nodes=1)
    office.cluster.put_priority("high", Priority(1000, preempts=True))
    office.submit("low", 8, preemptable=True)
    office.submit("high", 8, priority_class="high", preempts=False)
    assert office.evicted() == {"low"}


def test_the_room_is_held_and_the_victim_returns_to_its_place():
    office = Office(nodes=1)
    office.submit("victim", 6, preemptable=True)
    office.wait(10)
    office.submit("later", 8, preemptable=True)
    office.submit("high", 8, priority=10, runs=HOUR)
    office.submit("sneak", 2, priority=20, preempts=False, runs=1)
    assert "sneak" not in office.running()
    office.finish("sneak")
    office.wait(GRACE + HOUR)
    assert (office.running(), len(messages(office, "victim"))) == ({"victim"}, 1)


def test_the_least_work_is_taken():
    office = Office(nodes=3)
    office.submit("old", 8, on="n1", preemptable=True)
    office.wait(5 * HOUR)
    office.submit("half-a", 4, on="n2", preemptable=True)
    office.submit("half-b", 4, on="n2", preemptable=True)
    office.submit("dearer", 8, on="n3", preemptable=True, priority=5)
    office.wait(60)
    office.submit("high", 4, priority=10)
    assert office.evicted() in ({"half-a"}, {"half-b"})


@pytest.mark.parametrize(("pods", "expected"), [(1, {"single-0"}), (3, {"wide"})])
def test_a_wide_gang_goes_only_where_that_costs_less_than_many_small_ones(pods, expected):
    office = Office(nodes=6)
    office.submit("single-0", 8, preemptable=True)
    for index in (1, 2):
        office.submit(f"single-{index}", 8, preemptable=True)
    office.wait(100)
    office.submit("wide", 8, 3, preemptable=True)
    office.wait(100)
    office.submit("high", 8, pods, priority=10)
    assert office.evicted() == expected


def test_an_elastic_gang_gives_up_optional_pods_or_goes_whole():
    office = Office(nodes=2)
    elastic = office.submit("elastic", 4, 4, minimum=2, preemptable=True)
    office.wait(HOUR)
    office.submit("first", 8, priority=10)
    assert sorted(each.name for each in elastic.evictions[0].pods) == ["elastic-2", "elastic-3"]
    office.wait(GRACE)
    office.submit("second", 4, priority=10)
    assert len(elastic.evictions[1].pods) == 2
    office.wait(GRACE)
    office.finish("first", "second")
    assert len(office.nodes("elastic")) == 4


def test_a_victim_is_found_for_a_host_port_and_for_a_share():
    office = Office(nodes=1)
    office.submit("idle", 1, preemptable=True)
    office.submit("listening", shape(ports=[HostPort(80)]), preemptable=True)
    office.submit("high", shape(1, ports=[HostPort(80)]), priority=10)
    assert office.evicted() == {"listening"}

    office = Office()
    gpus("n1", count=1).join(office.cluster)
    for name, percent in (("small", 20), ("medium", 30), ("large", 50)):
        office.submit(name, asking("p", share(percent * 140)).shape, preemptable=True)
    office.wait(60)
    office.submit("high", asking("p", share(28 * 140)).shape, priority=10)
    assert office.evicted() == {"medium"}


def test_disruption_budgets_are_kept():
    office = Office(nodes=2)
    office.cluster.put_budget("team", "web", Budget((Requirement("app", "In", ("web",)),), 1))
    for index in range(4):
        office.submit(f"web-{index}", 4, preemptable=True, labels={"app": "web"})
    office.submit("high", 8, priority=10)
    assert office.evicted() == set()
    office.cluster.put_budget("team", "web", Budget((Requirement("app", "In", ("web",)),), 2))
    office.settle()
    assert len(office.evicted()) == 2


def test_a_queue_gives_its_work_a_least_run_time_and_time_to_checkpoint():
    office = Office(queue("default", least_run_time=600, checkpoint_grace=120), nodes=1)
    office.submit("low", 8, preemptable=True)
    high = office.submit("high", 8, priority=10)
    office.wait(HOUR)
    assert high.starts == [720]


def test_priority_frees_quota_as_well_as_room():
    office = Office(queue("q", capability=8), nodes=3)
    office.submit("elsewhere", 8, preemptable=True)
    office.submit("low", 8, queue="q", preemptable=True)
    office.submit("high", 8, queue="q", priority=10)
    office.submit("sneak", 8, queue="q", preemptable=True)
    office.wait(GRACE)
    assert (office.running(), office.evicted()) == ({"elsewhere", "high"}, {"low"})


def test_lent_quota_comes_back_and_no_more_than_that():
    office = Office(queue("a", deserved=8), queue("b", deserved=8), nodes=2)
    for index in range(4):
        office.submit(f"b-{index}", 4, queue="b", preemptable=True)
    for index in range(3):
        office.submit(f"a-{index}", 4, queue="a", preemptable=True)
    office.wait(HOUR)
    assert len(office.evicted()) == 2
    assert sorted(name[0] for name in office.running()) == ["a", "a", "b", "b"]


@pytest.mark.parametrize("lender", [{"reclaimable": False}, {"deserved": 8}])
def test_some_queues_are_not_reclaimed_from(lender):
    office = Office(queue("a", deserved=8), queue("b", **{"deserved": 0} | lender), nodes=1)
    office.submit("held", 8, queue="b", preemptable=True)
    office.submit("owner", 8, queue="a", priority=100)
    assert office.evicted() == set()


def test_weights_alone_give_entitlements_and_divide_what_a_third_queue_leaves():
    office = Office(queue("a"), queue("b", weight=2), queue("c", weight=3), nodes=3)
    office.submit("c", 3, queue="c")
    for name in "ab":
        for index in range(21):
            office.file(f"{name}-{index}", 1, queue=name, preemptable=True)
        office.settle()
    office.wait(HOUR)
    assert [sum(job.startswith(f"{name}-") for job in office.running()) for name in "ab"] == [7, 14]
    assert sum(len(job.evictions) for job in office.jobs.values()) == 14


def test_in_a_tree_only_the_borrowing_branch_gives_back():
    queues = [queue("x", deserved=8), queue("y", deserved=16)]
    queues += [queue("y1", parent="y", deserved=8), queue("y2", parent="y", deserved=8)]
    office = Office(*queues, nodes=3)
    for name in ("y2-a", "y2-b", "y1-a"):
        office.submit(name, 8, queue=name[:2], preemptable=True)
        office.wait(HOUR)
    office.submit("owner", 8, queue="x")
    assert office.evicted() == {"y2-b"}


def test_a_quota_of_one_model_is_reclaimed_though_another_is_idle():
    office = Office(queue("q", deserved=quota(a100=8, t4=0)), node("a"), node("t"))
    for name, model in (("a", "a100-80g"), ("t", "t4")):
        office.cluster.put_cards(name, [replace(card, model=model) for card in cards(name)], {})
    office.submit("borrower", 8, on="a", preemptable=True)
    office.submit("owner", 8, queue="q")
    office.wait(GRACE)
    assert office.nodes("owner") == ["a"]


def test_protected_work_takes_the_place_of_its_own_queues_borrowing():
    office = Office(queue("q", deserved=8), nodes=2)
    office.submit("borrowing", 8, 2, queue="q", preemptable=True)
    office.submit("protected", 8, queue="q")
    assert office.evicted() == {"borrowing"}


def test_a_deleted_preemptor_gives_its_room_up():
    office = Office(nodes=1)
    office.submit("low", 4, preemptable=True)
    office.submit("high", 8, priority=10)
    office.submit("small", 4)
    office.finish("high")
    assert (office.running(), office.cluster.holds) == ({"small"}, {})


def test_a_victim_that_will_not_go_is_not_waited_for_for_ever():
    office = Office(nodes=2)
    office.submit("other", 8, preemptable=True)
    office.wait(HOUR)
    office.submit("stuck", 8, preemptable=True)
    office.submit("high", 8, priority=10)
    assert (office.evicted(), office.plans[-1].wake_at) == ({"stuck"}, HOUR + GRACE + OVERDUE)
    office.now += GRACE + OVERDUE
    office.settle()
    assert office.evicted() == {"stuck", "other"}


def test_a_new_leader_holds_the_room_and_evicts_nobody_else():
    office = Office(nodes=2)
    for name in ("one", "two"):
        office.submit(name, 6, preemptable=True)
    office.submit("high", 8, priority=10)
    (seat,) = office.cluster.holds[office.jobs["high"].key].seats

    cluster = Cluster()
    put(cluster, node("n1"), node("n2"), (gang.group for gang in office.cluster.gangs.values()))
    put(cluster, (replace(each, nominated=seat.node if each.waits else "") for each in office.cluster.pods.values()))
    put(cluster, (pod(name, shape(2), priority=20, preempts=False) for name in ("urgent", "too")))
    plan = schedule(cluster, 5)
    assert [eviction for each in plan.preemptions for eviction in each.evictions] == []
    assert list(where(plan).values()) == [{"n1": "n2", "n2": "n1"}[seat.node]]


def test_room_that_another_scheduler_has_nominated_is_left_alone():
    office = Office(pod("theirs", shape(8), ours=False, nominated="n1"), nodes=1)
    office.submit("ours", 1)
    assert office.running() == set()
    office.cluster.remove_pod("theirs")
    office.settle()
    assert office.running() == {"ours"}


def scattered(*, defragment, **small):
    office = Office(nodes=3, defragment=defragment)
    for name, count in (("a", 2), ("b", 2), ("c", 3), ("d", 3)):
        filler = {"b": 4, "c": 5, "d": 5}.get(name)
        office.submit(name, count, **{"preemptable": True} | small)
        if filler:
            office.submit(f"filler-{name}", filler)
    office.finish("filler-b", "filler-c", "filler-d")
    return office


def test_scattered_cards_are_gathered_by_moving_as_few_jobs_as_can_be():
    office = scattered(defragment=True)
    office.submit("whole", 8)
    office.wait(GRACE)
    assert office.evicted() in ({"c"}, {"d"})
    assert office.running() == {"a", "b", "c", "d", "whole"}


@pytest.mark.parametrize(("on", "small"), [(False, {}), (True, {"preemptable": False}), (True, {"life": Life()})])
def test_otherwise_the_job_says_that_they_are_scattered(on, small):
    office = scattered(defragment=on, **small)
    office.submit("whole", 8)
    assert office.evicted() == set()
    assert office.why("whole") == (
        "Fragmented: Needs 8 cards (1 pod of 8 nvidia.com/gpu); 14 are free, but no node has more than 5. "
        "With 5 cards a pod it would start now."
    )


def test_nobody_is_moved_who_would_find_no_room():
    office = Office(nodes=2, defragment=True)
    office.submit("a", 5, preemptable=True)
    office.submit("b", 5, preemptable=True)
    office.submit("six", 6)
    assert office.evicted() == set()


@pytest.mark.parametrize("terms", [{"preemptable": True}, {}], ids=["held", "reserved"])
def test_room_stays_promised_while_an_agent_has_yet_to_free_an_ended_pods_cards(terms):
    office = Office(nodes=2)
    office.submit("other", 8, life=Life(endless=True), **terms)
    office.wait(HOUR)
    office.submit("ending", 4, **terms)
    office.submit("large", 8, priority=10)
    office.submit("small", 4)
    (ending,) = office.pods("ending")
    office.cluster.put_cards(ending.node, cards(ending.node), {card: [ending.uid] for card in ending.cards})
    office.cluster.put_pod(replace(ending, phase=Phase.FAILED))
    office.now += 20
    office.settle()
    assert office.running() == {"other"}
    office.cluster.put_cards(ending.node, cards(ending.node), {})
    office.settle()
    assert office.running() == {"other", "large"}


def test_a_preemptor_does_not_wait_for_the_victims_of_a_later_one_on_its_node():
    office = Office(queue("owner", deserved=8), queue("borrower", deserved=0, preemptable=True), nodes=1)
    for index in range(4):
        office.submit(f"borrower-{index}", 2, queue="borrower")
    owners = []
    for index in range(3):
        owners.append(office.submit(f"owner-{index}", 2, queue="owner"))
        office.wait(20)
    office.wait(HOUR)
    assert [job.starts for job in owners] == [[GRACE], [20 + GRACE], [40 + GRACE]]
    assert len(office.evicted()) == 3

"""Whose turn it is, and that nobody's never comes."""

import pytest
from msgspec.structs import replace

from drover.engine.bids import inherit_bid, read_bid
from drover.engine.forecast import PATIENCE
from drover.model.disruption import Budget
from drover.model.nodes import Drain
from drover.model.pods import Life
from drover.model.queues import NodeGroups
from drover.model.terms import Terms
from tests.engine.builders import node, pod, shape
from tests.engine.office import GRACE, HOUR, Office, queue

ENDLESS = Life(endless=True, replaced=True)


def started(office):
    return [name for _, name in sorted((job.starts[0], name) for name, job in office.jobs.items() if job.starts)]


@pytest.mark.parametrize("apart", ["submitter", "namespace"])
def test_a_thousand_jobs_do_not_bury_anothers_one(apart):
    office = Office(nodes=1)
    for index in range(40):
        office.file(f"many-{index}", 4, runs=HOUR + index, **{apart: "ann"})
    office.settle()
    office.wait(60)
    one = office.submit("one", 4, runs=60, **{apart: "bo"})
    office.wait(HOUR)
    assert one.starts == [HOUR]


def test_users_who_arrive_together_alternate():
    office = Office(nodes=1)
    for user in ("ann", "bo"):
        for index in range(8):
            office.file(f"{user}-{index}", 1, submitter=user)
    office.settle()
    assert office.running() == {f"{user}-{index}" for user in ("ann", "bo") for index in range(4)}


def test_card_hours_are_remembered_after_the_job_and_fade():
    office = Office(nodes=1)
    office.submit("long", 8, runs=10 * HOUR, submitter="ann")
    office.wait(10 * HOUR)

    def first_of_two(round_):
        office.file(f"ann-{round_}", 8, runs=1, submitter="ann")
        office.file(f"bo-{round_}", 8, runs=1, submitter="bo")
        office.settle()
        (first,) = office.running()
        office.wait(2)
        return first

    assert first_of_two(1) == "bo-1"
    office.wait(10 * 24 * HOUR)
    office.submit("short", 8, runs=HOUR, submitter="bo")
    office.wait(HOUR)
    assert first_of_two(2) == "ann-2"


def test_queues_divide_the_cluster_by_weight_and_priority_goes_first():
    office = Office(queue("a", weight=3), queue("b"), queue("urgent", priority=1), nodes=3)
    for name in ("a", "b", "urgent"):
        for index in range(8 if name == "urgent" else 24):
            office.file(f"{name}-{index}", 1, queue=name)
    office.settle()
    counts = [sum(job.startswith(f"{name}-") for job in office.running()) for name in ("a", "b", "urgent")]
    assert counts == [12, 4, 8]


def test_owners_go_before_borrowers():
    office = Office(queue("a", deserved=0, priority=5), queue("b", deserved=8), nodes=1)
    office.file("borrower", 8, queue="a", preemptable=True)
    office.submit("owner", 8, queue="b")
    assert (office.running(), office.evicted()) == ({"owner"}, set())


def test_two_gangs_never_each_hold_a_part():
    office = Office(nodes=3)
    office.file("x", 8, 2, runs=HOUR)
    office.submit("y", 8, 2, runs=HOUR)
    assert (office.nodes("x"), office.nodes("y")) == (["n1", "n2"], [])
    office.wait(2 * HOUR)
    assert office.jobs["y"].ended == 2 * HOUR


@pytest.mark.parametrize("limit", [None, HOUR])
@pytest.mark.parametrize("small_queue", ["default", "other"])
def test_a_large_job_does_not_starve_behind_a_stream_of_small_ones(limit, small_queue):
    office = Office(queue("other"), nodes=2)
    for index in range(60):
        if index == 8:
            large = office.submit("large", 8, 2, runs=HOUR)
        office.submit(f"small-{index}", 2, runs=HOUR, time_limit=limit, queue=small_queue, submitter=f"u{index}")
        office.wait(HOUR / 8)
    assert large.starts[0] - large.created <= HOUR


def test_a_large_job_does_not_starve_of_quota_either_and_keeps_no_nodes_for_that():
    office = Office(queue("q", deserved=8), nodes=3)
    for index in range(30):
        if index == 4:
            large = office.submit("large", 8, runs=HOUR, queue="q")
            office.submit("elsewhere", 8, 2, runs=60)
            assert "elsewhere" in office.running()
        office.submit(f"small-{index}", 2, runs=HOUR, queue="q")
        office.wait(HOUR / 4)
    assert large.starts[0] - large.created <= HOUR


@pytest.fixture
def reserved():
    """Four cards are idle, and kept until 02:00 for a job that needs all eight."""
    office = Office(nodes=1)
    office.submit("running", 4, time_limit=2 * HOUR)
    office.submit("large", 8)
    return office


def test_a_job_that_would_be_in_the_way_waits_and_is_told_what_would_do(reserved):
    reserved.submit("small", 2)
    assert reserved.why("small") == (
        "Turn: It would fit now, but that room is kept for a job that has been waiting for more, and is expected to "
        "start by 1970-01-01 02:00 UTC. If given a time limit that ends it by 1970-01-01 02:00 UTC or allowed to "
        'overcommit (--overcommit, or volcano.sh/preemptable: "true"), it would start now.'
    )
    reserved.finish("large")
    assert "small" in reserved.running()


@pytest.mark.parametrize(
    ("terms", "backfills"),
    [
        ({"time_limit": 2 * HOUR}, True),
        ({"life": Life(deadline=HOUR), "runs": HOUR}, True),
        ({"time_limit": 2 * HOUR + 1}, False),
        ({"preemptable": True}, True),
        ({"preemptable": True, "life": ENDLESS}, True),
    ],
)
def test_others_backfill_only_if_they_will_be_out_of_the_way(reserved, terms, backfills):
    reserved.submit("small", 2, **terms)
    assert ("small" in reserved.running()) == backfills
    reserved.wait(2 * HOUR - 1)
    assert not reserved.evicted()
    reserved.wait(1 + GRACE)
    assert reserved.running() == {"large"}


def test_work_that_a_budget_shields_is_not_let_in_on_the_promise_of_eviction(reserved):
    reserved.cluster.put_budget("team", "all", Budget((), 0))
    reserved.submit("small", 2, preemptable=True)
    assert reserved.reason("small").code == "Turn"


def test_a_higher_priority_passes_a_reservation(reserved):
    reserved.submit("small", 2)
    reserved.submit("urgent", 2, priority=10)
    assert reserved.running() == {"running", "urgent"}


def test_a_reservation_holds_only_the_nodes_and_cards_that_it_needs():
    office = Office(nodes=2)
    office.submit("soon", 4, on="n1", time_limit=HOUR)
    office.submit("late", 4, on="n2", time_limit=9 * HOUR)
    office.submit("large", 6)
    office.submit("beside", 4)
    office.submit("rest", 2)
    office.submit("too-much", 1)
    assert (office.nodes("beside"), office.nodes("rest"), office.reason("too-much").code) == (["n2"], ["n1"], "Turn")
    office.wait(HOUR)
    assert office.jobs["large"].starts == [HOUR]


def test_each_set_of_nodes_has_a_reservation_of_its_own():
    office = Office(node("a", labels={"kind": "a"}), node("b", labels={"kind": "b"}))
    for kind in "ab":
        office.submit(f"running-{kind}", 4, on=kind, time_limit=HOUR)
        office.submit(f"large-{kind}", shape(8, selector=(("kind", kind),)))
    office.submit("small", 1)
    assert office.reason("small").code == "Turn"


def test_nothing_is_kept_idle_behind_a_deployment():
    office = Office(nodes=1)
    office.submit("serving", 1, life=ENDLESS)
    office.submit("large", 8)
    office.submit("small", 4)
    assert office.running() == {"serving", "small"}


def test_nor_for_ever_behind_a_job_that_gives_no_limit():
    office = Office(nodes=1)
    office.submit("notebook", 1)
    office.submit("large", 8)
    small = office.submit("small", 4)
    office.wait(2 * PATIENCE)
    assert small.starts == [PATIENCE]


def test_a_strict_queue_holds_all_behind_its_head_but_no_other_queue():
    office = Office(queue("q", strict=True), nodes=2)
    office.submit("one", 7, on="n1", runs=HOUR)
    office.submit("two", 4, on="n2", runs=2 * HOUR)
    office.submit("head", 8, queue="q", runs=HOUR)
    office.submit("behind", 1, queue="q")
    office.submit("other", 1)
    assert office.why("behind") == "Turn: Queue q starts jobs strictly in order, and one ahead of it cannot start yet."
    assert "other" in office.running()
    office.finish("head")
    assert "behind" in office.running()


def test_a_job_that_tolerates_delay_takes_a_fragment_or_waits_its_time():
    office = Office(nodes=2)
    patient = office.submit("patient", 2, delay_tolerance=300)
    assert office.why("patient") == (
        "Delayed: Tolerates delay, so until 1970-01-01 00:05 UTC it waits for a gap on a node or card in use. "
        "Without its delay tolerance it would start now."
    )
    office.wait(100)
    office.submit("other", 5)
    assert (patient.starts, office.nodes("patient")) == ([100], office.nodes("other"))
    second = office.submit("second", 2, delay_tolerance=300)
    office.wait(HOUR)
    assert second.starts == [400]


def test_an_elastic_gang_grows_only_after_others_have_their_minimum_and_within_quota():
    office = Office(queue("default", deserved=14), nodes=2)
    office.file("elastic", 2, 8, minimum=2)
    office.submit("plain", 6, runs=HOUR)
    assert len(office.nodes("elastic")) == 4
    assert office.why("elastic").startswith("Quota: Has its minimum of pods; the next one needs 2 cards")
    office.wait(HOUR)
    assert len(office.nodes("elastic")) == 7


@pytest.mark.parametrize(
    ("older", "newer", "first"),
    [
        ({"time_limit": 8 * HOUR}, {"time_limit": HOUR}, "newer"),
        ({"time_limit": HOUR}, {"time_limit": HOUR, "pods": 2}, "newer"),
        ({"time_limit": HOUR}, {"time_limit": 0.9 * HOUR}, "older"),
        ({}, {"time_limit": HOUR}, "newer"),
        ({"time_limit": 100 * HOUR}, {}, "older"),
        ({}, {"pods": 2}, "older"),
    ],
)
def test_a_wait_is_weighed_against_the_time_limit_and_the_size(older, newer, first):
    office = Office(node("n1", 16))
    office.submit("running", 16, runs=5 * HOUR, time_limit=6 * HOUR)
    office.submit("older", 9, runs=60, **older)
    office.wait(HOUR)
    office.submit("newer", 8, runs=60, **newer)
    office.wait(5 * HOUR)
    assert started(office)[1] == first


def test_a_strict_queue_keeps_to_age_whatever_the_limits():
    office = Office(queue("default", strict=True), nodes=1)
    office.submit("running", 8, runs=5 * HOUR)
    office.submit("older", 8, runs=60, time_limit=8 * HOUR)
    office.wait(HOUR)
    office.submit("newer", 8, runs=60, time_limit=HOUR)
    office.wait(5 * HOUR)
    assert started(office) == ["running", "older", "newer"]


def test_a_long_job_does_not_starve_behind_a_stream_of_short_ones():
    office = Office(nodes=1)
    office.submit("short", 8, runs=HOUR, time_limit=2 * HOUR)
    long = office.submit("long", 8, runs=HOUR, time_limit=12 * HOUR)
    for index in range(8):
        office.wait(HOUR / 2)
        office.submit(f"short-{index}", 8, runs=HOUR, time_limit=2 * HOUR)
        office.wait(HOUR / 2)
    assert HOUR < long.starts[0] <= 4 * HOUR


def test_idle_nodes_are_not_kept_for_a_gang_that_will_have_enough_without_them():
    office = Office(nodes=6)
    office.submit("running", 8, 4, runs=HOUR, time_limit=HOUR + 60)
    big = office.submit("big", 8, 5, runs=HOUR)
    spare, kept = office.submit("spare", 8, time_limit=9 * HOUR), office.submit("kept", 8, time_limit=9 * HOUR)
    assert office.reason("kept").code == "Turn"
    office.wait(3 * HOUR)
    assert (spare.starts, big.starts, kept.starts) == ([0], [HOUR], [2 * HOUR])


@pytest.mark.parametrize(("submitter", "start"), [("ann", 2 * HOUR + 1), ("bo", 3 * HOUR + 60)])
def test_a_job_that_has_overtaken_its_submitters_own_may_use_the_room_kept_for_that(submitter, start):
    office = Office(node("n1", 4))
    office.submit("running", 2, runs=3 * HOUR, time_limit=3 * HOUR + 1)
    office.submit("holder", 4, runs=60, time_limit=16 * HOUR, submitter="ann")
    office.wait(HOUR)
    short = office.submit("short", 1, runs=60, time_limit=4 * HOUR, submitter=submitter)
    office.wait(9 * HOUR)
    assert short.starts == [start]


@pytest.mark.parametrize("setting", ["plain", "limited", "fenced", "drained"])
def test_an_heir_bids_as_it_would_on_its_own(setting):
    groups = NodeGroups(required=("east",)) if setting == "fenced" else None
    office = Office(queue("a", default_time_limit=HOUR * (setting == "limited") or None, node_groups=groups), nodes=2)
    if setting == "drained":
        office.add(replace(node("n1"), drain=Drain(by=60.0)))
    office.add(*(pod(name, shape(1), created=age, terms=Terms(queue="a")) for age, name in enumerate("xy")))
    cluster = office.cluster
    first, heir = cluster.gangs.values()
    assert inherit_bid(cluster, heir, read_bid(cluster, first, 5)) == read_bid(cluster, heir, 5)

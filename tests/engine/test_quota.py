"""What queues may hold, and what they refuse outright."""

import pytest
from msgspec.structs import replace

from drover.engine.accounts import Account
from drover.model.queues import NodeGroups
from drover.model.terms import Priority, Terms
from tests.engine.builders import GPU, cards, node, pod, running, shape
from tests.engine.office import HOUR, Office, queue, quota
from tests.engine.servers import asking, gpus

OVERCOMMIT = 'If allowed to overcommit (--overcommit, or volcano.sh/preemptable: "true"), it would start now.'


def held(office, name):
    return office.cluster.books.accounts.held(Account(name)).get(GPU, 0) / 1000


def test_protected_work_stays_within_quota_and_the_remedy_works():
    office = Office(queue("a", deserved=8), nodes=2)
    office.submit("first", 6, queue="a")
    office.submit("second", 4, queue="a")
    assert office.why("second") == (
        f"Quota: Needs 4 cards (nvidia.com/gpu); the quota of queue a is 8, and its protected jobs hold 6. {OVERCOMMIT}"
    )
    office.finish("second")
    office.submit("again", 4, queue="a", preemptable=True)
    assert office.running() == {"first", "again"}


def test_a_ceiling_holds_for_all_and_offers_no_false_remedy():
    office = Office(queue("a", deserved=4, capability=8), nodes=2)
    office.submit("first", 8, queue="a", preemptable=True)
    office.submit("second", 1, queue="a", preemptable=True)
    assert (
        office.why("second")
        == "Quota: Needs 1 card (nvidia.com/gpu); the ceiling of queue a is 8, and its jobs hold 8."
    )
    office.finish("first")
    assert office.running() == {"second"}


@pytest.mark.parametrize(("said", "usual", "starts"), [(None, False, False), (None, True, True), (False, True, False)])
def test_work_that_does_not_say_follows_its_queue(said, usual, starts):
    office = Office(queue("a", deserved=2, preemptable=usual), nodes=1)
    office.submit("job", 4, queue="a", preemptable=said)
    assert bool(office.running()) == starts


def test_one_protected_pod_protects_its_gang():
    office = Office(queue("a", deserved=2), nodes=1)
    office.file("job", 2, 2, queue="a", preemptable=True)
    office.cluster.put_pod(replace(office.pods("job")[1], terms=Terms(preemptable=False)))
    office.settle()
    assert office.why("job").startswith("Quota: Needs 4 cards (nvidia.com/gpu), but the quota of queue a is 2.")


def test_a_job_that_can_never_be_placed_holds_no_quota_and_blocks_nobody():
    office = Office(queue("a", deserved=16, strict=True), nodes=2)
    office.submit("too-wide", 9, queue="a")
    office.submit("too-many", 8, 3, queue="a")
    office.submit("nowhere", shape(8, selector=(("zone", "none"),)), queue="a")
    office.submit("fine", 8, 2, queue="a")
    assert office.running() == {"fine"}
    assert [office.reason(name).code for name in ("too-wide", "too-many", "nowhere")] == [
        "NeverFits",
        "NeverFits",
        "Constraint",
    ]
    assert not office.cluster.reservations


def test_a_parents_bounds_hold_for_its_children_together():
    office = Office(queue("lab", capability=10), queue("x", parent="lab"), queue("y", parent="lab"), nodes=2)
    office.submit("one", 8, queue="x")
    office.submit("two", 4, queue="y")
    assert "the ceiling of queue lab is 10, and its jobs hold 8" in office.why("two")
    office.add(queue("y"))
    office.settle()
    assert (held(office, "lab"), held(office, "y"), held(office, "root")) == (8, 4, 12)


def test_a_guarantee_is_never_lent():
    office = Office(queue("kept", guarantee=6), nodes=2)
    office.submit("first", 8, preemptable=True)
    office.submit("second", 4, preemptable=True)
    assert (
        office.why("second")
        == "Quota: Needs 4 cards (nvidia.com/gpu); 8 are free, but other queues are guaranteed 6 of those."
    )
    office.submit("owner", 6, queue="kept")
    office.submit("third", 2, preemptable=True)
    assert office.running() == {"first", "owner", "third"}


def test_each_user_has_a_cap_and_unstamped_work_counts_for_its_namespace():
    office = Office(queue("default", user_limit=4), nodes=2)
    for name, submitter in (("a1", "ann"), ("a2", "ann"), ("b1", "bo"), ("n1", ""), ("n2", "")):
        office.submit(name, 3, submitter=submitter)
    assert office.running() == {"a1", "b1", "n1"}
    assert (
        office.why("a2") == "Quota: Needs 3 cards (nvidia.com/gpu); queue default allows each user 4, and ann holds 3."
    )
    assert office.why("n2").endswith("and namespace team holds 3.")


def two_models(*queues):
    office = Office(*queues, node("a", 8), node("t", 8))
    for name, model in (("a", "a100-80g"), ("t", "t4")):
        office.cluster.put_cards(name, [replace(card, model=model) for card in cards(name)], {})
    return office


def test_a_quota_by_model_sends_work_to_the_model_that_has_some_left():
    office = two_models(queue("q", deserved=quota(a100=2, t4=4)))
    for name in ("one", "two", "three", "four"):
        office.submit(name, 2, queue="q")
    assert sorted(node for name in office.running() for node in office.nodes(name)) == ["a", "t", "t"]
    assert office.reason("four").code == "Quota"
    office.finish("one")
    assert "four" in office.running()


def test_a_job_too_large_for_one_models_quota_waits_for_the_other():
    office = two_models(queue("q", deserved=quota(a100=2, t4=8)))
    office.submit("other", 8, on="t", runs=HOUR)
    office.submit("job", 4, queue="q")
    assert not office.cluster.gangs[office.jobs["job"].key].hopeless
    office.wait(HOUR)
    assert office.nodes("job") == ["t"]


def test_shares_count_as_fractions_of_cards():
    office = Office(queue("q", capability=1))
    gpus("n1", count=4).join(office.cluster)
    half = asking("p", {"drover.dev/card": 1, "drover.dev/card-memory": 1024, "drover.dev/card-compute": 40}).shape
    for name in ("one", "two", "three"):
        office.submit(name, half, queue="q")
    assert office.running() == {"one", "two"}
    assert (
        office.why("three")
        == "Quota: Needs 0.4 cards (nvidia.com/gpu); the ceiling of queue q is 1, and its jobs hold 0.8."
    )


def test_cards_count_whoever_placed_them_and_follow_the_namespaces_queue():
    office = Office(queue("a", deserved=8), running("n1", 6), running("n1", name="no-cards", cpu=4), nodes=2)
    assert (held(office, "default"), held(office, "a")) == (6, 0)
    office.cluster.put_namespace("team", {}, "a")
    office.submit("job", 4)
    assert "the quota of queue a is 8, and its protected jobs hold 6" in office.why("job")
    assert "cpu" not in office.cluster.books.accounts.held(Account("a"))


def test_a_later_edit_does_not_move_running_work_to_another_queue():
    office = Office(queue("a"), queue("b"), nodes=1)
    job = office.submit("job", 4, queue="a")
    office.cluster.put_group(replace(office.cluster.gangs[job.key].group, terms=Terms(queue="b")))
    assert (held(office, "a"), held(office, "b")) == (4, 0)


@pytest.mark.parametrize(
    ("queues", "terms", "expected"),
    [
        ([], {}, "QueueRule: Queue q does not exist."),
        ([queue("q", closed=True)], {}, "QueueClosed: Queue q is closed"),
        ([queue("q", parent="p"), queue("p", closed=True)], {}, "QueueClosed: Queue p is closed"),
        (
            [queue("q", parent="p")],
            {},
            "QueueRule: Queue q is set up wrongly, so it starts nothing. Its ancestor p does",
        ),
        ([queue("q", parent="p"), queue("p", parent="q")], {}, "QueueRule: Queue q is set up wrongly"),
        (
            [queue("q"), queue("kid", parent="q")],
            {},
            "QueueRule: Queue q runs no jobs itself; only those under it do: kid.",
        ),
        (
            [queue("q", priorities=("low",))],
            {"priority_class": "high"},
            "QueueRule: Queue q does not permit priority high",
        ),
        (
            [queue("q", longest_time_limit=HOUR)],
            {"time_limit": 1.5 * HOUR},
            "QueueRule: Its time limit is 1h30m; queue q permits at most 1h.",
        ),
        ([queue("q")], {"fault": "It is unreadable."}, "Unsupported: It is unreadable."),
    ],
)
def test_a_queue_refuses(queues, terms, expected):
    office = Office(*queues, nodes=1)
    office.cluster.put_priority("high", Priority(1000))
    office.submit("job", 1, queue="q", **terms)
    assert office.why("job").startswith(expected)


def test_a_priority_class_that_does_not_exist_counts_as_none():
    office = Office(nodes=1)
    office.cluster.put_priority("high", Priority(1000))
    office.submit("job", 1, priority_class="hihg")
    assert [pod.ticket.priority for pod in office.pods("job")] == [0]


def test_opening_a_queue_starts_its_work_and_closing_one_lets_a_running_gang_mend():
    office = Office(queue("q", closed=True), nodes=1)
    office.submit("job", 1, 2, queue="q")
    office.add(queue("q"))
    office.settle()
    office.add(queue("q", closed=True))
    office.cluster.remove_pod(office.pods("job")[1].uid)
    office.cluster.put_pod(pod("spare", shape(1), group="job"))
    office.settle()
    assert office.nodes("job") == ["n1", "n1"]


@pytest.mark.parametrize(
    ("settings", "asked", "ended"),
    [
        ({"default_time_limit": 60}, None, 60),
        ({"default_time_limit": 60}, 90, 90),
        ({"longest_time_limit": 70}, None, 70),
    ],
)
def test_work_is_stopped_at_its_time_limit(settings, asked, ended):
    office = Office(queue("default", **settings), nodes=1)
    job = office.submit("job", 1, time_limit=asked)
    office.wait(HOUR)
    assert job.ended == ended


def test_node_groups_confine_a_queue_and_guide_it():
    groups = (node(name, labels={"volcano.sh/nodegroup-name": name}) for name in ("x", "y", "z"))
    office = Office(
        *groups, queue("q", node_groups=NodeGroups(required=("x", "y", "z"), barred=("x",), preferred=("z",)))
    )
    for name in ("one", "two", "three"):
        office.submit(name, 8, queue="q")
    assert (office.nodes("one"), office.nodes("two")) == (["z"], ["y"])
    assert "(1 node is outside the node groups of queue q)" in office.why("three")

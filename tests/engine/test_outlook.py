"""Now, later or never; the place in line; and the estimate."""

import copy

import pytest

from drover.engine.outlook import add_trial, foresee
from drover.model.gangs import Group, Quorum
from drover.model.outlook import Other, Spot
from drover.model.terms import Terms
from tests.engine.builders import key, pod, shape
from tests.engine.office import GRACE, HOUR, Office, queue


def outlook(office, name, out_of_time=lambda: False):
    return foresee(copy.deepcopy(office.cluster), office.jobs[name].key, office.now, out_of_time)


def trial(office, cards, pods=1, priority=0, **terms):
    cluster = copy.deepcopy(office.cluster)
    members = [pod(f"new-{index}", shape(cards), priority=priority) for index in range(pods)]
    group = Group(key=key("new"), minimum=Quorum(pods), terms=Terms(**terms))
    return foresee(cluster, add_trial(cluster, members, group, office.now), office.now, lambda: False)


def test_a_trial_that_fits_says_where():
    found = trial(Office(nodes=1), 2)
    assert (found.verdict, found.queue, found.spots) == ("Now", "default", [Spot(pod="new-0", node="n1", cards=[0, 1])])


@pytest.mark.parametrize(
    ("wish", "verdict", "reason"),
    [
        ({"cards": 9}, "Never", "NeverFits"),
        ({"cards": 8, "queue": "small"}, "Never", "Quota"),
        ({"cards": 1, "queue": "none"}, "Never", "QueueRule"),
        ({"cards": 1, "queue": "shut"}, "Later", "QueueClosed"),
        ({"cards": 8}, "Later", "Capacity"),
    ],
)
def test_later_or_never(wish, verdict, reason):
    office = Office(queue("small", capability=4), queue("shut", closed=True), nodes=1)
    office.submit("running", 1)
    found = trial(office, **wish)
    assert (found.verdict, found.reason, found.start) == (verdict, reason, None)


def test_whom_it_would_preempt_is_named_only_in_its_own_namespace():
    office = Office(nodes=1)
    office.submit("ours", 4, preemptable=True)
    office.submit("theirs", 2, 2, preemptable=True, namespace="other")
    found = trial(office, 8, priority=10)
    assert (found.verdict, found.start.timestamp()) == ("Now", GRACE)
    assert sorted(found.preempts, key=lambda other: other.pods) == [
        Other(name="ours", queue="default", pods=1, cards="4"),
        Other(queue="default", pods=2, cards="4"),
    ]
    assert office.evicted() == set()


def test_the_place_in_line_follows_turns_and_the_estimate_follows_limits():
    office = Office(nodes=1)
    office.submit("running", 8, time_limit=HOUR, submitter="cy")
    for name in ("ann-1", "ann-2", "ann-3", "bo-1"):
        office.submit(name, 8, time_limit=HOUR, submitter=name[:-2])
    office.submit("hopeless", 9)
    office.submit("no-cards", shape(cpu=96), 2)
    found = outlook(office, "bo-1")
    assert (found.place, [other.name for other in found.ahead], found.start.timestamp()) == (2, ["ann-1"], 2 * HOUR)
    assert "declared time limit" in found.basis
    assert (outlook(office, "ann-3").place, outlook(office, "running").verdict) == (4, "Started")
    assert (
        outlook(office, "ann-3", out_of_time=lambda: True).basis == "No estimate: the line is too long to work through."
    )


def test_without_declared_limits_there_is_no_estimate():
    office = Office(nodes=1)
    office.submit("running", 8)
    office.submit("waiting", 1)
    found = outlook(office, "waiting")
    assert (found.place, found.start, found.basis) == (
        1,
        None,
        "No estimate: work that it waits for declares no time limit.",
    )


def test_an_estimate_that_rests_on_no_time_limit_does_not_claim_to():
    office = Office(nodes=1)
    office.submit("endless", 1)
    office.submit("large", 8)
    office.submit("small", 1)
    found = outlook(office, "small")
    assert (found.reason, found.start.timestamp() >= 6 * HOUR) == ("Turn", True)
    assert found.basis == "If nothing ends or arrives meanwhile: what holds it back lapses then."

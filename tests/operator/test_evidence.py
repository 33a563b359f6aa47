from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from drover.model.quarantine import Quarantine, Strike
from drover.objects.meta import Meta
from drover.objects.nodehealth import NodeHealth
from drover.objects.quarantine import ANNOTATION, quarantine_patch, read_quarantine
from drover.operator import evidence
from drover.operator.evidence import QuarantinePolicy, Standing, indict
from tests.harness.jobs import job, role
from tests.operator.world import World

BEGAN = datetime(2030, 1, 1, tzinfo=UTC)


def story(namespace, runs, minute):
    """Such as `n1! n2`: it failed on n1, and then succeeded on n2. `n2~` runs on."""
    runs = runs.split()
    retries = len(runs) - 1
    manifest = job(Worker=role(restart="ExitCode"), spec={"runPolicy": {"backoffLimit": retries}})
    manifest["metadata"]["namespace"] = namespace
    world = World(manifest)
    world.now += timedelta(minutes=minute)
    for run in runs:
        world.pods["worker-0"]["spec"]["nodeName"] = run.rstrip("!~")
        world.start()
        if run.endswith("~"):
            world.wait(600)
        else:
            world.exit("worker-0", 200 if run.endswith("!") else 0).wait(20)
    return evidence.testimony(world.snapshot(), world.progress)


def verdicts(stories, *, standings=None, nodes=30, hours=1, minutes_apart=3, **policy):
    told = [story(*each.split(": "), place * minutes_apart) for place, each in enumerate(stories)]
    everyone = {f"n{number + 1}": Standing() for number in range(nodes)} | (standings or {})
    found = indict(
        [each for each in told if each], everyone, QuarantinePolicy(**policy), BEGAN + timedelta(hours=hours)
    )
    return {node: spared or "quarantined" for node, _, spared in found}


@pytest.mark.parametrize(
    ("stories", "guilty"),
    [
        (["a: n1! n2"] * 3, True),
        (["a: n1! n2~", "b: n1! n1! n3~", "c: n1! n2"], True),
        (["a: n1! n2"] * 2, False),
        (["a: n1! n1! n1! n2"], False),
        (["a: n1! n2! n3!"] * 5, False),  # They fail everywhere.
        (["a: n1! n2! n3"] * 5, False),
        (["a: n1! n1"] * 3, False),
        (["a: n1! n2", "b: n1! n2", "c: n1", "c: n1! n2"], False),  # A success clears it.
        (["a: n1!", "b: n1!", "c: n1!"], False),  # Nothing says that these would run anywhere.
        (["a: n2", "b: n2", "c: n3", "a: n1!", "b: n1!", "c: n1!"], True),
        (["a: n2", "b: n2", "c: n3", "a: n1!", "b: n1!", "c: n1!", "c: n4!"], False),
        (["a: n2", *["a: n1!"] * 5], False),  # Someone is debugging.
    ],
)
def test_what_is_enough(stories, guilty):
    assert verdicts(stories) == ({"n1": "quarantined"} if guilty else {})


@pytest.mark.parametrize(("struck", "guilty"), [(1, 1), (3, 3), (4, 0)])
def test_a_fault_that_strikes_many_nodes_at_once_is_none_of_theirs(struck, guilty):
    stories = [f"{team}: n{number + 1}! n30~" for number in range(struck) for team in "abc"]
    assert len(verdicts(stories, minutes_apart=0.05)) == guilty


def test_evidence_grows_old():
    assert verdicts(["a: n1! n2"] * 3, hours=25) == {}


def test_one_namespace_quarantines_one_node_at_most():
    found = verdicts(["a: n1! n9", "a: n2! n9", "b: n3! n9"] * 3)
    assert found == {
        "n1": "quarantined",
        "n2": "the jobs of one namespace may quarantine only one node",
        "n3": "quarantined",
    }


@pytest.mark.parametrize(("nodes", "percent", "most"), [(1, 10, 0), (4, 10, 1), (20, 10, 2), (4, 100, 3), (20, 0, 0)])
def test_the_cap(nodes, percent, most):
    stories = [f"team{number}: n{number}! n99" for number in range(1, 5)] * 3
    assert list(verdicts(stories, nodes=nodes, most_percent=percent).values()).count("quarantined") == most


def test_those_that_stand_count_against_the_cap():
    found = verdicts(["a: n1! n2"] * 3, nodes=10, standings={"n5": Standing(quarantined=True)})
    assert found == {"n1": "at most 1 of the cluster's 10 nodes may be"}


def test_a_release_spends_the_evidence():
    over = Quarantine(since=BEGAN, evidence=(), released=BEGAN + timedelta(seconds=270))
    assert verdicts(["a: n1! n2"] * 4, standings={"n1": Standing(latest=over)}) == {}
    assert verdicts(["a: n1! n2"] * 5, standings={"n1": Standing(latest=over)}) == {"n1": "quarantined"}


def test_the_record_is_read_back_and_other_taints_stay_as_they_are():
    other = {"key": "a", "effect": "NoExecute", "value": "b", "timeAdded": "2030-01-01T00:00:00Z"}
    node = msgspec.convert({"metadata": {"name": "n1"}, "spec": {"taints": [other]}}, NodeHealth)
    record = Quarantine(since=BEGAN, evidence=(Strike(namespace="a", job="train", replica="worker-0", at=BEGAN),))
    patch = quarantine_patch(node, record)
    assert patch["spec"]["taints"] == [other, {"key": "drover.dev/quarantined", "effect": "NoSchedule"}]
    assert read_quarantine(Meta(annotations=patch["metadata"]["annotations"])) == record


@pytest.mark.parametrize("text", ["", "[]", "{", '{"version": 2}', '{"version": 1, "since": 3}', "[" * 10_000])
def test_a_damaged_record_is_none(text):
    assert read_quarantine(Meta(annotations={ANNOTATION: text})) is None

"""A short `make chaos`, with one fault of each kind, and proof that the checker sees what goes wrong."""

import pytest

from tests.chaos import jobs, plan
from tests.chaos.trial import watched
from tests.harness.jobs import reaches
from tests.harness.waiting import until

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def trial(cluster, namespace, tmp_path):
    with watched(cluster, namespace, tmp_path) as running:
        yield running


def test_no_fault_of_any_kind_leads_to_a_violation(trial):
    trial.run(seed=1, faults=len(plan.KINDS), brief=True)

    summary = trial.summary()
    assert trial.violations == []
    assert summary["faults"].keys() == plan.KINDS.keys()
    assert summary["jobs"]["Succeeded"] >= 3
    assert all(summary["seen"].values())


def test_the_checker_catches_planted_faults(trial, client, namespace):
    def is_caught(rule):
        return until(lambda: any(each.rule == rule for each in trial.violations), what=f"the checker to say {rule}")

    trial.submit(*jobs.build("ended", namespace, seconds=0, cleans_up=True))
    trial.submit(*jobs.build("everywhere", namespace, seconds=600, size=2, cards=7))
    reaches(client, "ended", "Succeeded")
    reaches(client, "everywhere", "Running")
    assert trial.violations == []

    # A privileged container sees every card of its node, those of other jobs too.
    trial.submit(*jobs.build("intruder", namespace, seconds=600, privileged=True))
    assert is_caught("overbooked")

    trial.api.insist("PATCH", f"{trial.path_of('ended')}/status", {"status": None})
    assert is_caught("run again")

    client.delete("everywhere")
    assert is_caught("lost")

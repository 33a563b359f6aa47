import dataclasses
from datetime import UTC, datetime

import pytest

from drover.local.readiness import Goal, Snapshot, outstanding
from drover.objects.nodecards import Inventory
from tests.agent.builders import card

GOAL = Goal({"node1": {"nvidia.com/gpu": 8}}, "this-boot", datetime(2030, 1, 2, tzinfo=UTC))
READY = [{"type": "Ready", "status": "True"}]


def snapshot(
    boot="this-boot", cards="8", taints=(), day=2, last_day=1, observed=2, replicas=1, agent=True, takes_pods=True
):
    def workload(name, spec, **status):
        spec = {"selector": {"matchLabels": {"app": name}}, **spec}
        return {
            "metadata": {"name": name, "generation": 2},
            "spec": spec,
            "status": {"observedGeneration": 2, **status},
        }

    def pod(name, day):
        current, last = ({"startedAt": f"2030-01-0{number}T00:00:00Z"} for number in (day, last_day))
        containers = [{"state": {"running": current}, "lastState": {"terminated": last}}]
        return {"metadata": {"labels": {"app": name}}, "status": {"conditions": READY, "containerStatuses": containers}}

    node = {
        "metadata": {"name": "node1"},
        "spec": {"taints": [{"key": key} for key in taints]},
        "status": {"nodeInfo": {"bootID": boot}, "conditions": READY, "allocatable": {"nvidia.com/gpu": cards}},
    }
    counts = {"replicas": replicas, "updatedReplicas": 1, "availableReplicas": 1, "observedGeneration": observed}
    operator = workload("drover-operator", {"replicas": 1}, **counts)
    agents = workload("drover-agent", {}, desiredNumberScheduled=1, updatedNumberScheduled=1, numberAvailable=1)
    pods = [pod("drover-operator", 2), pod("drover-agent", day)]
    return Snapshot(datetime(2030, 1, 3, tzinfo=UTC), [node], [operator], [agents] if agent else [], pods, takes_pods)


@pytest.mark.parametrize(
    ("state", "awaited"),
    [
        pytest.param({}, [], id="all serving"),
        pytest.param({"boot": "last-boot"}, ["node1"], id="Ready since before the stop"),
        pytest.param({"taints": ["node.kubernetes.io/not-ready"]}, ["node1"], id="still tainted"),
        pytest.param({"taints": ["example.com/own"]}, [], id="tainted by the user"),
        pytest.param({"cards": "0"}, ["node1's cards"], id="no cards yet"),
        pytest.param({"cards": "0", "agent": False}, [], id="no agent to bring cards"),
        pytest.param({"day": 1}, ["drover-agent"], id="running since before the stop"),
        pytest.param({"day": 3}, [], id="just started"),
        pytest.param({"day": 3, "last_day": 2}, ["drover-agent"], id="just started after a crash"),
        pytest.param({"observed": 1}, ["drover-operator"], id="upgrade not seen yet"),
        pytest.param({"replicas": 2}, ["drover-operator"], id="old pod not gone yet"),
        pytest.param({"takes_pods": False}, ["the controller manager"], id="no service account yet"),
    ],
)
def test_what_up_still_waits_for(state, awaited):
    assert outstanding(snapshot(**state), GOAL) == awaited


def test_it_does_not_wait_for_cards_that_are_cordoned_or_not_served():
    total = GOAL.resources["node1"]["nvidia.com/gpu"]
    one_short = snapshot(cards=str(total - 1))
    assert outstanding(one_short, GOAL) == ["node1's cards"]
    for published in (Inventory(cards=[card(0, fault="It is cordoned.")]), Inventory(notes=["Not served."])):
        assert outstanding(dataclasses.replace(one_short, cards={"node1": published}), GOAL) == []

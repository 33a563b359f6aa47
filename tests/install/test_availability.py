"""What the chart gives every component, through the real Helm. Budgets that depend on nodes are in tests/cluster."""

import subprocess

import pytest

from drover.bundled import CHART
from drover.install.helm import read_objects
from drover.local import programs

pytestmark = pytest.mark.slow


def render(values, *kinds):
    helm = programs.fetch(offline=True, report=print).find("helm")
    text = subprocess.run([helm, "template", CHART, f"--set={values}"], check=True, capture_output=True).stdout
    return {each["metadata"]["name"]: each["spec"] for each in read_objects(text) if each["kind"] in kinds}


def test_every_component_has_a_priority_requests_and_patient_probes():
    workloads = render("extender.enabled=true,nvidiaDriver.enabled=true", "Deployment", "DaemonSet")
    assert workloads["drover-operator"]["replicas"] == workloads["drover-scheduler"]["replicas"] == 2
    for name, workload in workloads.items():
        pod = workload["template"]["spec"]
        (container,) = pod["containers"]
        assert pod["priorityClassName"].endswith("-critical"), name
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}, name
        for probe in ("startupProbe",) if "nvidia-driver" in name else ("startupProbe", "livenessProbe"):
            assert container[probe]["periodSeconds"] * (container[probe]["failureThreshold"] - 1) >= 120, name


@pytest.mark.parametrize(
    ("values", "guarded"),
    [
        ("disruptionBudgets=true,scheduler.replicas=1", ["drover-operator"]),
        ("disruptionBudgets=false", []),
        ("disruptionBudgets=auto", []),  # For all that Helm sees, there is one node.
    ],
)
def test_a_budget_is_made_only_where_a_drain_could_keep_it(values, guarded):
    assert list(render(values, "PodDisruptionBudget")) == guarded

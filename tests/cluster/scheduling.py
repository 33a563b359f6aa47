"""Bare pods and PodGroups, and what the scheduler says about them."""

import json
import subprocess
from contextlib import contextmanager

from tests.harness import manifests
from tests.harness.cluster import DROVER
from tests.harness.waiting import until


class Process:
    def __init__(self, cluster, name):
        self._command = [DROVER, "scheduler", "--kubeconfig", cluster.kubeconfig, "--name", name]
        # With one identity, each run takes the lease straight back, as a restarted container does.
        self._env = {**cluster.env, "DROVER_POD_UID": "scheduler-under-test"}
        self._running = None

    def start(self, *flags):
        self._running = subprocess.Popen([*self._command, *flags], env=self._env)

    def kill(self):
        self._running.kill()
        self._running.wait()

    def stop(self):
        self._running.terminate()
        assert self._running.wait() == 0


@contextmanager
def bare_node(cluster, name, *, gpus):
    """A Node with no kubelet, labelled test=NAME, which only pods that tolerate its taint can use."""
    room = {"cpu": "8", "memory": "8Gi", "pods": "10", "nvidia.com/gpu": str(gpus)}
    node = {
        "metadata": {"name": name, "labels": {"test": name}},
        "spec": {"taints": [{"key": "test", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room},
    }
    cluster.create({"apiVersion": "v1", "kind": "Node", **node})
    try:
        yield name
    finally:
        cluster.delete("Node", name)
        # Kubernetes' collector would do this a minute later. The agent's DaemonSet has a pod there too.
        cluster.kubectl("delete", "pods", "-A", f"--field-selector=spec.nodeName={name}", "--force")


class Team:
    """One namespace, whose pods name one scheduler."""

    def __init__(self, cluster, namespace, scheduler="drover"):
        self.cluster, self.namespace, self.scheduler = cluster, namespace, scheduler

    def pod(self, name, gpus=0, *, group=None, resources=None, labels=None, annotations=None, **spec):
        container = manifests.container(gpus=gpus, **({"resources": resources} if resources else {}))
        annotations = (annotations or {}) | ({"scheduling.k8s.io/group-name": group} if group else {})
        manifest = manifests.pod(
            name, container, annotations=annotations, labels=labels, **{"schedulerName": self.scheduler, **spec}
        )
        self.cluster.create(manifest, self.namespace)

    def group(self, name, minimum, api="scheduling.volcano.sh/v1beta1", **spec):
        group = {"apiVersion": api, "kind": "PodGroup", "metadata": {"name": name}}
        self.cluster.create({**group, "spec": {"minMember": minimum, **spec}}, self.namespace)

    def gang(self, name, size, gpus=0):
        self.group(name, size)
        for index in range(size):
            self.pod(f"{name}-{index}", gpus, group=name)

    def get(self, name, kind="Pod"):
        return self.cluster.get(kind, name, self.namespace)

    def delete(self, *names):
        for name in names:
            self.cluster.delete("Pod", name, self.namespace)

    def nodes(self):
        """Of the pods that are bound."""
        pods = self.cluster.list("Pod", self.namespace)
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"]}

    def bound(self, name):
        return until(lambda: self.get(name)["spec"].get("nodeName"), what=f"pod {name} to be bound")

    def cards(self, name):
        annotation = json.loads(self.get(name)["metadata"]["annotations"]["drover.dev/cards"])
        return {grant["id"] for grants in annotation["containers"].values() for grant in grants}

    def sentence(self, name, reason="Unschedulable"):
        found = until(lambda: self.condition(name, "PodScheduled", "False"), what=f"a reason on pod {name}")
        assert found["reason"] == reason
        return found["message"]

    def waits(self, group, code):
        def told():
            found = self.condition(group, "Unschedulable", kind="PodGroup")
            assert found
            assert found["reason"] == code
            return found["message"]

        return until(told, what=f"gang {group} to wait with {code}")

    def status(self, group, **expected):
        def reached():
            status = self.get(group, "PodGroup").get("status", {})
            assert {field: status.get(field) for field in expected} == expected
            return status

        return until(reached, what=f"gang {group} to have {expected}")

    def condition(self, name, condition_type, status="True", kind="Pod"):
        conditions = (self.get(name, kind) or {}).get("status", {}).get("conditions", [])
        return next((c for c in conditions if (c["type"], c["status"]) == (condition_type, status)), None)

    def events(self, name):
        found = self.cluster.list("Event", self.namespace, fields=f"involvedObject.name={name}")
        return [event["reason"] for event in found if event["source"].get("component") == "drover-scheduler"]

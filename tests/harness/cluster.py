"""A local cluster as its user drives it: through `drover`, `kubectl` and Kubernetes' own Python client."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

from drover.local import identity
from tests.harness import processes
from tests.harness.waiting import until

DROVER = str(Path(sys.executable).with_name("drover"))
HOST_IMAGE = "drover.local/host"
KUBERNETES = os.environ.get("DROVER_TEST_KUBERNETES")  # For every cluster that names no version of its own.
UP = ("cluster", "up", "--offline", *([f"--kubernetes={KUBERNETES}"] if KUBERNETES else []))
HAS_USERS = identity.shortfall() is None
needs_sshd = pytest.mark.skipif(not HAS_USERS, reason=f"sshd needs more users than root: {identity.shortfall()}")


class Cluster:
    def __init__(self, home):
        self.home = Path(home)
        self.env = {"GOGC": "400", **os.environ, "DROVER_HOME": str(self.home)}  # CI has more memory than CPU.

    def up(self, *flags):
        self.drover(*UP, *flags, timeout=900)
        self.attach()

    def attach(self):
        """Take on the environment that `drover cluster env` prints."""
        script = f'eval "$({shlex.quote(DROVER)} cluster env)" && printf "%s\\0%s" "$KUBECONFIG" "$PATH"'
        self.env["KUBECONFIG"], self.env["PATH"] = self.run("sh", "-c", script).stdout.split("\0")

    @property
    def kubeconfig(self):
        return self.env["KUBECONFIG"]

    def run(self, *command, check=True, stdin=None, timeout=240):
        done = subprocess.run(
            [str(word) for word in command],
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def drover(self, *args, **options):
        return self.run(DROVER, *args, **options)

    def kubectl(self, *args, **options):
        return self.run("kubectl", *args, **options)

    @cached_property
    def api(self):
        import kubernetes  # It takes a second, which tests without a cluster need not spend.

        client = kubernetes.config.new_client_from_config(self.kubeconfig)
        return kubernetes.dynamic.DynamicClient(client, cache_file=str(self.home / "discovery.json"))

    def create(self, manifest, namespace=None):
        resource = self.api.resources.get(api_version=manifest["apiVersion"], kind=manifest["kind"])
        return self._json(resource.create, body=manifest, namespace=namespace)

    def get(self, kind, name, namespace=None):
        """The object as plain data, or None."""
        from kubernetes.dynamic.exceptions import NotFoundError

        try:
            return self._json(self._resource(kind).get, name=name, namespace=namespace)
        except NotFoundError:
            return None

    def list(self, kind, namespace=None, labels=None, fields=None):
        found = self._json(self._resource(kind).get, namespace=namespace, label_selector=labels, field_selector=fields)
        return found["items"]

    def patch(self, kind, name, body, namespace=None):
        merge = "application/merge-patch+json"
        return self._json(self._resource(kind).patch, name=name, namespace=namespace, body=body, content_type=merge)

    def delete(self, kind, name, namespace=None, **options):
        self._resource(kind).delete(name=name, namespace=namespace, body=options)

    def log(self, pod, namespace, container=None):
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log"
        query = [("container", container)] if container else []
        return self.api.request("GET", path, query_params=query, serialize=False).data.decode()

    def pod_in_phase(self, name, namespace, *phases, timeout=120):
        def reached():
            pod = self.get("Pod", name, namespace)
            assert pod, "it does not exist"
            assert pod["status"]["phase"] in phases, pod["status"]
            return pod

        return until(reached, timeout=timeout, what=f"pod {name} to be {' or '.join(phases)}")

    def node(self, action, name):
        """`action` is stop, start, reboot, cut or join."""
        self.drover("cluster", "node", action, name)

    def node_is(self, name, *, ready, timeout=120):
        """Wait until Kubernetes holds the node to be Ready and untainted, or not Ready."""

        def reached():
            node = self.get("Node", name)
            condition = next(each for each in node["status"]["conditions"] if each["type"] == "Ready")
            assert (condition["status"] == "True") == ready, condition
            taints = {taint["key"] for taint in node["spec"].get("taints", [])}
            assert not ready or not taints & {"node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"}
            return node

        return until(reached, timeout=timeout, what=f"{name} to be {'Ready' if ready else 'not Ready'}")

    @contextlib.contextmanager
    def node_down(self, name, how="stop"):
        """Stop or cut the node for the block, and leave it Ready for the next test."""
        self.node(how, name)
        try:
            yield
        finally:
            self.node({"stop": "start", "cut": "join"}[how], name)
            self.drover("cluster", "up")  # It waits for the node's cards and for Drover's own pods.

    def processes(self, pod=None):
        """Those of this cluster alone, or of one pod, which is given as an object."""
        return [each for each in processes.of_cluster(self.home) if not pod or each.pod_uid == pod["metadata"]["uid"]]

    def signal(self, pod, number):
        """Signal the processes of a pod from outside, as the kernel might, and return them."""
        found = [each for each in self.processes(pod) if each.signal(number)]
        assert found, f"pod {pod['metadata']['name']} has no process"
        return found

    def _resource(self, kind):
        """`vcjob` stands for Volcano's Job, as it does for kubectl."""
        if kind == "vcjob":
            return self.api.resources.get(api_version="batch.volcano.sh/v1alpha1", kind="Job")
        found = self.api.resources.search(kind=kind)
        return min((r for r in found if r.preferred), key=lambda resource: resource.group)

    @staticmethod
    def _json(verb, **arguments):
        return json.loads(verb(serialize=False, **arguments).data)

"""Manifests from the upstream projects, as they are."""

import contextlib

import pytest

import drover
from drover.sdk.manifest import read_file
from tests.harness.kinds import Made
from tests.harness.waiting import until

FOLDERS = ("pytorchjob", "tfjob", "mxjob", "paddlejob", "xgboostjob", "jaxjob", "volcanojob", "mpijob")


@contextlib.contextmanager
def applied(cluster, path, default):
    """In the namespace that the file names, if it names one."""
    namespace = read_file(path)[-1].content["metadata"].get("namespace", default)
    if not cluster.get("Namespace", namespace):
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        until(lambda: cluster.get("ServiceAccount", "default", namespace))
    cluster.kubectl("apply", "-n", namespace, "-f", path, "--dry-run=server")
    with drover.Client(cluster.kubeconfig, namespace=namespace) as client:
        client.submit(path)
    try:
        yield namespace
    finally:
        cluster.kubectl("delete", "-n", namespace, "-f", path)
        cluster.api.request(
            "DELETE", f"/api/v1/namespaces/{namespace}/pods", query_params=[("gracePeriodSeconds", 0)], serialize=False
        )
        until(
            lambda: not cluster.list("Service", namespace, "drover.dev/job-uid") and not cluster.list("Pod", namespace)
        )


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_is_accepted_and_gets_its_pods_and_services(cluster, namespace, shared, folder):
    paths = sorted((shared / "manifests" / folder).glob("*.yaml"))
    assert paths
    for path in paths:
        made = Made(read_file(path)[-1].content)
        first = {
            made.kind.pod_name(made.job, each) for each in made.job.members() if not made.job.roles[each.role].after
        }
        with applied(cluster, path, namespace) as where:

            def names(kind, where=where):
                return {each["metadata"]["name"] for each in cluster.list(kind, where, "drover.dev/job-uid")}

            until(lambda first=first: names("Pod") == first, what=f"the pods of {path.name}")
            for kind in ("Service", "ConfigMap", "Secret"):
                assert names(kind) == made.children(kind).keys()


def test_kubeflows_first_example_gets_its_pods_running(cluster, namespace, shared):
    path = shared / "manifests/pytorchjob/simple.yaml"
    image = Made(read_file(path)[0].content).pods["pytorch-simple-master-0"]["spec"]["containers"][0]["image"]
    cluster.drover("cluster", "image", "add", image)
    with applied(cluster, path, namespace) as where:
        until(lambda: [each["status"]["phase"] for each in cluster.list("Pod", where)] == ["Running"] * 2)
        # The stand-in image has no mnist.py, and that is what the job says.
        until(lambda: "/opt/pytorch-mnist/mnist.py" in cluster.drover("get", "pytorch-simple", "-n", where).stdout)

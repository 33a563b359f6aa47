"""Tests here share a real cluster, by default of two nodes with eight simulated V100s each.

tests/harness/profiles.py lists the others. DROVER_TEST_HOME names a running cluster to use instead, whatever the
profile. It is left running.
"""

import contextlib
import os
import uuid

import pytest

import drover
from tests.harness.cluster import Cluster
from tests.harness.profiles import SharedCluster, profile_of
from tests.harness.waiting import until


@pytest.fixture(scope="session")
def shared_cluster():
    shared = SharedCluster()
    yield shared
    shared.stop()


@pytest.fixture(scope="module")
def cluster(request, shared_cluster):
    if home := os.environ.get("DROVER_TEST_HOME"):
        running = Cluster(home)
        running.attach()
        return running
    return shared_cluster.of(profile_of(request.node))


@pytest.fixture(scope="module", autouse=True)
def _room_for_an_own_cluster(request, shared_cluster):
    if request.node.get_closest_marker("own_cluster"):
        shared_cluster.stop()


@pytest.fixture
def namespace(cluster):
    """A namespace for one test. The next test starts only when its pods are gone and their cards are free."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: cluster.get("ServiceAccount", "default", name), what="the namespace's service account")
    yield name
    cluster.delete("Namespace", name)
    # The namespace controller would wait five seconds before it began.
    with drover.Client(cluster.kubeconfig, namespace=name) as jobs, contextlib.suppress(drover.NotFound):
        jobs.delete(*jobs.list())
    cluster.api.request("DELETE", f"/api/v1/namespaces/{name}/pods", query_params=[("gracePeriodSeconds", 1)])
    until(lambda: not cluster.list("Pod", name), what="the test's pods to go")


@pytest.fixture
def unrouted(cluster, namespace):
    """The webhook leaves this namespace's card pods with the scheduler or the node that they name."""
    cluster.patch("Namespace", namespace, {"metadata": {"labels": {"drover.dev/routing": "false"}}})


@pytest.fixture
def client(cluster, namespace):
    """The SDK, in the test's namespace."""
    with drover.Client(cluster.kubeconfig, namespace=namespace) as connected:
        yield connected


@pytest.fixture
def queue(client, namespace):
    """The name for a queue, and the start of those of any others."""
    yield namespace
    for each in reversed(client.queues()):
        if each.name.startswith(namespace):
            client.delete_queue(each.name, force=True)

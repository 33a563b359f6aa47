"""WaitForFirstConsumer claims, bound by the real volume controller. The test plays the provisioner."""

import pytest

from tests.cluster.scheduling import Team
from tests.harness.waiting import until

HOSTNAME = "kubernetes.io/hostname"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Disks(Team):
    """Its StorageClass has the namespace's name."""

    def storage_class(self, provisioner, **fields):
        kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": self.owned(self.namespace)}
        self.cluster.create(kind | {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"} | fields)

    def user(self, name, gpus=0):
        spec = self.terms(resources={"requests": {"storage": "1Mi"}})
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
        self.cluster.create(claim, self.namespace)
        self.pod(name, gpus, group="job", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])

    def volume(self, node, **fields):
        term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
        reach = {"required": {"nodeSelectorTerms": [term]}}
        spec = self.terms(capacity={"storage": "1Mi"}, hostPath={"path": "/tmp"}, nodeAffinity=reach, **fields)
        metadata = self.owned(f"{self.namespace}-{node}")
        self.cluster.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})

    def selected(self, name):
        return until(
            lambda: self.get(name, "PersistentVolumeClaim")["metadata"].get("annotations", {}).get(SELECTED_NODE)
        )

    def terms(self, **fields):
        return {"accessModes": ["ReadWriteOnce"], "storageClassName": self.namespace, **fields}

    def owned(self, name):
        return {"name": name, "labels": {"test": self.namespace}}


@pytest.fixture
def disks(cluster, namespace):
    yield Disks(cluster, namespace)
    cluster.kubectl("delete", "storageclass,pv", "-l", f"test={namespace}", "--wait=false")


def test_a_gang_holds_its_room_and_is_bound_only_once_its_volume_is_provisioned(cluster, disks):
    topology = [{"matchLabelExpressions": [{"key": HOSTNAME, "values": ["node2"]}]}]
    disks.storage_class("example.com/by-hand", allowedTopologies=topology)
    disks.group("job", 2)
    disks.pod("other", 8, group="job")
    disks.user("reader", 8)
    assert disks.selected("reader") == "node2"

    refusal = {"metadata": {"annotations": {SELECTED_NODE: None}}}
    cluster.patch("PersistentVolumeClaim", "reader", refusal, disks.namespace)
    assert disks.waits("job", "Volume") == "The provisioner of the claim reader turned down node node2."
    assert disks.selected("reader") == "node2"
    disks.pod("late", 1)
    assert disks.sentence("late").endswith("0 of 16 are free.")
    assert not disks.nodes()

    uid = disks.get("reader", "PersistentVolumeClaim")["metadata"]["uid"]
    disks.volume("node2", claimRef={"namespace": disks.namespace, "name": "reader", "uid": uid})
    assert (disks.bound("reader"), disks.bound("other")) == ("node2", "node1")


def test_members_find_a_local_volume_each(disks):
    disks.storage_class("kubernetes.io/no-provisioner")
    disks.group("job", 2)
    disks.user("first", 1), disks.user("second", 1)
    assert "no free volume of the class" in disks.waits("job", "Volume")
    disks.volume("node1"), disks.volume("node2")
    assert {disks.bound("first"), disks.bound("second")} == {"node1", "node2"}


def test_a_drivers_space_and_its_limit_on_attachments_are_kept(cluster, disks):
    driver, api = f"{disks.namespace}.example.com", {"apiVersion": "storage.k8s.io/v1"}
    spec = {"storageCapacity": True, "attachRequired": False}
    cluster.create(api | {"kind": "CSIDriver", "metadata": disks.owned(driver), "spec": spec})
    disks.storage_class(driver)
    limit = [{"name": driver, "nodeID": "node2", "allocatable": {"count": 1}}]
    cluster.patch("CSINode", "node2", {"spec": {"drivers": limit}})
    try:
        disks.group("job", 2)
        disks.user("first"), disks.user("second")
        assert "has too little space left" in disks.waits("job", "Volume")
        space = {"storageClassName": disks.namespace, "nodeTopology": {"matchLabels": {HOSTNAME: "node2"}}}
        space |= {"kind": "CSIStorageCapacity", "metadata": {"name": "space"}, "capacity": "1Gi"}
        cluster.create(api | space, disks.namespace)
        until(lambda: f"Needs 2 attachable-volumes-csi-{driver}" in disks.waits("job", "Volume"))
        cluster.patch("CSINode", "node2", {"spec": {"drivers": []}})
        assert (disks.selected("first"), disks.selected("second")) == ("node2", "node2")
    finally:
        cluster.patch("CSINode", "node2", {"spec": {"drivers": []}})
        cluster.delete("CSIDriver", driver)

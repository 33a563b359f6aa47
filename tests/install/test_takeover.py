"""What an install finds in a cluster, and what it leaves alone."""

import msgspec
import pytest

from drover.install import definitions, neighbours, node_moves, takeover
from drover.install.neighbours import Neighbour, Role, Workload
from drover.install.takeover import Part
from drover.model.cards import Load
from drover.objects.nodecards import Inventory
from tests.harness import upstream

OWN = {each["metadata"]["name"]: each for each in definitions.chosen()}
CONFINED = {"namespaces": ["operator", "scheduler", "webhook"], "nodes": ["agent"]}


def controller(account, image):
    return neighbours.as_controller(msgspec.convert(upstream.controller(account, image), Workload))


VOLCANO = [controller(*each) for each in upstream.CONTROLLERS.items() if "volcano" in each[0]]
PLUGIN = Neighbour(role=Role.PLUGIN, project="NVIDIA", kind="DaemonSet", name="plugin")


def test_crds_are_told_apart_by_their_schemas():
    assert not [name for name, own in OWN.items() if neighbours.is_foreign(own, own)]
    for theirs in upstream.definitions():
        own = OWN[theirs["metadata"]["name"]]
        assert neighbours.is_foreign(theirs | {"metadata": own["metadata"]}, own)


def test_the_descriptions_by_which_installed_crds_are_known_stay():
    """With another, an upgrade would take Drover's own CRD for Volcano's, and leave it as it is."""
    shared = (own["spec"] for own in OWN.values() if own["spec"]["group"].startswith(("scheduling.", "topology.")))
    assert {spec["versions"][0]["schema"]["openAPIV3Schema"]["description"] for spec in shared} == {
        "Whose turn it is, and how much they may hold.",
        "Pods that start together or not at all.",
        "One domain of the network, such as the nodes under a switch.",
    }


@pytest.mark.parametrize(
    ("account", "image", "found"),
    [
        ("a/b", "mirror.test:5000/volcanosh/vc-controller-manager@sha256:00", ("Volcano", "Controller", "a/b")),
        ("a/volcano-scheduler", "mirror.test/renamed:1", ("Volcano", "Scheduler", "a/volcano-scheduler")),
        ("a/b", "ghcr.io/kubeflow/training-v1/training-operator:v1", ("Kubeflow", "Controller", "a/b")),
        ("a/b", "ascend-operator:v26.0.0", ("MindCluster", "Controller", "a/b")),
        ("a/b", "projecthami/hami:v2.6.0", ("HAMi", "Scheduler", "")),
        ("a/my-training-operator-dashboard", "mpi-operator/examples:1", None),
    ],
)
def test_controllers_are_known_by_their_image_or_name(account, image, found):
    known = controller(account, image)
    assert (known and (known.project, known.role, known.account)) == found


@pytest.mark.parametrize(
    ("name", "image", "project"),
    [
        ("gpus", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0", "NVIDIA"),
        ("ascend-device-plugin-daemonset", "ascend-k8sdeviceplugin:v26.0.0", "Huawei"),
        ("shares", "projecthami/hami:v2.6.0", "HAMi"),
        ("rdma-shared-dp-ds", "nvcr.io/nvidia/mellanox/k8s-rdma-shared-dev-plugin", None),
        ("gpus", "rocm/k8s-device-plugin", None),
    ],
)
def test_only_plugins_for_cards_are_rivals(name, image, project):
    made = upstream.device_plugin(name=name, image=image)
    assert neighbours.plugin_project(msgspec.convert(made, Workload)) == project
    del made["spec"]["template"]["spec"]["volumes"]
    assert neighbours.plugin_project(msgspec.convert(made, Workload)) is None


def test_an_install_beside_anything_is_confined():
    assert takeover.values([], None, ()) == {}
    assert takeover.values([PLUGIN], None, ()).items() >= (CONFINED | {"leaveQueues": False}).items()
    beside_volcano = takeover.values(VOLCANO, None, ())
    assert beside_volcano.items() >= (CONFINED | {"leaveQueues": True}).items()
    assert beside_volcano["controllers"] == ["volcano-system/volcano-controllers", "volcano-system/volcano-scheduler"]


def test_an_upgrade_confines_nothing_anew_but_keeps_new_controllers_out():
    assert takeover.values(VOLCANO, {}, ()) == {}
    later = takeover.values(VOLCANO[:1], {"nodes": ["agent"], "controllers": ["a/b"]}, ())
    assert later == {"nodes": ["agent"], "controllers": ["a/b", "volcano-system/volcano-controllers"]}


@pytest.mark.parametrize(
    ("part", "changes"),
    [
        (Part.NAMESPACES, {"namespaces", "adopt"}),
        (Part.NODES, {"nodes"}),
        (Part.NAMES, {"schedulers"}),
        (Part.QUEUES, {"leaveQueues"}),
        (Part.CRDS, set()),
    ],
)
def test_only_what_is_asked_for_is_taken_over(part, changes):
    before = takeover.values(VOLCANO, None, ())
    assert {
        key for key, value in takeover.values(VOLCANO, before, [part]).items() if value != before.get(key)
    } == changes
    assert bool(list(takeover.rivalries(VOLCANO, [part]))) == (part in (Part.NAMES, Part.QUEUES))


def test_a_node_goes_back_unless_the_kubelet_cannot_tell_which_cards_are_held():
    whole, shared = Inventory(holders={"a": ["pod"]}), Inventory(holders={"a": ["pod"]}, shares={"a": {"pod": Load()}})
    assert not node_moves.why_not_returned(Inventory(), has_plugin=False)
    assert not node_moves.why_not_returned(whole, has_plugin=True)
    assert node_moves.why_not_returned(whole, has_plugin=False)
    assert node_moves.why_not_returned(shared, has_plugin=True)

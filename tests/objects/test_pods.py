import msgspec
import pytest

from drover.model.nodes import CORDON, NODE_NAME, Requirement, Taint
from drover.model.pods import HostPort
from drover.model.reasons import Code
from drover.objects.nodes import NodeObject, read_node
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def read(annotations=None, status=None, **spec):
    metadata = {"name": "p", "namespace": "team", "uid": "u", "annotations": annotations or {}}
    manifest = {"metadata": metadata, "spec": {"schedulerName": "drover", **spec}, "status": status or {}}
    return read_pod(msgspec.convert(manifest, PodObject), {"drover"})


def cpu(amount, **fields):
    return {"name": "c", "resources": {"requests": {"cpu": amount}}, **fields}


def sidecar(amount, **fields):
    return cpu(amount, restartPolicy="Always", **fields)


@pytest.mark.parametrize(
    ("spec", "millis"),
    [
        ({"containers": [cpu("500m"), cpu(2)]}, 2500),
        ({"containers": [{"name": "c", "resources": {"limits": {"cpu": 3}}}]}, 3000),
        ({"containers": [{"name": "c", "resources": {"limits": {"cpu": 3}, "requests": {"cpu": 1}}}]}, 1000),
        ({"initContainers": [cpu(4), cpu(3)], "containers": [cpu(1)]}, 4000),
        ({"initContainers": [sidecar(1)], "containers": [cpu(1)]}, 2000),
        ({"initContainers": [sidecar(1), cpu(4)], "containers": [cpu(1)]}, 5000),
        ({"initContainers": [cpu(4), sidecar(1)], "containers": [cpu(1)]}, 4000),
        ({"initContainers": [cpu(4)], "containers": [cpu(1)], "overhead": {"cpu": "250m"}}, 4250),
        ({"containers": [cpu(1)], "resources": {"requests": {"cpu": 6}}, "overhead": {"cpu": 1}}, 7000),
        ({"containers": [cpu(1)], "status": {"containerStatuses": [cpu(3)]}}, 3000),
        ({"containers": [cpu(5)], "status": {"containerStatuses": [cpu(3)]}}, 5000),
    ],
)
def test_requests_are_counted_as_the_kubelet_counts_them(spec, millis):
    assert read(**spec).shape.request("cpu") == millis


def test_every_resource_is_read_and_zeros_are_dropped():
    limits = {"nvidia.com/gpu": 2, "hugepages-2Mi": "4Mi", "ephemeral-storage": "1k", "rdma/hca": 1, "cpu": 0}
    shape = read(containers=[{"name": "c", "resources": {"limits": limits}}]).shape
    assert dict(shape.requests) == {
        "nvidia.com/gpu": 2,
        "hugepages-2Mi": 4 << 20,
        "ephemeral-storage": 1000,
        "rdma/hca": 1,
        "pods": 1,
    }
    assert [demand.count for demand in shape.demands] == [2]


def test_host_ports_are_those_of_containers_that_last():
    def port(number):
        return [{"containerPort": number, "hostPort": number}, {"containerPort": 9}]

    pod = read(initContainers=[cpu(1, ports=port(1)), sidecar(1, ports=port(2))], containers=[cpu(1, ports=port(3))])
    assert pod.shape.ports == (HostPort(2), HostPort(3))
    assert read(hostNetwork=True, containers=[cpu(1, ports=port(3))]).shape.ports == (HostPort(3), HostPort(9))


def test_node_affinity():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    affinity = {REQUIRED: {"nodeSelectorTerms": [term, {}]}, PREFERRED: [{"weight": 7, "preference": term}]}
    rules = read(affinity={"nodeAffinity": affinity}).shape.rules
    named = (Requirement(NODE_NAME, "In", ("a",)),)
    assert (rules.affinity, rules.preferences) == ((named, ()), ((7, named),))


@pytest.mark.parametrize(
    ("spec", "code", "words"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, Code.UNSUPPORTED, "resourceClaims"),
        ({"containers": [cpu("10e399")]}, Code.UNSUPPORTED, "'10e399' is not a quantity"),
        ({"schedulingGates": [{"name": "example.com/quota"}]}, Code.GATED, "example.com/quota"),
    ],
)
def test_obstacles(spec, code, words):
    obstacle = read(**spec).obstacle
    assert obstacle.code is code
    assert words in obstacle.message


def test_a_bound_pod_keeps_only_its_required_anti_affinity():
    terms = {REQUIRED: [{"topologyKey": "zone"}], PREFERRED: [{}]}
    company = read(affinity={"podAffinity": terms, "podAntiAffinity": terms}, nodeName="a").company
    assert ([term.key for term in company.apart], company.near, company.preferences) == (["zone"], (), ())
    assert read(affinity={"nodeAffinity": {}}).company is None


def test_claims_include_those_made_for_ephemeral_volumes():
    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "scratch", "ephemeral": {}},
        {"name": "c", "emptyDir": {}},
    ]
    assert read(volumes=volumes).claims == ("data", "p-scratch")


@pytest.mark.parametrize("annotation", ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"])
def test_both_spellings_name_the_group(annotation):
    assert read({annotation: "job"}).gang == ("team", "job", False)


def test_the_cards_annotation_holds_cards_only_for_a_bound_pod_that_asks_for_some():
    annotations = {"drover.dev/cards": '{"version": 1, "containers": {"c": [{"index": 0, "id": "GPU-0"}]}}'}
    asking = [{"name": "c", "resources": {"limits": {"nvidia.com/gpu": 1}}}]
    assert read(annotations, containers=asking, nodeName="a").cards.keys() == {"GPU-0"}
    assert not read(annotations, containers=asking).cards
    assert not read(annotations, containers=[cpu(1)], nodeName="a").cards


def test_node():
    manifest = {
        "metadata": {"name": "a"},
        "spec": {"unschedulable": True, "taints": [{"key": "spot", "effect": "NoExecute", "timeAdded": None}]},
        "status": {"allocatable": {"cpu": "1500m", "nvidia.com/gpu": "8", "odd/one": "1e999"}},
    }
    node = read_node(msgspec.convert(manifest, NodeObject))
    assert node.allocatable == {"cpu": 1500, "nvidia.com/gpu": 8, "odd/one": 0}
    assert node.taints == {CORDON, Taint("spot", "", "NoExecute")}
    assert node.card_resources == ("nvidia.com/gpu",)


@pytest.mark.parametrize(
    ("spec", "pods"),
    [({}, 1), ({"minMember": -3}, 1), ({"minMember": 4}, 4), ({"minMember": 1, "minTaskMember": {"a": 2, "b": 1}}, 3)],
)
def test_a_group_needs_at_least_one_pod_and_all_that_its_roles_need(spec, pods):
    assert read_group(msgspec.convert({"metadata": {}, "spec": spec}, PodGroupObject)).minimum.pods == pods


def test_a_running_pod_still_counts_when_its_annotations_are_spoilt():
    containers = [{"name": "c", "resources": {"limits": {"nvidia.com/gpu": 2, "cpu": 4}}}]
    spoilt = {"nvidia.com/use-gputype": "a," * 1000}
    assert read(spoilt, containers=containers).obstacle.code is Code.UNSUPPORTED
    assert read(spoilt, containers=containers, nodeName="n").shape == read(containers=containers, nodeName="n").shape

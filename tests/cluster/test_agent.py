"""Each container gets exactly the cards on its pod, whoever scheduled it."""

import json
from concurrent.futures import ThreadPoolExecutor

import kubernetes
import pytest
import yaml
from kubernetes.client import ApiException

from tests.cluster.cards import (
    ANNOTATION,
    SYSTEM,
    agent_pod,
    annotated,
    annotation,
    cards_of,
    holders,
    looking,
    seen,
    uuids_in,
)
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

NODES = ("node1", "node2")
SCHEDULERS = ("drover", "default-scheduler")


def create_at_once(cluster, namespace, pods):
    with ThreadPoolExecutor(len(pods)) as pool:
        list(pool.map(lambda manifest: cluster.create(manifest, namespace), pods))


def placed(node, scheduler):
    return {"nodeSelector": {"kubernetes.io/hostname": node}, "schedulerName": scheduler}


def test_a_nodes_cards_are_published_and_published_again_if_deleted(cluster):
    node, published = cluster.get("Node", "node1"), cluster.get("NodeCards", "node1")
    assert node["status"]["allocatable"]["nvidia.com/gpu"] == "8"
    assert [owner["uid"] for owner in published["metadata"]["ownerReferences"]] == [node["metadata"]["uid"]]
    cards = published["status"]["cards"]
    assert [(card["index"], card["model"], card["memoryMib"]) for card in cards] == [
        (index, "v100-32g", 32768) for index in range(8)
    ]

    cluster.delete("NodeCards", "node1")
    assert until(lambda: cluster.get("NodeCards", "node1"))["status"]["cards"] == cards


def test_a_plain_gpu_pod_runs_unchanged(cluster, namespace, shared):
    path = shared / "acceptance/pod-whole-gpu.yaml"
    manifest = yaml.safe_load(path.read_text())
    name, (spec,) = manifest["metadata"]["name"], manifest["spec"]["containers"]
    cluster.drover("cluster", "image", "add", spec["image"])
    cluster.kubectl("apply", "-n", namespace, "-f", path)

    running = cluster.pod_in_phase(name, namespace, "Running")
    listing = cluster.kubectl("exec", "-n", namespace, name, "--", "nvidia-smi", "-L").stdout
    assert len(listing.splitlines()) == 1
    assert annotated(running) == {spec["name"]: uuids_in(listing)}


@pytest.mark.usefixtures("unrouted")
def test_sixteen_pods_from_two_schedulers_get_sixteen_cards(cluster, namespace):
    pods = [
        pod(f"{node}-{scheduler}-{n}", looking(), **placed(node, scheduler))
        for n in range(4)
        for node in NODES
        for scheduler in SCHEDULERS
    ]
    create_at_once(cluster, namespace, pods)

    cards = {name: seen(cluster, name, namespace) for name in (manifest["metadata"]["name"] for manifest in pods)}
    assert len({card for (card,) in cards.values()}) == 16
    pods = cluster.list("Pod", namespace)
    assert {each["metadata"]["name"]: annotated(each)["main"] for each in pods} == cards
    expected = {annotated(each)["main"][0]: [each["metadata"]["uid"]] for each in pods}
    until(lambda: holders(cluster, "node1") | holders(cluster, "node2") == expected, what="the holders to show")


def test_so_do_pods_with_several_card_containers_init_containers_and_sidecars(cluster, namespace):
    def shaped(node, scheduler):
        init = [looking("early", 2, then=""), looking("side", restartPolicy="Always"), looking("late", 3, then="")]
        main = [looking("one"), looking("none", 0), looking("two", 2)]
        return pod(f"{node}-{scheduler}", *main, initContainers=init, **placed(node, scheduler))

    pods = [shaped(node, scheduler) for node in NODES for scheduler in SCHEDULERS]
    create_at_once(cluster, namespace, pods)

    counts = {"early": 2, "side": 1, "late": 3, "one": 1, "two": 2}
    everyones = []
    for name in (manifest["metadata"]["name"] for manifest in pods):
        cards = {container: seen(cluster, name, namespace, container) for container in counts}
        assert {container: len(own) for container, own in cards.items()} == counts
        assert annotated(cluster.get("Pod", name, namespace)) == cards
        assert seen(cluster, name, namespace, "none") == []
        running = cards["side"] + cards["one"] + cards["two"]
        assert set(cards["early"] + cards["late"]) <= set(running)
        assert not set(cards["late"]) & set(cards["side"])
        everyones += running
    assert len(set(everyones)) == 16


def test_only_a_container_that_asks_has_devices_and_a_driver(cluster, namespace):
    nvml = "from pynvml import *; nvmlInit(); print('UUID:', nvmlDeviceGetUUID(nvmlDeviceGetHandleByIndex(0)))"
    asks = container(
        script=f'python -c "{nvml}"; echo "$NVIDIA_VISIBLE_DEVICES/$LD_LIBRARY_PATH/"',
        gpus=1,
        securityContext={"runAsUser": 1000, "readOnlyRootFilesystem": True},
    )
    bystander = container("bystander", "ls /dev", env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}])
    cluster.create(pod("p", asks, bystander), namespace)

    done = cluster.pod_in_phase("p", namespace, "Succeeded")
    (card,) = annotated(done)["main"]
    assert cluster.log("p", namespace, "main") == f"UUID: {card}\nvoid//\n"
    devices = cluster.log("p", namespace, "bystander")
    assert "null" in devices
    assert "nvidia" not in devices
    until(lambda: card not in holders(cluster, done["spec"]["nodeName"]), what="the finished pod's card to be free")


def test_annotations_are_obeyed_where_they_can_be_and_corrected_elsewhere(cluster, namespace):
    cards = cards_of(cluster, "node1")
    cluster.create(pod("first", looking(), nodeName="node1", annotations=annotation(main=[cards[3]])), namespace)
    assert seen(cluster, "first", namespace) == [cards[3]["id"]]

    unusable = {
        "taken": annotation(main=[cards[3]]),
        "greedy": annotation(main=cards[:2]),
        "foreign": annotation(main=cards_of(cluster, "node2")[:1]),
        "malformed": {ANNOTATION: "[" * 10_000},
    }
    create_at_once(
        cluster, namespace, [pod(n, looking(), nodeName="node1", annotations=a) for n, a in unusable.items()]
    )
    given = {name: seen(cluster, name, namespace) for name in ("first", *unusable)}
    assert len({card for (card,) in given.values()} & {card["id"] for card in cards}) == 5

    cluster.patch("Pod", "first", {"metadata": {"annotations": annotation(main=[cards[0]])}}, namespace)
    until(lambda: {p["metadata"]["name"]: annotated(p)["main"] for p in cluster.list("Pod", namespace)} == given)
    until(lambda: len(cluster.list("Event", namespace, fields="reason=CardsChanged")) == len(unusable))


def test_cards_of_a_pod_deleted_by_force_are_used_only_after_it_has_exited(cluster, namespace):
    shared = {
        "nodeName": "node1",
        "volumes": [{"name": "lock", "hostPath": {"path": f"/run/{namespace}", "type": "DirectoryOrCreate"}}],
    }
    mounts = {"volumeMounts": [{"name": "lock", "mountPath": "/lock"}]}
    stubborn = container(script="trap '' TERM; exec 9>/lock/cards; flock 9; echo looked; sleep 3600", gpus=8, **mounts)
    cluster.create(pod("old", stubborn, terminationGracePeriodSeconds=4, **shared), namespace)
    seen(cluster, "old", namespace)

    cluster.delete("Pod", "old", namespace, gracePeriodSeconds=0)
    cluster.create(pod("new", container(script="flock -n /lock/cards true", gpus=8, **mounts), **shared), namespace)
    assert cluster.pod_in_phase("new", namespace, "Succeeded", "Failed")["status"]["phase"] == "Succeeded"


def test_an_agent_can_write_only_what_is_its_own_nodes(cluster, namespace, tmp_path):
    for node in NODES:
        cluster.create(pod(node, nodeName=node), namespace)
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "-o", "json").stdout)
    token = cluster.kubectl(
        *("create", "token", "drover-agent", "-n", SYSTEM, "--bound-object-kind=Pod"),
        f"--bound-object-name={agent_pod(cluster, 'node1')['metadata']['name']}",
    )
    config["users"][0]["user"] = {"token": token.stdout.strip()}
    (tmp_path / "config").write_text(json.dumps(config))
    agent = kubernetes.config.new_client_from_config(str(tmp_path / "config"))
    pods, objects = kubernetes.client.CoreV1Api(agent), kubernetes.client.CustomObjectsApi(agent)

    note = {"metadata": {"annotations": {"note": "hello"}}}
    pods.patch_namespaced_pod("node1", namespace, note)
    with pytest.raises(ApiException, match="only its own node's"):
        pods.patch_namespaced_pod("node2", namespace, note)
    with pytest.raises(ApiException, match="only its own node's"):
        pods.delete_namespaced_pod("node2", namespace)
    with pytest.raises(ApiException, match="may not change a pod's spec"):
        pods.patch_namespaced_pod("node1", namespace, {"spec": {"containers": [{"name": "main", "image": "other"}]}})
    with pytest.raises(ApiException, match="only its own node's"):
        pods.patch_node_status("node2", note)
    pods.patch_node_status("node1", {"metadata": {"labels": {"node.kubernetes.io/npu.chip.name": "a"}}}, dry_run="All")
    for metadata in (
        {"labels": {"node-role.kubernetes.io/control-plane": "mine"}},
        {"labels": {"example.com.node-restriction.kubernetes.io/trusted": "true"}},
        {"labels": {"kubernetes.io/hostname": None}},
        {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1234"}]},
    ):
        with pytest.raises(ApiException, match=r"may not change its node's owners|cannot set an ownerRef"):
            pods.patch_node_status("node1", {"metadata": metadata}, dry_run="All")
    with pytest.raises(ApiException, match="only its own node's"):
        pods.patch_namespaced_pod_status("node2", namespace, note)
    others = {"apiVersion": "drover.dev/v1", "kind": "NodeCards", "metadata": {"name": "node3"}}
    with pytest.raises(ApiException, match="only its own node's"):
        objects.create_cluster_custom_object("drover.dev", "v1", "nodecards", others)

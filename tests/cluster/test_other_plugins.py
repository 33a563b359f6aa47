"""The agent beside other device plugins. They are stood in for by one that lists the IDs which they would."""

import pytest

from tests.cluster.cards import annotated, cards_of, looking, seen
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("shares")

FOLDER = "/var/lib/kubelet/device-plugins"
PLUGIN = f"""
import os, sys, threading, time, grpc
from concurrent.futures import ThreadPoolExecutor
from drover.agent.kubelet import protocol
from drover.agent.vendor import Access

socket, resource, *ids = sys.argv[1:]
def listing(*_):
    yield protocol.write_devices(dict.fromkeys(ids, True))
    threading.Event().wait()
def allocate(request, _):
    return protocol.write_allocated(Access({{}}, {{}}, {{"GIVEN": ",".join(protocol.read_allocate(request)[0])}}))
methods = {{
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    "PreStartContainer": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(listing),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
}}
server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(protocol.SERVICE, methods)])
server.add_insecure_port("unix:{FOLDER}/" + socket)
server.start()
while not os.path.exists("/tmp/go"):
    time.sleep(0.1)
with grpc.insecure_channel("unix:{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")]) as channel:
    channel.unary_unary(protocol.REGISTER)(protocol.write_registration(resource, socket))
server.wait_for_termination()
"""


def plugin(node, socket, resource, ids):
    """It registers when it is told to."""
    main = container(
        command=["python", "-c", PLUGIN, socket, resource, *ids], volumeMounts=[{"name": "dp", "mountPath": FOLDER}]
    )
    return pod(f"plugin-{node}", main, nodeName=node, volumes=[{"name": "dp", "hostPath": {"path": FOLDER}}])


def notes(cluster, node):
    return " ".join(cluster.get("NodeCards", node)["status"].get("notes", []))


def allocatable(cluster, node, resource):
    return int(cluster.get("Node", node)["status"]["allocatable"].get(resource, 0))


def test_it_gives_way_to_them_and_returns_when_they_have_gone(cluster, namespace):
    (t4,) = (card["id"] for card in cards_of(cluster, "node1"))
    a100s = {card["id"] for card in cards_of(cluster, "node3") if "parent" not in card}
    cluster.create(plugin("node1", "slicer.sock", "nvidia.com/gpu.shared", [f"{t4}::0", f"{t4}::1"]), namespace)
    cluster.create(plugin("node3", "nvidia-gpu.sock", "nvidia.com/gpu", a100s), namespace)
    try:
        until(lambda: "leaves that name to it" in notes(cluster, "node3"))
        until(lambda: allocatable(cluster, "node3", "nvidia.com/gpu") == 0)
        for name in ("plugin-node1", "plugin-node3"):
            cluster.pod_in_phase(name, namespace, "Running")
            cluster.kubectl("exec", "-n", namespace, name, "--", "touch", "/tmp/go")

        until(lambda: "Drover stands aside" in notes(cluster, "node1"))
        assert "cards" not in cluster.get("NodeCards", "node1")["status"]
        names = ("drover.dev/card", "drover.dev/card-memory", "nvidia.com/gpu")
        until(lambda: not any(allocatable(cluster, "node1", name) for name in names))
        cluster.delete("Pod", "plugin-node1", namespace)

        until(lambda: allocatable(cluster, "node3", "nvidia.com/gpu") == 2)
        cluster.create(pod("whole", looking(gpus=1, then="echo $GIVEN; sleep 3600"), nodeName="node3"), namespace)
        theirs = until(lambda: cluster.pod_in_phase("whole", namespace, "Running") and given(cluster, namespace, a100s))
        until(lambda: "drover.dev/cards" in cluster.get("Pod", "whole", namespace)["metadata"].get("annotations", {}))
        assert annotated(cluster.get("Pod", "whole", namespace)) == {"main": [theirs]}

        share = {"limits": {"drover.dev/card": 1, "drover.dev/card-memory": 1000}}
        cluster.create(pod("share", looking(resources=share), nodeName="node3"), namespace)
        assert seen(cluster, "share", namespace) == list(a100s - {theirs})

        # Nothing can keep that plugin from the other card, so the share leaves it.
        cluster.create(pod("late", container(gpus=1), nodeName="node3"), namespace)
        until(lambda: not cluster.get("Pod", "share", namespace), what="the share to be evicted")
        assert until(lambda: cluster.list("Event", namespace, fields="reason=CardTaken"))
    finally:
        cluster.kubectl("delete", "pods", "--all", "-n", namespace)
        for node, count in (("node1", 1), ("node3", 2)):
            until(lambda: not notes(cluster, node) and allocatable(cluster, node, "nvidia.com/gpu") == count)  # noqa: B023
    assert allocatable(cluster, "node1", "drover.dev/card-memory") == 14972


def given(cluster, namespace, cards):
    return next((card for card in cards if card in cluster.log("whole", namespace)), None)

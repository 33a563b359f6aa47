"""Kubernetes' own scheduler, with the extender beside it. node1 has one T4, node2 eight V100s, node3 an A100."""

import contextlib
import json
import os
import socket
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.cluster.cards import annotated, cards_of, looking, seen
from tests.cluster.scheduling import Team
from tests.harness import manifests
from tests.harness.churn import churn
from tests.harness.cluster import DROVER
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("extender")

T4 = {"kubernetes.io/hostname": "node1"}
FOUR_GIB = (
    {"drover.dev/card": 1, "drover.dev/card-memory": 4096},
    {"baidu.com/t4_cgpu": 1, "baidu.com/t4_cgpu_memory": 4},
    {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 4096},
    {"aliyun.com/gpu-mem": 4},
)


@pytest.fixture
def team(cluster, namespace):
    return Team(cluster, namespace, "default-scheduler")


def test_seven_of_eight_replicas_run_on_one_t4(cluster, namespace, team, shared):
    path = shared / "acceptance/rc-shared-t4.yaml"
    (container,) = yaml.safe_load(path.read_text())["spec"]["template"]["spec"]["containers"]
    cluster.drover("cluster", "image", "add", container["image"])
    cluster.kubectl("apply", "-n", namespace, "-f", path)
    cluster.kubectl("scale", "-n", namespace, "rc/paddlebook", "--replicas=8")

    def settled():
        pods = sorted(cluster.list("Pod", namespace), key=lambda pod: pod["status"]["phase"])
        assert [pod["status"]["phase"] for pod in pods] == ["Pending"] + ["Running"] * 7
        return pods

    eighth, *running = until(settled, timeout=180, what="seven replicas to run")
    assert "Insufficient baidu.com/t4_cgpu_memory" in team.sentence(eighth["metadata"]["name"])
    assert {pod["spec"]["schedulerName"] for pod in running} == {"default-scheduler"}
    assert {card for pod in running for card in annotated(pod)["paddlebook"]} == {cards_of(cluster, "node1")[0]["id"]}
    cluster.kubectl("delete", "-n", namespace, "rc/paddlebook", "--cascade=orphan")  # Its pods would get 30 s to end.


def test_a_share_waits_for_a_whole_card_pod_to_end_though_the_counts_allow_both(cluster, namespace, team):
    ends = looking(then="until [ -e /tmp/end ]; do sleep 0.2; done")
    cluster.create(manifests.pod("whole", ends, nodeSelector=T4), namespace)
    card = seen(cluster, "whole", namespace)
    hami = {"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}}
    cluster.create(manifests.pod("share", looking(resources=hami), nodeSelector=T4), namespace)
    assert "Needs 2.93 GiB on 1 card; 0 of 14" in team.sentence("share")
    team.pod("absurd", resources={"limits": {"baidu.com/t4_cgpu_core": 10}})
    assert "asks for baidu.com/t4_cgpu_core but no card memory" in team.sentence("absurd")

    cluster.kubectl("exec", "-n", namespace, "whole", "--", "touch", "/tmp/end")
    assert seen(cluster, "share", namespace) == card == annotated(team.get("share"))["main"]


def test_a_drained_node_takes_no_card_pod_until_the_drain_is_called_off(client, team, request):
    request.addfinalizer(lambda: client.undrain("node1"))
    client.drain("node1", by="2h", reason="Fans")
    team.pod("kept-off", 1, nodeSelector=T4)
    assert "for maintenance (Fans)" in team.sentence("kept-off")
    client.undrain("node1")
    team.bound("kept-off")


def test_a_pod_is_tried_again_after_a_change_that_only_the_agent_reports(cluster, namespace, team, request):
    request.addfinalizer(lambda: cluster.drover("cluster", "fault", "node3", "0", "clear"))
    cluster.drover("cluster", "fault", "node3", "0", "xid=63")
    until(lambda: cards_of(cluster, "node3")[0].get("degraded"), what="the card to be degraded")
    container = manifests.container(resources={"limits": {"baidu.com/a100_cgpu": 1}})
    cluster.create(manifests.pod("picky", container, annotations={"drover.dev/sound-cards": "true"}), namespace)
    assert "that its annotations allow" in team.sentence("picky")
    cluster.drover("cluster", "fault", "node3", "0", "clear")
    assert team.bound("picky") == "node3"


def test_churn_never_overbooks_a_card(cluster, namespace):
    assert churn(cluster, namespace, int(os.environ.get("DROVER_CHURN_PODS", "16")), "default-scheduler") > 1


def test_the_port_that_kube_scheduler_uses_is_closed_to_a_caller_without_its_certificate(cluster, namespace):
    from kubernetes.dynamic.exceptions import UnauthorizedError

    (extender,) = cluster.list("Pod", "drover-system", labels="app.kubernetes.io/component=extender")
    path = f"/api/v1/namespaces/drover-system/pods/https:{extender['metadata']['name']}:39999/proxy/gpushare-scheduler"
    uid = cluster.create(manifests.pod("waiting", schedulerName="nobody"), namespace)["metadata"]["uid"]
    bind = {"PodName": "waiting", "PodNamespace": namespace, "PodUID": uid, "Node": "node1"}
    for verb in ("filter", "prioritize", "preempt", "bind"):
        with pytest.raises(UnauthorizedError, match="Show the extender"):
            cluster.api.request("POST", f"{path}/{verb}", body=bind, serialize=False)
    assert "nodeName" not in cluster.get("Pod", "waiting", namespace)["spec"]


def call(url, body=None):
    """The status, and the answer."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


@contextlib.contextmanager
def extenders(cluster, count):
    """Each as on a control-plane node of its own: with the administrator's kubeconfig, and its own watches."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    with contextlib.ExitStack() as stack:
        for port in ports:
            process = stack.enter_context(subprocess.Popen([DROVER, "extender", f"--port={port}"], env=cluster.env))
            stack.callback(process.terminate)
        bases = [f"http://127.0.0.1:{port}" for port in ports]
        until(lambda: all(call(f"{base}/readyz")[0] == 200 for base in bases), what="the extenders to serve")
        yield [f"{base}/gpushare-scheduler" for base in bases]


def test_three_extenders_that_bind_at_once_do_not_overbook(cluster, namespace):
    team, names = Team(cluster, namespace, "nobody"), [f"p{number}" for number in range(12)]
    for number, name in enumerate(names):
        team.pod(name, resources={"limits": FOUR_GIB[number % 4]})
    binds = [
        {"PodName": name, "PodNamespace": namespace, "PodUID": team.get(name)["metadata"]["uid"], "Node": "node1"}
        for name in names
    ]
    with extenders(cluster, 3) as urls, ThreadPoolExecutor(len(binds)) as threads:
        answers = threads.map(call, [f"{url}/bind" for url in urls] * 4, binds)
        errors = sorted(json.loads(text)["Error"] for _, text in answers)
        assert errors[:3] == [""] * 3
        assert all(error.startswith("The cards of node1 have no room now.") for error in errors[3:]), errors
        assert len(team.nodes()) == 3
        for name in team.nodes():
            cluster.pod_in_phase(name, namespace, "Running")

        waiting = next(bind for bind in binds if bind["PodName"] not in team.nodes())
        victim = team.get(next(iter(team.nodes())))["metadata"]
        for uid, helps in ((victim["uid"], ["node1"]), ("another", [])):
            asked = {"Pod": team.get(waiting["PodName"]), "NodeNameToMetaVictims": {"node1": {"Pods": [{"UID": uid}]}}}
            assert list(json.loads(call(f"{urls[0]}/preempt", asked)[1])["NodeNameToMetaVictims"]) == helps

        for verb, body, status, words in (
            ("bind", {**waiting, "PodUID": "older"}, 200, "There is no pod"),
            ("bind", {**waiting, "Node": "node9"}, 200, "knows no node node9"),
            ("bind", {**waiting, "Node": ""}, 400, "The request has no Node."),
            ("filter", b"{not json", 400, "is not what kube-scheduler sends"),
            ("filter", None, 405, "POST"),
            ("score", {}, 404, "with one of filter, prioritize"),
        ):
            answer = call(f"{urls[0]}/{verb}", body)
            assert answer[0] == status
            assert words in json.loads(answer[1])["Error"]

        team.delete(victim["name"])
        until(
            lambda: json.loads(call(f"{urls[1]}/bind", waiting)[1]) == {"Error": ""}, what="the room to be given again"
        )

"""An administrator's way, on the oldest Kubernetes: from a bare cluster and a private registry to a job, and back.

The tests are steps, in order. Everything of Drover's runs from the image that `make image` builds.
"""

import json
import subprocess
import sys
from pathlib import Path

import kubernetes
import pytest

import drover
from drover.install.checks import OLDEST_KUBERNETES
from drover.version import VERSION
from image.programs import crane
from tests.cluster import door, driver_container
from tests.harness import registry
from tests.harness.cluster import HOST_IMAGE, Cluster
from tests.harness.jobs import GATED, open_gate, reaches
from tests.harness.manifests import container, pod
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

pytestmark = [pytest.mark.own_cluster, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).parents[2]
SYSTEM = "drover-system"
IMAGE, DRIVER = f"{registry.ADDRESS}/ml/drover", f"{registry.ADDRESS}/ml/driver"
DRIVERS = ("580.65.06", "580.95.05")
NEEDS_DRIVER = "drover.dev/needs-nvidia-driver"
# With `Always`, every container's start needs the password, though the node has the image.
VALUES = "image.pullPolicy=Always,operator.replicas=1,scheduler.replicas=1,console.enabled=false"
FLAGS = ("--image", IMAGE, "--registry-user", registry.USER, f"--set={VALUES}")
NOTHING = [f"--set={part}.enabled=false" for part in ("operator", "scheduler", "agent", "console")]
LEFT_BY_THE_CHART = ("crd", "namespace", "priorityclass", "clusterrole", "clusterrolebinding")
GATES = ("mutatingwebhookconfiguration", "validatingadmissionpolicy", "validatingadmissionpolicybinding")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    own = Cluster(folder / "home")
    own.env["DOCKER_CONFIG"] = str(folder)
    try:
        own.up(f"--kubernetes={OLDEST_KUBERNETES}", "--node=t4:2", *NOTHING)
        registry.start(own)
        own.drover("uninstall")
        own.kubectl("delete", "priorityclass,clusterrole,clusterrolebinding", "-l", "app.kubernetes.io/name=drover")
        own.kubectl("delete", "--wait=false", *names(own, "crd"), f"namespace/{SYSTEM}", "namespace/mindx-dl")
        own.kubectl("create", "namespace", "team")
        with registry.signed_in(own, folder) as address:
            push(own, address, folder)
        until(
            lambda: not names(own, "crd") and not own.get("Namespace", SYSTEM) and not own.get("Namespace", "mindx-dl")
        )
        yield own
    finally:
        own.drover("cluster", "down", "--purge")


@pytest.fixture
def client(cluster):
    with drover.Client(cluster.kubeconfig, namespace="team") as connected:
        yield connected


def push(cluster, address, folder):
    build = [sys.executable, "-m", "image", f"--out={folder}/drover.tar", f"--push={address}/ml/drover"]
    subprocess.run(build, cwd=CHECKOUT, env=cluster.env, check=True)
    (folder / "driver.tar").write_bytes(driver_container.layer())
    for version in DRIVERS:
        changes = (f"--append={folder}/driver.tar", f"--env=DRIVER_VERSION={version}")
        tag = f"--tag={address}/ml/driver:{version}-{driver_container.SYSTEM}"
        cluster.run(crane(print), "mutate", f"{address}/ml/drover:{VERSION}", *changes, tag)


def names(cluster, *kinds):
    listed = cluster.kubectl("get", ",".join(kinds), "--all-namespaces", "-o", "name").stdout.split()
    return [name for name in listed if "<unknown>" not in name]  # So kubectl 1.30 prints some empty lists.


def install(cluster, *flags, password=registry.PASSWORD, **options):
    return cluster.drover("install", *FLAGS, *flags, stdin=f"{password}\n", timeout=600, **options)


def pod_of(cluster, component):
    found = cluster.list("Pod", SYSTEM, labels=f"app.kubernetes.io/component={component}")
    (only,) = (each for each in found if "deletionTimestamp" not in each["metadata"])
    return only


def test_an_install_that_cannot_work_says_why_and_leaves_nothing(cluster):
    before = names(cluster, *LEFT_BY_THE_CHART, *GATES, "secret")
    refusals = {
        "name your own with --image": ("install",),
        "not installed": ("upgrade",),
        "no namespace tean": ("install", *FLAGS, "--share-pull-secret=tean"),
    }
    for words, command in refusals.items():
        assert words in cluster.drover(*command, stdin="any", check=False).stderr
    kubeconfig = user_kubeconfig(cluster, "team", "alice", role="admin")
    assert "cluster-admin" in install(cluster, f"--kubeconfig={kubeconfig}", check=False).stderr
    planned = json.loads(install(cluster, "--dry-run", "-o", "json").stdout)
    assert planned["images"] == [f"{IMAGE}:{VERSION}"]
    assert "DaemonSet/drover-agent" in planned["objects"]

    failed = install(cluster, "--share-pull-secret=team", password="wrong", check=False)
    print(failed.stderr)
    assert failed.returncode == 70
    assert "401 Unauthorized" in failed.stderr
    assert names(cluster, *LEFT_BY_THE_CHART, *GATES, "secret") == before, failed.stderr


def test_a_gang_gets_its_code_and_shares_from_the_private_image(cluster, client, tmp_path):
    done = install(cluster, "--share-pull-secret=team", "--set=console.enabled=true")
    assert "is ready" in done.stdout
    assert "warning" not in done.stderr
    assert "drover upgrade" in install(cluster, check=False).stderr

    (tmp_path / "train.sh").write_text(f"nvidia-smi --query-gpu=memory.total --format=csv,noheader; {GATED}")
    cluster.drover("queue", "create", "research")
    job = ("--name=train", f"--image={HOST_IMAGE}", "--gpu-memory=2Gi", f"--code={tmp_path}", "--queue=research")
    cluster.drover("-n", "team", "submit", "pytorch", "--workers=2", *job, "--", "sh", "train.sh")
    master, worker = (replica.pod for replica in reaches(client, "train", "Running").replicas)
    spec = cluster.get("Pod", master, "team")["spec"]
    assert [each["image"] for each in spec["initContainers"]] == [f"{IMAGE}:{VERSION}"]
    for name in (master, worker):
        cluster.pod_in_phase(name, "team", "Running")
    until(lambda: all("2048 MiB" in cluster.log(name, "team") for name in (master, worker)), what="the limiter")

    programs = "rsync --version; ssh -G localhost; unshare -V; mount -V; tar --version; /usr/sbin/chroot --version"
    script = f"{programs}; test -x /opt/drover/libexec/kubectl; tensorboard --version; id -un 65532"
    inside = cluster.kubectl("exec", "-n", SYSTEM, "deploy/drover-operator", "--", "sh", "-ec", script)
    assert inside.stdout.endswith("\ndrover\n")


def test_the_policies_hold_users_to_their_queues_and_cards(cluster):
    user = door.Person(cluster, "default", "stranger")
    for manifest in door.ways_into("research"):
        assert "not linked to the queue research" in user.refusal(manifest), manifest
    for manifest in (*door.workloads(), *door.gangs()):
        assert not user.refusal(manifest)
    assert "only Drover writes" in user.refusal(pod("forged", annotations={"drover.dev/cards": ""}))
    greedy = pod("greedy", container(env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]))
    assert "all" not in [each.get("value") for each in user.rehearse(greedy)["spec"]["containers"][0].get("env", ())]


def test_an_agent_can_write_only_its_own_nodes_pods(cluster, tmp_path):
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={pod_of(cluster, 'agent')['metadata']['name']}")
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "-o", "json").stdout)
    token = cluster.kubectl("create", "token", "drover-agent", "-n", SYSTEM, *bound).stdout.strip()
    config["users"][0]["user"] = {"token": token}
    (tmp_path / "config").write_text(json.dumps(config))
    cluster.create(pod("unplaced", schedulerName="nobody"), "team")
    agent = kubernetes.client.CoreV1Api(kubernetes.config.new_client_from_config(str(tmp_path / "config")))
    note = {"metadata": {"annotations": {"note": "hello"}}}
    agent.patch_namespaced_pod("train-master-0", "team", note)
    with pytest.raises(kubernetes.client.ApiException, match="only its own node's"):
        agent.patch_namespaced_pod("unplaced", "team", note)


def test_an_upgrade_that_fails_is_rolled_back(cluster):
    failed = cluster.drover("upgrade", f"--image={IMAGE}:missing", check=False)
    assert "not found" in failed.stderr
    assert "Going back to revision 1" in failed.stderr
    assert cluster.get("ConfigMap", "drover-site", "kube-public")["data"]["image"] == f"{IMAGE}:{VERSION}"


def test_uninstalling_keeps_jobs_and_queues_and_a_reinstall_picks_them_up(cluster, client):
    cluster.drover("queue", "link", "research", "--user=alice")
    cluster.drover("queue", "unlink", "default", "--everyone")
    links = [cluster.get("ClusterRoleBinding", f"drover-queue:{name}") for name in ("research", "default")]
    running = client.get("train")
    uid = cluster.get("Pod", running.replicas[0].pod, "team")["metadata"]["uid"]

    cluster.drover("uninstall")
    assert names(cluster, *GATES) == cluster.list("Pod", SYSTEM) == cluster.list("Lease", SYSTEM) == []
    assert "secret/drover-registry" not in names(cluster, "secret")
    assert {each["metadata"]["name"] for each in cluster.list("Queue")} == {"default", "research"}
    assert cluster.pod_in_phase(running.replicas[0].pod, "team", "Running")["metadata"]["uid"] == uid
    open_gate(cluster, running)
    driver_container.take_driver_away(cluster)

    install(cluster)
    assert reaches(client, "train", "Succeeded").replicas[0].restarts == 0
    assert [cluster.get("ClusterRoleBinding", each["metadata"]["name"]) for each in links] == links


def test_a_node_without_a_driver_gets_one_and_later_another(cluster):
    def state():
        node = cluster.get("Node", "node1")
        return node["metadata"]["labels"].get(NEEDS_DRIVER), node["status"]["allocatable"].get("nvidia.com/gpu", "0")

    def library_of_a_new_pod(name):
        until(lambda: state() == (driver_container.SYSTEM, "2"), what="the node's cards")
        script = "nvidia-smi -L && grep -o 'libnvidia-ml.so.[0-9.]*' /proc/self/mountinfo"
        cluster.create(pod(name, container(script=script, gpus=2)), "team")
        cluster.pod_in_phase(name, "team", "Succeeded")
        return cluster.log(name, "team")

    component = f"nvidia-driver-{driver_container.SYSTEM.replace('.', '-')}"
    until(lambda: state() == (driver_container.SYSTEM, "0"), what="the agent to ask for a driver")
    option = f"--set=nvidiaDriver.enabled=true,nvidiaDriver.repository={DRIVER},nvidiaDriver.version={DRIVERS[0]}"
    cluster.drover("upgrade", option)
    assert DRIVERS[0] in library_of_a_new_pod("first")
    first = until(lambda: (found := pod_of(cluster, component))["status"]["containerStatuses"][0]["ready"] and found)

    cluster.drover("upgrade", f"--set=nvidiaDriver.version={DRIVERS[1]}")
    assert pod_of(cluster, component)["metadata"]["uid"] == first["metadata"]["uid"]
    cluster.kubectl("delete", "pod", "-n", SYSTEM, first["metadata"]["name"])

    def agent_is_back():
        status = pod_of(cluster, "agent")["status"]["containerStatuses"][0]
        return status["restartCount"] == 1 and status["ready"]

    until(agent_is_back, what="the agent to start again with the new driver")
    assert DRIVERS[1] in library_of_a_new_pod("second")

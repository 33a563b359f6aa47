"""A cluster with Kubeflow's and Volcano's jobs running moves to Drover, a team and a node at a time, and back.

The tests are steps, in order. Only the team `vision` and the node `node1` move.
"""

import json
import re

import pytest

import drover
from tests.cluster.cards import SYSTEM, annotated, holders, seen
from tests.cluster.test_other_plugins import PLUGIN, notes
from tests.harness import upstream
from tests.harness.cluster import HOST_IMAGE, Cluster
from tests.harness.jobs import GATED, job, open_gate, reaches, role, task, volcano_job
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

pytestmark = [pytest.mark.own_cluster, pytest.mark.timeout(600)]

NOTHING = [f"--set={part}.enabled=false" for part in ("operator", "scheduler", "agent", "console")]
ONE_OF_EACH = "--set=operator.replicas=1,scheduler.replicas=1,console.enabled=false"
TEAM, OTHERS = "vision", "speech"
KUBEFLOW = "--as=system:serviceaccount:kubeflow:training-operator"
RECORD = "drover.dev/progress"
# The vendor's plugin names a container's card in $GIVEN, and Drover's agent brings nvidia-smi.
TRAINS = f"echo given $GIVEN; nvidia-smi -L; echo looked; {GATED}"
QUEUE_STATUS = {"state": "Open", "running": 41}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    own = Cluster(tmp_path_factory.mktemp("moving"))
    try:
        own.up("--node=v100-32g:4", "--node=t4:1", *NOTHING)
        own.drover("uninstall")
        own.kubectl("delete", "crd", "--all")
        furnish(own)
        yield own
    finally:
        own.drover("cluster", "down", "--purge")


@pytest.fixture
def client(cluster):
    with drover.Client(cluster.kubeconfig, namespace=TEAM) as connected:
        yield connected


def apply(cluster, *manifests, namespace=TEAM, flags=(), **options):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    return cluster.kubectl("create", "-n", namespace, "-o", "json", *flags, "-f", "-", stdin=listed, **options)


def set_status(cluster, resource, status, namespace=TEAM, flags=(), **options):
    patch = json.dumps([{"op": "add", "path": "/status", "value": status}])
    words = ("patch", "-n", namespace, resource, "--subresource=status", "--type=json", "-p", patch)
    return cluster.kubectl(*words, *flags, **options)


def run_upstream(cluster, manifest, status, children, namespace=TEAM, **placed):
    stored = json.loads(apply(cluster, manifest, namespace=namespace).stdout)
    apply(cluster, *children(stored, **placed), namespace=namespace)
    group, version = manifest["apiVersion"].split("/")
    set_status(
        cluster, f"{manifest['kind'].lower()}s.{version}.{group}/{manifest['metadata']['name']}", status, namespace
    )


def furnish(cluster):
    cluster.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, upstream.definitions())))
    for name in (TEAM, OTHERS, "kubeflow", "volcano-system"):
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    for account, image in upstream.CONTROLLERS.items():
        cluster.create(upstream.controller(account, image))
    cluster.kubectl("create", "clusterrolebinding", "theirs", "--clusterrole=cluster-admin", f"--user={KUBEFLOW[5:]}")

    cards = re.findall(r"card (GPU-\S+)", next(cluster.home.glob("hardware/node1/**/kernel/nvidia")).read_text())
    command = ["python", "-c", f"open('/tmp/go', 'w')\n{PLUGIN}", "nvidia-gpu.sock", "nvidia.com/gpu", *cards]
    cluster.create(upstream.device_plugin(command, nodeSelector={"kubernetes.io/hostname": "node1"}), "kube-system")
    cluster.kubectl("wait", "crd", "--all", "--for=condition=Established")
    queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "default"}}
    apply(cluster, queue | {"spec": {"weight": 1}})
    set_status(cluster, "queue/default", QUEUE_STATUS)
    until(lambda: cluster.get("Node", "node1")["status"]["allocatable"].get("nvidia.com/gpu") == "4")

    train = job(Master=role(TRAINS, gpus=1), Worker=role(TRAINS, gpus=1))
    run_upstream(cluster, train, upstream.kubeflow_status(train, "Running"), upstream.of_pytorch, nodeName="node1")
    ring = job("MPIJob", "ring", version="v2beta1", Launcher=role(GATED, restart="OnFailure"), Worker=role())
    run_upstream(cluster, ring, upstream.kubeflow_status(ring, "Running"), upstream.of_mpi, nodeName="node2")
    crashes = task("w", f"{TRAINS}; exit 1", gpus=1, restart="OnFailure")
    batch = volcano_job(crashes, name="batch", schedulerName="volcano", plugins={"svc": []})
    status = upstream.volcano_status("Running", version=2, retryCount=1, controlledResources={"plugin-svc": "svc"})
    run_upstream(cluster, batch, status, upstream.of_volcano, version=2, nodeName="node1")
    for namespace in (TEAM, OTHERS):  # These wait for Volcano's scheduler.
        late = job(name="late", Master=role("echo given $GIVEN", gpus=1, pod={"schedulerName": "volcano"}))
        run_upstream(cluster, late, upstream.kubeflow_status(late), upstream.of_pytorch, namespace)
    until(lambda: sum(each["status"]["phase"] == "Running" for each in cluster.list("Pod", TEAM)) == 5)


def everything(cluster, namespace):
    """What a controller writes, by kind and name."""
    kinds = (
        "pytorchjobs,mpijobs.v2beta1.kubeflow.org,jobs.batch.volcano.sh,podgroups.scheduling.volcano.sh,po,svc,secrets"
    )
    found = json.loads(cluster.kubectl("get", "-n", namespace, kinds, "-o", "json").stdout)["items"]
    for each in (each for each in found if each["kind"] == "Pod"):
        del each["status"], each["metadata"]["resourceVersion"]  # These are the kubelet's to change.
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


def containers(cluster, prefix=""):
    """Of the team's running pods. A container that has restarted has another ID."""
    running = cluster.list("Pod", TEAM, fields="status.phase=Running")
    found = {each["metadata"]["name"]: each["status"]["containerStatuses"][0].get("containerID") for each in running}
    return {name: id_ for name, id_ in found.items() if name.startswith(prefix)}


def given(cluster, name):
    return until(lambda: re.search(r"given (GPU-\S+)", cluster.log(name, TEAM)), what=f"the card of {name}")[1]


def schemas(cluster):
    return [cluster.get(each["kind"], each["metadata"]["name"])["spec"] for each in upstream.definitions()]


def test_the_install_says_what_it_found_and_takes_nothing_over(cluster):
    before = (schemas(cluster), everything(cluster, TEAM), everything(cluster, OTHERS))
    done = cluster.drover("install", f"--image={HOST_IMAGE}:latest", ONE_OF_EACH)
    for words in (
        "Found Kubeflow's CRD pytorchjobs.kubeflow.org. It is left as it is.",
        "Found Volcano's scheduler, Deployment volcano-system/volcano-scheduler.",
        "Found NVIDIA's device plugin, DaemonSet kube-system/nvidia-device-plugin-daemonset.",
        "does not answer to volcano",
    ):
        assert words in done.stderr
    assert "warning" not in done.stderr
    until(lambda: "serving jobs" in cluster.kubectl("logs", "-n", SYSTEM, "deploy/drover-operator").stdout)
    until(lambda: "scheduling" in cluster.kubectl("logs", "-n", SYSTEM, "deploy/drover-scheduler").stdout)

    asks = container(gpus=1, env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}])
    plain = pod("plain", asks, annotations={"scheduling.volcano.sh/queue-name": "unlinked"})
    admitted = json.loads(apply(cluster, plain, flags=["--dry-run=server"]).stdout)
    assert admitted["spec"]["schedulerName"] == "default-scheduler"
    assert admitted["spec"]["containers"][0]["env"] == asks["env"]
    assert admitted["metadata"]["annotations"] == plain["metadata"]["annotations"]
    assert not cluster.list("Pod", SYSTEM, "app.kubernetes.io/component=agent")
    assert (schemas(cluster), everything(cluster, TEAM), everything(cluster, OTHERS)) == before


def test_a_team_moves_and_its_running_jobs_are_adopted(cluster, client):
    before, others = containers(cluster), everything(cluster, OTHERS)
    assert "no namespace vison" in cluster.drover("move", "namespace", TEAM, "vison", check=False).stderr
    planned = json.loads(cluster.drover("move", "namespace", TEAM, "--dry-run", "-o", "json").stdout)
    assert {each["name"] for each in planned["jobs"]} == {"train", "ring", "batch", "late"}
    assert "drover.dev/moved" not in cluster.get("Namespace", TEAM)["metadata"]["labels"]

    cluster.drover("move", "namespace", TEAM)
    assert sorted(each.pod for name in ("train", "ring", "batch") for each in client.get(name).replicas) == sorted(
        before
    )
    assert [client.get(name).state for name in ("train", "ring", "batch")] == ["Running"] * 3
    assert (client.get("batch").attempt, client.get("batch").retries) == (3, 1)
    assert client.get("train").started_at.year == 2020

    reaches(client, "late", "Succeeded")  # On the card that the vendor's plugin had left, with no agent there.
    assert cluster.get("Pod", "late-master-0", TEAM)["spec"]["schedulerName"] == "drover"
    assert given(cluster, "late-master-0")
    assert containers(cluster) == before
    assert everything(cluster, OTHERS) == others
    assert cluster.list("Queue")[0]["status"] == QUEUE_STATUS


def test_a_node_moves_and_its_pods_keep_their_cards(cluster):
    before = containers(cluster)
    assert "gives way until you remove NVIDIA's device plugin" in cluster.drover("move", "node", "node1").stderr
    for name in ("train-master-0", "train-worker-0", "batch-w-0"):
        until(lambda: "drover.dev/cards" in cluster.get("Pod", name, TEAM)["metadata"]["annotations"])  # noqa: B023
        assert list(annotated(cluster.get("Pod", name, TEAM)).values()) == [[given(cluster, name)]]
    cluster.kubectl("delete", "-n", "kube-system", "--wait=false", "daemonset/nvidia-device-plugin-daemonset")
    agents = cluster.list("Pod", SYSTEM, "app.kubernetes.io/component=agent")
    assert [each["spec"]["nodeName"] for each in agents] == ["node1"]
    assert containers(cluster) == before
    status = json.loads(cluster.drover("move", "status", "-o", "json").stdout)
    assert (status["namespaces"], status["nodes"]) == ([TEAM], ["node1"])


def test_others_are_kept_from_what_has_moved(cluster):
    tried = {"flags": [KUBEFLOW, "--dry-run=server"], "check": False}
    ended = upstream.kubeflow_status({"kind": "PyTorchJob"}, "Failed")
    assert "Drover runs the jobs of this namespace" in set_status(cluster, "pytorchjob/train", ended, **tried).stderr
    assert "Drover runs the jobs of this namespace" in apply(cluster, pod("extra"), **tried).stderr
    assert set_status(cluster, "pytorchjob/late", ended, OTHERS, **tried).returncode == 0

    for namespace, scheduler in ((TEAM, "drover"), (OTHERS, "volcano")):
        admitted = apply(cluster, pod("p", schedulerName="volcano"), namespace=namespace, flags=["--dry-run=server"])
        assert json.loads(admitted.stdout)["spec"]["schedulerName"] == scheduler

    edited = cluster.kubectl("annotate", "-n", TEAM, "pytorchjob/train", "--overwrite", f"{RECORD}={{}}", check=False)
    assert f"only Drover writes the annotation {RECORD}" in edited.stderr


def test_an_adopted_launcher_ends_its_job(cluster, client):
    refused = cluster.drover("move", "namespace", TEAM, "--back", check=False)
    assert "MPIJob vision/ring: mpi-operator would not know its launcher" in refused.stderr

    (launcher,) = containers(cluster, "ring-launcher")
    assert not cluster.kubectl("get", "-n", TEAM, "jobs.batch", "-o", "name").stdout
    secret = everything(cluster, TEAM)["Secret", "ring-ssh"]
    assert "drover.dev/job-uid" in secret["metadata"]["labels"]
    assert secret["data"]["ssh-privatekey"] == "dGhlaXJz"  # Still `theirs`.
    cluster.kubectl("exec", "-n", TEAM, launcher, "--", "touch", "/tmp/go", check=False)
    reaches(client, "ring", "Succeeded")
    assert everything(cluster, TEAM)["MPIJob", "ring"]["status"]["conditions"][-1]["type"] == "Succeeded"
    client.delete("ring")
    until(lambda: not cluster.list("Pod", TEAM, f"{upstream.TRAINING}/job-name=ring"), what="its pods to go with it")


def test_adopted_jobs_restart_like_any_other(cluster, client):
    def is_served_by_the_agent():
        return not notes(cluster, "node1") and cluster.get("Node", "node1")["status"]["allocatable"]["nvidia.com/gpu"]

    until(lambda: is_served_by_the_agent() == "4")
    held, before = given(cluster, "batch-w-0"), containers(cluster, "batch")
    open_gate(cluster, client.get("batch"))  # The kubelet restarts it in place, with the card that it had.
    cluster.delete("Pod", "train-worker-0", TEAM)
    reaches(client, "train", "Running", attempt=2, retries=0)
    cards = [card for name in ("train-master-0", "train-worker-0") for card in seen(cluster, name, TEAM, "pytorch")]
    assert len({held, *cards}) == 3

    until(lambda: containers(cluster, "batch") != before and cluster.pod_in_phase("batch-w-0", TEAM, "Running"))
    until(lambda: "running" in cluster.get("Pod", "batch-w-0", TEAM)["status"]["containerStatuses"][0]["state"])
    assert given(cluster, "batch-w-0") == held
    assert holders(cluster, "node1")[held] == [cluster.get("Pod", "batch-w-0", TEAM)["metadata"]["uid"]]


def test_the_way_back_leaves_what_the_other_controllers_expect(cluster):
    before = containers(cluster)
    cluster.drover("move", "namespace", TEAM, "--back")
    until(lambda: not cluster.list("Pod", TEAM, "drover.dev/job-uid", "status.phase=Running"))
    assert containers(cluster) == before

    found = everything(cluster, TEAM)
    train, batch = found["PyTorchJob", "train"], found["Job", "batch"]
    for expected in (*upstream.of_pytorch(train), *upstream.of_volcano(batch, version=2)):
        if expected["kind"] in ("Pod", "Service", "PodGroup"):
            wanted, left = expected["metadata"], found[expected["kind"], expected["metadata"]["name"]]["metadata"]
            assert left["ownerReferences"] == wanted["ownerReferences"]
            assert wanted["labels"].items() <= left.get("labels", {}).items()
            assert wanted["annotations"].items() <= left.get("annotations", {}).items()
    assert all(RECORD not in each["metadata"].get("annotations", {}) for each in (train, batch))
    assert train["status"]["conditions"][-1]["type"] == batch["status"]["state"]["phase"] == "Running"
    assert (batch["status"]["version"], batch["status"]["controlledResources"]) == (2, {"plugin-svc": "svc"})
    theirs = upstream.kubeflow_status(train, "Running")
    until(lambda: set_status(cluster, "pytorchjob/train", theirs, flags=[KUBEFLOW], check=False).returncode == 0)


def test_a_node_goes_back_only_when_its_cards_are_free(cluster):
    assert "Pods hold 3 of its cards" in cluster.drover("move", "node", "node1", "--back", check=False).stderr
    cluster.drover("move", "node", "node1", "--back", "--force")
    assert not cluster.list("Pod", SYSTEM, "app.kubernetes.io/component=agent")
    assert not cluster.kubectl("get", "nodecards", "-o", "name").stdout


def test_taking_the_rest_over_on_purpose(cluster, client):
    before = containers(cluster)
    taken = ("--take-over=namespaces", "--take-over=queues", "--take-over=crds")
    done = cluster.drover("upgrade", *taken)
    assert "Found Volcano's CRD jobs.batch.volcano.sh. It is replaced." in done.stderr
    assert "Each Queue's status will have two writers" in done.stderr
    until(lambda: client.get("train").message.startswith("Running 2 replicas"), what="the job to be adopted again")
    assert containers(cluster) == before
    until(lambda: "41" not in cluster.kubectl("get", "queue", "default", "-o=jsonpath={.status.running}").stdout)

    open_gate(cluster, client.get("train"))
    reaches(client, "train", "Succeeded")
    ended = everything(cluster, TEAM)["PyTorchJob", "train"]
    assert ended["status"]["drover"]["state"] == "Succeeded"
    until(lambda: RECORD not in everything(cluster, TEAM)["PyTorchJob", "train"]["metadata"].get("annotations", {}))
    assert "CRD" not in cluster.drover("move", "status").stdout


def test_a_reinstall_does_not_leave_drovers_own_jobs_behind(cluster, client):
    apply(cluster, job(name="waits", Master=role(gpus=64)))
    until(lambda: "drover" in cluster.get("PyTorchJob", "waits", TEAM).get("status", {}))
    cluster.kubectl("label", "namespace", OTHERS, "drover.dev/moved=true")
    assert f"drover move namespace {OTHERS} --back" in cluster.drover("uninstall").stderr

    again = ("install", f"--image={HOST_IMAGE}:latest", "--dry-run")
    assert f"An earlier Drover ran jobs in {TEAM}," in cluster.drover(*again, check=False).stderr
    cluster.drover(*again, "--take-over=namespaces")

"""Scripts written for arena, on a real cluster."""

import json
import pstats
import re
import sys
from pathlib import Path

from tests.cluster.test_tensorboard import scalars
from tests.harness.cluster import DROVER, HOST_IMAGE
from tests.harness.jobs import reaches
from tests.harness.manifests import container, pod
from tests.harness.programs import conda_prefix
from tests.harness.waiting import until

ARENA = Path(DROVER).with_name("arena")
AWKWARD = "a  b,c=d 'e' \"f\" $(HOME) $$ \\n {{ g }} é"

# Each rank knows one of the two weights. The MPI image's Python has no TensorBoard, so the host's writes the scalar.
TRAIN = f"""
import subprocess
from mpi4py import MPI
world, weights = MPI.COMM_WORLD, [0.0, 0.0]
for step in range(20):
    gradients = world.allgather(weights[world.rank] - (1 + world.rank))
    weights = [weight - 0.5 * gradient for weight, gradient in zip(weights, gradients)]
if world.rank == 0:
    print("learned", *(round(weight, 2) for weight in weights))
    write = "from tensorboard.summary import Writer as W;"
    write += "w = W('/training_logs/run'); w.add_scalar('b', %s, 20); w.close()"
    subprocess.run([{sys.executable!r}, "-c", write % round(weights[1], 2)], check=True)
"""
SERVE = """git init -q /tmp/git/model.git; cd /tmp/git/model.git; printenv TRAIN > train.py; git add .
git -c user.name=t -c user.email=t@example.test commit -qm first; exec git daemon --export-all --base-path=/tmp/git"""


def arena(cluster, namespace, *words, **options):
    return cluster.run(ARENA, "-n", namespace, *words, **options)


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_an_mpijob_from_git_trains_across_two_nodes_and_tensorboard_serves_it(cluster, namespace, client):
    cluster.drover("cluster", "image", "add", "drover.local/mpi", "--with", _open_mpi())
    # These two also leave each node one card.
    prefix = conda_prefix("git", "rsync")
    env = [{"name": "TRAIN", "value": TRAIN}, {"name": "PATH", "value": f"{prefix}/bin:/usr/bin:/bin"}]
    serving = container(script=SERVE, gpus=7, env=env, volumeMounts=[{"name": "git", "mountPath": str(prefix)}])
    serving["readinessProbe"] = {"tcpSocket": {"port": 9418}, "periodSeconds": 1}
    cluster.create(pod("git", serving, volumes=[{"name": "git", "hostPath": {"path": str(prefix)}}]), namespace)
    cluster.create(pod("asker", container(gpus=7)), namespace)
    cluster.kubectl("wait", "-n", namespace, "--for=condition=Ready", "--timeout=90s", "pod/git", "pod/asker")
    source = f"git://{cluster.get('Pod', 'git', namespace)['status']['podIP']}/model.git"

    flags = (
        f"--name=x --gpus=1 --workers=2 --image=drover.local/mpi --sync-mode=git --sync-source={source} --tensorboard"
    )
    said = arena(cluster, namespace, "submit", "mpijob", *flags.split(), "mpirun python code/model/train.py")
    assert said.stdout == "mpijob.kubeflow.org/x created\n"
    assert f"`arena get x --type mpijob -n {namespace}`" in said.stderr
    nodes = {replica.node for replica in reaches(client, "x", "Running").replicas if replica.cards}
    assert nodes == {"node1", "node2"}

    reaches(client, "x", "Succeeded")
    assert "learned 1.0 2.0\n" in arena(cluster, namespace, "logs", "x").stdout
    assert until(lambda: scalars(cluster, namespace, "x", "worker-0/run", "b")) == [(20, 2.0)]
    job = json.loads(arena(cluster, namespace, "get", "x", "--type", "mpijob", "-o=json").stdout)
    assert (job["status"], job["trainer"], job["chiefName"], job["requestGPUs"]) == (
        "SUCCEEDED",
        "mpijob",
        "x-launcher",
        2,
    )
    assert re.fullmatch(r"http://[0-9.]+:3[0-9]{4}/?", job["tensorboard"])

    assert arena(cluster, namespace, "prune", "-s", "1h").stdout == "No job need to be deleted\n"
    assert arena(cluster, namespace, "prune", "-s", "0s").stdout.startswith("Delete mpijob x with Age ")
    until(lambda: not cluster.list("Service", namespace))


def test_a_running_job_is_seen_entered_and_deleted(cluster, namespace, client, tmp_path):
    def run(*words, **options):
        return arena(cluster, namespace, *words, **options)

    (tmp_path / "a.ini").write_bytes(b"rate = $(x)\r\n")
    flags = [
        "--name=y",
        "--gpus=2",
        f"--image={HOST_IMAGE}",
        f"--env=A={AWKWARD}",
        f"--config-file={tmp_path}/a.ini:/a.ini",
    ]
    submit = ["submit", "tf", *flags, "printenv A;", "echo '$(A) $$';", "trap exit TERM; sleep 600 & wait"]
    run(*submit)
    refused = run(*submit, check=False)
    assert (refused.returncode, "already" in refused.stderr) == (1, True)
    [chief] = reaches(client, "y", "Running").replicas

    assert until(lambda: run("log", "y", "-i", chief.pod).stdout == f"{AWKWARD}\n$(A) $$\n")
    assert run("attach", "y", stdin="od -An -c /a.ini | tr -d ' '").stdout == "rate=$(x)\\r\\n\n"
    header, listed = rows(run("ls").stdout)
    assert header == ["NAME", "STATUS", "TRAINER", "DURATION", "GPU(Requested)", "GPU(Allocated)", "NODE"]
    assert listed[:3] + listed[4:] == ["y", "RUNNING", "TFJOB", "2", "2", chief.node_ip]
    shown = rows(run("get", "y", "-e", "-g").stdout)
    assert ["Status:", "RUNNING"] in shown
    assert ["Events:"] in shown
    assert next(row[1:2] + row[3:] for row in shown if row[0] == chief.pod) == ["Running", "true", "2", chief.node]
    assert run("top", "node").stdout.endswith("Allocated/Total GPUs In Cluster:\n2/16 (12.5%)\n")
    assert run("top", "job", "y").stdout.endswith("Total Allocated/Requested GPUs of Training Jobs: 2/2\n")

    said = run("del", "y", "missing", "--trace", "--pprof", "--arena-namespace=default").stderr
    assert re.search(r"DELETE \S+/tfjobs/y 200", said)
    assert "Namespace default has no drover-operator" in said
    profile = Path(re.search(r"pstats (.*)", said)[1])
    assert pstats.Stats(str(profile)).total_calls
    profile.unlink()
    assert client.list() == []


def test_the_secret_of_a_job_goes_with_it_and_claims_are_listed(cluster, namespace):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "mnist", "annotations": {"description": "Digits", "owner": "vision"}}
    cluster.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}, namespace)
    assert rows(arena(cluster, namespace, "data", "list").stdout)[1][:4] == [
        "mnist",
        "ReadWriteMany",
        "Digits",
        "vision",
    ]
    assert "in namespace drover-system" in arena(cluster, namespace, "version", "-v").stdout

    flags = "--name=z --gpus=99 --sync-mode=git --sync-source=http://me:token@git/model.git"
    for wrong in ("--priority", "--share-memory"):
        refused = arena(
            cluster, namespace, "submit", "tf", "--image=x", *flags.split(), wrong, "x", "true", check=False
        )
        assert re.match(rf"ERRO\[\d+\] {wrong} ", refused.stderr)
    assert not cluster.list("Secret", namespace)
    arena(cluster, namespace, "submit", "pytorch", f"--image={HOST_IMAGE}", *flags.split(), "true")
    assert any("-sync-" in each["metadata"]["name"] for each in cluster.list("Secret", namespace))
    arena(cluster, namespace, "delete", "z")
    until(lambda: not cluster.list("Secret", namespace))


def _open_mpi():
    return conda_prefix("openmpi=5", "mpi4py", "openssh", "python=3.12")

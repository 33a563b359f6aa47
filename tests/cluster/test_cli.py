"""The job commands, as a user runs them."""

import json
import re
import subprocess

import pytest
import yaml

from tests.harness.cluster import DROVER
from tests.harness.jobs import GATED, job, open_gate, reaches, role
from tests.harness.waiting import until

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}


@pytest.fixture
def drover(cluster, namespace):
    def run(*args, manifests=(), **options):
        return cluster.drover(*args, "-n", namespace, stdin=yaml.safe_dump_all(manifests), **options)

    return run


@pytest.fixture
def as_editor(cluster, namespace, tmp_path):
    """Flags for a user whose rights end at the namespace, as Kubernetes' own `edit` role gives them."""
    cluster.kubectl("create", "rolebinding", "editor", "-n", namespace, "--clusterrole=edit", "--user=editor")
    config = yaml.safe_load(cluster.kubectl("config", "view", "--flatten").stdout)
    config["users"][0]["user"]["as"] = "editor"
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    return ["--kubeconfig", tmp_path / "config"]


def test_a_jobs_life_for_a_user_of_one_namespace(cluster, namespace, client, drover, as_editor):
    manifest = job("JAXJob", Worker=role(f"echo hello $PROCESS_ID; {GATED}; echo bye $PROCESS_ID", 2, gpus=2))
    assert drover("submit", "-f", "-", *as_editor, manifests=[manifest]).stdout == "jaxjob/train created\n"
    command = [DROVER, "logs", "-f", "train", "-n", namespace, *as_editor]
    with subprocess.Popen(
        command, env=cluster.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as following:
        assert {following.stdout.readline(), following.stdout.readline()} == {
            "[worker-0] hello 0\n",
            "[worker-1] hello 1\n",
        }
        running = reaches(client, "train", "Running")

        assert re.fullmatch(
            r"NAME +KIND +STATE.*\ntrain +JAXJob +Running +2 +4 +\d+s +-\n", drover("list", *as_editor).stdout
        )
        assert re.search(r"\nworker-1 +Running +node\d +\d,\d ", drover("get", "train", *as_editor).stdout)
        top = drover("top", "node", *as_editor).stdout
        assert (top.count("#"), f"{namespace}/train" in top, top.endswith("12 of 16 cards are free.\n")) == (
            4,
            True,
            True,
        )
        elsewhere = ("top", "node", "-n", "default", *as_editor)
        until(lambda: cluster.drover(*elsewhere).stdout.count("#") == 4)
        assert "train" not in cluster.drover(*elsewhere).stdout
        assert drover("wait", "train", "--timeout", "0.2s", *as_editor, check=False).returncode == 75
        assert drover("list", "-A", *as_editor, check=False).returncode == 77

        open_gate(cluster, running)
        rest, news = following.communicate(timeout=60)
    assert (following.returncode, sorted(rest.splitlines())) == (0, ["[worker-0] bye 0", "[worker-1] bye 1"])
    assert news.endswith("train: Succeeded: 2 replicas succeeded.\n")

    assert drover("logs", "train", "-r", "worker-1", "--tail", "1", *as_editor).stdout == "bye 1\n"
    stamps = re.findall(r"^\S+ (\S+) ", drover("logs", "train", "--timestamps").stdout, re.MULTILINE)
    assert (len(stamps), stamps) == (4, sorted(stamps))
    [listed] = json.loads(drover("list", "-o", "json").stdout)
    assert listed.items() >= {"name": "train", "namespace": namespace, "kind": "JAXJob", "state": "Succeeded"}.items()

    again = cluster.kubectl("get", "jaxjobs", "-n", namespace, "-o", "yaml").stdout
    assert drover("delete", "train", *as_editor).stdout == "jaxjob/train deleted\n"
    assert json.loads(drover("list", "-o", "json").stdout) == []
    [copy] = client.submit(again.encode())
    assert (copy.state, copy.uid != running.uid) == ("Pending", True)


def test_a_submit_that_fails_names_the_line_and_leaves_nothing(cluster, namespace, client, drover):
    client.submit(job(name="taken", Master=role(), spec={"runPolicy": {"suspend": True}}))
    cases = [
        (job(name="taken", Master=role()), 73, "PyTorchJob taken already exists", None),
        (job(name="My_Job", Master=role()), 65, "metadata.name is 'My_Job'", "name: My_Job"),
        (job(Master=role(comand=["x"])), 65, "Did you mean command?", "comand:"),
        (job(Master=role(imagePullPolicy="Sometimes")), 65, "Unsupported value", "imagePullPolicy: Sometimes"),
        (job(Master=role()) | {"kind": "PytorchJob"}, 65, "Did you mean PyTorchJob?", "kind: PytorchJob"),
        (job(Master=role()) | {"apiVersion": "kubeflow.org/v9"}, 65, "is kubeflow.org/v1.", "kind: PyTorchJob"),
    ]
    for bad, code, message, at in cases:
        manifests = [SETTINGS, job(name="good", Master=role()), bad]
        done = drover("submit", "-f", "-", manifests=manifests, check=False)
        assert (done.returncode, message in done.stderr) == (code, True), done.stderr
        if at:
            line = int(re.match(r"error: <input>:(\d+): ", done.stderr)[1])
            assert at in yaml.safe_dump_all(manifests).splitlines()[line - 1]
    assert [each.name for each in client.list()] == ["taken"]
    assert not cluster.get("ConfigMap", "settings", namespace)


def test_what_is_made_before_a_late_refusal_is_taken_back(cluster, namespace, client, drover):
    quota = {"hard": {"count/pytorchjobs.kubeflow.org": "1"}}
    cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": quota}, namespace)
    until(lambda: cluster.get("ResourceQuota", "one", namespace).get("status", {}).get("used"), timeout=90)

    shared = {**SETTINGS, "metadata": {"name": "shared"}, "data": {"rate": "old"}}
    cluster.create(shared, namespace)
    manifests = [
        SETTINGS,
        {**shared, "data": {"rate": "new"}},
        job(name="first", Master=role()),
        job(name="second", Master=role()),
    ]
    done = drover("submit", "-f", "-", manifests=manifests, check=False)

    assert (done.returncode, "exceeded quota" in done.stderr) == (77, True)
    assert (client.list(), cluster.get("ConfigMap", "settings", namespace)) == ([], None)
    assert cluster.get("ConfigMap", "shared", namespace)["data"] == {"rate": "old"}


def test_a_stray_field_of_a_pod_template_is_a_warning(drover):
    manifest = job(Master=role(pod={"imagePullPolicy": "Always"}), spec={"runPolicy": {"suspend": True}})
    done = drover("submit", "-f", "-", manifests=[manifest])
    assert re.match(r"warning: <input>:\d+: a pod template has no field spec.imagePullPolicy, so it", done.stderr)


def test_wrong_names(cluster, namespace, client, drover):
    held = {"runPolicy": {"suspend": True}}
    client.submit(
        job(name="resnet", Master=role(), spec=held),
        *(job(kind, "twin", Worker=role(), spec=held) for kind in ("TFJob", "JAXJob")),
    )
    for args, code, message in [
        (("get", "restnet"), 66, "Did you mean resnet?"),
        (("logs", "resnet", "-r", "master"), 66, "Did you mean master-0?"),
        (("logs", "resnet-master-0"), 66, "drover logs resnet --replica master-0"),
        (("delete", "resnet", "absent"), 66, "There is no job absent"),
        (("node", "cordon-card", "nod1", "0"), 66, "Did you mean node1?"),
        (("delete", "twin"), 73, "Say which: tfjob/twin or jaxjob/twin"),
    ]:
        done = drover(*args, check=False)
        assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert f"add -n {namespace}" in cluster.drover("get", "resnet", check=False).stderr
    drover("delete", "tfjob/twin")
    assert sorted((each.kind, each.name) for each in client.list()) == [("JAXJob", "twin"), ("PyTorchJob", "resnet")]

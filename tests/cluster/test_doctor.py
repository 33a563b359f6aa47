"""`drover doctor` on a cluster that is well, on one with real faults, and for a user with few rights."""

import base64
import contextlib
import json
import tarfile

from tests.cluster.cards import SYSTEM, holders
from tests.harness.cluster import HOST_IMAGE
from tests.harness.jobs import reaches
from tests.harness.manifests import IDLE, container, deployment, pod
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

CANARY = "canary"


def examine(cluster, *flags):
    done = cluster.drover("doctor", "-o", "json", *flags, check=False)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    # Other tests kill components, and for an hour that is rightly told.
    found = [each for each in report["findings"] if (each["code"], each["severity"]) != ("Restarts", "warning")]
    return done.returncode, report, {each["code"]: [it["name"] for it in each["subjects"]] for each in found}


def test_a_healthy_cluster_has_no_finding_and_its_bundle_no_secret(cluster, client, namespace, tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / f"{CANARY}.py").write_text(CANARY)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {CANARY: CANARY}}
    cluster.create(secret, namespace)
    submit = ("submit", "pytorch", "-n", namespace, "--image", HOST_IMAGE, "--gpus=1", f"--env=KEY={CANARY}")
    cluster.drover(*submit, "--name=train", f"--code={code}", "--", "sh", "-c", f"echo {CANARY}; {IDLE}")
    reaches(client, "train", "Running")

    status, report, found = examine(cluster, "--bundle", tmp_path / "it.tar.gz")
    assert (status, found, report["unchecked"]) == (0, {}, [])
    with tarfile.open(tmp_path / "it.tar.gz") as archive:
        files = {each.name.partition("/")[2]: archive.extractfile(each).read().decode() for each in archive}
    assert json.loads(files["bundle.json"]) == {"version": 1, "leftOut": {}}
    assert f"{namespace}/train-master-0" in [each["name"] for each in json.loads(files["snapshot.json"])["tenants"]]
    assert "train" in [each["name"] for each in json.loads(files["jobs.json"])]
    assert any(f"cards handed over pod={namespace}/train-master-0" in text for text in files.values())
    stored = [value for each in cluster.list("Secret", SYSTEM) for value in each["data"].values()]
    secrets = [CANARY, base64.b64encode(CANARY.encode()).decode(), "BEGIN", *(value[:80] for value in stored)]
    assert [(name, each) for name, text in files.items() for each in secrets if each in text] == []


def test_a_user_is_told_what_could_not_be_checked(cluster, namespace, tmp_path):
    user = ("--kubeconfig", user_kubeconfig(cluster, namespace, "visitor"))
    done = cluster.drover("doctor", *user, "--strict", "--bundle", tmp_path / "it.tar.gz", check=False)
    assert done.returncode == 78, done.stderr
    assert "you may not list nodes" in done.stdout
    assert "Passed: API, firmware, cards" in done.stdout
    assert "Found nothing wrong in what could be checked." in done.stdout
    assert tarfile.is_tarfile(tmp_path / "it.tar.gz")


def test_real_faults_are_found(cluster, namespace):
    def start(name):
        cluster.create(pod(name, container(gpus=1), nodeName="node1"), namespace)
        return cluster.pod_in_phase(name, namespace, "Running")["metadata"]["uid"]

    def edit(kind, name, path, value):
        """To be undone at the end. A value of None removes the field."""
        before = json.loads(cluster.kubectl("get", kind, name, "-n", SYSTEM, "-o", "json").stdout)
        for key in path.split("/"):
            before = before[int(key) if key.isdecimal() else key]
        undo.callback(patch, kind, name, "add" if value is None else "replace", path, before)
        patch(kind, name, "remove" if value is None else "replace", path, value)

    def patch(kind, name, op, path, value):
        edits = json.dumps([{"op": op, "path": f"/{path}", "value": value}])
        cluster.kubectl("patch", kind, name, "-n", SYSTEM, "--type=json", "-p", edits)

    def wait_until_whole():
        until(lambda: not holders(cluster, "node1").keys() & set(first_cards), what="the ledger to be published")
        cluster.kubectl("-n", SYSTEM, "rollout", "status", "deploy/drover-scheduler")

    first = start("first")
    first_cards = until(lambda: [card for card, uids in holders(cluster, "node1").items() if first in uids])
    with contextlib.ExitStack() as undo:
        rules = cluster.get("ClusterRole", "drover-agent")["rules"]
        place = next(i for i, rule in enumerate(rules) if "nodecards" in rule["resources"])
        edit("clusterrole", "drover-agent", f"rules/{place}/verbs", [*{*rules[place]["verbs"]} - {"update"}])
        edit("deployment", "drover-scheduler", "spec/replicas", 0)
        edit("mutatingwebhookconfiguration", "drover-webhook", "webhooks/0/clientConfig/service/port", 444)
        schema = "spec/versions/0/schema/openAPIV3Schema/properties"
        edit("crd", "jaxjobs.kubeflow.org", f"{schema}/spec/properties/runPolicy", None)
        binding = cluster.get("ClusterRoleBinding", "drover-read-cards")
        binding["metadata"] = {key: binding["metadata"][key] for key in ("name", "labels", "annotations")}
        cluster.delete("ClusterRoleBinding", "drover-read-cards")
        undo.callback(cluster.create, binding)
        rival = deployment("training-operator", pod("it", nodeSelector={"no": "node"}))
        cluster.create(rival, namespace)
        undo.callback(cluster.delete, "Deployment", "training-operator", namespace)
        start("second")  # The agent can no longer publish its ledger.
        cluster.delete("Pod", "first", namespace, gracePeriodSeconds=0)
        until(lambda: not cluster.list("Pod", SYSTEM, "app.kubernetes.io/component=scheduler"))
        status, _, found = examine(cluster)
    wait_until_whole()

    assert status == 78
    assert found == {
        "LostRights": ["nodecards.drover.dev"],
        "NoReplicas": [],
        "NoLeader": ["Lease drover-scheduler"],
        "SilentWebhook": [],
        "OldCRD": ["jaxjobs.kubeflow.org"],
        "MissingObject": ["ClusterRoleBinding drover-read-cards"],
        "NotInLedger": [f"{namespace}/second"],
        "HeldByNobody": ["node1"],
        "Neighbour": ["training-operator"],
        "TwoControllers": ["every namespace"],
    }
    assert examine(cluster)[2] == {}

"""Card-hours on a real cluster: through a killed scheduler, deleted pods and a deleted namespace."""

import csv
import json
import signal
import uuid
from datetime import datetime

import pytest

import drover
from tests.cluster.cards import SYSTEM
from tests.harness.cluster import HOST_IMAGE
from tests.harness.manifests import IDLE, container, deployment, pod
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until
from tests.limiter.bench import checks

pytestmark = pytest.mark.profile("shares")

USER = "=ada@example.com"  # A spreadsheet would take it for a formula.
SHARE = {"drover.dev/card": 1, "drover.dev/card-memory": 3072, "drover.dev/card-compute": 50}


@pytest.fixture
def doomed(cluster):
    """A namespace that the test deletes itself."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: cluster.get("ServiceAccount", "default", name), what="the namespace's service account")
    yield name
    cluster.kubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false", check=False)
    until(lambda: not cluster.list("Pod", name), what="the test's pods to go")


def seconds_held(ended):
    status = ended["status"]
    (bound,) = (each["lastTransitionTime"] for each in status["conditions"] if each["type"] == "PodScheduled")
    finished = status["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
    return (datetime.fromisoformat(finished) - datetime.fromisoformat(bound)).total_seconds()


def test_card_hours_are_right_and_outlive_the_scheduler_the_pods_and_the_namespace(cluster, doomed):
    kubeconfig = user_kubeconfig(cluster, doomed, USER, role="cluster-admin")  # In this namespace alone.

    def as_user(*words, **options):
        return cluster.drover("--kubeconfig", kubeconfig, *words, **options)

    with drover.Client(kubeconfig) as client, drover.Client(cluster.kubeconfig) as admin:

        def by_user():
            return {row.group["user"]: row for row in client.card_hours(by="user").rows}

        burning = container(command=checks(3072, "burn", "kernel", 600), resources={"limits": SHARE})
        cluster.create(
            deployment("serving", pod("serving", burning, nodeSelector={"kubernetes.io/hostname": "node1"})), doomed
        )
        script = f"trap 'exit 0' USR1; {IDLE}"
        client.submit(drover.JobSpec(name="dozing", image=HOST_IMAGE, gpus=2, command=["sh", "-c", script]))
        (idle,) = until(lambda: [each for each in client.idle() if each.name == "dozing"], what="the flag")
        assert (idle.user, idle.queue, len(idle.cards)) == (USER, "default", 2)
        assert "dozing holds 2 idle cards" in as_user("top", "job").stderr
        until(lambda: any(held.card.use.compute_percent for each in client.usage() for held in each.held))
        until(lambda: [each.name for each in client.idle()] == ["dozing"], what="only the idle to be flagged")

        # A pod that comes and goes has the totals written, with the use that has been measured.
        cluster.create(pod("brief", container(script="sleep 1", gpus=1)), doomed)
        brief = cluster.pod_in_phase("brief", doomed, "Succeeded")
        until(lambda: len(rows := by_user()) == 3 and rows[f"namespace/{doomed}"].used_hours and rows[USER].idle_hours)
        assert "Held but idle now" in as_user("usage").stdout

        # The job ends while nobody counts, and the scheduler never has the chance to write.
        (name,) = (each.pod for each in client.get("dozing").replicas)
        leader = cluster.get("Lease", "drover-scheduler", SYSTEM)["spec"]["holderIdentity"]
        (scheduler,) = (each for each in cluster.list("Pod", SYSTEM) if each["metadata"]["uid"] == leader)
        cluster.signal(scheduler, signal.SIGSTOP)
        try:
            cluster.kubectl("exec", "-n", doomed, name, "--", "sh", "-c", "kill -USR1 1", check=False)
            expected = 2 * seconds_held(cluster.pod_in_phase(name, doomed, "Succeeded"))
        finally:
            cluster.signal(scheduler, signal.SIGKILL)
        until(lambda: round(by_user()[USER].held_hours * 3600) == expected, what=f"{expected} card-seconds")
        rows = by_user()
        assert (rows[USER].starts, rows[USER].used_hours) == (1, 0)
        other = rows[brief["metadata"]["annotations"]["drover.dev/submitter"]]
        assert seconds_held(brief) <= round(other.held_hours * 3600) <= seconds_held(brief) + 30  # Its kubelet lags.

        table = list(csv.DictReader(as_user("usage", "--by", "user,model", "-o", "csv").stdout.splitlines()))
        assert {row["user"] for row in table} == {f"'{USER}", f"namespace/{doomed}", other.group["user"]}
        assert "t4" in {row["model"] for row in table}
        assert not client.card_hours(until="2 days ago").rows
        assert "You may not read the usage of all namespaces" in as_user("usage", "-A", check=False).stderr
        stored = cluster.list("Usage", doomed)[-1]
        for words in (("delete",), ("patch", "--type=merge", "-p", json.dumps({"status": {"rows": []}}))):
            attempt = ("--kubeconfig", kubeconfig, *words, "usage", stored["metadata"]["name"])
            assert "only Drover's scheduler" in cluster.kubectl(*attempt, check=False).stderr

        cluster.delete("Namespace", doomed)
        until(lambda: not cluster.list("Usage", doomed), what="the namespace's Usage to go with it")
        kept = admin.card_hours(by="namespace", user=USER, all_namespaces=True).rows
        assert [round(row.held_hours * 3600) for row in kept if row.group["namespace"] == doomed] == [expected]

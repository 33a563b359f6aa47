"""Queues as their administrators and users meet them: the commands, links, `why` and the dry run."""

import json

import pytest

import drover
from tests.cluster.door import QUEUE, SUBMITTER, deployment, template
from tests.harness.jobs import job, reaches, role
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

GPU = "nvidia.com/gpu"


@pytest.fixture
def elsewhere(cluster, namespace):
    """The SDK, in a second namespace."""
    name = f"{namespace}-other"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: cluster.get("ServiceAccount", "default", name))
    with drover.Client(cluster.kubeconfig, namespace=name) as other:
        yield other
        other.delete(*other.list())
    cluster.delete("Namespace", name)
    until(lambda: not cluster.list("Pod", name))


def asking(gpus, name, queue, replicas=1, **annotations):
    """Write `time_limit` for `drover.dev/time-limit`."""
    known = {"time_limit": "drover.dev/time-limit", "preemptable": "volcano.sh/preemptable"}
    written = {QUEUE: queue} | {known[key]: value for key, value in annotations.items()}
    return job(name=name, annotations=written, Worker=role(replicas=replicas, gpus=gpus))


def test_an_administrator_makes_changes_and_deletes_queues(cluster, client, queue):
    child = f"{queue}-child"
    made = cluster.drover(
        "queue", "create", queue, "--deserved", "gpu=8;h100=2", "--capability=gpu=12", "--closed", "--group", "staff"
    )
    assert (made.stdout, made.stderr) == (f"queue/{queue} created\n", "warning: No node has cards of the model h100.\n")
    assert cluster.get("Queue", queue)["spec"]["deserved"] == {GPU: "8", "cards.drover.dev/h100": "2"}
    assert client.queue(queue).state == "Closed"

    flags = ("--open", "--deserved", "h100=none", "--longest-time-limit", "2h", "--no-reclaimable", "-o", "json")
    changed = json.loads(cluster.drover("queue", "set", queue, *flags).stdout)
    assert [changed[key] for key in ("state", "deserved", "capability", "longestTimeLimit", "reclaimable")] == [
        "Open",
        {GPU: "8"},
        {GPU: "12"},
        7200,
        False,
    ]
    assert "group staff" in cluster.drover("queue", "get", queue).stdout

    with pytest.raises(drover.InvalidInput, match="above the deserved"):
        client.create_queue(child, parent=queue, deserved={"gpu": 9})
    with pytest.raises(drover.InvalidInput, match="not a service account"):
        client.create_queue(child, service_accounts=["Not One"])
    client.create_queue(child, parent=queue, deserved={"gpu": 0.5})
    assert f"\n  {child}  " in cluster.drover("queue", "list").stdout
    for name, words in ((queue, "is the parent of"), ("default", "cannot be deleted")):
        with pytest.raises(drover.Conflict, match=words):
            client.delete_queue(name)

    for name in (child, queue):
        client.delete_queue(name)
    assert cluster.get("ClusterRoleBinding", f"drover-queue:{queue}") is None


def test_a_user_is_refused_until_linked_and_again_once_unlinked(cluster, client, namespace, queue, tmp_path):
    client.create_queue(queue)
    config = user_kubeconfig(cluster, namespace, "newcomer", ["interns"])
    manifest = asking(1, "train", queue)
    manifest["spec"]["runPolicy"] = {"suspend": True}
    (path := tmp_path / "job.json").write_text(json.dumps(manifest))

    refused = cluster.drover("submit", "-f", path, "--kubeconfig", config, check=False)
    assert refused.returncode == drover.Forbidden.exit_code
    assert refused.stderr.startswith(f"error: {path}:1: newcomer is not linked to the queue {queue}.")
    assert f"drover queue link {queue} --user newcomer" in refused.stderr

    with drover.Client(config) as user:
        assert (user.queue(queue).may_use, user.queue(queue).links, user.queue("default").may_use) == (
            False,
            None,
            True,
        )
        with pytest.raises(drover.Forbidden, match="administrator"):
            user.link(queue, users=["newcomer"])
        with pytest.raises(drover.Forbidden, match="administrator"):
            user.cordon_card("node1", 0)

        assert "is linked to group interns" in cluster.drover("queue", "link", queue, "--group", "interns").stdout
        until(lambda: user.queue(queue).may_use)
        user.submit(manifest)
        assert cluster.get("PyTorchJob", "train", namespace)["metadata"]["annotations"][SUBMITTER] == "newcomer"

        with pytest.raises(drover.NotFound, match="is not linked"):
            client.unlink(queue, users=["newcomer"])
        client.unlink(queue, groups=["interns"])
        until(lambda: not user.queue(queue).may_use)
        with pytest.raises(drover.Forbidden, match=f"not linked to the queue {queue}"):
            user.resume("train")
        user.delete("train")


def test_a_submit_warns_of_a_rule_that_will_keep_the_job_waiting(client, queue):
    client.create_queue(queue, priorities=["low"], longest_time_limit=3600)
    spec = drover.JobSpec(image="i", queue=queue, priority="low", time_limit="1h")
    assert client.check(spec) == []
    assert "only the priorities low" in client.check(spec.replace(priority="high"))[0]
    assert "at most 1h" in client.check(spec.replace(time_limit="2h"))[0]
    client.set_queue(queue, closed=True)
    assert client.check(spec) == [f"Queue {queue} is closed, so the job will wait."]


def test_an_unchanged_deployment_is_held_to_its_namespaces_queue(cluster, client, namespace, queue):
    client.create_queue(queue, capability={"gpu": 1})
    cluster.kubectl("annotate", "namespace", namespace, f"{QUEUE}={queue}")
    cluster.create(deployment(template(), replicas=2, name="serving"), namespace)

    until(lambda: client.queue(queue).allocated.get(GPU) == "1")
    until(lambda: client.why("serving").reason == "Quota")
    assert sorted("nodeName" in each["spec"] for each in cluster.list("Pod", namespace)) == [False, True]
    said = cluster.drover("why", "deploy/serving", "-n", namespace).stdout
    assert "Quota: " in said
    assert queue in said
    (row,) = (line for line in cluster.drover("top", "queue").stdout.splitlines() if line.startswith(queue))
    assert "100%" in row
    with pytest.raises(drover.Conflict, match="still has work"):
        client.delete_queue(queue)

    client.set_queue(queue, capability={"gpu": 2})
    until(lambda: client.why("serving").verdict == "Started")
    cluster.delete("Deployment", "serving", namespace)


def test_why_and_a_dry_run_tell_a_user_the_truth_and_no_names(cluster, client, namespace, queue, elsewhere, tmp_path):
    client.create_queue(queue, users=["researcher"])
    config = user_kubeconfig(cluster, namespace, "researcher")

    with drover.Client(config) as user:

        def preview(manifest):
            (answer,) = user.preview(manifest)
            assert "secret" not in str(answer)
            return answer

        now = preview(asking(8, "train", queue, replicas=2))
        assert (now.verdict, now.queue) == ("Now", queue)
        assert sorted(each.pod for each in now.spots) == ["train-worker-0", "train-worker-1"]
        assert {(each.node, len(each.cards)) for each in now.spots} == {("node1", 8), ("node2", 8)}
        never = preview(asking(9, "train", queue))
        assert (never.verdict, never.reason) == ("Never", "NeverFits")

        elsewhere.submit(asking(8, "secret", queue, replicas=2, time_limit="1h", preemptable="true"))
        reaches(elsewhere, "secret", "Running")
        later = preview(asking(8, "train", queue))
        assert (later.verdict, later.start is not None) == ("Later", True)

        urgent = asking(8, "urgent", queue)
        urgent["spec"]["runPolicy"] = {"schedulingPolicy": {"priorityClass": "high"}}
        assert [(each.name, each.pods, each.cards) for each in preview(urgent).preempts] == [("", 2, "16")]
        (path := tmp_path / "job.json").write_text(json.dumps(urgent))
        said = cluster.drover("submit", "-f", path, "--dry-run", "--kubeconfig", config).stdout
        assert all(words in said for words in ("would start now", "WOULD PREEMPT", "(another namespace)"))
        assert [cluster.list(kind, namespace) for kind in ("PyTorchJob", "Pod", "Query")] == [[], [], []]
        assert elsewhere.get("secret").state == "Running"

        for name in ("first", "second"):
            user.submit(asking(8, name, queue, replicas=2, time_limit="1h"))
            until(lambda name=name: user.why(name).place)
        second = user.why("second")
        assert (second.verdict, second.place, [each.name for each in second.ahead]) == ("Later", 2, ["first"])
        assert user.why("first").start < second.start
        shown = cluster.drover("get", "second", "--kubeconfig", config).stdout
        assert all(words in shown for words in ("Place in line: 2", "Estimated start: 20"))
        user.delete("first", "second")

        user.submit(urgent)
        reaches(user, "urgent", "Running")
        victim = reaches(elsewhere, "secret", "Restarting")
        assert (victim.retries, victim.first_failure.cause) == (0, "Preempted")
        assert user.why("urgent").verdict == "Started"


def test_a_job_fails_at_its_queues_time_limit_and_keeps_its_logs(client, queue):
    client.create_queue(queue, default_time_limit=6)
    client.submit(job(annotations={QUEUE: queue}, Master=role("echo begun; sleep 600", restart="OnFailure")))
    ended = client.wait("train", timeout=90)
    assert (ended.state, ended.reason, ended.retries) == ("Failed", "TimeLimit", 0)
    assert ended.first_failure.last_lines == ["begun"]


def test_a_snapshot_says_what_more_quota_and_nodes_would_do(cluster, client, namespace, queue, tmp_path):
    client.create_queue(queue, deserved={"gpu": 8})
    client.submit(asking(8, "first", queue, time_limit="1h"))
    reaches(client, "first", "Running")
    client.submit(asking(8, "second", queue, replicas=2, time_limit="2h"))
    until(lambda: client.get("second").reason == "Quota")
    saved = tmp_path / "now.json"
    cluster.drover("snapshot", "--out", saved)

    def waits(*flags):
        (run,) = json.loads(cluster.drover("simulate", "--nodes", saved, "-o", "json", *flags).stdout)["runs"]
        (own,) = (each for each in run["byQueue"] if each["name"] == queue)
        return own["notStarted"], own["longest"]

    assert waits() == (1, 0)
    assert waits("--quota", f"{queue}=24") == (0, pytest.approx(3600, abs=120))
    assert waits("--quota", f"{queue}=24", "--add-nodes", "1") == (0, 0)
    shares = tmp_path / "shares.csv"
    shares.write_text(f"arrival,duration,cards,queue\n0,60,0.5,{queue}\n0,60,8,{queue}\n")
    assert waits("--empty", "--jobs", shares) == (0, 60)

    refused = cluster.drover("snapshot", "--kubeconfig", user_kubeconfig(cluster, namespace, "researcher"), check=False)
    assert (refused.returncode, refused.stdout) == (77, "")
    assert "administrators" in refused.stderr

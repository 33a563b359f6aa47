"""A job runs on, untouched, while Drover is upgraded, loses its leaders and is fed monsters.

The tests are steps, in order. The last leaves Drover as the first found it.
"""

import contextlib
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import drover
from drover.bundled import CHART
from drover.install.helm import read_objects
from tests.cluster.cards import SYSTEM, annotated, uuids_in
from tests.harness.jobs import job, reaches, role, task, volcano_job
from tests.harness.waiting import until

ELECTED = ("operator", "scheduler")
TEAM = "availability"
SHARE = {"limits": {"drover.dev/card": 1, "drover.dev/card-memory": 2048}}
POD_GROUP = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": {"name": "probe"}}


@pytest.fixture(scope="module")
def client(cluster):
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": TEAM}})
    until(lambda: cluster.get("ServiceAccount", "default", TEAM))
    with drover.Client(cluster.kubeconfig, namespace=TEAM) as connected:
        yield connected
        connected.delete(*connected.list())
    cluster.delete("Namespace", TEAM)
    if cluster.get("Deployment", "drover-operator", SYSTEM)["spec"]["replicas"] != 1:
        upgrade(cluster, replicas=1, log_format="text")
    until(lambda: not cluster.list("Pod", TEAM))


@pytest.fixture(scope="module")
def as_it_began(cluster, client):
    client.submit(job(name="long", Master=role(gpus=2), Worker=role(resources=SHARE)))
    reaches(client, "long", "Running")
    return state_of_the_long_job(cluster)


@pytest.fixture(autouse=True)
def _the_long_job_is_undisturbed(cluster, client, as_it_began):
    yield
    assert state_of_the_long_job(cluster) == as_it_began
    found = client.get("long")
    assert (found.state, found.attempt) == ("Running", 1)


def state_of_the_long_job(cluster):
    state = []
    for name in ("long-master-0", "long-worker-0"):
        pod = cluster.get("Pod", name, TEAM)
        seen = uuids_in(cluster.kubectl("exec", "-n", TEAM, name, "--", "nvidia-smi", "-L").stdout)
        assert seen == annotated(pod)["pytorch"]
        state.append((pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"], seen))
    return state


def upgrade(cluster, *, replicas, log_format):
    """The format of the logs is a flag of every component, so all their pods are replaced."""
    values = [f"{each}.replicas={replicas}" for each in ELECTED]
    done = cluster.drover("upgrade", f"--set={','.join(values)},logFormat={log_format}", timeout=400)
    assert "warning" not in done.stderr


def pods_of(cluster, component=None):
    labels = f"app.kubernetes.io/component={component}" if component else "app.kubernetes.io/name=drover"
    found = cluster.list("Pod", SYSTEM, labels)
    return {pod["metadata"]["uid"]: pod for pod in found if "deletionTimestamp" not in pod["metadata"]}


def leader_of(cluster, component):
    def holder():
        return cluster.get("Lease", f"drover-{component}", SYSTEM)["spec"]["holderIdentity"]

    return until(lambda: pods_of(cluster, component).get(holder()), what=f"one {component} to lead")


def run_a_short_job(cluster, client, name):
    cluster.create(job(name=name, Master=role("true", gpus=1)), TEAM)
    reaches(client, name, "Succeeded", timeout=180)


def test_an_upgrade_to_two_replicas_spreads_and_guards_them(cluster):
    earlier = pods_of(cluster)
    upgrade(cluster, replicas=2, log_format="json")
    assert not earlier.keys() & pods_of(cluster).keys()
    for each in ELECTED:
        assert sorted(pod["spec"]["nodeName"] for pod in pods_of(cluster, each).values()) == ["node1", "node2"]

    def disruptions_allowed():
        return [budget["status"]["disruptionsAllowed"] for budget in cluster.list("PodDisruptionBudget", SYSTEM)]

    until(lambda: disruptions_allowed() == [1, 1])


def test_no_budget_guards_pods_that_have_only_one_node(cluster):
    def guarded(values):
        text = cluster.run("helm", "template", "drover", CHART, "-n", SYSTEM, "--dry-run=server", f"--set={values}")
        return [each["metadata"]["name"] for each in read_objects(text.stdout) if each["kind"] == "PodDisruptionBudget"]

    assert guarded(r"operator.nodeSelector.kubernetes\.io/hostname=node1") == ["drover-scheduler"]
    cluster.kubectl("taint", "node", "node2", "example.com/reserved=yes:NoSchedule")
    try:
        bearing = "operator.tolerations[0].key=example.com/reserved,operator.tolerations[0].operator=Exists"
        assert guarded(bearing) == ["drover-operator"]
    finally:
        cluster.kubectl("taint", "node", "node2", "example.com/reserved-")


@contextlib.contextmanager
def counting_writes(cluster, pod):
    """By the API server's account: a policy that refuses nothing notes each write with that pod's token."""
    name, api_version = pod["metadata"]["name"], "admissionregistration.k8s.io/v1"
    writer = "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'][?0].orValue('')"
    every = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [every]},
            "validations": [{"expression": f"{writer} != '{name}'"}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Audit"]},
    }

    def count():
        lines = cluster.kubectl("get", "--raw", "/metrics").stdout
        of_the_policy = rf'^apiserver_validating_admission_policy_check_total{{.*policy="{name}".*}} (\d+)$'
        return sum(map(int, re.findall(of_the_policy, lines, re.MULTILINE)))

    for kind, spec in specs.items():
        cluster.create({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    try:
        yield count
    finally:
        for kind in specs:
            cluster.delete(kind, name)


def test_frozen_leaders_are_replaced_and_write_nothing_when_they_wake(cluster, client):
    leaders = [leader_of(cluster, each) for each in ELECTED]
    with contextlib.ExitStack() as stack:
        counts = [stack.enter_context(counting_writes(cluster, pod)) for pod in leaders]
        until(lambda: all(count() for count in counts), what="the renewals of both leases to be counted")
        try:
            for pod in leaders:
                cluster.signal(pod, signal.SIGSTOP)
            run_a_short_job(cluster, client, "while-frozen")  # It will be the first news that they hear.
            before = [count() for count in counts]
        finally:
            for pod in leaders:
                cluster.signal(pod, signal.SIGCONT)
        until(lambda: all("lost the lead" in cluster.log(pod["metadata"]["name"], SYSTEM) for pod in leaders))
        run_a_short_job(cluster, client, "after-waking")
        assert [count() for count in counts] == before


def test_monsters_are_refused_and_hold_up_no_other_job(cluster, client):
    def create(manifest):
        text = json.dumps(manifest).replace('"DEEP"', "[" * 5000 + "]" * 5000)
        return cluster.kubectl("create", "-n", TEAM, "-f", "-", stdin=text, check=False).stderr

    assert "Invalid value: 1000000" in create(job(name="million", Worker=role(replicas=10**6)))
    stored = {
        "have 1,000,000 replicas": volcano_job(*(task(f"t{n}", replicas=10**4) for n in range(100)), name="in-parts"),
        "64 levels": job(name="deep", Worker=role(pod={"unknown": "DEEP"})),
    }
    for manifest in stored.values():
        assert not create(manifest)
    run_a_short_job(cluster, client, "beside-monsters")
    for words, manifest in stored.items():
        assert words in reaches(client, manifest["metadata"]["name"], "Failed", reason="Invalid").message


def test_a_rolling_upgrade_keeps_the_webhook_and_new_jobs_going(cluster, client):
    over = Event()

    def stamps():
        """The webhook fails open, so a call that is lost shows as an object with no submitter."""
        path = f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{TEAM}/podgroups"
        while not over.wait(0.3):
            answer = cluster.api.request("POST", path, body=POD_GROUP, dry_run="All", serialize=False)
            yield json.loads(answer.data)["metadata"].get("annotations", {}).get("drover.dev/submitter")

    earlier = pods_of(cluster)
    with ThreadPoolExecutor() as threads:
        stamped = threads.submit(set, stamps())
        try:
            upgrading = threads.submit(upgrade, cluster, replicas=1, log_format="text")
            until(lambda: pods_of(cluster).keys() - earlier.keys() or upgrading.done(), what="the rollout to begin")
            run_a_short_job(cluster, client, "meanwhile")
            upgrading.result()
            until(lambda: not earlier.keys() & {pod["metadata"]["uid"] for pod in cluster.list("Pod", SYSTEM)})
        finally:
            over.set()
    assert stamped.result() == {"admin"}
    assert not cluster.list("PodDisruptionBudget", SYSTEM)

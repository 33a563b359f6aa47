"""The webhook and the admission policies, as the API server applies them to ordinary users."""

import pytest

from drover.bundled import CHART
from tests.cluster.door import (
    QUEUE,
    RBAC,
    SUBMITTER,
    Person,
    deployment,
    gangs,
    group,
    template,
    thing,
    ways_into,
    workloads,
)
from tests.harness.jobs import job, role
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

SYSTEM = "drover-system"


@pytest.fixture
def team(cluster, namespace):
    """A queue's name. The policies never look at the queue itself."""
    rule = {"apiGroups": ["scheduling.volcano.sh"], "resources": ["queues"], "resourceNames": [namespace]}
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": namespace}}
    cluster.create({**head, "kind": "ClusterRole", "rules": [{**rule, "verbs": ["use"]}]})
    link = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": namespace},
        "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "members"}],
    }
    cluster.create({**head, "kind": "ClusterRoleBinding", **link})
    yield namespace
    for kind in ("ClusterRoleBinding", "ClusterRole"):
        cluster.delete(kind, namespace)


@pytest.fixture
def member(cluster, namespace, team):
    return Person(cluster, namespace, "member", "members")


@pytest.fixture
def stranger(cluster, namespace):
    return Person(cluster, namespace, "stranger")


def let_in(person, manifests):
    refusals = [(each["kind"], person.refusal(each)) for each in manifests]
    assert [each for each in refusals if each[1]] == []


def kept_out(person, manifests, words):
    refusals = [(each["kind"], person.refusal(each)) for each in manifests]
    assert [each for each in refusals if words not in each[1]] == []


def test_only_linked_users_get_into_a_queue_by_any_way(team, member, stranger):
    kept_out(stranger, ways_into(team), f"drover queue link {team} --user {stranger.name}")
    let_in(member, ways_into(team))
    let_in(stranger, [*ways_into("default"), *workloads(), *gangs()])


def test_a_queue_that_one_may_use_does_not_cover_for_another(team, member):
    def naming(*queues):
        roles = {f"Role{n}": {"template": template({QUEUE: queue})} for n, queue in enumerate(queues)}
        return job(**roles)

    let_in(member, [naming(team, team, team, team), naming(team, "default")])
    kept_out(member, [naming(team, "other"), naming("other", team)], "not linked to the queue other.")
    kept_out(member, [naming(team, "default", "other")], "more than two queues")


def test_work_that_names_no_queue_needs_a_link_to_its_namespaces(cluster, namespace, team, member, stranger):
    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {QUEUE: team}}})
    until(lambda: stranger.refusal(group()))
    grouped = {"scheduling.k8s.io/group-name": "work"}
    silent = [
        *workloads(),
        *workloads(nodeName="node1"),
        *workloads(gpus=0, schedulerName="volcano"),
        *gangs(),
        group(queue="default"),
        deployment(template(grouped, schedulerName="drover", nodeName="node1")),
    ]
    kept_out(stranger, silent, f"not linked to the queue {team}.")
    let_in(member, silent)
    let_in(stranger, [*workloads(gpus=0), *workloads(grouped, schedulerName="drover"), *gangs({QUEUE: "default"})])


def test_a_later_edit_is_checked_too(cluster, namespace, team, member, stranger):
    words = f"not linked to the queue {team}."
    into = {"metadata": {"annotations": {QUEUE: team}}}
    own = stranger.create(deployment(template(), replicas=0, name="own"))
    assert words in stranger.refusal(own, {"spec": {"template": into}})
    waiting = stranger.create(pod("waiting", container(gpus=99), annotations={QUEUE: "default"}))
    assert words in stranger.refusal(waiting, into)
    assert words in stranger.refusal(stranger.create(group()), {"spec": {"queue": team}})

    theirs = member.create(deployment(template({QUEUE: team}), replicas=0, name="theirs"))
    assert words in stranger.refusal(theirs, {"spec": {"replicas": 1}})
    assert not stranger.refusal(theirs, {"metadata": {"labels": {"seen": "yes"}}})

    cluster.patch("Namespace", namespace, into)
    until(lambda: stranger.refusal(group()))
    assert words in stranger.refusal(waiting, {"metadata": {"annotations": {QUEUE: None}}})


def test_joining_a_podgroup_takes_a_link_to_its_queue(cluster, namespace, team, member, stranger):
    words, grouped = f"not linked to the queue {team}.", {"scheduling.k8s.io/group-name": "work"}
    early = stranger.create(pod("early", container(gpus=99)))
    member.create(group(queue=team))
    joining = [*workloads(grouped, schedulerName="drover"), *workloads(grouped | {QUEUE: "default"})]
    kept_out(stranger, joining, words)
    let_in(member, joining)
    assert words in stranger.refusal(early, {"metadata": {"annotations": grouped}})

    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {QUEUE: team}}})
    member.create(thing("scheduling.x-k8s.io/v1alpha1", "PodGroup", {"minMember": 2}, name="silent"))
    kept_out(stranger, [pod("late", labels={"scheduling.x-k8s.io/pod-group": "silent"}, schedulerName="drover")], words)


def test_a_job_with_odd_templates_is_left_for_the_operator_to_judge(stranger):
    odd = [{"metadata": None}, {"metadata": {"annotations": None}}, {"metadata": "text"}, {}]
    odd += [{"metadata": {"annotations": {QUEUE: value, "count": 5}}} for value in (None, 5, "")]
    let_in(stranger, (job(Master={"template": {"spec": template()["spec"], **each}}) for each in odd))


def test_the_submitter_is_stamped_and_cannot_be_forged(stranger):
    forged, words = {SUBMITTER: "someone-else"}, f"{SUBMITTER} names whoever made the object"
    for manifest in (*gangs(), *gangs(forged), pod("cards", container(gpus=1), annotations=forged)):
        assert stranger.rehearse(manifest)["metadata"]["annotations"][SUBMITTER] == stranger.name
    assert SUBMITTER not in stranger.rehearse(pod("web"))["metadata"].get("annotations", {})
    kept_out(stranger, [*workloads(forged, gpus=0), *gangs(of_pods=forged)], words)

    made = stranger.create(job(spec={"runPolicy": {"suspend": True}}, Master=role()))
    assert words in stranger.refusal(made, {"metadata": {"annotations": forged}})
    kept = stranger.patch(made, {"metadata": {"annotations": {SUBMITTER: None}}})
    assert kept["metadata"]["annotations"][SUBMITTER] == stranger.name


@pytest.mark.parametrize("annotation", ["drover.dev/cards", "drover.dev/ticket"])
def test_only_drover_writes_what_a_pod_was_given(cluster, namespace, stranger, annotation):
    words, written = f"only Drover writes the annotation {annotation}", {annotation: ""}
    assert words in stranger.refusal(pod("new", annotations=written))
    plain = stranger.create(pod("plain", schedulerName="nobody"))
    assert words in stranger.refusal(plain, {"metadata": {"annotations": written}})
    marked = cluster.create(pod("marked", annotations=written, schedulerName="nobody"), namespace)
    assert words in stranger.refusal(marked, {"metadata": {"annotations": {annotation: None}}})
    assert not stranger.refusal(marked, {"metadata": {"annotations": {"note": "mine"}}})

    cluster.kubectl("create", "role", "bind", "-n", namespace, "--verb=create", "--resource=bindings")
    cluster.kubectl("create", "rolebinding", "bind", "-n", namespace, "--role=bind", f"--user={stranger.name}")
    binding = thing("v1", "Binding", None, written, "plain") | {"target": {"name": "node1"}}
    until(lambda: words in stranger.refusal(binding), timeout=20)


def test_card_pods_go_to_drovers_scheduler_with_demands_that_a_kubelet_counts(cluster, namespace, stranger):
    def spec(*containers, **fields):
        return stranger.rehearse(pod("work", *containers, **fields))["spec"]

    def asking(limits):
        return container(resources={"limits": limits})

    assert spec(container(gpus=1))["schedulerName"] == "drover"
    assert spec(asking({"huawei.com/Ascend910": 1}))["schedulerName"] == "drover"
    assert spec(container(), initContainers=[container("first", gpus=1)])["schedulerName"] == "drover"
    assert spec(container(gpus=1), schedulerName="theirs")["schedulerName"] == "theirs"
    assert spec(asking({"nvidia.com/gpu": 0}))["schedulerName"] == "default-scheduler"

    respelt = {"drover.dev/card": "1", "drover.dev/card-memory": "3k"}
    share = spec(asking({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}))
    assert share["containers"][0]["resources"] == {"limits": respelt, "requests": respelt}
    assert spec(asking({"nvidia.com/gpu": 1, "nvidia.com/gpucores": 500}))["schedulerName"] == "drover"

    pinned = spec(container(gpus=1), nodeName="node2")
    assert ("nodeName" in pinned, pinned["schedulerName"]) == (False, "drover")
    assert "node2" in str(pinned["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"])
    assert spec(container(), nodeName="node2")["nodeName"] == "node2"

    cluster.patch("Namespace", namespace, {"metadata": {"labels": {"drover.dev/routing": "false"}}})
    until(lambda: spec(container(gpus=1))["schedulerName"] == "default-scheduler")


def test_a_lost_certificate_is_issued_anew(cluster, stranger):
    def trusted():
        hooks = cluster.get("MutatingWebhookConfiguration", "drover-webhook")["webhooks"]
        return {hook["clientConfig"]["caBundle"] for hook in hooks}

    before = trusted()
    cluster.delete("Secret", "drover-webhook", SYSTEM)
    until(lambda: trusted() != before)
    assert trusted() == {cluster.get("Secret", "drover-webhook", SYSTEM)["data"]["tls.crt"]}
    until(lambda: SUBMITTER in stranger.rehearse(group())["metadata"].get("annotations", {}))


def test_a_cluster_starts_with_a_default_queue_and_three_priorities(cluster):
    classes = {each["metadata"]["name"]: each for each in cluster.list("PriorityClass")}
    assert [classes[name]["value"] for name in ("low", "normal", "high")] == [-10, 0, 1000]
    refused = cluster.kubectl("delete", "queue", "default", "--dry-run=server", check=False)
    assert "cannot be deleted" in refused.stderr
    amounts = '{"spec": {"deserved": {"nvidia.com/gpu": 9, "cpu": "1"}, "capability": {"nvidia.com/gpu": "8"}}}'
    refused = cluster.kubectl(
        "patch", "queue", "default", "--type=merge", "-p", amounts, "--dry-run=server", check=False
    )
    assert "for nvidia.com/gpu, guarantee must not be above deserved" in refused.stderr


def test_without_the_webhook_work_gets_in_and_the_policies_still_hold(cluster, team, stranger):
    def is_stamped():
        return SUBMITTER in stranger.rehearse(group())["metadata"].get("annotations", {})

    def point_at(service):
        hooks = cluster.get("MutatingWebhookConfiguration", "drover-webhook")["webhooks"]
        for hook in hooks:
            hook["clientConfig"]["service"]["name"] = service
        cluster.patch("MutatingWebhookConfiguration", "drover-webhook", {"webhooks": hooks})

    point_at("nothing")
    try:
        until(lambda: not is_stamped())
        assert stranger.rehearse(pod("work", container(gpus=1)))["spec"]["schedulerName"] == "default-scheduler"
        kept_out(stranger, [group({SUBMITTER: "someone-else"})], "names whoever made the object")
        kept_out(stranger, workloads({QUEUE: team}, nodeName="node1"), "not linked")
    finally:
        point_at("drover-webhook")
        until(is_stamped)


def test_an_upgrade_undoes_no_edit(cluster, client, stranger):
    client.set_queue("default", weight=7)
    client.unlink("default", groups=["system:authenticated"])
    cluster.delete("PriorityClass", "low")
    own = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "low"}, "value": -5}
    cluster.create(own)
    upgrade = ("helm", "upgrade", "drover", CHART, "-n", SYSTEM, "--reuse-values", "--force-conflicts")
    try:
        cluster.run(*upgrade)
        assert (client.queue("default").weight, cluster.get("PriorityClass", "low")["value"]) == (7, -5)
        kept_out(stranger, [*workloads(), *gangs()], "not linked to the queue default.")
        let_in(stranger, workloads(gpus=0))
    finally:
        client.set_queue("default", weight=None)
        client.link("default", groups=["system:authenticated"])
        cluster.delete("PriorityClass", "low")
        cluster.run(*upgrade)
    assert cluster.get("PriorityClass", "low")["value"] == -10
    assert stranger.rehearse(group())["metadata"]["annotations"][SUBMITTER] == stranger.name

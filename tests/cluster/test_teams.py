"""`drover team`, as an administrator uses it, and what its people may then do."""

import contextlib
import json

import pytest
from kubernetes.dynamic.exceptions import ConflictError, NotFoundError

import drover
from tests.cluster.door import QUEUE, RBAC
from tests.harness.jobs import job, role
from tests.harness.manifests import pod
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

ENFORCE = "pod-security.kubernetes.io/enforce"
IDLE_JOB = job(spec={"runPolicy": {"suspend": True}}, Master=role())


@pytest.fixture
def name(cluster, queue):
    """For a team that has no namespace yet."""
    yield f"{queue}-team"
    # The namespace controller would leave its job for the next test to find.
    for path in ("/apis/kubeflow.org/v1/namespaces/{}/pytorchjobs", "/api/v1/namespaces/{}"):
        with contextlib.suppress(NotFoundError, ConflictError):
            cluster.api.request("DELETE", path.format(f"{queue}-team"), serialize=False)


def people(team):
    return {role: [*each.users, *each.groups, *each.service_accounts] for role, each in team.roles.items()}


def may(cluster, user, verb, resource, namespace):
    group = "kubeflow.org" if resource == "pytorchjobs" else RBAC if resource == "rolebindings" else ""
    asked = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
    return cluster.create({**review, "spec": {"user": user, "resourceAttributes": asked}})["status"]["allowed"]


def test_one_command_lets_a_team_work_in_its_own_namespace_and_queue(cluster, client, namespace, name):
    words = ("team", "add", name, "--group", name, "--service-account", "runner", "--deserved", "gpu=8")
    planned = json.loads(cluster.drover(*words, "--dry-run", "-o", "json").stdout)["changes"]
    assert (cluster.get("Namespace", name), cluster.get("Queue", name)) == (None, None)
    done = cluster.drover(*words)
    assert done.stdout.splitlines() == [*(f"- {each}" for each in planned), f"team/{name} is ready"]
    assert "drover queue unlink default --everyone" in done.stderr
    assert not client.add_team(name, groups=[name], service_accounts=["runner"], deserved={"gpu": 8}).changes
    (row,) = [line for line in cluster.drover("team", "list").stdout.splitlines() if line.startswith(name)]
    assert row.split(maxsplit=3) == [name, name, "baseline", f"edit: group {name}, service account {name}/runner"]

    with drover.Client(user_kubeconfig(cluster, namespace, "member", [name], role="view"), namespace=name) as member:
        member.submit(IDLE_JOB)
        assert [(each.queue, each.submitter) for each in member.list()] == [(name, "member")]
        assert "violates PodSecurity" in member.preview(job(name="b", Master=role(pod={"hostPID": True})))[0].message
        with pytest.raises(drover.Forbidden, match="may not change namespaces"):
            member.add_team(name, pod_security="privileged")

        client.remove_from_team(name, groups=[name])
        until(lambda: not member.whoami().may and name not in member.whoami().queues, what="the rights to end")

    with pytest.raises(drover.Conflict, match=r"still has 1 job\."):
        client.delete_team(name, purge=True)
    client.delete_team(name)
    assert name not in [each.name for each in client.teams()]
    assert (cluster.list("RoleBinding", name), client.queue(name).links) == ([], drover.Links())
    assert cluster.get("PyTorchJob", "train", name)

    client.add_team(name, users=["member"])
    assert client.delete_team(name, purge=True, force=True).changes[-1] == f"delete queue {name}"
    assert cluster.get("Namespace", name)["status"]["phase"] == "Terminating"


def test_roles_change_only_when_named_and_only_those_who_work_are_linked(cluster, client, name):
    client.add_team(name, users=["lead", "member"], role="admin")
    client.add_team(name, users=["member"], role="view")
    client.add_team(name, users=["lead", "member", "newcomer"], closed=True)
    assert people(client.team(name)) == {"admin": ["lead"], "edit": ["newcomer"], "view": ["member"]}
    assert (client.queue(name).links.users, client.queue(name).state) == (["lead", "newcomer"], "Closed")
    asked = [("list", "pytorchjobs"), ("create", "pytorchjobs"), ("create", "rolebindings")]
    rights = [[may(cluster, user, *each, name) for each in asked] for user in ("member", "newcomer", "lead")]
    assert rights == [[True, False, False], [True, True, False], [True, True, True]]
    assert not may(cluster, "lead", "get", "secrets", "default")
    assert not may(cluster, "lead", "patch", "namespaces", name)

    cluster.patch("RoleBinding", "drover-team:edit", {"subjects": [{"kind": "User", "name": "friend"}]}, name)
    assert not client.add_team(name).changes
    assert people(client.remove_from_team(name, users=["newcomer"]))["edit"] == ["friend"]
    assert client.queue(name).links.users == ["lead"]
    with pytest.raises(drover.NotFound, match="has no user stranger"):
        client.remove_from_team(name, users=["lead", "stranger"])


def test_a_namespace_in_use_keeps_what_it_has_and_a_shared_queue_its_links(cluster, client, namespace, name):
    cluster.create(pod("old", schedulerName="nobody"), namespace)
    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {QUEUE: name}}})
    adopted = client.add_team(namespace, users=["both", "one"])
    assert (adopted.queue, adopted.pod_security) == (name, None)
    assert ["--pod-security baseline" in each for each in adopted.warnings] == [True]
    assert ENFORCE not in cluster.get("Namespace", namespace)["metadata"]["labels"]

    client.add_team(name, users=["both"])
    assert client.delete_team(name, purge=True).warnings == [f"Queue {name} stays, because other namespaces use it."]
    assert client.queue(name).links.users == ["both", "one"]
    assert cluster.get("Pod", "old", namespace)


def test_a_team_that_cannot_be_made_leaves_nothing(cluster, client, namespace, name, request):
    for team, flags, words in (
        ("Vision", {}, "cannot be the name of a team"),
        ("kube-system", {}, "the cluster's own"),
        ("mindx-dl", {}, "the cluster's own"),
        (name, {"queue": "a b"}, "cannot be the name of a queue"),
        (name, {"users": ["a\nb"]}, "not the name of a user"),
        (name, {"users": ["a"], "role": "cluster-admin"}, "is not a role"),
        (name, {"deserved": {"gpu": 8}, "capability": {"gpu": 4}}, "above the capability"),
    ):
        with pytest.raises(drover.InvalidInput, match=words):
            client.add_team(team, dry_run=True, **flags)

    # This user may write every one of a team's objects, but may not hand out a role that they lack.
    groups, verbs = ["", RBAC, "scheduling.volcano.sh"], ["get", "list", "create", "patch", "delete", "use"]
    resources = ["namespaces", "queues", "rolebindings", "clusterroles", "clusterrolebindings"]
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name}}
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    rules = [{"apiGroups": groups, "resources": resources, "verbs": verbs}]
    for kind, fields in (("ClusterRole", {"rules": rules}), ("ClusterRoleBinding", binding)):
        cluster.create({**head, "kind": kind, **fields})
        request.addfinalizer(lambda kind=kind: cluster.delete(kind, name))

    before = cluster.get("Namespace", namespace)["metadata"]
    with drover.Client(user_kubeconfig(cluster, namespace, name, role="view")) as deputy:
        for team in (name, namespace):
            with pytest.raises(drover.Forbidden, match=r"(?s)Cannot give the role edit.*Nothing is changed"):
                deputy.add_team(team, users=["member"], pod_security="restricted")
            assert (cluster.get("Queue", team), cluster.get("ClusterRoleBinding", f"drover-queue:{team}")) == (
                None,
            ) * 2
    after = cluster.get("Namespace", namespace)["metadata"]
    assert (after["labels"], after.get("annotations")) == (before["labels"], before.get("annotations"))
    assert cluster.get("Namespace", name)["status"]["phase"] == "Terminating"

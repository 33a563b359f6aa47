"""A job gives its author no right that they lacked. docs/security.md names these tests."""

import json

import pytest
from kubernetes.dynamic.exceptions import ForbiddenError

import drover
from drover.kinds.table import KINDS
from drover.sdk.pod_security import restrict
from tests.cluster.door import RBAC, Person, gangs
from tests.harness.ascend_jobs import ascend_job, npu_role
from tests.harness.cluster import HOST_IMAGE
from tests.harness.jobs import job, reaches, role, task, volcano_job
from tests.harness.kinds import Made
from tests.harness.manifests import pod
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

SYSTEM = "drover-system"
ENFORCE = "pod-security.kubernetes.io/enforce"
SUSPENDED = {"runPolicy": {"suspend": True}}
UNPLACED = {"schedulerName": "nobody"}  # Such a pod costs no CPU.


def rule(groups, *resources):
    return {"apiGroups": groups, "resources": resources, "verbs": ["get", "create", "patch"]}


JOBS = rule(["kubeflow.org", "batch.volcano.sh", "mindxdl.gitee.com"], "*")


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def enforce(cluster, namespace, level):
    cluster.patch("Namespace", namespace, {"metadata": {"labels": {ENFORCE: level}}})
    plain = pod("probe", hostNetwork=True)
    person = Person(cluster, namespace, "probe")
    until(lambda: "violates PodSecurity" in person.refusal(plain), what="the level to hold")


def limit(cluster, namespace, hard):
    """With its status, which Kubernetes' controller may take long to write."""
    cluster.create(core("ResourceQuota", "room", spec={"hard": hard}), namespace)
    status = json.dumps({"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}})
    cluster.kubectl("patch", "-n", namespace, "quota/room", "--subresource=status", "--type=merge", "-p", status)


def test_a_job_is_no_way_to_pods_for_one_who_may_not_make_them(cluster, namespace):
    clerk, words = Person(cluster, namespace, "clerk", rules=[JOBS]), "needs the right to create pods"
    assert [each["kind"] for each in gangs() if "Job" in each["kind"] and words not in clerk.refusal(each)] == []

    spec, notes = SUSPENDED | {"nprocPerNode": "2"}, {"drover.dev/shared-memory": "1Gi"}
    theirs = Person(cluster, namespace, "author").create(job(spec=spec, annotations=notes, Master=role(pod=UNPLACED)))
    assert words in clerk.refusal(theirs, {"spec": {"nprocPerNode": None}})
    assert words in clerk.refusal(theirs, {"metadata": {"annotations": dict.fromkeys(notes)}})
    assert words in clerk.refusal(theirs, {"spec": job(Master=role("id"))["spec"]})
    assert words in clerk.refusal(theirs, {"metadata": {"annotations": {"drover.dev/data": "host:/:/node"}}})
    assert not clerk.refusal(theirs, {"metadata": {"labels": {"seen": "yes"}}})
    assert not clerk.refusal(theirs, {"spec": {"runPolicy": {"suspend": False}}})


def test_what_a_job_shapes_beside_its_pods_takes_the_right_to_it(cluster, namespace):
    board = {"drover.dev/tensorboard": "/logs"}
    ring = job(Master=role())
    ring["metadata"]["labels"] = {"ring-controller.atlas": "ascend-910b"}
    asking = {
        "create services": job(annotations=board | {"drover.dev/tensorboard-service": " NodePort"}, Master=role()),
        "create persistentvolumeclaims": volcano_job(task("main"), volumes=[{"mountPath": "/a", "volumeClaim": {}}]),
        "create horizontalpodautoscalers": job(spec={"elasticPolicy": {"metrics": [{"type": "Pods"}]}}, Worker=role()),
        "patch configmaps": ring,
    }
    modest = Person(cluster, namespace, "modest", rules=[JOBS, rule([""], "pods")])
    editor = Person(cluster, namespace, "editor")
    assert not modest.refusal(job(annotations=board, Master=role()))
    for right, manifest in asking.items():
        assert f"needs the right to {right}" in modest.refusal(manifest)
        assert not editor.refusal(manifest)


def test_no_pod_takes_a_name_that_a_launcher_may_still_enter(cluster, namespace):
    """The Role is as an operator would leave it that stopped before the worker went."""
    rules = [{"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"], "resourceNames": ["mpi-worker-0"]}]
    person, owned = Person(cluster, namespace, "neighbour"), {"drover.dev/job-uid": "1234"}
    for name, some in (("idle-launcher", []), ("mpi-launcher", rules)):
        stale = {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": name, "labels": owned}}
        cluster.create({**stale, "rules": some}, namespace)

    until(lambda: "mpi-launcher still lets an MPI launcher enter" in person.refusal(pod("mpi-worker-0")), timeout=20)
    assert person.refusal(pod("mpi-worker-0", labels={"drover.dev/job-uid": "another"}))
    assert not person.refusal(pod("mpi-worker-0", labels=owned))
    assert not person.refusal(pod("mpi-worker-1"))


def test_a_job_neither_takes_over_nor_deletes_what_is_not_its_own(cluster, namespace, client):
    table = {"name": "rings-config-ring", "labels": {"ring-controller.atlas": "ascend-910b"}}
    account = cluster.create(core("ServiceAccount", "account-launcher"), namespace)
    owner = {"apiVersion": "v1", "kind": "ServiceAccount", "controller": True}
    table["ownerReferences"] = [owner | {key: account["metadata"][key] for key in ("name", "uid")}]
    others = {
        "account": account,
        "rights": cluster.create(
            core("Role", "rights-launcher", apiVersion=f"{RBAC}/v1", rules=[rule([""], "secrets")]), namespace
        ),
        "keys": cluster.create(core("Secret", "keys-ssh", stringData={"key": "theirs"}), namespace),
        "hosts": cluster.create(core("ConfigMap", "hosts-config", data={"hostfile": "theirs"}), namespace),
        "ring": cluster.create(core("ConfigMap", "", metadata=table, data={"hccl.json": "theirs"}), namespace),
    }
    volumes = [{"name": "table", "configMap": {"name": table["name"]}}]
    ring = job(name="ring", Master=role(pod={"volumes": volumes}, resources={"limits": {"huawei.com/Ascend910": 8}}))
    ring["metadata"]["labels"] = table["labels"]

    author = Person(cluster, namespace, "author")
    author.create(ring)
    for name, version in (("account", "v1"), ("rights", "v1"), ("keys", "v2beta1"), ("hosts", "v1")):
        author.create(job("MPIJob", name, version=version, Launcher=role(), Worker=role()))
    for name, other in others.items():
        assert other["metadata"]["name"] in reaches(client, name, reason="NameTaken", timeout=30).message
    assert cluster.list("Pod", namespace) == []
    assert cluster.get("RoleBinding", "rights-launcher", namespace) is None

    client.suspend(*others)
    until(lambda: not cluster.list("PodGroup", namespace), what="the operator to delete the jobs' own objects")
    assert [cluster.get(each["kind"], each["metadata"]["name"], namespace) for each in others.values()] == [
        *others.values()
    ]


def test_the_operator_is_refused_what_no_job_owns(cluster, namespace):
    cluster.create(core("Secret", "private"), namespace)
    cluster.create(pod("private", **UNPLACED), namespace)
    as_operator = ("-n", namespace, f"--as=system:serviceaccount:{SYSTEM}:drover-operator")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    cluster.create(core("PersistentVolumeClaim", "private", spec=claim), namespace)
    for words in (
        ("label", "secret", "private", "a=b"),
        ("delete", "secret", "private"),
        ("label", "pvc", "private", "a=b"),
        ("create", "sa", "more"),
        ("create", "role", "more", "--verb=get", "--resource=pods"),
    ):
        assert "only what belongs to a job" in cluster.kubectl(*as_operator, *words, check=False).stderr
    entering = cluster.kubectl(*as_operator, "exec", "private", "--", "true", check=False)
    assert "only to pass it on" in entering.stderr


def test_a_job_that_names_another_namespace_stays_in_its_own(cluster, namespace, client):
    author = Person(cluster, namespace, "author")
    elsewhere = f"{SYSTEM}/drover-webhook"
    for name, annotations in {
        "pull": {"drover.dev/pull-secrets": elsewhere},
        "code": {"drover.dev/code": "https://git.invalid/a.git", "drover.dev/code-secret": elsewhere},
    }.items():
        author.create(job(name=name, annotations=annotations, Master=role()))
        assert "Secret" in reaches(client, name, "Failed", reason="Invalid").message

    master = role(pod=UNPLACED)
    master["template"]["metadata"] = {"namespace": SYSTEM, "name": "moved", "ownerReferences": []}
    author.create(job(annotations={"drover.dev/data": f"claim:{SYSTEM}/data:/data"}, Master=master))
    (made,) = until(lambda: cluster.list("Pod", namespace))
    assert made["metadata"]["name"] == "train-master-0"
    claims = [each["persistentVolumeClaim"] for each in made["spec"]["volumes"] if "persistentVolumeClaim" in each]
    assert claims == [{"claimName": SYSTEM}]


def test_pod_security_refuses_a_whole_job_and_says_what_to_do(cluster, namespace, client):
    enforce(cluster, namespace, "baseline")
    (made,) = client.submit(job(Master=role(), Worker=role(replicas=2, pod={"hostNetwork": True})))
    (warning,) = made.warnings
    refused = reaches(client, "train", "Pending", reason="CreateRefused")
    for told in (
        warning,
        refused.message,
        client.preview(job(name="b", Master=role(pod={"hostPID": True})))[0].message,
    ):
        assert "violates PodSecurity" in told
        assert "Take that out of the job" in told
    assert cluster.list("Pod", namespace) == []


def test_a_resource_quota_takes_a_whole_gang_or_none_of_it(cluster, namespace, client):
    def gang(name):
        asked = {"resources": {"requests": {"cpu": "1"}}, "pod": UNPLACED}
        return job(name=name, Master=role(**asked), Worker=role(replicas=2, **asked))

    limit(cluster, namespace, {"requests.cpu": "4"})
    client.submit(gang("a"), gang("b"))
    (waiting,) = until(lambda: [each for each in client.list() if each.reason == "CreateRefused"])
    assert "its 3 pods need requests.cpu=3 together, and 3 of 4 is used. It goes on once" in waiting.message
    first = {"a": "b", "b": "a"}[waiting.name]
    assert [each["metadata"]["name"][0] for each in cluster.list("Pod", namespace)] == [first] * 3

    client.delete(first)
    until(lambda: [each["metadata"]["name"][0] for each in cluster.list("Pod", namespace)] == [waiting.name] * 3)


def test_a_companion_that_is_refused_shows_on_its_job(cluster, namespace, client):
    limit(cluster, namespace, {"limits.memory": "1Gi"})
    master = role(pod=UNPLACED, resources={"limits": {"memory": "64Mi"}})
    client.submit(job(annotations={"drover.dev/tensorboard": "/logs"}, Master=master))
    told = reaches(client, "train", reason="CreateRefused", timeout=30).message
    assert "the pod of Deployment train-tensorboard: exceeded quota: room" in told


def test_a_job_from_flags_runs_under_restricted(cluster, namespace, tmp_path):
    enforce(cluster, namespace, "restricted")
    (tmp_path / "who.sh").write_text('echo "$(id -u) $USER" >"$HOME/who" && cat "$HOME/who"')
    with drover.Client(user_kubeconfig(cluster, namespace, "researcher")) as user:
        spec = drover.JobSpec(name="train", image=HOST_IMAGE, command=["sh", "who.sh"], code=tmp_path, gpus=0.5)
        (made,) = user.submit(spec)
        assert ["runs as user 1000" in each for each in made.warnings] == [True]
        reaches(user, "train", "Succeeded")
        assert [line.text.split()[1] for line in user.logs("train")] == ["drover"]
        for built in (drover.session(drover.JobSpec(image=HOST_IMAGE)), spec.replace(name="mpi", kind="mpi")):
            assert [each.verdict for each in user.preview(built)] == [drover.Verdict.NOW]


def fully_equipped():
    """A job of every kind and transport, with each thing that adds a container. Its own ones pass `restricted`."""

    def fit(made):
        restrict(made["template"])
        return made

    def roles(*names):
        return {name: fit(role()) for name in names}

    watched = {"drover.dev/stall-timeout": "1m", "drover.dev/heartbeat-file": "/beat/step"}
    watched |= {"drover.dev/tensorboard": "/logs", "drover.dev/shared-memory": "1Gi"}
    fetching = watched | {"drover.dev/code": "https://git.invalid/a.git", "drover.dev/code-secret": "key"}
    uploaded = watched | {"drover.dev/code": f"upload:v1:{'a' * 64}:9", "drover.dev/data": "claim:a:/logs,temp:/b"}
    for kind in ("PyTorchJob", "PaddleJob", "XGBoostJob"):
        yield job(kind, annotations=fetching, **roles("Master", "Worker"))
    yield job("TFJob", annotations=uploaded, **roles("PS", "Worker"))
    yield job("MXJob", annotations=fetching, **roles("Scheduler", "Server", "Worker"))
    yield job("JAXJob", annotations=uploaded, **roles("Worker"))
    for version in ("v1", "v2beta1"):
        yield job("MPIJob", annotations=fetching, version=version, **roles("Launcher", "Worker"))
    for plugin in ("pytorch", "mpi"):
        yield volcano_job(fit(task("master")), fit(task("worker")), annotations=fetching, plugins={plugin: []})
    chips = fit(npu_role(table={"hostPath": {"path": "/tables"}}))  # As Huawei's samples have it.
    yield ascend_job(labels={"ring-controller.atlas": "ascend-910b"}, annotations=fetching, Master=chips)


def test_all_that_drover_adds_to_a_job_of_any_kind_passes_restricted(cluster, namespace):
    enforce(cluster, namespace, "restricted")
    person, jobs = Person(cluster, namespace, "author"), [Made(each) for each in fully_equipped()]
    assert {type(each.kind) for each in jobs} == {type(kind) for kind in KINDS}
    companions = [each["spec"]["template"] for made in jobs for each in made.children("Deployment").values()]
    specs = {json.dumps(each["spec"]) for made in jobs for each in (*made.pods.values(), *companions)}
    cluster.create(core("ServiceAccount", "train-launcher"), namespace)
    assert {person.refusal(core("Pod", "any", spec=json.loads(spec))) for spec in specs} == {""}

    pods = map(json.loads, specs)
    names = {each["name"] for spec in pods for each in (*spec.get("initContainers", ()), *spec["containers"])}
    waiting = {"init-pytorch", "init-xgboost", "wait-for-master", "wait-for-workers", "wait-for-rank-table"}
    helping = {"init-code", "server", "tensorboard", "tensorboard-sender", "inbox", "drover-heartbeat", "kubectl-relay"}
    assert names >= waiting | helping


def test_an_agent_holds_no_right_to_write_but_those_that_are_tied_to_its_node(cluster):
    """Nor may it use those with a token that names no node."""
    agent = {"Impersonate-User": f"system:serviceaccount:{SYSTEM}:drover-agent"}

    def send(method, path, body, **options):
        options |= {"body": body, "header_params": dict(agent), "serialize": False}
        return json.loads(cluster.api.request(method, path, **options).data)

    review = send("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": "default"}})
    rights = {(v, r) for each in review["status"]["resourceRules"] for v in each["verbs"] for r in each["resources"]}
    writes = {
        f"{verb} {what}" for verb, what in rights if verb not in ("get", "list", "watch") and "review" not in what
    }
    tied = {"patch pods", "delete pods", "patch pods/status", "patch nodes/status"}
    assert writes == tied | {"create nodecards", "update nodecards", "create events", "assign cards", "use queues"}
    assert not [what for _, what in rights if what in ("secrets", "pods/exec", "pods/log", "*")]
    is_old = int(cluster.api.version["kubernetes"]["minor"]) < 33
    assert (("get", "nodes/proxy") in rights, ("get", "nodes/pods") in rights) == (is_old, not is_old)

    note = {"metadata": {"annotations": {"note": "hello"}}}
    with pytest.raises(ForbiddenError, match="only its own node"):
        send("PATCH", "/api/v1/nodes/node1/status", note, content_type="application/merge-patch+json", dry_run="All")


def test_signing_in_shows_only_cards_queues_and_two_settings(cluster):
    everyone = {"system:authenticated", "system:unauthenticated", "system:serviceaccounts"}
    granted = set()
    for binding in (*cluster.list("ClusterRoleBinding"), *cluster.list("RoleBinding")):
        wide = everyone & {each["name"] for each in binding.get("subjects", ())}
        if wide and binding["metadata"]["name"].startswith("drover"):
            reference = binding["roleRef"]
            rules = cluster.get(reference["kind"], reference["name"], binding["metadata"].get("namespace"))["rules"]
            assert {verb for each in rules for verb in each["verbs"]} <= {"get", "list", "watch", "use"}
            granted |= {name for each in rules for name in each.get("resourceNames", each["resources"])}
    assert granted == {"nodecards", "queues", "default", "drover-site", "drover-uploads"}

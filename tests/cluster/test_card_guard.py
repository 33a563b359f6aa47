"""No variable and no annotation gets a pod a card. The pods are only rehearsed: no vendor's runtime runs here."""

import contextlib
import json

import pytest

from tests.cluster.door import Person, template, thing
from tests.harness.jobs import job, reaches, role
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

NVIDIA, ASCEND = "NVIDIA_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES"
BLANK = {NVIDIA: "void", ASCEND: ""}
CHIPS = {"limits": {"huawei.com/Ascend910": 1}}
FROM_SECRET = [{"secretRef": {"name": "mine"}}]


def from_annotation(key):
    return {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}}


NAMING = [
    container(env=[{"name": NVIDIA, "value": "all"}]),
    container(env=[{"name": NVIDIA, "value": "void"}, {"name": NVIDIA, "value": "$(WHICH)"}]),
    container(env=[{"name": NVIDIA, **from_annotation("huawei.com/Ascend910")}]),
    container(env=[{"name": ASCEND, "value": "0-7"}]),
    container(env=[{"name": ASCEND, **from_annotation("mine")}]),
    container(env=[{"name": ASCEND, "valueFrom": {"configMapKeyRef": {"name": "mine", "key": "chips"}}}]),
]


@pytest.fixture
def person(cluster, namespace):
    return Person(cluster, namespace, "tenant")


def variables(made):
    return {each["name"]: each.get("valueFrom") or each.get("value", "") for each in made.get("env", ())}


def admitted(person, *containers):
    return [variables(each) for each in person.rehearse(pod("work", *containers))["spec"]["containers"]]


def set_level(cluster, namespace, level):
    cluster.patch("Namespace", namespace, {"metadata": {"labels": {"drover.dev/card-guard": level}}})


@contextlib.contextmanager
def webhook_missing(cluster, namespace):
    """For this namespace alone."""
    hooks = cluster.get("MutatingWebhookConfiguration", "drover-webhook")["webhooks"]
    elsewhere = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]}
    blind = [{**hook, "namespaceSelector": {"matchExpressions": [elsewhere]}} for hook in hooks]
    blind = [new if "guard" in new["name"] else old for old, new in zip(hooks, blind, strict=True)]
    cluster.patch("MutatingWebhookConfiguration", "drover-webhook", {"webhooks": blind})
    try:
        yield
    finally:
        cluster.patch("MutatingWebhookConfiguration", "drover-webhook", {"webhooks": hooks})


def test_a_variable_that_names_cards_is_dropped(cluster, namespace, person):
    assert [admitted(person, each) for each in NAMING] == [[BLANK]] * len(NAMING)
    early = person.rehearse(pod("work", initContainers=[NAMING[0] | {"name": "early"}]))
    assert variables(early["spec"]["initContainers"][0]) == BLANK
    assert admitted(person, container(gpus=1, env=NAMING[0]["env"])) == [{ASCEND: ""}]

    granted = from_annotation("huawei.com/Ascend910")
    (kept,) = admitted(person, container(resources=CHIPS, env=[{"name": ASCEND, **granted}]))
    assert "huawei.com/Ascend910" in kept[ASCEND]["fieldRef"]["fieldPath"]
    assert admitted(person, NAMING[0] | {"securityContext": {"privileged": True}}) == [{NVIDIA: "all"}]
    assert admitted(person, container()) == [{}]

    set_level(cluster, namespace, "none")
    until(lambda: admitted(person, NAMING[0]) == [{NVIDIA: "all"}], timeout=20)


def test_a_jobs_pods_blank_what_their_image_may_set(cluster, namespace, person):
    unplaced = {"schedulerName": "nobody"}
    person.create(job(Master=role(pod=unplaced), Worker=role(pod=unplaced, gpus=1, env=NAMING[0]["env"])))
    until(lambda: len(cluster.list("Pod", namespace)) == 2, timeout=30)
    master, worker = (variables(each["spec"]["containers"][0]) for each in cluster.list("Pod", namespace))
    assert BLANK.items() <= master.items()
    assert (NVIDIA in worker, worker[ASCEND]) == (False, "")


def test_a_strict_namespace_blanks_what_an_image_or_a_secret_may_set(cluster, namespace, person):
    set_level(cluster, namespace, "strict")
    until(lambda: not person.refusal(pod("work")) and admitted(person, container()) == [BLANK], timeout=20)
    assert admitted(
        person, container("a", gpus=1), container("b", gpus=1, envFrom=FROM_SECRET), container("c", resources=CHIPS)
    ) == [{ASCEND: ""}, BLANK, {NVIDIA: "void"}]

    person.create(pod("work", schedulerName="nobody"))
    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "any", "env": NAMING[0]["env"]}]}}
    path = f"/api/v1/namespaces/{namespace}/pods/work/ephemeralcontainers"
    answer = cluster.api.request(
        "PATCH", path, body=debug, content_type="application/merge-patch+json", serialize=False
    )
    assert variables(json.loads(answer.data)["spec"]["ephemeralContainers"][0]) == BLANK


def test_what_the_webhook_misses_is_refused(cluster, namespace, person):
    with webhook_missing(cluster, namespace):
        until(lambda: person.refusal(pod("work", NAMING[0])), timeout=20)
        assert [each for each in NAMING if "may not name cards" not in person.refusal(pod("work", each))] == []
        assert not person.refusal(pod("work"))

        set_level(cluster, namespace, "strict")
        until(lambda: "webhook did not answer" in person.refusal(pod("work")), timeout=20)
        blanks = [{"name": name, "value": value} for name, value in sorted(BLANK.items())]
        assert NVIDIA in person.refusal(pod("work", container(gpus=1, envFrom=FROM_SECRET, env=blanks[:1])))
        assert not person.refusal(pod("work", container(env=blanks), container("cards", gpus=1, env=blanks[:1])))


def test_only_schedulers_and_plugins_write_the_annotations_that_name_cards(cluster, namespace, person):
    made = person.create(pod("work", schedulerName="nobody"))
    for key in (
        "cdi.k8s.io/mine",
        "nvidia.cdi.k8s.io/container.main",
        "hami.io/vgpu-devices-to-allocate",
        "hami.io/vgpu-devices-allocated",
        "volcano.sh/vgpu-ids-new",
        "huawei.com/Ascend910",
        "huawei.com/AscendReal",
        "huawei.com/kltDev",
        "ascend.kubectl.kubernetes.io/ascend-910-configuration",
    ):
        assert f"writes the annotation {key}." in person.refusal(pod("new", annotations={key: "0"}))
        assert f"writes the annotation {key}." in person.refusal(made, {"metadata": {"annotations": {key: "0"}}})
    assert not person.refusal(pod("new", annotations={"hami.io/gpu-scheduler-policy": "spread"}))

    cluster.patch("Pod", "work", {"metadata": {"annotations": {"huawei.com/AscendReal": "Ascend910-0"}}}, namespace)
    assert person.refusal(made, {"metadata": {"annotations": {"huawei.com/AscendReal": None}}})
    assert not person.refusal(made, {"metadata": {"annotations": {"note": "mine"}}})

    cluster.kubectl("create", "role", "bind", "-n", namespace, "--verb=create", "--resource=bindings")
    cluster.kubectl("create", "rolebinding", "bind", "-n", namespace, "--role=bind", f"--user={person.name}")
    binding = thing("v1", "Binding", None, {"cdi.k8s.io/mine": "0"}) | {"target": {"name": "node1"}}
    until(lambda: "writes the annotation cdi.k8s.io/mine." in person.refusal(binding), timeout=20)


def test_no_controller_writes_such_an_annotation_for_a_user(cluster, namespace, person, client):
    """The operator may patch nodes, and the controller of DaemonSets may bind pods."""
    pods, words = template({"cdi.k8s.io/mine": "0"}, gpus=0), "writes the annotation cdi.k8s.io/mine."
    person.create(thing("apps/v1", "DaemonSet", {"selector": {"matchLabels": {"app": "work"}}, "template": pods}))
    person.create(job(Master={"template": pods}))
    assert words in reaches(client, "train", reason="CreateRefused", timeout=20).message
    events = until(lambda: cluster.list("Event", namespace, fields="involvedObject.kind=DaemonSet"), timeout=20)
    assert words in events[0]["message"]
    assert cluster.list("Pod", namespace) == []

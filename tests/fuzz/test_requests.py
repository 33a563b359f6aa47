"""Whatever is sent to the webhook or the extender gets an answer, and never a traceback."""

import asyncio
import base64
import json
from types import SimpleNamespace

import pytest

from drover.errors import NotFound
from drover.operator.webhook import server
from drover.scheduler.extender.accounts import Reach
from drover.scheduler.extender.configuration import Endpoint
from drover.scheduler.extender.server import Extender, Settings
from tests.fuzz.mutants import fuzz, made_by, spoil_request
from tests.fuzz.samples import POD, small_cluster

_PINNED = POD | {"spec": POD["spec"] | {"nodeName": "t4"}}
_DEBUGGED = POD | {"spec": POD["spec"] | {"ephemeralContainers": POD["spec"]["containers"]}}
REVIEWS = [
    (path, {"request": {"uid": "1", "namespace": "team", "userInfo": {"username": "admin"}, **objects}})
    for path, objects in (
        *((path, {"object": _PINNED}) for path in ("/stamp", "/join", "/respell", "/guard", "/route", "/unpin")),
        ("/stamp", {"object": POD, "oldObject": POD}),
        ("/guard-strictly", {"object": _DEBUGGED, "oldObject": POD}),
        ("/join", {"object": {"kind": "Deployment", "spec": {"template": POD}}}),
        ("/evict", {"object": {"metadata": {"name": "pod"}, "deleteOptions": {}}}),
    )
]
QUESTIONS = [
    ("/filter", {"Pod": POD, "NodeNames": ["t4", "npu"]}),
    ("/filter", {"Pod": POD, "Nodes": {"items": [{"metadata": {"name": "t4"}}]}}),
    ("/prioritize", {"Pod": POD, "NodeNames": ["t4", "npu"]}),
    ("/preempt", {"Pod": POD, "NodeNameToMetaVictims": {"t4": {"Pods": [{"UID": "a"}], "NumPDBViolations": 1}}}),
    ("/preempt", {"Pod": POD, "NodeNameToVictims": {"t4": {"Pods": [POD]}}}),
    ("/bind", {"PodName": "pod", "PodNamespace": "team", "PodUID": "pod", "Node": "t4"}),
]


class EmptyCluster:
    async def get(self, *_, **__):
        raise NotFound("There is no such object.")


def spoilt(samples):
    def make(chance):
        path, sample = chance.choice(samples)
        return path, spoil_request(chance, sample)

    return made_by(make)


@pytest.fixture(scope="module")
def post():
    """Calls a handler with no socket between, which would take most of the time."""

    def call(handler, path, body):
        return runner.run(handler(SimpleNamespace(method="POST", path=path, read=lambda: asyncio.sleep(0, body))))

    with asyncio.Runner() as runner:
        yield call


@pytest.fixture(scope="module")
def hooks():
    return {each.resource.canonical: each.handler for each in server._application(EmptyCluster(), "a").router.routes()}


@pytest.fixture(scope="module")
def extender():
    made = Extender(EmptyCluster(), Settings(Endpoint("127.0.0.1", 1, ""), "system", Reach(), ()))
    accounts, cluster = made._accounts, small_cluster()
    accounts.nodes, made._ranking = cluster.nodes, cluster.ranking
    for cache in accounts._caches:
        cache.synced.set()
    return made._handle


def test_the_samples_themselves_are_taken(post, hooks, extender):
    assert {post(hooks[path], path, json.dumps(body).encode()).status for path, body in REVIEWS} == {200}
    assert {post(extender, path, json.dumps(body).encode()).status for path, body in QUESTIONS} == {200}


@fuzz(600, call=spoilt(REVIEWS))
def test_the_webhook_allows_a_review_or_says_that_it_is_none(post, hooks, call):
    answer = post(hooks[call[0]], *call)
    if answer.status == 400:
        assert answer.text.startswith("This is not an AdmissionReview")
        return
    response = json.loads(answer.body)["response"]
    assert response["allowed"]
    assert all(step["path"].startswith("/") for step in json.loads(base64.b64decode(response.get("patch", "W10="))))


@fuzz(400, call=spoilt(QUESTIONS))
def test_the_extender_answers_or_says_what_is_wrong(post, extender, call):
    answer = post(extender, *call)
    body = json.loads(answer.body)
    assert answer.status == 200 or (answer.status == 400 and body["Error"])

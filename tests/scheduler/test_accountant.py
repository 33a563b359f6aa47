"""One leader's term, before a store that is a dictionary."""

import asyncio
import contextlib
import time
import types

import msgspec
import pytest

from drover.engine.cluster import Cluster
from drover.errors import Unreachable
from drover.kube.client import decode
from drover.model.usage import DAY, Figures, Line, Sheet
from drover.objects.resources import NAMESPACES, PODS, USAGES
from drover.objects.usage import Tenant, UsageObject, write_usage
from drover.scheduler import accountant
from drover.scheduler.feed import Feed
from tests.harness.crowd import ago
from tests.harness.manifests import container
from tests.harness.pages import page_of

ADA = Line("ada", "vision", "t4")


class Store:
    config = types.SimpleNamespace(namespace="drover-system")

    def __init__(self, pods=(), *, namespace_uid="uid-team", **namespace):
        self.listed = {PODS: pods, NAMESPACES: [{"metadata": {"name": "team", "uid": namespace_uid, **namespace}}]}
        self.usages, self.lost_answers = {}, 0

    def keep(self, days_ago, held, *, version=1):
        day = int(time.time()) // DAY - days_ago
        body = write_usage(Tenant("team", "uid-team"), Sheet(day, (day + 1) * DAY, {ADA: Figures(held)}), None)
        body["status"].version = version
        self.usages["team", body["metadata"]["name"]] = msgspec.json.encode(body)

    def held(self, namespace="team"):
        records = (decode(body, UsageObject).read() for key, body in self.usages.items() if key[0] == namespace)
        return sum(row.held for record in records if record for row in record.rows)

    async def pages(self, resource, selection, *, into, cached):
        yield page_of(self.listed[resource], into)

    async def list(self, resource, *, into):
        assert resource == USAGES
        return [decode(body, into) for body in self.usages.values()]

    async def patch(self, resource, name, body, *, namespace, how):
        self.usages[namespace, name] = msgspec.json.encode(body)
        if self.lost_answers:
            self.lost_answers -= 1
            raise Unreachable("The answer was lost.")

    async def delete(self, resource, name, *, namespace):
        del self.usages[namespace, name]


def ended_pod(seconds):
    """It had two cards for so long, and ended a minute ago."""
    end = time.time() - 60
    bound, finished = (time.strftime("%FT%TZ", time.gmtime(at)) for at in (end - seconds, end))
    status = {
        "phase": "Succeeded",
        "conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": bound}],
        "containerStatuses": [{"name": "main", "state": {"terminated": {"finishedAt": finished}}}],
    }
    metadata = {"name": "p", "namespace": "team", "uid": "p", "creationTimestamp": ago(seconds + 100)}
    return {"metadata": metadata, "spec": {"nodeName": "n", "containers": [container(gpus=2)]}, "status": status}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    for name in ("SOON_SECONDS", "_PAUSE_SECONDS"):
        monkeypatch.setattr(accountant, name, 0)


async def term(store, retention_days=30):
    cluster = Cluster()
    feed = Feed(store, cluster, ["drover"], lambda gang: None)
    for cache in (feed.namespaces, feed.pods):
        await cache.refresh()
    counting = asyncio.create_task(accountant.Accountant(store, cluster, feed, retention_days).run())
    for _ in range(100):  # Nothing in it waits for more than its turn.
        await asyncio.sleep(0)
    counting.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await counting
    return cluster


async def test_a_pod_that_came_and_went_with_no_leader_counts_once_even_if_answers_are_lost():
    store = Store([ended_pod(2 * DAY)])
    store.lost_answers = 2
    for _ in range(2):
        await term(store)
        assert store.held() == 2000 * 2 * DAY


async def test_old_days_go_and_recent_ones_weigh_on_turns():
    store = Store()
    store.keep(31, 7)
    store.keep(1, 1000 * DAY)
    history = (await term(store)).books.history
    assert store.held() == 1000 * DAY
    assert 0.35 < history.recent(("vision", "team", "ada"), time.time()) / (1000 * DAY) < 0.73


async def test_a_namespace_that_is_being_deleted_is_copied_and_one_that_was_restored_is_not():
    for store, copied in ((Store(deletionTimestamp=ago(1)), 7), (Store(namespace_uid="another"), 0)):
        store.keep(3, 7)
        await term(store)
        assert store.held("drover-system") == copied


async def test_what_a_newer_release_wrote_is_left_alone():
    store = Store([ended_pod(100)])
    store.keep(0, 7, version=2)
    before = dict(store.usages)
    await term(store)
    assert store.usages == before

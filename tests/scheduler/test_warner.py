"""What a new leader does with the warnings that it finds on pods."""

import asyncio
import types

import pytest

from drover.engine.cluster import Cluster
from drover.objects.drains import WARNING_CONDITION
from drover.scheduler.feed import Feed
from drover.scheduler.warner import Warner
from tests.harness.crowd import ago
from tests.harness.manifests import container
from tests.scheduler.test_accountant import Store


@pytest.mark.parametrize(
    ("metadata", "phase", "events"),
    [
        ({}, "Running", ["MaintenanceCalledOff"]),
        ({"deletionTimestamp": ago(-30)}, "Running", []),
        ({}, "Succeeded", []),
    ],
)
async def test_a_warning_that_is_not_renewed_is_taken_back_unless_the_pod_is_going(metadata, phase, events):
    warning = {"type": WARNING_CONDITION, "status": "True", "message": "It will be moved."}
    pod = {
        "metadata": {"name": "p", "namespace": "team", "uid": "p", **metadata},
        "spec": {"nodeName": "n", "schedulerName": "drover", "containers": [container(gpus=1)]},
        "status": {"phase": phase, "conditions": [warning]},
    }
    cluster, told = Cluster(), []
    feed = Feed(Store([pod]), cluster, ["drover"], lambda gang: None)
    await feed.pods.refresh()
    client = types.SimpleNamespace(patch=lambda *_, **__: asyncio.sleep(0))
    recorder = types.SimpleNamespace(record=lambda resource, about, reason, *_: told.append(reason))
    warner = Warner(client, cluster, feed, recorder)
    warner.take_over()
    telling = asyncio.create_task(warner.run())
    for _ in range(10):  # Nothing in it waits for more than its turn.
        await asyncio.sleep(0)
    telling.cancel()
    assert told == events

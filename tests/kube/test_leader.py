"""A leader that was frozen, on each path by which a write can be late. Processes are frozen in tests/cluster."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from drover.errors import Unreachable
from drover.kube import fence
from drover.kube.client import Client
from drover.kube.config import Cluster, Config, User
from drover.kube.fence import Moment
from drover.kube.leader import Election, Terms
from drover.objects.resources import CONFIG_MAPS
from tests.harness.serving import serving
from tests.harness.waiting import soon

TERMS = Terms(lease_seconds=120, write_seconds=90, renew_seconds=0.01, poll_seconds=0.01)


class Server:
    """Holds one Lease, and notes each other write that arrives whole."""

    def __init__(self):
        self.lease, self.writes, self.looks = None, [], 0
        self.answer = self._accept

    async def _accept(self):
        return web.json_response({})

    async def handle(self, request):
        body = await request.read()
        if "/leases" not in request.path:
            assert request.content_type == "application/json"
            self.writes.append(request.method)
            return await self.answer()
        if request.method == "GET":
            self.looks += 1
        else:
            self.lease = json.loads(body)
        return web.json_response(self.lease or {"reason": "NotFound"}, status=200 if self.lease else 404)

    async def looked_at(self, times):
        wanted = self.looks + times
        await soon(lambda: self.looks >= wanted)

    @property
    def holder(self):
        return self.lease and self.lease["spec"]["holderIdentity"]


@pytest.fixture
async def api():
    server = Server()
    async with serving(server.handle) as url, Client(Config(Cluster(server=url), User())) as server.client:
        yield server


def write(client):
    return client.replace(CONFIG_MAPS, "a", {}, namespace="team")


def stand(api, work):
    return asyncio.create_task(Election(api.client, "lease", "team", "me", TERMS).lead(work))


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize("clock", ["clock_gettime", "time"], ids=["the machine slept", "the VM was paused"])
async def test_time_that_the_monotonic_clock_missed_counts(api, monkeypatch, clock):
    api.client.fence.open(Moment.now(), 90)
    await write(api.client)
    real = getattr(time, clock)
    monkeypatch.setattr(fence.time, clock, lambda *which: real(*which) + 91)
    with pytest.raises(Unreachable, match="no longer be the leader"):
        await write(api.client)
    assert api.writes == ["PUT"]


@pytest.mark.parametrize("wait", ["credentials", "a connection"])
async def test_a_write_that_was_waiting_when_the_lease_ran_out_is_not_sent(api, monkeypatch, wait):
    transport = api.client.transport
    owner, name = (
        (transport._credentials, "current") if wait == "credentials" else (transport._pool().connector, "connect")
    )
    real = getattr(owner, name)

    async def frozen_meanwhile(*arguments, **options):
        result = await real(*arguments, **options)
        api.client.fence.close()
        return result

    monkeypatch.setattr(owner, name, frozen_meanwhile)
    with pytest.raises(Unreachable, match="no longer be the leader"):
        await api.client.delete(CONFIG_MAPS, "a", namespace="team")
    assert not api.writes


async def test_a_write_that_was_told_to_come_again_does_not(api):
    async def busy():
        api.client.fence.close()
        return web.Response(status=429, headers={"Retry-After": "0"})

    api.answer = busy
    with pytest.raises(Unreachable, match="no longer be the leader"):
        await write(api.client)
    assert api.writes == ["PUT"]


async def test_a_leader_that_finds_its_lease_free_begins_a_new_term(api):
    terms = []

    async def work():
        terms.append("begun")
        await asyncio.Future()

    standing = stand(api, work)
    await soon(lambda: terms)
    while len(terms) < 2:  # Another has led, and left. A renewal in flight may overwrite that.
        api.lease["spec"]["holderIdentity"] = ""
        await api.looked_at(3)
    await stop(standing)


async def test_a_standby_waits_out_a_lease_that_was_deleted(api):
    api.lease = {"spec": {"holderIdentity": "other", "leaseDurationSeconds": 120}}
    standing = stand(api, asyncio.Future)
    await api.looked_at(2)
    api.lease = None
    await api.looked_at(3)
    assert api.lease is None
    await stop(standing)


async def test_a_leader_that_stops_hands_over_only_once_its_writes_have_landed(api):
    landed = asyncio.Event()

    async def slowly():
        await landed.wait()
        return web.json_response({})

    async def work():
        await write(api.client)
        await asyncio.Future()

    api.answer = slowly
    standing = stand(api, work)
    await soon(lambda: api.writes)
    standing.cancel()
    await soon(lambda: api.client.fence.seconds_left < 0)
    await asyncio.wait([standing], timeout=0.1)
    assert api.holder == "me"
    landed.set()
    await asyncio.wait([standing])
    assert api.holder == ""

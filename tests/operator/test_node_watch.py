"""The watch of silent nodes, before an API server that is a dictionary. Its times are a thousandth of the usual."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from drover.errors import Forbidden, Unreachable
from drover.operator import nodes
from drover.operator.silence import Silence
from tests.harness.pages import page_of
from tests.harness.waiting import soon


class Server:
    """By node, how many seconds ago it was last heard of. Kubernetes has marked those over 50."""

    def __init__(self, **silent_for):
        self.heard = {node: datetime.now(UTC) - timedelta(seconds=seconds) for node, seconds in silent_for.items()}
        self.marked = {node for node, seconds in silent_for.items() if seconds > 50}
        self.refusal, self.lists = None, 0

    async def pages(self, resource, selection, *, into, cached):
        def node(name):
            ready = {"type": "Ready", "status": "Unknown" if name in self.marked else "True"}
            conditions = [ready | {"lastTransitionTime": self.heard[name]}]
            return {
                "metadata": {"name": name, "resourceVersion": ready["status"]},
                "status": {"conditions": conditions},
            }

        yield page_of(list(map(node, self.heard)), into)

    async def list(self, resource, selection, *, into):
        self.lists += 1
        if self.refusal:
            raise self.refusal
        leases = [{"metadata": {"name": node}, "spec": {"renewTime": at}} for node, at in self.heard.items()]
        return msgspec.convert(leases, list[into])

    async def is_asked(self, times):
        goal = self.lists + times
        await soon(lambda: self.lists >= goal)


@contextlib.asynccontextmanager
async def watching(server):
    watch = nodes.NodeWatch(server, timedelta(seconds=0.06), lambda node: None)
    await watch.cache.refresh()
    running = asyncio.create_task(watch.run())
    try:
        yield watch
    finally:
        running.cancel()


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    monkeypatch.setattr(nodes, "_POLL_SECONDS", 0.002)
    monkeypatch.setattr(nodes, "_REPORTED_WITHIN", timedelta(seconds=0.004))


async def test_nodes_that_went_off_together_long_ago_do_not_shield_one_that_dies_now():
    server = Server(off1=9000, off2=9000, off3=9000, dead=0, well=0)
    async with watching(server) as watch:
        await server.is_asked(10)
        server.heard["dead"] = datetime.now(UTC)
        server.marked.add("dead")
        await watch.cache.refresh()
        await server.is_asked(40)
        assert watch.silent == {"dead": Silence.LOST} | dict.fromkeys(("off1", "off2", "off3"), Silence.OUTAGE)


@pytest.mark.parametrize(("refusal", "silence"), [(Unreachable("Busy."), Silence.DOUBTED), (Forbidden("No."), None)])
async def test_a_doubt_outlasts_a_hiccup_of_the_api_server_but_not_a_refusal(refusal, silence):
    server = Server(node=0)
    server.refusal = refusal
    async with watching(server) as watch:
        watch.doubt(["node"], datetime.now(UTC))
        await asyncio.sleep(0)
        await soon(lambda: server.lists >= 10 or not watch.silent)
        assert watch.silent.get("node") is silence

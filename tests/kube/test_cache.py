import asyncio
import json

import pytest
from aiohttp import web

from drover.errors import Unreachable
from drover.kube import cache as cache_module
from drover.kube import client as client_module
from drover.kube.cache import Cache
from drover.objects.meta import Named
from drover.objects.resources import PODS


class Sized(Named):
    size: int = 0


def item(name, version, uid=None, **fields):
    return {"metadata": {"name": name, "uid": uid or name, "resourceVersion": str(version)}, **fields}


def page(version, *items, more=""):
    return {"metadata": {"resourceVersion": str(version), "continue": more}, "items": list(items)}


def event(kind, body):
    return {"type": kind, "object": body}


GONE = event("ERROR", {"code": 410, "reason": "Expired"})


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(cache_module, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(client_module, "SILENCE_SECONDS", 0.2)


async def play(server, *answers):
    """Every change that a cache reports, as (old UID, new UID), and the version that it last asked to watch from."""
    changes = []
    server.answers = list(answers)
    async with server.client() as client:
        cache = Cache(
            client, PODS, into=Sized, on_change=lambda *pair: changes.append(tuple(e and e.metadata.uid for e in pair))
        )
        running = asyncio.create_task(cache.run())
        await server.exhausted.wait()
        running.cancel()
    return changes, server.requests[-1].query["resourceVersion"]


async def test_a_watch_resumes_from_its_last_bookmark(server):
    watch = [event("ADDED", item("b", 2)), event("BOOKMARK", {"metadata": {"resourceVersion": "40"}})]
    assert await play(server, page(1, item("a", 1)), watch) == ([(None, "a"), (None, "b")], "40")


async def test_a_silent_or_broken_stream_is_resumed_without_a_new_list(server):
    silent, torn = [event("MODIFIED", item("a", 2)), server.SILENCE], [event("DELETED", item("a", 3)), b'{"type": "ADD']
    changes = await play(server, page(1, item("a", 1)), silent, web.Response(status=500), torn)
    assert changes == ([(None, "a"), ("a", "a"), ("a", None)], "3")


async def test_after_a_410_only_the_differences_are_reported(server):
    before = page(1, item("same", 1), item("gone", 1), item("renewed", 1, uid="old"))
    after = page(9, item("same", 1), item("renewed", 8, uid="new"))
    changes, version = await play(server, before, [GONE], after)
    assert (changes[3:], version) == ([("gone", None), ("old", None), (None, "new")], "9")


async def test_a_list_whose_pages_expire_starts_again(server):
    expired = web.json_response(GONE["object"], status=410)
    answers = page(1, item("stale", 1), more="t"), expired, page(5, item("a", 5), more="u"), page(5, item("b", 5))
    assert await play(server, *answers) == ([(None, "stale"), (None, "a"), (None, "b"), ("stale", None)], "5")
    assert [each.query.get("continue") for each in server.requests[:4]] == [None, "t", None, "u"]


async def test_an_unreadable_object_holds_up_no_other(server):
    listed = page(1, item("bad", 1, size="x"), item("a", 1))
    watch = [event("MODIFIED", item("a", 2, size=[])), event("MODIFIED", item("bad", 3, size=1))]
    assert await play(server, listed, watch) == ([(None, "a"), ("a", None), (None, "bad")], "3")


async def test_patience_runs_out(server):
    server.answers = [web.Response(status=500) for _ in range(50)]
    async with server.client() as client:
        with pytest.raises(Unreachable):
            await Cache(client, PODS, into=Named).run(patience=0.01)


async def test_an_object_that_is_too_deep_for_python_hides_no_other(server):
    deep = json.dumps(item("deep", 2, text='"]}\\', spec="HERE")).replace('"HERE"', "[" * 5000 + "]" * 5000)
    listed = web.Response(text=json.dumps(page(2, "HERE", item("a", 1))).replace('"HERE"', deep))
    watch = [f'{{"type": "DELETED", "object": {deep}}}\n'.encode()]
    assert (await play(server, listed, watch))[0] == [(None, "deep"), (None, "a"), ("deep", None)]


async def test_a_long_first_list_is_taken_in_as_it_comes_but_is_not_synced_until_its_end(server):
    server.answers = [page(1, item("a", 1), more="t")]
    async with server.client() as client:
        cache = Cache(client, PODS, into=Named)
        running = asyncio.create_task(cache.run())
        await server.exhausted.wait()
        assert (cache.get("a") is not None, cache.synced.is_set()) == (True, False)
        running.cancel()


async def test_an_object_that_its_reader_fails_on_holds_up_no_other(server):
    taken = []
    server.answers = [page(1, item("a", 1), item("b", 1, size=1)), [event("ADDED", item("c", 2, size=2))]]
    async with server.client() as client:
        running = asyncio.create_task(
            Cache(client, PODS, into=Sized, on_change=lambda _, new: taken.append(2 / new.size)).run()
        )
        await server.exhausted.wait()
        running.cancel()
    assert taken == [2, 1]

"""Delivery, to a receiver that each test starts on this machine."""

import asyncio
import contextlib
import math

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from drover.operator.notify.courier import MOST_FOR_AN_ADDRESS, Courier, Letter, Pace, new_session

QUICK = Pace(between=0.001, answer_within=60, longest_pause=0.005)


class Post:
    """Each path answers with its next status, and then with 200. One that is `slow` waits until it is let go."""

    def __init__(self, **answers):
        self.answers, self.got, self.reports = answers, [], asyncio.Queue()
        self.let_go, self.leads = asyncio.Event(), lambda: True

    @contextlib.asynccontextmanager
    async def open(self, pace=QUICK):
        async with RawTestServer(self._answer) as self.server, new_session() as session, asyncio.TaskGroup() as tasks:
            self.courier = Courier(session, tasks, lambda: self.leads(), pace)
            try:
                yield
            finally:
                self.let_go.set()

    def send(self, path, body="", expires=math.inf):
        url, report = self.server.make_url(f"/{path}"), self.reports.put_nowait
        return self.courier.take(Letter(namespace="team", url=url, body=body.encode(), expires=expires, report=report))

    async def _answer(self, request):
        self.got.append((path := request.path[1:], await request.text()))
        if path == "slow":
            await self.let_go.wait()
        left = self.answers.get(path)
        return web.Response(status=left.pop(0) if left else 200, headers={"Location": "/elsewhere"})


async def test_a_letter_is_tried_again_while_that_may_help_and_those_behind_it_keep_their_order():
    post = Post(hook=[503, 429, 200, 404, 307, 500])
    async with post.open():
        for body in "abc":
            post.send("hook", body)
        post.send("hook", "old", expires=0)
    assert post.got == [("hook", body) for body in ("a", "a", "a", "b", "c", "old")]
    reports = [post.reports.get_nowait() for _ in post.got]
    assert [each.is_last for each in reports] == [False, False, True, True, True, True]
    assert [each.fault for each in reports[2:5]] == [
        "",
        "it answered with status 404",
        "it answered with a redirect (307), and none is followed",
    ]


async def test_a_slow_receiver_fills_only_its_own_line():
    post = Post()
    async with post.open():
        assert sum(post.send("slow") for _ in range(100)) == MOST_FOR_AN_ADDRESS
        assert post.send("quick")
        assert not (await post.reports.get()).fault
        assert post.reports.empty()


async def test_a_receiver_that_is_silent_is_given_up_in_the_end():
    post = Post()
    async with post.open(QUICK._replace(answer_within=0.05)):
        post.send("slow", expires=0)
        assert (await post.reports.get()).fault == "it did not answer within 0.05 s"


async def test_nothing_is_sent_outside_the_lease():
    post, asked = Post(), asyncio.Event()
    async with post.open():
        post.leads = asked.set
        post.send("hook")
        await asked.wait()
        assert not post.got
        post.leads = lambda: True
    assert post.got == [("hook", "")]

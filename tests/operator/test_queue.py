import asyncio
from collections import Counter

import uvloop

from drover.errors import Unreachable
from drover.operator.queue import WorkQueue


async def test_a_key_is_never_worked_on_twice_at_once_and_no_addition_is_lost():
    queue, inside, rounds = WorkQueue(), Counter(), Counter()
    entered, release, again = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def reconcile(key):
        inside[key] += 1
        rounds[key] += inside[key]  # More than one a call, if calls overlap.
        entered.set()
        await release.wait()
        inside[key] -= 1
        if rounds[key] > 1:
            again.set()

    workers = [asyncio.create_task(queue.work(reconcile)) for _ in range(3)]
    queue.add("job")
    await entered.wait()
    for _ in range(5):
        queue.add("job")
        await asyncio.sleep(0)
    release.set()
    await again.wait()
    for worker in workers:
        worker.cancel()
    assert rounds == {"job": 2}


async def test_a_key_that_fails_is_tried_again_and_holds_up_no_other():
    queue, order, done = WorkQueue(), [], asyncio.Event()
    failures = [ZeroDivisionError(), Unreachable("down")]

    async def reconcile(key):
        order.append(key)
        if key == "bad" and failures:
            raise failures.pop()
        if key == "bad":
            done.set()

    worker = asyncio.create_task(queue.work(reconcile))
    queue.add("bad")
    queue.add("good")
    await done.wait()
    worker.cancel()
    assert order == ["bad", "good", "bad", "bad"]


async def test_an_owner_with_many_slow_keys_leaves_workers_and_turns_to_the_others():
    queue, begun, served = WorkQueue(lambda key: key[0], 2), [], asyncio.Event()

    async def reconcile(key):
        begun.append(key)
        if key.startswith("a"):
            await asyncio.Future()
        if key == "b2":
            served.set()

    for key in ("a1", "a2", "a3", "a4", "b1", "b2"):
        queue.add(key)
    workers = [asyncio.create_task(queue.work(reconcile)) for _ in range(3)]
    await served.wait()
    for worker in workers:
        worker.cancel()
    assert begun == ["a1", "b1", "a2", "b2"]


def test_a_key_that_is_due_at_once_may_be_asked_for_again_on_the_servers_own_loop():
    async def served():
        queue, done = WorkQueue(lambda key: key, 1), asyncio.Future()

        async def reconcile(key):
            done.set_result(key)

        queue.add_later("job", 0)
        queue.add_later("job", 600)
        worker = asyncio.create_task(queue.work(reconcile))
        try:
            return await done
        finally:
            worker.cancel()

    assert uvloop.run(served()) == "job"

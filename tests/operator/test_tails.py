import asyncio

import pytest

from drover.errors import DroverError
from drover.operator.tails import read_tails
from tests.harness.jobs import job, role
from tests.operator.world import World

RUNS = {"before": "00:00:05.1", "failed": "00:00:29.9", "after": "00:00:41.0"}


class Kubelet:
    def __init__(self, previous, current):
        self._runs = {"true": previous, "false": current}

    async def log_lines(self, pod, *, namespace, params):
        if (run := self._runs[params["previous"]]) is None:
            raise DroverError("no answer")
        yield f"2030-01-01T{RUNS[run]}Z {run}\n".encode()


@pytest.mark.parametrize(("previous", "current"), [("before", "failed"), ("failed", "failed"), ("failed", "after")])
def test_the_run_that_failed_is_saved_wherever_the_kubelet_has_got_to(previous, current):
    world = World(job(Worker=role(restart="OnFailure"))).start().wait(5).exit("worker-0", 1).wait(10).start().wait(15)
    status = world.exit("worker-0", 1).pods["worker-0"]["status"]["containerStatuses"][0]
    status["state"]["terminated"]["startedAt"] = "2030-01-01T00:00:15Z"
    tails, _ = asyncio.run(read_tails(Kubelet(previous, current), world.snapshot().pods))
    assert [line.text for lines in tails.values() for line in lines] == ["failed"]


@pytest.mark.parametrize(("current", "unanswered"), [("after", set()), (None, {"node-of-worker-0"})])
def test_a_kubelet_that_does_not_answer_is_named(current, unanswered):
    pods = World(job(Worker=role())).start().snapshot().pods
    assert asyncio.run(read_tails(Kubelet(None, current), pods))[1] == unanswered

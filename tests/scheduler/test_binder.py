"""Answers that a real API server cannot be made to give on cue. Refusals are tested on the cluster."""

import asyncio

import pytest

from drover.engine.cycle import schedule
from drover.errors import Conflict, Unreachable
from drover.kube.events import Recorder
from drover.objects.meta import Meta
from drover.objects.podspec import PodObject, PodSpec
from drover.scheduler import binder
from tests.engine.builders import cluster_of, node, pod, shape, where, why

SILENCE = Unreachable("It did not answer in time.")


class ScriptedServer:
    """Gives these answers in turn, to Bindings and reads alike."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.bindings = []
        self.exhausted = asyncio.Event()

    async def post(self, resource, name, subresource, body, *, namespace):
        self.bindings.append(body)
        return self._answer()

    async def get(self, resource, name, *, namespace, into):
        return self._answer()

    def _answer(self):
        answer = self.answers.pop(0)
        if not self.answers:
            self.exhausted.set()
        if isinstance(answer, Exception):
            raise answer
        return answer


def stored(node_name=""):
    return PodObject(metadata=Meta(uid="p"), spec=PodSpec(node_name=node_name))


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(binder, "RESEND_PAUSES", (0, 0))


async def plan_after(server):
    """Binds `p` against the server, and returns the next plan, in which `q` wants the same room."""
    cluster = cluster_of(node("a"), pod("p", shape(8)), pod("q", shape(8)))
    binding = binder.Binder(server, cluster, Recorder(server, "test"), lambda gang: None)
    binding.submit(schedule(cluster).placements)
    running = asyncio.create_task(binding.run())
    await asyncio.wait_for(server.exhausted.wait(), 10)
    cluster.line.wake_all()
    plan = schedule(cluster)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    return plan


@pytest.mark.parametrize(
    "answers",
    [
        [SILENCE, b""],
        [SILENCE, Conflict("already assigned"), stored("a")],
        [SILENCE, SILENCE, SILENCE, SILENCE, SILENCE, stored("a")],
    ],
    ids=["lost on the way there", "lost on the way back", "the server is away for long"],
)
async def test_room_stays_reserved_while_a_binding_may_have_landed(answers):
    server = ScriptedServer(*answers)
    assert not (await plan_after(server)).placements
    assert len(server.bindings) > 1
    assert all(body == server.bindings[0] for body in server.bindings)


async def test_room_is_given_back_once_a_read_shows_that_it_did_not():
    plan = await plan_after(ScriptedServer(SILENCE, SILENCE, SILENCE, stored()))
    assert where(plan) == {"q": "a"}
    assert why(plan) == {"p": "BindFailed: Pod p was not bound: It did not answer in time."}


async def test_it_is_behind_only_while_more_pods_wait_than_it_binds_at_once():
    count = binder.IN_FLIGHT + 1
    server = ScriptedServer(*[b""] * count)
    cluster = cluster_of(*(node(f"n{n}") for n in range(count)), *(pod(f"p{n}", shape(8)) for n in range(count)))
    binding = binder.Binder(server, cluster, Recorder(server, "test"), lambda gang: None)
    *first, last = schedule(cluster).placements
    binding.submit(first)
    assert not binding.behind
    binding.submit([last])
    assert binding.behind
    running = asyncio.create_task(binding.run())
    await asyncio.wait_for(server.exhausted.wait(), 10)
    running.cancel()
    assert not binding.behind

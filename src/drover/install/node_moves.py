"""Moves nodes to Drover, or back. A label does it: this looks before, and tidies up after."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

import msgspec

from drover.errors import Misconfigured, NotFound, TimedOut
from drover.install import neighbours
from drover.install.standing import Standing
from drover.kube.client import Client, Selection
from drover.objects.installation import OWN_SELECTOR
from drover.objects.jobpods import JobPod
from drover.objects.meta import Named
from drover.objects.moving import MOVED_LABEL
from drover.objects.nodecards import Inventory, NodeCards
from drover.objects.resources import NODE_CARDS, NODES, PODS

AGENT = "agent"
_AGENTS = f"{OWN_SELECTOR},app.kubernetes.io/component={AGENT}"
_POLL_SECONDS = 0.5


class Passage(msgspec.Struct, rename="camel"):
    """A node that changes hands."""

    name: str
    plugins: list[str]  # The other device plugins that run on it.
    hindrance: str = ""


async def passages(client: Client, standing: Standing, nodes: Sequence[str], *, back: bool) -> list[Passage]:
    if back and not standing.nodes:
        raise Misconfigured(
            "Drover serves every node, so none can move back.",
            "Move the others first, and then: drover upgrade --set 'moveOver.nodes={agent}'",
        )
    found, others = [], await neighbours.find(client)
    for name in nodes:
        try:
            await client.get(NODES, name, into=Named)
        except NotFound:
            raise NotFound(f"There is no node {name}.", "See: kubectl get nodes") from None
        passage = Passage(name, [str(each) for each in others if name in each.nodes])
        if back and AGENT in standing.nodes:
            with contextlib.suppress(NotFound):
                cards = await client.get(NODE_CARDS, name, into=NodeCards)
                passage.hindrance = why_not_returned(cards.status, has_plugin=bool(passage.plugins))
        found.append(passage)
    return found


def why_not_returned(cards: Inventory, *, has_plugin: bool) -> str:
    """The kubelet knows the cards that the agent hands out only as slots. Beside a plugin, it hands out only shares."""
    held = len(cards.shares if has_plugin else cards.holders)
    return f"Pods hold {held} of its cards, which another plugin would take for free." if held else ""


async def relabel(client: Client, nodes: Sequence[str], *, back: bool) -> None:
    for name in nodes:
        await client.patch(NODES, name, {"metadata": {"labels": {MOVED_LABEL: None if back else "true"}}})


async def wait(client: Client, nodes: Sequence[str], seconds: float, *, back: bool) -> None:
    """For each node's agent to be ready. Or to be gone, and then what it last said of the cards goes too."""
    deadline = time.monotonic() + seconds
    for name in nodes:
        agents = Selection(labels=_AGENTS, fields=f"spec.nodeName={name}")
        while True:
            pods = await client.list(PODS, agents, into=JobPod)
            if not pods if back else any(pod.is_ready for pod in pods):
                break
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"The label is set, but the agent of {name} {'has not gone' if back else 'is not ready'}.",
                    "See `drover doctor`, and then run this command again.",
                )
            await asyncio.sleep(_POLL_SECONDS)
        if back:
            with contextlib.suppress(NotFound):
                await client.delete(NODE_CARDS, name)

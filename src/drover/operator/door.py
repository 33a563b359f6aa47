"""Makes the pods of a gang all or not at all, as far as a refusal can be foreseen.

Half a gang would never start, and would keep its part of a ResourceQuota from jobs that could.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from weakref import WeakValueDictionary

from drover.kube.client import Client, Selection, decode
from drover.model.job import Job, Replica
from drover.objects.jobpods import JOB_UID_LABEL, ROLE_LABEL, JobPod
from drover.objects.meta import Json
from drover.objects.resource_quotas import RESOURCE_QUOTAS, ChargedPod, ResourceQuota, shortfall
from drover.objects.resources import PODS
from drover.operator.writer import Writer, in_batches, refused


@dataclass(frozen=True)
class Arrivals:
    """The replicas of a job that have no pod, as far as the operator's cache knows."""

    job: Job[object]
    replicas: Sequence[Replica]
    are_first: bool
    writer: Writer
    build: Callable[[Replica], Json]
    create: Callable[[Replica], Awaitable[None]]


class Door:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def let_in(self, arrivals: Arrivals) -> None:
        """Raises Obstacle."""
        job = arrivals.job
        if await self._quotas(job.namespace):
            async with self._turns.setdefault(job.namespace, asyncio.Lock()):  # Or two gangs might each take half.
                await self._within_quota(arrivals)
            return
        gang, _ = split_gang(job, arrivals.replicas)
        if arrivals.are_first and any(
            job.roles[a.role].template != job.roles[b.role].template for a, b in pairwise(gang)
        ):
            await _rehearse(arrivals, gang)
        await in_batches(arrivals.create, arrivals.replicas)

    async def _within_quota(self, arrivals: Arrivals) -> None:
        """The cache will not do here: a quota is charged for minutes even for a pod that turns out to exist."""
        job = arrivals.job
        own = Selection(job.namespace, labels=f"{JOB_UID_LABEL}={job.uid},{ROLE_LABEL}")
        present = {pod.replica for pod in await self._client.list(PODS, own, into=JobPod)}
        gang, rest = split_gang(job, [each for each in arrivals.replicas if each not in present])
        if not present and len(gang) > 1:
            pods = await _rehearse(arrivals, gang)
            if lack := shortfall(await self._quotas(job.namespace), pods):
                raise refused("the job's pods", lack)
        await in_batches(arrivals.create, gang)
        await in_batches(arrivals.create, rest)

    async def _quotas(self, namespace: str) -> list[ResourceQuota]:
        """Fresh, since the API server charges a quota as it admits each pod."""
        return await self._client.list(RESOURCE_QUOTAS, Selection(namespace), into=ResourceQuota)


def split_gang(job: Job[object], replicas: Sequence[Replica]) -> tuple[list[Replica], list[Replica]]:
    """The fewest that may start, and the others."""
    by_role = job.gang.least_by_role
    named = [each for each in replicas if each.number < by_role.get(each.role, 0)]
    others = [each for each in replicas if each.number >= by_role.get(each.role, 0)]
    more = max(0, job.gang.least - len(named))
    return named + others[:more], others[more:]


async def _rehearse(arrivals: Arrivals, gang: Sequence[Replica]) -> list[tuple[ChargedPod, int]]:
    """One pod of each role as the API server would store it, with the number of its like."""
    counts, samples = Counter(each.role for each in gang), {each.role: each for each in gang}
    answers = [(await arrivals.writer.rehearse_pod(arrivals.build(samples[role])), counts[role]) for role in counts]
    return [(decode(answer, ChargedPod), count) for answer, count in answers if answer is not None]

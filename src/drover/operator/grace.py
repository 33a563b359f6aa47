"""A queue's checkpoint grace, for pods that are taken away by another than the scheduler."""

import math
from collections.abc import Sequence

from drover.errors import NotFound
from drover.kube.client import Client
from drover.model.progress import Cause, Progress
from drover.objects.duration import read_duration
from drover.objects.jobpods import JobPod
from drover.objects.meta import Named
from drover.objects.queues import CHECKPOINT_GRACE
from drover.objects.resources import QUEUES
from drover.objects.terms import TICKET_ANNOTATION, read_ticket


async def checkpoint_grace(client: Client, pod: JobPod) -> int:
    """Of the queue that it was placed in."""
    if (ticket := read_ticket(pod.metadata.annotations.get(TICKET_ANNOTATION, ""))) is None:
        return 0
    try:
        queue = await client.get(QUEUES, ticket.queue, into=Named)
    except NotFound:
        return 0
    return math.ceil(read_duration(queue.metadata.annotations.get(CHECKPOINT_GRACE, "")) or 0)


async def grace_of_peers(client: Client, progress: Progress, pods: Sequence[JobPod]) -> int:
    """For pods that are about to be deleted. Those that go because a peer was evicted have as long as it has."""
    failure = progress.first_failure
    if failure is None or failure.cause not in (Cause.EVICTED, Cause.PREEMPTED):
        return 0
    peer = next((pod for pod in pods if pod.attempt == failure.attempt and pod.spec.node_name), None)
    is_recent = progress.attempt.number == failure.attempt + 1 or progress.attempt.replacing
    return await checkpoint_grace(client, peer) if peer and is_recent else 0

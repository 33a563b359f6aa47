"""Moves namespaces to Drover, or back. A label does it: this looks before, and waits after."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from drover.errors import Conflict, Misconfigured, NotFound, TimedOut
from drover.install import neighbours
from drover.install.standing import Standing, moved
from drover.kinds import upstream
from drover.kinds.addons import terms
from drover.kinds.kind import Kind
from drover.kinds.table import KINDS, read_job
from drover.kube.client import Client, Selection
from drover.kube.errors import NotServed
from drover.model.job import Job
from drover.model.progress import State
from drover.objects.jobpods import JobPod
from drover.objects.jobs import PROGRESS_FIELD, JobObject, read_progress
from drover.objects.meta import Named
from drover.objects.moving import MOVED_LABEL
from drover.objects.queues import LINK_PREFIX
from drover.objects.resources import CLUSTER_ROLE_BINDINGS, NAMESPACES, PODS
from drover.objects.schema import InvalidField

_POLL_SECONDS = 0.5


class Passage(msgspec.Struct, rename="camel"):
    """A job that changes hands."""

    namespace: str
    kind: str
    name: str
    state: State
    queue: str = ""
    hindrance: str = ""


async def check(client: Client, standing: Standing, namespaces: Sequence[str], *, back: bool) -> None:
    for name in namespaces:
        try:
            await client.get(NAMESPACES, name, into=Named)
        except NotFound:
            raise NotFound(f"There is no namespace {name}.", "See: kubectl get namespaces") from None
    if back and not standing.namespaces:
        raise Misconfigured(
            "Drover serves every namespace, so none can move back.",
            "Move the others first, and then: drover upgrade --set 'moveOver.namespaces={operator,scheduler,webhook}'",
        )
    found = [] if back else await neighbours.find(client)
    if rivals := [each for each in found if each.account and each.account not in standing.controllers]:
        accounts = ",".join(sorted({*standing.controllers, *(each.account for each in rivals)}))
        raise Conflict(
            f"Nothing keeps {rivals[0]}, from running the same jobs.",
            f"Remove it, or keep it out: drover upgrade --set 'moveOver.controllers={{{accounts}}}'",
        )


async def passages(client: Client, namespaces: Sequence[str], *, back: bool) -> list[Passage]:
    found = []
    for kind, stored in await _unmoved_jobs(client, namespaces, back=back):
        meta, progress = stored.metadata, read_progress(stored)
        state = progress.state if progress else kind.foreign_state(stored.status)[0]
        passage = Passage(meta.namespace, kind.resource.kind, meta.name, state)
        try:
            job = read_job(kind, stored)
        except InvalidField as error:
            passage.hindrance = "" if back else f"Drover cannot run it: {error.message}"
        else:
            if job.policy.managed_elsewhere:
                continue
            passage.queue = terms.read(job).queue
            if progress:
                passage.hindrance = upstream.why_not_returned(kind, job, progress)
            elif state is State.RUNNING and not await _has_replicas(client, kind, job):
                passage.hindrance = upstream.NO_PODS
        found.append(passage)
    return found


async def unlinked(client: Client, jobs: Sequence[Passage]) -> list[str]:
    """Their queues that nobody may use under Drover. Volcano has no links."""
    bindings = await client.list(CLUSTER_ROLE_BINDINGS, Selection(metadata_only=True), into=Named)
    linked = {each.metadata.name for each in bindings}
    return sorted({job.queue for job in jobs if job.queue and LINK_PREFIX + job.queue not in linked})


async def check_none_is_given_up(client: Client) -> None:
    """A confined operator would hand back the jobs that an earlier install left, with nobody to take them."""
    served = {job.metadata.namespace for _, job in await _unmoved_jobs(client, [None], back=True)}
    if left := sorted(served - set(await moved(client, NAMESPACES))):
        raise Conflict(
            f"An earlier Drover ran jobs in {', '.join(left[:5])}, and this one would serve only moved namespaces.",
            f"Add --take-over namespaces, or first: kubectl label namespace {' '.join(left)} {MOVED_LABEL}=true",
        )


async def relabel(client: Client, namespaces: Sequence[str], *, back: bool) -> None:
    for name in namespaces:
        await client.patch(NAMESPACES, name, {"metadata": {"labels": {MOVED_LABEL: None if back else "true"}}})


async def wait(client: Client, jobs: Sequence[Passage], seconds: float, *, back: bool) -> None:
    deadline, awaited = time.monotonic() + seconds, {(job.namespace, job.kind, job.name) for job in jobs}
    while awaited:
        left = await _unmoved_jobs(client, sorted({namespace for namespace, _, _ in awaited}), back=back)
        awaited &= {(job.metadata.namespace, kind.resource.kind, job.metadata.name) for kind, job in left}
        if awaited and time.monotonic() > deadline:
            namespace, kind, name = min(awaited)
            raise TimedOut(
                f"The label is set, but the operator has not got to {kind} {name} ({len(awaited)} in all).",
                f"It goes on by itself. See: drover doctor, and kubectl -n {namespace} get events",
            )
        await asyncio.sleep(_POLL_SECONDS if awaited else 0)


async def _unmoved_jobs(
    client: Client, namespaces: Sequence[str | None], *, back: bool
) -> list[tuple[Kind[Any], JobObject]]:
    """Those that have not ended, and that have Drover's record if they are to go back, or else have none."""
    found = []
    for namespace in namespaces:
        for kind in KINDS:
            with contextlib.suppress(NotServed):
                found += [(kind, job) for job in await client.list(kind.resource, Selection(namespace), into=JobObject)]
    return [
        (kind, job)
        for kind, job in found
        if (PROGRESS_FIELD in job.status) == back
        and not (job.metadata.deletion_timestamp or kind.foreign_state(job.status)[0].ended)
    ]


async def _has_replicas(client: Client, kind: Kind[Any], job: Job[Any]) -> bool:
    pods = await client.list(PODS, Selection(job.namespace, upstream.pod_selector(kind, job)), into=JobPod)
    return bool(upstream.replicas(kind, job, pods))

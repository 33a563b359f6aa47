"""A sweep seen as one thing: its jobs found by its name, and folded into one row."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Sequence

from msgspec.structs import replace

from drover.errors import Conflict, NotFound
from drover.kube.client import Client, Selection
from drover.model.progress import State
from drover.objects.names import LONGEST_LABEL, is_object_name
from drover.objects.sweeps import SWEEP_LABEL, Member, latest_runs, read_member
from drover.sdk.jobs import Found, JobInfo, describe, find, get_each, list_jobs
from drover.sdk.watching import JobsWatch

_GATHER_SECONDS = 0.2
_BY_WEIGHT = (
    State.STALLED,
    State.RUNNING,
    State.RESTARTING,
    State.PENDING,
    State.SUSPENDED,
    State.FAILED,
    State.SUCCEEDED,
)


def fold_sweeps(jobs: Iterable[JobInfo]) -> list[JobInfo]:
    """Each sweep takes the place of its first job, with `counts` by state. Other jobs stay as they are."""
    groups: dict[object, list[JobInfo]] = {}
    for job in jobs:
        groups.setdefault((job.namespace, job.sweep.sweep) if job.sweep else job.uid, []).append(job)
    return [_fold(group) if group[0].sweep else group[0] for group in groups.values()]


async def members_of(client: Client, name: str, namespace: str) -> list[Found]:
    """In order of index, earlier runs included. Empty if there is no such sweep."""
    name = name.rpartition("/")[2]
    if not is_object_name(name, LONGEST_LABEL):
        return []
    labelled = await list_jobs(client, namespace, labels=f"{SWEEP_LABEL}={name}")
    return sorted(_of_sweep(labelled, name), key=lambda found: (member_of(found).index, member_of(found).run))


async def jobs_named(client: Client, name: str, namespace: str) -> list[Found]:
    """One job, or all of a sweep's. Raises NotFound."""
    found = await get_each(client, name, namespace)
    if len(found) == 1:
        return found
    return ([] if found else await members_of(client, name, namespace)) or [await find(client, name, namespace)]


async def lookup(client: Client, name: str, namespace: str) -> list[Found]:
    """Whatever goes by that name, if anything."""
    return await get_each(client, name, namespace) or await members_of(client, name, namespace)


async def watch_sweep(client: Client, members: Sequence[Found]) -> AsyncGenerator[JobInfo, None]:
    """The sweep now and after each change, until all its jobs have ended."""
    name, namespace = member_of(members[0]).sweep, members[0].stored.metadata.namespace
    ended: dict[str, JobInfo] = {}  # They still count once their time to live has passed.
    last = None
    async with JobsWatch(client, [members[0].kind], Selection(namespace, f"{SWEEP_LABEL}={name}")) as watch:
        while True:
            present = _of_sweep(watch.jobs(), name)
            jobs = [ended.get(found.stored.metadata.uid) or describe(found) for found in present]
            ended |= {job.uid: job for job in jobs if job.state.ended}
            going = [job for job in jobs if not job.state.ended]
            if not jobs:
                raise NotFound(f"Sweep {name} was deleted before it ended.")
            if (latest := _fold([*ended.values(), *going])) != last:
                yield (last := latest)
            if latest.state.ended:
                return
            await watch.news()
            await asyncio.sleep(_GATHER_SECONDS)


async def delete_all(client: Client, jobs: Sequence[Found]) -> None:
    """From the last, or each job of a sweep that goes would let the next one start."""
    for kind, stored in reversed(jobs):
        meta = stored.metadata
        with contextlib.suppress(*((NotFound, Conflict) if len(jobs) > 1 else ())):
            await client.delete(kind.resource, meta.name, namespace=meta.namespace, uid=meta.uid)


def is_sweep(name: str, jobs: Sequence[Found]) -> bool:
    """Of what `jobs_named` gave."""
    return jobs[0].stored.metadata.name != name.rpartition("/")[2]


def member_of(found: Found) -> Member:
    member = read_member(found.stored.metadata.annotations)
    assert member is not None
    return member


def _of_sweep(jobs: Iterable[Found], name: str) -> list[Found]:
    return [each for each in jobs if (member := read_member(each.stored.metadata.annotations)) and member.sweep == name]


def _fold(everyone: Sequence[JobInfo]) -> JobInfo:
    """Its size and cards are those of one job. Once all have ended, its exit code is that of the first to fail."""
    jobs = latest_runs(everyone, _place)
    tally = Counter(job.state for job in jobs)
    counts = {state.value: tally[state] for state in _BY_WEIGHT if tally[state]}
    state, name = State(next(iter(counts))), _place(jobs[0]).sweep
    failed = sorted((job for job in jobs if job.state is State.FAILED), key=lambda job: str(job.ended_at))
    message = f"A sweep of {len(jobs):,}: {', '.join(f'{n:,} {each.lower()}' for each, n in counts.items())}."
    if failed:
        message += f" The first to fail was {failed[0].name}: {failed[0].message}"
    telling = failed[0] if state is State.FAILED else next(job for job in jobs if job.state is state)
    return replace(
        telling,
        name=name,
        uid=f"sweep:{telling.namespace}/{name}",
        message=message,
        sweep=None,
        counts=counts,
        created_at=min(filter(None, (job.created_at for job in everyone)), default=None),
        started_at=min(filter(None, (job.started_at for job in jobs)), default=None),
        ended_at=max(filter(None, (job.ended_at for job in jobs)), default=None) if state.ended else None,
        tensorboard=None,
        earlier_failures=[],
        replicas=[],
        timeline=[],
    )


def _place(job: JobInfo) -> Member:
    assert job.sweep is not None
    return job.sweep

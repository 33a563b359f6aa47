"""Why a job waits, what failed first, its replicas and its timeline."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Sequence
from datetime import UTC, datetime

import htpy as h

from drover.console.access import Access
from drover.console.job.subject import Subject
from drover.console.markup import empty, facts, job_path, link, panel, person, state, table
from drover.console.region import Region
from drover.console.runtime import ran, waited
from drover.errors import DroverError
from drover.model.outlook import Outlook, Verdict
from drover.model.progress import Failure, State
from drover.sdk import JobInfo
from drover.sdk.replicas import ReplicaInfo
from drover.sdk.words import cards_asked, granted, lasted, span

_ASK_SECONDS = 10
_MOST_REPLICAS = 256
_WAITING = (State.PENDING, State.RESTARTING)


async def show(subject: Subject) -> None:
    visit, region = subject.visit, Region()
    job: JobInfo | None = None
    outlook: Outlook | None = None
    is_asking = False

    def draw() -> None:
        region.show(_overview(job, outlook) if job else None)

    def take_outlook(value: Outlook | None) -> None:
        nonlocal outlook
        outlook = value
        draw()

    def take_job(value: JobInfo | None) -> None:
        nonlocal job, is_asking
        job = value
        if job and _waits(job) and not is_asking:
            is_asking = True
            visit.spawn(visit.follow(("why", job.uid), functools.partial(_outlooks, visit.client, job), take_outlook))
        draw()

    await subject.follow(take_job)
    visit.every(2, draw)


def _waits(job: JobInfo) -> bool:
    return job.state in _WAITING and any(not replica.node for replica in job.replicas)


async def _outlooks(access: Access, job: JobInfo) -> AsyncGenerator[Outlook, None]:
    while True:
        with contextlib.suppress(DroverError):  # The job's own sentence still says why it waits.
            if _waits(await access.get(job)):
                yield await access.why(job)
        await asyncio.sleep(_ASK_SECONDS)


def _overview(job: JobInfo, outlook: Outlook | None) -> h.Node:
    about = (
        ("Submitter", person(job.submitter)),
        ("Queue", job.queue and h.a(href=link("/queues", queue=job.queue))[job.queue]),
        ("Priority", job.priority_class),
        ("Replicas running", f"{sum(each.state == 'Running' for each in job.replicas)} of {job.size}"),
        ("Cards", job.cards and _cards(job)),
        ("Waited", waited(job)),
        ("Ran", ran(job)),
        ("Attempt", job.attempt),
        ("Retries spent", job.retries),
    )
    return [
        [h.div(".notice.warn")[trouble] for trouble in job.not_notified],
        h.div(".panel")[facts(about)],
        _outlook(job, outlook) if outlook and _waits(job) and outlook.verdict is not Verdict.STARTED else None,
        _failure(job, job.first_failure) if job.first_failure else None,
        h.div(".split")[_replicas(job), _timeline(job)],
    ]


def _outlook(job: JobInfo, outlook: Outlook) -> h.Node:
    start = ""
    if outlook.start:
        start = (
            f"in {span(datetime.now(UTC), outlook.start)}" if outlook.start > datetime.now(UTC) else "any moment now"
        )
    ahead = [(each.name or "(another namespace)", each.queue, each.pods, each.cards) for each in outlook.ahead[:10]]
    return panel(
        "When it may start",
        outlook.message not in ("", job.message) and h.p[outlook.message],
        outlook.remedy and h.p(".notice")[outlook.remedy],
        facts([("Place in line", outlook.place), ("Estimated start", ". ".join(filter(None, (start, outlook.basis))))]),
        bool(ahead) and table(("Ahead", "Queue", "Pods", "Cards"), ahead),
        aside=state(outlook.verdict),
    )


def _failure(job: JobInfo, failure: Failure) -> h.Node:
    about = (
        ("Replica", failure.replica),
        ("Cause", str(failure.cause)),
        ("Exit code", failure.exit_code),
        ("Node", failure.node),
        ("Attempt", failure.attempt),
        ("When", f"{span(failure.at)} ago"),
    )
    attempt = failure.attempt if failure.logs and failure.attempt < job.attempt else None
    log = job_path(job.namespace, job.name, job.kind, tab="logs", replica=failure.replica, attempt=attempt)
    lines = bool(failure.last_lines) and h.pre(".code", tabindex=0)["\n".join(failure.last_lines)]
    return panel("Failed first", facts(about), lines or h.p[failure.message], aside=h.a(href=log)["Its log"])


def _replicas(job: JobInfo) -> h.Node:
    def row(replica: ReplicaInfo) -> Sequence[h.Node]:
        was_first = job.first_failure is not None and job.first_failure.replica == replica.name
        return (
            h.a(".nowrap", href=job_path(job.namespace, job.name, job.kind, tab="logs", replica=replica.name))[
                replica.name
            ],
            [state(replica.state), was_first and h.span(".aside.nowrap")[" failed first"]],
            replica.node,
            ", ".join(map(granted, replica.cards)),
            replica.restarts,
            replica.exit_code,
        )

    if not job.replicas:
        return panel("Replicas", empty("It has no pods now", sign="widgets"))
    shown = job.replicas
    if len(shown) > _MOST_REPLICAS:
        shown = sorted(shown, key=lambda each: each.state in ("Running", "Succeeded"))[:_MOST_REPLICAS]
    cut = (
        len(shown) < len(job.replicas)
        and h.span(".aside")[f"{len(shown)} of {len(job.replicas):,}, troubled ones first"]
    )
    return panel(
        "Replicas", table(("Replica", "State", "Node", "Cards", "Restarts", "Exit"), map(row, shown)), aside=cut
    )


def _timeline(job: JobInfo) -> h.Node:
    steps = [
        h.li[
            h.div[h.strong[str(moment.what)], f" {moment.detail}"],
            h.div(".aside")[
                f"{moment.at.astimezone(UTC):%b %d, %H:%M:%S} UTC",
                length and f" · for {length}",
            ],
        ]
        for moment, length in zip(job.timeline, lasted(job.timeline, job.state.ended), strict=True)
    ]
    return panel("Timeline", h.ol(".timeline")[steps])


def _cards(job: JobInfo) -> h.Node:
    """The map has nothing to light for a job that waits or has ended."""
    if job.state.ended or not any(each.node for each in job.replicas):
        return cards_asked(job)
    return h.a(href=link("/cards", job=f"{job.namespace}/{job.name}"))[f"{cards_asked(job)}, on the map"]

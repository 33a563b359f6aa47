"""What is mine, what is free, and what needs me."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import htpy as h

from drover.console.feeds import polled
from drover.console.frame import namespace_picker, page
from drover.console.markup import empty, job_link, link, meter, panel, state, table
from drover.console.region import Region
from drover.console.visit import Visit
from drover.console.watches import Jobs, Nodes, follow_jobs, follow_nodes
from drover.model.progress import State
from drover.model.queues import MODEL_PREFIX
from drover.sdk import JobInfo, QueueInfo
from drover.sdk.room import total_room
from drover.sdk.words import cards_asked, memory, span

_ROWS = 8
_RECENT = timedelta(days=1)
_STUCK = ("Invalid", "NeverFits", "BadImage", "Maintenance")


@page("/", "Home")
async def home(visit: Visit) -> None:
    jobs: Jobs | None = None
    nodes: Nodes | None = None
    queues: list[QueueInfo] | None = None
    await namespace_picker(visit)
    region = Region()

    def draw() -> None:
        mine = [job for job in reversed(jobs.all if jobs else []) if job.submitter == visit.identity.name]
        needs = list(_needs(mine, nodes))[:_ROWS]
        region.show(
            [
                _tiles(mine if jobs else None, nodes),
                bool(needs) and panel("Needs you", table(("Job", "State", "What happened"), needs)),
                _mine(mine) if jobs else None,
                h.div(".columns")[_free(nodes) if nodes else None, None if queues is None else _quota(queues)],
            ]
        )

    def take_jobs(value: Jobs | None) -> None:
        nonlocal jobs
        jobs = value
        draw()

    def take_nodes(value: Nodes | None) -> None:
        nonlocal nodes
        nodes = value
        draw()

    def take_queues(value: list[QueueInfo] | None) -> None:
        nonlocal queues
        queues = value
        draw()

    visit.spawn(follow_nodes(visit, take_nodes))
    visit.spawn(visit.follow("quota", polled(visit.client.queues, 5), take_queues))
    await follow_jobs(visit, take_jobs)


def _has_just_failed(job: JobInfo) -> bool:
    return job.state is State.FAILED and job.ended_at is not None and datetime.now(UTC) - job.ended_at < _RECENT


def _tiles(mine: Sequence[JobInfo] | None, nodes: Nodes | None) -> h.Node:
    def count(*states: State) -> int | None:
        return None if mine is None else sum(job.state in states for job in mine)

    free = sum(node.info.free for node in nodes.by_name.values()) if nodes else None
    failed = None if mine is None else sum(map(_has_just_failed, mine))
    tiles = (
        ("My running jobs", count(State.RUNNING), link("/jobs", state="Running", mine=1)),
        ("My waiting jobs", count(State.PENDING), link("/jobs", state="Pending", mine=1)),
        ("Failed in the last day", failed, link("/jobs", state="Failed", mine=1)),
        ("Free cards", free, "/cards"),
    )
    return h.div(".tiles")[
        [
            h.a(".panel", href=path)[h.span(".muted")[words], h.strong["…" if number is None else f"{number:,}"]]
            for words, number, path in tiles
        ]
    ]


def _needs(mine: Sequence[JobInfo], nodes: Nodes | None) -> Iterator[Sequence[h.Node]]:
    for job in mine:
        if _has_just_failed(job) or job.state is State.STALLED or (job.reason in _STUCK and not job.state.ended):
            yield job_link(job), state(job.state), job.message
        elif nodes and (idle := nodes.idle_by_job.get((job.namespace, job.name))):
            cards = "a card that has" if len(idle) == 1 else f"{len(idle):,} cards that have"
            yield job_link(job), state(job.state), f"It holds {cards} been idle for {span(max(idle))}."


def _mine(mine: Sequence[JobInfo]) -> h.Node:
    if not mine:
        advice = (h.a(href="/new")["Start one"], ", or run ", h.code["drover submit"], ".")
        return panel("My jobs", empty("You have no jobs here yet", *advice, sign="rocket_launch"))
    rows = [
        (job_link(job), state(job.state), job.kind, job.queue, cards_asked(job), span(job.created_at))
        for job in sorted(mine, key=lambda job: job.state.ended)[:_ROWS]
    ]
    more = h.a(href=link("/jobs", mine=1))[f"All {len(mine):,}"]
    return panel("My jobs", table(("Name", "State", "Kind", "Queue", "Cards", "Age"), rows), aside=more)


def _free(nodes: Nodes) -> h.Node:
    rows = [
        (
            h.a(href=link("/cards", q=room.model))[room.model],
            meter(room.free, room.cards, f"{room.free:,} of {room.cards:,}"),
            room.worker,
            memory(room.share_mib) if room.share_mib else "none",
        )
        for room in total_room(room for node in nodes.by_name.values() for room in node.info.room)
    ]
    listed = table(("Model", "Free", "Most on a node", "Largest share"), rows)
    return panel("Free cards", listed if rows else empty("No node has cards", sign="memory"))


def _quota(queues: Sequence[QueueInfo]) -> h.Node:
    rows = [
        (h.a(href=link("/queues", queue=queue.name))[queue.name], _use(queue), queue.running, queue.waiting)
        for queue in queues
        if queue.may_use and not queue.children
    ]
    none = empty("You are linked to no queue", "An administrator can link you to one.", sign="account_tree")
    return panel("My queues", table(("Queue", "Use of its quota", "Running", "Waiting"), rows) if rows else none)


def _use(queue: QueueInfo) -> h.Node:
    return [
        h.div[f"{queue.allocated.get(name, 0)} of {amount} ", h.span(".muted")[name.removeprefix(MODEL_PREFIX)]]
        for name, amount in (queue.capability | queue.guarantee | queue.deserved).items()
    ] or h.span(".muted")["Shared by weight"]

"""Queues as the page shows them, in the words of `drover queue`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import htpy as h

from drover.console.markup import action, empty, facts, icon, job_link, link, meter, panel, state, table
from drover.objects.quantity import parse
from drover.objects.spellings import is_pool
from drover.sdk import Forecast, JobInfo, QueueInfo, queue_words
from drover.sdk.links import EVERYONE
from drover.sdk.quotas import counts_cards, short_name
from drover.sdk.words import cards_asked, span

MOST_IN_LINE = 20
SUBJECTS = {"users": "User", "groups": "Group", "service_accounts": "Service account"}


def mine(queues: Sequence[QueueInfo]) -> list[QueueInfo]:
    """Those that the user is linked to, and those above them, whose quota they share."""
    shown: set[str | None] = set()
    for each in reversed(queues):
        if each.may_use or each.name in shown:
            shown |= {each.name, each.parent}
    return [each for each in queues if each.name in shown]


def tree(queues: Sequence[QueueInfo], chosen: str, search: str) -> h.Element:
    depths: dict[str | None, int] = {}
    for each in queues:
        depths[each.name] = depths.get(each.parent, -1) + 1
    rows = [
        (
            h.div(".branch", style=f"--depth: {depths[each.name]}")[
                depths[each.name] > 0 and h.span(".twig"),
                h.a(href=link("/queues", queue=each.name, q=search), aria_current=each.name == chosen and "true")[
                    h.strong[each.name] if each.name == chosen else each.name
                ],
            ],
            state("Faulty" if each.fault else each.state),
            "yes" if each.may_use else "no",
            h.div(".lines")[[_against_quota(each, key) for key in _telling(each)] or h.span(".muted")["No limit"]],
            each.weight,
            each.running,
            each.waiting,
        )
        for each in queues
        if search.lower() in each.name
    ]
    if not rows:
        advice = (
            ("No queue matches", "Clear the search.")
            if queues
            else ("You are linked to no queue", "Ask an administrator.")
        )
        return h.section(".panel")[empty(*advice, sign="account_tree")]
    return h.section(".panel")[
        table(("Queue", "State", "May use", "Held of quota", "Weight", "Running", "Waiting"), rows)
    ]


def details(queue: QueueInfo, *, is_admin: bool) -> h.Node:
    keys = sorted({*queue_words.limited(queue), *filter(is_pool, queue.allocated)}, key=_cards_first)
    bounds = (queue.guarantee, queue.deserved, queue.capability, queue.user_limit)
    rows = [
        (
            short_name(key),
            queue.allocated.get(key, "0"),
            queue_words.borrowed(queue, key),
            *(each.get(key) for each in bounds),
        )
        for key in keys
    ]
    headings = ("Resource", "Held", "Borrowed", "Guarantee", "Deserved", "Capability", "User limit")
    tools = h.div(".toolbar")[action("Edit", "edit", style="small"), action("Delete", "delete", style="small danger")]
    return panel(
        f"Queue {queue.name}",
        queue.fault and h.div(".notice.bad")[f"It is set up wrongly, so it starts nothing: {queue.fault}"],
        table(headings, rows) if rows else h.p(".muted")["It has no limit, and holds nothing."],
        facts(_facts(queue)),
        aside=is_admin and tools,
    )


def links(queue: QueueInfo, *, is_admin: bool) -> h.Node:
    if queue.links is None:
        return None
    chips = [
        h.span(".chip")[
            words := "Everyone" if (kind, name) == ("groups", EVERYONE) else f"{title} {name}",
            is_admin and action([icon("close"), h.span(".unseen")[f"Unlink {words}"]], "unlink", f"{kind}:{name}"),
        ]
        for kind, title in SUBJECTS.items()
        for name in getattr(queue.links, kind)
    ]
    body = h.div(".chips")[chips] if chips else h.p(".muted")["Nobody is linked. Cluster administrators may use it."]
    return panel("Linked", body, aside=is_admin and action("Link someone", "link", style="small"))


def line(queue: QueueInfo, jobs: Sequence[JobInfo], outlooks: Mapping[str, Forecast]) -> h.Node:
    """`outlooks` are by a job's UID."""
    if queue.children:
        return None

    def place(job: JobInfo) -> int | None:
        return outlooks[job.uid].place if job.uid in outlooks else None

    rows = [
        (
            place(job) or "–",  # noqa: RUF001
            h.span(".nowrap")[job_link(job)],
            job.namespace,
            cards_asked(job),
            job.priority_class,
            span(job.created_at),
            _start(outlooks.get(job.uid)),
            h.span(".wraps")[job.reason and h.strong[f"{job.reason}: "], job.message],
        )
        for job in sorted(jobs[:MOST_IN_LINE], key=lambda job: (place(job) is None, place(job)))
    ]
    others = max(queue.waiting, len(jobs)) - len(rows)
    more = others > 0 and h.p(".muted")[f"{others:,} more wait in it, later or in namespaces that are not shown."]
    headings = ("Place", "Job", "Namespace", "Cards", "Priority", "Age", "Start", "Why it waits")
    return panel(
        "Waiting order",
        table(headings, rows) if rows else not more and empty("Nothing waits", sign="done_all"),
        more,
        aside=bool(rows) and h.span(".muted")["A place is among all that want the same kind of card."],
    )


def _start(outlook: Forecast | None) -> h.Node:
    if outlook is None:
        return None
    if outlook.start and outlook.place:
        return h.span(".nowrap", title=outlook.basis)[f"In about {span(datetime.now(UTC), outlook.start)}"]
    return state(outlook.verdict)


def _against_quota(queue: QueueInfo, key: str) -> h.Node:
    held, quota = queue.allocated.get(key, "0"), queue.deserved.get(key) or queue.capability.get(key)
    if quota is None:
        return h.span[f"{held} {short_name(key)}, no limit"]
    borrowed = f", {over} borrowed" if (over := queue_words.borrowed(queue, key)) else ""
    return meter(float(parse(held)), float(parse(quota)), f"{held} of {quota} {short_name(key)}{borrowed}")


def _facts(queue: QueueInfo) -> Iterator[tuple[str, str | None]]:
    yield "Parent", queue.parent
    yield "Priority", str(queue.priority)
    yield from queue_words.policies(queue)


def _telling(queue: QueueInfo) -> list[str]:
    """What it has a quota of, or else the cards that it holds."""
    return sorted({*queue.deserved, *queue.capability} or set(filter(is_pool, queue.allocated)), key=_cards_first)


def _cards_first(key: str) -> tuple[bool, str]:
    return not counts_cards(key), key

"""Queues, for people to read."""

from collections.abc import Iterator, Mapping, Sequence

import click

from drover.cli.output import plain, print_table
from drover.objects.quantity import parse
from drover.objects.spellings import is_pool
from drover.sdk import Links, QueueInfo, queue_words
from drover.sdk.links import in_words
from drover.sdk.quotas import counts_cards, short_name

_BAR = 20
_FIGURES = ("RESOURCE", "HELD", "BORROWED", "GUARANTEE", "DESERVED", "CAPABILITY")


def print_queues(queues: Sequence[QueueInfo]) -> None:
    rows = (
        (
            name,
            "Faulty" if each.fault else plain(each.state),
            "yes" if each.may_use else "no",
            each.weight,
            _amounts({key: each.allocated[key] for key in _telling(each) if key in each.allocated}),
            _amounts(each.deserved),
            _amounts(each.capability),
            each.running,
            each.waiting,
        )
        for name, each in _indented(queues)
    )
    print_table(("QUEUE", "STATE", "MAY USE", "WEIGHT", "HELD", "DESERVED", "CAPABILITY", "RUNNING", "WAITING"), rows)


def print_use(queues: Sequence[QueueInfo]) -> None:
    rows = (
        (name, *_figures(each, key), _bar(each, key), each.running, each.waiting)
        for name, each in _indented(queues)
        for key in _telling(each) or [""]
    )
    print_table(("QUEUE", *_FIGURES, "OF QUOTA", "RUNNING", "WAITING"), rows)


def print_queue(queue: QueueInfo) -> None:
    work = f"{queue.running} running, {queue.waiting} waiting"
    click.echo(f"Queue {click.style(queue.name, bold=True)} is {plain(queue.state).lower()}: {work}.")
    if queue.fault:
        click.echo(f"It is set up wrongly, so it starts nothing: {plain(queue.fault)}")
    click.echo(f"You {'may' if queue.may_use else 'may not'} use it.")
    if keys := sorted({*queue_words.limited(queue), *queue.allocated}, key=lambda key: (not counts_cards(key), key)):
        click.echo()
        print_table((*_FIGURES, "USER LIMIT"), ((*_figures(queue, key), queue.user_limit.get(key)) for key in keys))
    click.echo()
    facts = [(f"{name}:", plain(str(value))) for name, value in _facts(queue) if value not in (None, "")]
    width = max(len(name) for name, _ in facts)
    click.echo("\n".join(f"{name:<{width}}  {value}" for name, value in facts))


def linked(links: Links) -> str:
    return plain(in_words(links))


def _facts(queue: QueueInfo) -> Iterator[tuple[str, object]]:
    yield "Linked", queue.links and (linked(queue.links) or "nobody")
    yield "Parent", queue.parent
    yield "Children", ", ".join(queue.children)
    yield "Weight", queue.weight
    yield "Priority", queue.priority
    yield from queue_words.policies(queue)


def _figures(queue: QueueInfo, key: str) -> tuple[object, ...]:
    held = queue.allocated.get(key, "0")
    borrowed = queue_words.borrowed(queue, key)
    return plain(short_name(key)), held, borrowed, *(each.get(key) for each in _bounds(queue))


def _bar(queue: QueueInfo, key: str) -> str:
    quota = parse(queue.deserved.get(key) or queue.capability.get(key) or 0)
    if not quota:
        return ""
    part = parse(queue.allocated.get(key, 0)) / quota
    return f"{'#' * min(_BAR, round(part * _BAR)):.<{_BAR}} {float(part):.0%}"


def _bounds(queue: QueueInfo) -> tuple[dict[str, str], ...]:
    return queue.guarantee, queue.deserved, queue.capability


def _telling(queue: QueueInfo) -> list[str]:
    """What it has a limit on, and the pools of cards that it draws on."""
    return sorted(
        queue_words.limited(queue) | set(filter(is_pool, queue.allocated)), key=lambda key: (not counts_cards(key), key)
    )


def _amounts(amounts: Mapping[str, str]) -> str:
    return plain(",".join(f"{short_name(key)}={amount}" for key, amount in amounts.items()))


def _indented(queues: Sequence[QueueInfo]) -> Iterator[tuple[str, QueueInfo]]:
    depths: dict[str | None, int] = {}
    for each in queues:
        depths[each.name] = depths.get(each.parent, -1) + 1
        yield "  " * depths[each.name] + each.name, each

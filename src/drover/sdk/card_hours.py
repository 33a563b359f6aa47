"""Card-hours held and used, and waits, summed from the Usage objects."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from msgspec import Struct

from drover.errors import Forbidden, InvalidInput
from drover.kube.client import Client, Selection
from drover.kube.errors import NotServed
from drover.model.usage import Figures, Line
from drover.objects.resources import USAGES
from drover.objects.schema import suggestion
from drover.objects.usage import Record, UsageObject, days_selector
from drover.sdk.jobs import not_installed
from drover.sdk.namespaces import usual_queues
from drover.sdk.periods import Stretch, When, read_period

USUAL_DAYS = 30
_MILLISECONDS_AN_HOUR = 3_600_000

GROUPS: dict[str, Callable[[Record, Line], str]] = {
    "user": lambda record, line: user_of(line.user, record.namespace),
    "queue": lambda record, line: line.queue,
    "namespace": lambda record, line: record.namespace,
    "model": lambda record, line: line.model,
    "day": lambda record, line: record.day.isoformat(),
    "week": lambda record, line: "{}-W{:02}".format(*record.day.isocalendar()),
    "month": lambda record, line: f"{record.day:%Y-%m}",
}
PERIODS = ("day", "week", "month")


class CardHoursRow(Struct, rename="camel"):
    group: dict[str, str]  # Such as {"user": "ada"}.
    held_hours: float
    used_hours: float  # Weighted by how busy the cards were, while that was measured.
    idle_hours: float  # While the cards were flagged as idle.
    unmeasured_hours: float  # Held while no use was measured. They count as neither used nor idle.
    used_percent: float | None  # Of the hours that were measured.
    starts: int
    mean_wait_seconds: int | None
    longest_wait_seconds: int | None


class CardHours(Struct, rename="camel", kw_only=True):
    since: date
    until: date  # The last day that is included.
    by: list[str]
    rows: list[CardHoursRow]  # By period, and then with the most held first.
    total: CardHoursRow
    counted_through: datetime | None  # The latest moment that any of it reaches.
    unreadable: list[str]  # The Usage objects that are left out, since a newer release wrote them or they are damaged.


class Question(NamedTuple):
    period: Stretch
    by: list[str]
    user: str | None = None
    queue: str | None = None


def ask(
    since: When | None, until: When | None, by: str | Sequence[str], user: str | None, queue: str | None
) -> Question:
    words = " ".join([by] if isinstance(by, str) else by).lower().replace(",", " ").split()
    for word in words:
        if word not in GROUPS:
            hint = suggestion(word, GROUPS) or f"Choose from {', '.join(GROUPS)}."
            raise InvalidInput(f"Usage cannot be grouped by {word[:40]!r}.", hint)
    period = read_period(since, until, datetime.now(UTC).date(), USUAL_DAYS)
    return Question(period, list(dict.fromkeys(words)), user, queue)


async def read_card_hours(client: Client, namespace: str | None, question: Question) -> CardHours:
    return summarise(await read_stored(client, namespace, question.period), namespace, question)


async def read_stored(client: Client, namespace: str | None, period: Stretch) -> list[UsageObject]:
    try:
        stored = await client.list(USAGES, Selection(namespace, labels=days_selector(*period)), into=UsageObject)
    except NotServed:
        raise not_installed("Usage") from None
    except Forbidden as error:
        where = f"namespace {namespace}" if namespace else "all namespaces"
        hint = error.hint or "Whoever may view a namespace may read its usage. Name one of yours."
        raise Forbidden(error.message if error.hint else f"You may not read the usage of {where}.", hint) from None
    if not stored and namespace:
        await usual_queues(client, namespace)  # A wrong name is an error, and not a quiet month.
    return stored


def summarise(stored: Iterable[UsageObject], namespace: str | None, question: Question) -> CardHours:
    latest: dict[tuple[str, date], Record] = {}  # While a namespace is being deleted, its days are stored twice.
    unreadable = []
    for each in stored:
        if (record := each.read()) is None:
            unreadable.append("/".join(each.metadata.key))
        elif namespace in (None, record.namespace):
            key = record.namespace_uid, record.day
            latest[key] = max(record, latest.get(key, record), key=lambda copy: copy.through)
    sums: dict[tuple[str, ...], Figures] = {}
    for record in latest.values():
        for line, figures in record.sheet().rows.items():
            if question.user in (None, user_of(line.user, record.namespace)) and question.queue in (None, line.queue):
                group = tuple(GROUPS[name](record, line) for name in question.by)
                sums[group] = sums.get(group, Figures()) + figures

    def order(group: tuple[str, ...]) -> tuple[object, ...]:
        periods = [value for name, value in zip(question.by, group, strict=True) if name in PERIODS]
        return periods, -sums[group].held, group

    return CardHours(
        since=question.period[0],
        until=question.period[1],
        by=question.by,
        rows=[_row(dict(zip(question.by, group, strict=True)), sums[group]) for group in sorted(sums, key=order)],
        total=_row({}, sum(sums.values(), Figures())),
        counted_through=max((record.through for record in latest.values()), default=None),
        unreadable=unreadable,
    )


def user_of(submitter: str, namespace: str) -> str:
    """Work that nobody stamped has its namespace for a user, as it does in quotas."""
    return submitter or f"namespace/{namespace}"


def _row(group: dict[str, str], figures: Figures) -> CardHoursRow:
    amounts = figures.held, figures.used, figures.idle, figures.held - figures.measured
    held, used, idle, unmeasured = (round(amount / _MILLISECONDS_AN_HOUR, 6) for amount in amounts)
    percent = round(100 * figures.used / figures.measured, 1) if figures.measured else None
    mean, longest = (round(figures.waited / figures.starts), figures.longest_wait) if figures.starts else (None, None)
    return CardHoursRow(group, held, used, idle, unmeasured, percent, figures.starts, mean, longest)

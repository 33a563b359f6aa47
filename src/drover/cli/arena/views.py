"""Jobs in arena's words: its statuses, its JSON keys and its tables."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import click
import msgspec
import yaml

from drover.cli.output import plain
from drover.objects.meta import Json
from drover.sdk import AsyncClient, CardInfo, JobInfo, ReplicaInfo, State

NOTHING = "N/A"
MIB = 1 << 20

Cards = Mapping[str, CardInfo]
"""By ID."""

_STATUSES = {State.SUSPENDED: "QUEUING", State.RESTARTING: "PENDING"}
_POD_STATUSES = {
    "Starting": "ContainerCreating",
    "Succeeded": "Completed",
    "Failed": "Error",
    "Stopping": "Terminating",
}
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))

output_option = click.option("-o", "--output", type=click.Choice(["wide", "json", "yaml"]), default="wide")
everywhere_option = click.option(
    "-A", "--all-namespaces", "--allNamespaces", "everywhere", is_flag=True, help="In every namespace."
)


def status(job: JobInfo) -> str:
    return _STATUSES.get(job.state, job.state.for_other_tools.upper())


def trainer(job: JobInfo) -> str:
    return "volcanojob" if job.kind == "Job" else job.kind.lower()


def pod_status(replica: ReplicaInfo) -> str:
    return _POD_STATUSES.get(replica.state, replica.state)


def chief(job: JobInfo) -> ReplicaInfo | None:
    return next((replica for replica in job.replicas if replica.chief), None)


async def read_cards(client: AsyncClient) -> Cards:
    return {card.id: card for node in await client.nodes() for card in node.cards}


async def as_data(client: AsyncClient, job: JobInfo, cards: Cards | None = None) -> Json:
    """With `cards`, each instance has the use of its own."""
    leader = chief(job)
    return {
        "uuid": job.uid,
        "name": job.name,
        "namespace": job.namespace,
        "duration": f"{seconds(job.created_at, job.ended_at)}s",
        "status": status(job),
        "trainer": trainer(job),
        "tensorboard": (await client.tensorboard_url(job) if job.tensorboard else None) or "",
        "chiefName": leader.pod if leader else "",
        "instances": [_instance(replica, cards or {}) for replica in job.replicas],
        "priority": job.priority_class or NOTHING,
        "requestGPUs": job.cards,
        "allocatedGPUs": job.cards_held,
        "creationTimestamp": _epoch(job.created_at),
    }


def card_use(card: CardInfo) -> Json:
    used, total = card.use.memory_mib * MIB, card.memory_mib * MIB
    return {"gpuDutyCycle": card.use.compute_percent, "usedGPUMemory": used, "totalGPUMemory": total}


def print_jobs(jobs: Iterable[JobInfo], time_column: str, *, everywhere: bool) -> None:
    header = ["NAMESPACE", "NAME", "STATUS", "TRAINER", time_column, "GPU(Requested)", "GPU(Allocated)", "NODE"]
    rows: Iterable[Sequence[object]] = (
        [
            *(job.namespace, job.name, status(job), trainer(job).upper()),
            short_span(job.created_at, job.ended_at if time_column == "DURATION" else None),
            *(job.cards, NOTHING if job.state.ended else job.cards_held),
            ((leader := chief(job)) and leader.node_ip) or NOTHING,
        ]
        for job in jobs
    )
    print_table(row[not everywhere :] for row in [header, *rows])


def print_use(job: JobInfo, replicas: Iterable[ReplicaInfo], cards: Cards) -> None:
    header = ["INSTANCE", "NODE", "GPU(Device Index)", "GPU(Duty Cycle)", "GPU(Memory MiB)"]
    rows = [
        [each.pod, each.node, card.index, f"{card.use.compute_percent}%", f"{card.use.memory_mib}/{card.memory_mib}"]
        for each in replicas
        for card in _held(each, cards)
    ]
    print_section("GPUs", header, rows)
    click.echo(f"  Allocated/Requested GPUs of Job: {job.cards_held}/{job.cards}")


def print_section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    click.echo(f"\n{title}:")
    print_table([header, ["-" * len(name) for name in header], *rows], indent="  ")


def print_table(rows: Iterable[Sequence[object]], *, indent: str = "") -> None:
    table = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    click.echo("\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table))


def print_data(value: object, form: str) -> None:
    if form == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(value), indent=4).decode())
    else:
        click.echo(yaml.safe_dump(value, sort_keys=False, allow_unicode=True), nl=False)


def short_span(start: datetime | None, end: datetime | None = None) -> str:
    """In its largest unit alone, such as `2m`."""
    count = seconds(start, end)
    return next((f"{count // size}{unit}" for unit, size in _UNITS if count >= size), f"{count}s")


def seconds(start: datetime | None, end: datetime | None = None) -> int:
    return max(int(((end or datetime.now(UTC)) - start).total_seconds()), 0) if start else 0


def _instance(replica: ReplicaInfo, cards: Cards) -> Json:
    return {
        "ip": replica.ip or "",
        "status": pod_status(replica),
        "name": replica.pod,
        "age": f"{seconds(replica.created_at)}s",
        "node": replica.node or NOTHING,
        "nodeIP": replica.node_ip or NOTHING,
        "chief": replica.chief,
        "requestGPUs": replica.cards_asked,
        "gpuMetrics": {str(card.index): card_use(card) for card in _held(replica, cards)},
        "creationTimestamp": _epoch(replica.created_at),
    }


def _held(replica: ReplicaInfo, cards: Cards) -> list[CardInfo]:
    return [cards[grant.id] for grant in replica.cards if replica.holds_cards and grant.id in cards]


def _epoch(moment: datetime | None) -> int:
    return int(moment.timestamp()) if moment else 0

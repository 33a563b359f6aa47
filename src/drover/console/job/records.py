"""What Kubernetes itself holds of a job: its Events, and its YAML."""

import functools

import htpy as h
import yaml

from drover.console.access import Access
from drover.console.feeds import polled
from drover.console.job.subject import Subject
from drover.console.markup import empty, state, table
from drover.console.region import Region
from drover.sdk import EventInfo
from drover.sdk.jobs import Found
from drover.sdk.words import span

_MOST_EVENTS = 200


async def show_events(subject: Subject) -> None:
    region, source = Region(), polled(functools.partial(subject.visit.client.events, subject.job))

    def draw(events: list[EventInfo] | None) -> None:
        rows = [
            (span(each.at), state(each.severity), h.span(".nowrap")[each.about], each.reason, each.message)
            for each in reversed((events or [])[-_MOST_EVENTS:])
        ]
        none = empty("There are no Events", "Kubernetes keeps them for about an hour.", sign="history")
        region.show(h.div(".panel")[table(("Ago", "Type", "About", "Reason", "Message"), rows) if rows else none])

    await subject.visit.follow(("events", subject.job.uid), source, draw)


async def show_yaml(subject: Subject) -> None:
    region, source = Region(), polled(functools.partial(_yaml, subject.visit.client, subject.found))

    def draw(text: str | None) -> None:
        region.show(text and h.div(".panel")[h.pre(".code", tabindex=0)[text]])

    await subject.visit.follow(("yaml", subject.job.uid), source, draw)


async def _yaml(access: Access, found: Found) -> str:
    meta = found.stored.metadata
    stored = await access.kube.get(found.kind.resource, meta.name, namespace=meta.namespace, into=dict)
    stored["metadata"].pop("managedFields", None)
    return yaml.safe_dump(stored, sort_keys=False, allow_unicode=True)

"""Keeps each job's Outbox and the courier in step.

A notice is written with the change that it tells of, sent only then, and struck out by a later write. So a crash
loses none, and repeats only one that had arrived and was not yet struck out.
"""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import msgspec
from msgspec.structs import replace

from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.model.notices import Outbox
from drover.model.progress import Progress
from drover.objects.meta import Meta, Named
from drover.objects.resources import NAMESPACES, SECRETS
from drover.operator.notify.courier import Courier, Letter, Pace, Report, new_session
from drover.operator.notify.letters import write_letter
from drover.operator.notify.outbox import Audience, Errand, audience_of, next_outbox
from drover.operator.notify.receivers import SECRET, Allowed
from drover.operator.view import JobKey

TRIED_FOR_SECONDS = 3600
_FULL_FOR_SECONDS = 15

log = Logger(__name__)


class _Secret(Named):
    data: dict[str, str] = msgspec.field(default_factory=dict)


@dataclass
class _Errands:
    """Of one job, for as long as its status lists a notice."""

    uid: str
    under_way: set[Errand] = field(default_factory=set)
    done: set[Errand] = field(default_factory=set)
    faults: dict[str, str] = field(default_factory=dict)


class Notifier:
    def __init__(self, client: Client, allowed: Allowed, touch: Callable[[JobKey, float], None]) -> None:
        """`touch` has a job looked at after so many seconds."""
        self._client, self._allowed, self._touch = client, allowed, touch
        own = Selection(client.config.namespace, fields=f"metadata.name={SECRET}")
        self._secrets = Cache(client, SECRETS, own, into=_Secret, on_change=self._on_secret)
        self._namespaces = Cache(client, NAMESPACES, into=Named, on_change=lambda *_: self._review_refusals())
        self._named: dict[str, str] = {}
        self._errands: dict[JobKey, _Errands] = {}
        self._refused: set[JobKey] = set()
        self._courier: Courier | None = None

    async def run(self) -> None:
        async with new_session() as session, asyncio.TaskGroup() as tasks:
            self._courier = Courier(session, tasks, lambda: self._client.fence.seconds_left > 0, Pace())
            tasks.create_task(self._secrets.run())
            tasks.create_task(self._namespaces.run())

    async def complete(self) -> None:
        """Until then, a receiver that is merely not listed yet would look withdrawn."""
        await self._secrets.synced.wait()
        await self._namespaces.synced.wait()

    def amend(self, key: JobKey, job: Meta, before: Progress, after: Progress) -> Progress:
        """`after`, with the Outbox that is to be written with it."""
        if before.state.ended and not (before.outbox and before.outbox.notices):
            return after
        errands = self._errands_of(key, job)
        outbox = next_outbox(before, after, self._audience(job), errands.done, errands.faults, datetime.now(UTC))
        return after if outbox == after.outbox else replace(after, outbox=outbox)

    def send(self, key: JobKey, job: Meta, progress: Progress) -> None:
        """Call once the Progress is on record."""
        outbox = progress.outbox or Outbox()
        self._refused.discard(key)
        if outbox.refused and not progress.state.ended:
            self._refused.add(key)
        if not outbox.notices or self._courier is None:
            self._errands.pop(key, None)
            return
        errands = self._errands[key] = self._errands_of(key, job)
        listed = {(notice.number, label): notice for notice in outbox.notices for label in notice.to}
        errands.done &= listed.keys()
        receivers = self._audience(job).receivers
        for errand, notice in listed.items():
            if errand in errands.under_way or errand in errands.done or errand[1] not in receivers:
                continue
            letter = Letter(
                namespace=job.namespace,
                url=receivers[errand[1]],
                body=write_letter(key.kind.resource.kind, job, notice),
                expires=notice.at.timestamp() + TRIED_FOR_SECONDS,
                report=partial(self._hear, key, errands, errand),
            )
            if self._courier.take(letter):
                errands.under_way.add(errand)
            else:
                self._touch(key, _FULL_FOR_SECONDS)  # It waits in the job's status meanwhile.

    def owes(self, key: JobKey) -> bool:
        """Whether the job has a notice to deliver, and so must not expire yet."""
        return key in self._errands

    def forget(self, key: JobKey) -> None:
        self._errands.pop(key, None)
        self._refused.discard(key)

    def _errands_of(self, key: JobKey, job: Meta) -> _Errands:
        known = self._errands.get(key)
        return known if known and known.uid == job.uid else _Errands(job.uid)

    def _audience(self, job: Meta) -> Audience:
        namespace = self._namespaces.get(job.namespace)
        return audience_of(job, namespace.metadata if namespace else Meta(), self._allowed, self._named)

    def _hear(self, key: JobKey, errands: _Errands, errand: Errand, report: Report) -> None:
        label = errand[1]
        outcome = "was not delivered" if report.is_last else "has not been delivered yet"
        errands.faults[label] = report.fault and f"A notification to {label} {outcome}: {report.fault}."
        if report.is_last:
            errands.under_way.discard(errand)
            errands.done.add(errand)
            if report.fault:
                log.warning("a notification is given up", job=key, receiver=label, fault=report.fault)
        self._touch(key, 0)

    def _on_secret(self, old: _Secret | None, new: _Secret | None) -> None:
        data = new.data if new else {}
        self._named = {name: base64.b64decode(text).decode(errors="replace") for name, text in data.items()}
        self._review_refusals()

    def _review_refusals(self) -> None:
        for key in self._refused:
            self._touch(key, 0)

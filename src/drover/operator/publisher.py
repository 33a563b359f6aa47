"""Writes a job's status, and then the events and notifications that go with it."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import field

from drover.errors import Misconfigured, NotFound
from drover.kube.client import Client, Patch, decode
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.job import Job
from drover.model.progress import Progress
from drover.objects.jobpods import JobPod
from drover.objects.jobs import PROGRESS_ANNOTATION, PROGRESS_FIELD, JobObject, as_annotation, write_progress
from drover.objects.meta import Json, Named
from drover.operator.announce import announcements
from drover.operator.metrics import count_step
from drover.operator.notify.notifier import Notifier
from drover.operator.tally import tally
from drover.operator.territory import Territory
from drover.operator.view import JobKey

_FOREIGN_CRD_SECONDS = 60

log = Logger(__name__)


class _Written(Named):
    status: Json = field(default_factory=dict)


class Publisher:
    def __init__(self, client: Client, recorder: Recorder, notifier: Notifier, territory: Territory) -> None:
        self._client, self._recorder, self._notifier, self._territory = client, recorder, notifier, territory
        self._superseded: dict[JobKey, set[str]] = {}
        self._pruned_at: dict[JobKey, float] = {}

    def is_superseded(self, key: JobKey, stored: JobObject) -> bool:
        """Whether our own write has made this copy old. The watch will bring the newer one."""
        return stored.metadata.resource_version in self._superseded.get(key, ())

    def forget(self, key: JobKey) -> None:
        self._superseded.pop(key, None)
        self._pruned_at.pop(key, None)
        self._notifier.forget(key)

    async def publish(
        self,
        key: JobKey,
        stored: JobObject,
        job: Job[Any] | None,
        before: Progress,
        after: Progress,
        pods: Sequence[JobPod],
    ) -> bool:
        """True once `after` is on record, and may be acted on. False if the job is gone."""
        after = self._notifier.amend(key, stored.metadata, before, after)
        if not before.state.ended:
            theirs = key.kind.status(stored, job, after, tally(job, after, pods), datetime.now(UTC))
            status = theirs | write_progress(after)
        else:  # Only its last notifications are left to strike out.
            status = stored.status if after.outbox == before.outbox else stored.status | write_progress(after)
        if status != stored.status:
            if not await self._write(key, stored, status):
                return False
            self._announce(key, stored, job, before, after)
        self._notifier.send(key, stored.metadata, after)
        return True

    async def _write(self, key: JobKey, stored: JobObject, status: Json) -> bool:
        adopts = self._territory.adopts_in(key.namespace)
        if not adopts and time.monotonic() < self._pruned_at.get(key, -_FOREIGN_CRD_SECONDS) + _FOREIGN_CRD_SECONDS:
            raise _foreign_crd(key)

        read_at = stored.metadata.resource_version
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": read_at},
            {"op": "add", "path": "/status", "value": status},
        ]
        try:
            answer = await self._client.patch(
                key.kind.resource, key.name, patch, namespace=key.namespace, subresource="status", how=Patch.JSON
            )
        except NotFound:
            return False
        written = decode(answer, _Written)
        is_kept, versions = PROGRESS_FIELD in written.status, [read_at, written.metadata.resource_version]
        note = as_annotation(stored.metadata, status[PROGRESS_FIELD]) if adopts and not is_kept else None
        if (is_kept or adopts) and note != written.metadata.annotations.get(PROGRESS_ANNOTATION):
            body = {"metadata": {"uid": stored.metadata.uid, "annotations": {PROGRESS_ANNOTATION: note}}}
            answer = await self._client.patch(key.kind.resource, key.name, body, namespace=key.namespace)
            versions.append(decode(answer, Named).metadata.resource_version)
        self._superseded[key] = set(versions) - {versions[-1]}
        if not (is_kept or adopts):
            if key not in self._pruned_at:
                self._recorder.record(
                    key.kind.resource, stored.metadata, "ForeignCRD", str(_foreign_crd(key)), "Warning"
                )
            self._pruned_at[key] = time.monotonic()
            raise _foreign_crd(key)
        return True

    def _announce(
        self, key: JobKey, stored: JobObject, job: Job[Any] | None, before: Progress, after: Progress
    ) -> None:
        count_step(before, after)
        for event in announcements(key.kind.resource.kind, job, before, after):
            self._recorder.record(key.kind.resource, stored.metadata, *event)
        if after.state is not before.state:
            log.info("job changed state", job=key, state=after.state, reason=after.reason)


def _foreign_crd(key: JobKey) -> Misconfigured:
    """Without its record the operator would forget each failure and retry, so it does not run the job."""
    return Misconfigured(
        f"The CRD {key.kind.resource} is not Drover's: it drops status.{PROGRESS_FIELD}, so this job cannot run.",
        f"An administrator can run it all the same, with `drover move namespace {key.namespace}`, or replace the CRD: "
        "kubectl apply --server-side --force-conflicts -f chart/crds/",
    )

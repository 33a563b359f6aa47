"""Takes a job over from another controller with its pods running, and gives one back in the same way.

The record is written last and removed first. So a job with no record can be taken over from any state of its pods.
"""

import contextlib
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from drover.errors import NotFound
from drover.kinds import upstream
from drover.kube.client import Client, Patch, Selection
from drover.kube.events import Recorder
from drover.model.job import Job, Replica
from drover.model.progress import Progress, State
from drover.objects.jobpods import ATTEMPT_LABEL, JOB_UID_LABEL, REPLICA_LABEL, ROLE_LABEL, JobPod
from drover.objects.jobs import PROGRESS_ANNOTATION, PROGRESS_FIELD, JobObject, read_progress
from drover.objects.meta import Json, Meta, Named
from drover.objects.moving import ADOPTED_ANNOTATION
from drover.objects.resources import BATCH_JOBS, PODS, Resource
from drover.operator.inheritance import History, inherit, marks
from drover.operator.view import JobKey, View
from drover.operator.writer import DIGEST_ANNOTATION, Writer, in_batches

_AGAIN_SECONDS = 0.5
_BATCH_FINALIZER = "batch.kubernetes.io/job-tracking"  # Nobody would remove it from a pod of another owner.
_UNMARKED = {
    "labels": dict.fromkeys((JOB_UID_LABEL, ROLE_LABEL, REPLICA_LABEL, ATTEMPT_LABEL)),
    "annotations": dict.fromkeys((ADOPTED_ANNOTATION, DIGEST_ANNOTATION)),
}


class Adoption:
    def __init__(
        self,
        client: Client,
        view: View,
        recorder: Recorder,
        rerouted: Collection[str],
        touch: Callable[[JobKey, float], None],
    ) -> None:
        self._client, self._view, self._recorder, self._rerouted, self._touch = client, view, recorder, rerouted, touch

    async def take(self, key: JobKey, stored: JobObject, job: Job[Any], writer: Writer) -> Progress | None:
        """For a job with no record: where it stands. None until the View has its pods, or if it must be left alone."""
        kind, state = key.kind, key.kind.foreign_state(stored.status)[0]
        pods = await self._client.list(PODS, Selection(job.namespace, upstream.pod_selector(kind, job)), into=JobPod)
        replicas, past = upstream.replicas(kind, job, pods), msgspec.convert(stored.status, History)
        if state is State.RUNNING and not replicas:  # It may be from a backup, and must not run a second time.
            self.decline(key, stored, upstream.NO_PODS)
            return None
        if await self._clear_the_way(key, job, replicas.values()):
            self._touch(key, _AGAIN_SECONDS)
            return None

        async def mark(replica: Replica) -> None:
            pod, wanted = replicas[replica].metadata, marks(kind, job, replica, past.attempt)
            if pod.controller is None:
                owned = {"ownerReferences": [writer.owner], "$deleteFromPrimitiveList/finalizers": [_BATCH_FINALIZER]}
                await self._patch(PODS, pod, wanted | owned, Patch.STRATEGIC)
            elif not wanted["labels"].items() <= pod.labels.items():
                await self._patch(PODS, pod, wanted)

        for earlier in upstream.launchers(kind, job, pods)[:-1]:  # Its logs stay until the job goes.
            if not earlier.metadata.owner_references:
                await self._patch(PODS, earlier.metadata, {"ownerReferences": [writer.owner | {"controller": False}]})
        await in_batches(mark, replicas)
        seen = {
            pod.metadata.resource_version for pod in self._view.pods(stored.metadata) if pod.attempt == past.attempt
        }
        if any(pod.metadata.resource_version not in seen for pod in replicas.values()):
            self._touch(key, _AGAIN_SECONDS)
            return None
        if not replicas and state is not State.RESTARTING:
            return Progress.new()
        message = "Drover runs the job from here on, with the pods that it has."
        self._recorder.record(kind.resource, stored.metadata, "Adopted", message)
        return inherit(job, state, past, replicas.values())

    def decline(self, key: JobKey, stored: JobObject, why: str) -> None:
        self._recorder.record(key.kind.resource, stored.metadata, "NotAdopted", f"{why} It is left alone.", "Warning")

    async def give_back(self, key: JobKey, stored: JobObject, writer: Writer) -> None:
        """A job that has ended keeps its record, which nothing can outdate."""
        progress, pods = read_progress(stored), self._view.pods(stored.metadata)
        if progress is not None:
            if progress.state.ended:
                return
            # Another controller would take an earlier attempt's pods for failures, and wait for ever for the unplaced.
            unwanted = [pod for pod in pods if pod.attempt != progress.attempt.number or not pod.spec.node_name]
            await in_batches(writer.delete_pod, unwanted)
            await self._drop_record(key, stored)
            self._recorder.record(key.kind.resource, stored.metadata, "GivenBack", "Drover no longer runs the job.")
        children = [(resource, meta) for (resource, _), meta in self._view.children(stored.metadata).items()]
        marked = [*((PODS, pod.metadata) for pod in pods), *children]
        await in_batches(lambda each: self._patch(*each, _UNMARKED), marked)

    async def _clear_the_way(self, key: JobKey, job: Job[Any], pods: Collection[JobPod]) -> bool:
        """Whether something has yet to go: the launcher's batch Job, or pods that wait for another scheduler."""
        if name := upstream.batch_launcher(key.kind, job):
            with contextlib.suppress(NotFound):
                batch = (await self._client.get(BATCH_JOBS, name, namespace=job.namespace, into=Named)).metadata
                if batch.controller and batch.controller.uid == job.uid:
                    await self._client.delete(BATCH_JOBS, name, namespace=job.namespace, uid=batch.uid, orphan=True)
                    return True

        async def delete(pod: Meta) -> None:  # Unless it has been placed meanwhile.
            with contextlib.suppress(NotFound):
                await self._client.delete(PODS, pod.name, namespace=pod.namespace, version=pod.resource_version)

        waiting = [pod.metadata for pod in pods if not pod.spec.node_name and pod.spec.scheduler_name in self._rerouted]
        await in_batches(delete, waiting)
        return bool(waiting)

    async def _drop_record(self, key: JobKey, stored: JobObject) -> None:
        resource, meta = key.kind.resource, stored.metadata
        if PROGRESS_ANNOTATION in meta.annotations:
            await self._patch(resource, meta, {"annotations": {PROGRESS_ANNOTATION: None}})
        body = {"metadata": {"uid": meta.uid}, "status": {PROGRESS_FIELD: None}}
        with contextlib.suppress(NotFound):
            await self._client.patch(resource, meta.name, body, namespace=meta.namespace, subresource="status")

    async def _patch(self, resource: Resource, meta: Meta, change: Json, how: Patch = Patch.MERGE) -> None:
        with contextlib.suppress(NotFound):
            body = {"metadata": {**change, "uid": meta.uid}}
            await self._client.patch(resource, meta.name, body, namespace=meta.namespace, how=how)

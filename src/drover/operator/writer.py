"""Carries out Changes for one job. Every write is safe to repeat, since the caches that led to it may lag."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TypeVar

import msgspec

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, NotFound
from drover.kinds.addons import terms
from drover.kinds.containers import GATE_ANNOTATION
from drover.kinds.kind import Child
from drover.kube.client import Client, Patch
from drover.kube.errors import STRAY_FIELD, AlreadyExists, NotServed
from drover.objects.jobpods import JOB_UID_LABEL, JobPod
from drover.objects.meta import Json, Meta, Named
from drover.objects.refusals import remedy_for
from drover.objects.resources import CLAIMS, CONFIG_MAPS, PODS, ROLE_BINDINGS, Resource
from drover.operator.changes import STOPPED
from drover.operator.lifecycle import INVALID
from drover.operator.secrets import with_secrets
from drover.operator.snapshot import Why
from drover.operator.troubles import after_colon

T = TypeVar("T")

DIGEST_ANNOTATION = "drover.dev/digest"
WRITES_AT_ONCE = 16
_NEVER_VALID = re.compile(r'^\S+ ("[^"]*" is invalid|in version "[^"]*" cannot be handled)|too large', re.IGNORECASE)
_PREAMBLE = re.compile(r'^\S+ "[^"]*" is forbidden: ')


class Obstacle(DroverError):
    """The API server will not make a child, for a reason that the job's owner has to hear."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.why = Why(reason, message)


class _Inherited(Obstacle):
    """A child that another controller made for this very job."""

    def __init__(self, resource: Resource, found: Meta) -> None:
        super().__init__("Stopping", f"Waiting for {resource.kind} {found.name}, which another operator made, to go.")
        self.found = found


def refused(what: str, refusal: str) -> Obstacle:
    # An admission policy refuses with the same status codes as validation, but it may say yes later.
    reason = INVALID if _NEVER_VALID.search(refusal) else "CreateRefused"
    detail = after_colon(_PREAMBLE.sub("", refusal))
    return Obstacle(reason, f"Kubernetes refused {what}{detail}. {remedy_for(refusal)}".strip())


class Writer:
    def __init__(self, client: Client, resource: Resource, job: Meta, *, adopts: bool = False) -> None:
        """With `adopts`, what another controller made for the job is ours to change."""
        self._client, self._resource, self._job, self._adopts = client, resource, job, adopts

    @property
    def owner(self) -> Json:
        return {
            "apiVersion": self._client.served(self._resource).api_version,
            "kind": self._resource.kind,
            "name": self._job.name,
            "uid": self._job.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }

    async def ensure(self, children: Iterable[Child], existing: Mapping[tuple[Resource, str], Meta]) -> None:
        async def write(child: Child) -> None:
            body = self._owned(child.resource, child.name, child.fields)
            annotations = {**body["metadata"].get("annotations", {}), DIGEST_ANNOTATION: _digest(child)}
            body["metadata"]["annotations"] = annotations
            if (child.resource, child.name) not in existing:
                try:
                    await self._create(child.resource, with_secrets(body, child.generated))
                except _Inherited as inherited:
                    taken = {"metadata": body["metadata"]} if child.resource == CLAIMS else body
                    await self._update(child.resource, taken, inherited.found)
            elif child.resource != CLAIMS:  # Once a claim is bound, its spec is no longer ours.
                await self._update(child.resource, body, existing[child.resource, child.name])

        def is_current(child: Child) -> bool:
            found = existing.get((child.resource, child.name))
            return found is not None and found.annotations.get(DIGEST_ANNOTATION) == _digest(child)

        due = [child for child in children if not is_current(child)]
        await in_batches(write, [child for child in due if child.resource != ROLE_BINDINGS])
        # Only now is the Role that a binding names known to be the job's own.
        await in_batches(write, [child for child in due if child.resource == ROLE_BINDINGS])

    async def prune(
        self, existing: Mapping[tuple[Resource, str], Meta], wanted: Collection[tuple[Resource, str]]
    ) -> None:
        # A claim holds the user's data, so it goes only with the job, whatever an edit does to the spec.
        unwanted = [
            (resource, meta)
            for (resource, name), meta in existing.items()
            if (resource, name) not in wanted and resource != CLAIMS and not meta.deletion_timestamp
        ]
        await in_batches(lambda each: self._delete(*each), unwanted)

    async def create_pod(self, pod: Json, on_stray: Callable[[str], None]) -> bool:
        """False if it was there already. Kubernetes drops a field that it does not know; `on_stray` hears of it."""
        body = self._owned(PODS, pod["metadata"]["name"], pod)
        try:
            return bool(await self._create(PODS, body, {"fieldValidation": "Strict"}))
        except Obstacle as obstacle:
            if not (strays := STRAY_FIELD.findall(obstacle.message)):
                raise
        if made := bool(await self._create(PODS, body)):
            on_stray(", ".join(strays))
        return made

    async def rehearse_pod(self, pod: Json) -> bytes | None:
        """The pod as it would be stored, or None if it is there already."""
        return await self._create(PODS, self._owned(PODS, pod["metadata"]["name"], pod), {"dryRun": "All"})

    async def delete_pod(self, pod: JobPod, least_grace: int = 0) -> None:
        is_longer = least_grace > pod.spec.termination_grace_period_seconds
        await self._delete(PODS, pod.metadata, grace_seconds=least_grace if is_longer else None)

    async def abandon_pod(self, pod: JobPod) -> None:
        await self._delete(PODS, pod.metadata, grace_seconds=0)

    async def stop_pod(self, pod: JobPod) -> None:
        await self._patch_pod(pod, {"metadata": {}, "spec": {"activeDeadlineSeconds": STOPPED}})

    async def open_gate(self, pod: JobPod) -> None:
        await self._patch_pod(pod, {"metadata": {"annotations": {GATE_ANNOTATION: "open"}}})

    async def annotate_pod(self, pod: JobPod, annotations: Mapping[str, str]) -> None:
        await self._patch_pod(pod, {"metadata": {"annotations": dict(annotations)}})

    async def share_config_map(self, name: str, labels: Mapping[str, str], data: Mapping[str, str]) -> None:
        """Make one that the user may make instead. Ours goes with the job, and is never pruned."""
        body = self._owned(CONFIG_MAPS, name, {"data": dict(data)})
        body["metadata"]["labels"] = dict(labels)
        try:
            await self._client.create(CONFIG_MAPS, body, namespace=self._job.namespace)
        except AlreadyExists:
            found = await self._client.get(CONFIG_MAPS, name, namespace=self._job.namespace, into=Named)
            if missing := [f"{key}={value}" for key, value in labels.items() if key not in found.metadata.labels]:
                message = f"ConfigMap {name} is not the job's to fill in. Label it {', '.join(missing)}, or delete it."
                raise Obstacle("NameTaken", message) from None
        except (InvalidInput, Forbidden) as error:
            raise refused(f"ConfigMap {name}", error.message) from None

    async def set_data(self, config_map: Meta, data: Mapping[str, str]) -> None:
        """Its other keys stay."""
        patch = {"metadata": {"uid": config_map.uid}, "data": dict(data)}
        try:
            await self._client.patch(CONFIG_MAPS, config_map.name, patch, namespace=self._job.namespace)
        except (InvalidInput, Forbidden) as error:
            message = f"Kubernetes refused a change to ConfigMap {config_map.name}{after_colon(error.message)}."
            raise Obstacle("CreateRefused", message) from None

    async def delete_job(self) -> None:
        await self._delete(self._resource, self._job)

    def name_taken(self, resource: Resource, found: Meta) -> Obstacle:
        owner, what = found.controller, f"{resource.kind} {found.name}"
        if owner is not None and (owner.kind, owner.name) == (self._resource.kind, self._job.name):
            return Obstacle("Stopping", f"Waiting for {what} of an earlier job of this name to go.")
        whose = f"belongs to {owner.kind} {owner.name}" if owner else "already exists"
        return Obstacle("NameTaken", f"{what} {whose}. Delete it, or give the job another name.")

    def _owned(self, resource: Resource, name: str, fields: Json) -> Json:
        given = fields.get("metadata", {})
        labels = {**given.get("labels", {}), JOB_UID_LABEL: self._job.uid}
        metadata = {**given, "name": name, "labels": labels, "ownerReferences": [self.owner]}
        return {**fields, "apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}

    async def _create(self, resource: Resource, body: Json, params: Mapping[str, str] | None = None) -> bytes | None:
        name = body["metadata"]["name"]
        try:
            return await self._client.create(resource, body, namespace=self._job.namespace, params=params)
        except AlreadyExists:
            await self._check_is_ours(resource, name)
            return None
        except (InvalidInput, Forbidden, NotServed) as error:
            raise refused(f"{resource.kind} {name}", error.message) from None

    async def _update(self, resource: Resource, body: Json, found: Meta) -> None:
        """Each field is set whole, since a merge would keep keys that have gone. Its status is someone else's."""
        fields = {key: value for key, value in body.items() if key not in ("apiVersion", "kind", "metadata")}
        fields["metadata/uid"] = found.uid  # The name may have passed to someone else's object.
        fields["metadata/labels"] = found.labels | body["metadata"]["labels"]
        others = {key: value for key, value in found.annotations.items() if key not in terms.ANNOTATIONS}
        fields["metadata/annotations"] = others | body["metadata"]["annotations"]
        patch = [{"op": "add", "path": f"/{path}", "value": value} for path, value in fields.items()]
        try:
            await self._client.patch(resource, found.name, patch, namespace=found.namespace, how=Patch.JSON)
        except (InvalidInput, Forbidden) as error:
            message = f"Kubernetes refused a change to {resource.kind} {found.name}{after_colon(error.message)}."
            raise Obstacle("CreateRefused", message) from None

    async def _check_is_ours(self, resource: Resource, name: str) -> None:
        found = (await self._client.get(resource, name, namespace=self._job.namespace, into=Named)).metadata
        owner = found.controller
        if owner is not None and owner.uid == self._job.uid:
            if JOB_UID_LABEL in found.labels:
                return
            if self._adopts:
                if resource == PODS:  # It came too late to be adopted, so it belongs to no attempt.
                    await self._delete(PODS, found)
                raise _Inherited(resource, found)
            raise Obstacle(
                "NameTaken", f"Another operator made {resource.kind} {name}. Stop it, and submit the job anew."
            )
        raise self.name_taken(resource, found)

    async def _patch_pod(self, pod: JobPod, patch: Json) -> None:
        patch["metadata"]["uid"] = pod.metadata.uid
        with contextlib.suppress(NotFound):
            await self._client.patch(PODS, pod.metadata.name, patch, namespace=self._job.namespace)

    async def _delete(self, resource: Resource, meta: Meta, *, grace_seconds: int | None = None) -> None:
        with contextlib.suppress(NotFound, Conflict):
            await self._client.delete(
                resource, meta.name, namespace=meta.namespace, uid=meta.uid, grace_seconds=grace_seconds
            )


async def in_batches(write: Callable[[T], Awaitable[object]], items: Iterable[T]) -> None:
    """Stops after a batch in which a write failed: a refusal of one pod is most likely a refusal of all."""
    waiting = list(items)
    for start in range(0, len(waiting), WRITES_AT_ONCE):
        batch = map(write, waiting[start : start + WRITES_AT_ONCE])
        for outcome in await asyncio.gather(*batch, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


def _digest(child: Child) -> str:
    return hashlib.blake2s(msgspec.json.encode(child.fields, order="deterministic"), digest_size=8).hexdigest()

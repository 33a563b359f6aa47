"""Suspends and resumes jobs, and makes the manifests that run them again."""

import dataclasses
import re
from collections.abc import Sequence

import msgspec

from drover.errors import Conflict, InvalidInput
from drover.kinds.volcano.job import SUSPEND_ANNOTATION, VolcanoJob
from drover.kube.client import Client, decode
from drover.model.progress import State
from drover.objects.chains import AFTER_ANNOTATION
from drover.objects.jobs import JobObject, read_progress
from drover.objects.meta import Json
from drover.objects.names import LONGEST_LABEL
from drover.objects.sweeps import MEMBER_ANNOTATION, SWEEP_LABEL, latest_runs, read_member
from drover.sdk import sweeps
from drover.sdk.building.checks import InvalidSpec, check_spec
from drover.sdk.building.members import enrol
from drover.sdk.building.spec import JobSpec
from drover.sdk.intake import Item, take_in
from drover.sdk.jobs import Found, JobInfo, describe
from drover.sdk.manifest import Document
from drover.sdk.sweeps import lookup, member_of

_RUN = re.compile(r"(.+?)(?:-r([0-9]{1,6}))?")


async def set_suspended(client: Client, jobs: Sequence[Found], *, suspended: bool) -> list[JobInfo]:
    """Those that have ended are passed over, unless all have."""
    active = [found for found in jobs if not describe(found).state.ended]
    if jobs and not active:
        name = jobs[0].stored.metadata.name if len(jobs) == 1 else "Each of those jobs"
        hint = f"To run it again: drover resubmit {jobs[0].stored.metadata.name}" if len(jobs) == 1 else ""
        raise Conflict(f"{name} has ended, so it cannot be {'suspended' if suspended else 'resumed'}.", hint)
    if suspended:
        active.reverse()  # Or each job of a sweep that stops would let the next one start.
    changed = []
    for kind, stored in active:
        meta = stored.metadata
        patch: Json = {"metadata": {"uid": meta.uid}}
        if isinstance(kind, VolcanoJob):
            patch["metadata"]["annotations"] = {SUSPEND_ANNOTATION: "true" if suspended else None}
        else:
            patch["spec"] = {"runPolicy": {"suspend": suspended}}
        answer = await client.patch(kind.resource, meta.name, patch, namespace=meta.namespace)
        changed.append(describe(Found(kind, decode(answer, JobObject))))
    return changed[::-1] if suspended else changed


async def copies(client: Client, name: str, jobs: Sequence[Found], changes: JobSpec, *, failed: bool) -> list[Item]:
    """Of a job or a sweep, ready to be submitted."""
    bodies, changes = await _reruns(client, name, jobs, changes, failed=failed)
    documents = [Document(body, f"The copy of {name}") for body in bodies]
    items = take_in(documents, namespace=None, default_namespace="", changes=changes)
    return [dataclasses.replace(item, built=True, first=not at) for at, item in enumerate(items)]


async def _reruns(
    client: Client, name: str, jobs: Sequence[Found], changes: JobSpec, *, failed: bool
) -> tuple[list[Json], JobSpec]:
    """The manifests of a job or a sweep that is to run again, and the changes that are still to be made to them."""
    check_spec(changes)
    is_sweep, name = sweeps.is_sweep(name, jobs), name.rpartition("/")[2]
    member = read_member(jobs[0].stored.metadata.annotations)
    chosen = latest_runs(jobs, member_of) if is_sweep else list(jobs)
    if failed and not (chosen := [found for found in chosen if describe(found).state is State.FAILED]):
        raise InvalidInput(f"{'No job of ' if is_sweep else ''}{name} has {'' if is_sweep else 'not '}failed.")
    if member and changes.array is not None:
        raise InvalidSpec(("array",), "cannot change, since each job of a sweep has its parameters in it already")

    if member is None or (changes.name and not is_sweep):
        body = _copy(chosen[0])
        body["metadata"]["labels"].pop(SWEEP_LABEL, None)
        body["metadata"]["annotations"].pop(MEMBER_ANNOTATION, None)
        body["metadata"]["name"] = changes.name or await _free_name(client, name, body["metadata"]["namespace"])
        return [body], changes

    if not changes.name and (going := next((each for each in chosen if not describe(each).state.ended), None)):
        hint = "Wait for it, run only the failures again with --failed, or give the copy a --name of its own."
        raise Conflict(f"{going.stored.metadata.name} has not ended.", hint)
    everyone = jobs if is_sweep else await lookup(client, member.sweep, jobs[0].stored.metadata.namespace)
    runs = {member_of(each).index: member_of(each).run for each in latest_runs(everyone, member_of)}
    bodies = [_copy(found) for found in chosen]
    for body, old in zip(bodies, map(member_of, chosen), strict=True):
        place = {"sweep": changes.name, "run": 1} if changes.name else {"run": runs[old.index] + 1}
        enrol(body, msgspec.structs.replace(old, **place, at_once=changes.at_once or old.at_once))
    return bodies, changes.replace(name=None, at_once=None)


def _copy(found: Found) -> Json:
    meta, progress = found.stored.metadata, read_progress(found.stored)
    spec: Json = msgspec.json.decode(msgspec.json.encode(found.stored.spec))
    spec.get("runPolicy", {}).pop("suspend", None)
    annotations = {key: value for key, value in meta.annotations.items() if key != SUSPEND_ANNOTATION}
    if progress and progress.started_at:
        annotations.pop(AFTER_ANNOTATION, None)  # What it waited for has come, and may be long gone.
    metadata = {"namespace": meta.namespace, "labels": dict(meta.labels), "annotations": annotations}
    return {
        "apiVersion": found.kind.resource.api_version,
        "kind": found.kind.resource.kind,
        "metadata": metadata,
        "spec": spec,
    }


async def _free_name(client: Client, name: str, namespace: str) -> str:
    """`train` is followed by `train-r2`, and that by `train-r3`."""
    match = _RUN.fullmatch(name)
    assert match is not None
    run = int(match[2] or 1)
    while True:
        run += 1
        candidate = f"{match[1][: LONGEST_LABEL - len(f'-r{run}')].rstrip('-.')}-r{run}"
        if not await lookup(client, candidate, namespace):
            return candidate

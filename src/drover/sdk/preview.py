"""What would become of jobs if they were submitted now. It changes nothing."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import replace

from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.kinds.group import pod_group
from drover.kinds.kind import Kind, Site
from drover.kinds.pods import build_pod
from drover.kube.client import Client, decode
from drover.model.job import Job, Replica
from drover.model.outlook import Outlook, Verdict
from drover.model.progress import Progress
from drover.objects.chains import read_awaited
from drover.objects.meta import Json, Meta, Wire
from drover.objects.queries import LikePods, QuerySpec, Trial
from drover.objects.resources import CLAIMS, CONFIG_MAPS, POD_GROUPS, PODS
from drover.sdk.asking import ask
from drover.sdk.intake import Item
from drover.sdk.outlook import Forecast, forecast
from drover.sdk.submit import check

_NO_UID = "00000000-0000-0000-0000-000000000000"
# The operator would not meet these: it may make pods, and makes a job's service account before them.
_ONLY_IN_A_DRY_RUN = re.compile(r'cannot create resource "pods"|error looking up service account')


class _Settings(Wire):
    data: dict[str, str] = field(default_factory=dict)


async def preview(client: Client, items: Sequence[Item], timeout: float) -> list[Forecast]:
    """Each job is judged as if it were the only one. Of a sweep, the first stands for all."""
    await check(client, items)
    site, forecasts = await _site(client), []
    for item in items:
        if item.kind is None or item.job is None or not item.first:
            continue
        name = item.name or f"{item.body['metadata']['generateName']}xxxxx"
        job = dataclasses.replace(item.job, name=name, namespace=item.namespace, uid=_NO_UID)
        beside = [each for each in items if each.kind is None]
        outlook = await _judge(client, item.kind, job, site, beside, timeout, item.warnings)
        if (awaited := read_awaited(job.annotations)) and outlook.verdict is not Verdict.NEVER:
            names = ", ".join(each.reference for each in awaited)
            item.warnings.append(f"It runs after {names}. The answer is as if that wait were over now.")
        whose = Meta(name=name, namespace=item.namespace)
        forecasts.append(forecast(outlook, item.kind.resource.kind, whose, "", list(dict.fromkeys(item.warnings))))
    return forecasts


async def _site(client: Client) -> Site:
    try:
        data = (await client.get(CONFIG_MAPS, "drover-site", namespace="kube-public", into=_Settings)).data
    except (Forbidden, NotFound):
        data = {}
    return Site(
        image=data.get("image", "drover"),
        scheduler=data.get("scheduler", Site.scheduler),
        rdma_resource=data.get("rdmaResource", Site.rdma_resource),
        keep_demands=data.get("keepDemands") == "true",
    )


async def _judge(
    client: Client,
    kind: Kind[Any],
    job: Job[Any],
    site: Site,
    beside: Sequence[Item],
    timeout: float,
    warnings: list[str],
) -> Outlook:
    if job.policy.suspended:
        return Outlook(verdict=Verdict.LATER, reason="Suspended", message="It would have no pods until it is resumed.")
    coming = {each.name for each in beside if each.body["kind"] == CLAIMS.kind}
    coming |= {child.name for child in kind.children(job, (), site) if child.resource is CLAIMS}

    pods: list[LikePods] = []
    names: dict[str, str] = {}
    for replicas in _alike(job):
        pod = build_pod(kind, job, replicas[0], Progress.new(), site)
        try:
            pod = await _as_stored(client, pod, job.namespace)
        except (Forbidden, InvalidInput) as error:
            verdict = Verdict.LATER if "exceeded quota" in error.message else Verdict.NEVER
            return Outlook(
                verdict=verdict, reason="CreateRefused", message=f"Kubernetes refuses its pods: {error.message}"
            )
        pods.append(
            LikePods(pod=await _without_claims(client, pod, coming, job.namespace, warnings), count=len(replicas))
        )
        first = pod["metadata"]["name"]
        names |= {f"{first}-{n}" if n else first: kind.pod_name(job, each) for n, each in enumerate(replicas)}

    group = pod_group(kind, job)
    metadata = {**group.fields.get("metadata", {}), "name": group.name}
    head = {"apiVersion": POD_GROUPS.api_version, "kind": POD_GROUPS.kind}
    trial = Trial(pods=pods, pod_group={**head, **group.fields, "metadata": metadata})
    try:
        answer = await ask(client, job.namespace, QuerySpec(trial=trial), timeout)
    except NotFound:
        hint = f"Create it first: kubectl create namespace {job.namespace}"
        raise NotFound(
            f"A dry run is judged in the job's namespace, and there is no {job.namespace} yet.", hint
        ) from None
    if answer.outlook is None:
        raise DroverError(f"The scheduler cannot judge job {job.name}: {answer.error}")
    spots = [replace(spot, pod=names.get(spot.pod, spot.pod)) for spot in answer.outlook.spots]
    return replace(answer.outlook, spots=spots)


def _alike(job: Job[Any]) -> list[Sequence[Replica]]:
    """The replicas that the operator would make at first, in runs that the scheduler cannot tell apart."""
    runs: list[Sequence[Replica]] = []
    for role in job.roles.values():
        members = () if role.after else role.members()
        size = role.partition_size if role.partition_size > 1 else len(members) or 1
        runs += (members[start : start + size] for start in range(0, len(members), size))
    return runs


async def _as_stored(client: Client, pod: Json, namespace: str) -> Json:
    """With its defaults, its priority, its submitter, and whatever the namespace's LimitRange and webhooks add."""
    name = pod["metadata"].pop("name")
    unnamed = {**pod, "metadata": {**pod["metadata"], "generateName": "pod-"}}
    try:
        answer = await client.create(PODS, unnamed, namespace=namespace, params={"dryRun": "All"})
        pod = decode(answer, dict)
    except NotFound:
        pass
    except Forbidden as error:
        if not _ONLY_IN_A_DRY_RUN.search(error.message):
            raise
    marks = {key: pod["metadata"].get(key, {}) for key in ("labels", "annotations")}
    return {"metadata": {**marks, "name": name}, "spec": pod["spec"]}


async def _without_claims(
    client: Client, pod: Json, coming: Collection[str], namespace: str, warnings: list[str]
) -> Json:
    """The scheduler would wait for a claim that comes only with the job."""
    kept = []
    for volume in pod["spec"].get("volumes", ()):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        if "ephemeral" in volume or (claim in coming and not await _exists(client, claim, namespace)):
            warnings.append(f"The claim of volume {volume['name']} does not exist yet, so the answer leaves it out.")
        else:
            kept.append(volume)
    return {**pod, "spec": {**pod["spec"], "volumes": kept}}


async def _exists(client: Client, claim: str, namespace: str) -> bool:
    try:
        await client.get(CLAIMS, claim, namespace=namespace, into=msgspec.Raw)
    except (Forbidden, NotFound):
        return False
    return True

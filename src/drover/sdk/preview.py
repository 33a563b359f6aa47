"""What would become of jobs if they were submitted now. It changes nothing."""

import contextlib
import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from drover.errors import Forbidden, InvalidInput, NotFound
from drover.kinds.group import pod_group
from drover.kinds.kind import Kind, Site
from drover.kinds.pods import build_pod
from drover.kube.client import Client, decode
from drover.model.job import Job, Replica
from drover.model.outlook import Outlook, Verdict
from drover.model.progress import Progress
from drover.objects.chains import read_awaited
from drover.objects.configmaps import ConfigMap
from drover.objects.installation import PUBLIC_NAMESPACE, SITE_NAME
from drover.objects.meta import Json, Meta, Named
from drover.objects.queries import LikePods, QuerySpec, QueryStatus, Trial
from drover.objects.refusals import remedy_for
from drover.objects.resources import CLAIMS, CONFIG_MAPS, PODS
from drover.sdk.asking import ask
from drover.sdk.intake import Item
from drover.sdk.outlook import KUBE_SCHEDULER, Forecast, forecast
from drover.sdk.submit import check

_NO_UID = "00000000-0000-0000-0000-000000000000"
# The operator would not meet these: it may make pods, and makes a job's service account before them.
_ONLY_IN_A_DRY_RUN = re.compile(r'cannot create resource "pods"|error looking up service account')


async def preview(client: Client, items: Sequence[Item], timeout: float) -> list[Forecast]:
    """Each job is judged as if it were the only one. Of a sweep, the first stands for all."""
    await check(client, items)
    site, forecasts = await _site(client), []
    for item in items:
        if item.kind is None or item.job is None or not item.first:
            continue
        name = item.name or f"{item.body['metadata']['generateName']}xxxxx"
        job = dataclasses.replace(item.job, name=name, namespace=item.namespace, uid=_NO_UID)
        claims = {each.name for each in items if each.body["kind"] == CLAIMS.kind}
        claims |= {child.name for child in item.kind.children(job, (), site) if child.resource is CLAIMS}
        outlook = await _Candidate(client, site, item.kind, job, claims, item.warnings).outlook(timeout)
        if (awaited := read_awaited(job.annotations)) and outlook.verdict is not Verdict.NEVER:
            names = ", ".join(each.reference for each in awaited)
            item.warnings.append(f"It runs after {names}. The answer is as if that wait were over now.")
        whose = Meta(name=name, namespace=item.namespace)
        forecasts.append(forecast(outlook, item.kind.resource.kind, whose, "", list(dict.fromkeys(item.warnings))))
    return forecasts


async def _site(client: Client) -> Site:
    try:
        data = (await client.get(CONFIG_MAPS, SITE_NAME, namespace=PUBLIC_NAMESPACE, into=ConfigMap)).data
    except (Forbidden, NotFound):
        data = {}
    return Site(
        image=data.get("image", "drover"),
        scheduler=data.get("scheduler", Site.scheduler),
        rdma_resource=data.get("rdmaResource", Site.rdma_resource),
        keep_demands=data.get("keepDemands") == "true",
        rerouted=tuple(data.get("rerouted", "").split()),
    )


@dataclasses.dataclass(frozen=True)
class _Candidate:
    client: Client
    site: Site
    kind: Kind[Any]
    job: Job[Any]
    coming_claims: Collection[str]
    warnings: list[str]

    async def outlook(self, timeout: float) -> Outlook:
        if self.job.policy.suspended:
            return Outlook(verdict=Verdict.LATER, reason="Suspended", message="It has no pods until it is resumed.")
        runs = _alike(self.job)
        try:
            pods = [LikePods(pod=await self._pod(run[0]), count=len(run)) for run in runs]
        except (Forbidden, InvalidInput) as error:
            verdict = Verdict.LATER if "exceeded quota" in error.message else Verdict.NEVER
            message = f"Its pods are refused: {error.message.rstrip('.')}. {remedy_for(error.message)}".strip()
            return Outlook(verdict=verdict, reason="CreateRefused", message=message)
        if all(each.pod["spec"]["schedulerName"] == KUBE_SCHEDULER for each in pods):
            return Outlook(verdict=Verdict.UNKNOWN, message="Kubernetes' own scheduler would place it.")

        answer = await self._ask(pods, timeout)
        if answer.outlook is None:
            return Outlook(verdict=Verdict.UNKNOWN, message=answer.error)
        names = {
            self.kind.pod_name(self.job, run[0]) + (f"-{copy}" if copy else ""): self.kind.pod_name(self.job, replica)
            for run in runs
            for copy, replica in enumerate(run)
        }
        spots = [replace(spot, pod=names.get(spot.pod, spot.pod)) for spot in answer.outlook.spots]
        return replace(answer.outlook, spots=spots)

    async def _ask(self, pods: list[LikePods], timeout: float) -> QueryStatus:
        group, namespace = pod_group(self.kind, self.job), self.job.namespace
        metadata = {**group.fields.get("metadata", {}), "name": group.name}
        trial = Trial(pods=pods, pod_group={**group.fields, "metadata": metadata})
        try:
            return await ask(self.client, namespace, QuerySpec(trial=trial), timeout)
        except NotFound:
            return QueryStatus(error=f"The scheduler is asked in the job's namespace, and there is no {namespace} yet.")

    async def _pod(self, replica: Replica) -> Json:
        built = build_pod(self.kind, self.job, replica, Progress.new(), self.site)
        pod = await _as_stored(self.client, built, self.job.namespace)
        pod["spec"]["volumes"] = [each for each in pod["spec"].get("volumes", ()) if not await self._is_coming(each)]
        return pod

    async def _is_coming(self, volume: Json) -> bool:
        """The scheduler would wait for a claim that comes only with the job."""
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        if "ephemeral" not in volume and claim not in self.coming_claims:
            return False
        with contextlib.suppress(Forbidden, NotFound):
            if claim and await self.client.get(CLAIMS, claim, namespace=self.job.namespace, into=Named):
                return False
        self.warnings.append(f"The claim of volume {volume['name']} does not exist yet, so the answer leaves it out.")
        return True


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

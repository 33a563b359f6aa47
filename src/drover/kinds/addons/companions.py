"""A pod that serves one job and is none of its replicas, and how the replicas reach it."""

from collections.abc import Iterable, Sequence

from drover.kinds import names, podspec
from drover.kinds.addons import pull_secrets
from drover.kinds.containers import own_container
from drover.kinds.kind import Child, Generated, Site
from drover.model.job import Job
from drover.objects.jobpods import JOB_UID_LABEL
from drover.objects.meta import Json
from drover.objects.resources import DEPLOYMENTS, SECRETS, SERVICES

COMPANION_LABEL = "drover.dev/companion"
PORT = 8470
_TOKEN_KEY = "token"


def deployment(job: Job[object], companion: str, spec: Json, site: Site, **labels: str) -> Child:
    """Its pod may go wherever the job's may, and can pull what they can."""
    templates = [role.template["spec"] for role in job.roles.values()]
    account = next(filter(None, (each.get("serviceAccountName") for each in templates)), None)
    labels |= selector(job, companion)
    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "tolerations": _joined(each.get("tolerations") for each in templates),
        "imagePullSecrets": _joined([*(each.get("imagePullSecrets") for each in templates), pull_secrets.read(job)]),
        **({"serviceAccountName": account} if account else {}),
        **spec,
    }
    pull_secrets.add_for_own_image(spec, site)
    fields = {
        "replicas": 1,
        "revisionHistoryLimit": 0,
        "strategy": {"type": "Recreate"},  # Two at once could give different answers.
        "selector": {"matchLabels": selector(job, companion)},
        "template": {"metadata": {"labels": labels}, "spec": spec},
    }
    return Child(DEPLOYMENTS, names.host_name(job.name, companion), {"metadata": {"labels": labels}, "spec": fields})


def selector(job: Job[object], companion: str) -> dict[str, str]:
    return {JOB_UID_LABEL: job.uid, COMPANION_LABEL: companion}


def private_service(job: Job[object], companion: str, service: str) -> list[Child]:
    """A Service, and the token without which the pod behind it answers nobody."""
    name = names.host_name(job.name, service)
    ports = [{"name": "drover", "port": PORT}]
    spec = {"selector": selector(job, companion), "ports": ports, "publishNotReadyAddresses": True}
    return [Child(SECRETS, name, {}, generated={_TOKEN_KEY: Generated.TOKEN}), Child(SERVICES, name, {"spec": spec})]


def server(job: Job[object], service: str, name: str, args: Sequence[str], site: Site) -> Json:
    """The container behind a private service. It is idle nearly always, so it reserves little."""
    container = own_container(name, [*args, f"--port={PORT}"], site)
    container["resources"] = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "4Gi"}}
    _add_token(job, service, container)
    return container


def connect(job: Job[object], service: str, pod: Json, container: Json) -> None:
    """Make one of Drover's containers in a replica's pod the client of a private service."""
    container["args"].append(f"--server={names.host_name(job.name, service)}:{PORT}")
    _add_token(job, service, container)
    if pod["spec"].get("hostNetwork") and pod["spec"].get("dnsPolicy") in (None, "", "ClusterFirst"):
        pod["spec"]["dnsPolicy"] = "ClusterFirstWithHostNet"  # Otherwise no Service's name resolves.


def add_scratch(pod: Json, container: Json, volume: str, path: str) -> None:
    podspec.add_volume(pod, {"name": volume, "emptyDir": {}})
    podspec.add_mount([container], volume, path)


def _add_token(job: Job[object], service: str, container: Json) -> None:
    token = {"secretKeyRef": {"name": names.host_name(job.name, service), "key": _TOKEN_KEY}}
    podspec.add_env([container], {"DROVER_TOKEN": token})


def _joined(lists: Iterable[object]) -> list[object]:
    items = [item for each in lists if isinstance(each, list) for item in each]
    return list({repr(item): item for item in items}.values())

"""Credentials for private registries."""

from drover.kinds.addons import annotations
from drover.kinds.kind import Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.meta import Json

SECRETS = "drover.dev/pull-secrets"
ANNOTATIONS = (SECRETS,)


def read(job: Job[object]) -> list[Json]:
    return [{"name": annotations.object_name(SECRETS, name, "Secret")} for name in annotations.items(job, SECRETS)]


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    _add(pod["spec"], read(job))


def add_for_own_image(spec: Json, site: Site) -> None:
    """Only to a pod that runs it, since the kubelet complains of a Secret that the namespace lacks."""
    containers = (*(spec.get("initContainers") or ()), *spec["containers"])
    if site.pull_secrets and any(each.get("image") == site.image for each in containers):
        _add(spec, [{"name": name} for name in site.pull_secrets])


def _add(spec: Json, secrets: list[Json]) -> None:
    for secret in secrets:
        present = spec.setdefault("imagePullSecrets", [])
        if isinstance(present, list) and secret not in present:
            present.append(secret)

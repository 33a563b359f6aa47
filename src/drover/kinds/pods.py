"""Builds a replica's pod: the user's template, what every kind gets, and what its own kind adds."""

from typing import Any

import msgspec

from drover.kinds import addons, nearness, podspec
from drover.kinds.addons import pull_secrets
from drover.kinds.ascend import conventions
from drover.kinds.kind import Kind, Site
from drover.model.job import Job, Replica, RestartPolicy
from drover.model.progress import Progress
from drover.objects.gang_markers import GROUP_ANNOTATION
from drover.objects.jobpods import ATTEMPT_LABEL, MAIN_CONTAINER_ANNOTATION, REPLICA_LABEL, ROLE_LABEL
from drover.objects.meta import Json
from drover.objects.pods import ROLE_ANNOTATION
from drover.objects.respelling import countable


def build_pod(kind: Kind[Any], job: Job[Any], replica: Replica, progress: Progress, site: Site) -> Json:
    role, attempt = job.roles[replica.role], str(progress.attempt.number)
    template: Json = msgspec.json.decode(msgspec.json.encode(role.template))  # A deep copy, ten times as fast.
    given = {
        key: value
        for key, value in template.get("metadata", {}).items()
        if key in ("labels", "annotations", "finalizers")
    }
    spec = template["spec"] if site.keep_demands else countable(template["spec"])
    pod = {"metadata": {**given, "name": kind.pod_name(job, replica)}, "spec": spec}

    podspec.add_labels(pod, {ROLE_LABEL: role.name, REPLICA_LABEL: str(replica.number), ATTEMPT_LABEL: attempt})
    podspec.add_annotations(
        pod,
        {
            GROUP_ANNOTATION: kind.group_name(job),
            ROLE_ANNOTATION: role.name.lower(),
            MAIN_CONTAINER_ANNOTATION: role.container,
        },
    )
    spec["schedulerName"] = spec.get("schedulerName") or site.scheduler
    spec["restartPolicy"] = RestartPolicy.NEVER if role.restart is RestartPolicy.EXIT_CODE else role.restart
    if progress.avoid_nodes:
        _prefer_other_nodes(spec, progress.avoid_nodes)
    addons.shape_pod(job, replica, pod, progress, site)
    kind.shape_pod(job, replica, pod, site)
    if spec["schedulerName"] in site.rerouted:
        spec["schedulerName"] = site.scheduler
    conventions.shape_pod(job, replica, pod, site)
    nearness.shape_pod(job, replica, pod)
    pull_secrets.add_for_own_image(pod["spec"], site)
    podspec.add_env([podspec.container_named(pod, role.container)], {"DROVER_ATTEMPT": attempt})
    return pod


def _prefer_other_nodes(spec: Json, nodes: list[str]) -> None:
    """Only a preference: a job that needs the whole cluster must still be able to restart."""
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", []).extend(
        {
            "weight": 100,
            "preference": {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]},
        }
        for node in nodes
    )

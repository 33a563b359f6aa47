"""How the kinds' own controllers leave a job, and what they need to find to go on with one.

As in Kubeflow's training-operator 1.9, its mpi-operator 0.7, and Volcano 1.13.
"""

from collections.abc import Iterable
from typing import Any

from drover.kinds import names
from drover.kinds.kind import Kind
from drover.kinds.kubeflow.base import PREFIX
from drover.kinds.mpi.hosts import THE_LAUNCHER
from drover.kinds.mpi.spec import Setup, Version
from drover.kinds.volcano.job import VolcanoJob
from drover.kinds.volcano.plugin import job_labels
from drover.kinds.volcano.spec import VolcanoSpec
from drover.model.job import Job, Replica
from drover.model.progress import Progress, State
from drover.objects.chains import read_awaited
from drover.objects.jobpods import JobPod
from drover.objects.sweeps import read_member

NO_PODS = "It has started, but has no pod that Drover knows for one of its replicas."


def pod_selector(kind: Kind[Any], job: Job[Any]) -> str:
    labels = job_labels(job) if isinstance(kind, VolcanoJob) else {f"{PREFIX}/job-name": names.label_value(job.name)}
    return ",".join(f"{key}={value}" for key, value in labels.items())


def batch_launcher(kind: Kind[Any], job: Job[Any]) -> str | None:
    """The name of the batch Job through which mpi-operator runs the launcher."""
    is_batch = isinstance(job.spec, Setup) and job.spec.version is Version.V2BETA1
    return kind.pod_name(job, THE_LAUNCHER) if is_batch else None


def launchers(kind: Kind[Any], job: Job[Any], pods: Iterable[JobPod]) -> list[JobPod]:
    """The pods of that batch Job, one for each try and the latest last. They have no owner while it is taken away."""
    name = batch_launcher(kind, job)

    def is_launcher(pod: JobPod) -> bool:
        owner, role = pod.metadata.controller, pod.metadata.labels.get(f"{PREFIX}/job-role")
        fits = owner is None or owner.uid == job.uid or (owner.api_version, owner.name) == ("batch/v1", name)
        return name is not None and role == "launcher" and fits

    return sorted(filter(is_launcher, pods), key=lambda pod: (pod.status.phase != "Failed", pod.metadata.created))


def replicas(kind: Kind[Any], job: Job[Any], pods: Iterable[JobPod]) -> dict[Replica, JobPod]:
    """Labels alone would not do: anybody's pod may carry them."""
    pods = list(pods)
    owned = {pod.metadata.name: pod for pod in pods if (owner := pod.metadata.controller) and owner.uid == job.uid}
    found = {replica: owned[name] for replica in job.members() if (name := kind.pod_name(job, replica)) in owned}
    tries = launchers(kind, job, pods)
    return found | {THE_LAUNCHER: tries[-1]} if tries else found


def why_not_returned(kind: Kind[Any], job: Job[Any], progress: Progress) -> str:
    """What the kind's own controller would get wrong, were it to go on with a job that has not ended."""
    if batch_launcher(kind, job) and progress.state is not State.SUSPENDED:
        return "mpi-operator would not know its launcher, and would start a second one."
    if isinstance(job.spec, VolcanoSpec):
        if progress.state is State.SUSPENDED:
            return "Volcano knows no suspended job, and would start it."
        if any(not volume.volume_claim_name for volume in job.spec.volumes):
            return "Volcano would not find the claims that Drover made for it."
    waits = read_awaited(job.annotations) or read_member(job.annotations)
    if waits and progress.started_at is None and progress.state is State.PENDING:
        return "It waits for other jobs, and would be started at once."
    return ""

"""Volcano's Job as a kind."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from drover.kinds import names, podspec
from drover.kinds.kind import WHY_COLUMNS, Child, Kind, Site, Tally
from drover.kinds.volcano import status, tasks
from drover.kinds.volcano.basic_plugins import Env, Ssh, Svc
from drover.kinds.volcano.framework_plugins import Mpi, PyTorch, TensorFlow
from drover.kinds.volcano.plugin import PREFIX, Plugin, job_labels
from drover.kinds.volcano.spec import VolcanoSpec, Volume
from drover.model.job import Job, Replica, Role, RunPolicy
from drover.model.progress import Progress, State
from drover.objects import crd
from drover.objects.jobpods import ATTEMPT_LABEL
from drover.objects.jobs import JobObject
from drover.objects.meta import Json
from drover.objects.resources import CLAIMS, Resource
from drover.objects.schema import InvalidField, schema_of, suggestion
from drover.objects.terms import truth_of

# In the order in which they shape a pod: what goes to every container comes before a framework adds one of Drover's.
PLUGINS: dict[str, type[Plugin]] = {each.name: each for each in (Env, Svc, Ssh, PyTorch, TensorFlow, Mpi)}
SUSPEND_ANNOTATION = "drover.dev/suspend"  # Volcano's spec has no field for it.


class VolcanoJob(Kind[VolcanoSpec]):
    """A batch job of several tasks, for any framework."""

    resource = Resource("batch.volcano.sh", "v1alpha1", "jobs", "Job")
    short_names = ("vcjob", "vj")
    spec_type = VolcanoSpec

    def interpret(self, stored: JobObject, spec: VolcanoSpec) -> Job[VolcanoSpec]:
        roles = tasks.read_roles(spec)
        for plugin in _plugins(spec):
            plugin.check(roles)
            roles = {name: plugin.refine(role, roles) for name, role in roles.items()}
        for index, volume in enumerate(spec.volumes):
            if not volume.volume_claim_name and volume.volume_claim is None:
                raise InvalidField(("spec", "volumes", index), "must have a volumeClaimName or a volumeClaim")
        meta = stored.metadata
        roles = {name: _with_volumes(role, spec.volumes, meta.name, meta.uid) for name, role in roles.items()}
        return Job(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            annotations=meta.annotations,
            roles={name: tasks.without_completion_rules(role) for name, role in roles.items()},
            goals=tasks.read_goals(spec, roles),
            quorum=tasks.quorum(spec),
            policy=RunPolicy(
                ttl_seconds=spec.ttl_seconds_after_finished,
                retries=(spec.max_retry or tasks.DEFAULT_RETRIES) - 1,  # The restart that reaches maxRetry fails it.
                counts_restarts_in_place=False,
                suspended=bool(truth_of(meta.annotations, SUSPEND_ANNOTATION)),
            ),
            gang=tasks.read_gang(spec, roles),
            spec=spec,
        )

    def group_name(self, job: Job[VolcanoSpec]) -> str:
        return names.object_name(job.name, job.uid)

    def shape_pod(self, job: Job[VolcanoSpec], replica: Replica, pod: Json, site: Site) -> None:
        own = {"task-spec": replica.role, "task-index": str(replica.number), "queue-name": job.spec.queue or "default"}
        marks = job_labels(job) | {f"{PREFIX}/{key}": value for key, value in own.items()}
        podspec.add_labels(pod, marks)
        version = str(int(pod["metadata"]["labels"][ATTEMPT_LABEL]) - 1)  # Volcano's controller skips a pod without it.
        podspec.add_annotations(pod, marks | {f"{PREFIX}/job-name": job.name, f"{PREFIX}/job-version": version})
        for field, value in (
            ("schedulerName", job.spec.scheduler_name),
            ("priorityClassName", job.spec.priority_class_name),
        ):
            if value and not job.roles[replica.role].template["spec"].get(field):
                pod["spec"][field] = value
        for plugin in _plugins(job.spec):
            plugin.shape_pod(job, replica, pod, site)

    def children(self, job: Job[VolcanoSpec], running: Sequence[Replica], site: Site) -> Iterable[Child]:
        for volume in job.spec.volumes:
            if not volume.volume_claim_name:
                yield Child(CLAIMS, _claim_name(job.name, job.uid, volume), {"spec": volume.volume_claim})
        for plugin in _plugins(job.spec):
            yield from plugin.children(job)

    def status(
        self, stored: JobObject, job: Job[VolcanoSpec] | None, progress: Progress, tally: Tally, now: datetime
    ) -> Json:
        return status.next_status(stored.status, job.quorum if job else 0, progress, tally, now)

    def foreign_state(self, stored: Json) -> tuple[State, str, str]:
        return status.foreign_state(stored)

    def definition(self) -> Json:
        columns = (
            crd.column("STATUS", ".status.state.phase"),
            crd.column("minAvailable", ".status.minAvailable", "integer"),
            crd.column("RUNNINGS", ".status.running", "integer"),
            crd.column("AGE", ".metadata.creationTimestamp", "date"),
            crd.column("QUEUE", ".spec.queue"),
            *WHY_COLUMNS,
        )
        spec = schema_of(VolcanoSpec)
        queue = {"queue": {"type": "string", "default": "default"}}
        fields = {"spec": {**spec, "properties": spec["properties"] | queue}, "status": schema_of(status.Status)}
        version = crd.version(self.resource.version, self.__doc__ or "", fields, columns, {"status": {}})
        return crd.definition(self.resource, [version], short_names=self.short_names)


def _plugins(spec: VolcanoSpec) -> list[Plugin]:
    for name in spec.plugins:
        if name not in PLUGINS:
            hint = suggestion(name, PLUGINS) or f"The plugins are {', '.join(PLUGINS)}."
            raise InvalidField(("spec", "plugins", name), "is not a plugin that Drover has", hint)
    wanted = {*spec.plugins, *(implied for name in spec.plugins for implied in PLUGINS[name].implies)}
    return [plugin(spec.plugins.get(name, ())) for name, plugin in PLUGINS.items() if name in wanted]


def _with_volumes(role: Role, volumes: Sequence[Volume], job: str, uid: str) -> Role:
    """In the template, where whatever else is added to the pod can see them."""
    if not volumes:
        return role
    template = copy.deepcopy(dict(role.template))
    claims = [_claim_name(job, uid, volume) for volume in volumes]
    for claim in dict.fromkeys(claims):
        podspec.add_volume(template, {"name": f"claim-{_digest(claim)}", "persistentVolumeClaim": {"claimName": claim}})
    for claim, volume in zip(claims, volumes, strict=True):
        podspec.add_mount(template["spec"]["containers"], f"claim-{_digest(claim)}", volume.mount_path)
    return replace(role, template=template)


def _claim_name(job: str, uid: str, volume: Volume) -> str:
    return volume.volume_claim_name or names.object_name(job, f"pvc-{_digest(uid + volume.mount_path)}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]

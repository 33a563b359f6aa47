"""Keeps each job's rank table in its ConfigMap, which may be the user's own, and tells the pods when it is there."""

from collections.abc import Callable, Mapping

from drover.errors import Misconfigured
from drover.kinds.ascend import rank_table, ranks, table_volume
from drover.kinds.table import KINDS
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.model.job import Job
from drover.model.progress import Attempt, Progress, State
from drover.objects.configmaps import ConfigMap
from drover.objects.jobpods import JobPod
from drover.objects.moving import is_adopted
from drover.objects.resources import CONFIG_MAPS
from drover.operator.snapshot import Snapshot
from drover.operator.view import JobKey
from drover.operator.writer import Obstacle, Writer, in_batches

NO_TABLE = "NoRankTable"


class RankTables:
    def __init__(self, client: Client, touch: Callable[[JobKey], None]) -> None:
        self._touch = touch
        labelled = Selection(labels=ranks.RING_LABEL)
        self.cache = Cache(client, CONFIG_MAPS, labelled, into=ConfigMap, on_change=self._on_change)

    async def keep(self, snapshot: Snapshot, progress: Progress, writer: Writer) -> None:
        job, name = snapshot.job, table_volume.config_map_name(snapshot.job)
        stored = self.cache.get(name, job.namespace)
        asked = table_volume.is_mounted(job) or (stored and ranks.is_for_mindcluster(job) and table_volume.fits(job))
        if not asked or progress.state.ended or progress.state is State.SUSPENDED:
            return
        if stored is not None and (owner := stored.metadata.controller) and owner.uid != job.uid:
            if not table_volume.is_mounted(job):
                return
            raise writer.name_taken(CONFIG_MAPS, stored.metadata)
        pods = snapshot.current(progress.attempt)
        if pods and all(is_adopted(pod.metadata) and pod.has_started for pod in pods.values()):
            return  # They run by the table that is there.
        try:
            files = rank_table.files(job, pods)
        except Misconfigured as error:
            raise Obstacle(NO_TABLE, f"The rank table cannot be made. {error.message} {error.hint}") from None
        if files is None and stored is not None and _is_final(job, progress.attempt):
            files = {key: stored.data.get(key, "") for key in rank_table.INITIALIZING}

        if stored is None:
            labels = {ranks.RING_LABEL: job.labels[ranks.RING_LABEL]}
            await writer.share_config_map(name, labels, files or rank_table.INITIALIZING)
        elif not (files or rank_table.INITIALIZING).items() <= stored.data.items():
            await writer.set_data(stored.metadata, files or rank_table.INITIALIZING)
        elif files is not None:
            # Only now, when the kubelets' watches have seen it as ours has: a change to a pod is what makes its
            # kubelet refresh its volumes, which otherwise takes a minute.
            await _tell(list(pods.values()), {table_volume.VERSION_ANNOTATION: files[rank_table.VERSION_KEY]}, writer)

    def _on_change(self, old: ConfigMap | None, new: ConfigMap | None) -> None:
        if (changed := new or old) and changed.metadata.name.startswith(table_volume.PREFIX):
            owner = changed.metadata.controller
            name = owner.name if owner else changed.metadata.name.removeprefix(table_volume.PREFIX)
            for kind in KINDS:
                self._touch(JobKey(kind, changed.metadata.namespace, name))


def _is_final(job: Job[object], attempt: Attempt) -> bool:
    """A replica that is done will get no new pod, so no later table could be complete."""
    return any(attempt.is_done(replica) for role in ranks.ranked_roles(job) for replica in role.members())


async def _tell(pods: list[JobPod], annotations: Mapping[str, str], writer: Writer) -> None:
    readers = (pod for pod in pods if table_volume.VERSION_ANNOTATION in pod.metadata.annotations)
    untold = [pod for pod in readers if not (pod.has_ended or annotations.items() <= pod.metadata.annotations.items())]
    await in_batches(lambda pod: writer.annotate_pod(pod, annotations), untold)

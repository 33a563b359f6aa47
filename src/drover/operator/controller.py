"""Reconciles jobs: looks, decides, writes the status, and only then acts.

In that order, a crash at any point loses nothing and counts nothing twice: the status says which attempt is
current, and any pod of another is deleted by whoever comes next.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from drover.errors import DroverError
from drover.kinds import addons, podspec
from drover.kinds.group import pod_group
from drover.kinds.kind import Child, Kind, Site
from drover.kinds.pods import build_pod
from drover.kinds.table import read_job
from drover.kube.client import Client
from drover.kube.events import Recorder
from drover.kube.vitals import listing, persist
from drover.logs import Logger
from drover.metrics import offer
from drover.model.job import Job, Replica
from drover.model.progress import Progress, State
from drover.objects.card_variables import guard
from drover.objects.jobs import JobObject, read_progress, stated_ttl
from drover.objects.meta import Json
from drover.objects.resources import CONFIG_MAPS, ROLES
from drover.objects.schema import InvalidField
from drover.objects.tails import write_tails
from drover.operator import lifecycle
from drover.operator.adoption import Adoption
from drover.operator.changes import keeps_room, plan_changes
from drover.operator.cluster_info import publish_cluster_info
from drover.operator.door import Arrivals, Door
from drover.operator.evidence import QuarantinePolicy
from drover.operator.grace import grace_of_peers
from drover.operator.inheritance import caught_up, is_ours_to_write
from drover.operator.nodes import NodeWatch
from drover.operator.notify.notifier import Notifier
from drover.operator.notify.receivers import Allowed
from drover.operator.publisher import Publisher
from drover.operator.pulses import Pulses
from drover.operator.quarantine import Quarantiner
from drover.operator.queue import WorkQueue
from drover.operator.rank_tables import RankTables
from drover.operator.removal import is_orphan
from drover.operator.silence import Silence
from drover.operator.snapshot import Snapshot, Why
from drover.operator.tails import read_tails
from drover.operator.territory import Mandate, Territory
from drover.operator.uploads import publish_use
from drover.operator.view import JobKey, View
from drover.operator.writer import Obstacle, Writer, in_batches

WORKERS = 32
WORKERS_OF_A_NAMESPACE = 16  # A job of thousands of pods keeps one for minutes.
_OWN_FAULT = Why("OperatorFault", "Drover failed on this job. Ask an administrator to report the operator's log.")

log = Logger(__name__)


class Operator:
    def __init__(
        self,
        client: Client,
        site: Site,
        node_lost_after: timedelta,
        quarantine: QuarantinePolicy,
        allowed: Allowed,
        mandate: Mandate,
    ) -> None:
        self._client, self._site = client, site
        self._queue: WorkQueue[JobKey] = WorkQueue(lambda key: key.namespace, WORKERS_OF_A_NAMESPACE)
        self._view = View(client, self._queue.add)
        self._rank_tables = RankTables(client, self._queue.add)
        self._door = Door(client)
        self._recorder = Recorder(client, "drover-operator")
        self._nodes = NodeWatch(client, node_lost_after, self._view.touch_jobs_on)
        self._pulses = Pulses(client, self._queue.add)
        self._quarantiner = Quarantiner(
            client, self._nodes.cache, self._recorder, quarantine, confined=mandate.confined
        )
        self._notifier = Notifier(client, allowed, self._queue.add_later)
        self._territory = Territory(client, mandate, self._view.touch_jobs_in)
        self._adoption = Adoption(client, self._view, self._recorder, site.rerouted, self._queue.add_later)
        self._publisher = Publisher(client, self._recorder, self._notifier, self._territory)
        self._obstacles: dict[JobKey, tuple[str, Why]] = {}  # With the UID of the job that met it.

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            others = (self._rank_tables.cache, self._nodes.cache, self._territory.cache)
            for cache in (*self._view.caches, *others):
                tasks.create_task(cache.run())
            tasks.create_task(persist(self._recorder.run))
            tasks.create_task(persist(lambda: publish_use(self._client)))
            if not self._territory.mandate.confined:  # Until then, those ConfigMaps may be ClusterD's.
                tasks.create_task(persist(lambda: publish_cluster_info(self._client)))
            tasks.create_task(self._notifier.run())
            with listing():
                await self._view.complete()
                await self._notifier.complete()
                for cache in others:
                    await cache.synced.wait()
            log.info("serving jobs")
            for watcher in (self._nodes, self._pulses, self._quarantiner):
                tasks.create_task(persist(watcher.run))
            for part in (self._view, self._queue):
                tasks.create_task(offer(part.metrics))
            for _ in range(WORKERS):
                tasks.create_task(self._queue.work(self._reconcile))

    async def _reconcile(self, key: JobKey) -> None:
        stored = self._view.job(key)
        await self._abandon_orphans(key, stored)
        if stored is None:
            self._forget(key)
            return
        if self._publisher.is_superseded(key, stored):
            return

        adopts = self._territory.adopts_in(key.namespace)
        writer = Writer(self._client, key.kind.resource, stored.metadata, adopts=adopts)
        if not self._territory.serves(key.namespace):
            self._forget(key)
            await self._adoption.give_back(key, stored, writer)
            return
        job = await self._take_up(key, stored, adopts=adopts)
        if job is None:
            self._pulses.forget(key)
            # A Role names pods, and nobody will keep it current. Those names may pass to someone else's.
            existing = self._view.children(stored.metadata)
            await writer.prune(existing, [child for child in existing if child[0] != ROLES])
            return

        if self._view.kin.is_awaited(key):
            job = dataclasses.replace(job, policy=dataclasses.replace(job.policy, ttl_seconds=None))
        recorded = read_progress(stored)
        if recorded is None and adopts and (recorded := await self._adoption.take(key, stored, job, writer)) is None:
            return
        snapshot = self._snapshot(key, stored, job, recorded or Progress.new())
        progress = caught_up(key.kind, stored, snapshot.progress, snapshot.now) if adopts else snapshot.progress
        progress, held = self._view.kin.hold(key, job, progress, snapshot.now)
        if held:
            await self._publisher.publish(key, stored, job, snapshot.progress, progress, snapshot.pods)
            return
        before, snapshot = snapshot.progress, dataclasses.replace(snapshot, progress=progress)
        progress = lifecycle.advance(snapshot)
        if progress.incidents > snapshot.progress.incidents:
            progress = await self._advance_with_logs(snapshot, writer)
        if not await self._publisher.publish(key, stored, job, before, progress, snapshot.pods):
            return
        self._pulses.follow(key, snapshot, progress)
        self._quarantiner.note(snapshot, progress)
        if (moment := lifecycle.next_moment(snapshot, progress)) is not None:
            self._queue.add_later(key, (moment - datetime.now(UTC)).total_seconds())
        with self._noting_obstacles(key, job):
            await self._carry_out(key.kind, stored, snapshot, progress, writer)

    def _forget(self, key: JobKey) -> None:
        self._publisher.forget(key)
        self._pulses.forget(key)
        self._obstacles.pop(key, None)

    async def _take_up(self, key: JobKey, stored: JobObject, *, adopts: bool) -> Job[Any] | None:
        """None for a job that is not ours to run. If that is because it is invalid, its status now says so."""
        if stored.metadata.deletion_timestamp is not None:
            return None
        before = read_progress(stored)
        theirs = key.kind.foreign_state(stored.status)[0] if before is None else State.PENDING
        began_elsewhere = theirs not in (State.PENDING, State.SUSPENDED)
        if began_elsewhere and (theirs.ended or not adopts):
            return None  # It started under another operator, or is from a backup: it must not run a second time.
        try:
            job = read_job(key.kind, stored)
        except InvalidField as error:
            before, message = before or Progress.new(), " ".join(filter(None, (error.message, error.hint)))
            if began_elsewhere:
                self._adoption.decline(key, stored, message)
                return None
            refused = lifecycle.refuse(before, message, datetime.now(UTC))
            if await self._publisher.publish(key, stored, None, before, refused, self._view.pods(stored.metadata)):
                await self._expire_invalid(key, stored, refused)
            return None
        return None if job.policy.managed_elsewhere else job

    async def _abandon_orphans(self, key: JobKey, stored: JobObject | None) -> None:
        lost = [node for node, silence in self._nodes.silent.items() if silence is Silence.LOST]
        for pod in self._view.pods_on(lost, key):
            if is_orphan(pod, stored.metadata if stored else None):
                await Writer(self._client, key.kind.resource, pod.metadata).abandon_pod(pod)

    async def _expire_invalid(self, key: JobKey, stored: JobObject, progress: Progress) -> None:
        if progress.ended_at is None or (ttl := stated_ttl(stored)) is None or self._view.kin.is_awaited(key):
            return
        if (left := ttl - (datetime.now(UTC) - progress.ended_at).total_seconds()) > 0:
            self._queue.add_later(key, left)
        else:
            await Writer(self._client, key.kind.resource, stored.metadata).delete_job()

    def _snapshot(self, key: JobKey, stored: JobObject, job: Job[Any], progress: Progress) -> Snapshot:
        uid, obstacle = self._obstacles.get(key, ("", None))
        return Snapshot(
            job=job,
            progress=progress,
            now=datetime.now(UTC),
            pods=self._view.pods(stored.metadata),
            unschedulable=self._view.unschedulable(stored.metadata, key.kind.group_name(job)),
            obstacle=obstacle if uid == job.uid else self._view.refused_companion(stored.metadata),
            pod_warnings=self._view.pod_warnings,
            card_faults=self._view.card_faults,
            silent_nodes=dict(self._nodes.silent),
            pulse=self._pulses.of(key, job.uid, progress),
        )

    @contextlib.contextmanager
    def _noting_obstacles(self, key: JobKey, job: Job[Any]) -> Iterator[None]:
        """An obstacle that comes or goes is told at once. While it stays, tries come at the queue's own pace."""
        try:
            yield
        except Exception as error:
            if isinstance(error, DroverError) and not isinstance(error, Obstacle):
                raise
            if self._obstacles.get(key, ("", None))[0] != job.uid:
                self._queue.add(key)
            self._obstacles[key] = (job.uid, error.why if isinstance(error, Obstacle) else _OWN_FAULT)
            raise
        if self._obstacles.pop(key, None):
            self._queue.add(key)

    async def _advance_with_logs(self, snapshot: Snapshot, writer: Writer) -> Progress:
        """Decide again with the logs in hand, and save them before any pod is deleted."""
        attempt = snapshot.progress.attempt
        tails, unanswered = await read_tails(self._client, list(snapshot.current(attempt).values()))
        if attempt.troubled_since is not None:
            self._nodes.doubt(unanswered, attempt.troubled_since)
        silent = {**self._nodes.silent, **snapshot.silent_nodes}
        progress = lifecycle.advance(dataclasses.replace(snapshot, tails=tails, silent_nodes=silent))
        is_new = progress.incidents > snapshot.progress.incidents
        if is_new and progress.first_failure is not None and (name := progress.first_failure.logs):
            fields = write_tails({str(replica): lines for replica, lines in sorted(tails.items())})
            try:
                await writer.ensure([Child(CONFIG_MAPS, name, fields)], {})
            except Obstacle as obstacle:
                log.warning("cannot save log tails", job=snapshot.job.name, error=obstacle.message)
                progress.first_failure.logs = ""
        return progress

    async def _carry_out(
        self, kind: Kind[Any], stored: JobObject, snapshot: Snapshot, progress: Progress, writer: Writer
    ) -> None:
        job = dataclasses.replace(snapshot.job, addresses=self._view.addresses(stored.metadata))
        if progress.fence:
            job = kind.fenced(job, progress.fence)
        running = snapshot.running(kind, progress.attempt)
        group = pod_group(kind, job, keeps_room=keeps_room(progress, snapshot.now))
        own = [group, *kind.children(job, running, self._site)]
        changes = plan_changes(snapshot, progress, own + addons.children(job, progress, self._site))

        def build(replica: Replica) -> Json:
            pod = build_pod(kind, job, replica, progress, self._site)
            for container in () if self._site.keep_demands else podspec.all_containers(pod):
                guard(container, strict=False)
            return pod

        async def create(replica: Replica) -> None:
            def on_stray(fields: str) -> None:
                if replica.number == 0 and progress.attempt.number == 1:
                    message = f"A pod has no field {fields}, so that has no effect in the template of {replica.role}."
                    self._recorder.record(kind.resource, stored.metadata, "UnknownField", message, "Warning")

            pod = build(replica)
            if await writer.create_pod(pod, on_stray):
                message = f"Created pod: {pod['metadata']['name']}"
                self._recorder.record(kind.resource, stored.metadata, "SuccessfulCreatePod", message)

        if changes.delete_job:
            if not self._notifier.owes(JobKey(kind, *stored.metadata.key)):
                await writer.delete_job()
            return
        # What frees cards comes first, so that no refusal of something new can hold it up.
        await in_batches(writer.stop_pod, changes.stop)
        grace = await grace_of_peers(self._client, progress, changes.delete)
        await in_batches(lambda pod: writer.delete_pod(pod, grace), changes.delete)
        await in_batches(writer.abandon_pod, changes.abandon)
        await in_batches(writer.open_gate, changes.let_start)

        existing = self._view.children(stored.metadata)
        current = snapshot.current(progress.attempt)
        await writer.ensure([child for child in changes.ensure if is_ours_to_write(child, current)], existing)
        await self._rank_tables.keep(snapshot, progress, writer)
        if changes.create and all(child.name in job.addresses for child in changes.ensure if child.addressed):
            await self._door.let_in(Arrivals(job, changes.create, not snapshot.pods, writer, build, create))
        wanted = {(child.resource, child.name) for child in (*changes.ensure, *changes.keep)}
        await writer.prune(existing, wanted | {(CONFIG_MAPS, failure.logs) for failure in progress.failures})

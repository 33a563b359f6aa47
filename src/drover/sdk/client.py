"""The one implementation of the SDK. `Client` is this, waited for."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from drover import sdk  # Its other modules load on first use, so a command pays only for those that it needs.
from drover.errors import NotFound, TimedOut
from drover.kube.client import Client as KubeClient
from drover.kube.config import load_config
from drover.objects.duration import seconds_in
from drover.sdk import listing, sweeps
from drover.sdk.asking import PATIENCE_SECONDS
from drover.sdk.jobs import Found, JobInfo, describe, find, pods_of
from drover.sdk.listing import Filters, Sieve
from drover.sdk.namespaces import Identity, identify, usual_queues
from drover.sdk.node_client import NodeMethods
from drover.sdk.queue_client import QueueMethods
from drover.sdk.team_client import TeamMethods
from drover.sdk.timeline import EventInfo, read_events
from drover.sdk.usage_client import UsageMethods
from drover.sdk.watching import JobWatch

if TYPE_CHECKING:
    from drover.sdk import copying, following, names, preview, steering  # noqa: F401 - so that a checker finds them

_LOOPBACK = "127.0.0.1"

JobName = str | JobInfo
"""`NAME` or `KIND/NAME` in the client's namespace, or a job that the client returned."""


class AsyncClient(NodeMethods, QueueMethods, TeamMethods, UsageMethods):
    """Acts with the rights of the kubeconfig's user. Use it in `async with`, or close it."""

    def __init__(
        self, kubeconfig: str | Path | None = None, *, context: str | None = None, namespace: str | None = None
    ) -> None:
        self._kube = KubeClient(load_config(kubeconfig, context))
        self._chosen_namespace = namespace
        self.default_namespace = self._kube.config.namespace
        self.namespace = namespace or self.default_namespace

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._kube.close()

    async def submit(
        self, *manifests: sdk.intake.Manifest, code: sdk.intake.Code | None = None, changes: sdk.JobSpec | None = None
    ) -> builtins.list[JobInfo]:
        """Create the jobs, and the objects beside them in a manifest. After an error, nothing new is left.

        `code` takes the place of each job's own: a `Path` is always uploaded, and text may be an address.
        `changes` is applied to each job.
        """
        return await sdk.submit.submit(self._kube, self._take_in(manifests, code, changes))

    async def resubmit(
        self, job: JobName, changes: sdk.JobSpec | None = None, *, failed: bool = False
    ) -> builtins.list[JobInfo]:
        """Create a copy of a job, or of each job of a sweep; with `failed`, only of those that failed."""
        return await sdk.submit.submit(self._kube, await self._copies(job, changes, failed=failed))

    async def copy_of(
        self, job: JobName, changes: sdk.JobSpec | None = None, *, failed: bool = False
    ) -> builtins.list[dict[str, Any]]:
        """The objects that `resubmit` would create."""
        return await asyncio.to_thread(sdk.rendering.render_items, await self._copies(job, changes, failed=failed))

    async def check(self, *manifests: sdk.intake.Manifest, changes: sdk.JobSpec | None = None) -> builtins.list[str]:
        """Raise what `submit` would, and return its warnings, but create nothing."""
        return await sdk.submit.check(self._kube, self._take_in(manifests, None, changes))

    async def preview(
        self, *manifests: sdk.intake.Manifest, code: sdk.intake.Code | None = None, changes: sdk.JobSpec | None = None
    ) -> builtins.list[sdk.Forecast]:
        """As `check`, and says if each job would start now, later or never, where, and whom it would preempt."""
        return await sdk.preview.preview(self._kube, self._take_in(manifests, code, changes), PATIENCE_SECONDS)

    async def why(self, job: JobName, *, timeout: float = PATIENCE_SECONDS) -> sdk.Forecast:
        """Why it waits, its place in line and when it may start. Also for `pod/NAME` and `deployment/NAME`."""
        if isinstance(job, JobInfo):
            return await sdk.outlook.of_job(self._kube, await self._find_all(job), timeout)
        return await sdk.outlook.of_name(self._kube, job, self.namespace, timeout)

    async def suspend(self, *jobs: JobName) -> builtins.list[JobInfo]:
        """Their pods go, after their grace period, and the jobs stay."""
        return await sdk.steering.set_suspended(self._kube, await self._find_all(*jobs), suspended=True)

    async def resume(self, *jobs: JobName) -> builtins.list[JobInfo]:
        """They wait for their turn again, and start from the beginning of their command."""
        return await sdk.steering.set_suspended(self._kube, await self._find_all(*jobs), suspended=False)

    async def sweep(self, sweep: JobName) -> builtins.list[JobInfo]:
        """The jobs of a sweep by index, earlier runs included."""
        return [describe(found) for found in await self._find_all(sweep)]

    async def list(self, *, replicas: bool = False, **filters: Unpack[Filters]) -> builtins.list[JobInfo]:
        """Jobs of every kind, however they were made, oldest first. With `replicas`, each is as `get` gives it."""
        return await listing.select(self._kube, Sieve(self.namespace, **filters), replicas=replicas)

    def watch_list(self, **filters: Unpack[Filters]) -> AsyncGenerator[builtins.list[JobInfo], None]:
        """What `list` gives, now and after each change, for ever."""
        return listing.watch_selected(self._kube, Sieve(self.namespace, **filters))

    async def get(self, job: JobName) -> JobInfo:
        """A job with its replicas, or a sweep as one."""
        found = await self._find_all(job)
        if sweeps.is_sweep(_name(job), found):
            return sweeps.fold_sweeps(map(describe, found))[0]
        return await listing.examine(self._kube, found[0])

    async def events(self, job: JobName) -> builtins.list[EventInfo]:
        """Of the job and its pods, oldest first."""
        found = await self._find(job)
        return await read_events(self._kube, found.stored.metadata, await pods_of(self._kube, found))

    async def watch(self, job: JobName) -> AsyncGenerator[JobInfo, None]:
        """The job or sweep now and after each change, until it has ended. NotFound if it is deleted before that."""
        found = await self._find_all(job)
        if sweeps.is_sweep(_name(job), found):
            async with contextlib.aclosing(sweeps.watch_sweep(self._kube, found)) as changes:
                async for sweep in changes:
                    yield sweep
            return
        namespace = found[0].stored.metadata.namespace
        usual = (await usual_queues(self._kube, namespace)).get(namespace)
        async with JobWatch(self._kube, found[0], with_pods=False) as watch:
            last = None
            while last is None or not last.state.ended:
                if (latest := describe(watch.job(), usual_queue=usual)) == last:
                    await watch.news()
                    continue
                yield (last := latest)

    async def wait(self, job: JobName, *, timeout: str | float | None = None) -> JobInfo:
        """The job once it has ended, whether it succeeded or failed."""
        last, timeout = None, None if timeout is None else seconds_in("timeout", timeout)
        try:
            async with asyncio.timeout(timeout), contextlib.aclosing(self.watch(job)) as changes:
                async for last in changes:  # noqa: B007
                    pass
        except TimeoutError:
            last = last or await self.get(job)
        assert last is not None
        if not last.state.ended:
            raise TimedOut(f"Job {last.name} is still {last.state} after {timeout:g} s.", last.message)
        return last

    async def wait_deleted(self, job: JobName) -> None:
        async with JobWatch(self._kube, await self._find(job), with_pods=False) as watch:
            while not watch.is_deleted:
                await watch.news()

    async def logs(
        self,
        job: JobName,
        *,
        follow: bool = False,
        replica: str | None = None,
        container: str | None = None,
        tail: int | None = None,
        attempt: int | None = None,
        since: datetime | None = None,
    ) -> AsyncGenerator[sdk.LogLine, None]:
        """Lines of all replicas, or of one such as `worker-0`; `tail` counts for each.

        With `follow`, lines come as they are written until the job ends; otherwise they are in order of time.
        With `attempt`, they are the tails that were saved when a replica of that attempt was lost.
        """
        found = await self._find(job)
        choice = sdk.logs.Choice(replica=replica, container=container, tail=tail, since=since).within(found)
        if attempt is not None:
            for line in await sdk.logs.read_saved(self._kube, found, choice, attempt):
                yield line
            return
        live = (sdk.following.follow_logs if follow else sdk.logs.read_logs)(self._kube, found, choice)
        async with contextlib.aclosing(sdk.logs.or_saved(self._kube, found, choice, live)) as lines:
            async for line in lines:
                yield line

    async def delete(self, *jobs: JobName) -> builtins.list[JobInfo]:
        """Their pods get their grace period afterwards. If one name is wrong, nothing is deleted."""
        found = await self._find_all(*jobs)
        await sweeps.delete_all(self._kube, found)
        return [describe(each) for each in found]

    async def delete_manifests(self, *manifests: sdk.intake.Manifest) -> builtins.list[sdk.Removal]:
        """Delete the jobs in the manifests and the objects beside them, but for namespaces and volumes."""
        return await sdk.removal.remove(self._kube, manifests, self._chosen_namespace)

    async def prune(
        self, older_than: str | float, *, dry_run: bool = False, **filters: Unpack[Filters]
    ) -> builtins.list[JobInfo]:
        """Delete jobs that ended so long ago. In any other of the `states`, age counts from the submit."""
        filters["states"] = filters.get("states") or ("Succeeded", "Failed")
        age = seconds_in("older_than", older_than)
        return await listing.prune(self._kube, Sieve(self.namespace, **filters), age, dry_run=dry_run)

    async def enter(self, job: JobName, *, replica: str | None = None, container: str | None = None) -> sdk.Place:
        """Wait until a replica runs, by default the first. The place that this returns can stream commands."""
        return await sdk.entering.enter(self._kube, await self._find(job), replica, container)

    async def exec(
        self,
        job: JobName,
        command: sdk.entering.Command,
        *,
        replica: str | None = None,
        container: str | None = None,
        stdin: bytes | None = None,
    ) -> sdk.Outcome:
        """Run a command in a replica, once that runs. A command that fails is returned, not raised."""
        return await (await self.enter(job, replica=replica, container=container)).run(command, stdin)

    async def upload(
        self, job: JobName, local: str | Path, remote: str, *, replica: str | None = None, container: str | None = None
    ) -> str:
        """Copy a file or a folder as `cp -r` does, and return where it is."""
        return await sdk.copying.upload(
            await self.enter(job, replica=replica, container=container), Path(local), remote
        )

    async def download(
        self, job: JobName, remote: str, local: str | Path, *, replica: str | None = None, container: str | None = None
    ) -> Path:
        return await sdk.copying.download(await self.enter(job, replica=replica, container=container), remote, local)

    @contextlib.asynccontextmanager
    async def forward(
        self,
        job: JobName,
        port: int,
        *,
        replica: str | None = None,
        local_port: int | None = None,
        host: str = _LOOPBACK,
        on_error: sdk.forwarding.OnError | None = None,
    ) -> AsyncIterator[sdk.Forward]:
        """Serve a replica's port on this machine while the block lasts: on the same number here, if that is free."""
        found, listener = await self._find(job), sdk.forwarding.Listener(host, local_port, on_error)
        async with sdk.forwarding.forward_replica(self._kube, found, port, replica, listener) as forward:
            yield forward

    @contextlib.asynccontextmanager
    async def tensorboard(
        self,
        job: JobName,
        *,
        local_port: int | None = None,
        host: str = _LOOPBACK,
        on_error: sdk.forwarding.OnError | None = None,
    ) -> AsyncIterator[sdk.Forward]:
        """As `forward`, for the job's TensorBoard."""
        found, listener = await self._find(job), sdk.forwarding.Listener(host, local_port, on_error)
        async with sdk.forwarding.forward_tensorboard(self._kube, found, listener) as forward:
            yield forward

    async def tensorboard_url(self, job: JobName) -> str | None:
        """Its address on a node, if its Service has a NodePort."""
        return await sdk.forwarding.tensorboard_url(self._kube, await self._find(job))

    @contextlib.asynccontextmanager
    async def jupyter(
        self,
        job: JobName,
        *,
        local_port: int | None = None,
        host: str = _LOOPBACK,
        on_error: sdk.forwarding.OnError | None = None,
    ) -> AsyncIterator[str]:
        """Serve the Jupyter of a `session` on this machine while the block lasts. Gives its address, token and all."""
        found, listener = await self._find(job), sdk.forwarding.Listener(host, local_port, on_error)
        async with sdk.sessions.forward_jupyter(self._kube, found, listener) as url:
            yield url

    async def usage(self, *, all_namespaces: bool = False) -> builtins.list[sdk.UsageInfo]:
        """Each job that has not ended, and each other pod that holds cards, with its cards and their use."""
        return await sdk.usage.list_usage(self._kube, Sieve(self.namespace, all_namespaces=all_namespaces))

    async def data(self, *, all_namespaces: bool = False) -> builtins.list[sdk.DataInfo]:
        return await sdk.data.list_data(self._kube, None if all_namespaces else self.namespace)

    async def whoami(self) -> Identity:
        return await identify(self._kube, self.namespace)

    async def names(self, things: sdk.names.Things) -> builtins.list[str]:
        return await sdk.names.list_names(self._kube, things, self.namespace)

    async def _find(self, job: JobName) -> Found:
        if not isinstance(job, JobInfo):
            return await find(self._kube, job, self.namespace)
        found = await find(self._kube, f"{job.kind}/{job.name}", job.namespace)
        if found.stored.metadata.uid != job.uid:
            raise NotFound(
                f"Job {job.name} was deleted, and another has its name now.", "Give the name to mean that one."
            )
        return found

    async def _find_all(self, *jobs: JobName) -> builtins.list[Found]:
        """A sweep stands for all its jobs."""
        found: builtins.list[Found] = []
        for job in jobs:
            if isinstance(job, JobInfo) and not job.counts:
                found.append(await self._find(job))
            else:
                namespace = job.namespace if isinstance(job, JobInfo) else self.namespace
                found += await sweeps.jobs_named(self._kube, _name(job), namespace)
        return builtins.list({each.stored.metadata.uid: each for each in found}.values())

    def _take_in(
        self, manifests: Sequence[sdk.intake.Manifest], code: sdk.intake.Code | None, changes: sdk.JobSpec | None
    ) -> builtins.list[sdk.intake.Item]:
        chosen, default = self._chosen_namespace, self.default_namespace
        return sdk.intake.take_in(manifests, namespace=chosen, default_namespace=default, code=code, changes=changes)

    async def _copies(
        self, job: JobName, changes: sdk.JobSpec | None, *, failed: bool
    ) -> builtins.list[sdk.intake.Item]:
        found = await self._find_all(job)
        return await sdk.steering.copies(self._kube, _name(job), found, changes or sdk.JobSpec(), failed=failed)


def _name(job: JobName) -> str:
    return job.name if isinstance(job, JobInfo) else job

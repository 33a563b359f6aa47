"""Looks for signs of progress in the jobs that have a stall timeout.

A look reads the time of the last log line, first of the pod that showed progress before, and stops at a recent one.
So a job that is well costs one small request in each timeout, whatever its size, and no write.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from drover.errors import DroverError
from drover.kinds.addons.stalls import read as read_policy
from drover.kube.client import Client
from drover.logs import Logger
from drover.model.progress import Progress
from drover.objects.jobpods import HEARTBEAT_CONTAINER, MAIN_CONTAINER_ANNOTATION, JobPod
from drover.objects.loglines import read_line
from drover.operator import stalls
from drover.operator.queue import WorkQueue
from drover.operator.snapshot import Pulse, Snapshot
from drover.operator.view import JobKey

WORKERS = 8
_PATIENCE_SECONDS = 10.0
_PODS_AT_ONCE = 8
_SECONDS_A_POD = 0.25  # Between looks at a stalled job, each of which asks all its pods.
_LONGEST_PAUSE_SECONDS = 30.0

log = Logger(__name__)


@dataclass
class _Watch:
    run: tuple[str, int]  # The job's UID and attempt.
    began: datetime
    pulse: Pulse = field(default_factory=Pulse)
    pods: Sequence[JobPod] = ()
    by_heartbeat: bool = False
    timeout: timedelta = timedelta()
    quiet_since: datetime = field(default_factory=lambda: datetime.now(UTC))
    stalled: bool = False
    not_before: datetime | None = None

    @property
    def due(self) -> datetime:
        first = self.began if self.stalled else self.quiet_since + self.timeout
        return max(first, self.not_before or first)


class Pulses:
    """Calls `touch` with a job after each look at it."""

    def __init__(self, client: Client, touch: Callable[[JobKey], None]) -> None:
        self._client, self._touch = client, touch
        self._watches: dict[JobKey, _Watch] = {}
        self._queue: WorkQueue[JobKey] = WorkQueue()

    def of(self, key: JobKey, uid: str, progress: Progress) -> Pulse:
        watch = self._watches.get(key)
        return watch.pulse if watch and watch.run == (uid, progress.attempt.number) else Pulse()

    def follow(self, key: JobKey, snapshot: Snapshot, progress: Progress) -> None:
        """Call with each new Progress."""
        policy, attempt = read_policy(snapshot.job), progress.attempt
        if not (policy and progress.state.runs and (pods := stalls.watched(snapshot, attempt))):
            self.forget(key)
            return
        run, watch = (snapshot.job.uid, attempt.number), self._watches.get(key)
        if watch is None or watch.run != run:
            watch = self._watches[key] = _Watch(run, snapshot.now)
        watch.pods, watch.by_heartbeat, watch.timeout = pods, policy.heartbeat_file is not None, policy.timeout
        watch.quiet_since, watch.stalled = stalls.quiet_since(snapshot, attempt), attempt.stalled_since is not None
        self._queue.add_later(key, (watch.due - snapshot.now).total_seconds())

    def forget(self, key: JobKey) -> None:
        self._watches.pop(key, None)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(WORKERS - 1):
                tasks.create_task(self._queue.work(self._look_if_due))
            await self._queue.work(self._look_if_due)

    async def _look_if_due(self, key: JobKey) -> None:
        if (watch := self._watches.get(key)) is None:
            return
        if watch.due <= datetime.now(UTC):
            watch.pulse = await self._look(watch)
            pause = min(watch.timeout.total_seconds() / 4, _LONGEST_PAUSE_SECONDS)
            if watch.stalled:
                pause = max(pause, _SECONDS_A_POD * len(watch.pods))
            watch.not_before = datetime.now(UTC) + timedelta(seconds=pause)
            self._touch(key)
        self._queue.add_later(key, (watch.due - datetime.now(UTC)).total_seconds())

    async def _look(self, watch: _Watch) -> Pulse:
        began, known = datetime.now(UTC), watch.pulse
        last_beat, last_pod, complete = known.last_beat, known.last_pod, True
        first, *others = sorted(watch.pods, key=lambda pod: pod.metadata.uid != known.last_pod)
        for batch in ([first], *(others[at : at + _PODS_AT_ONCE] for at in range(0, len(others), _PODS_AT_ONCE))):
            answers = await asyncio.gather(*(self._last_line(pod, watch) for pod in batch), return_exceptions=True)
            for pod, answer in zip(batch, answers, strict=True):
                if isinstance(answer, DroverError | TimeoutError):
                    log.debug("no word of progress", pod=pod.metadata.name, error=str(answer))
                    complete = False
                elif isinstance(answer, BaseException):
                    raise answer
                elif answer is None and pod.metadata.uid == known.last_pod:
                    last_beat, last_pod = began, ""  # Its log has been rotated, so it has grown.
                elif answer is not None and (last_beat is None or answer > last_beat):
                    last_beat, last_pod = answer, pod.metadata.uid
            if last_beat is not None and began - last_beat < watch.timeout:
                break
        if last_beat is None and not watch.stalled:
            last_beat = watch.began  # Empty logs prove nothing of the time before, since they may have been rotated.
        return Pulse(last_beat, last_pod, began if complete else None)

    async def _last_line(self, pod: JobPod, watch: _Watch) -> datetime | None:
        """When it was written. None if the log is empty."""
        main = pod.metadata.annotations.get(MAIN_CONTAINER_ANNOTATION, "")
        container = HEARTBEAT_CONTAINER if watch.by_heartbeat else main
        params = {"container": container, "timestamps": "true", "tailLines": "1", "limitBytes": "256"}
        async with asyncio.timeout(_PATIENCE_SECONDS):
            stream = self._client.log_lines(pod.metadata.name, namespace=pod.metadata.namespace, params=params)
            lines = [read_line(raw) async for raw in stream]
        if lines and not lines[0].stamp:  # The kubelet sends some errors with status 200.
            raise DroverError(lines[0].text)
        return datetime.fromisoformat(lines[0].stamp).astimezone(UTC) if lines else None

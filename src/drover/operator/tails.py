"""Reads the end of each replica's log when one of them is lost."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import datetime, timedelta

from drover.errors import DroverError
from drover.kube.client import Client
from drover.model.job import Replica
from drover.objects.jobpods import JobPod
from drover.objects.loglines import Stamped, read_line
from drover.objects.tails import MOST_LINES, MOST_REPLICAS, as_last_shown

PATIENCE_SECONDS = 2.0  # A dead node's kubelet never answers, and the restart must not wait for it.
_WHOLE_SECOND = timedelta(seconds=1)  # A container's times have no fraction.


async def read_tails(client: Client, pods: Sequence[JobPod]) -> tuple[dict[Replica, list[Stamped]], set[str]]:
    """And the nodes whose kubelets were asked about a pod that should be running, and gave no answer."""
    tails: dict[Replica, list[Stamped]] = {}
    asked = sorted(pods, key=lambda pod: not any(status.crashes for status in pod.containers))[:MOST_REPLICAS]
    unanswered = {pod.spec.node_name for pod in asked if pod.main and pod.main.state.running}

    async def read(pod: JobPod) -> None:
        with contextlib.suppress(DroverError):
            if lines := await _read_tail(client, pod):
                tails[pod.replica] = lines
            if pod.has_started:
                unanswered.discard(pod.spec.node_name)

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            await asyncio.gather(*map(read, asked))
    return tails, unanswered


async def _read_tail(client: Client, pod: JobPod) -> list[Stamped]:
    """Of the run that failed, if one did; otherwise of the main container."""
    failed = [status for status in pod.containers if status.last_exit and status.last_exit.exit_code]
    status = pod.main if pod.main in failed or not failed else failed[-1]
    if status is None or not status.has_run:
        return []

    async def read(*, previous: bool) -> list[Stamped]:
        params = {"container": status.name, "timestamps": "true", "tailLines": str(MOST_LINES)}
        params["previous"] = str(previous).lower()
        stream = client.log_lines(pod.metadata.name, namespace=pod.metadata.namespace, params=params)
        # A line with no stamp is no part of the log: the kubelet sends some errors with status 200.
        return [as_last_shown(line) async for raw in stream if (line := read_line(raw)).stamp]

    if status not in failed or pod.spec.restart_policy == "Never":
        return await read(previous=False)
    # In a pod that restarts in place, the failed run becomes the `previous` one once the kubelet has moved on,
    # which its status may not show yet. Until then `previous` is the run before, if there was one.
    end = status.state.terminated
    if end is not None and end.finished_at is not None and status.restart_count:
        with contextlib.suppress(DroverError):
            lines = await read(previous=False)
            if lines and datetime.fromisoformat(lines[-1].stamp) < end.finished_at + _WHOLE_SECOND:
                return lines
    with contextlib.suppress(DroverError):
        lines, began = await read(previous=True), end and end.started_at
        if lines and not (began and datetime.fromisoformat(lines[-1].stamp) < began):
            return lines
    return await read(previous=False)

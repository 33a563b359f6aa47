"""What the server commands share: their flags, their event loop, and a clean stop on a signal."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import click
import uvloop
from prometheus_client import Metric

from drover import metrics
from drover.cli.flags import F
from drover.cli.observing import access_to_metrics, logging_as_asked, observing_options
from drover.errors import Misconfigured
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.kube.heap import keep_tidy
from drover.kube.leader import Election, Terms, own_identity
from drover.kube.readiness import serve_readiness
from drover.kube.vitals import persist, sole_error

Work = Callable[[Client], Awaitable[object]]


def server_options(command: F) -> F:
    """Adds `kubeconfig` and `verbose`, which `serve` takes, and `port`."""
    command = observing_options(command)
    command = click.option("--port", type=click.IntRange(1, 65535), help="For probes and /metrics.")(command)
    command = click.option("-v", "--verbose", is_flag=True, help="Log every decision.")(command)
    return click.option("--kubeconfig", metavar="FILE", help="By default, the pod's service account.")(command)


def serve(work: Work, *, kubeconfig: str | None, verbose: bool) -> None:
    """Run `work` until SIGTERM or SIGINT cancels it."""

    async def main() -> None:
        async with Client(load_config(kubeconfig)) as client:
            working = asyncio.ensure_future(work(client))
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, working.cancel)
            tidying = asyncio.create_task(keep_tidy())
            with contextlib.suppress(asyncio.CancelledError):
                await working
            tidying.cancel()

    with logging_as_asked(verbose=verbose):
        try:
            uvloop.run(main())
        except ExceptionGroup as group:
            raise sole_error(group) from None


def as_leader(lease: str, work: Work, *, port: int | None, is_ready: Callable[[], bool] = lambda: True) -> Work:
    """`work`, run only while this process holds the lease of that name in its own namespace.

    After a fault it starts anew in the same process, since the kubelet would wait minutes between restarts.
    """

    async def elected(client: Client) -> None:
        election = Election(client, lease, client.config.namespace, own_identity(), Terms())
        access = access_to_metrics(client.config)
        readiness = serve_readiness(port, lambda: election.stands and is_ready(), access) if port else None
        async with readiness or contextlib.nullcontext():
            with metrics.collecting(partial(_leadership, lease, client)):
                await election.lead(lambda: persist(partial(work, client), unless=(Misconfigured,)))

    return elected


async def _leadership(lease: str, client: Client) -> Iterable[Metric]:
    leads = client.fence.seconds_left > 0
    return [metrics.gauge("leader", "1 if this replica holds the lease.", {lease: leads}, "lease")]

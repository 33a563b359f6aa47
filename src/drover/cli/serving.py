"""What the server commands share: their flags, their event loop, and a clean stop on a signal."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import click
import uvloop

from drover import logs
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.kube.leader import Election, Terms, own_identity
from drover.kube.readiness import serve_readiness

F = TypeVar("F", bound=Callable[..., Any])
Work = Callable[[Client], Awaitable[object]]


def server_options(command: F) -> F:
    """Adds `kubeconfig` and `verbose`, which `serve` takes, and `port`."""
    command = click.option("--port", type=click.IntRange(1, 65535), help="Serve /readyz on this port.")(command)
    command = click.option("-v", "--verbose", is_flag=True, help="Log every decision.")(command)
    return click.option("--kubeconfig", metavar="FILE", help="By default, the pod's service account.")(command)


def serve(work: Work, *, kubeconfig: str | None, verbose: bool) -> None:
    """Run `work` until SIGTERM or SIGINT cancels it."""
    logs.configure(verbose=verbose)
    config = load_config(kubeconfig)

    async def main() -> None:
        async with Client(config) as client:
            working = asyncio.ensure_future(work(client))
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, working.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await working

    uvloop.run(main())


def as_leader(lease: str, work: Work, *, port: int | None, is_ready: Callable[[], bool] = lambda: True) -> Work:
    """`work`, run only while this process holds the lease of that name in its own namespace."""

    async def elected(client: Client) -> None:
        election = Election(client, lease, client.config.namespace, own_identity(), Terms())
        readiness = serve_readiness(port, lambda: election.has_stood and is_ready()) if port else None
        async with readiness or contextlib.nullcontext():
            await election.lead(lambda: work(client))

    return elected

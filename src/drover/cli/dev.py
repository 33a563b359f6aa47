import contextlib
from typing import Any

import click

from drover.cli import following, terminal
from drover.cli.flags import DURATION, job_argument
from drover.cli.job_options import in_flags, replica_options, take_spec
from drover.cli.launching import undone_if_stopped
from drover.cli.output import complain, note
from drover.cli.session import with_client
from drover.errors import Conflict, NotFound, Unreachable
from drover.sdk import AsyncClient, JobInfo, project_defaults, session
from drover.sdk.sessions import JUPYTER, LABEL


@click.command()
@job_argument("existing", metavar="[SESSION]", required=False)
@click.option("--jupyter", is_flag=True, help="Serve the image's Jupyter on this machine, in place of a shell.")
@click.option("--port", type=click.IntRange(0, 65535), help="For Jupyter. By default 8888, or any if that is taken.")
@click.option("--idle", type=DURATION, help="End it after so long without use. By default, 1h.")
@click.option("--detach", is_flag=True, help="Only start it, and print its name.")
@click.option("--rm", "remove", is_flag=True, help="Delete it when you leave.")
@replica_options
@with_client
async def command(
    client: AsyncClient,
    existing: str | None,
    jupyter: bool,
    port: int | None,
    idle: float | None,
    detach: bool,
    remove: bool,
    **flags: Any,
) -> int:
    """Open a shell or Jupyter on a card or a share, or go back to a SESSION.

    A session outlives this command. It ends by itself once its terminals, notebooks and CPU have all been idle for a
    while, and then only what is on its --data remains.

    \b
    Examples:
      drover dev --image pytorch/pytorch --code .
      drover dev --gpu-memory 8Gi --jupyter --idle 30m
      drover dev dev-3f9a
    """
    spec = take_spec(flags)
    if existing and (spec.said() or idle is not None or detach):
        raise click.UsageError("A session that exists cannot be changed. To name a new one, use --name.")
    if detach and remove:
        raise click.UsageError("--detach leaves at once, so --rm would delete it unused: choose one.")
    if existing:
        job = await client.get(existing)
    else:
        with in_flags(), undone_if_stopped():
            wanted = session(spec, idle="1h" if idle is None else idle, jupyter=jupyter, defaults=project_defaults())
            [job] = await client.submit(wanted)
    if detach:
        click.echo(job.name)
        return 0
    try:
        with undone_if_stopped() if remove else contextlib.nullcontext():
            if jupyter or job.labels.get(LABEL) == JUPYTER:
                return await _serve(client, job, port)
            return await terminal.run(client, job)
    except Conflict:
        if not (job := await client.get(job)).state.ended:
            raise
        return following.conclude(job, with_last_lines=True) or Conflict.exit_code
    finally:
        with contextlib.suppress(NotFound, Unreachable):
            await _leave(client, job, remove=remove)


async def _serve(client: AsyncClient, job: JobInfo, port: int | None) -> int:
    async with (
        following.narrating(client, job) as ended,
        client.jupyter(job, local_port=port, on_error=complain) as url,
    ):
        click.echo(url)
        return following.conclude(await ended, with_last_lines=True)


async def _leave(client: AsyncClient, job: JobInfo, *, remove: bool) -> None:
    name = job.name if job.namespace == client.default_namespace else f"-n {job.namespace} {job.name}"
    if remove:
        await client.delete(job)
        note(f"Session {job.name} is deleted.")
    elif not (await client.get(job)).state.ended:
        note(f"It stays until it is idle. To go back: drover dev {name}\nTo free its cards now: drover delete {name}")

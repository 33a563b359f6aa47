import click

from drover.cli.flags import job_argument
from drover.cli.manifests import files_option, read_manifests
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument("names", metavar="[JOB...]", nargs=-1)
@files_option
@with_client
async def command(client: AsyncClient, names: tuple[str, ...], files: tuple[str, ...]) -> None:
    """Delete jobs or sweeps, with their pods and logs. If one name is wrong, nothing is deleted.

    With -f, delete a manifest's jobs and the objects beside them. Namespaces, claims and volumes are kept.

    \b
    Examples:
      drover delete ddp
      drover delete -f examples/pytorch-ddp.yaml
    """
    if bool(names) == bool(files):
        raise click.UsageError("Name the jobs to delete, or else their manifest with -f.")
    if files:
        for removal in await client.delete_manifests(*read_manifests(files)):
            click.echo(f"{removal.kind.lower()}/{removal.name} {removal.fate}")
    for job in await client.delete(*names):
        click.echo(f"{job.kind.lower()}/{job.name} deleted")
